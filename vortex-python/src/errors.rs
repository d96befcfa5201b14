//! Our errors as Python's exceptions.

use std::error::Error as _;
use std::io;

use pyo3::exceptions::{
    PyIndexError, PyMemoryError, PyNotImplementedError, PyOSError, PyValueError,
};
use pyo3::prelude::*;
use vortex_file::{Error, ErrorKind};

pyo3::import_exception!(vtx._errors, ColumnNotFoundError);

/// No kind of error stands for a name that no column has, so it is told by these words.
const NO_SUCH_COLUMN: [&str; 3] = [
    "there is no column \"",
    "has no column \"",
    "has no such column",
];

/// The ordinary Python exception for an error, or the one that the caller's own code has raised.
pub fn raised(error: Error) -> PyErr {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    if let Some(exception) = causes.find_map(|cause| cause.downcast_ref::<PyErr>()) {
        return Python::attach(|py| exception.clone_ref(py));
    }
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Io(kind) => os_error(kind, &error),
        ErrorKind::OutOfBounds => PyIndexError::new_err(message),
        ErrorKind::Unsupported => PyNotImplementedError::new_err(message),
        ErrorKind::Limit if error.is_refusal() => PyMemoryError::new_err(format!(
            "{message}; vtx.configure(memory_limit=...) sets the budget"
        )),
        ErrorKind::Invalid if NO_SUCH_COLUMN.iter().any(|words| message.contains(words)) => {
            ColumnNotFoundError::new_err(message)
        }
        _ => PyValueError::new_err(message),
    }
}

/// An `OSError` with the attributes of Python's own. Given an `errno`, Python picks the subclass.
fn os_error(kind: io::ErrorKind, error: &Error) -> PyErr {
    let message = error.to_string();
    let Some(errno) = errno(kind, error) else {
        return io::Error::new(kind, message).into();
    };
    // Python shows the number itself.
    let without_number = |text: &str| text.replace(&format!(" (os error {errno})"), "");
    match file_and_cause(&message, error) {
        Some((file, cause)) => PyOSError::new_err((errno, without_number(cause), file.to_owned())),
        None => PyOSError::new_err((errno, without_number(&message))),
    }
}

fn errno(kind: io::ErrorKind, error: &Error) -> Option<i32> {
    let cause = error.source().and_then(|own| own.downcast_ref());
    // Windows has other numbers than Python's `errno`, and object stores have none.
    if cfg!(unix)
        && let Some(number) = cause.and_then(io::Error::raw_os_error)
    {
        return Some(number);
    }
    let name = match kind {
        io::ErrorKind::NotFound => "ENOENT",
        io::ErrorKind::PermissionDenied => "EACCES",
        io::ErrorKind::AlreadyExists => "EEXIST",
        io::ErrorKind::IsADirectory => "EISDIR",
        io::ErrorKind::NotADirectory => "ENOTDIR",
        io::ErrorKind::ResourceBusy => "EBUSY",
        io::ErrorKind::StorageFull => "ENOSPC",
        io::ErrorKind::TimedOut => "ETIMEDOUT",
        _ => return None,
    };
    Python::attach(|py| py.import("errno").ok()?.getattr(name).ok()?.extract().ok())
}

/// The two parts of a message that is a file's name and then the cause. One that says more stays whole.
fn file_and_cause<'a>(message: &'a str, error: &Error) -> Option<(&'a str, &'a str)> {
    let (file, cause) = message.split_once(": ")?;
    let is_all_of_the_cause = match error.source() {
        Some(source) => source.to_string() == cause,
        None => !cause.contains(": "),
    };
    is_all_of_the_cause.then_some((file, cause))
}
