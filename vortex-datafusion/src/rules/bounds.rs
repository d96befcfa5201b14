//! Following a column down a plan to the files that prove its bounds. The engine's own statistics are estimates.

use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::{StatisticsArgs, StatisticsContext};

use super::code_expr::Coded;
use super::lineage::origin;
use super::narrow_expr::Resized;
use super::received::ReceivedExec;
use crate::kernels::Narrowing;
use crate::source::VortexSource;
use crate::util::{EngineExpr, PlanRef};

/// How `expr` on the rows of `plan` can be narrowed.
pub fn of_expr(expr: &EngineExpr, plan: &PlanRef) -> Option<Narrowing> {
    match expr.downcast_ref::<Column>() {
        Some(column) => of_column(column.index(), plan),
        None => of_narrowed(expr),
    }
}

/// How a column of `plan` can be narrowed. Only operators that pass values on unchanged are seen through.
pub fn of_column(index: usize, plan: &PlanRef) -> Option<Narrowing> {
    if let Some((_, source)) = VortexSource::of(&**plan) {
        return of_scanned_column(index, source);
    }
    if let Some(received) = plan.downcast_ref::<ReceivedExec>() {
        return received.narrowing(index);
    }
    let origin = origin(plan, index)?;
    of_expr(&origin.expr, plan.children()[origin.child])
}

fn of_scanned_column(index: usize, source: &VortexSource) -> Option<Narrowing> {
    let expr = &source.projection.as_ref().get(index)?.expr;
    match expr.downcast_ref::<Column>() {
        Some(stored) => source.narrowings.get(stored.index())?.clone(),
        None => of_narrowed(expr),
    }
}

/// The bounds of what one of our own rules has made narrow.
fn of_narrowed(expr: &EngineExpr) -> Option<Narrowing> {
    match expr.downcast_ref::<Coded>() {
        Some(coded) => coded.bounds(),
        None => Resized::bounds_of(expr),
    }
}

/// About how many rows `plan` gives, or 0 if nothing is known.
pub fn estimated_rows(plan: &PlanRef) -> usize {
    match StatisticsContext::new().compute(&**plan, &StatisticsArgs::new()) {
        Ok(statistics) => statistics.num_rows.get_value().copied().unwrap_or(0),
        Err(_) => 0,
    }
}
