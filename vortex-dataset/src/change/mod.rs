//! Changing a folder: writing, deleting, upserting and optimizing.
//!
//! Each of them is a plan that a `transaction` commits. New rows go through the `router` to a `series` of files for each partition.

mod compatibility;
mod deferred;
mod delete;
mod home;
mod intake;
mod lease;
mod optimize;
mod options;
mod partitioner;
mod rewrite;
mod router;
mod schema_file;
mod series;
mod shared;
mod staging;
mod table_files;
mod transaction;
mod upsert;
mod write;

pub use options::{ChangeOptions, Changed, Progress};
pub use shared::{Part, PartWriter, SharedWrite};
pub use write::{DatasetWriteOptions, DatasetWriter, WriteMode};
