//! Writing: rows are cut into [`Job`]s, any thread runs those, and an [`Assembler`] commits their results in order.
//!
//! The cuts and the jobs depend on the values alone, so the same table always gives the same bytes.

mod assemble;
mod job;
mod stripes;
mod zone_table;

pub use assemble::{Assembler, Store};
pub use job::{Compressed, Job};
pub use stripes::Stripes;
