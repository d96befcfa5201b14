//! Which columns the operators under a top-k pass on without looking at them.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{JoinSide, Result};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::joins::utils::ColumnIndex;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;

use crate::joins::join_outputs;
use crate::util::{EngineExpr, PlanRef};

/// For each column of an operator: its position in the top-k's result, if nothing needs it on the way there.
pub type Carried = [Option<usize>];

#[derive(Clone, Copy)]
struct InputColumn {
    input: usize,
    index: usize,
}

/// What an operator does with the columns of its inputs.
#[derive(Default)]
struct Flow {
    /// For each of its own, the one that it is a copy of.
    copies: Vec<Option<InputColumn>>,
    /// Those whose values it looks at.
    needed: Vec<InputColumn>,
}

/// What each input of `plan` has that is only carried, if `plan` is an operator that we know.
pub fn of_inputs(plan: &PlanRef, carried: &Carried) -> Result<Option<Vec<Vec<Option<usize>>>>> {
    let Some(Flow { copies, mut needed }) = Flow::of(plan)? else {
        return Ok(None);
    };
    let mut inputs = Vec::new();
    for input in plan.children() {
        inputs.push(vec![None; input.schema().fields().len()]);
    }
    for (&source, &position) in copies.iter().zip(carried) {
        let Some(source) = source else { continue };
        let slot = &mut inputs[source.input][source.index];
        // A column is fetched into one place, so one that has two copies stays.
        if position.is_none() || slot.is_some() {
            needed.push(source);
        }
        *slot = position;
    }
    for column in needed {
        inputs[column.input][column.index] = None;
    }
    Ok(Some(inputs))
}

/// `plan` on inputs in which some carried columns have other types.
pub fn with_inputs(plan: &PlanRef, mut inputs: Vec<PlanRef>) -> Result<PlanRef> {
    // A projection would keep its old schema.
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>()
        && !Arc::ptr_eq(projection.input(), &inputs[0])
    {
        let columns = projection.expr().to_vec();
        return Ok(Arc::new(ProjectionExec::try_new(
            columns,
            inputs.remove(0),
        )?));
    }
    replace_children_if_necessary(plan.clone(), inputs)
}

impl Flow {
    fn of(plan: &PlanRef) -> Result<Option<Self>> {
        if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            return Ok(Some(Self::of_projection(projection)));
        }
        if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
            return Ok(Some(Self::of_join(join)));
        }
        if !only_moves_rows(plan) {
            return Ok(None);
        }
        let mut flow = Self::default();
        for index in 0..plan.children()[0].schema().fields().len() {
            flow.copies.push(Some(InputColumn { input: 0, index }));
        }
        if let Some(filter) = plan.downcast_ref::<FilterExec>() {
            flow.project(filter.projection().as_deref());
        }
        plan.apply_expressions(&mut |expr| {
            flow.need(0, expr);
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(Some(flow))
    }

    fn of_projection(projection: &ProjectionExec) -> Self {
        let mut flow = Self::default();
        for output in projection.expr() {
            let copied = output.expr.downcast_ref::<Column>().map(Column::index);
            if copied.is_none() {
                flow.need(0, &output.expr);
            }
            flow.copies
                .push(copied.map(|index| InputColumn { input: 0, index }));
        }
        flow
    }

    fn of_join(join: &HashJoinExec) -> Self {
        let mut flow = Self {
            copies: join_outputs(join).iter().map(joined_column).collect(),
            needed: Vec::new(),
        };
        for (left, right) in &join.on {
            flow.need(0, left);
            flow.need(1, right);
        }
        if let Some(filter) = &join.filter {
            let columns = filter.column_indices().iter();
            flow.needed.extend(columns.filter_map(joined_column));
        }
        flow
    }

    fn project(&mut self, kept: Option<&[usize]>) {
        if let Some(kept) = kept {
            self.copies = kept.iter().map(|&index| self.copies[index]).collect();
        }
    }

    fn need(&mut self, input: usize, expr: &EngineExpr) {
        for column in collect_columns(expr) {
            let index = column.index();
            self.needed.push(InputColumn { input, index });
        }
    }
}

fn joined_column(column: &ColumnIndex) -> Option<InputColumn> {
    let input = match column.side {
        JoinSide::Left => 0,
        JoinSide::Right => 1,
        JoinSide::None => return None,
    };
    let index = column.index;
    Some(InputColumn { input, index })
}

/// Whether it drops, orders or shares out the rows of one input, by nothing but its expressions.
fn only_moves_rows(plan: &PlanRef) -> bool {
    plan.is::<FilterExec>()
        || plan.is::<SortExec>()
        || plan.is::<SortPreservingMergeExec>()
        || plan.is::<GlobalLimitExec>()
        || plan.is::<LocalLimitExec>()
        || plan.is::<RepartitionExec>()
        || plan.is::<CoalescePartitionsExec>()
        || plan.is::<CooperativeExec>()
}
