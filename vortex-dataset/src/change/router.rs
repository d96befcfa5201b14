//! Sharing rows out among their partitions' files, in bounded memory however many partitions there are.
//!
//! Rows gather in a *wave*, which is then sorted by partition. A partition with a fair share of a wave is *streamed*:
//! it has a writer of its own, and there can be only so many of those. The rows of the others are *deferred* to one
//! sorter, which spills to disk, and are written at the end, one partition after another.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use vortex_array::Result;
use vortex_file::{SortKey, Sorter, WriteOptions};

use super::files::{Description, FileSeries, NewFile, Workshop};
use super::partitioner::Partitioner;

/// The most streams. A local one holds little but its rows, and one to a store holds a part of its upload too.
const MOST_LOCAL_STREAMS: usize = 256;
const MOST_REMOTE_STREAMS: usize = 16;
/// The rows that wait in all the streams, and likewise the deferred ones, take about as much as this many waves.
const WAVES_IN_MEMORY: usize = 4;
/// With more streams, the threads share the streams, and not the work of each.
const MOST_STREAMS_WITH_THREADS: usize = 3;
/// A large batch joins the wave in parts of this many rows.
const ROWS_AT_ONCE: usize = 1 << 16;

#[derive(Default)]
struct Partition {
    /// Its rows in the wave.
    waiting_rows: usize,
    /// Once it has any, it stays deferred, so that its rows keep their order.
    deferred_rows: usize,
    stream: Option<FileSeries>,
}

/// The rows of one partition in a sorted batch.
struct Stretch {
    partition: usize,
    start: usize,
    rows: usize,
}

/// The next rows of some partitions, by their numbers.
type Runs = BTreeMap<usize, Vec<RecordBatch>>;

pub struct Router {
    workshop: Arc<Workshop>,
    pub partitioner: Partitioner,
    description: Arc<Description>,
    /// The partition's number, and then the columns.
    numbered_schema: SchemaRef,
    /// The positions in that of the columns that go into the files.
    stored_columns: Vec<usize>,
    partitions: Vec<Partition>,
    wave: Sorter,
    deferred: Sorter,
    finished: Vec<NewFile>,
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

/// Sorts by partition, and within each as the user wishes.
fn new_sorter(numbered_schema: &SchemaRef, workshop: &Workshop) -> Result<Sorter> {
    let mut options = workshop.options.writing.clone();
    let mut keys = vec![SortKey::ascending(numbered_schema.field(0).name())];
    keys.append(&mut options.sort_by);
    options.sizes.sort_bytes = WAVES_IN_MEMORY * workshop.options.wave_bytes;
    Sorter::new(numbered_schema.clone(), &keys, &options)
}

fn stretches(numbered: &RecordBatch) -> Vec<Stretch> {
    let numbers = numbered.column(0).as_primitive::<UInt32Type>().values();
    let mut stretches = Vec::new();
    let mut start = 0;
    while let Some(&number) = numbers.get(start) {
        let rows = numbers[start..].partition_point(|&other| other == number);
        stretches.push(Stretch {
            partition: number as usize,
            start,
            rows,
        });
        start += rows;
    }
    stretches
}

fn add_to_runs(runs: &mut Runs, stretches: &[Stretch], batch: &RecordBatch) {
    for stretch in stretches {
        let rows = batch.slice(stretch.start, stretch.rows);
        runs.entry(stretch.partition).or_default().push(rows);
    }
}

impl Router {
    /// The files get `description`, without the columns that are `unstored`.
    pub fn new(
        workshop: &Arc<Workshop>,
        partitioner: Partitioner,
        mut description: Description,
        unstored: &[String],
    ) -> Result<Self> {
        let schema = description.schema.clone();
        for key in &workshop.options.writing.sort_by {
            key.column_in(&schema)?;
        }
        let numbered_schema = with_first(&number_field(&schema), &schema);
        let mut stored = Vec::from_iter(0..schema.fields().len());
        stored.retain(|&index| !unstored.contains(schema.field(index).name()));
        description.schema = schema.project(&stored)?.into();
        Ok(Self {
            workshop: workshop.clone(),
            partitioner,
            description: Arc::new(description),
            stored_columns: stored.iter().map(|index| index + 1).collect(),
            partitions: Vec::new(),
            wave: new_sorter(&numbered_schema, workshop)?,
            deferred: new_sorter(&numbered_schema, workshop)?,
            numbered_schema,
            finished: Vec::new(),
        })
    }

