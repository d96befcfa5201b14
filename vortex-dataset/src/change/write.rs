//! Writing rows into a folder: a new table, more rows for one, or rows in place of old ones.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::str::FromStr;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};
use vortex_array::{Error, ErrorKind, Result, ensure, error};
use vortex_file::{File, OpenOptions, ProcessBound};

use super::compatibility::{IncompatibleColumns, MergeCheck, wide_enough_for_folders};
use super::intake::{Intake, Terms};
use super::options::{ChangeOptions, Changed};
use super::partitioner::Partitioner;
use super::staging::NewFile;
use super::table_files::{TableFile, partition_keys};
use super::transaction::{Edit, Transaction};
use crate::dataset::indexed_columns_of;
use crate::names::split_key;

/// What becomes of the rows that a folder has already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum WriteMode {
    /// It is an error if it has any Vortex files.
    #[default]
    Error,
    /// They stay.
    Append,
    /// They go from the partitions that the new rows are in, and stay in the others.
    ReplacePartitions,
    /// They all go.
    Overwrite,
}

impl FromStr for WriteMode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "error" => Ok(Self::Error),
            "append" => Ok(Self::Append),
            "replace_partitions" | "replace-partitions" => Ok(Self::ReplacePartitions),
            "overwrite" => Ok(Self::Overwrite),
            _ => Err(error!(
                Invalid,
                "the mode is error, append, replace_partitions or overwrite, not {name:?}"
            )),
        }
    }
}

/// How to write rows into a folder.
#[derive(Clone, Debug, Default)]
pub struct DatasetWriteOptions {
    /// How its files are written.
    pub changing: ChangeOptions,
    /// What becomes of the rows that are there.
    pub mode: WriteMode,
    /// The columns to make folders of, the outermost first. Without any, rows that join a table follow its folders.
    pub partition_by: Vec<String>,
    /// Pairs for each new file's [`File::metadata`](vortex_file::File::metadata).
    pub metadata: BTreeMap<String, String>,
    /// Leaves the columns of `partition_by` out of the files, as Hive does. Their types are then lost, and readers
    /// infer them from the folders' names.
    pub partitions_only_in_folders: bool,
    /// Says that the table is read through a schema of the caller's own, so that its files need not agree.
    pub has_declared_schema: bool,
}

/// Writes batches into a folder as they come, in bounded memory. Nothing changes until it is finished.
///
/// ```
/// use vortex_dataset::{Dataset, DatasetWriteOptions};
/// use vortex_file::{arrow_array, arrow_schema};
///
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// let trips = arrow_array::record_batch!(("year", Int16, [2025, 2026]), ("delay", Int32, [4, 75]))?;
/// let options = DatasetWriteOptions {
///     partition_by: vec!["year".into()],
///     ..DatasetWriteOptions::default()
/// };
/// let mut writer = options.create(folder, trips.schema())?;
/// writer.write(&trips)?;
/// assert_eq!(writer.finish()?.files_added, 2);
/// assert_eq!(Dataset::open(folder)?.scan().into_batch()?, trips);
/// # Ok::<(), vortex_file::Error>(())
/// ```
pub struct DatasetWriter {
    /// There is none after an error, which has undone the change.
    writing: ProcessBound<Option<Writing>>,
    name: String,
}

/// The intake comes first, so that its unfinished files are dropped before the transaction removes them.
pub struct Writing {
    intake: Intake,
    pub transaction: Transaction,
    pub options: DatasetWriteOptions,
    pub terms: Terms,
    /// The files that other processes have written.
    adopted: Vec<NewFile>,
}

impl DatasetWriteOptions {
    /// Starts to write rows of this schema into a local folder or, with the feature `urls`, under a URL.
    pub fn create(self, folder: impl AsRef<Path>, schema: SchemaRef) -> Result<DatasetWriter> {
        let writing = Writing::begin(self, folder.as_ref(), schema)?;
        Ok(DatasetWriter {
            name: writing.transaction.name.clone(),
            writing: ProcessBound::new(Some(writing)),
        })
    }

    /// Fits the options, and rows of `schema`, to the table that is there.
    fn settle(&mut self, transaction: &mut Transaction, mut schema: SchemaRef) -> Result<Terms> {
        let name = transaction.name.clone();
        let joins_a_table = self.mode != WriteMode::Overwrite || self.has_declared_schema;
        if self.partition_by.is_empty() && joins_a_table {
            self.partition_by = partition_keys(&transaction.files);
            self.partitions_only_in_folders = false;
            if self.has_declared_schema {
                // It may leave out what the folders say.
                self.partition_by.retain(|key| schema.index_of(key).is_ok());
            }
        }
        let checked = self.check_folder(&transaction.files);
        checked.map_err(|error| error.context(&name))?;

        let mut incompatible = IncompatibleColumns::default();
        if self.mode == WriteMode::Append && !self.has_declared_schema {
            let table =
                transaction.with_current_files(|now| now.opener.dataset(&now.files, None))?;
            incompatible = IncompatibleColumns::new(&table, &schema)?;
            schema = wide_enough_for_folders(&schema, &table)?;
        }

        let mut indexed = Vec::new();
        if joins_a_table {
            indexed = indexed_columns_of(&readable_files(transaction, &transaction.files));
        }
        Ok(Terms {
            schema,
            partition_by: self.partition_by.clone(),
            unstored: self.unstored().map_err(|error| error.context(&name))?,
            metadata: self.metadata.clone(),
            indexed,
            incompatible,
            outer_partition: transaction.outer_partition(),
        })
    }

