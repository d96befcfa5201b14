//! Running a scan: from a [`Scan`] to [`Task`]s, from a task's segments to bytes, and from tasks to ordered batches.

mod arrays;
mod batches;
mod blocking;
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
pub(crate) use blocking::BlockingSegments;
pub use scan::{Matches, Scan};
pub use scannable::{FileSet, FileView, Scannable};
pub use shuffle::{Shuffle, ShuffledBatches};
pub use task::{Task, Tasks};
pub(crate) use verified::{paged_bytes, whole_bytes};
