//! Aligned shared buffers, bitmaps and row selections, and the error type that every other crate uses.

mod buffer;
mod error;
mod mask;
mod memory;
mod pool;
mod rows;
mod scratch;

pub use buffer::{Buffer, Pages, Slice};
pub use error::{Error, ErrorKind, Result};
pub use mask::{Mask, Valid};
pub use memory::{MemoryBudget, MemoryLimit, Reservation};
pub use pool::BufferMut;
pub use rows::{Rows, Selection};
pub use scratch::Scratch;

/// Values are decoded this many at a time, so that a block stays in the first-level cache.
pub const BLOCK: usize = 1024;

#[cfg(not(all(target_endian = "little", target_pointer_width = "64")))]
compile_error!("Vortex buffers are used in place, which needs a little-endian 64-bit target");
