//! Sharing rows out among their partitions' files, in bounded memory however many partitions there are.
//!
//! A partition with a fair share of the rows is *streamed*: it has a writer of its own, and there can be only so many
//! of those. The rows of the others are *deferred*. Shares are judged by a *wave* of batches at a time.

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_select::take::take;
use vortex_array::Result;

use super::deferred::Deferred;
use super::partitioner::Partitioner;
use super::series::{FileSeries, FileStarter};
use super::staging::NewFile;

/// The most streams. A local one holds little but its rows, and one to a store holds a part of its upload too.
const MOST_LOCAL_STREAMS: usize = 128;
const MOST_REMOTE_STREAMS: usize = 16;
/// The rows that wait in all the streams take as much as this many waves.
const WAVES_IN_STREAMS: usize = 4;
/// That is enough to judge shares by, and a column of a batch this long stays in cache while it is shared out.
const WAVE_ROWS: usize = 1 << 17;
/// With fewer rows from each batch, a stream would spend its time on the batches and not on the rows.
const LEAST_ROWS_FROM_A_BATCH: usize = 32;

/// Where the rows of a partition go.
enum Route {
    Streamed(Box<Stream>),
    /// For good, so that its rows keep their order.
    Deferred,
}

struct Stream {
    files: FileSeries,
    /// Its part of the memory for streams.
    bytes: usize,
    /// The last wave in which it had rows.
    last_wave: usize,
}

/// A batch, and the number of each row's partition.
struct NumberedBatch {
    batch: RecordBatch,
    numbers: UInt32Array,
    held_bytes: usize,
}

#[derive(Default)]
struct Wave {
    number: usize,
    batches: Vec<NumberedBatch>,
    rows: usize,
    bytes: usize,
}

/// The rows of a batch that go one way.
struct RoutedRows {
    /// The number of their partition, unless they are deferred.
    stream: Option<usize>,
    rows: UInt32Array,
}

pub struct Router {
    pub partitioner: Partitioner,
    starter: FileStarter,
    /// By the partitions' numbers.
    routes: Vec<Route>,
    /// The numbers of the partitions that are streamed.
    streamed: Vec<usize>,
    wave: Wave,
    deferred: Deferred,
    finished: Vec<NewFile>,
}

/// Roughly, and for a slice often far too much.
fn size_of_batch(batch: &RecordBatch) -> Result<usize> {
    let mut bytes = 0usize;
    for column in batch.columns() {
        bytes = bytes.saturating_add(column.to_data().get_slice_memory_size()?);
    }
    Ok(bytes)
}

impl Router {
    pub fn new(partitioner: Partitioner, starter: FileStarter) -> Result<Self> {
        Ok(Self {
            partitioner,
            deferred: Deferred::new(&starter)?,
            starter,
            routes: Vec::new(),
            streamed: Vec::new(),
            wave: Wave::default(),
            finished: Vec::new(),
        })
    }

    /// `held_bytes` is as for [`vortex_file::Writer::write_slice`].
    pub fn write(&mut self, batch: &RecordBatch, held_bytes: usize) -> Result<()> {
        let staging = self.starter.staging.clone();
        for start in (0..batch.num_rows()).step_by(WAVE_ROWS) {
            staging.check()?;
            let batch = batch.slice(start, WAVE_ROWS.min(batch.num_rows() - start));
            self.wave.rows += batch.num_rows();
            self.wave.bytes += size_of_batch(&batch)?.max(held_bytes);
            self.wave.batches.push(NumberedBatch {
                numbers: self.partitioner.number(&batch, staging.session())?,
                batch,
                held_bytes,
            });
            if self.wave.rows >= WAVE_ROWS || self.wave.bytes >= staging.options.wave_bytes {
                self.write_wave()?;
            }
        }
        Ok(())
    }

    fn write_wave(&mut self) -> Result<()> {
        let next_wave = Wave {
            number: self.wave.number + 1,
            ..Wave::default()
        };
        let wave = std::mem::replace(&mut self.wave, next_wave);
        self.choose_routes(&wave)?;
        for numbered in &wave.batches {
            self.share_out(numbered)?;
        }
        Ok(())
    }

    /// Gives each new partition of the wave a stream, or defers it.
    fn choose_routes(&mut self, wave: &Wave) -> Result<()> {
        let known = self.routes.len();
        self.routes
            .resize_with(self.partitioner.count(), || Route::Deferred);
        let mut rows_of_new = vec![0usize; self.routes.len() - known];
        if rows_of_new.is_empty() {
            return Ok(());
        }
        for numbered in &wave.batches {
            for &number in numbered.numbers.values() {
                if let Some(new) = (number as usize).checked_sub(known) {
                    rows_of_new[new] += 1;
                }
            }
        }

        let staging = &self.starter.staging;
        let memory = WAVES_IN_STREAMS * staging.options.wave_bytes;
        let most_streams = if staging.storage.is_remote() {
            MOST_REMOTE_STREAMS
        } else {
            MOST_LOCAL_STREAMS
        };
        // A partition cannot be sorted before all its rows are there.
        let may_stream = staging.options.writing.sort_by.is_empty();
        for (number, rows) in (known..).zip(rows_of_new) {
            let has_fair_share = rows * most_streams >= wave.rows
                && rows >= (LEAST_ROWS_FROM_A_BATCH * wave.batches.len()).min(wave.rows / 2);
            if !may_stream || !has_fair_share {
                continue;
            }
            let share = (memory as f64 * rows as f64 / wave.rows as f64) as usize;
            let folder = self.partitioner.folder(number);
            let (files, bytes) = self.starter.stream(folder, share);
            self.routes[number] = Route::Streamed(Box::new(Stream {
                files,
                bytes: bytes.max(memory / most_streams),
                last_wave: wave.number,
            }));
            self.streamed.push(number);
        }
        self.close_streams_beyond(memory)
    }

