//! Making and telling apart the errors of files and stores.

use std::io;
use std::path::Path;

use vortex_array::{Error, ErrorKind};

pub fn is_not_found(error: &Error) -> bool {
    error.kind() == ErrorKind::Io(io::ErrorKind::NotFound)
}

pub fn in_path(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::from(cause).context(path.display())
}

/// Others are at work on the table, and a later try may succeed.
pub fn busy(message: &str) -> Error {
    Error::new(ErrorKind::Io(io::ErrorKind::ResourceBusy), message)
}
