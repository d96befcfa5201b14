//! Jobs that run on several threads, and whose results are taken in order.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};

use async_task::{Runnable, Task};
use vortex_buffer::Loan;

use super::block_on::block_on;
use super::process::lock;
use super::sharing::Helpers;
use super::threads::Pool;

/// A queue of jobs. The thread that waits for a result runs jobs too, and others help only once they are asked to.
///
/// A job is a future. One that waits for I/O gives up its thread, and is queued again when it is woken. A job's panic
/// is passed on with its result. Dropping the queue drops the jobs that are not running.
pub struct Ordered<T> {
    results: VecDeque<Task<T>>,
    scheduler: Arc<Scheduler>,
}

struct Scheduler {
    pool: Pool,
    most_helpers: usize,
    state: Mutex<SchedulerState>,
}

#[derive(Default)]
struct SchedulerState {
    ready: VecDeque<Runnable>,
    /// Loops of running jobs, once for each thread that may help. They are for threads that find no job to start.
    invitations: VecDeque<Loan>,
    helpers: usize,
    /// The caller, while it has nothing to do.
    idle_caller: Option<Waker>,
}

/// What a thread can do for a queue.
enum Chore {
    Run(Runnable),
    Help(Loan),
}

impl Chore {
    fn run(self) {
        match self {
            Self::Run(job) => {
                job.run();
            }
            Self::Help(loan) => loan.call(),
        }
    }
}

impl SchedulerState {
    fn next_chore(&mut self) -> Option<Chore> {
        match self.ready.pop_front() {
            Some(job) => Some(Chore::Run(job)),
            None => self.invitations.pop_front().map(Chore::Help),
        }
    }
}

/// The threads of a queue, its caller included, for whenever they have no job of their own.
#[derive(Clone)]
pub struct IdleThreads(Weak<Scheduler>);

impl Helpers for IdleThreads {
    fn invite(&self, loan: &Loan, count: usize) {
        let Some(scheduler) = self.0.upgrade() else {
            return;
        };
        let invitations = std::iter::repeat_n(loan.clone(), count.min(scheduler.most_helpers));
        let mut state = lock(&scheduler.state);
        state.invitations.extend(invitations);
        let caller = state.idle_caller.take();
        drop(state);
        if let Some(caller) = caller {
            caller.wake();
        }
        scheduler.call_helpers();
    }

    fn withdraw(&self, loan: &Loan) {
        if let Some(scheduler) = self.0.upgrade() {
            let mut state = lock(&scheduler.state);
            state.invitations.retain(|open| !open.is(loan));
        }
    }
}

impl Scheduler {
    fn call_helpers(self: &Arc<Self>) {
        let mut state = lock(&self.state);
        let chores = state.ready.len() + state.invitations.len();
        let wanted = chores.min(self.most_helpers);
        let missing = wanted.saturating_sub(state.helpers);
        state.helpers += missing;
        drop(state);
        for _ in 0..missing {
            let scheduler = self.clone();
            self.pool.spawn(move || {
                while let Some(chore) = scheduler.next_for_helper() {
                    chore.run();
                    // A queue may stay full for long, and others who wait for this thread get it between jobs.
                    rayon::yield_now();
                }
            });
        }
    }

    /// The next chore. Without one, the helper is signed off under the same lock, so that no job is left behind.
    fn next_for_helper(&self) -> Option<Chore> {
        let mut state = lock(&self.state);
        let chore = state.next_chore();
        if chore.is_none() {
            state.helpers -= 1;
        }
        chore
    }

    /// The next chore. Without one, the caller will be woken when there is one.
    fn next_for_caller(&self, caller: &Waker) -> Option<Chore> {
        let mut state = lock(&self.state);
        let chore = state.next_chore();
        if chore.is_none() {
            state.idle_caller = Some(caller.clone());
        }
        chore
    }

    /// Takes back a job whose wait is over.
    fn resume(self: &Arc<Self>, job: Runnable) {
        let mut state = lock(&self.state);
        state.ready.push_back(job);
        let caller = state.idle_caller.take();
        drop(state);
        match caller {
            Some(caller) => caller.wake(),
            None => self.call_helpers(),
        }
    }
}

