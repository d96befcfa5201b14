//! Writing: [`Stripes`] cuts rows into [`Job`]s, any thread runs those, and an [`Assembler`] commits their results in
//! order.
//!
//! The cuts and the jobs depend on the values alone, so the same table always gives the same bytes. Rows that come
//! encoded may go around the cutting and the compressor, as an [`EncodedStripe`].

mod assemble;
mod encoded;
mod job;
mod keeping;
mod known;
mod sizes;
mod stripes;
mod values;
mod zone_table;

pub use assemble::{Assembler, StoreSegment};
pub use encoded::{EncodedStripe, stripes_around};
pub use job::{Checksums, Compressed, EncodedSegment, Job};
pub use known::CopiedFile;
pub use sizes::Sizes;
pub use stripes::{ShouldCopy, Stripe, Stripes};
pub use values::{copy, weigh};