    fn is_sorting(&self) -> bool {
        !self.workshop.options.writing.sort_by.is_empty()
    }

    /// `held_bytes` is as for [`vortex_file::Writer::write_slice`].
    pub fn write(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        if !self.partitioner.has_keys() && !self.is_sorting() && batch.num_rows() > 0 {
            self.partitions.resize_with(1, Partition::default);
            let writing = self.workshop.writing_for(usize::MAX);
            let stream = self.partitions[0].stream.get_or_insert_with(|| {
                FileSeries::new(&self.workshop, "", &self.description, writing)
            });
            return stream.write(batch, held_bytes);
        }
        for start in (0..batch.num_rows()).step_by(ROWS_AT_ONCE) {
            self.workshop.check()?;
            let part = batch.slice(start, ROWS_AT_ONCE.min(batch.num_rows() - start));
            self.add_to_wave(&part, held_bytes)?;
            // A partition cannot be sorted before all its rows are there, so then there is just one wave.
            if !self.is_sorting() && self.wave.bytes() >= self.workshop.options.wave_bytes {
                self.choose_streams()?;
                self.write_wave()?;
            }
        }
        Ok(())
    }

    fn add_to_wave(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        let numbers = self.partitioner.number(batch, self.workshop.session())?;
        self.partitions
            .resize_with(self.partitioner.count(), Partition::default);
        for &number in numbers.values() {
            self.partitions[number as usize].waiting_rows += 1;
        }
        let schema = with_first(&self.numbered_schema.fields()[0], batch.schema_ref());
        let mut columns: Vec<ArrayRef> = vec![Arc::new(numbers)];
        columns.extend_from_slice(batch.columns());
        self.wave
            .push_slice(&RecordBatch::try_new(schema, columns)?, held_bytes)
    }

    /// Opens streams for the partitions that now deserve one. Those that no longer do then make room.
    fn choose_streams(&mut self) -> Result<()> {
        let most_streams = if self.workshop.storage.is_remote() {
            MOST_REMOTE_STREAMS
        } else {
            MOST_LOCAL_STREAMS
        };
        let wave_rows: usize = self.partitions.iter().map(|own| own.waiting_rows).sum();
        let deserves_a_stream = |partition: &Partition| {
            partition.deferred_rows == 0 && partition.waiting_rows * most_streams >= wave_rows
        };
        let needs_one = |own: &Partition| own.stream.is_none() && deserves_a_stream(own);
        if self.partitions.iter().any(needs_one) {
            let streams = self.partitions.iter().filter(|own| deserves_a_stream(own));
            let writing = self.writing_for_streams(streams.count());
            for (number, partition) in self.partitions.iter_mut().enumerate() {
                if needs_one(partition) {
                    let folder = self.partitioner.folder(number);
                    partition.stream = Some(FileSeries::new(
                        &self.workshop,
                        folder,
                        &self.description,
                        writing.clone(),
                    ));
                } else if !deserves_a_stream(partition)
                    && let Some(stream) = partition.stream.take()
                {
                    self.finished.extend(stream.finish()?);
                }
            }
        }
        Ok(())
    }

    fn writing_for_streams(&self, streams: usize) -> WriteOptions {
        let mut writing = self.workshop.writing_for(usize::MAX);
        let share = WAVES_IN_MEMORY * self.workshop.options.wave_bytes / streams;
        writing.sizes.stripe_bytes = writing.sizes.stripe_bytes.min(share.max(1));
        if streams > MOST_STREAMS_WITH_THREADS {
            writing.threads = 1;
        }
        writing
    }

