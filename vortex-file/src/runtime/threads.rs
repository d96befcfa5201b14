//! The pool of threads. The caller always works too, so a job that is too small to share never waits for another.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};
use vortex_array::{Error, ErrorKind};

use super::process::PerProcess;

/// About what it takes to wake a thread, and so the least work that is worth one.
const WAKE_TIME: Duration = Duration::from_micros(120);

/// Where a session's threads come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    /// A pool of its own, with one thread for each core.
    PerCore,
    /// A pool of its own, with this many threads.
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

/// Waits without sleeping, for as long as falling asleep and being woken would take.
pub fn spin_until(is_over: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_over() && started.elapsed() < WAKE_TIME {
        std::thread::yield_now();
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
                .num_threads(self.size)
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
                    pool.spawn(work);
                }
            }
        }
    }

    /// Calls `work` with each number below `count`. It starts alone, and brings in up to `threads - 1` others once
    /// its own pace says that enough is left.
    pub fn parallel_for(&self, threads: usize, count: usize, work: &(dyn Fn(usize) + Sync)) {
        // The first is always done alone, and the last is not worth sharing.
        if threads == 1 || count <= 2 {
            return (0..count).for_each(work);
        }
        let started = Instant::now();
        for done in 0..count {
            let left = count - done;
            let is_worth_sharing = || {
                let expected = started.elapsed().as_nanos() * left as u128 / done as u128;
                expected > WAKE_TIME.as_nanos()
            };
            if done > 0 && left > 1 && is_worth_sharing() {
                return self.share(threads.min(left) - 1, done..count, work);
            }
            work(done);
        }
    }

    fn share(&self, helpers: usize, todo: std::ops::Range<usize>, work: &(dyn Fn(usize) + Sync)) {
        let next = AtomicUsize::new(todo.start);
        let finished = AtomicUsize::new(0);
        let drain = || {
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                if index >= todo.end {
                    break;
                }
                work(index);
            }
        };
        let help = || {
            drain();
            finished.fetch_add(1, Ordering::Relaxed);
        };
        // The scope would put the caller to sleep, though the helpers are about to finish.
        let work_and_wait = || {
            drain();
            spin_until(|| finished.load(Ordering::Relaxed) == helpers);
        };
        match self.own.as_ref().map(|own| self.started(own)) {
            None => rayon::in_place_scope(|scope| {
                (0..helpers).for_each(|_| scope.spawn(|_| help()));
                work_and_wait();
            }),
            Some(Some(pool)) => pool.in_place_scope(|scope| {
                (0..helpers).for_each(|_| scope.spawn(|_| help()));
                work_and_wait();
            }),
            Some(None) => drain(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Mutex;

    use super::*;

    #[test]
    fn each_number_is_worked_on_once_by_no_more_threads_than_asked() {
        let pool = Pool::new(Threads::Count(8));
        for threads in [1, 3] {
            let seen = Mutex::new(Vec::new());
            pool.parallel_for(threads, 100, &|index| {
                std::thread::sleep(WAKE_TIME);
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
