//! Many Vortex files as one table.
//!
//! A [`Dataset`] lists folders and globs, makes columns of folders that are named like `year=2026`, and merges the
//! schemas of its files. Its scans are those of a single [`File`](vortex_file::File), and run on the same engine.
//! A [`DatasetWriter`] writes a folder, and [`Dataset::delete`], [`Dataset::upsert`] and [`Dataset::optimize`] change one.
//!
//! ```
//! use vortex_dataset::Dataset;
//! use vortex_file::arrow_array::record_batch;
//! use vortex_file::column;
//!
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//! let old = record_batch!(("delay", Int32, [4, 75]))?;
//! let new = record_batch!(("delay", Int64, [120]), ("origin", Utf8, ["Oslo"]))?;
//! for (year, batch) in [("year=2025", old), ("year=2026", new)] {
//!     std::fs::create_dir(folder.join(year))?;
//!     vortex_file::write(folder.join(year).join("trips.vortex"), batch.schema(), [batch])?;
//! }
//!
//! let trips = Dataset::open(folder)?;
//! assert_eq!(trips.schema()?.fields().len(), 3);
//! assert_eq!(trips.scan().filter(column("year").eq(2025)).count()?, 2);
//! assert_eq!(trips.take(&[2, 0])?.num_rows(), 2);
//! # Ok::<(), vortex_file::Error>(())
//! ```

mod change;
mod conversion;
mod data_file;
mod dataset;
mod errors;
mod infer;
mod journal;
mod listing;
mod merge;
mod names;
mod options;
mod origins;
mod pandas;
mod partitions;
mod pattern;
mod portable;
mod range_labels;
mod storage;
mod table_schema;
mod walk;

pub use change::{ChangeOptions, Changed, DatasetWriteOptions, DatasetWriter, Progress, WriteMode};
pub use change::{Part, PartWriter, SharedWrite};
pub use data_file::DataFile;
pub use dataset::Dataset;
pub use infer::{FileSummary, merge_schemas};
pub use listing::{Listing, is_one_file, open_if_one_file};
pub use options::DatasetOptions;
pub use pattern::FileFilter;
pub use range_labels::RangeLabels;
