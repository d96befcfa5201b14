//! Changing a folder: writing, deleting, upserting and optimizing.
//!
//! Each of them is a plan that a `transaction` commits. New rows go through the `router` to their partitions' `files`.

mod compatibility;
mod deferred;
mod delete;
mod files;
mod home;
mod optimize;
mod options;
mod partitioner;
mod rewrite;
mod router;
mod schema_file;
mod series;
mod table_files;
mod tidy;
mod transaction;
mod upsert;
mod write;

pub use options::{ChangeOptions, Changed, Progress};
pub use write::{DatasetWriteOptions, DatasetWriter, WriteMode};
