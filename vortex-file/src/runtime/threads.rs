//! The pool of threads. The caller always works too, so a job that is too small to share never waits for another.

use std::cell::Cell;
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder, Yield};
use vortex_array::{Error, ErrorKind};
use vortex_buffer::Loan;

use super::process::PerProcess;
use super::sharing::{Helpers, Sharing};
use super::spin::spin_until;

/// Where a session's threads come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    /// A pool of its own, which with the caller makes one thread for each core.
    PerCore,
    /// A pool of its own, which with the caller makes this many threads.
    Count(usize),
    /// Rayon's global pool, for a program that uses that already. It does not survive a fork.
    RayonGlobal,
}

/// Threads that are started when they are first needed. Clones share them.
#[derive(Clone)]
pub struct Pool {
    size: usize,
    /// `None` stands for Rayon's global pool.
    own: Option<Arc<PerProcess<ThreadPool>>>,
}

/// Does `work` on one of a pool's threads, which then stays awake for a moment: more work often follows at once.
fn work_and_stand_by(work: impl FnOnce()) {
    thread_local!(static IS_AT_WORK: Cell<bool> = const { Cell::new(false) });
    // What the thread takes on meanwhile runs inside this call, and leaves the waiting to it.
    let is_nested = IS_AT_WORK.replace(true);
    work();
    if !is_nested {
        while spin_until(|| rayon::yield_now() == Some(Yield::Executed)) {}
        IS_AT_WORK.set(false);
    }
}

impl Pool {
    pub fn new(threads: Threads) -> Self {
        let size = match threads {
            Threads::PerCore => std::thread::available_parallelism().map_or(1, usize::from),
            Threads::Count(count) => count.clamp(1, rayon::max_num_threads()),
            Threads::RayonGlobal => rayon::current_num_threads(),
        };
        let own = (threads != Threads::RayonGlobal).then(|| Arc::new(PerProcess::new()));
        Self { size, own }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    fn started<'a>(&self, own: &'a PerProcess<ThreadPool>) -> Option<&'a ThreadPool> {
        let start = || {
            ThreadPoolBuilder::new()
                .num_threads((self.size - 1).max(1))
                .thread_name(|index| format!("vortex-{index}"))
                .build()
                .map_err(|cause| Error::wrap(ErrorKind::Limit, cause))
        };
        own.get_or_try_init(start).ok()
    }

    /// Runs `work` on another thread. Where none can be had it does nothing, and the caller does all the work.
    pub fn spawn(&self, work: impl FnOnce() + Send + 'static) {
        match &self.own {
            None => rayon::spawn(work),
            Some(own) => {
                if let Some(pool) = self.started(own) {
                    pool.spawn(|| work_and_stand_by(work));
                }
            }
        }
    }

    /// Calls `work` with each number below `count`. It starts alone, and brings in up to `threads - 1` others once
    /// its own pace says that enough is left.
    pub fn parallel_for(&self, threads: usize, count: usize, work: &(dyn Fn(usize) + Sync)) {
        let helpers = PoolHelpers {
            pool: self,
            most: threads.saturating_sub(1),
        };
        helpers.parallel_for(Sharing::IfSlow, count, work);
    }
}

/// Some of a pool's threads.
struct PoolHelpers<'a> {
    pool: &'a Pool,
    most: usize,
}

impl Helpers for PoolHelpers<'_> {
    fn invite(&self, loan: &Loan, count: usize) {
        for _ in 0..count.min(self.most) {
            let loan = loan.clone();
            self.pool.spawn(move || loan.call());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Mutex;
    use std::time::Duration;

    use super::*;

    #[test]
    fn each_number_is_worked_on_once_by_no_more_threads_than_asked() {
        let pool = Pool::new(Threads::Count(8));
        for threads in [1, 3] {
            let seen = Mutex::new(Vec::new());
            pool.parallel_for(threads, 100, &|index| {
                std::thread::sleep(Duration::from_micros(100));
                seen.lock()
                    .unwrap()
                    .push((index, std::thread::current().id()));
            });
            let (mut numbers, workers): (Vec<_>, HashSet<_>) =
                seen.into_inner().unwrap().into_iter().unzip();
            numbers.sort_unstable();
            assert_eq!(numbers, Vec::from_iter(0..100));
            assert!(workers.len() <= threads);
        }
    }
}
