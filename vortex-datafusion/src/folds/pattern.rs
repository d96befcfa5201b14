//! Finding a fold in the engine's first plan, and giving each key its axis.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::not_impl_err;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};

use super::fold::{AxisName, Fold, Key, LEFT, Mask, RIGHT, Side};
use super::joined::Joined;
use super::product::Product;
use crate::util::{EngineExpr, PlanRef, position_or_push};

/// The fold that `plan` computes, and its inputs.
pub fn find(plan: &PlanRef) -> Option<(Fold, [PlanRef; 2])> {
    let aggregate = first_stage_of_sums(plan)?;
    let mut finder = Finder::new(Joined::of(aggregate.input())?)?;
    let mut products = Vec::new();
    for sum in aggregate.aggr_expr() {
        products.push(finder.add_product(sum)?);
    }
    let mut keys = Vec::new();
    for (key, _) in aggregate.group_expr().expr() {
        keys.push(finder.add_key(key)?);
    }
    let conditions = finder.joined.conditions.iter();
    let masks: Vec<_> = conditions
        .map(|condition| finder.mask(condition))
        .collect::<Option<_>>()?;
    // Without keys there is one row, whatever the conditions.
    if keys.is_empty() && !masks.is_empty() {
        return None;
    }
    let fold = Fold {
        sides: finder.sides,
        keys,
        products,
        masks,
        schema: plan.schema(),
    };
    Some((fold, finder.joined.inputs))
}

/// The first stage of an aggregation that has only plain sums, if `plan` is its last.
fn first_stage_of_sums(plan: &PlanRef) -> Option<&AggregateExec> {
    let last = plan.downcast_ref::<AggregateExec>()?;
    let first = last.input().downcast_ref::<AggregateExec>()?;
    let is_plain_sum = |call: &Arc<AggregateFunctionExpr>| {
        call.fun().inner().is::<Sum>() && !call.is_distinct() && call.order_bys().is_empty()
    };
    let is_fit = matches!(
        last.mode(),
        AggregateMode::Final | AggregateMode::FinalPartitioned
    ) && *first.mode() == AggregateMode::Partial
        && last.limit_options().is_none()
        && !first.group_expr().has_grouping_set()
        && !first.aggr_expr().is_empty()
        && first.aggr_expr().iter().all(is_plain_sum)
        && first.filter_expr().iter().all(Option::is_none)
        && !plan.boundedness().is_unbounded();
    is_fit.then_some(first)
}

struct Finder {
    joined: Joined,
    sides: [Side; 2],
}

impl Finder {
    /// Each of the join's keys is summed over, until a group key names it.
    fn new(joined: Joined) -> Option<Self> {
        let mut sides = <[Side; 2]>::default();
        for [left, right] in &joined.on {
            let data_type = left.data_type(&joined.inputs[LEFT].schema()).ok()?;
            let right_type = right.data_type(&joined.inputs[RIGHT].schema()).ok()?;
            if data_type != right_type || !is_key_type(&data_type) {
                return None;
            }
            sides[LEFT].summed.push(left.clone());
            sides[RIGHT].summed.push(right.clone());
        }
        Some(Self { joined, sides })
    }

    fn add_product(&mut self, sum: &AggregateFunctionExpr) -> Option<Product> {
        let term = self.joined.on_join(sum.expressions().first()?)?;
        let (product, [first, second]) = Product::of(&term, &self.joined.schema)?;
        let (first_side, first) = self.joined.on_side(&first)?;
        let (second_side, second) = self.joined.on_side(&second)?;
        self.sides[first_side].factors.push(first);
        self.sides[second_side].factors.push(second);
        (first_side != second_side).then_some(product)
    }

    fn add_key(&mut self, output: &EngineExpr) -> Option<Key> {
        let key = self.joined.on_join(output)?;
        if let Some(known) = self.known_key(&key) {
            return Some(known);
        }
        let (side, expr) = self.joined.on_side(&key)?;
        match self.position_of_join_key(&self.sides[side].summed, side, &expr) {
            Some(position) => {
                for side in &mut self.sides {
                    side.batch.push(side.summed.remove(position));
                }
            }
            None => self.sides[side].free.push(expr),
        }
        self.known_key(&key)
            .filter(|key| is_key_type(&key.data_type))
    }

    /// The group key that `key`, on the join's columns, is or is joined to.
    fn known_key(&self, key: &EngineExpr) -> Option<Key> {
        let (side, expr) = self.joined.on_side(key)?;
        let Side { batch, free, .. } = &self.sides[side];
        let (axis, column) = match self.position_of_join_key(batch, side, &expr) {
            Some(column) => (AxisName::Batch, column),
            None => {
                let column = free.iter().position(|known| known == &expr)?;
                (AxisName::Free(side), column)
            }
        };
        Some(Key {
            axis,
            column,
            data_type: key.data_type(&self.joined.schema).ok()?,
        })
    }

    /// Which of `keys` is `expr`, or a cast of it that can be undone.
    fn position_of_join_key(
        &self,
        keys: &[EngineExpr],
        side: usize,
        expr: &EngineExpr,
    ) -> Option<usize> {
        let data_type = expr.data_type(&self.joined.inputs[side].schema()).ok()?;
        keys.iter().position(|key| {
            key == expr
                || key.downcast_ref::<CastExpr>().is_some_and(|cast| {
                    cast.expr() == expr && is_reversible(&data_type, cast.cast_type())
                })
        })
    }

    /// `condition` as a mask, if group keys alone decide it.
    fn mask(&self, condition: &EngineExpr) -> Option<Mask> {
        let mut keys = Vec::new();
        let on_keys = |node: EngineExpr| match self.known_key(&node) {
            Some(key) => {
                let index = position_or_push(&mut keys, |known| *known == key, || key.clone());
                let column: EngineExpr = Arc::new(Column::new(&node.to_string(), index));
                Ok(Transformed::new(column, true, TreeNodeRecursion::Jump))
            }
            None if node.is::<Column>() => not_impl_err!("{node} is no group key"),
            None => Ok(Transformed::no(node)),
        };
        let predicate = condition.clone().transform_down(on_keys).data().ok()?;
        Some(Mask { keys, predicate })
    }
}

/// Whether values of this type are equal just when their bytes are. Floats have two zeros.
fn is_key_type(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_key_type(values),
        DataType::RunEndEncoded(..) | DataType::Null => false,
        _ => !data_type.is_nested() && !data_type.is_floating(),
    }
}

/// Whether a cast, where it succeeds, can be undone by the opposite one.
fn is_reversible(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Dictionary(_, values), _) => is_reversible(values, to),
        (_, DataType::Dictionary(_, values)) => is_reversible(from, values),
        (_, DataType::Decimal128(_, 0)) => from.is_integer(),
        _ => (from.is_integer() && to.is_integer()) || (from.is_string() && to.is_string()),
    }
}
