//! How a scan asks for stored arrays.

use std::ops::Range;
use std::task::Poll;

use arrow_buffer::Buffer;
use vortex_array::{Array, DType, Result, error};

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
