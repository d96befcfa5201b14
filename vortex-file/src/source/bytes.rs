//! The trait for a source of bytes, and the one for bytes in memory.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::Buffer;
use futures::future::BoxFuture;
use vortex_array::Result;

use super::version::Version;

/// What one read costs. A scan derives from it how much to read at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    /// A read takes as long as this many more bytes in another would.
    pub bytes_per_read: usize,
    /// Whether a read mostly waits. Then a scan asks for many ranges at once, and works on while they come.
    pub has_latency: bool,
}

impl Cost {
    /// Of a local file or of memory, with the work of verifying a block and keeping track of it.
    pub const LOCAL: Self = Self {
        bytes_per_read: 14 << 10,
        has_latency: false,
    };

    /// Of an object store.
    pub const REMOTE: Self = Self {
        bytes_per_read: 64 << 10,
        has_latency: true,
    };
}

/// Bytes that never change, and can be read in any order by any thread.
///
/// ```
/// use std::ops::Range;
///
/// use vortex_file::arrow_buffer::Buffer;
/// use vortex_file::{ByteSource, OpenOptions, Result, WriteOptions};
///
/// /// A file that is stored back to front.
/// struct Reversed(Vec<u8>);
///
/// impl ByteSource for Reversed {
///     fn size(&self) -> u64 {
///         self.0.len() as u64
///     }
///
///     fn read(&self, range: Range<u64>) -> Result<Buffer> {
///         let forwards = self.0.iter().rev().copied();
///         Ok(forwards.take(range.end as usize).skip(range.start as usize).collect())
///     }
/// }
///
/// let schema = vortex_file::arrow_schema::Schema::empty().into();
/// let mut bytes = WriteOptions::default().writer(Vec::new(), schema)?.finish()?;
/// bytes.reverse();
/// assert_eq!(OpenOptions::default().open_source(Reversed(bytes), "reversed")?.rows(), 0);
/// # Ok::<(), vortex_file::Error>(())
/// ```
pub trait ByteSource: Send + Sync + 'static {
    /// The number of bytes.
    fn size(&self) -> u64;

    /// Exactly the bytes in `range`, which is in bounds. It may block.
    fn read(&self, range: Range<u64>) -> Result<Buffer>;

    /// What a read costs.
    fn cost(&self) -> Cost {
        Cost::LOCAL
    }

    /// Starts a read that does not block. A source with latency should have its own.
    fn fetch(&self, range: Range<u64>) -> BoxFuture<'static, Result<Buffer>> {
        Box::pin(std::future::ready(self.read(range)))
    }

    /// What tells these bytes from others that were stored under the same name, if that is known.
    fn version(&self) -> Option<&Version> {
        None
    }

    /// Fails if the bytes have changed after all. A scan asks before it gives a batch that it has read for.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }
}

impl ByteSource for Arc<dyn ByteSource> {
    fn size(&self) -> u64 {
        (**self).size()
    }

    fn read(&self, range: Range<u64>) -> Result<Buffer> {
        (**self).read(range)
    }

    fn cost(&self) -> Cost {
        (**self).cost()
    }

    fn fetch(&self, range: Range<u64>) -> BoxFuture<'static, Result<Buffer>> {
        (**self).fetch(range)
    }

    fn version(&self) -> Option<&Version> {
        (**self).version()
    }

    fn check_unchanged(&self) -> Result<()> {
        (**self).check_unchanged()
    }
}

impl ByteSource for Buffer {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, range: Range<u64>) -> Result<Buffer> {
        Ok(self.slice_with_length(range.start as usize, (range.end - range.start) as usize))
    }
}
