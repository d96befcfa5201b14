//! The files that a change starts from.

use std::path::Path;

use arrow_schema::SchemaRef;
use foldhash::HashSet;
use vortex_array::Result;
use vortex_file::{File, FileEntry, OpenOptions, block_on, display_name};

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

pub fn keys_of(files: &[TableFile]) -> HashSet<&str> {
    files.iter().map(|file| file.key.as_str()).collect()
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
