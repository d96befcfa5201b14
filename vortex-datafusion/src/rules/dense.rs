//! Grouping in an array that has a place for every possible key.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::metrics::Count;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};
use futures::{Stream, TryStreamExt};
use vortex_array::{Context, MAX_DECODED_BYTES};

use super::bounds;
use super::partial::{FirstStage, PartialStates, batch_of, replaced};
use crate::arithmetic::evaluate_all;
use crate::budget::budget;
use crate::kernels::{DenseGroups, DenseKey};
use crate::options::VortexOptions;
use crate::util::{PlanRef, engine_error};

/// An array this small costs nothing, however few rows come.
const FREE_PLACES: usize = 4096;
/// A larger array is worth filling and reading only if this many rows come for each place.
const MIN_ROWS_PER_PLACE: usize = 2;

#[derive(Debug)]
struct DenseStage {
    keys: Vec<DenseKey>,
    states: PartialStates,
}

pub fn rewrite(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    if let Some(plan) = plan.downcast_ref::<AggregateExec>()
        && let Some(keys) = keys(plan)
        && let Some(states) = PartialStates::of(plan)
    {
        return Ok(Some(replaced(plan, Arc::new(DenseStage { keys, states }))?));
    }
    Ok(None)
}

/// The keys, if the grouping is one that an array does better.
pub fn keys(plan: &AggregateExec) -> Option<Vec<DenseKey>> {
    let grouping = plan.group_expr();
    let is_hashed = grouping.is_single()
        && !grouping.is_empty()
        && *plan.input_order_mode() == InputOrderMode::Linear;
    if !is_hashed || PartialStates::of(plan).is_none() {
        return None;
    }
    let mut keys = Vec::new();
    for (key, _) in grouping.expr() {
        keys.push(DenseKey::Range(bounds::of_expr(key, plan.input())?));
    }
    let places = DenseGroups::places(&keys)?;
    let affordable = FREE_PLACES.max(bounds::estimated_rows(plan.input()) / MIN_ROWS_PER_PLACE);
    (places <= affordable).then_some(keys)
}

impl FirstStage for DenseStage {
    fn name(&self) -> &'static str {
        "DenseGroupingExec"
    }

    fn counter_name(&self) -> &'static str {
        "dense_rows_aggregated"
    }

    fn execute(
        &self,
        original: &Arc<AggregateExec>,
        partition: usize,
        context: Arc<TaskContext>,
        aggregated_rows: Count,
    ) -> Result<SendableRecordBatchStream> {
        let inputs = self.states.inputs.clone();
        let cx = Context::new(
            Some(budget(self.name(), context.memory_pool())),
            MAX_DECODED_BYTES,
        );
        let Ok(mut groups) = self.states.dense_groups(self.keys.clone(), cx) else {
            // The pool has no room for the arrays, or they cannot hold some type. The engine's operator can spill.
            return original.execute(partition, context);
        };

        let keys = original.group_expr().input_exprs();
        let schema = original.schema();
        let batch_size = context.session_config().batch_size();
        let mut batches = original.input().execute(partition, context)?;
        let grouping = async move {
            while let Some(batch) = batches.try_next().await? {
                let keys = evaluate_all(&keys, &batch)?;
                let inputs = evaluate_all(&inputs, &batch)?;
                groups.update(&keys, &inputs).map_err(engine_error)?;
                aggregated_rows.add(batch.num_rows());
            }
            let columns = groups.finish().map_err(engine_error)?;
            batch_of(schema, columns).map(|all| in_slices(all, batch_size))
        };
        let output = futures::stream::once(grouping).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            original.schema(),
            output,
        )))
    }
}

fn in_slices(batch: RecordBatch, slice_rows: usize) -> impl Stream<Item = Result<RecordBatch>> {
    let rows = batch.num_rows();
    let starts = (0..rows).step_by(slice_rows);
    futures::stream::iter(
        starts.map(move |start| Ok(batch.slice(start, slice_rows.min(rows - start)))),
    )
}
