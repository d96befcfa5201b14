//! The result of reading a table.

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::SchemaRef;

use crate::error::Result;
use crate::ordered::Sequence;

/// The batches of a [`TextTable`](crate::TextTable), which other threads read a little ahead. An error is the last
/// item.
pub struct Batches {
    schema: SchemaRef,
    rows: Option<u64>,
    /// `None` after an error.
    batches: Option<Sequence<Result<RecordBatch>>>,
}

impl Batches {
    pub(crate) fn new(
        schema: SchemaRef,
        rows: Option<u64>,
        batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
    ) -> Self {
        Self {
            schema,
            rows,
            batches: Some(Box::new(batches.fuse())),
        }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The number of rows in all, if the types were settled beforehand.
    pub fn rows(&self) -> Option<u64> {
        self.rows
    }

    /// The same batches, with Arrow's errors.
    pub fn into_reader(self) -> impl RecordBatchReader + Send {
        let schema = self.schema();
        RecordBatchIterator::new(self.map(|batch| Ok(batch?)), schema)
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let is_empty = |batch: &Self::Item| matches!(batch, Ok(batch) if batch.num_rows() == 0);
        let batch = self.batches.as_mut()?.find(|batch| !is_empty(batch))?;
        if batch.is_err() {
            self.batches = None;
        }
        Some(batch)
    }
}
