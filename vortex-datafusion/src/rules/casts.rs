//! Under a cast that reorders values, a scan keeps its bounds and its order to itself.
//!
//! The engine takes the cast of a column's minimum for the minimum of the cast, whatever the types. It also takes every
//! cast between temporal types to keep the order, even that of a timestamp to its time of day.

use datafusion::arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::physical_plan::{FileScanConfig, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_expr::expressions::CastExpr;

use crate::casts::keeps_order;
use crate::options::VortexOptions;
use crate::source::VortexSource;
use crate::util::{EngineExpr, PlanRef};

/// What the engine would get wrong. Each includes the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Misleading {
    Nothing,
    Bounds,
    BoundsAndOrder,
}

pub fn rewrite(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    let misleading = misleading_under(plan)?;
    if misleading == Misleading::Nothing {
        return Ok(None);
    }
    let rewritten = plan
        .clone()
        .transform_down(|node| match VortexSource::of(&*node) {
            Some((config, _)) => Ok(Transformed::yes(scan_without(config, misleading))),
            None => Ok(Transformed::no(node)),
        })?;
    Ok(rewritten.transformed.then_some(rewritten.data))
}

/// The worst of the casts in an operator's own expressions.
fn misleading_under(plan: &PlanRef) -> Result<Misleading> {
    let mut worst = Misleading::Nothing;
    // A join does not say which side an expression is of, so each is tried.
    for input in plan.children() {
        let schema = input.schema();
        plan.apply_expressions(&mut |root| {
            root.apply(|expr| {
                worst = worst.max(misleading_through(expr, &schema));
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
    }
    Ok(worst)
}

fn misleading_through(expr: &EngineExpr, schema: &Schema) -> Misleading {
    let Some(cast) = expr.downcast_ref::<CastExpr>() else {
        return Misleading::Nothing;
    };
    let to = cast.cast_type();
    match cast.expr().data_type(schema) {
        Ok(from) if keeps_order(&from, to) => Misleading::Nothing,
        Ok(from) if from.is_temporal() && to.is_temporal() => Misleading::BoundsAndOrder,
        _ => Misleading::Bounds,
    }
}

fn scan_without(config: &FileScanConfig, misleading: Misleading) -> PlanRef {
    // Inexact bounds still serve estimates, but never stand in for an answer.
    let mut statistics = config.statistics();
    for column in &mut statistics.column_statistics {
        column.min_value = column.min_value.clone().to_inexact();
        column.max_value = column.max_value.clone().to_inexact();
    }
    let mut builder = FileScanConfigBuilder::from(config.clone()).with_statistics(statistics);
    if misleading == Misleading::BoundsAndOrder {
        builder = builder.with_output_ordering(Vec::new());
    }
    DataSourceExec::from_data_source(builder.build())
}
