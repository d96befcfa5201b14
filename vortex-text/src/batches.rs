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
    batches: Option<Sequence<Result<InputBatch>>>,
    input: usize,
}

/// Some rows, and the position of the input that they are from.
pub(crate) struct InputBatch {
    pub batch: RecordBatch,
    pub input: usize,
}

impl Batches {
    pub(crate) fn new(
        schema: SchemaRef,
        rows: Option<u64>,
        batches: impl Iterator<Item = Result<InputBatch>> + Send + 'static,
    ) -> Self {
        Self {
            schema,
            rows,
            batches: Some(Box::new(batches.fuse())),
            input: 0,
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

    /// The position of the input that the last batch came from. No batch has rows of two.
    pub fn input(&self) -> usize {
        self.input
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
        loop {
            match self.batches.as_mut()?.next()? {
                Ok(next) if next.batch.num_rows() == 0 => {}
                Ok(next) => {
                    self.input = next.input;
                    return Some(Ok(next.batch));
                }
                Err(error) => {
                    self.batches = None;
                    return Some(Err(error));
                }
            }
        }
    }
}
