//! Narrow columns go through a sort or a grouping, and are widened again afterwards.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};

use super::lineage::column;
use super::narrow_expr::Resized;
use super::partial::rebuilt;
use super::{bounds, dense};
use crate::kernels::Narrowing;
use crate::options::VortexOptions;
use crate::source::VortexSource;
use crate::util::{EngineExpr, PlanRef};

/// Fewer rows are sorted or grouped within the caches anyway.
pub const MIN_ROWS: usize = 50_000;
/// A sort is narrowed if that takes at least one part in this many off its rows.
const MIN_SAVED_SHARE: usize = 4;
/// Only strings and decimals save this much, and only they hash and compare much faster when narrow.
const MIN_SAVED_KEY_BYTES: usize = 8;
/// What a value of no fixed width is taken to weigh.
const VARIABLE_WIDTH_BYTES: usize = 24;
/// The size of the runs in which narrow rows are sorted, and the most rows in one.
const RUN_BYTES: usize = 12 << 20;
const MAX_RUN_ROWS: usize = 1 << 18;

/// The rule for sorts.
pub fn sorts(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    if let Some(merge) = plan.downcast_ref::<SortPreservingMergeExec>() {
        return narrow_merge(merge);
    }
    match plan.downcast_ref::<SortExec>() {
        Some(sort) => narrow_sort(sort),
        None => Ok(None),
    }
}

fn narrow_sort(sort: &SortExec) -> Result<Option<PlanRef>> {
    if sort.fetch().is_some() || !is_of_columns(sort.expr()) {
        return Ok(None);
    }
    let input = sort.input();
    let schema = sort.schema();
    let mut narrowings = Vec::new();
    let mut row_bytes = 0;
    for (index, field) in schema.fields().iter().enumerate() {
        narrowings
            .push(bounds::of_column(index, input).filter(|narrowing| narrowing.bytes_saved() > 0));
        row_bytes += field
            .data_type()
            .primitive_width()
            .unwrap_or(VARIABLE_WIDTH_BYTES);
    }
    let saved_bytes: usize = narrowings
        .iter()
        .flatten()
        .map(Narrowing::bytes_saved)
        .sum();
    if saved_bytes * MIN_SAVED_SHARE < row_bytes || bounds::estimated_rows(input) < MIN_ROWS {
        return Ok(None);
    }

    let narrow_input = in_long_runs(narrowed(input, &narrowings)?, row_bytes - saved_bytes)?;
    let narrow_sort = SortExec::new(sort.expr().clone(), narrow_input)
        .with_preserve_partitioning(sort.preserve_partitioning());
    Ok(Some(widened(Arc::new(narrow_sort), &narrowings, &schema)?))
}

/// The merge of sorted partitions gains as much as their sorts, so the widening moves above it.
fn narrow_merge(merge: &SortPreservingMergeExec) -> Result<Option<PlanRef>> {
    let Some(widening) = merge.input().downcast_ref::<ProjectionExec>() else {
        return Ok(None);
    };
    let Some(sort) = widening.input().downcast_ref::<SortExec>() else {
        return Ok(None);
    };
    let is_ours = widening
        .expr()
        .iter()
        .any(|column| column.expr.is::<Resized>());
    if !is_ours
        || !is_of_columns(merge.expr())
        || sort.expr() != merge.expr()
        || sort.fetch().is_some()
    {
        return Ok(None);
    }
    let narrow_merge = SortPreservingMergeExec::new(merge.expr().clone(), widening.input().clone())
        .with_fetch(merge.fetch());
    let widening = ProjectionExec::try_new(widening.expr().to_vec(), Arc::new(narrow_merge))?;
    Ok(Some(Arc::new(widening)))
}

fn is_of_columns(ordering: &LexOrdering) -> bool {
    ordering.iter().all(|key| key.expr.is::<Column>())
}

/// The engine sorts each batch and then merges them all. Narrow rows make longer runs fit the cache, and so fewer.
#[allow(
    deprecated,
    reason = "the engine has no other operator that joins batches"
)]
fn in_long_runs(plan: PlanRef, row_bytes: usize) -> Result<PlanRef> {
    use datafusion::physical_plan::coalesce_batches::CoalesceBatchesExec;

    // A long batch could overflow 32-bit offsets, or a pool in which short ones would be spilled.
    let can_grow = plan
        .schema()
        .fields()
        .iter()
        .all(|field| has_no_offsets(field.data_type()));
    if !can_grow || plan.exists(|node| Ok(is_scan_with_memory_limit(node)))? {
        return Ok(plan);
    }
    let run_rows = RUN_BYTES.div_ceil(row_bytes).min(MAX_RUN_ROWS);
    Ok(Arc::new(CoalesceBatchesExec::new(plan, run_rows)))
}

