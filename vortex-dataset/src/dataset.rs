//! The table that many files make.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;
use foldhash::HashMap;
use once_cell::race::OnceBox;
use vortex_array::arrow::Shapes;
use vortex_array::{Context, DType, Result, ensure};
use vortex_expr::Predicate;
use vortex_file::{
    ColumnOrigin, Expr, File, FileSet, Matches, OpenOptions, Scan, Scannable, Session, wait_for,
};

use crate::data_file::DataFile;
use crate::origins;
use crate::partitions::Partitions;
use crate::table_schema::TableSchema;

/// Files that are read as one table. Rows are numbered through them in order.
///
/// It is the files as they were when they were listed: one that is added later is not seen, and one that is replaced
/// or removed gives an error unless it is still open. Clones are cheap, and any number of threads may read at once. The
/// [crate's front page](crate) has an example.
#[derive(Clone)]
pub struct Dataset(Arc<Contents>);

/// The one folder that a dataset is all of. Only such a dataset can be changed.
#[derive(Clone)]
pub(crate) struct Home {
    pub folder: PathBuf,
    /// Whether the caller gave the schema.
    pub has_declared_schema: bool,
}

struct Contents {
    name: String,
    home: Option<Home>,
    schema: Arc<TableSchema>,
    files: Vec<DataFile>,
    partitions: Partitions,
    options: OpenOptions,
    /// Each of `files`, once it has been needed.
    opened: Vec<OnceBox<File>>,
    all_files: OnceBox<Arc<FileSet>>,
}

/// The names of the columns that have an index in any of `files`, sorted.
pub(crate) fn indexed_columns_of<'a>(files: impl IntoIterator<Item = &'a File>) -> Vec<String> {
    let names: BTreeSet<_> = files.into_iter().flat_map(File::indexed_columns).collect();
    names.into_iter().collect()
}

impl Dataset {
    /// `opened` has those of the first `files` that are open already.
    pub(crate) fn new(
        name: &str,
        schema: Arc<TableSchema>,
        files: Vec<DataFile>,
        opened: impl Iterator<Item = Option<File>>,
        options: OpenOptions,
    ) -> Result<Self> {
        let slot = |file: Option<File>| match file {
            Some(file) => OnceBox::with_value(Box::new(file)),
            None => OnceBox::new(),
        };
        let mut opened: Vec<_> = opened.map(slot).collect();
        opened.resize_with(files.len(), OnceBox::new);
        Ok(Self(Arc::new(Contents {
            name: name.into(),
            home: None,
            partitions: Partitions::new(&files, &schema)?,
            schema,
            files,
            options,
            opened,
            all_files: OnceBox::new(),
        })))
    }

    /// For a dataset that has just been made, and has no clones.
    pub(crate) fn at_home(mut self, home: Option<Home>) -> Self {
        if let Some(contents) = Arc::get_mut(&mut self.0) {
            contents.home = home;
        }
        self
    }

    pub(crate) fn home(&self) -> Option<&Home> {
        self.0.home.as_ref()
    }

    pub(crate) fn opening(&self) -> &OpenOptions {
        &self.0.options
    }

    pub(crate) fn table_schema(&self) -> &Arc<TableSchema> {
        &self.0.schema
    }