impl<T: Send + 'static> Ordered<T> {
    /// For at most this many threads, the caller's included.
    pub fn new(pool: Pool, threads: usize) -> Self {
        let scheduler = Scheduler {
            most_helpers: threads.saturating_sub(1).min(pool.size()),
            pool,
            state: Mutex::default(),
        };
        Self {
            results: VecDeque::new(),
            scheduler: Arc::new(scheduler),
        }
    }

    /// The number of results still to be taken.
    pub fn len(&self) -> usize {
        self.results.len()
    }

    fn prepare(&self, job: impl Future<Output = T> + Send + 'static) -> (Runnable, Task<T>) {
        // The scheduler holds its jobs, so they must not hold it.
        let scheduler = Arc::downgrade(&self.scheduler);
        let resume = move |job| {
            if let Some(scheduler) = scheduler.upgrade() {
                scheduler.resume(job);
            }
        };
        async_task::Builder::new()
            .propagate_panic(true)
            .spawn(|()| job, resume)
    }

    /// Adds a job whose result comes last.
    pub fn push(&mut self, job: impl Future<Output = T> + Send + 'static) {
        let (job, result) = self.prepare(job);
        lock(&self.scheduler.state).ready.push_back(job);
        self.results.push_back(result);
    }

    /// Adds a job whose result comes next.
    pub fn push_front(&mut self, job: impl Future<Output = T> + Send + 'static) {
        let (job, result) = self.prepare(job);
        lock(&self.scheduler.state).ready.push_front(job);
        self.results.push_front(result);
    }

    /// Sets other threads to work on the jobs that are ready.
    pub fn call_helpers(&self) {
        self.scheduler.call_helpers();
    }

    /// What a job can share its loops with, and still stay within the queue's number of threads.
    pub fn idle_threads(&self) -> IdleThreads {
        IdleThreads(Arc::downgrade(&self.scheduler))
    }

    /// Whether the next result is there.
    pub fn is_ready(&self) -> bool {
        self.results.front().is_some_and(Task::is_finished)
    }

    /// The next result. Until it is there, this runs the jobs that are ready.
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
        while let Some(next) = self.results.front_mut() {
            if let Poll::Ready(result) = Pin::new(next).poll(cx) {
                self.results.pop_front();
                return Poll::Ready(Some(result));
            }
            match self.scheduler.next_for_caller(cx.waker()) {
                Some(chore) => chore.run(),
                None => return Poll::Pending,
            }
        }
        Poll::Ready(None)
    }

    /// [`Ordered::poll_next`] for a thread that may block.
    pub fn wait_for_next(&mut self) -> Option<T> {
        block_on(std::future::poll_fn(|cx| self.poll_next(cx)))
    }
}

impl<T> Ordered<T> {
    /// Drops all the jobs. Those that are running go on until they end or wait.
    pub fn clear(&mut self) {
        self.results.clear();
        let unstarted = std::mem::take(&mut lock(&self.scheduler.state).ready);
        drop(unstarted);
    }
}

impl<T> Drop for Ordered<T> {
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use futures::channel::oneshot;

    use super::super::sharing::Sharing;
    use super::super::threads::Threads;
    use super::*;

    fn queue<T: Send + 'static>(threads: usize) -> Ordered<T> {
        Ordered::new(Pool::new(Threads::Count(threads)), threads)
    }

    #[test]
    fn results_come_in_order_though_each_job_waits_for_the_one_after_it() {
        for threads in [1, 2, 8] {
            let mut jobs = queue(threads);
            let (mut tell_earlier, _first) = oneshot::channel();
            for number in 0..50 {
                let (next_teller, later_is_done) = oneshot::channel();
                let teller = std::mem::replace(&mut tell_earlier, next_teller);
                jobs.push(async move {
                    later_is_done.await.unwrap();
                    teller.send(()).unwrap();
                    number
                });
            }
            jobs.push_front(async { -1 });
            jobs.call_helpers();
            tell_earlier.send(()).unwrap();
            assert!(std::iter::from_fn(|| jobs.wait_for_next()).eq(-1..50));
        }
    }

    #[test]
    fn jobs_run_side_by_side() {
        let mut jobs = queue(4);
        let all_started = Arc::new(Barrier::new(4));
        for _ in 0..4 {
            let all_started = all_started.clone();
            jobs.push(async move { all_started.wait().is_leader() });
        }
        jobs.call_helpers();
        let leaders = std::iter::from_fn(|| jobs.wait_for_next()).filter(|&leads| leads);
        assert_eq!(leaders.count(), 1);
    }

    /// Runs `work` on two threads at once, as the two turns of one job's loop.
    fn share_two_turns(work: impl Fn() + Send + Sync + 'static) {
        let mut jobs = queue(2);
        let helpers = jobs.idle_threads();
        jobs.push(async move {
            let both_started = Barrier::new(2);
            helpers.parallel_for(Sharing::AtOnce, 2, &|_| {
                both_started.wait();
                work();
            });
        });
        jobs.call_helpers();
        jobs.wait_for_next();
    }

    #[test]
    fn whichever_thread_has_no_job_helps_with_the_loop_of_the_other() {
        for _ in 0..20 {
            let (sender, threads) = std::sync::mpsc::channel();
            share_two_turns(move || sender.send(std::thread::current().id()).unwrap());
            let threads: Vec<_> = threads.try_iter().collect();
            assert_eq!(threads.len(), 2);
            assert!(threads.contains(&std::thread::current().id()));
        }
    }

    #[test]
    #[should_panic(expected = "on the other thread")]
    fn a_panic_in_a_shared_loop_reaches_the_caller() {
        let caller = std::thread::current().id();
        share_two_turns(move || {
            assert_eq!(std::thread::current().id(), caller, "on the other thread")
        });
    }

    #[test]
    #[should_panic(expected = "out of order")]
    fn a_panic_reaches_the_caller() {
        let mut jobs = queue::<()>(2);
        jobs.push(async { panic!("out of order") });
        jobs.call_helpers();
        jobs.wait_for_next();
    }

    #[test]
    fn dropping_the_queue_drops_its_jobs() {
        let mut jobs = queue(1);
        let held = Arc::new(());
        for _ in 0..3 {
            let held = held.clone();
            jobs.push(async move {
                std::future::pending::<()>().await;
                drop(held);
            });
        }
        let cx = &mut Context::from_waker(Waker::noop());
        assert!(jobs.poll_next(cx).is_pending());
        drop(jobs);
        assert_eq!(Arc::strong_count(&held), 1);
    }
}
