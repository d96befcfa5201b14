//! Our own consumer of a scan's tasks: it runs a few ahead, on the session's threads, and gives their batches in order.

use std::collections::VecDeque;
use std::task::{Context, Poll, ready};

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::SchemaRef;
use vortex_array::{Error, Result};
use vortex_layout::scan::{Batch, Plan, Split};

use super::task::{Allowance, Task, Tasks};
use crate::runtime::block_on::block_on;
use crate::runtime::ordered::Ordered;
use crate::runtime::process::ProcessBound;

/// Enough that no thread runs dry while the consumer is busy with a batch.
const TASKS_AHEAD_PER_THREAD: usize = 3;
/// Tasks that wait for a store need no thread, so more of them run. They start as few, in case the consumer stops.
const FIRST_FETCHING_TASKS: usize = 8;
const MOST_FETCHING_TASKS: usize = 32;
/// No more of them start once they may fetch this many stored bytes.
const PREFETCH_BYTES: usize = 64 << 20;
/// A scan of every row fetches for later tasks too, which wait to run. It starts with about what a link carries during
/// one round trip, and that doubles with each task that ends.
const FIRST_EARLY_BYTES: usize = 4 << 20;
const MOST_WAITING_TASKS: usize = 256;

/// The result of a scan. It ends after its first error, and dropping it stops the work.
pub struct Batches {
    schema: SchemaRef,
    known_rows: Option<usize>,
    ordered: OrderedBatches,
}

impl Batches {
    pub(super) fn new(tasks: Tasks) -> Self {
        Self {
            schema: tasks.schema(),
            known_rows: tasks.known_rows(),
            ordered: OrderedBatches::new(tasks),
        }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The number of rows in all, if no filter has to run to tell.
    pub fn known_rows(&self) -> Option<usize> {
        self.known_rows
    }

    /// The same, with Arrow's own trait and error.
    pub fn into_reader(self) -> Box<dyn RecordBatchReader + Send> {
        let schema = self.schema();
        let batches = self.map(|batch| Ok(batch?));
        Box::new(RecordBatchIterator::new(batches, schema))
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.ordered.next()?.and_then(Batch::into_arrow))
    }
}

/// The batches of some tasks, for blocking and for asynchronous callers. It is `None` once it has ended.
pub(super) struct OrderedBatches(Option<ProcessBound<Runner>>);

impl OrderedBatches {
    pub fn new(tasks: Tasks) -> Self {
        Self(Some(ProcessBound::new(Runner::new(tasks))))
    }

    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Batch>>> {
        let Some(runner) = &mut self.0 else {
            return Poll::Ready(None);
        };
        let next = match runner.get_mut() {
            Ok(runner) => ready!(runner.poll_next(cx)),
            Err(inherited) => Err(inherited),
        };
        if !matches!(next, Ok(Some(_))) {
            self.0 = None;
        }
        Poll::Ready(next.transpose())
    }
}

impl Iterator for OrderedBatches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        block_on(std::future::poll_fn(|cx| self.poll_next(cx)))
    }
}

struct Runner {
    tasks: Tasks,
    /// Tasks that were put back for lack of memory, or whose segments were asked for early. They come before all others.
    waiting: VecDeque<Task>,
    running: Ordered<Turn>,
    /// What the running tasks may fetch from stores.
    prefetch_bytes: usize,
    /// What the waiting ones have asked for, and the limit on both together.
    early_bytes: usize,
    most_early_bytes: usize,
    /// How many tasks may run. It doubles with each one that ends, up to `most_ahead`.
    ahead: usize,
    most_ahead: usize,
    /// While the running tasks are all being put back: those that have come in so far.
    undone: Vec<Task>,
    rows_left: usize,
}

/// One try at a task's next batch.
struct Turn {
    task: Task,
    /// Where the task stood before, if it has to go back there rather than make do with less memory.
    bookmark: Option<Split>,
    batch: Result<Option<Batch>>,
}

impl Runner {
    fn new(tasks: Tasks) -> Self {
        let scan = &tasks.scan;
        let query = scan.plan.query();
        let for_threads = match query.threads {
            1 => 1,
            threads => TASKS_AHEAD_PER_THREAD.saturating_mul(threads),
        };
        let (first_ahead, most_ahead) = if scan.files.has_latency {
            (FIRST_FETCHING_TASKS, for_threads.max(MOST_FETCHING_TASKS))
        } else {
            (for_threads, for_threads)
        };
        // Under a limit, the first task may be enough.
        let has_limit = query.limit != usize::MAX;
        Self {
            waiting: VecDeque::new(),
            running: Ordered::new(scan.pool.clone(), query.threads),
            prefetch_bytes: 0,
            early_bytes: 0,
            most_early_bytes: FIRST_EARLY_BYTES,
            ahead: if has_limit { 1 } else { first_ahead },
            most_ahead,
            undone: Vec::new(),
            rows_left: query.limit,
            tasks,
        }
    }

