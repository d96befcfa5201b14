//! Staying sound across a fork.
//!
//! A forked child has a copy of its parent's memory, but only the thread that forked. A lock that another thread held
//! is held for ever, and a pool has no workers. So the child must neither use nor drop such state.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use once_cell::race::OnceBox;
use vortex_array::{Result, error};

/// Locks a mutex whose contents no panic leaves half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How many forks lie between the first process that asked and this one. Reading that is much quicker than asking the
/// system for the process's id.
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// Makes sure that [`FORKS`] changes in every child from now on.
#[allow(unsafe_code)]
fn count_forks() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        // Threads that race may each add the handler, which does no harm. A lock could stay held in a child.
        static IS_COUNTING: std::sync::atomic::AtomicBool =
            std::sync::atomic::AtomicBool::new(false);
        if !IS_COUNTING.load(Ordering::Acquire) {
            // SAFETY: the handler only adds to an atomic, which is allowed between a fork and an exec.
            let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
            IS_COUNTING.store(status == 0, Ordering::Release);
        }
    }
}

/// A value that only the process that made it may use. A forked child gets an error, and leaks its copy.
pub struct ProcessBound<T> {
    forks: usize,
    /// It is `None` only once it has been moved out.
    value: Option<T>,
}

fn inherited() -> vortex_array::Error {
    error!(
        Invalid,
        "a scan or a writer cannot go on in a forked process; start a new one there"
    )
}

impl<T> ProcessBound<T> {
    /// Binds `value` to this process.
    pub fn new(value: T) -> Self {
        count_forks();
        Self {
            forks: FORKS.load(Ordering::Relaxed),
            value: Some(value),
        }
    }

    fn is_here(&self) -> bool {
        self.forks == FORKS.load(Ordering::Relaxed)
    }

    /// The value, in the process that made it.
    pub fn get(&self) -> Result<&T> {
        match &self.value {
            Some(value) if self.is_here() => Ok(value),
            _ => Err(inherited()),
        }
    }

    /// The value, in the process that made it.
    pub fn get_mut(&mut self) -> Result<&mut T> {
        self.get()?;
        self.value.as_mut().ok_or_else(inherited)
    }

    /// The value, in the process that made it.
    pub fn into_inner(mut self) -> Result<T> {
        self.get()?;
        self.value.take().ok_or_else(inherited)
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if !self.is_here() {
            std::mem::forget(self.value.take());
        }
    }
}

/// A value that each process makes for itself when it first needs one. Getting it takes no lock.
///
/// It is a list with one link for each generation of forks.
pub struct PerProcess<T>(OnceBox<Generation<T>>);

struct Generation<T> {
    value: ProcessBound<T>,
    next: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    /// This process's value. Threads that race may each make one, and all but one are dropped.
    pub fn get_or_try_init(&self, make: impl Fn() -> Result<T>) -> Result<&T> {
        let mut link = self;
        loop {
            let generation = link.0.get_or_try_init(|| {
                make().map(|value| {
                    Box::new(Generation {
                        value: ProcessBound::new(value),
                        next: Self::new(),
                    })
                })
            })?;
            if generation.value.is_here() {
                return generation.value.value.as_ref().ok_or_else(inherited);
            }
            link = &generation.next;
        }
    }

    /// [`PerProcess::get_or_try_init`] for a value that can always be made.
    pub fn get_or_init(&self, make: impl Fn() -> T) -> &T {
        self.get_or_try_init(|| Ok(make()))
            .expect("making the value cannot fail")
    }
}
