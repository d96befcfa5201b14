//! Work that runs on rayon's pool while the caller does something else.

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

    /// Blocks until the result is there. A panic is passed on.
    pub fn wait(self) -> T {
        // One of the pool's own threads must work while it waits, or the job might never run.
        let outcome = loop {
            if let Ok(outcome) = self.receiver.try_recv() {
                break outcome;
            }
            if rayon::yield_now() != Some(rayon::Yield::Executed) {
                break self.receiver.recv().expect("every job sends its outcome");
            }
        };
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
    }
}
