//! The rows that an aggregation reads, in the engine's first plan: a join under any projections and filters.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinSide, JoinType, NullEquality, Result};
use datafusion::physical_expr::expressions::{CastExpr, Column, LambdaExpr};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::execution_plan::{ChildrenPropertiesMode, ReplaceChildrenOptions};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec,
};
use datafusion::physical_plan::projection::ProjectionExec;

use super::fold::{LEFT, RIGHT};
use crate::util::{EngineExpr, PlanRef};

/// An inner join, and what is done to its rows.
pub struct Joined {
    pub inputs: [PlanRef; 2],
    /// Pairs of equal keys, each on the rows of its own input.
    pub on: Vec<[EngineExpr; 2]>,
    /// The join's columns, which the two fields below name.
    pub schema: SchemaRef,
    /// The innermost comes first.
    pub conditions: Vec<EngineExpr>,
    outputs: Vec<EngineExpr>,
    /// For each side, the join's columns on the rows of that input.
    sources: [Vec<EngineExpr>; 2],
}

impl Joined {
    pub fn of(plan: &PlanRef) -> Option<Self> {
        if plan.fetch().is_some() {
            return None;
        }
        if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            let mut joined = Self::of(projection.input())?;
            let outputs = projection.expr().iter();
            let outputs = outputs.map(|output| joined.on_join(&output.expr));
            joined.outputs = outputs.collect::<Option<_>>()?;
            Some(joined)
        } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
            let mut joined = Self::of(filter.input())?;
            joined.conditions.push(joined.on_join(filter.predicate())?);
            filter.projection().is_none().then_some(joined)
        } else {
            Self::of_join(plan)
        }
    }

    fn of_join(plan: &PlanRef) -> Option<Self> {
        let (keys, filter) = inner_join(plan)?;
        let children = plan.children();
        let [(left, left_sources), (right, right_sources)] =
            [LEFT, RIGHT].map(|side| match key_casts(children[side]) {
                Some(casts) => (casts.input(), casts.projection_expr().expr_iter().collect()),
                None => (children[side], columns(&children[side].schema())),
            });
        let mut joined = Self {
            inputs: [left.clone(), right.clone()],
            on: Vec::new(),
            schema: plan.schema(),
            conditions: Vec::new(),
            outputs: columns(&plan.schema()),
            sources: [left_sources, right_sources],
        };
        for (left, right) in keys {
            let left = substituted(left, |index| joined.sources[LEFT][index].clone())?;
            let right = substituted(right, |index| joined.sources[RIGHT][index].clone())?;
            joined.on.push([left, right]);
        }
        if let Some(filter) = filter {
            let condition = substituted(filter.expression(), |index| {
                let column = &filter.column_indices()[index];
                let side = if column.side == JoinSide::Left {
                    LEFT
                } else {
                    RIGHT
                };
                joined.outputs[joined.first_column(side) + column.index].clone()
            })?;
            joined.conditions.push(condition);
        }
        Some(joined)
    }

    /// An expression on the output, as one on the join's columns.
    pub fn on_join(&self, expr: &EngineExpr) -> Option<EngineExpr> {
        substituted(expr, |index| self.outputs[index].clone())
    }

    /// The one side whose columns `expr` names, and `expr` on the rows of that input.
    pub fn on_side(&self, expr: &EngineExpr) -> Option<(usize, EngineExpr)> {
        let named = collect_columns(expr);
        let is_right = |column: &Column| column.index() >= self.first_column(RIGHT);
        let side = match (named.iter().any(is_right), named.iter().all(is_right)) {
            (false, false) => LEFT,
            (true, true) => RIGHT,
            _ => return None,
        };
        let first = self.first_column(side);
        let expr = substituted(expr, |index| self.sources[side][index - first].clone())?;
        Some((side, expr))
    }

    fn first_column(&self, side: usize) -> usize {
        self.sources[..side].iter().map(Vec::len).sum()
    }
}

/// `plan`, in which there is a [`Joined`], on other inputs.
pub fn with_inputs(plan: &PlanRef, inputs: [PlanRef; 2]) -> Result<PlanRef> {
    let replace = |node: &PlanRef, children| {
        let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute);
        // A join would share its table with the operator that it was made from.
        node.clone()
            .replace_children(children, options)?
            .reset_state()
    };
    if let [only] = plan.children()[..] {
        return replace(plan, vec![with_inputs(only, inputs)?]);
    }
    let mut children = Vec::new();
    for (child, input) in plan.children().into_iter().zip(inputs) {
        children.push(match key_casts(child) {
            Some(_) => replace(child, vec![input])?,
            None => input,
        });
    }
    replace(plan, children)
}

type JoinKeys = [(EngineExpr, EngineExpr)];

/// The keys and the filter of an inner join that gives all columns, and in which null keys find no partner.
fn inner_join(plan: &PlanRef) -> Option<(&JoinKeys, Option<&JoinFilter>)> {
    let is_plain =
        |join_type, nulls| join_type == JoinType::Inner && nulls == NullEquality::NullEqualsNothing;
    if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        (is_plain(join.join_type, join.null_equality) && !join.contains_projection())
            .then(|| (join.on(), join.filter()))
    } else if let Some(join) = plan.downcast_ref::<SortMergeJoinExec>() {
        is_plain(join.join_type, join.null_equality).then(|| (join.on(), join.filter.as_ref()))
    } else if let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>() {
        (*join.join_type() == JoinType::Inner && !join.contains_projection())
            .then(|| (&[][..], join.filter()))
    } else {
        plan.is::<CrossJoinExec>().then_some((&[], None))
    }
}

/// The projection by which the engine adds the casts of a join's keys to its input, if `plan` is that.
fn key_casts(plan: &PlanRef) -> Option<&ProjectionExec> {
    let projection = plan.downcast_ref::<ProjectionExec>()?;
    let outputs: Vec<_> = projection.projection_expr().expr_iter().collect();
    let added = outputs.strip_prefix(&columns(&projection.input().schema())[..])?;
    let is_key_cast = |expr: &EngineExpr| {
        let cast = expr.downcast_ref::<CastExpr>();
        cast.is_some_and(|cast| cast.expr().is::<Column>())
    };
    (!added.is_empty() && added.iter().all(is_key_cast)).then_some(projection)
}

fn columns(schema: &SchemaRef) -> Vec<EngineExpr> {
    let fields = schema.fields().iter().enumerate();
    fields
        .map(|(index, field)| Arc::new(Column::new(field.name(), index)) as EngineExpr)
        .collect()
}

/// `expr` with other expressions for its columns, if it means the same on other rows.
fn substituted(expr: &EngineExpr, column: impl Fn(usize) -> EngineExpr) -> Option<EngineExpr> {
    // A lambda's variables are numbered on from the columns.
    if is_volatile(expr) || expr.exists(|node| Ok(node.is::<LambdaExpr>())).ok()? {
        return None;
    }
    let replace = |node: EngineExpr| match node.downcast_ref::<Column>() {
        Some(old) => Ok(Transformed::yes(column(old.index()))),
        None => Ok(Transformed::no(node)),
    };
    expr.clone().transform_up(replace).data().ok()
}
