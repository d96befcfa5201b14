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
}

type Source = Box<dyn std::error::Error + Send + Sync>;

/// A kind and a one-line message.
pub struct Error(Box<(ErrorKind, String, Option<Source>)>);

impl Error {
    /// An error with this message.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new((kind, message.into(), None)))
    }

    /// An error that carries another, and has its message.
    #[cold]
    pub fn wrap(kind: ErrorKind, source: impl Into<Source>) -> Self {
        let source = source.into();
        Self(Box::new((kind, source.to_string(), Some(source))))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// Says where it happened, in front of the message.
    #[cold]
    pub fn context(mut self, place: impl fmt::Display) -> Self {
        self.0.1 = format!("{place}: {}", self.0.1);
        self
    }

    /// For a check on stored data that was run on the caller's own: the fault is then in the input.
    #[cold]
    pub fn into_invalid(self) -> Self {
        match self.0.1.strip_prefix("corrupt data: ") {
            Some(message) => Self::new(ErrorKind::Invalid, message),
            None => self,
        }
    }

    /// The error that this one wraps, if any.
    pub fn into_source(self) -> Option<Source> {
        self.0.2
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error
            .downcast::<Self>()
            .unwrap_or_else(|error| Self::wrap(ErrorKind::Io(error.kind()), error))
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::ExternalError(source) => source.downcast::<Self>().map_or_else(
                |source| Self::wrap(ErrorKind::External, source),
                |ours| *ours,
            ),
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
