//! Holding a whole build side, for one partition of the probe side or for all of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};

use super::build::{BuildMetrics, BuildRows, BuildSide};
use super::key_filter::KeyFilter;
use super::output::{Work, WorkStream};
use super::shape::JoinShape;
use crate::util::PlanRef;

/// A build side that is read by whichever of its partitions of the probe side asks first.
#[derive(Clone)]
pub struct WholeBuild {
    side: Shared<BoxFuture<'static, Result<Arc<BuildSide>, Arc<DataFusionError>>>>,
    /// The partitions that have yet to end. The last one gives the build rows.
    probing: Arc<AtomicUsize>,
}

/// What makes a [`WholeBuild`].
pub struct BuildInput {
    pub shape: Arc<JoinShape>,
    pub batches: SendableRecordBatchStream,
    /// Each with the position of its key.
    pub key_filters: Vec<(usize, Arc<KeyFilter>)>,
    pub reservation: MemoryReservation,
    pub metrics: BuildMetrics,
}

impl BuildInput {
    async fn read(mut self) -> Result<Arc<BuildSide>> {
        let mut rows = BuildRows::new(self.reservation);
        while let Some(batch) = self.batches.try_next().await? {
            rows.push(batch)?;
        }
        let side = rows.index(self.shape, &self.key_filters, &self.metrics)?;
        Ok(Arc::new(side))
    }
}

impl WholeBuild {
    pub fn new(input: BuildInput, partitions: usize) -> Self {
        Self {
            side: input.read().map_err(Arc::new).boxed().shared(),
            probing: Arc::new(AtomicUsize::new(partitions)),
        }
    }

    /// The work for one partition of `probe`, which starts only when its scans' filters have been set.
    pub fn work(self, probe: PlanRef, partition: usize, context: Arc<TaskContext>) -> WorkStream {
        let started = async move {
            let build = self.side.await.map_err(DataFusionError::Shared)?;
            let batches = probe.execute(partition, context)?;
            if build.batch.num_rows() == 0 && !build.shape.keeps_lone_probe_rows() {
                return Ok::<_, DataFusionError>(stream::empty().boxed());
            }
            let probed = build.clone();
            let probes = batches.map_ok(move |batch| Work::Probe(probed.clone(), batch));
            let finish = stream::once(async move {
                // This also lets the last partition see which rows the others found partners for.
                let is_last = self.probing.fetch_sub(1, Ordering::AcqRel) == 1;
                let has_more = is_last && build.shape.ends_with_build_rows();
                stream::iter(has_more.then(|| Ok(Work::Finish(build))))
            });
            Ok(probes.chain(finish.flatten()).boxed())
        };
        started.try_flatten_stream().boxed()
    }
}
