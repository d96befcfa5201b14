//! Sharing the turns of a loop with whichever threads come to help.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use vortex_buffer::Loan;

use super::process::lock;
use super::spin::spin_until;

/// About what it takes to wake a thread, and so the least work that is worth one.
const WAKE_TIME: Duration = Duration::from_micros(120);
/// A shorter start says little of a loop's pace, since the first turn finds nothing in cache.
const LEAST_TIMED: Duration = Duration::from_micros(15);

/// When a loop asks for help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// Before its first turn, for a loop that is known to be long.
    AtOnce,
    /// Once its own pace says that enough is left.
    IfSlow,
}

/// Threads that may help with a loop.
pub trait Helpers {
    /// Asks up to `count` of them to call `loan`. They may come late, or never.
    fn invite(&self, loan: &Loan, count: usize);

    /// Says that `loan` has no work left.
    fn withdraw(&self, _loan: &Loan) {}

    /// Calls `work` with each number below `count`, on this thread and on those that help.
    fn parallel_for(&self, sharing: Sharing, count: usize, work: &(dyn Fn(usize) + Sync)) {
        let done = match sharing {
            Sharing::AtOnce => 0,
            Sharing::IfSlow => work_while_quick(count, work),
        };
        if count - done <= 1 {
            return (done..count).for_each(work);
        }
        share(self, done..count, work);
    }
}

/// Takes the first turns alone, until the rest look worth sharing. Returns how many it took.
fn work_while_quick(count: usize, work: &(dyn Fn(usize) + Sync)) -> usize {
    let started = Instant::now();
    for turn in 0..count {
        work(turn);
        let done = turn + 1;
        // A look at the clock costs as much as a short turn, so the looks get rarer.
        if done.is_power_of_two() && done + 1 < count {
            let elapsed = started.elapsed();
            let expected = elapsed.as_nanos() * (count - done) as u128 / done as u128;
            if elapsed >= LEAST_TIMED && expected > WAKE_TIME.as_nanos() {
                return done;
            }
        }
    }
    count
}

fn share(helpers: &(impl Helpers + ?Sized), turns: Range<usize>, work: &(dyn Fn(usize) + Sync)) {
    let next = AtomicUsize::new(turns.start);
    let take_turns = || {
        loop {
            let turn = next.fetch_add(1, Ordering::Relaxed);
            if turn >= turns.end {
                break;
            }
            work(turn);
        }
    };
    // A helper's panic belongs to the caller.
    let helpers_panic = Mutex::new(None);
    let help = || {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(take_turns)) {
            *lock(&helpers_panic) = Some(panic);
        }
    };
    Loan::scope(&help, |loan| {
        helpers.invite(loan, turns.len() - 1);
        take_turns();
        helpers.withdraw(loan);
        // The end of the scope would put this thread to sleep, though the helpers are about to finish.
        spin_until(|| !loan.is_in_use());
    });
    if let Some(panic) = lock(&helpers_panic).take() {
        resume_unwind(panic);
    }
}
