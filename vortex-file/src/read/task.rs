//! The units of work that every way of running a scan is made of.

use std::sync::Arc;
use std::task::Poll;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use vortex_array::{Array, Result};
use vortex_layout::scan::{Batch, Plan, Split, Splits, StepOptions, Stretch};

use super::fetch::{Fetched, Fetcher};
use super::scannable::FileSet;
use super::segments::{StretchSegments, TaskSegments, reads_every_row};
use crate::runtime::block_on::block_on;
use crate::runtime::ordered::IdleThreads;
use crate::runtime::sharing::{Helpers, Sharing};
use crate::runtime::threads::Pool;

/// A guess at what a task fetches that searches an index. It is little, so that many files are searched at once.
const INDEX_SEARCH_BYTES: usize = 2 << 20;

/// What all the tasks of one scan share.
pub(super) struct RunningScan {
    pub plan: Arc<Plan>,
    pub files: Arc<FileSet>,
    pub pool: Pool,
    /// It has one if any of its files is slow to answer.
    fetcher: Option<Arc<Fetcher>>,
    reads_every_row: bool,
}

/// The tasks of a scan, in the order of their rows. See [`Scan::tasks`](crate::Scan::tasks).
pub struct Tasks {
    pub(super) scan: Arc<RunningScan>,
    splits: Splits,
    /// The stretch of the last task, and its segments.
    stretch: Option<(Arc<Stretch>, Arc<StretchSegments>)>,
}

/// Some rows of a scan, which any thread may work on at any time.
///
/// As an iterator it gives their batches, and blocks while it reads. [`Task::next_batch`] does not block on a store.
/// It ends after its first error.
pub struct Task {
    scan: Arc<RunningScan>,
    split: Split,
    segments: Option<Arc<StretchSegments>>,
    fetched: Option<Arc<Fetched>>,
    /// The stored size of the segments that no earlier task needs, where that is known.
    pub(super) new_bytes: Option<usize>,
    /// Who may take some of its columns. A host that runs tasks has other work for its threads.
    pub(super) helpers: Option<IdleThreads>,
    has_failed: bool,
}

/// How much a task may use for one batch.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub rows: usize,
    /// See [`StepOptions::may_shrink`].
    pub may_shrink: bool,
}

impl RunningScan {
    fn nothing_fetched(&self) -> Option<Arc<Fetched>> {
        Some(Arc::new(Fetched::new(self.fetcher.clone()?)))
    }

    /// Whether its segments may be fetched long before their tasks run: all are needed, and no budget has to agree.
    pub fn may_fetch_early(&self) -> bool {
        self.fetcher.is_some() && self.reads_every_row && self.plan.query().budget.is_none()
    }

    fn segments_for<'a>(
        &'a self,
        stretch: Option<&'a StretchSegments>,
        fetched: Option<&'a Arc<Fetched>>,
    ) -> TaskSegments<'a> {
        TaskSegments {
            plan: &self.plan,
            files: &self.files,
            stretch,
            fetched,
            reads_every_row: self.reads_every_row,
        }
    }
}

impl Tasks {
    pub(super) fn new(plan: Arc<Plan>, files: Arc<FileSet>, pool: Pool) -> Self {
        let new_fetcher = || Arc::new(Fetcher::new(plan.clone(), files.clone()));
        let fetcher = files.has_latency.then(new_fetcher);
        Self {
            splits: Splits::new(plan.clone()),
            scan: Arc::new(RunningScan {
                reads_every_row: reads_every_row(&plan),
                plan,
                files,
                pool,
                fetcher,
            }),
            stretch: None,
        }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.scan.plan.query().schema.clone()
    }

    /// The number of rows in all, if no filter has to run to tell.
    pub fn known_rows(&self) -> Option<usize> {
        self.scan.plan.known_rows()
    }

    pub(super) fn is_done(&self) -> bool {
        self.splits.is_done()
    }

    /// The segments of `stretch`, and the size of those that are new to the scan.
    fn enter(&mut self, stretch: Arc<Stretch>) -> (Arc<StretchSegments>, usize) {
        let before = match self.stretch.take() {
            Some((last, segments)) if Arc::ptr_eq(&last, &stretch) => {
                self.stretch = Some((last, segments.clone()));
                return (segments, 0);
            }
            Some((_, segments)) => segments,
            None => Arc::default(),
        };
        let (segments, new_bytes) =
            before.following(&stretch, &self.scan.files.handles[stretch.file]);
        let segments = Arc::new(segments);
        self.stretch = Some((stretch, segments.clone()));
        (segments, new_bytes)
    }

