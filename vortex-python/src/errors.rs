//! Our errors as Python's exceptions.

use pyo3::exceptions::{PyIndexError, PyNotImplementedError, PyValueError};
use pyo3::prelude::*;
use vortex_file::{Error, ErrorKind};

/// The ordinary Python exception for an error, or the one that the caller's own code has raised.
pub fn raised(error: Error) -> PyErr {
    let cause = std::error::Error::source(&error);
    if let Some(exception) = cause.and_then(|cause| cause.downcast_ref::<PyErr>()) {
        return Python::attach(|py| exception.clone_ref(py));
    }
    match error.kind() {
        ErrorKind::Io(kind) => std::io::Error::new(kind, error.to_string()).into(),
        ErrorKind::OutOfBounds => PyIndexError::new_err(error.to_string()),
        ErrorKind::Unsupported => PyNotImplementedError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}
