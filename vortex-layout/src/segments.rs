//! How a scan asks for stored arrays.

use std::ops::Range;
use std::task::Poll;
use std::{fmt, io};

use arrow_buffer::Buffer;
use vortex_array::{Array, DType, Error, ErrorKind, Result, Rows, error};

/// A segment that a read needs.
#[derive(Clone, Copy, Debug)]
pub struct SegmentRequest<'a> {
    /// The position of its file in the [`Table`](crate::Table).
    pub file: usize,
    /// Its number in that file.
    pub segment: u32,
    /// Identifies the layout that asks. A file may use one segment in two layouts, with different types.
    pub layout_id: usize,
    /// The type of the array in it.
    pub dtype: &'a DType,
    /// The length of that array.
    pub len: usize,
    /// In about how many separate places it will be read.
    pub place_count: usize,
    /// The rows of it that will be read, if that is known.
    pub rows: Option<&'a Rows>,
}

/// Where a scan gets its arrays from.
pub trait Segments: Sync {
    /// The array in a segment, or `Pending` if its bytes have yet to be fetched.
    ///
    /// A scan asks for all that it can before it gives up its step, so that the requests can be merged.
    fn get(&self, request: SegmentRequest<'_>) -> Result<Poll<Array>>;

    /// The verified bytes in `range` of a segment that holds no array, or `Pending`. Only an index needs them.
    fn bytes(&self, _file: usize, _segment: u32, _range: Range<usize>) -> Result<Poll<Buffer>> {
        Err(error!(Unsupported, "search of an index"))
    }
}

#[derive(Debug)]
struct NotFetched;

impl fmt::Display for NotFetched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a page has yet to be fetched")
    }
}

impl std::error::Error for NotFetched {}

/// How an array from [`Segments::get`] fails when it lacks a page, which has now been asked for. A decoder cannot be
/// pending, so its work is done again in the next step.
pub fn not_fetched() -> Error {
    Error::wrap(ErrorKind::Io(io::ErrorKind::WouldBlock), NotFetched)
}

/// Whether `error` is [`not_fetched`].
pub fn is_not_fetched(error: &Error) -> bool {
    std::error::Error::source(error).is_some_and(|cause| cause.is::<NotFetched>())
}

/// Unwraps a `Poll` in a function that returns `Result<Poll<_>>`.
macro_rules! fetched {
    ($poll:expr) => {
        match $poll {
            std::task::Poll::Ready(value) => value,
            std::task::Poll::Pending => return Ok(std::task::Poll::Pending),
        }
    };
}
pub(crate) use fetched;

/// The values of all `reads`. It goes on past one that is pending, so that the others make their requests too.
pub(crate) fn read_all<T>(reads: impl Iterator<Item = Result<Poll<T>>>) -> Result<Poll<Vec<T>>> {
    let mut values = Vec::with_capacity(reads.size_hint().0);
    let mut is_pending = false;
    for read in reads {
        match read? {
            Poll::Ready(value) => values.push(value),
            Poll::Pending => is_pending = true,
        }
    }
    Ok(if is_pending {
        Poll::Pending
    } else {
        Poll::Ready(values)
    })
}
