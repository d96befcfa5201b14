//! One open file.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;
use vortex_array::arrow::Shapes;
use vortex_array::{DType, Result};
use vortex_expr::Predicate;
use vortex_layout::scan::Metrics;
use vortex_layout::{ColumnOrigin, ColumnStatistics};

use crate::handle::Handle;
use crate::read::{FileSet, FileView, Matches, Scan, Scannable};
use crate::session::Session;
use crate::source::Version;

/// An open file. Clones share one handle, and any number of threads may read at once.
///
/// ```
/// # use std::sync::Arc;
/// # use vortex_file::arrow_array::{ArrayRef, Int64Array, RecordBatch};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("trips.vortex");
/// # let ids: ArrayRef = Arc::new(Int64Array::from(vec![10, 20, 30]));
/// # let batch = RecordBatch::try_from_iter([("trip", ids)])?;
/// # vortex_file::write(&path, batch.schema(), [batch])?;
/// let file = vortex_file::File::open(&path)?;
/// assert_eq!(file.rows(), 3);
/// assert_eq!(file.take(&[2, 0])?.num_rows(), 2);
/// let found = file.lookup("trip", Arc::new(Int64Array::from(vec![20, 99])))?;
/// assert_eq!(found[0].batch.num_rows(), 1);
/// # Ok::<(), vortex_file::Error>(())
/// ```
#[derive(Clone)]
pub struct File(pub(crate) Arc<Handle>);

impl File {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.footer.table.rows()
    }

    /// The number of bytes.
    pub fn size(&self) -> u64 {
        self.0.bytes.size
    }

    /// What tells it from a file that takes its place. Bytes in memory have none.
    pub fn version(&self) -> Option<&Version> {
        self.0.bytes.version()
    }

    /// The stored type of a row, which is a struct.
    pub fn dtype(&self) -> &DType {
        self.0.footer.table.dtype()
    }

    /// The Arrow schema. For our own files it is the one that was written.
    pub fn schema(&self) -> Result<SchemaRef> {
        self.0.footer.shapes.schema().map_err(self.0.named())
    }

    /// The schema as it is stored. Files that agree in this have one schema, down to their dictionaries.
    pub fn schema_bytes(&self) -> &[u8] {
        &self.0.footer.schema_bytes
    }

    /// What the writer was given by [`Writer::set_metadata`](crate::Writer::set_metadata).
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.0.footer.metadata
    }

    /// What the footer says of each column.
    pub fn statistics(&self) -> &[ColumnStatistics] {
        self.0.footer.table.statistics()
    }

    /// Whether reads are verified. Files from other implementations have no checksums.
    pub fn has_checksums(&self) -> bool {
        self.0.footer.data_end.is_some()
    }

    /// Whether its reads mostly wait, as those from an object store do.
    pub fn is_remote(&self) -> bool {
        self.0.bytes.cost.has_latency
    }

    /// What has been read through this handle, opening included.
    pub fn metrics(&self) -> &Metrics {
        &self.0.bytes.metrics
    }

    /// Starts a query for all rows and columns, which the builder then narrows.
    pub fn scan(&self) -> Scan {
        Scan::new(Arc::new(self.clone()))
    }

    /// The rows at `indices`, in that order. Indices may repeat.
    pub fn take(&self, indices: &[usize]) -> Result<RecordBatch> {
        self.scan().take(indices).into_batch()
    }

    /// The rows whose `column` is one of `keys`. [`Scan::lookup`] takes keys of several columns.
    pub fn lookup(&self, column: &str, keys: ArrayRef) -> Result<Vec<Matches>> {
        self.scan().lookup([(column, keys)]).matches()?.collect()
    }

    /// The file as part of a larger table, whose columns it has at these `origins`. Without any, it has just the
    /// table's columns.
    pub fn view(&self, origins: Option<Arc<[ColumnOrigin]>>) -> FileView {
        FileView {
            handle: self.0.clone(),
            origins,
        }
    }
}

impl FileSet {
    /// Its files, in order.
    pub fn files(&self) -> impl ExactSizeIterator<Item = File> {
        self.handles.iter().cloned().map(File)
    }
}

impl Scannable for File {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn session(&self) -> &Session {
        &self.0.session
    }

    fn dtype(&self) -> &DType {
        self.dtype()
    }

    fn shapes(&self) -> &Shapes {
        &self.0.footer.shapes
    }

    fn files(&self, _: Option<&Predicate>) -> Result<Arc<FileSet>> {
        FileSet::new(self.dtype().clone(), vec![self.view(None)])
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "File({:?}, {} rows)", self.0.name, self.rows())
    }
}
