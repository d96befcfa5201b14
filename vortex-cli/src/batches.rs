//! The two ends of a conversion: a table that is read in batches, and one that is written in them.

use std::collections::BTreeMap;

use anyhow::Result;
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};

use crate::output::Output;

/// What the standard library gives a new thread.
const DEFAULT_STACK_BYTES: usize = 2 << 20;

/// A table being read.
pub struct Source {
    pub reader: Box<dyn RecordBatchReader + Send>,
    /// How many rows will come, if that is known.
    pub rows: Option<u64>,
    /// A Vortex file's own pairs, which only another Vortex file can keep.
    pub metadata: BTreeMap<String, String>,
    /// The stack that a thread needs to read it.
    pub stack_bytes: usize,
}

impl Source {
    pub fn new(
        schema: SchemaRef,
        rows: Option<u64>,
        batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
    ) -> Self {
        let batches =
            batches.map(|batch| batch.map_err(|error| ArrowError::ExternalError(error.into())));
        Self {
            reader: Box::new(RecordBatchIterator::new(batches, schema)),
            rows,
            metadata: BTreeMap::new(),
            stack_bytes: DEFAULT_STACK_BYTES,
        }
    }
}

/// A table being written.
pub trait Sink {
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    /// Ends the table, and hands back the output for the caller to commit.
    fn finish(self: Box<Self>) -> Result<Output>;
}
