//! Ending a wait for a store, as on Ctrl-C.
//!
//! Such waits lie deep inside calls that know nothing of them, so the check is kept with the thread that waits.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use vortex_array::Result;
use vortex_layout::scan::InterruptCheck;

use super::block_on::block_on;

thread_local! {
    static CHECK: RefCell<Option<InterruptCheck>> = const { RefCell::new(None) };
}

/// Puts the check of an outer call back, even after a panic.
struct OuterCheck(Option<InterruptCheck>);

impl Drop for OuterCheck {
    fn drop(&mut self) {
        CHECK.set(self.0.take());
    }
}

/// The check that this thread's waits make.
pub fn current_check() -> Option<InterruptCheck> {
    CHECK.with_borrow(Clone::clone)
}

/// [`interrupting_waits`], if there is a check.
pub fn with_check<T>(check: Option<&InterruptCheck>, work: impl FnOnce() -> T) -> T {
    let _outer = check.map(|check| OuterCheck(CHECK.replace(Some(check.clone()))));
    work()
}

/// Does `work`, and calls `check` often while that waits for an object store. An error from it ends the wait.
///
/// It is for opening, listing, downloading and writing one file. A change to a folder has an
/// [`Interrupt`](crate::Interrupt) instead, since it needs the store to undo itself.
pub fn interrupting_waits<T>(
    check: impl Fn() -> Result<()> + Send + Sync + 'static,
    work: impl FnOnce() -> T,
) -> T {
    let check: InterruptCheck = Arc::new(check);
    with_check(Some(&check), work)
}

/// [`block_on`] for work that [`interrupting_waits`] may stop.
pub fn wait_for<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut work = pin!(work);
    block_on(std::future::poll_fn(|cx| {
        let progress = work.as_mut().poll(cx);
        if progress.is_pending()
            && let Some(check) = current_check()
            && let Err(interruption) = check()
        {
            return Poll::Ready(Err(interruption));
        }
        progress
    }))
}
