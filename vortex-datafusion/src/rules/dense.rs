//! Grouping in an array that has a place for every possible key.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};
use futures::TryStreamExt;
use vortex_array::{Context, MAX_DECODED_BYTES};

use super::partial::{Stage, States, batch_of, replaced};
use super::{Plan, bounds};
use crate::kernels::{DenseGroups, DenseKey};
use crate::{VortexOptions, arithmetic, budget, engine_error};

/// An array this small costs nothing, however few rows come.
const FREE_PLACES: usize = 4096;

#[derive(Debug)]
struct Dense(Vec<DenseKey>, States);

/// The keys, if the grouping is one that an array does better.
pub fn keys(plan: &AggregateExec) -> Option<Vec<DenseKey>> {
    let is_hashed = plan.group_expr().is_single()
        && !plan.group_expr().is_empty()
        && *plan.input_order_mode() == InputOrderMode::Linear;
    States::of(plan).filter(|_| is_hashed)?;
    let keys = plan
        .group_expr()
        .expr()
        .iter()
        .map(|(key, _)| bounds::narrowing(key, plan.input()).map(DenseKey::Range));
    let keys = keys.collect::<Option<Vec<_>>>()?;
    (DenseGroups::places(&keys)? <= FREE_PLACES.max(bounds::estimated_rows(plan.input()) / 2))
        .then_some(keys)
}

pub fn rewrite(plan: &Plan, _: &VortexOptions) -> Result<Option<Plan>> {
    let Some(plan) = plan.downcast_ref::<AggregateExec>() else {
        return Ok(None);
    };
    keys(plan)
        .zip(States::of(plan))
        .map(|(keys, states)| replaced(plan, Arc::new(Dense(keys, states))))
        .transpose()
}

impl Stage for Dense {
    fn name(&self) -> &'static str {
        "DenseGroupingExec"
    }

    fn execute(
        &self,
        original: &Arc<AggregateExec>,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (Self(keys, States { inputs, reductions }), input_schema) =
            (self, original.input().schema());
        let types = inputs
            .iter()
            .map(|input| input.data_type(&input_schema))
            .collect::<Result<Vec<_>>>()?;
        let cx = Context::new(
            Some(budget::budget(self.name(), context.memory_pool())),
            MAX_DECODED_BYTES,
        );
        let Ok(mut groups) = DenseGroups::new(keys.clone(), &types, reductions, cx) else {
            return original.execute(partition, context);
        };
        let (keys, inputs, schema) = (
            original.group_expr().input_exprs(),
            inputs.clone(),
            original.schema(),
        );
        let (batch_size, mut batches) = (
            context.session_config().batch_size(),
            original.input().execute(partition, context)?,
        );
        let result = async move {
            while let Some(batch) = batches.try_next().await? {
                let evaluate = |exprs: &[Arc<dyn PhysicalExpr>]| {
                    exprs
                        .iter()
                        .map(|expr| arithmetic::evaluate(expr, &batch))
                        .collect::<Result<Vec<_>>>()
                };
                groups
                    .update(&evaluate(&keys)?, &evaluate(&inputs)?)
                    .map_err(engine_error)?;
            }
            let all = batch_of(schema, groups.finish().map_err(engine_error)?)?;
            let starts = (0..all.num_rows()).step_by(batch_size);
            Result::<_>::Ok(futures::stream::iter(starts.map(move |start| {
                Ok(all.slice(start, batch_size.min(all.num_rows() - start)))
            })))
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            original.schema(),
            futures::stream::once(result).try_flatten(),
        )))
    }
}