    fn plan(&self) -> &Plan {
        &self.tasks.scan.plan
    }

    /// What `task` counts for against [`PREFETCH_BYTES`]. Scattered rows may need any segments, so each thread gets
    /// one such task.
    fn prefetch_bytes_of(&self, task: &Task) -> usize {
        if !self.tasks.scan.files.has_latency {
            return 0;
        }
        let share = PREFETCH_BYTES.div_ceil(self.plan().query().threads);
        task.new_bytes.unwrap_or(share)
    }

    fn turn(&self, mut task: Task) -> impl Future<Output = Turn> + use<> {
        let query = self.plan().query();
        if query.threads > 1 {
            task.helpers = Some(self.running.idle_threads());
        }
        // A refusal of memory may be due to the other tasks, and then it is those that have to give way.
        let shares_budget = query.budget.is_some() && self.most_ahead > 1;
        let allowance = Allowance {
            rows: self.rows_left,
            may_shrink: !shares_budget,
        };
        async move {
            Turn {
                bookmark: shares_budget.then(|| task.bookmark()),
                batch: task.advance(allowance).await,
                task,
            }
        }
    }

    /// Keeps the link busy however small the segments are, without decoding further ahead.
    fn fetch_early(&mut self) -> Result<()> {
        while self.prefetch_bytes + self.early_bytes < self.most_early_bytes
            && self.waiting.len() < MOST_WAITING_TASKS
            && let Some(task) = self.tasks.next_fetching()?
        {
            self.early_bytes += self.prefetch_bytes_of(&task);
            self.waiting.push_back(task);
        }
        Ok(())
    }

    fn start_tasks(&mut self) {
        while self.running.len() < self.ahead && self.prefetch_bytes < PREFETCH_BYTES {
            let Some(task) = self.waiting.pop_front().or_else(|| self.tasks.next()) else {
                break;
            };
            let bytes = self.prefetch_bytes_of(&task);
            self.early_bytes = self.early_bytes.saturating_sub(bytes);
            self.prefetch_bytes += bytes;
            self.running.push(self.turn(task));
        }
        if self.running.len() > 1 {
            self.running.call_helpers();
        }
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Batch>>> {
        if self.rows_left == 0 {
            return Poll::Ready(Ok(None));
        }
        self.plan().check_interrupt()?;
        if self.tasks.scan.may_fetch_early() {
            self.fetch_early()?;
        }
        if self.undone.is_empty() {
            self.start_tasks();
        }
        let Some(turn) = ready!(self.running.poll_next(cx)) else {
            return Poll::Ready(Ok(None));
        };
        if let Some(batch) = self.finish_turn(turn)? {
            return Poll::Ready(Ok(Some(batch)));
        }
        // Very many tasks may have no rows, so the executor gets a chance to do something else after each.
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn finish_turn(&mut self, turn: Turn) -> Result<Option<Batch>> {
        let lacks_memory = turn.batch.as_ref().is_err_and(Error::is_refusal);
        if let Some(bookmark) = turn.bookmark
            && (lacks_memory || !self.undone.is_empty())
        {
            self.back_off(turn.task, bookmark);
            return Ok(None);
        }
        let mut batch = turn.batch?;
        if let Some(batch) = &mut batch {
            batch.truncate(self.rows_left)?;
            self.rows_left -= batch.rows;
        }
        self.ahead = self.most_ahead.min(self.ahead.saturating_mul(2));
        if turn.task.rows_left() > 0 {
            self.running.push_front(self.turn(turn.task));
        } else {
            self.prefetch_bytes -= self.prefetch_bytes_of(&turn.task);
            self.most_early_bytes = PREFETCH_BYTES.min(2 * self.most_early_bytes);
        }
        Ok(batch)
    }

    /// Once the budget has refused a task, that one and all after it are put back, and then half as many run at once.
    /// A task that runs alone shrinks its batches instead.
    fn back_off(&mut self, mut task: Task, bookmark: Split) {
        self.prefetch_bytes -= self.prefetch_bytes_of(&task);
        task.rewind(bookmark);
        self.undone.push(task);
        if self.running.len() == 0 {
            self.most_ahead = (self.undone.len() / 2).max(1);
            self.ahead = self.most_ahead;
            for task in self.undone.drain(..).rev() {
                self.waiting.push_front(task);
            }
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.plan().cancel();
    }
}
