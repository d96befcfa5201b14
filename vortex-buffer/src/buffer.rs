//! The bytes that encoded arrays hold.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytemuck::Pod;

use crate::ensure;
use crate::error::Result;

/// Pages are fetched and verified in pieces of this size, so skipping fewer bytes saves nothing.
const PAGE_BYTES: usize = 2048;

/// Bytes that are fetched only when they are read.
pub trait Pages: Send + Sync {
    /// Exactly the bytes in `range`.
    fn read(&self, range: Range<usize>) -> Result<arrow_buffer::Buffer>;
}

/// Immutable shared bytes: in memory, or paged in as they are read, so that one row costs only the bytes it needs.
///
/// They have no particular alignment.
#[derive(Clone)]
pub struct Buffer(Place);

#[derive(Clone)]
enum Place {
    Memory(arrow_buffer::Buffer),
    /// This range of the pages.
    Paged(Arc<dyn Pages>, Range<usize>),
}

/// Bytes read from a [`Buffer`].
pub enum Slice<'a> {
    /// They were in memory.
    Borrowed(&'a [u8]),
    /// They were fetched.
    Fetched(arrow_buffer::Buffer),
}

impl Deref for Slice<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Fetched(bytes) => bytes,
        }
    }
}

impl Buffer {
    /// The first `len` bytes of `pages`.
    pub fn paged(pages: Arc<dyn Pages>, len: usize) -> Self {
        Self(Place::Paged(pages, 0..len))
    }

    /// A copy of the bytes of `values`.
    pub fn copy_of<T: Pod>(values: &[T]) -> Self {
        arrow_buffer::Buffer::from(bytemuck::cast_slice::<T, u8>(values)).into()
    }

    /// The number of bytes.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Place::Memory(bytes) => bytes.len(),
            Place::Paged(_, range) => range.len(),
        }
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How far apart, in bytes, two wanted places may be for one read to be cheaper than two.
    #[inline]
    pub fn worthwhile_gap(&self) -> usize {
        match self.0 {
            Place::Memory(_) => usize::MAX,
            Place::Paged(..) => PAGE_BYTES,
        }
    }

    #[inline]
    fn check(&self, range: &Range<usize>) -> Result<()> {
        let len = self.len();
        ensure!(
            range.start <= range.end && range.end <= len,
            Corrupt,
            "bytes {range:?} of a buffer of {len}"
        );
        Ok(())
    }

    /// A part of the buffer, without reading it.
    pub fn slice(&self, range: Range<usize>) -> Result<Self> {
        self.check(&range)?;
        Ok(Self(match &self.0 {
            Place::Memory(bytes) => {
                Place::Memory(bytes.slice_with_length(range.start, range.len()))
            }
            Place::Paged(pages, own) => Place::Paged(
                pages.clone(),
                own.start + range.start..own.start + range.end,
            ),
        }))
    }

    /// The bytes in `range`, for a look.
    #[inline]
    pub fn read(&self, range: Range<usize>) -> Result<Slice<'_>> {
        self.check(&range)?;
        match &self.0 {
            Place::Memory(bytes) => Ok(Slice::Borrowed(&bytes[range])),
            Place::Paged(..) => self.share(range).map(Slice::Fetched),
        }
    }

    /// The bytes in `range`, to keep.
    pub fn share(&self, range: Range<usize>) -> Result<arrow_buffer::Buffer> {
        self.check(&range)?;
        match &self.0 {
            Place::Memory(bytes) => Ok(bytes.slice_with_length(range.start, range.len())),
            Place::Paged(pages, own) => {
                let bytes = pages.read(own.start + range.start..own.start + range.end)?;
                ensure!(
                    bytes.len() == range.len(),
                    Invalid,
                    "pages gave {} bytes for a range of {}",
                    bytes.len(),
                    range.len()
                );
                Ok(bytes)
            }
        }
    }

    /// All the bytes.
    pub fn whole(&self) -> Result<arrow_buffer::Buffer> {
        self.share(0..self.len())
    }
}

impl From<arrow_buffer::Buffer> for Buffer {
    fn from(bytes: arrow_buffer::Buffer) -> Self {
        Self(Place::Memory(bytes))
    }
}

impl<T: arrow_buffer::ArrowNativeType> From<Vec<T>> for Buffer {
    fn from(values: Vec<T>) -> Self {
        arrow_buffer::Buffer::from_vec(values).into()
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes)", self.len())
    }
}
