//! Running the engine's own plan on inputs that have been read in part. No input runs twice.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, internal_datafusion_err};
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::SpillMetrics;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, SpillManager,
    StatisticsArgs, StatisticsContext, execute_stream,
};
use futures::stream::BoxStream;
use futures::{StreamExt, stream};

use super::inputs::{Input, Inputs};
use super::joined::with_inputs;
use crate::util::{EngineExpr, PlanRef};

/// The engine has about as much on the way between its operators, without reserving it.
const MAX_UNRESERVED_BYTES: usize = 1 << 20;

/// Optimizes `original` for what `inputs` have read and have yet to read, and starts it.
pub fn run(
    original: &PlanRef,
    inputs: Inputs,
    spills: &SpillMetrics,
    context: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    // The engine's plan may need all of a limited pool. So the rows that were read leave it, for the disk.
    let is_limited = !matches!(context.memory_pool().memory_limit(), MemoryLimit::Infinite);
    let must_spill = is_limited && inputs.counter.memory_usage() > MAX_UNRESERVED_BYTES;
    let [left, right] = inputs.sides.map(|input| {
        let disk = must_spill
            .then(|| SpillManager::new(context.runtime_env(), spills.clone(), input.plan.schema()));
        replay(input, disk)
    });
    inputs.memory.free();

    let mut plan = with_inputs(original, [left?, right?])?;
    for rule in PhysicalOptimizer::new().rules {
        plan = rule.optimize(plan, context.session_config().options())?;
    }
    execute_stream(plan, context)
}

fn replay(input: Input, disk: Option<SpillManager>) -> Result<PlanRef> {
    // By the same estimates, the join chooses the same side for its table as it would have without us.
    let mut statistics = estimates(&input.plan)?;
    if statistics.num_rows == Precision::Absent {
        statistics.num_rows = Precision::Inexact(input.rows);
    }
    let read = match disk.and_then(|disk| spilled(&input.batches, &disk)) {
        Some(from_disk) => from_disk.boxed(),
        None => stream::iter(input.batches).map(Ok).boxed(),
    };
    Ok(Arc::new(ReplayExec {
        batches: Mutex::new(Some(read.chain(input.rest).boxed())),
        statistics: Arc::new(statistics),
        properties: one_partition(input.plan.schema(), EmissionType::Incremental),
    }))
}

/// `None` if there is no disk, or no room on it. The engine's plan may well do without.
fn spilled(batches: &[RecordBatch], disk: &SpillManager) -> Option<SendableRecordBatchStream> {
    let written = disk.spill_record_batch_and_finish(batches, "handing a fold to the engine");
    disk.read_spill_as_stream_unbuffered(written.ok()??, None)
        .ok()
}

/// The statistics of `plan`, none of which is to be relied on.
pub fn estimates(plan: &PlanRef) -> Result<Statistics> {
    let statistics = StatisticsContext::new().compute(&**plan, &StatisticsArgs::new())?;
    Ok(Arc::unwrap_or_clone(statistics).to_inexact())
}

pub fn one_partition(schema: SchemaRef, emission: EmissionType) -> Arc<PlanProperties> {
    Arc::new(PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(1),
        emission,
        Boundedness::Bounded,
    ))
}

/// A stream that has begun, as an operator.
struct ReplayExec {
    batches: Mutex<Option<BoxStream<'static, Result<RecordBatch>>>>,
    statistics: Arc<Statistics>,
    properties: Arc<PlanProperties>,
}

impl fmt::Debug for ReplayExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for ReplayExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for ReplayExec {
    fn name(&self) -> &str {
        "ReplayExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&PlanRef> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&EngineExpr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<PlanRef>) -> Result<PlanRef> {
        Ok(self)
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(self.statistics.clone())
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let mut batches = self.batches.lock().unwrap_or_else(PoisonError::into_inner);
        let batches = batches
            .take()
            .ok_or_else(|| internal_datafusion_err!("a fold's input is replayed only once"))?;
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}
