//! What can go wrong, and how messages quote a file.

use std::fmt::{self, Display};
use std::io;

use arrow_schema::ArrowError;

const EXCERPT_BYTES: usize = 40;

/// The result of reading or writing text.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why text could not be read or written. Messages name options as `vtx convert` spells them.
#[derive(Debug)]
pub enum Error {
    /// The bytes could not be read, decompressed or written.
    Io(io::Error),
    /// The text is malformed or ambiguous, or a value has no place in it.
    Invalid(String),
    /// An option makes no sense, by itself or for this input.
    WrongOption(String),
    /// The types that [`read_guessing`](crate::TextTable::read_guessing) began with do not hold every value.
    StartAgain,
}

impl Error {
    /// Puts `place`, such as the name of an input, before the message.
    pub(crate) fn context(self, place: impl Display) -> Self {
        match self {
            Self::Io(error) => Self::Io(io::Error::new(error.kind(), format!("{place}: {error}"))),
            Self::Invalid(message) => Self::Invalid(format!("{place}: {message}")),
            Self::WrongOption(message) => Self::WrongOption(format!("{place}: {message}")),
            Self::StartAgain => Self::StartAgain,
        }
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(formatter),
            Self::Invalid(message) | Self::WrongOption(message) => formatter.write_str(message),
            Self::StartAgain => formatter.write_str("a late value needs a wider type; read again"),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}

/// An [`Error::Invalid`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)+) => {
        $crate::error::Error::Invalid(format!($($message)+))
    };
}

macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::error::invalid!($($message)+))
    };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            $crate::error::bail!($($message)+);
        }
    };
}

pub(crate) use {bail, ensure, invalid};

/// Decisions that the user may want to overrule.
pub type Notes = Vec<String>;

/// A value as a message shows it: quoted, and cut if it is long.
pub fn excerpt(text: &str) -> String {
    let end = text.floor_char_boundary(EXCERPT_BYTES);
    let ellipsis = if end < text.len() { "…" } else { "" };
    format!("{:?}{ellipsis}", &text[..end])
}