fn has_no_offsets(data_type: &DataType) -> bool {
    data_type.is_primitive()
        || matches!(
            data_type,
            DataType::Boolean | DataType::Utf8View | DataType::BinaryView
        )
}

fn is_scan_with_memory_limit(plan: &PlanRef) -> bool {
    match VortexSource::of(&**plan) {
        Some((_, source)) => !matches!(source.pool.memory_limit(), MemoryLimit::Infinite),
        None => false,
    }
}

/// The rule for groupings. It narrows the keys of both stages.
pub fn groups(plan: &PlanRef, options: &VortexOptions) -> Result<Option<PlanRef>> {
    let Some((first, last)) = hashed_stages(plan) else {
        return Ok(None);
    };
    if first.aggr_expr().is_empty() || options.dense_grouping && dense::keys(first).is_some() {
        return Ok(None);
    }
    let mut narrowings = Vec::new();
    let mut narrow_keys = Vec::new();
    for (key, name) in first.group_expr().expr() {
        let narrowing = bounds::of_expr(key, first.input())
            .filter(|narrowing| narrowing.bytes_saved() >= MIN_SAVED_KEY_BYTES);
        narrow_keys.push((
            narrow_if_possible(key.clone(), narrowing.as_ref()),
            name.clone(),
        ));
        narrowings.push(narrowing);
    }
    if narrowings.iter().all(Option::is_none) || bounds::estimated_rows(first.input()) < MIN_ROWS {
        return Ok(None);
    }

    let narrow_keys = PhysicalGroupBy::new_single(narrow_keys);
    let first = rebuilt(first, *first.mode(), narrow_keys, first.input().clone())?;
    let last = rebuilt(
        last,
        *last.mode(),
        first.group_expr().as_final(),
        Arc::new(first),
    )?;
    Ok(Some(widened(Arc::new(last), &narrowings, &plan.schema())?))
}

/// The first and the last stage, if `plan` ends a plain grouping by hash table.
pub fn hashed_stages(plan: &PlanRef) -> Option<(&AggregateExec, &AggregateExec)> {
    let last = plan.downcast_ref::<AggregateExec>()?;
    let first = last.input().downcast_ref::<AggregateExec>()?;
    let is_plain = matches!(
        last.mode(),
        AggregateMode::Final | AggregateMode::FinalPartitioned
    ) && last.limit_options().is_none()
        && *first.mode() == AggregateMode::Partial
        && *first.input_order_mode() == InputOrderMode::Linear
        && first.group_expr().is_single();
    is_plain.then_some((first, last))
}

fn narrow_if_possible(expr: EngineExpr, narrowing: Option<&Narrowing>) -> EngineExpr {
    match narrowing {
        Some(narrowing) => Resized::narrow(expr, narrowing.clone()),
        None => expr,
    }
}

/// `plan` with narrow columns. If it is a projection it takes the narrowing in, where that may undo a widening.
fn narrowed(plan: &PlanRef, narrowings: &[Option<Narrowing>]) -> Result<PlanRef> {
    let schema = plan.schema();
    let projection = plan.downcast_ref::<ProjectionExec>();
    let mut columns = Vec::new();
    for (index, narrowing) in narrowings.iter().enumerate() {
        let wide = match projection {
            Some(projection) => projection.expr()[index].expr.clone(),
            None => column(&schema, index),
        };
        let name = schema.field(index).name().clone();
        columns.push((narrow_if_possible(wide, narrowing.as_ref()), name));
    }
    let input = projection.map_or(plan, ProjectionExec::input);
    Ok(Arc::new(ProjectionExec::try_new(columns, input.clone())?))
}

/// `plan` with the schema `wide` again. The narrowings are those of its first columns.
fn widened(plan: PlanRef, narrowings: &[Option<Narrowing>], wide: &Schema) -> Result<PlanRef> {
    let mut columns = Vec::new();
    for (index, field) in wide.fields().iter().enumerate() {
        let mut expr = column(wide, index);
        if let Some(Some(narrowing)) = narrowings.get(index) {
            expr = Resized::widen(expr, narrowing.clone(), field.clone());
        }
        columns.push((expr, field.name().clone()));
    }
    Ok(Arc::new(ProjectionExec::try_new(columns, plan)?))
}
