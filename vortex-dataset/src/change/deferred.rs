//! Rows that wait until the input has ended: those of small partitions, and all that are to be sorted.
//!
//! They go into one sorter, which spills to disk, and come out one partition after another.

use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use vortex_array::Result;
use vortex_file::{SortKey, Sorter};

use super::partitioner::Partitioner;
use super::series::{FileSeries, FileStarter};
use super::staging::NewFile;

/// The sorter keeps as much in memory as this many waves take.
const WAVES_IN_MEMORY: usize = 2;

pub struct Deferred {
    /// Its first column is the partition's number.
    sorter: Sorter,
    number_field: FieldRef,
    /// By the partitions' numbers.
    rows: Vec<usize>,
}

/// The next rows of one partition.
struct PendingRows {
    files: FileSeries,
    batches: Vec<RecordBatch>,
    rows_to_come: usize,
}

/// A column for the partition's number, with a name that `schema` does not have.
fn number_field(schema: &Schema) -> FieldRef {
    let mut name = String::from("partition");
    while schema.column_with_name(&name).is_some() {
        name.push('_');
    }
    Field::new(name, DataType::UInt32, false).into()
}

fn with_first(field: &FieldRef, schema: &Schema) -> SchemaRef {
    let mut fields = vec![field.clone()];
    fields.extend(schema.fields().iter().cloned());
    Schema::new(fields).into()
}

/// The rows of each partition in a sorted batch, without their numbers.
fn by_partition(
    numbered: &RecordBatch,
    starter: &FileStarter,
) -> Result<Vec<(usize, RecordBatch)>> {
    let numbers = numbered.column(0).as_primitive::<UInt32Type>().values();
    let mut batch = numbered.clone();
    batch.remove_column(0);
    let batch = starter.stored_columns(&batch)?;
    let mut parts = Vec::new();
    let mut start = 0;
    while let Some(&number) = numbers.get(start) {
        let rows = numbers[start..].partition_point(|&other| other == number);
        parts.push((number as usize, batch.slice(start, rows)));
        start += rows;
    }
    Ok(parts)
}

impl PendingRows {
    fn write(mut self) -> Result<Self> {
        for batch in std::mem::take(&mut self.batches) {
            self.files.write(&batch, 0)?;
        }
        if self.rows_to_come == 0 {
            self.files.close()?;
        }
        Ok(self)
    }
}

impl Deferred {
    pub fn new(starter: &FileStarter) -> Result<Self> {
        let schema = &starter.input_schema;
        let mut options = starter.staging.options.writing.clone();
        for key in &options.sort_by {
            key.column_in(schema)?;
        }
        let number_field = number_field(schema);
        let mut keys = vec![SortKey::ascending(number_field.name())];
        keys.append(&mut options.sort_by);
        options.sizes.sort_bytes = WAVES_IN_MEMORY * starter.staging.options.wave_bytes;
        Ok(Self {
            sorter: Sorter::new(with_first(&number_field, schema), &keys, &options)?,
            number_field,
            rows: Vec::new(),
        })
    }

    /// `numbers` has that of each row's partition.
    pub fn push(
        &mut self,
        numbers: ArrayRef,
        batch: &RecordBatch,
        held_bytes: usize,
    ) -> Result<()> {
        for &number in numbers.as_primitive::<UInt32Type>().values() {
            let number = number as usize;
            if number >= self.rows.len() {
                self.rows.resize(number + 1, 0);
            }
            self.rows[number] += 1;
        }
        let schema = with_first(&self.number_field, batch.schema_ref());
        let mut columns = vec![numbers];
        columns.extend_from_slice(batch.columns());
        let numbered = RecordBatch::try_new(schema, columns)?;
        self.sorter.push_slice(&numbered, held_bytes)
    }

    /// The partitions in about one wave of sorted rows are written side by side.
    pub fn write(self, partitioner: &Partitioner, starter: &FileStarter) -> Result<Vec<NewFile>> {
        let staging = &starter.staging;
        let mut finished = Vec::new();
        let mut runs = BTreeMap::new();
        let mut bytes = 0;
        let mut sorted = self.sorter.finish()?.peekable();
        while let Some(numbered) = sorted.next().transpose()? {
            for (number, batch) in by_partition(&numbered, starter)? {
                let run = runs.entry(number).or_insert_with(|| PendingRows {
                    files: starter.series(partitioner.folder(number), self.rows[number]),
                    batches: Vec::new(),
                    rows_to_come: self.rows[number],
                });
                run.rows_to_come -= batch.num_rows();
                run.batches.push(batch);
            }
            bytes += numbered.get_array_memory_size();
            if bytes < staging.options.wave_bytes && sorted.peek().is_some() {
                continue;
            }
            bytes = 0;
            let (numbers, round): (Vec<_>, _) = std::mem::take(&mut runs).into_iter().unzip();
            let written = staging.side_by_side(round, PendingRows::write)?;
            for (number, run) in numbers.into_iter().zip(written) {
                if run.rows_to_come == 0 {
                    finished.extend(run.files.finish()?);
                } else {
                    runs.insert(number, run);
                }
            }
        }
        Ok(finished)
    }
}
