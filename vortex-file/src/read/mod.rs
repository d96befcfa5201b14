//! Running a scan: from a [`Scan`] to [`Task`]s, from a task's segments to bytes, and from tasks to ordered batches.

mod arrays;
mod batches;
mod distant;
mod fetch;
mod guess;
mod numbered;
mod projection;
mod scan;
mod scannable;
mod segments;
mod shuffle;
mod task;
mod verified;

pub use batches::Batches;
pub use scan::{Matches, Scan};
pub use scannable::{FileSet, FileView, Scannable};
pub(crate) use segments::BlockingSegments;
pub use shuffle::{Shuffle, ShuffledBatches};
pub use task::{Task, Tasks};
pub(crate) use verified::{paged_bytes, whole_bytes};
