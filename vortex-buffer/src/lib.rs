//! Aligned shared buffers, bitmaps and row selections, and the error type that every other crate uses.

mod block;
mod buffer;
mod buffer_mut;
mod error;
mod loan;
mod mask;
mod memory;
mod pool;
mod reservation;
mod rows;
mod scratch;
mod selection;
#[cfg(feature = "spool")]
mod spool;

pub use block::BLOCK;
pub use buffer::{Buffer, Pages, Slice};
pub use buffer_mut::BufferMut;
pub use error::{Error, ErrorKind, Result};
pub use loan::Loan;
pub use mask::{Mask, Valid};
pub use memory::{MemoryBudget, MemoryLimit};
pub use reservation::Reservation;
pub use rows::Rows;
pub use scratch::Scratch;
pub use selection::Selection;
#[cfg(feature = "spool")]
pub use spool::Spool;

#[cfg(not(all(target_endian = "little", target_pointer_width = "64")))]
compile_error!("Vortex buffers are used in place, which needs a little-endian 64-bit target");
