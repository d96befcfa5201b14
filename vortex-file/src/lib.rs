//! Read and write Vortex files.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow_array::{ArrayRef, Int32Array, RecordBatch, StringArray};
//! use vortex_file::{File, column};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("flights.vortex");
//! let batch = RecordBatch::try_from_iter([
//!     ("origin", Arc::new(StringArray::from(vec!["JFK", "LGA", "JFK"])) as ArrayRef),
//!     ("delay", Arc::new(Int32Array::from(vec![4, 75, 120]))),
//! ])?;
//! vortex_file::write(&path, batch.schema(), [batch.clone()])?;
//! assert_eq!(vortex_file::read(&path)?, [batch.clone()]);
//!
//! let file = File::open(&path)?;
//! assert_eq!(file.scan().filter(column("delay").gt(60)).count()?, 2);
//! assert_eq!(file.take(&[1])?, batch.slice(1, 1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checksums;
mod entry;
mod file;
mod footer;
mod handle;
mod indexes;
mod inspect;
pub mod ipc;
mod names;
mod open;
mod read;
mod registry;
#[cfg(feature = "object_store")]
pub mod remote;
mod runtime;
mod session;
mod settings;
mod source;
mod summary;
mod write;

use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
pub use entry::FileEntry;
pub use file::File;
pub use inspect::Segment;
pub use names::{
    as_url, check_extension, display_name, is_presigned, split_after_authority, url_has_escapes,
    url_has_secrets, without_query, without_secrets,
};
pub use open::OpenOptions;
pub use read::{
    Batches, FileSet, FileView, Matches, Scan, Scannable, Shuffle, ShuffledBatches, Task, Tasks,
};
#[cfg(feature = "urls")]
pub use remote::StorageOptions;
pub use runtime::block_on::block_on;
pub use runtime::interrupt::{interrupting_waits, wait_for};
pub use runtime::process::ProcessBound;
pub use runtime::threads::Threads;
pub use session::{Session, SessionOptions};
pub use settings::Settings;
pub use source::{ByteSource, Cost, Version};
pub use summary::{ColumnSummary, IndexSummary};
pub use vortex_array::arrow::StringForm;
pub use vortex_array::{self as array, Error, ErrorKind, MemoryBudget, MemoryLimit, Result};
pub use vortex_compress::{self as compress, Compressor};
pub use vortex_expr::{self as expr, Expr, column};
pub use vortex_layout::index::can_index;
pub use vortex_layout::scan::Metrics;
pub use vortex_layout::{ColumnOrigin, ColumnStatistics, Conversion, Purpose, ZONE_ROWS};
#[doc(hidden)]
pub use vortex_layout::{index::IndexShape, scan::Tuning, write::Sizes};
#[doc(hidden)]
pub use write::{Allocations, allocations_of};
pub use write::{
    Destination, Interrupt, Sink, SortKey, SortedBatches, Sorter, WriteOptions, Writer,
    remove_temporary_files,
};
pub use {arrow_array, arrow_buffer, arrow_schema};

/// Writes a file with the default options. It appears whole, or not at all.
pub fn write(
    path: impl AsRef<Path>,
    schema: SchemaRef,
    batches: impl IntoIterator<Item = RecordBatch>,
) -> Result<()> {
    let mut writer = Writer::create(path, schema)?;
    for batch in batches {
        writer.write(&batch)?;
    }
    writer.finish()?;
    Ok(())
}

/// Reads a whole file.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<RecordBatch>> {
    File::open(path)?.scan().batches()?.collect()
}

/// Writes a struct array as a file, in the encodings that it has where [`Writer::write_array`] keeps them.
pub fn write_array(path: impl AsRef<Path>, array: &array::Array) -> Result<()> {
    let mut writer = WriteOptions::default().create_for(path, array.dtype())?;
    writer.write_array(array)?;
    writer.finish()?;
    Ok(())
}

/// Reads a whole file as a struct array, without decoding it.
pub fn read_array(path: impl AsRef<Path>) -> Result<array::Array> {
    File::open(path)?.scan().into_array()
}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/rust.md")]
#[doc = include_str!("../../docs/toolkit.md")]
struct Manual;