    /// The columns of all the files, and then those that only folders stand for.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(self.0.schema.arrow.clone())
    }

    /// The positions of the columns that any file has in its folders.
    pub fn partition_columns(&self) -> Vec<usize> {
        self.0.partitions.positions().collect()
    }

    /// Each file's value for the column at this position, if they all have it in their folders.
    pub fn partition_values(&self, column: usize) -> Result<Option<ArrayRef>> {
        let Some(values) = self.0.partitions.values_of_all(column) else {
            return Ok(None);
        };
        let shape = self.0.schema.shapes.column(column)?;
        Ok(Some(shape.export(&values, &mut Context::default())?))
    }

    /// Its files, in order.
    pub fn data_files(&self) -> &[DataFile] {
        &self.0.files
    }

    /// The files that have been opened so far.
    pub fn opened_files(&self) -> impl Iterator<Item = &File> {
        self.0.opened.iter().filter_map(OnceBox::get)
    }

    /// All its files, opened. Once they are, starting a scan never waits for a store.
    pub async fn open_files(&self) -> Result<Vec<&File>> {
        self.open_at(&self.all_positions()).await
    }

    /// The number of rows.
    pub fn rows(&self) -> Result<usize> {
        Ok(self.files(None)?.rows())
    }

    /// The names of the columns that have an index in any of its files. New files get those indexes too.
    pub fn indexed_columns(&self) -> Result<Vec<String>> {
        Ok(indexed_columns_of(wait_for(self.open_files())?))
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

    /// The positions of the files whose folders don't rule out that a row passes `filter`. It opens none.
    pub fn files_passing(&self, filter: &Expr) -> Result<Vec<usize>> {
        let filter = self.bind(filter)?;
        self.0.partitions.files_passing(&filter, self.0.files.len())
    }

    /// The files at these positions, as a table with the same schema.
    pub fn subset(&self, positions: &[usize]) -> Result<Self> {
        let Contents { files, opened, .. } = &*self.0;
        if let Some(&last) = positions.iter().max() {
            let count = files.len();
            ensure!(
                last < count,
                OutOfBounds,
                "there is no file {last} among {count}"
            );
        }
        Self::new(
            &self.0.name,
            self.0.schema.clone(),
            positions.iter().map(|&at| files[at].clone()).collect(),
            positions.iter().map(|&at| opened[at].get().cloned()),
            self.0.options.clone(),
        )
    }

    /// Other files, as a table with the same schema.
    pub fn with_files(&self, files: Vec<DataFile>) -> Result<Self> {
        let Contents {
            name,
            schema,
            options,
            ..
        } = &*self.0;
        Self::new(name, schema.clone(), files, [].into_iter(), options.clone())
    }

    fn all_positions(&self) -> Vec<usize> {
        (0..self.0.files.len()).collect()
    }

    async fn open_at(&self, positions: &[usize]) -> Result<Vec<&File>> {
        let Contents { files, opened, .. } = &*self.0;
        let mut closed = positions.to_vec();
        closed.retain(|&at| opened[at].get().is_none());
        let entries: Vec<_> = closed.iter().map(|&at| &files[at].entry).collect();
        for (at, file) in closed
            .iter()
            .zip(self.0.options.open_entries(&entries).await?)
        {
            opened[*at].get_or_init(|| Box::new(file));
        }
        Ok(positions
            .iter()
            .filter_map(|&at| opened[at].get())
            .collect())
    }

    /// The files at `positions`, each seen through the table's schema.
    fn file_set(&self, positions: &[usize]) -> Result<Arc<FileSet>> {
        let files = wait_for(self.open_at(positions))?;
        let mut by_schema = HashMap::default();
        let mut views = Vec::with_capacity(files.len());
        for (&position, file) in positions.iter().zip(files) {
            let origins = self
                .origins(position, file, &mut by_schema)
                .map_err(|error| error.context(Scannable::name(file)))?;
            views.push(file.view(Some(origins.into())));
        }
        FileSet::new(self.0.schema.dtype.clone(), views)
    }

    /// Where one file has the table's columns. Most of that is the same for all files of its schema, and is kept in
    /// `by_schema`.
    fn origins<'a>(
        &self,
        position: usize,
        file: &'a File,
        by_schema: &mut HashMap<&'a [u8], Vec<ColumnOrigin>>,
    ) -> Result<Vec<ColumnOrigin>> {
        let schema = &self.0.schema;
        let mut own = match by_schema.get(file.schema_bytes()) {
            Some(known) => known.clone(),
            None => {
                let new = origins::by_schema(file, schema)?;
                by_schema.insert(file.schema_bytes(), new.clone());
                new
            }
        };
        self.0.partitions.fill_in(position, file, &mut own)?;
        origins::settle_nulls(&mut own, file, schema)?;
        Ok(own)
    }
}

impl Scannable for Dataset {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn session(&self) -> &Session {
        &self.0.options.session
    }

    fn dtype(&self) -> &DType {
        &self.0.schema.dtype
    }

    fn shapes(&self) -> &Shapes {
        &self.0.schema.shapes
    }

    fn files(&self, filter: Option<&Predicate>) -> Result<Arc<FileSet>> {
        let count = self.0.files.len();
        if let Some(filter) = filter {
            let passing = self.0.partitions.files_passing(filter, count)?;
            if passing.len() < count {
                return self.file_set(&passing);
            }
        }
        let all = || self.file_set(&self.all_positions()).map(Box::new);
        self.0.all_files.get_or_try_init(all).cloned()
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Dataset({:?}, {} files)",
            self.0.name,
            self.0.files.len()
        )
    }
}
