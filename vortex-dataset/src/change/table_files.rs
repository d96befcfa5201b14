//! The files that a change starts from.

use std::collections::BTreeMap;
use std::path::Path;

use arrow_schema::SchemaRef;
use foldhash::HashSet;
use vortex_array::{ErrorKind, Result, ensure};
use vortex_file::{File, FileEntry, OpenOptions, Scannable, block_on, display_name};

use crate::data_file::DataFile;
use crate::dataset::Dataset;
use crate::journal::StoredFile;
use crate::names::split_key;
use crate::options::DatasetOptions;

/// A file of the table.
#[derive(Clone)]
pub struct TableFile {
    /// Its path below the table's folder.
    pub key: String,
    /// With all that its folders say, even of columns that it stores.
    pub data: DataFile,
}

impl TableFile {
    pub fn new(key: String, entry: FileEntry) -> Self {
        let (folder, _name) = split_key(&key);
        let data = DataFile::new(entry, folder.split('/'));
        Self { key, data }
    }

    pub fn size(&self) -> u64 {
        self.data.entry.version().size
    }

    pub fn stored(&self) -> StoredFile {
        StoredFile {
            key: self.key.clone(),
            size: self.size(),
        }
    }

    /// The columns that its folders are named by, the outermost first.
    pub fn partition_keys(&self) -> Vec<String> {
        let partition = self.data.partition.iter();
        partition.map(|(key, _)| key.clone()).collect()
    }
}

/// The columns that the table is partitioned by. If its files differ in that, those of the deepest count.
pub fn partition_keys(files: &[TableFile]) -> Vec<String> {
    let deepest = files.iter().max_by_key(|file| file.data.partition.len());
    deepest.map(TableFile::partition_keys).unwrap_or_default()
}

/// Their paths below the table's folder.
pub fn paths_of(files: &[TableFile]) -> HashSet<&str> {
    files.iter().map(|file| file.key.as_str()).collect()
}

/// The pairs that the files of `table` agree on, for files that take over some of their rows.
pub fn agreed_metadata(table: &Dataset) -> Result<BTreeMap<String, String>> {
    let files = block_on(table.open_files())?;
    let mut pairs = files
        .first()
        .map(|file| file.metadata().clone())
        .unwrap_or_default();
    for file in files {
        pairs.retain(|key, value| file.metadata().get(key) == Some(value));
    }
    Ok(pairs)
}

fn check_hides_nothing(table: &Dataset) -> Result<()> {
    let schema = table.schema()?;
    for file in block_on(table.open_files())? {
        for field in file.dtype().fields().unwrap_or_default() {
            ensure!(
                schema.column_with_name(&field.name).is_some(),
                Invalid,
                "{}: rewritten rows would lose the column {:?}, which the table's schema leaves out",
                file.name(),
                field.name
            );
        }
    }
    Ok(())
}

pub struct WholeTable {
    pub table: Dataset,
    /// If not, it has the declared schema.
    pub is_inferred: bool,
}

/// Opens files of one table.
#[derive(Clone)]
pub struct Opener {
    name: String,
    options: OpenOptions,
}

impl Opener {
    pub fn new(folder: &Path, options: OpenOptions) -> Self {
        Self {
            name: display_name(folder),
            options,
        }
    }

    /// Each on its own.
    pub fn files(&self, files: &[TableFile]) -> Result<Vec<File>> {
        let entries: Vec<_> = files.iter().map(|file| &file.data.entry).collect();
        block_on(self.options.open_entries(&entries))
    }

    /// Together, with the schema of `table`.
    pub fn like(&self, table: &Dataset, files: &[TableFile]) -> Result<Dataset> {
        let options = DatasetOptions {
            opening: self.options.clone(),
            schema: None,
        };
        let files = files.iter().map(|file| file.data.clone()).collect();
        block_on(options.reopen(table, files))
    }

    /// Together, with all that they hold. A `declared` schema, which may leave things out, counts only where they cannot
    /// be read without one.
    pub fn whole(&self, files: &[TableFile], declared: Option<&SchemaRef>) -> Result<WholeTable> {
        match self.dataset(files, None) {
            Err(error) if declared.is_some() && error.kind() == ErrorKind::Invalid => {
                let table = self.dataset(files, declared.cloned())?;
                check_hides_nothing(&table)?;
                Ok(WholeTable {
                    table,
                    is_inferred: false,
                })
            }
            inferred => Ok(WholeTable {
                table: inferred?,
                is_inferred: true,
            }),
        }
    }

    /// Together, with this schema or else the one that they merge to.
    pub fn dataset(&self, files: &[TableFile], schema: Option<SchemaRef>) -> Result<Dataset> {
        let options = DatasetOptions {
            opening: self.options.clone(),
            schema,
        };
        let files = files.iter().map(|file| file.data.clone()).collect();
        block_on(options.open_files(&self.name, files))
    }
}
