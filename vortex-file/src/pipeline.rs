//! Threads. The caller always works too, so a job that is too small to share never waits for another thread.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::cache::lock;

/// Waking a thread is worth it for this much work.
const WORTH_A_THREAD: Duration = Duration::from_micros(120);

pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Something with threads, made once in each process: a forked child has none of its parent's.
pub struct PerProcess<T: 'static>(Mutex<Option<(u32, &'static T)>>);

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub fn get<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&'static T, E> {
        let (mut made, process) = (lock(&self.0), std::process::id());
        match *made {
            Some((maker, value)) if maker == process => Ok(value),
            _ => Ok(made.insert((process, Box::leak(Box::new(make()?)))).1),
        }
    }
}

/// Where no threads can be had, the caller does all the work.
fn pool() -> Option<&'static ThreadPool> {
    static POOL: PerProcess<ThreadPool> = PerProcess::new();
    let builder = || {
        ThreadPoolBuilder::new()
            .num_threads(cores())
            .thread_name(|index| format!("vortex-{index}"))
    };
    POOL.get(|| builder().build()).ok()
}

/// Falling asleep and being woken takes about as long as this waits before it gives up.
fn spin_until(is_over: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_over() && started.elapsed() < WORTH_A_THREAD {
        std::thread::yield_now();
    }
}

/// Calls `work` with each number below `count`, and brings in more threads once enough seems to be left.
pub fn spread(threads: usize, count: usize, work: &(dyn Fn(usize) + Sync)) {
    let started = Instant::now();
    for done in 0..count {
        let is_worth_it =
            || started.elapsed() * (count - done) as u32 > WORTH_A_THREAD * done as u32;
        if threads > 1
            && done > 0
            && count - done > 1
            && is_worth_it()
            && let Some(pool) = pool()
        {
            let (next, finished, helpers) = (
                AtomicUsize::new(done),
                AtomicUsize::new(0),
                threads.min(count - done) - 1,
            );
            let drain = || {
                std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                    .take_while(|&at| at < count)
                    .for_each(work)
            };
            return pool.in_place_scope(|scope| {
                for _ in 0..helpers {
                    scope.spawn(|_| {
                        drain();
                        finished.fetch_add(1, Ordering::Relaxed);
                    });
                }
                drain();
                spin_until(|| finished.load(Ordering::Relaxed) == helpers);
            });
        }
        work(done);
    }
}

type Job<T> = Box<dyn FnOnce() -> T + Send>;

/// Jobs that run on several threads, and whose results are taken in order. Dropping it drops those not yet started.
pub struct Ordered<T> {
    shared: Arc<Shared<T>>,
    threads: usize,
}

struct Shared<T> {
    state: Mutex<State<T>>,
    finished: Condvar,
}

struct State<T> {
    waiting: VecDeque<(usize, Job<T>)>,
    results: VecDeque<Option<std::thread::Result<T>>>,
    /// The number of the first result. It wraps.
    first: usize,
    helpers: usize,
    caller_waits: bool,
}

impl<T> Shared<T> {
    fn run(&self, (number, job): (usize, Job<T>)) {
        // A panic is passed on to the caller, who would otherwise wait for ever.
        let (result, mut state) = (catch_unwind(AssertUnwindSafe(job)), lock(&self.state));
        let slot = number.wrapping_sub(state.first);
        state.results[slot] = Some(result);
        if state.caller_waits {
            self.finished.notify_one();
        }
    }

    fn next_for_helper(&self) -> Option<(usize, Job<T>)> {
        let mut state = lock(&self.state);
        state.helpers -= usize::from(state.waiting.is_empty());
        state.waiting.pop_front()
    }
}

impl<T: Send + 'static> Ordered<T> {
    pub fn new(threads: usize) -> Self {
        let state = State {
            waiting: VecDeque::new(),
            results: VecDeque::new(),
            first: 0,
            helpers: 0,
            caller_waits: false,
        };
        Self {
            shared: Arc::new(Shared {
                state: Mutex::new(state),
                finished: Condvar::new(),
            }),
            threads,
        }
    }

    /// The number of results still to be taken.
    pub fn len(&self) -> usize {
        lock(&self.shared.state).results.len()
    }

    pub fn push(&mut self, job: impl FnOnce() -> T + Send + 'static) {
        let mut state = lock(&self.shared.state);
        let number = state.first.wrapping_add(state.results.len());
        state.results.push_back(None);
        state.waiting.push_back((number, Box::new(job)));
    }

    /// Adds a job whose result comes next.
    pub fn push_front(&mut self, job: impl FnOnce() -> T + Send + 'static) {
        let state = &mut *lock(&self.shared.state);
        state.first = state.first.wrapping_sub(1);
        state.results.push_front(None);
        state.waiting.push_front((state.first, Box::new(job)));
    }

    /// Sets other threads to work on the jobs that wait.
    pub fn wake(&self) {
        let mut state = lock(&self.shared.state);
        while state.helpers < state.waiting.len().min(self.threads - 1)
            && let Some(pool) = pool()
        {
            state.helpers += 1;
            let shared = self.shared.clone();
            pool.spawn(move || {
                std::iter::from_fn(|| shared.next_for_helper()).for_each(|job| shared.run(job))
            });
        }
    }

    pub fn is_ready(&self) -> bool {
        lock(&self.shared.state)
            .results
            .front()
            .is_some_and(Option::is_some)
    }

    /// The next result. Until it is there, the caller runs jobs too.
    pub fn pop(&mut self) -> Option<T> {
        let (mut state, mut has_spun) = (lock(&self.shared.state), false);
        while state.results.front()?.is_none() {
            if let Some(job) = state.waiting.pop_front() {
                drop(state);
                self.shared.run(job);
                state = lock(&self.shared.state);
            } else if !std::mem::replace(&mut has_spun, true) {
                drop(state);
                spin_until(|| self.is_ready());
                state = lock(&self.shared.state);
            } else {
                state.caller_waits = true;
                state = self
                    .shared
                    .finished
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner);
                state.caller_waits = false;
            }
        }
        state.first = state.first.wrapping_add(1);
        state
            .results
            .pop_front()?
            .map(|result| result.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl<T> Drop for Ordered<T> {
    fn drop(&mut self) {
        let _unstarted = std::mem::take(&mut lock(&self.shared.state).waiting);
    }
}
