//! Work that runs on the pool while the caller does something else.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver};
use std::thread;

/// A result that is being made. If it is dropped, the work still runs to its end.
pub struct Job<T> {
    receiver: Receiver<thread::Result<T>>,
}

impl<T: Send + 'static> Job<T> {
    /// Starts `work`. Where only one thread is allowed, it is done at once.
    pub fn start(work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::sync_channel(1);
        let run = move || {
            // The caller may have given up.
            let _ = sender.send(panic::catch_unwind(AssertUnwindSafe(work)));
        };
        if rayon::current_num_threads() == 1 {
            run();
        } else {
            rayon::spawn_fifo(run);
        }
        Self { receiver }
    }

    /// Blocks until the result is there, so it is not for the pool's own threads. A panic is passed on.
    pub fn wait(self) -> T {
        match self.receiver.recv().expect("every job sends its outcome") {
            Ok(result) => result,
            Err(panic) => panic::resume_unwind(panic),
        }
    }
}
