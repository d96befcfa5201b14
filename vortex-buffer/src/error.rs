//! The one error type of all the crates, and the macros that make it.

use std::{fmt, io};

use arrow_schema::ArrowError;

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in terms that a caller can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system or an object store failed.
    Io(io::ErrorKind),
    /// Stored data is damaged, or is not Vortex.
    Corrupt,
    /// Stored data uses an encoding, layout or dtype that is not registered.
    Unsupported,
    /// The caller passed something wrong.
    Invalid,
    /// A row index is past the end.
    OutOfBounds,
    /// A stated limit or the memory budget would be exceeded.
    Limit,
    /// The caller's own input failed; [`Error::into_source`] gives that error back.
    External,
    /// The caller asked for the work to stop.
    Interrupted,
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A kind and a one-line message.
///
/// The message is complete. Where the error wraps another, which [`source`](std::error::Error::source) gives, it
/// includes that one's message.
pub struct Error(Box<Details>);

/// Boxed, so that a `Result` is no larger than its value needs.
struct Details {
    kind: ErrorKind,
    message: String,
    source: Option<Cause>,
    is_refusal: bool,
}

impl Error {
    /// An error with this message.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            source: None,
            is_refusal: false,
        }))
    }

    /// An error that carries another, and has its message.
    #[cold]
    pub fn wrap(kind: ErrorKind, source: impl Into<Cause>) -> Self {
        let source = source.into();
        Self(Box::new(Details {
            kind,
            message: source.to_string(),
            source: Some(source),
            is_refusal: false,
        }))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether a memory budget refused. Unlike a fixed limit, that may pass once other work has ended.
    pub fn is_refusal(&self) -> bool {
        self.0.is_refusal
    }

    #[cold]
    pub(crate) fn into_refusal(mut self) -> Self {
        self.0.is_refusal = true;
        self
    }

    /// Says where it happened, in front of the message.
    #[cold]
    pub fn context(mut self, place: impl fmt::Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    /// For a check on stored data that was run on the caller's own: the fault is then in the input.
    #[cold]
    pub fn into_invalid(self) -> Self {
        match self.0.message.strip_prefix("corrupt data: ") {
            Some(message) => Self::new(ErrorKind::Invalid, message),
            None => self,
        }
    }

    /// The error that this one wraps, if any.
    pub fn into_source(self) -> Option<Cause> {
        self.0.source
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

// One of our errors that has passed through `io` or Arrow comes back as it was, with its kind.

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.downcast::<Self>() {
            Ok(ours) => ours,
            Err(error) => Self::wrap(ErrorKind::Io(error.kind()), error),
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::ExternalError(source) => match source.downcast::<Self>() {
                Ok(ours) => *ours,
                Err(source) => Self::wrap(ErrorKind::External, source),
            },
            ArrowError::IoError(_, source) => source.into(),
            ArrowError::OffsetOverflowError(_)
            | ArrowError::DictionaryKeyOverflowError
            | ArrowError::RunEndIndexOverflowError => Self::wrap(ErrorKind::Limit, error),
            _ => Self::wrap(ErrorKind::Invalid, error),
        }
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}

/// Makes an [`Error`] of the named [`ErrorKind`] from a format string.
#[macro_export]
macro_rules! error {
    (Corrupt, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::Corrupt, format!("corrupt data: {}", format_args!($($message)+)))
    };
    (Unsupported, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::Unsupported, format!("unsupported {}", format_args!($($message)+)))
    };
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`Error`] of the named [`ErrorKind`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::error!($kind, $($message)+));
        }
    };
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn an_error_gives_the_one_that_it_wraps() {
        let error = Error::from(io::Error::from(io::ErrorKind::NotFound)).context("a.vortex");
        let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(source.kind(), io::ErrorKind::NotFound);
        assert_eq!(error.to_string(), format!("a.vortex: {source}"));
        assert!(Error::new(ErrorKind::Invalid, "alone").source().is_none());
    }
}
