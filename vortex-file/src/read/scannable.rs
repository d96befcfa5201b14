//! What a scan runs over: one file, or many that are seen as one table.

use std::sync::Arc;

use vortex_array::arrow::Shapes;
use vortex_array::{DType, Result};
use vortex_expr::{Bounds, Expr, Predicate};
use vortex_layout::{ColumnOrigin, Table, TableFile};

use crate::handle::Handle;
use crate::session::Session;

/// A table that a [`Scan`](crate::Scan) can run over. A [`File`](crate::File) is one, and so is a dataset.
pub trait Scannable: Send + Sync {
    /// What errors call it.
    fn name(&self) -> &str;

    /// Whose threads and budget its scans use.
    fn session(&self) -> &Session;

    /// The type of a row, which is a struct.
    fn dtype(&self) -> &DType;

    /// What its columns are in Arrow.
    fn shapes(&self) -> &Shapes;

    /// What `filter` means for its rows.
    fn bind(&self, filter: &Expr) -> Result<Predicate> {
        Predicate::bind(filter, &self.shapes().logical_dtype()?)
    }

    /// Its files, in order. Given a `filter`, it may leave out those in which no row passes.
    fn files(&self, filter: Option<&Predicate>) -> Result<Arc<FileSet>>;
}

/// An open file, and where it has the columns of a table. [`File::view`](crate::File::view) makes one.
#[derive(Clone)]
pub struct FileView {
    pub(crate) handle: Arc<Handle>,
    pub(crate) origins: Option<Arc<[ColumnOrigin]>>,
}

/// Open files, end to end.
pub struct FileSet {
    pub(super) table: Arc<Table>,
    pub(crate) handles: Vec<Arc<Handle>>,
    /// Whether reads from any of them mostly wait.
    pub(super) has_latency: bool,
}

impl FileSet {
    /// The rows of `files`, as the struct type `dtype`.
    pub fn new(dtype: DType, files: Vec<FileView>) -> Result<Arc<Self>> {
        let mut parts = Vec::with_capacity(files.len());
        let mut handles = Vec::with_capacity(files.len());
        for FileView { handle, origins } in files {
            parts.push(TableFile {
                name: handle.name.clone(),
                stored: handle.footer.table.clone(),
                origins,
            });
            handles.push(handle);
        }
        Ok(Arc::new(Self {
            table: Arc::new(Table::new(dtype, parts)?),
            has_latency: handles.iter().any(|file| file.bytes.cost.has_latency),
            handles,
        }))
    }

    /// What is known of the column at this position without reading it.
    ///
    /// # Panics
    ///
    /// If there is no such column.
    pub fn bounds(&self, column: usize) -> Bounds {
        self.table.column_bounds(column)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.table.rows()
    }
}
