//! New rows as new files, one after another in a folder.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use vortex_array::Result;
use vortex_file::WriteOptions;

use super::files::{Description, FileWriter, NewFile, Workshop};

/// A file's size is looked at, and progress is told, after at most this many rows.
const ROWS_BETWEEN_CHECKS: usize = 1 << 16;

/// Starts the series of one write.
pub struct FileStarter {
    pub workshop: Arc<Workshop>,
    pub input_schema: SchemaRef,
    description: Arc<Description>,
    /// The columns that the files leave to their folders.
    unstored: Vec<String>,
}

impl FileStarter {
    /// For rows that have this `description`.
    pub fn new(
        workshop: &Arc<Workshop>,
        mut description: Description,
        unstored: &[String],
    ) -> Result<Self> {
        let input_schema = description.schema.clone();
        let stored = positions_but(&input_schema, unstored);
        description.schema = input_schema.project(&stored)?.into();
        Ok(Self {
            workshop: workshop.clone(),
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
        let writing = self.workshop.writing_for(rows);
        FileSeries::new(&self.workshop, folder, &self.description, writing)
    }

    /// For rows that come a few at a time, of which it may keep about `bytes` waiting. Beside the series, the result
    /// is what it really keeps.
    pub fn stream(&self, folder: &str, bytes: usize) -> (FileSeries, usize) {
        let mut writing = self.workshop.writing_for(usize::MAX);
        let sizes = &mut writing.sizes;
        if bytes < sizes.stripe_bytes {
            sizes.stripe_bytes = bytes;
            sizes.queued_bytes = bytes / 2;
        }
        let kept = sizes.stripe_bytes_for(self.description.schema.fields().len());
        let series = FileSeries::new(&self.workshop, folder, &self.description, writing);
        (series, kept)
    }
}

fn positions_but(schema: &SchemaRef, left_out: &[String]) -> Vec<usize> {
    let mut positions = Vec::from_iter(0..schema.fields().len());
    positions.retain(|&index| !left_out.contains(schema.field(index).name()));
    positions
}

/// New files in one folder. When one is full, the next begins.
pub struct FileSeries {
    workshop: Arc<Workshop>,
    folder: String,
    description: Arc<Description>,
    writing: WriteOptions,
    open: Option<FileWriter>,
    finished: Vec<NewFile>,
}

impl FileSeries {
    fn new(
        workshop: &Arc<Workshop>,
        folder: &str,
        description: &Arc<Description>,
        writing: WriteOptions,
    ) -> Self {
        Self {
            workshop: workshop.clone(),
            folder: folder.into(),
            description: description.clone(),
            writing,
            open: None,
            finished: Vec::new(),
        }
    }

    /// Even a batch without rows starts a file, which then has its dictionaries.
    pub fn write(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        let most_rows = self.workshop.options.file_rows.max(1);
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
            let is_large = file.bytes() >= self.workshop.options.file_bytes;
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
        let place = self.workshop.new_place(&self.folder);
        self.workshop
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
