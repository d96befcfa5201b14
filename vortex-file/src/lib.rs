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

mod batches;
mod cache;
mod checksums;
mod destination;
mod file;
mod footer;
mod inspect;
pub mod ipc;
mod pipeline;
#[cfg(feature = "object_store")]
pub mod remote;
mod scan;
mod segments;
mod storage;
mod writer;

use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
pub use batches::Batches;
pub use destination::{Destination, Sink, remove_temporary_files};
pub use file::{File, OpenOptions};
pub use inspect::Segment;
pub use scan::{Matches, Scan};
pub use vortex_array::arrow::StringForm;
pub use vortex_array::expr::{Expr, column};
pub use vortex_array::{self as array, Error, ErrorKind, MemoryBudget, MemoryLimit, Result};
pub use vortex_compress::{self as compress, Compressor};
pub use vortex_layout::scan::Metrics;
pub use vortex_layout::{ColumnStatistics, Purpose, ZONE_ROWS};
pub use writer::{WriteOptions, Writer};
pub use {arrow_array, arrow_schema};

/// Writes a file with the default options. It appears whole, or not at all.
pub fn write(
    path: impl AsRef<Path>,
    schema: SchemaRef,
    batches: impl IntoIterator<Item = RecordBatch>,
) -> Result<()> {
    let mut writer = Writer::create(path, schema)?;
    batches
        .into_iter()
        .try_for_each(|batch| writer.write(&batch))?;
    writer.finish().map(drop)
}

/// Reads a whole file.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<RecordBatch>> {
    File::open(path)?.scan().batches()?.collect()
}

/// The path as text, if it names an object in a store and not a local file.
pub fn as_url(path: &Path) -> Option<&str> {
    let is_scheme = |scheme: &str| {
        scheme.len() > 1 && scheme.bytes().all(|letter| letter.is_ascii_alphanumeric())
    };
    path.to_str().filter(|text| {
        text.split_once("://")
            .is_some_and(|(scheme, _)| is_scheme(scheme))
    })
}

/// What errors call `path`. A URL loses what may be secret in it: its user, password and query.
pub fn display_name(path: &Path) -> String {
    let Some((scheme, rest)) =
        as_url(path).and_then(|url| url.split('?').next()?.split_once("://"))
    else {
        return path.display().to_string();
    };
    let host_start = rest
        .split('/')
        .next()
        .and_then(|authority| authority.rfind('@'))
        .map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host_start..])
}

#[cfg(not(feature = "urls"))]
fn needs_urls<T>(_: &str) -> Result<T> {
    Err(vortex_array::error!(
        Unsupported,
        "URL: build with the feature `urls`"
    ))
}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;
