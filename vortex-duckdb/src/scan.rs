//! Runs a scan's tasks on DuckDB's threads. A task's number is the batch index by which DuckDB keeps the rows in order.

use std::iter::Enumerate;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::vec;

use futures::future::BoxFuture;
use futures::stream::FuturesOrdered;
use futures::{FutureExt, StreamExt};
use vortex_dataset::Dataset;
use vortex_file::array::Array;
use vortex_file::{
    Error, Expr, Result, Scan, Scannable, StringForm, Task, Tasks, ZONE_ROWS, block_on,
};

use crate::api::{Chunk, Context, NumberType, TableScan};
use crate::column::{BoundColumn, ColumnFeed};

/// A thread waits for a store on behalf of up to this many tasks at once.
const MOST_REMOTE_TASKS_PER_THREAD: usize = 8;
/// DuckDB looks for an interrupt only between chunks, and its Python client only after every 50. So while the filter
/// finds nothing, it gets a chunk this often.
const LONGEST_SILENCE: Duration = Duration::from_millis(10);
/// The first such chunk takes some reading, which a short query is spared.
const LONGEST_FIRST_SILENCE: Duration = Duration::from_millis(500);

/// A number of rows, and an array of them for each scanned column.
type EncodedBatch = (usize, Vec<Array>);

pub struct ScannedColumn {
    /// Its position in DuckDB's chunks.
    pub vector: usize,
    /// Its position in the table.
    pub position: usize,
    pub column: Arc<BoundColumn>,
}

/// A vector whose values mean nothing.
pub struct Placeholder {
    pub vector: usize,
    pub number_type: NumberType,
}

pub struct ParallelScan {
    dataset: Dataset,
    columns: Vec<ScannedColumn>,
    placeholder: Option<Placeholder>,
    tasks: Mutex<Enumerate<Tasks>>,
    tasks_per_thread: usize,
    /// Finds a row that the filter drops, if there is a filter.
    dropped_row_scan: Option<Scan>,
    dropped_row: OnceLock<Option<EncodedBatch>>,
    rows: usize,
    /// Those that finished tasks have looked at.
    rows_done: AtomicUsize,
}

pub struct Worker {
    /// The tasks that it has claimed and not finished, in order.
    claimed: FuturesOrdered<BoxFuture<'static, Result<FinishedTask>>>,
    tasks_done: usize,
    task_number: usize,
    /// The batches of that task that it has yet to start on.
    batches: vec::IntoIter<EncodedBatch>,
    /// The rows of the current batch that DuckDB has yet to get.
    rows_left: Range<usize>,
    feeds: Vec<ColumnFeed>,
}

struct FinishedTask {
    number: usize,
    rows_looked_at: usize,
    batches: Vec<EncodedBatch>,
}

async fn run(number: usize, mut task: Task) -> Result<FinishedTask> {
    let mut finished = FinishedTask {
        number,
        rows_looked_at: task.rows_left(),
        batches: Vec::new(),
    };
    while let Some(batch) = task.next_arrays().await {
        finished.batches.push(batch?);
    }
    Ok(finished)
}

impl ParallelScan {
    pub fn new(
        dataset: Dataset,
        columns: Vec<ScannedColumn>,
        placeholder: Option<Placeholder>,
        filter: Option<Expr>,
    ) -> Result<Self> {
        let fields = columns
            .iter()
            .map(|column| (vec![column.position], StringForm::AsWritten));
        let mut scan = dataset.scan().fields(fields.collect()).threads(1);
        let mut dropped_row_scan = None;
        if let Some(filter) = filter {
            let drops_row = filter.clone().is_null().or(!filter.clone());
            dropped_row_scan = Some(scan.clone().filter(drops_row).limit(1));
            scan = scan.filter(filter);
        }
        let is_remote = dataset
            .data_files()
            .iter()
            .any(|file| file.entry.is_remote());
        Ok(Self {
            columns,
            placeholder,
            tasks: Mutex::new(scan.array_tasks()?.enumerate()),
            tasks_per_thread: if is_remote {
                MOST_REMOTE_TASKS_PER_THREAD
            } else {
                1
            },
            dropped_row_scan,
            dropped_row: OnceLock::new(),
            rows: dataset.rows()?,
            rows_done: AtomicUsize::new(0),
            dataset,
        })
    }

