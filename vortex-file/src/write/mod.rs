//! Writing a file: a [`Writer`] cuts batches into jobs, threads run those, and their segments go out in order.

mod destination;
mod inputs;
mod jobs;
mod output;
mod sink;
mod temporary;
mod writer;

pub use destination::Destination;
pub use sink::Sink;
pub use temporary::remove_temporary_files;
pub use writer::{WriteOptions, Writer};
