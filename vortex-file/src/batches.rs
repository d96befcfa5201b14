//! The blocking driver: it steps splits on a few threads, and hands over their batches in order.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::SchemaRef;
use vortex_array::{Result, error};
use vortex_layout::scan::{Batch, Columns, Plan, Split, Stepped};

use crate::pipeline::{Ordered, spread};
use crate::segments::{Loader, Reads};

const SPLITS_AHEAD_PER_THREAD: usize = 3;

/// The result of a scan. It ends after its first error.
pub struct Batches(pub(crate) Driver);

impl Batches {
    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.0.plan.query().schema.clone()
    }

    /// The number of rows in all, if no filter has to run to tell.
    pub fn known_rows(&self) -> Option<usize> {
        self.0.plan.known_rows()
    }

    /// The same, with Arrow's own trait and error.
    pub fn into_reader(self) -> Box<dyn RecordBatchReader + Send> {
        let schema = self.schema();
        Box::new(RecordBatchIterator::new(
            self.map(|batch| Ok(batch?)),
            schema,
        ))
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|batch| arrow(batch?))
    }
}

pub(crate) fn arrow(batch: Batch) -> Result<RecordBatch> {
    if let Columns::Arrow(batch) = batch.columns {
        Ok(batch)
    } else {
        Err(error!(Invalid, "the scan does not decode"))
    }
}

pub(crate) struct Driver {
    pub plan: Arc<Plan>,
    batches: Box<dyn Iterator<Item = Result<Batch>> + Send>,
}

impl Driver {
    pub fn new(plan: Arc<Plan>, reads: Arc<Reads>) -> Result<Self> {
        #[cfg(feature = "object_store")]
        if reads.file.is_remote() {
            return Ok(Self {
                batches: Box::new(crate::remote::blocking(plan.clone(), reads)?),
                plan,
            });
        }
        let threads = plan.query().threads;
        // A budget is for batches, and not for running ahead.
        let most_ahead = if threads == 1 || reads.budget.is_some() {
            1
        } else {
            SPLITS_AHEAD_PER_THREAD * threads
        };
        let (splits, left) = (plan.splits(1), plan.query().limit);
        let ahead = if left == usize::MAX { most_ahead } else { 1 };
        let local = Local {
            splits,
            reads,
            running: Ordered::new(threads),
            threads,
            ahead,
            most_ahead,
            left,
        };
        Ok(Self {
            plan,
            batches: Box::new(local),
        })
    }
}

impl Iterator for Driver {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batches.next()
    }
}

/// A split, the row at which it ends, and what came of its step.
type Progress = (Split, usize, Result<Stepped>);

struct Local<S> {
    splits: S,
    reads: Arc<Reads>,
    running: Ordered<Progress>,
    threads: usize,
    /// Under a limit this starts small, since the first split may be enough.
    ahead: usize,
    most_ahead: usize,
    left: usize,
}

impl<S: Iterator<Item = Split> + 'static> Local<S> {
    fn job(&self, mut split: Split, end: usize) -> impl FnOnce() -> Progress + use<S> {
        let is_alone = self.running.len() == 0 && (split.is_last() || self.ahead == 1);
        let (reads, limit, threads) = (
            self.reads.clone(),
            self.left,
            if is_alone { self.threads } else { 1 },
        );
        move || {
            let stepped = split.step(
                &Loader {
                    reads: &reads,
                    fetched: None,
                },
                &|count, work| spread(threads, count, work),
                limit,
            );
            (split, end, stepped)
        }
    }
}

impl<S: Iterator<Item = Split> + 'static> Iterator for Local<S> {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.left > 0 {
            while self.running.len() < self.ahead
                && let Some(split) = self.splits.next()
            {
                let end = split.span().end;
                self.running.push(self.job(split, end));
            }
            if self.running.len() > 1 {
                self.running.wake();
            }
            let (split, end, stepped) = self.running.pop()?;
            self.ahead = self.most_ahead.min(2 * self.ahead);
            let batch = match stepped {
                Ok(Stepped::Batch(batch)) => Some(batch.truncated(self.left)),
                Ok(_) => None,
                Err(error) => Some(Err(error)),
            };
            self.left = batch.as_ref().map_or(self.left, |batch| {
                batch.as_ref().map_or(0, |batch| self.left - batch.rows)
            });
            if split.rows_left() > 0 {
                self.running.push_front(self.job(split, end));
            } else if let Some(cache) = &self.reads.cache {
                cache.forget_before(end);
            }
            if let Some(batch) = batch {
                return Some(batch.map_err(self.reads.file.named()));
            }
        }
        None
    }
}