    /// Passes the rows of the wave on, to their streams or to the deferred ones.
    fn write_wave(&mut self) -> Result<()> {
        let next_wave = new_sorter(&self.numbered_schema, &self.workshop)?;
        let wave = std::mem::replace(&mut self.wave, next_wave);
        let mut runs = Runs::new();
        for numbered in wave.finish()? {
            let numbered = numbered?;
            let stored = numbered.project(&self.stored_columns)?;
            let is_streamed = |own: &Stretch| self.partitions[own.partition].stream.is_some();
            // Neighbours are deferred together, since each may have just a few rows.
            for alike in stretches(&numbered).chunk_by(|a, b| is_streamed(a) == is_streamed(b)) {
                if is_streamed(&alike[0]) {
                    add_to_runs(&mut runs, alike, &stored);
                } else {
                    let rows = alike.iter().map(|stretch| stretch.rows).sum();
                    self.deferred.push(&numbered.slice(alike[0].start, rows))?;
                }
            }
        }
        for partition in &mut self.partitions {
            if partition.stream.is_none() {
                partition.deferred_rows += partition.waiting_rows;
            }
            partition.waiting_rows = 0;
        }
        self.write_runs(runs, |_| false)
    }

    /// Writes each run to its partition's stream, side by side, and finishes the streams that are then `complete`.
    fn write_runs(&mut self, runs: Runs, is_complete: impl Fn(usize) -> bool + Sync) -> Result<()> {
        let mut jobs = Vec::with_capacity(runs.len());
        for (number, rows) in runs {
            let partition = &mut self.partitions[number];
            let stream = partition.stream.take().unwrap_or_else(|| {
                let writing = self.workshop.writing_for(partition.deferred_rows);
                let folder = self.partitioner.folder(number);
                FileSeries::new(&self.workshop, folder, &self.description, writing)
            });
            jobs.push((number, rows, stream));
        }
        let write = |(number, rows, mut stream): (usize, Vec<RecordBatch>, FileSeries)| {
            for batch in rows {
                stream.write(&batch, 0)?;
            }
            if is_complete(number) {
                stream.close()?;
            }
            Ok((number, stream))
        };
        for (number, stream) in self.workshop.side_by_side(jobs, write)? {
            if is_complete(number) {
                self.finished.extend(stream.finish()?);
            } else {
                self.partitions[number].stream = Some(stream);
            }
        }
        Ok(())
    }

    /// Writes what is left. The result is all the files.
    pub fn finish(&mut self) -> Result<Vec<NewFile>> {
        let is_undecided = |own: &Partition| own.stream.is_none() && own.deferred_rows == 0;
        if self.partitions.iter().all(is_undecided) {
            // The only wave has all the rows, just as if they had been deferred.
            std::mem::swap(&mut self.wave, &mut self.deferred);
            for partition in &mut self.partitions {
                partition.deferred_rows = std::mem::take(&mut partition.waiting_rows);
            }
        }
        self.write_wave()?;

        let streams = self.partitions.iter_mut();
        let streams = streams.filter_map(|own| own.stream.take()).collect();
        let files = self.workshop.side_by_side(streams, FileSeries::finish)?;
        self.finished.extend(files.into_iter().flatten());

        self.write_deferred()?;
        Ok(std::mem::take(&mut self.finished))
    }

    fn write_deferred(&mut self) -> Result<()> {
        let none = new_sorter(&self.numbered_schema, &self.workshop)?;
        let deferred = std::mem::replace(&mut self.deferred, none);
        let mut runs = Runs::new();
        let mut bytes = 0;
        for numbered in deferred.finish()? {
            let numbered = numbered?;
            let stored = numbered.project(&self.stored_columns)?;
            add_to_runs(&mut runs, &stretches(&numbered), &stored);
            bytes += stored.get_array_memory_size();
            if bytes >= self.workshop.options.wave_bytes
                && let Some((&last, _)) = runs.last_key_value()
            {
                // The last partition may have more rows, so it is in the next round too.
                self.write_runs(std::mem::take(&mut runs), |number| number < last)?;
                runs.insert(last, Vec::new());
                bytes = 0;
            }
        }
        self.write_runs(runs, |_| true)
    }

    /// A file without rows, which gives a table its schema. `like` has its dictionaries.
    pub fn write_empty_file(&self, like: &RecordBatch) -> Result<Vec<NewFile>> {
        let folder = self.partitioner.folder_of_nulls()?;
        let writing = self.workshop.writing_for(0);
        let mut series = FileSeries::new(&self.workshop, &folder, &self.description, writing);
        let stored = self.description.schema.fields().iter();
        let stored = stored.map(|field| like.schema_ref().index_of(field.name()));
        series.write(&like.project(&stored.collect::<Result<Vec<_>, _>>()?)?, 0)?;
        series.finish()
    }
}
