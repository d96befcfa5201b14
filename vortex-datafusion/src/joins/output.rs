//! Doing a partition's work, and giving its rows in batches of a good size.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::coalesce::{LimitedBatchCoalescer, PushBatchStatus};
use datafusion::physical_plan::metrics::BaselineMetrics;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::TryStreamExt;
use futures::stream::BoxStream;

use super::build::BuildSide;
use super::probe::{Probe, build_rows_alone};

/// What a strategy asks for.
pub enum Work {
    Probe(Arc<BuildSide>, RecordBatch),
    /// No more probe rows will come for these build rows, in any partition.
    Finish(Arc<BuildSide>),
}

pub type WorkStream = BoxStream<'static, Result<Work>>;

enum Job {
    Probing(Probe),
    Finishing {
        build: Arc<BuildSide>,
        rows: Vec<u32>,
        given: usize,
    },
}

impl Job {
    fn start(work: Work) -> Result<Self> {
        Ok(match work {
            Work::Probe(build, batch) => Self::Probing(Probe::new(build, batch)?),
            Work::Finish(build) => Self::Finishing {
                rows: build.last_rows(),
                build,
                given: 0,
            },
        })
    }

    fn is_done(&self) -> bool {
        match self {
            Self::Probing(probe) => probe.is_done(),
            Self::Finishing { rows, given, .. } => *given == rows.len(),
        }
    }

    fn step(&mut self, batch_size: usize) -> Result<Option<RecordBatch>> {
        match self {
            Self::Probing(probe) => probe.step(batch_size),
            Self::Finishing { build, rows, given } => {
                let next = &rows[*given..rows.len().min(*given + batch_size)];
                *given += next.len();
                build_rows_alone(build, next).map(Some)
            }
        }
    }
}

pub struct Output {
    /// There is none after the end, or once enough rows have been given.
    work: Option<WorkStream>,
    job: Option<Job>,
    batches: LimitedBatchCoalescer,
    batch_size: usize,
    metrics: BaselineMetrics,
}

impl Output {
    /// The rows that `work` makes, up to `limit`.
    pub fn stream(
        work: WorkStream,
        schema: SchemaRef,
        batch_size: usize,
        limit: Option<usize>,
        metrics: BaselineMetrics,
    ) -> SendableRecordBatchStream {
        let output = Self {
            work: Some(work),
            job: None,
            // Gathering rows into full batches would copy their strings, so only small ones are joined.
            batches: LimitedBatchCoalescer::new(schema.clone(), batch_size.div_ceil(4), limit),
            batch_size,
            metrics,
        };
        let batches = futures::stream::try_unfold(output, |mut output| async {
            Ok(output.next().await?.map(|batch| (batch, output)))
        });
        Box::pin(RecordBatchStreamAdapter::new(schema, batches))
    }

    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.batches.next_completed_batch() {
                self.metrics.record_output(batch.num_rows());
                return Ok(Some(batch));
            }
            let Some(work) = &mut self.work else {
                return Ok(None);
            };
            if self.job.as_ref().is_some_and(|job| !job.is_done()) {
                self.step()?;
                // A filter may drop pair after pair, and the query must still be able to stop.
                tokio::task::coop::consume_budget().await;
                continue;
            }
            self.job = None;
            match work.try_next().await? {
                Some(work) => {
                    let _timer = self.metrics.elapsed_compute().timer();
                    self.job = Some(Job::start(work)?);
                }
                None => self.end()?,
            }
        }
    }

    fn step(&mut self) -> Result<()> {
        let time = self.metrics.elapsed_compute().clone();
        let _timer = time.timer();
        if let Some(job) = &mut self.job
            && let Some(batch) = job.step(self.batch_size)?
            && self.batches.push_batch(batch)? == PushBatchStatus::LimitReached
        {
            self.end()?;
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        self.work = None;
        self.job = None;
        self.batches.finish()
    }
}
