//! Bringing the keys of a join's build side to the scans that give its probe side's keys.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::union::UnionExec;

use super::lineage::{self, origin};
use crate::casts::keeps_values;
use crate::joins::KeyFilter;
use crate::source::VortexSource;
use crate::util::{EngineExpr, PlanRef, with_child};

/// The number of the dynamic filter by which the engine's `join` would send its keys to scans.
pub fn engine_filter_of(join: &HashJoinExec) -> Option<u64> {
    join.dynamic_expressions_produced().first()?.expression_id()
}

/// A filter on its way down a plan.
pub struct Delivery<'a> {
    pub filter: &'a Arc<KeyFilter>,
    /// The number of the engine's own filter for that join, which ours makes needless.
    pub replaces: Option<u64>,
}

impl Delivery<'_> {
    /// `plan` with the filter in the scan that gives `key`, if there is one.
    ///
    /// The plan then lacks some rows whose key is not among the filter's values, and is otherwise the same.
    pub fn to_scan_of(&self, key: &EngineExpr, plan: &PlanRef) -> Result<Option<PlanRef>> {
        let Some(index) = column_within_casts(key, &plan.schema()) else {
            return Ok(None);
        };
        // Under a limit, a row that is dropped would let another one in.
        if has_limit(plan) {
            return Ok(None);
        }
        if VortexSource::of(&**plan).is_some() {
            return Ok(self.to_scan(index, plan));
        }
        if plan.is::<UnionExec>() {
            return self.to_each_child(index, plan);
        }
        let Some(origin) = origin(plan, index).filter(|origin| !origin.adds_nulls) else {
            return Ok(None);
        };
        let child = self.to_scan_of(&origin.expr, plan.children()[origin.child])?;
        child
            .map(|child| with_child(plan, origin.child, child))
            .transpose()
    }

    fn to_each_child(&self, index: usize, union: &PlanRef) -> Result<Option<PlanRef>> {
        let mut changed = None;
        for (position, child) in union.children().into_iter().enumerate() {
            let key = lineage::column(&child.schema(), index);
            if let Some(child) = self.to_scan_of(&key, child)? {
                let so_far = changed.as_ref().unwrap_or(union);
                changed = Some(with_child(so_far, position, child)?);
            }
        }
        Ok(changed)
    }

    fn to_scan(&self, index: usize, scan: &PlanRef) -> Option<PlanRef> {
        let (config, source) = VortexSource::of(&**scan)?;
        let expr = &source.projection.as_ref()[index].expr;
        let column = column_within_casts(expr, source.schema.table_schema())?;
        let mut source = source.without_hint(self.replaces);
        source.key_filters.push((column, self.filter.clone()));
        Some(source.in_scan(config))
    }
}

fn has_limit(plan: &PlanRef) -> bool {
    let aggregate = plan.downcast_ref::<AggregateExec>();
    plan.fetch().is_some() || aggregate.is_some_and(|plan| plan.limit_options().is_some())
}

/// The position of the column whose integers `expr` gives, perhaps in a wider type. Dates and times count as those.
pub fn column_within_casts(expr: &EngineExpr, schema: &Schema) -> Option<usize> {
    let Some(cast) = expr.downcast_ref::<CastExpr>() else {
        let index = expr.downcast_ref::<Column>()?.index();
        let data_type = schema.field(index).data_type();
        return (data_type.is_integer() || data_type.is_temporal()).then_some(index);
    };
    let from = cast.expr().data_type(schema).ok()?;
    let to = cast.cast_type();
    if from.is_integer() && to.is_integer() && keeps_values(&from, to) {
        return column_within_casts(cast.expr(), schema);
    }
    None
}
