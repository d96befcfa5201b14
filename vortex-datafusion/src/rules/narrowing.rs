//! Narrow columns go through a sort or a grouping, and are widened again afterwards.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalExpr};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};

use super::narrow_expr::Resized;
use super::partial::rebuilt;
use super::{Plan, bounds, dense};
use crate::VortexOptions;
use crate::kernels::Narrowing;
use crate::source::VortexSource;

/// Fewer rows are sorted or grouped within the caches anyway.
const LEAST_ROWS: usize = 50_000;
/// What a value of no fixed width is taken to weigh.
const VIEW_BYTES: usize = 24;
const RUN_BYTES: usize = 12 << 20;
const MOST_RUN_ROWS: usize = 1 << 18;

fn column(schema: &Schema, index: usize) -> Arc<dyn PhysicalExpr> {
    Arc::new(Column::new(schema.field(index).name(), index))
}

fn widened(plan: Plan, narrowings: &[Option<Narrowing>], wide: &Schema) -> Result<Plan> {
    let columns = wide.fields().iter().enumerate().map(|(index, field)| {
        let (narrow, narrowing) = (
            column(wide, index),
            narrowings.get(index).cloned().flatten(),
        );
        (
            narrowing.map_or(narrow.clone(), |it| {
                Resized::widen(narrow, it, field.clone())
            }),
            field.name().clone(),
        )
    });
    Ok(Arc::new(ProjectionExec::try_new(columns, plan)?))
}

fn narrowed(plan: &Plan, narrowings: &[Option<Narrowing>]) -> Result<Plan> {
    let (schema, projection) = (plan.schema(), plan.downcast_ref::<ProjectionExec>());
    let columns = narrowings.iter().enumerate().map(|(index, narrowing)| {
        let wide = projection.map_or_else(
            || column(&schema, index),
            |it| it.expr()[index].expr.clone(),
        );
        (
            narrowing
                .clone()
                .map_or(wide.clone(), |it| Resized::narrow(wide, it)),
            schema.field(index).name().clone(),
        )
    });
    Ok(Arc::new(ProjectionExec::try_new(
        columns,
        projection.map_or(plan, ProjectionExec::input).clone(),
    )?))
}

/// The engine sorts each batch and then merges them all. Narrow rows make longer runs fit the cache, and so fewer.
fn in_long_runs(plan: Plan, row_bytes: usize) -> Result<Plan> {
    // A long batch could overflow 32-bit offsets, or a pool in which short ones would be spilled.
    let can_grow = |it: &DataType| {
        it.is_primitive()
            || matches!(
                it,
                DataType::Boolean | DataType::Utf8View | DataType::BinaryView
            )
    };
    let is_limited =
        |scan: &VortexSource| !matches!(scan.pool.memory_limit(), MemoryLimit::Infinite);
    if !plan
        .schema()
        .fields()
        .iter()
        .all(|field| can_grow(field.data_type()))
        || plan.exists(|plan| {
            Ok(VortexSource::of(&**plan).is_some_and(|(_, scan)| is_limited(scan)))
        })?
    {
        return Ok(plan);
    }
    #[allow(
        deprecated,
        reason = "the engine has no other operator that joins batches"
    )]
    Ok(Arc::new(
        datafusion::physical_plan::coalesce_batches::CoalesceBatchesExec::new(
            plan,
            RUN_BYTES.div_ceil(row_bytes).min(MOST_RUN_ROWS),
        ),
    ))
}

fn is_of_columns(ordering: &LexOrdering) -> bool {
    ordering.iter().all(|key| key.expr.is::<Column>())
}

pub fn sorts(plan: &Plan, _: &VortexOptions) -> Result<Option<Plan>> {
    // The merge of sorted partitions gains as much as their sorts, so the widening moves above it.
    if let Some(merge) = plan
        .downcast_ref::<SortPreservingMergeExec>()
        .filter(|it| is_of_columns(it.expr()))
        && let Some(widening) = merge.input().downcast_ref::<ProjectionExec>()
        && widening.expr().iter().any(|it| it.expr.is::<Resized>())
        && widening
            .input()
            .downcast_ref::<SortExec>()
            .is_some_and(|sort| sort.expr() == merge.expr() && sort.fetch().is_none())
    {
        let merge = SortPreservingMergeExec::new(merge.expr().clone(), widening.input().clone())
            .with_fetch(merge.fetch());
        return Ok(Some(Arc::new(ProjectionExec::try_new(
            widening.expr().to_vec(),
            Arc::new(merge),
        )?)));
    }
    let Some(sort) = plan
        .downcast_ref::<SortExec>()
        .filter(|it| it.fetch().is_none() && is_of_columns(it.expr()))
    else {
        return Ok(None);
    };
    let (input, schema) = (sort.input(), sort.schema());
    let narrowings: Vec<_> = (0..schema.fields().len())
        .map(|at| bounds::of_column(at, input).filter(|it| it.bytes_saved() > 0))
        .collect();
    let saved: usize = narrowings
        .iter()
        .flatten()
        .map(Narrowing::bytes_saved)
        .sum();
    let row_bytes: usize = schema
        .fields()
        .iter()
        .map(|it| it.data_type().primitive_width().unwrap_or(VIEW_BYTES))
        .sum();
    if 4 * saved < row_bytes || bounds::estimated_rows(input) < LEAST_ROWS {
        return Ok(None);
    }
    let narrow = SortExec::new(
        sort.expr().clone(),
        in_long_runs(narrowed(input, &narrowings)?, row_bytes - saved)?,
    )
    .with_preserve_partitioning(sort.preserve_partitioning());
    widened(Arc::new(narrow), &narrowings, &schema).map(Some)
}

pub fn groups(plan: &Plan, options: &VortexOptions) -> Result<Option<Plan>> {
    let last = plan.downcast_ref::<AggregateExec>().filter(|it| {
        matches!(
            it.mode(),
            AggregateMode::Final | AggregateMode::FinalPartitioned
        )
    });
    let Some((last, first)) =
        last.and_then(|last| Some((last, last.input().downcast_ref::<AggregateExec>()?)))
    else {
        return Ok(None);
    };
    let is_hashed = *first.mode() == AggregateMode::Partial
        && *first.input_order_mode() == InputOrderMode::Linear;
    let keys = first.group_expr().expr();
    if !is_hashed
        || !first.group_expr().is_single()
        || first.aggr_expr().is_empty()
        || last.limit_options().is_some()
    {
        return Ok(None);
    }
    // Only strings and decimals hash and compare much faster when narrow.
    let narrowings: Vec<_> = keys
        .iter()
        .map(|(key, _)| bounds::narrowing(key, first.input()).filter(|it| it.bytes_saved() >= 8))
        .collect();
    let is_dense = options.dense_grouping && dense::keys(first).is_some();
    if is_dense
        || narrowings.iter().all(Option::is_none)
        || bounds::estimated_rows(first.input()) < LEAST_ROWS
    {
        return Ok(None);
    }
    let keys = keys
        .iter()
        .zip(&narrowings)
        .map(|((key, name), narrowing)| {
            (
                narrowing
                    .clone()
                    .map_or(key.clone(), |it| Resized::narrow(key.clone(), it)),
                name.clone(),
            )
        });
    let first = rebuilt(
        first,
        *first.mode(),
        PhysicalGroupBy::new_single(keys.collect()),
        first.input().clone(),
    )?;
    let narrow = rebuilt(
        last,
        *last.mode(),
        first.group_expr().as_final(),
        Arc::new(first),
    )?;
    widened(Arc::new(narrow), &narrowings, &plan.schema()).map(Some)
}