    /// Finishes the streams that have been idle longest, until the others fit in `memory`. One always stays.
    fn close_streams_beyond(&mut self, memory: usize) -> Result<()> {
        let mut streams = Vec::new();
        for &number in &self.streamed {
            if let Route::Streamed(stream) = &self.routes[number] {
                streams.push((stream.last_wave, number, stream.bytes));
            }
        }
        streams.sort_unstable();
        self.streamed.clear();
        let mut bytes_kept = 0;
        let mut closing = Vec::new();
        for (_, number, bytes) in streams.into_iter().rev() {
            bytes_kept += bytes;
            if bytes_kept <= memory || self.streamed.is_empty() {
                self.streamed.push(number);
            } else {
                closing.push(number);
            }
        }
        self.close_streams(&closing)
    }

    fn close_streams(&mut self, numbers: &[usize]) -> Result<()> {
        let mut series = Vec::new();
        for &number in numbers {
            let route = std::mem::replace(&mut self.routes[number], Route::Deferred);
            if let Route::Streamed(stream) = route {
                series.push(stream.files);
            }
        }
        let staging = &self.starter.staging;
        let files = staging.side_by_side(series, FileSeries::finish)?;
        self.finished.extend(files.into_iter().flatten());
        Ok(())
    }

    /// Passes each row of a batch on, to its stream or to the deferred ones.
    fn share_out(&mut self, numbered: &NumberedBatch) -> Result<()> {
        let NumberedBatch {
            batch,
            numbers,
            held_bytes,
        } = numbered;
        let groups = self.group_rows(numbers.values());
        let parts = match &groups[..] {
            [_] => vec![batch.clone()],
            _ => self.take_groups(batch, &groups)?,
        };
        for (group, part) in groups.iter().zip(parts) {
            let held_bytes = match groups.len() {
                1 => *held_bytes,
                _ => part.get_array_memory_size(),
            };
            let route = group.stream.map(|number| &mut self.routes[number]);
            if let Some(Route::Streamed(stream)) = route {
                stream.last_wave = self.wave.number - 1;
                stream
                    .files
                    .write(&self.starter.stored_columns(&part)?, held_bytes)?;
            } else {
                let numbers = take(numbers, &group.rows, None)?;
                self.deferred.push(numbers, &part, held_bytes)?;
            }
        }
        Ok(())
    }

    /// The rows of each stream that has any, and then all the deferred ones if there are any.
    fn group_rows(&self, numbers: &[u32]) -> Vec<RoutedRows> {
        let deferred_slot = self.streamed.len();
        let mut slots = vec![deferred_slot as u32; self.routes.len()];
        for (slot, &number) in self.streamed.iter().enumerate() {
            slots[number] = slot as u32;
        }
        let mut rows_by_slot = vec![Vec::new(); deferred_slot + 1];
        for (row, &number) in numbers.iter().enumerate() {
            rows_by_slot[slots[number as usize] as usize].push(row as u32);
        }
        let mut groups = Vec::new();
        for (slot, rows) in rows_by_slot.into_iter().enumerate() {
            if !rows.is_empty() {
                groups.push(RoutedRows {
                    stream: self.streamed.get(slot).copied(),
                    rows: rows.into(),
                });
            }
        }
        groups
    }

    /// A batch for each group. Each column is cut up in one go, while it is in cache.
    fn take_groups(&self, batch: &RecordBatch, groups: &[RoutedRows]) -> Result<Vec<RecordBatch>> {
        let cut_up = |column: &ArrayRef| -> Result<Vec<ArrayRef>> {
            let parts = groups.iter().map(|group| take(column, &group.rows, None));
            Ok(parts.collect::<Result<_, _>>()?)
        };
        let session = self.starter.staging.session();
        let columns = session.parallel_map(batch.columns(), cut_up);
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        let mut parts = Vec::with_capacity(groups.len());
        for (index, group) in groups.iter().enumerate() {
            let own = columns.iter().map(|parts| parts[index].clone()).collect();
            let options = RecordBatchOptions::new().with_row_count(Some(group.rows.len()));
            parts.push(RecordBatch::try_new_with_options(
                batch.schema(),
                own,
                &options,
            )?);
        }
        Ok(parts)
    }

    /// Writes what is left. The result is all the files.
    pub fn finish(&mut self) -> Result<Vec<NewFile>> {
        self.write_wave()?;
        let streamed = std::mem::take(&mut self.streamed);
        self.close_streams(&streamed)?;
        let deferred = std::mem::replace(&mut self.deferred, Deferred::new(&self.starter)?);
        self.finished
            .extend(deferred.write(&self.partitioner, &self.starter)?);
        Ok(std::mem::take(&mut self.finished))
    }

    /// A file without rows, which gives a table its schema. `like` has its dictionaries.
    pub fn write_empty_file(&self, like: &RecordBatch) -> Result<Vec<NewFile>> {
        let mut series = self.starter.series(&self.partitioner.folder_of_nulls()?, 0);
        series.write(&self.starter.stored_columns(like)?, 0)?;
        series.finish()
    }
}