    /// Finishes the worker's next task, if there is one.
    fn next_task(&self, worker: &mut Worker) -> Result<Option<FinishedTask>> {
        // It starts with one, so that a query with a small limit reads little.
        let wanted = self.tasks_per_thread.min(2 * worker.tasks_done + 1);
        let mut tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        for (number, task) in tasks.by_ref().take(wanted - worker.claimed.len()) {
            worker.claimed.push_back(run(number, task).boxed());
        }
        drop(tasks);
        worker.tasks_done += 1;
        block_on(worker.claimed.next()).transpose()
    }

    fn next_batch(&self, worker: &mut Worker) -> Result<Option<EncodedBatch>> {
        let started = Instant::now();
        let longest_silence = match self.dropped_row.get() {
            Some(_) => LONGEST_SILENCE,
            None => LONGEST_FIRST_SILENCE,
        };
        loop {
            if let Some(batch) = worker.batches.next() {
                return Ok(Some(batch));
            }
            let Some(task) = self.next_task(worker)? else {
                return Ok(None);
            };
            self.rows_done
                .fetch_add(task.rows_looked_at, Ordering::Relaxed);
            worker.task_number = task.number;
            // An empty chunk would end the scan. But DuckDB applies its filters too, so a row that they drop will do.
            if task.batches.is_empty()
                && started.elapsed() > longest_silence
                && let Some(row) = self.dropped_row()?
            {
                return Ok(Some(row));
            }
            worker.batches = task.batches.into_iter();
        }
    }

    fn dropped_row(&self) -> Result<Option<EncodedBatch>> {
        if let Some(known) = self.dropped_row.get() {
            return Ok(known.clone());
        }
        let Some(scan) = &self.dropped_row_scan else {
            return Ok(None);
        };
        let found = scan.clone().arrays()?.next().transpose()?;
        Ok(self.dropped_row.get_or_init(|| found).clone())
    }

    fn in_column(&self, feed: &ColumnFeed, error: Error) -> Error {
        error.context(format_args!(
            "{}: column {:?}",
            self.dataset.name(),
            feed.name()
        ))
    }
}

impl TableScan for ParallelScan {
    type Worker = Worker;

    fn most_threads(&self) -> usize {
        self.rows
            .div_ceil(ZONE_ROWS)
            .max(self.dataset.data_files().len())
    }

    fn new_worker(&self) -> Worker {
        let feeds = self
            .columns
            .iter()
            .map(|scanned| ColumnFeed::new(scanned.column.clone()));
        Worker {
            claimed: FuturesOrdered::new(),
            tasks_done: 0,
            task_number: 0,
            batches: Vec::new().into_iter(),
            rows_left: 0..0,
            feeds: feeds.collect(),
        }
    }

    fn fill(&self, worker: &mut Worker, output: &mut Chunk, context: &Context) -> Result<()> {
        let vector_rows = output.capacity()?;
        if worker.rows_left.is_empty() {
            let Some((rows, arrays)) = self.next_batch(worker)? else {
                return Ok(());
            };
            for (feed, array) in worker.feeds.iter_mut().zip(arrays) {
                feed.load(array, vector_rows, context)
                    .map_err(|error| self.in_column(feed, error))?;
            }
            worker.rows_left = 0..rows;
        }
        let Range { start, end } = worker.rows_left;
        let rows = start..end.min(start + vector_rows);
        worker.rows_left.start = rows.end;
        for (feed, scanned) in worker.feeds.iter_mut().zip(&self.columns) {
            feed.fill(rows.clone(), &mut output.vector(scanned.vector)?, context)
                .map_err(|error| self.in_column(feed, error))?;
        }
        if let Some(Placeholder {
            vector,
            number_type,
        }) = &self.placeholder
        {
            output
                .vector(*vector)?
                .cells(number_type, rows.len())?
                .fill(0);
        }
        Ok(())
    }

    fn batch_index(worker: &Worker) -> usize {
        worker.task_number
    }

    fn progress(&self) -> f64 {
        self.rows_done.load(Ordering::Relaxed) as f64 / self.rows.max(1) as f64
    }
}
