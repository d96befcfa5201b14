//! Keeping the engine from two conclusions about joins that give wrong answers.
//!
//! - It moves a filter down a plan by the names of its columns, though both sides of a join may have the same name.
//! - It takes a column that is constant on one side of an outer join for constant above it, where it may also be null.

mod operator;

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::{JoinType, Result};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use itertools::Itertools;

pub use self::operator::{Guard, GuardExec};
use crate::options::VortexOptions;
use crate::util::{EngineExpr, PlanRef};

/// Hides the constants of the sides to which an outer join adds nulls.
pub fn hide_constants(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    let gets_nulls = match join_type(plan) {
        Some(JoinType::Left) => [false, true],
        Some(JoinType::Right) => [true, false],
        Some(JoinType::Full) => [true, true],
        _ => return Ok(None),
    };
    with_guards(plan, |position, side| {
        let has_constants = !side.equivalence_properties().constants().is_empty();
        (gets_nulls[position] && has_constants).then_some(Guard::Constants)
    })
}

fn join_type(plan: &PlanRef) -> Option<JoinType> {
    if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        Some(join.join_type)
    } else if let Some(join) = plan.downcast_ref::<SortMergeJoinExec>() {
        Some(join.join_type)
    } else {
        Some(*plan.downcast_ref::<NestedLoopJoinExec>()?.join_type())
    }
}

/// Closes to filters those columns of an operator's inputs that could be taken for others.
pub fn close_namesakes(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    with_guards(plan, |position, input| {
        let schema = input.schema();
        let names = schema.fields().iter().map(|field| field.name());
        let mut closed: HashSet<String> = names.duplicates().cloned().collect();
        closed.extend(namesakes_of_keys(plan, position));
        (!closed.is_empty()).then_some(Guard::Names(closed))
    })
}

/// A filter on a semi join's key also goes to the side that gives no rows, as if its key had the same name.
fn namesakes_of_keys(plan: &PlanRef, side: usize) -> Vec<String> {
    let Some(join) = plan.downcast_ref::<HashJoinExec>() else {
        return Vec::new();
    };
    let name = |key: &EngineExpr| Some(key.downcast_ref::<Column>()?.name().to_owned());
    let mut namesakes = Vec::new();
    for (left, right) in &join.on {
        let (given, other) = match (join.join_type, side) {
            (JoinType::LeftSemi, 1) => (name(left), name(right)),
            (JoinType::RightSemi, 0) => (name(right), name(left)),
            _ => continue,
        };
        namesakes.extend(given.filter(|given| Some(given) != other.as_ref()));
    }
    namesakes
}

/// Undoes [`close_namesakes`], once the filters have moved.
pub fn open_namesakes(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    let guarded = plan.downcast_ref::<GuardExec>();
    let guarded = guarded.filter(|guarded| matches!(guarded.guard, Guard::Names(_)));
    Ok(guarded.map(|guarded| guarded.input.clone()))
}

/// `plan` with the guard, if any, that `guard_of` gives for each input and its position.
fn with_guards(
    plan: &PlanRef,
    guard_of: impl Fn(usize, &PlanRef) -> Option<Guard>,
) -> Result<Option<PlanRef>> {
    let mut inputs: Vec<PlanRef> = plan.children().into_iter().cloned().collect();
    let mut is_changed = false;
    for (position, input) in inputs.iter_mut().enumerate() {
        if let Some(guard) = guard_of(position, input) {
            *input = Arc::new(GuardExec::new(input.clone(), guard));
            is_changed = true;
        }
    }
    is_changed
        .then(|| replace_children_if_necessary(plan.clone(), inputs))
        .transpose()
}
