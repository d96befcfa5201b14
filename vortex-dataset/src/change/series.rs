//! New rows as new files, one after another in a folder.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;
use arrow_select::dictionary::garbage_collect_any_dictionary;
use vortex_array::Result;
use vortex_file::WriteOptions;

use super::staging::{Description, FileWriter, NewFile, Staging};

/// A file's size is looked at, and progress is told, after at most this many rows.
const ROWS_BETWEEN_CHECKS: usize = 1 << 16;
/// What the rows of an index's unfinished part take in memory. Many streams at once get smaller parts, up to a point.
const INDEX_BYTES_PER_ROW: usize = 8;
const LEAST_INDEX_PART_ROWS: usize = 1 << 17;
const MOST_UNUSED_VALUES: usize = 1024;

/// Starts the series of one write.
pub struct FileStarter {
    pub staging: Arc<Staging>,
    pub input_schema: SchemaRef,
    description: Arc<Description>,
    /// The columns that the files leave to their folders.
    unstored: Vec<String>,
}

impl FileStarter {
    /// For rows that have this `description`.
    pub fn new(
        staging: &Arc<Staging>,
        mut description: Description,
        unstored: &[String],
    ) -> Result<Self> {
        let input_schema = description.schema.clone();
        let stored = positions_but(&input_schema, unstored);
        description.schema = input_schema.project(&stored)?.into();
        Ok(Self {
            staging: staging.clone(),
            input_schema,
            description: Arc::new(description),
            unstored: unstored.into(),
        })
    }

    /// What the files take of `batch`.
    pub fn stored_columns(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        if self.unstored.is_empty() {
            return Ok(batch.clone());
        }
        Ok(batch.project(&positions_but(batch.schema_ref(), &self.unstored))?)
    }

    /// For about this many rows, which are at hand.
    pub fn series(&self, folder: &str, rows: usize) -> FileSeries {
        let writing = self.staging.writing_for(rows);
        FileSeries::new(&self.staging, folder, &self.description, writing)
    }

    /// For rows that come a few at a time, of which it may keep about `bytes` waiting. Beside the series, the result
    /// is what it really keeps.
    pub fn stream(&self, folder: &str, bytes: usize) -> (FileSeries, usize) {
        let mut writing = self.staging.writing_for(usize::MAX);
        let sizes = &mut writing.sizes;
        if bytes < sizes.stripe_bytes {
            sizes.stripe_bytes = bytes;
            sizes.queued_bytes = bytes / 2;
            let index_rows = (bytes / INDEX_BYTES_PER_ROW).max(LEAST_INDEX_PART_ROWS);
            sizes.index.part_rows = sizes.index.part_rows.min(index_rows);
        }
        let kept = sizes.stripe_bytes_for(self.description.schema.fields().len());
        let series = FileSeries::new(&self.staging, folder, &self.description, writing);
        (series, kept)
    }
}

/// A file keeps all the values of a dictionary, used or not. Among many partitions that would be most of each file, so
/// a large one is cut down to those of its rows, unless its order matters.
fn with_small_dictionaries(batch: RecordBatch) -> Result<RecordBatch> {
    let (schema, mut columns, rows) = batch.into_parts();
    for (field, column) in schema.fields().iter().zip(&mut columns) {
        if let Some(dictionary) = column.as_any_dictionary_opt()
            && field.dict_is_ordered() != Some(true)
            && dictionary.values().len() > MOST_UNUSED_VALUES + rows
        {
            *column = garbage_collect_any_dictionary(dictionary)?;
        }
    }
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(
        schema, columns, &options,
    )?)
}

fn positions_but(schema: &SchemaRef, left_out: &[String]) -> Vec<usize> {
    let mut positions = Vec::from_iter(0..schema.fields().len());
    positions.retain(|&index| !left_out.contains(schema.field(index).name()));
    positions
}

/// New files in one folder. When one is full, the next begins.
pub struct FileSeries {
    staging: Arc<Staging>,
    folder: String,
    description: Arc<Description>,
    writing: WriteOptions,
    open: Option<FileWriter>,
    finished: Vec<NewFile>,
}

impl FileSeries {
    fn new(
        staging: &Arc<Staging>,
        folder: &str,
        description: &Arc<Description>,
        writing: WriteOptions,
    ) -> Self {
        Self {
            staging: staging.clone(),
            folder: folder.into(),
            description: description.clone(),
            writing,
            open: None,
            finished: Vec::new(),
        }
    }

    /// Even a batch without rows starts a file, which then has its dictionaries.
    pub fn write(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        let most_rows = self.staging.options.file_rows.max(1);
        let mut batch = batch.clone();
        if !self.folder.is_empty() {
            batch = with_small_dictionaries(batch)?;
        }
        let mut done = 0;
        loop {
            let mut file = match self.open.take() {
                Some(file) => file,
                None => self.start_file()?,
            };
            let room = (most_rows - file.rows()).min(ROWS_BETWEEN_CHECKS);
            let rows = room.min(batch.num_rows() - done);
            file.write(&batch.slice(done, rows), held_bytes)?;
            done += rows;
            let is_large = file.bytes() >= self.staging.options.file_bytes;
            if is_large || file.rows() == most_rows {
                self.finished.push(file.finish()?);
            } else {
                self.open = Some(file);
            }
            if done == batch.num_rows() {
                return Ok(());
            }
        }
    }

    fn start_file(&self) -> Result<FileWriter> {
        let place = self.staging.new_place(&self.folder);
        self.staging
            .start(&place, &self.description, self.writing.clone())
    }

    /// Finishes the file that is open, if one is.
    pub fn close(&mut self) -> Result<()> {
        if let Some(file) = self.open.take() {
            self.finished.push(file.finish()?);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<NewFile>> {
        self.close()?;
        Ok(self.finished)
    }
}
