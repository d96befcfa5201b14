//! Waiting for asynchronous work on a thread that may block. It needs no runtime, and may be nested.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::Thread;
use std::time::Duration;

use super::spin::spin_until;

/// The work is polled this often even if nothing wakes it, so that it can notice Ctrl-C.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

struct Signal {
    thread: Thread,
    is_set: AtomicBool,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.is_set.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

/// The result of `work`.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    let signal = Arc::new(Signal {
        thread: std::thread::current(),
        is_set: AtomicBool::new(false),
    });
    let waker = Waker::from(signal.clone());
    let mut work = pin!(work);
    loop {
        if let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
            return result;
        }
        spin_until(|| signal.is_set.load(Ordering::Relaxed));
        if !signal.is_set.swap(false, Ordering::Acquire) {
            std::thread::park_timeout(LONGEST_SLEEP);
            signal.is_set.store(false, Ordering::Relaxed);
        }
    }
}