    /// The next task, whose segments are on their way. See [`RunningScan::may_fetch_early`].
    pub(super) fn next_fetching(&mut self) -> Result<Option<Task>> {
        let Some((split, stretch)) = self.splits.next() else {
            return Ok(None);
        };
        let task = self.task_for(split, stretch.clone());
        if let Some(stretch) = stretch
            && task.new_bytes != Some(0)
        {
            let own = task.segments.as_deref();
            let segments = self.scan.segments_for(own, task.fetched.as_ref());
            segments.start_fetching(&stretch)?;
        }
        Ok(Some(task))
    }

    fn task_for(&mut self, split: Split, stretch: Option<Arc<Stretch>>) -> Task {
        let (segments, new_bytes) = stretch.map(|stretch| self.enter(stretch)).unzip();
        let new_bytes = new_bytes.or(split.starts_with_an_index().then_some(INDEX_SEARCH_BYTES));
        if self.is_done() {
            self.stretch = None;
        }
        Task {
            fetched: self.scan.nothing_fetched(),
            scan: self.scan.clone(),
            split,
            segments,
            new_bytes,
            helpers: None,
            has_failed: false,
        }
    }
}

impl Iterator for Tasks {
    type Item = Task;

    fn next(&mut self) -> Option<Task> {
        let (split, stretch) = self.splits.next()?;
        Some(self.task_for(split, stretch))
    }
}

impl Task {
    /// The number of rows that it has yet to look at. The filter may drop any of them.
    pub fn rows_left(&self) -> usize {
        if self.has_failed {
            0
        } else {
            self.split.rows_left()
        }
    }

    /// Its next batch, made on the calling thread. Any executor can run it.
    pub async fn next_batch(&mut self) -> Option<Result<RecordBatch>> {
        Some(self.next_in_any_form().await?.and_then(Batch::into_arrow))
    }

    /// [`Task::next_batch`] for one of [`Scan::array_tasks`](crate::Scan::array_tasks): the number of rows, and an
    /// array for each column.
    pub async fn next_arrays(&mut self) -> Option<Result<(usize, Vec<Array>)>> {
        let batch = self.next_in_any_form().await?;
        Some(batch.and_then(|batch| Ok((batch.rows, batch.into_encoded()?))))
    }

    async fn next_in_any_form(&mut self) -> Option<Result<Batch>> {
        if self.has_failed {
            return None;
        }
        let allowance = Allowance {
            rows: self.scan.plan.query().limit,
            may_shrink: true,
        };
        let batch = self.advance(allowance).await;
        self.has_failed = batch.is_err();
        batch.transpose()
    }

    /// Steps the split, and fetches what it lacks, until it has a batch or no more rows.
    pub(super) async fn advance(&mut self, allowance: Allowance) -> Result<Option<Batch>> {
        let files = self.split.files_left();
        loop {
            if let Poll::Ready(batch) = self.step(allowance)? {
                for file in &self.scan.files.handles[files] {
                    file.bytes.check_unchanged().map_err(file.named())?;
                }
                return Ok(batch);
            }
            let held = self.segments.as_ref().map(|stretch| &stretch.requests);
            if let Some(fetched) = &self.fetched {
                fetched.fetch_lacking(held).await?;
            }
        }
    }

    fn step(&mut self, allowance: Allowance) -> Result<Poll<Option<Batch>>> {
        let scan = &*self.scan;
        let segments = scan.segments_for(self.segments.as_deref(), self.fetched.as_ref());
        let sharing = if scan.plan.is_large() {
            Sharing::AtOnce
        } else {
            Sharing::IfSlow
        };
        self.split.step(StepOptions {
            segments: &segments,
            parallel_for: &|count, work| match &self.helpers {
                Some(helpers) => helpers.parallel_for(sharing, count, work),
                None => (0..count).for_each(work),
            },
            limit: allowance.rows,
            may_shrink: allowance.may_shrink,
        })
    }

    /// Where it stands now, for [`Task::rewind`].
    pub(super) fn bookmark(&self) -> Split {
        self.split.rest()
    }

    /// Goes back to a bookmark, and frees all the memory that it holds.
    pub(super) fn rewind(&mut self, bookmark: Split) {
        self.split = bookmark;
        self.fetched = self.scan.nothing_fetched();
        if let Some(segments) = &self.segments {
            segments.unload();
        }
    }
}

impl Iterator for Task {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        block_on(self.next_batch())
    }
}
