//! Lending a borrowed function to threads that outlive the borrow.
#![allow(unsafe_code)]

use std::sync::{Arc, PoisonError, RwLock};

type Work<'a> = &'a (dyn Fn() + Sync + 'a);

/// A function that any thread may call for as long as its owner allows. Later calls do nothing.
///
/// A scope of threads waits for all that it has started. A lender waits only for the calls that are under way, so a
/// thread that is slow to wake holds nobody up.
///
/// ```
/// use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
///
/// use vortex_buffer::Loan;
///
/// let calls = AtomicUsize::new(0);
/// let count = || {
///     calls.fetch_add(1, Relaxed);
/// };
/// let expired = Loan::scope(&count, |loan| {
///     let lent = loan.clone();
///     std::thread::spawn(move || lent.call()).join().unwrap();
///     loan.clone()
/// });
/// expired.call();
/// assert_eq!(calls.into_inner(), 1);
/// ```
#[derive(Clone)]
pub struct Loan(Arc<RwLock<Option<Work<'static>>>>);

/// Ends a loan when it is dropped, and so also when the lender panics.
struct Lender(Loan);

impl Drop for Lender {
    fn drop(&mut self) {
        let Loan(work) = &self.0;
        *work.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

impl Loan {
    /// Lends `work` while `body` runs, and then waits for the calls that have begun.
    pub fn scope<R>(work: Work<'_>, body: impl FnOnce(&Self) -> R) -> R {
        // SAFETY: the reference is only ever used under the read lock. Before this function returns or unwinds, the
        // lender takes it out under the write lock.
        let work = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
        let lender = Lender(Self(Arc::new(RwLock::new(Some(work)))));
        body(&lender.0)
    }

    /// Calls the function, unless the loan has ended or is about to.
    pub fn call(&self) {
        if let Ok(lent) = self.0.try_read()
            && let Some(work) = *lent
        {
            work();
        }
    }

    /// Whether a call is under way. One that begins just as this is asked may do nothing.
    pub fn is_in_use(&self) -> bool {
        self.0.try_write().is_err()
    }

    /// Whether the two are clones of one loan.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::mpsc::channel;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_lender_that_panics_still_waits_for_the_call_under_way() {
        let (started, has_started) = channel();
        let is_done = AtomicBool::new(false);
        let work = || {
            started.send(()).unwrap();
            std::thread::sleep(Duration::from_millis(20));
            is_done.store(true, Ordering::Relaxed);
        };
        let lend_and_panic = std::panic::AssertUnwindSafe(|| {
            Loan::scope(&work, |loan| {
                let lent = loan.clone();
                std::thread::spawn(move || lent.call());
                has_started.recv().unwrap();
                assert!(loan.is_in_use());
                panic!("the lender fails");
            })
        });
        let panic = std::panic::catch_unwind(lend_and_panic).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"the lender fails"));
        assert!(is_done.into_inner());
    }
}
