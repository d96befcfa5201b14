//! Letting Ctrl-C stop a scan while the GIL is released.
//!
//! Python only notes a signal, and runs its handler when the main thread asks. So the thread that Python called asks
//! now and then, and the scan's other threads stop once it has been told to.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use pyo3::marker::Ungil;
use pyo3::prelude::*;
use vortex_file::array::ensure;
use vortex_file::{Interrupt, Result, Scan, interrupting_waits};

use crate::errors::raised;

/// Asking takes the GIL, which another thread may keep for 5 ms.
const TIME_BETWEEN_CHECKS: Duration = Duration::from_millis(100);

thread_local! {
    /// When this thread is next to ask. It is set only while it works for a call from Python.
    static NEXT_CHECK: Cell<Option<Instant>> = const { Cell::new(None) };
    /// What a signal's handler has raised during that call.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// Whether a signal's handler has just raised an exception on this thread.
pub fn is_signalled() -> bool {
    if NEXT_CHECK.get().is_none_or(|due| Instant::now() < due) {
        return false;
    }
    let handled = Python::attach(|py| py.check_signals());
    NEXT_CHECK.set(Some(Instant::now() + TIME_BETWEEN_CHECKS));
    let has_raised = handled.is_err();
    RAISED.set(handled.err());
    has_raised
}

/// A check for any thread, which fails from the time that a signal's handler has raised inside [`run`].
fn until_signalled() -> impl Fn() -> Result<()> + Send + Sync + 'static {
    let is_interrupted = AtomicBool::new(false);
    move || {
        if !is_interrupted.load(Ordering::Relaxed) && is_signalled() {
            is_interrupted.store(true, Ordering::Relaxed);
        }
        let may_go_on = !is_interrupted.load(Ordering::Relaxed);
        ensure!(may_go_on, Interrupted, "interrupted by a signal");
        Ok(())
    }
}

/// `scan`, which ends when a signal's handler raises inside [`run`].
pub fn interruptible(scan: Scan) -> Scan {
    scan.interrupt(until_signalled())
}

/// Ends a write when a signal's handler raises inside [`run`].
pub fn for_writes() -> Interrupt {
    Interrupt::new(|| {
        ensure!(!is_signalled(), Interrupted, "the write was interrupted");
        Ok(())
    })
}

/// Does `work` without the GIL. If a signal's handler raises meanwhile, that is the result.
pub fn run<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Ungil) -> PyResult<T> {
    py.check_signals()?;
    let outer = NEXT_CHECK.replace(Some(Instant::now() + TIME_BETWEEN_CHECKS));
    let result = py.detach(work);
    NEXT_CHECK.set(outer);
    match RAISED.take() {
        Some(exception) => Err(exception),
        None => result.map_err(raised),
    }
}

/// [`run`] for work whose waits for an object store the signal ends too. See [`interrupting_waits`].
pub fn run_waiting<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    run(py, || waiting(work))
}

/// For a step inside [`run`] whose waits for an object store the signal ends.
pub fn waiting<T>(step: impl FnOnce() -> T) -> T {
    interrupting_waits(until_signalled(), step)
}
