//! Calling the user's file objects and filesystems, which any of our threads may do.
//!
//! A scan's threads may read on after its caller has lost interest. Python kills a thread that runs its code while the
//! interpreter ends, and that aborts the process. So the last thing before then is to stop such calls.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyFileNotFoundError, PyPermissionError};
use pyo3::prelude::*;
use vortex_file::array::ensure;
use vortex_file::{Error, ErrorKind, Result};

/// A call that takes longer than this may never end, and must not keep the process from exiting.
const MOST_WAIT_AT_EXIT: Duration = Duration::from_secs(5);
const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(1);

static CALLS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Counts as a call for as long as it is kept.
struct Call;

impl Call {
    fn begin() -> Result<Self> {
        CALLS_UNDER_WAY.fetch_add(1, SeqCst);
        let call = Self;
        ensure!(!IS_EXITING.load(SeqCst), Interrupted, "Python is exiting");
        Ok(call)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        // A call that has forked is not counted in the child.
        let _ = CALLS_UNDER_WAY.fetch_update(SeqCst, SeqCst, |calls| calls.checked_sub(1));
    }
}

/// Does `work` with the GIL. An exception becomes the source of the error, and is raised again as itself.
pub fn call<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    let _call = Call::begin()?;
    Python::attach(|py| {
        work(py).map_err(|exception| {
            let kind = if exception.is_instance_of::<PyFileNotFoundError>(py) {
                ErrorKind::Io(io::ErrorKind::NotFound)
            } else if exception.is_instance_of::<PyPermissionError>(py) {
                ErrorKind::Io(io::ErrorKind::PermissionDenied)
            } else {
                ErrorKind::External
            };
            Error::wrap(kind, exception)
        })
    })
}

/// Refuses all further calls, and waits for those that are under way.
#[pyfunction]
pub fn stop_callbacks(py: Python<'_>) {
    IS_EXITING.store(true, SeqCst);
    let began = Instant::now();
    while CALLS_UNDER_WAY.load(SeqCst) > 0 && began.elapsed() < MOST_WAIT_AT_EXIT {
        py.detach(|| std::thread::sleep(TIME_BETWEEN_LOOKS));
    }
}

/// For a forked child, which has none of the threads that were in a call.
#[pyfunction]
pub fn forget_callbacks() {
    CALLS_UNDER_WAY.store(0, SeqCst);
}
