//! The two ends of a conversion: a table that is read in batches, and one that is written in them.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow};
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use vortex_dataset::RangeLabels;
use vortex_file::StringForm;

use crate::output::Output;

/// What the standard library gives a new thread.
const DEFAULT_STACK_BYTES: usize = 2 << 20;

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Whether the types of text are known before its rows are given.
#[derive(Clone, Copy, PartialEq)]
pub enum Typing {
    /// From its start. The batches may end in an error that says to read it again.
    Guessed,
    Settled,
}

/// A table being read.
pub struct Source {
    pub schema: SchemaRef,
    /// Where views were asked for, a column may have the [`view_type`] of the schema's.
    pub batches: Batches,
    /// How many rows will come, if that is known.
    pub rows: Option<u64>,
    /// A Vortex file's own pairs, which text cannot keep.
    pub metadata: BTreeMap<String, String>,
    pub typing: Typing,
}

impl Source {
    pub fn new(
        schema: SchemaRef,
        rows: Option<u64>,
        batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
    ) -> Self {
        Self {
            schema,
            batches: Box::new(batches),
            rows,
            metadata: BTreeMap::new(),
            typing: Typing::Settled,
        }
    }

    /// The schema for a format that has no other place for the file's own pairs. Its own keys win, and pandas
    /// would take a pair of its name for its notes.
    pub fn schema_with_pairs(&self) -> SchemaRef {
        let mut schema = Schema::clone(&self.schema);
        for (key, value) in self.metadata.iter().filter(|(key, _)| *key != "pandas") {
            schema
                .metadata
                .entry(key.clone())
                .or_insert_with(|| value.clone());
        }
        schema.into()
    }

    /// The same, with `name` before each error.
    pub fn named(mut self, name: &str) -> Self {
        let name = name.to_owned();
        let named = move |batch: Result<RecordBatch>| batch.with_context(|| name.clone());
        self.batches = Box::new(self.batches.map(named));
        self
    }

    /// Only the `columns` at these positions, if any are given.
    pub fn project(mut self, columns: Option<&[usize]>) -> Result<Self> {
        if let Some(columns) = columns {
            let columns = columns.to_vec();
            self.schema = Arc::new(self.schema.project(&columns)?);
            self.batches = Box::new(self.batches.map(move |batch| Ok(batch?.project(&columns)?)));
        }
        Ok(self)
    }

    /// The same with a column for pandas' labels, if those are only noted as a range and `are_wanted`.
    pub fn with_labels(mut self, are_wanted: impl Fn(&RangeLabels) -> bool) -> Self {
        let labels = RangeLabels::of(&self.schema).filter(|labels| Some(labels.rows) == self.rows);
        if let Some(mut labels) = labels.filter(are_wanted) {
            self.schema = labels.schema.clone();
            self.batches = Box::new(
                self.batches
                    .map(move |batch| Ok(labels.append_to(&batch?)?)),
            );
        }
        self
    }

    /// [`Self::with_labels`] for rows that are about to move. Where their number shows only at the end, and is that of
    /// the labels, the batches end in an error.
    pub fn keeping_labels(self, are_wanted: impl Fn(&RangeLabels) -> bool) -> Self {
        let mut source = self.with_labels(&are_wanted);
        let Some(labels) = RangeLabels::of(&source.schema).filter(are_wanted) else {
            return source;
        };
        let mut batches = source.batches.fuse();
        let mut rows = 0;
        source.batches = Box::new(std::iter::from_fn(move || match batches.next() {
            Some(batch) => Some(batch.inspect(|batch| rows += batch.num_rows() as u64)),
            None if labels.rows > 0 && std::mem::take(&mut rows) == labels.rows => {
                Some(Err(anyhow!(
                    "pandas' index of these rows is only noted as a range, and would be lost; \
                 convert them to a plain Vortex file first"
                )))
            }
            None => None,
        }));
        source
    }

    /// The error to give if its schema meets with `refusal`. That does not count if the schema is a wrong guess.
    pub fn blame_guess_or(mut self, refusal: anyhow::Error) -> anyhow::Error {
        if self.typing == Typing::Settled {
            return refusal;
        }
        self.batches.find_map(Result::err).unwrap_or(refusal)
    }

    /// Makes the next batch on a thread of its own while the caller handles this one. It is for readers that have no
    /// threads themselves.
    pub fn read_ahead(self) -> Result<Self> {
        self.read_ahead_with_stack(DEFAULT_STACK_BYTES)
    }

    pub fn read_ahead_with_stack(mut self, stack_bytes: usize) -> Result<Self> {
        if rayon::current_num_threads() == 1 {
            return Ok(self);
        }
        let (sender, receiver) = mpsc::sync_channel(1);
        let batches = self.batches;
        let produce = move || {
            for batch in batches {
                let has_failed = batch.is_err();
                // The caller may have given up, and a reader must not be used after an error.
                if sender.send(batch).is_err() || has_failed {
                    break;
                }
            }
        };
        let thread = std::thread::Builder::new().stack_size(stack_bytes);
        let producer = Some(thread.spawn(produce)?);
        self.batches = Box::new(ReadAhead { receiver, producer });
        Ok(self)
    }
}

struct ReadAhead {
    receiver: mpsc::Receiver<Result<RecordBatch>>,
    /// `None` once it has ended.
    producer: Option<JoinHandle<()>>,
}

impl Iterator for ReadAhead {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Ok(batch) = self.receiver.recv() {
            return Some(batch);
        }
        // A thread that died must not pass for the end of the input.
        if let Err(panic) = self.producer.take()?.join() {
            std::panic::resume_unwind(panic);
        }
        None
    }
}

/// The type of the same text or bytes as views, which spare a copy. Any other type is its own.
pub fn view_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
        other => other.clone(),
    }
}

/// The schema of the batches of a table whose text and bytes come as `strings`.
pub fn in_form(schema: &SchemaRef, strings: StringForm) -> SchemaRef {
    if strings == StringForm::AsWritten {
        return schema.clone();
    }
    let as_views =
        |field: &FieldRef| Field::clone(field).with_data_type(view_type(field.data_type()));
    let fields: Vec<_> = schema.fields().iter().map(as_views).collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

/// A table being written.
pub trait Sink {
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    /// Ends the table, and hands back the output for the caller to commit.
    fn finish(self: Box<Self>) -> Result<Output>;
}