    /// The columns that the files leave to their folders.
    fn unstored(&self) -> Result<Vec<String>> {
        if !self.partitions_only_in_folders {
            return Ok(Vec::new());
        }
        let indexed = &self.changing.writing.index;
        if let Some(name) = self.partition_by.iter().find(|name| indexed.contains(name)) {
            return Err(unstored_index(name));
        }
        Ok(self.partition_by.clone())
    }

    /// Whether the mode and the partitions suit a folder that has these files.
    fn check_folder(&self, files: &[TableFile]) -> Result<()> {
        let has_our_keys = |file: &TableFile| file.partition_keys() == self.partition_by;
        let odd_one = match self.mode {
            WriteMode::Error if !files.is_empty() => {
                return Err(Error::new(
                    ErrorKind::Io(io::ErrorKind::AlreadyExists),
                    "it has a table already; choose a mode that appends to it or replaces it",
                ));
            }
            WriteMode::Error | WriteMode::Overwrite => None,
            WriteMode::Append if self.has_declared_schema || files.iter().any(has_our_keys) => None,
            WriteMode::Append => files.first(),
            WriteMode::ReplacePartitions => {
                ensure!(
                    !self.partition_by.is_empty(),
                    Invalid,
                    "there are no partitions to replace; name the columns to partition by, or overwrite"
                );
                files.iter().find(|file| !has_our_keys(file))
            }
        };
        match odd_one {
            None => Ok(()),
            Some(file) => Err(error!(
                Invalid,
                "cannot partition by {:?}: the table has {}, which is partitioned by {:?}",
                self.partition_by,
                file.key,
                file.partition_keys()
            )),
        }
    }
}

pub fn abandoned() -> Error {
    error!(Invalid, "an earlier write failed")
}

impl DatasetWriter {
    /// Adds rows. Their fields match the writer's by name, and are cast where that changes no value. An error undoes
    /// all that was written.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.write_slice(batch, 0)
    }

    /// [`DatasetWriter::write`] for what [`Writer::write_slice`](vortex_file::Writer::write_slice) takes.
    pub fn write_slice(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        let slot = self.writing.get_mut()?;
        let mut writing = slot.take().ok_or_else(abandoned)?;
        writing
            .intake
            .write(batch, held_bytes)
            .map_err(|error| error.context(&self.name))?;
        *slot = Some(writing);
        Ok(())
    }

    /// Makes all the new rows appear, and those that they replace go, in one step.
    pub fn finish(self) -> Result<Changed> {
        self.writing.into_inner()?.ok_or_else(abandoned)?.finish()
    }
}

impl Writing {
    pub fn begin(
        mut options: DatasetWriteOptions,
        folder: &Path,
        schema: SchemaRef,
    ) -> Result<Self> {
        // A mistake in the options shows before anything is touched.
        Partitioner::new(&schema, &options.partition_by)?;
        let writing = &options.changing.writing;
        writing.clone().writer(Vec::new(), schema.clone())?;
        let opening = OpenOptions {
            registry: writing.registry.clone(),
            session: writing.session.clone(),
            ..OpenOptions::default()
        };
        let mut transaction = Transaction::begin(folder, options.changing.clone(), opening)?;
        let terms = options.settle(&mut transaction, schema)?;
        let intake = Intake::new(&transaction.staging, &terms);
        Ok(Self {
            intake: intake.map_err(|error| error.context(&transaction.name))?,
            transaction,
            options,
            terms,
            adopted: Vec::new(),
        })
    }

    /// Adds the finished files of a shared write, which have this many rows.
    pub fn adopt(&mut self, files: &[NewFile], rows: usize) -> Result<()> {
        self.adopted.extend(self.transaction.staging.adopt(files)?);
        for file in files {
            let (folder, _name) = split_key(&file.key);
            self.intake
                .router
                .partitioner
                .number_of_folder(folder.into());
        }
        self.intake.rows += rows;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Changed> {
        let named = |error: Error| error.context(&self.transaction.name);
        let mut files_with_rows = self.intake.router.finish().map_err(named)?;
        files_with_rows.append(&mut self.adopted);
        let intake = &self.intake;
        let mut merge_check = MergeCheck::new(self.terms.schema);
        self.transaction.commit(|now| {
            let checked = self.options.check_folder(&now.files);
            checked.map_err(|error| error.context(&now.name))?;
            let is_replaced = |file: &TableFile| match self.options.mode {
                WriteMode::Error | WriteMode::Append => false,
                WriteMode::ReplacePartitions => intake
                    .router
                    .partitioner
                    .has_partition(&file.data.partition),
                WriteMode::Overwrite => true,
            };
            let (replaced, kept): (Vec<_>, Vec<_>) =
                now.files.iter().cloned().partition(is_replaced);

            let mut added: Vec<NewFile> = files_with_rows.clone();
            if added.is_empty() && kept.is_empty() {
                added = intake.router.write_empty_file(&intake.no_rows)?;
            } else if !added.is_empty() && !self.options.has_declared_schema {
                merge_check.check(now, &kept, &added)?;
            }
            Ok(Edit {
                added,
                removed: replaced.iter().map(TableFile::stored).collect(),
                rows_added: intake.rows,
                rows_removed: readable_files(now, &replaced).iter().map(File::rows).sum(),
            })
        })
    }
}

/// Those of `files` that open. A damaged one must not keep a table from being overwritten.
fn readable_files(transaction: &Transaction, files: &[TableFile]) -> Vec<File> {
    let open = |files: &[TableFile]| transaction.opener.files(files).ok();
    open(files).unwrap_or_else(|| files.chunks(1).filter_map(open).flatten().collect())
}

/// The error for an index of a column that only the folders' names hold.
pub(super) fn unstored_index(name: &str) -> Error {
    error!(
        Invalid,
        "no file stores the column {name:?}, so it cannot be indexed; folders already find a partition"
    )
}
