//! Following a column down a plan to the files that prove its bounds. The engine's own statistics are estimates.

use std::sync::Arc;

use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{StatisticsArgs, StatisticsContext};

use super::Plan;
use super::narrow_expr::Resized;
use crate::kernels::Narrowing;
use crate::source::VortexSource;

fn with_columns(
    expr: &Arc<dyn PhysicalExpr>,
    column: impl FnOnce(usize) -> Option<Narrowing>,
) -> Option<Narrowing> {
    match expr.downcast_ref::<Resized>() {
        Some(resized) => resized.bounds(),
        None => column(expr.downcast_ref::<Column>()?.index()),
    }
}

/// How `expr` on the rows of `plan` can be narrowed.
pub fn narrowing(expr: &Arc<dyn PhysicalExpr>, plan: &Plan) -> Option<Narrowing> {
    with_columns(expr, |index| of_column(index, plan))
}

pub fn of_column(index: usize, plan: &Plan) -> Option<Narrowing> {
    if let Some((_, source)) = VortexSource::of(&**plan) {
        with_columns(&source.projection.as_ref().get(index)?.expr, |index| {
            source.narrowings.get(index)?.clone()
        })
    } else if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        narrowing(&projection.expr().get(index)?.expr, projection.input())
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        of_column(
            filter
                .projection()
                .as_ref()
                .map_or(index, |kept| kept[index]),
            filter.input(),
        )
    } else if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        narrowing(
            &aggregate.group_expr().expr().get(index)?.0,
            aggregate.input(),
        )
    } else if plan.is::<RepartitionExec>()
        || plan.is::<CoalescePartitionsExec>()
        || plan.is::<CooperativeExec>()
    {
        of_column(index, plan.children()[0])
    } else {
        None
    }
}

/// About how many rows `plan` gives, or 0 if nothing is known.
pub fn estimated_rows(plan: &Plan) -> usize {
    let statistics = StatisticsContext::new().compute(&**plan, &StatisticsArgs::new());
    statistics
        .ok()
        .and_then(|it| it.num_rows.get_value().copied())
        .unwrap_or(0)
}
