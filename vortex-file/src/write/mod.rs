//! Writing a file: a [`Writer`] cuts batches into jobs, threads run those, and their segments go out in order.

mod arrays;
mod copying;
mod destination;
mod export;
mod indexes;
mod inputs;
mod jobs;
mod options;
mod output;
mod pipeline;
mod sink;
mod sort;
mod sort_key;
mod temporary;
mod writer;

pub use destination::Destination;
pub use inputs::{Allocations, allocations_of};
pub use options::{Interrupt, WriteOptions};
pub use sink::Sink;
pub use sort::{SortedBatches, Sorter};
pub use sort_key::SortKey;
pub use temporary::remove_temporary_files;
pub use writer::Writer;
