//! Writing: [`Stripes`] cuts rows into [`Job`]s, any thread runs those, and an [`Assembler`] commits their results in
//! order.
//!
//! The cuts and the jobs depend on the values alone, so the same table always gives the same bytes.

mod assemble;
mod job;
mod sizes;
mod stripes;
mod values;
mod zone_table;

pub use assemble::{Assembler, StoreSegment};
pub use job::{Checksums, Compressed, EncodedSegment, Job};
pub use sizes::Sizes;
pub use stripes::{ShouldCopy, Stripe, Stripes};
pub use values::{copy, weigh};
