//! Short waits without sleep. Waking a thread takes as long as a whole query on a small file.

use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use super::process::lock;

/// How long a thread waits before it sleeps: a few times what it takes to wake one.
const SPIN_TIME: Duration = Duration::from_micros(400);

/// Waits for a short time at most, and says whether the wait `is_over`. Other threads may have the core meanwhile.
pub fn spin_until(is_over: impl Fn() -> bool) -> bool {
    if is_over() {
        return true;
    }
    let started = Instant::now();
    while started.elapsed() < SPIN_TIME {
        std::thread::yield_now();
        if is_over() {
            return true;
        }
    }
    false
}

/// [`lock`] for a mutex that is held while something is read or decoded.
pub fn lock_awake<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    if let Ok(guard) = mutex.try_lock() {
        return guard;
    }
    spin_until(|| !matches!(mutex.try_lock(), Err(TryLockError::WouldBlock)));
    lock(mutex)
}
