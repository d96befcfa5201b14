//! Where an operator's columns come from.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::{JoinSide, JoinType};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::joins::utils::ColumnIndex;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;

use super::guards::GuardExec;
use crate::files::{planned_dataset, stored_rows};
use crate::joins::{KeyJoinExec, join_outputs};
use crate::source::VortexSource;
use crate::util::{EngineExpr, PlanRef};

/// A column as an expression on the rows of one child.
pub struct Origin {
    /// The position of that child.
    pub child: usize,
    pub expr: EngineExpr,
    /// Whether the operator also puts nulls of its own in the column, as an outer join or a rollup does.
    pub adds_nulls: bool,
}

pub fn column(schema: &Schema, index: usize) -> EngineExpr {
    Arc::new(Column::new(schema.field(index).name(), index))
}

/// The origin of the column at `index`, if `plan` is an operator that we know.
pub fn origin(plan: &PlanRef, index: usize) -> Option<Origin> {
    let in_only_child = |expr| Origin {
        child: 0,
        expr,
        adds_nulls: false,
    };
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        Some(in_only_child(projection.expr().get(index)?.expr.clone()))
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        let index = filter
            .projection()
            .as_ref()
            .map_or(index, |kept| kept[index]);
        Some(in_only_child(column(&filter.input().schema(), index)))
    } else if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        // The keys are an aggregate's first columns.
        let (key, _) = aggregate.group_expr().expr().get(index)?;
        Some(Origin {
            adds_nulls: !aggregate.group_expr().is_single(),
            ..in_only_child(key.clone())
        })
    } else if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        in_join(plan, join.join_type, &join_outputs(join)[index])
    } else if let Some(join) = plan.downcast_ref::<KeyJoinExec>() {
        in_join(plan, join.shape().kind, &join.shape().outputs[index])
    } else if plan.is::<RepartitionExec>()
        || plan.is::<CoalescePartitionsExec>()
        || plan.is::<CooperativeExec>()
        || plan.is::<GuardExec>()
    {
        Some(in_only_child(column(&plan.schema(), index)))
    } else {
        None
    }
}

fn in_join(join: &PlanRef, kind: JoinType, output: &ColumnIndex) -> Option<Origin> {
    let (child, adds_nulls) = match output.side {
        JoinSide::Left => (0, matches!(kind, JoinType::Right | JoinType::Full)),
        JoinSide::Right => (1, matches!(kind, JoinType::Left | JoinType::Full)),
        JoinSide::None => return None,
    };
    Some(Origin {
        child,
        expr: column(&join.children()[child].schema(), output.index),
        adds_nulls,
    })
}

/// The rows in the files of `scan`, if it is one of ours that was planned in this process.
pub fn scanned_rows(scan: &PlanRef) -> Option<usize> {
    let (config, _) = VortexSource::of(&**scan)?;
    planned_dataset(config).map(stored_rows)
}
