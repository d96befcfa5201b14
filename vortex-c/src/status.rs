//! How errors and panics become a status and a message.

use std::any::Any;
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{io, ptr};

use vortex_file::{Error, ErrorKind, Result};

/// How a call ended. Later versions may add values.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It succeeded.
    Ok = 0,
    /// An argument is wrong, or the data to be written is.
    Invalid = 1,
    /// There is no such file or folder, or a glob matches none.
    NotFound = 2,
    /// The operating system or an object store failed in another way.
    Io = 3,
    /// A file is damaged, or is not Vortex.
    Corrupt = 4,
    /// An encoding or a type is not one that this library has.
    Unsupported = 5,
    /// A row number is past the end.
    OutOfBounds = 6,
    /// A stated limit would be exceeded.
    Limit = 7,
    /// The caller's own stream failed. The message includes that stream's.
    Input = 8,
    /// The library has a bug.
    Internal = 9,
}

impl From<ErrorKind> for Status {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Invalid => Self::Invalid,
            ErrorKind::Io(io::ErrorKind::NotFound) => Self::NotFound,
            ErrorKind::Io(_) => Self::Io,
            ErrorKind::Corrupt => Self::Corrupt,
            ErrorKind::Unsupported => Self::Unsupported,
            ErrorKind::OutOfBounds => Self::OutOfBounds,
            ErrorKind::Limit => Self::Limit,
            ErrorKind::External => Self::Input,
            // Nothing here interrupts any work.
            _ => Self::Internal,
        }
    }
}

/// An error or a panic, as C is told of it.
#[derive(Debug)]
pub(crate) struct Failure {
    pub status: Status,
    pub message: CString,
}

impl Failure {
    fn new(status: Status, message: &str) -> Self {
        // A name or a value from a file may hold a zero byte, at which C would stop reading.
        let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
        Self { status, message }
    }

    fn of_error(error: &Error) -> Self {
        Self::new(error.kind().into(), &error.to_string())
    }

    fn of_panic(payload: &(dyn Any + Send)) -> Self {
        let cause = match payload.downcast_ref::<String>() {
            Some(formatted) => formatted.as_str(),
            None => payload.downcast_ref::<&str>().unwrap_or(&"a panic"),
        };
        Self::new(Status::Internal, &format!("internal error: {cause}"))
    }
}

/// Runs `work`, and lets no panic out. Everything that C calls does its work in here.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T, Failure> {
    // A panic cannot leave anything half changed in sight: a table never changes, and a stream that fails stays failed.
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| Failure::of_error(&error)),
        Err(payload) => Err(Failure::of_panic(&*payload)),
    }
}

/// Runs the body of a public function, and gives its message to a caller who wants it.
pub(crate) fn report(
    message: Option<&mut MaybeUninit<*mut c_char>>,
    work: impl FnOnce() -> Result<()>,
) -> Status {
    let outcome = guarded(work);
    let status = match &outcome {
        Ok(()) => Status::Ok,
        Err(failure) => failure.status,
    };
    if let Some(message) = message {
        message.write(match outcome {
            Ok(()) => ptr::null_mut(),
            Err(failure) => failure.message.into_raw(),
        });
    }
    status
}

/// Drops `value` for a function that has no way to report a failure.
pub(crate) fn drop_guarded<T>(value: T) {
    let _ = catch_unwind(AssertUnwindSafe(|| drop(value)));
}

/// Frees the message of a failed call. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtx_free_message(message: *mut c_char) {
    if !message.is_null() {
        // SAFETY: `report` made it with `into_raw`, and the caller gives it back once.
        drop(unsafe { CString::from_raw(message) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure_of(work: impl FnOnce() -> Result<()>) -> (Status, CString) {
        let mut message = MaybeUninit::uninit();
        let status = report(Some(&mut message), work);
        assert_ne!(status, Status::Ok);
        // SAFETY: a failed call writes a message, which is then ours.
        (status, unsafe { CString::from_raw(message.assume_init()) })
    }

    #[test]
    fn a_panic_becomes_a_status() {
        let fixed = failure_of(|| panic!("no rows"));
        assert_eq!(fixed, (Status::Internal, c"internal error: no rows".into()));
        let rows = std::hint::black_box(3);
        let formatted = failure_of(|| panic!("{rows} rows"));
        assert_eq!(formatted.1.as_c_str(), c"internal error: 3 rows");
    }

    #[test]
    fn a_zero_byte_does_not_cut_a_message() {
        let failure = failure_of(|| Err(Error::new(ErrorKind::Limit, "a\0b")));
        assert_eq!(failure, (Status::Limit, c"a\\0b".into()));
    }
}
