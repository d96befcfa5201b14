//! A grouping's keys that come from a small table are made narrow there, go through the joins and the grouping as
//! small integers, and are widened at the end.

use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{JoinSide, Result, internal_err};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use itertools::Itertools;

use super::bounds;
use super::code_expr::Coded;
use super::lineage::{column, origin, scanned_rows};
use super::narrow_expr::Resized;
use super::narrowing::{MIN_ROWS, hashed_stages};
use super::partial::rebuilt;
use crate::casts::is_binary;
use crate::joins::join_outputs;
use crate::kernels::{Codebook, Narrowing};
use crate::options::VortexOptions;
use crate::source::VortexSource;
use crate::util::{EngineExpr, PlanRef};

/// The grouping has at least this many rows for each that is narrowed.
const MIN_ROWS_PER_NARROWED_ROW: usize = 3;
const MIN_SAVED_BYTES: usize = 4;
/// One thread at a time numbers strings, so their table has no more rows than this.
const MOST_CODED_ROWS: usize = 1 << 20;

/// How a column is made narrow.
#[derive(Clone)]
enum Recoding {
    Distances(Narrowing),
    Codes(Arc<Codebook>),
}

impl Recoding {
    fn narrow(&self, input: EngineExpr) -> EngineExpr {
        match self {
            Self::Distances(narrowing) => Resized::narrow(input, narrowing.clone()),
            Self::Codes(codebook) => Arc::new(Coded {
                input,
                codebook: codebook.clone(),
                decoded: None,
            }),
        }
    }

    fn widen(&self, input: EngineExpr, wide: FieldRef) -> EngineExpr {
        match self {
            Self::Distances(narrowing) => Resized::widen(input, narrowing.clone(), wide),
            Self::Codes(codebook) => Arc::new(Coded {
                input,
                codebook: codebook.clone(),
                decoded: Some(wide),
            }),
        }
    }
}

/// A plan in which one column has been made narrow.
struct Narrowed {
    plan: PlanRef,
    recoding: Recoding,
}

/// A search down a plan for the best place to narrow a column.
#[derive(Clone, Copy)]
struct Search {
    grouped_rows: usize,
    may_use_codes: bool,
    is_below_a_join: bool,
}

pub fn rewrite(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    narrow_keys(plan, true)
}

/// A codebook is in one process's memory, so only distances can pass between workers.
pub fn rewrite_for_workers(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    narrow_keys(plan, false)
}

fn narrow_keys(plan: &PlanRef, may_use_codes: bool) -> Result<Option<PlanRef>> {
    let Some((first, last)) = hashed_stages(plan) else {
        return Ok(None);
    };
    if !first.input().exists(|node| Ok(node.is::<HashJoinExec>()))? {
        return Ok(None);
    }
    // The engine may later cut a DISTINCT of one key short by that key's order, which codes do not have.
    let may_need_order = first.aggr_expr().is_empty() && first.group_expr().expr().len() == 1;
    let search = Search {
        grouped_rows: bounds::estimated_rows(first.input()),
        may_use_codes: may_use_codes && !may_need_order,
        is_below_a_join: false,
    };
    if search.grouped_rows < MIN_ROWS {
        return Ok(None);
    }

    let schema = plan.schema();
    let mut input = first.input().clone();
    let mut outputs = all_columns(plan);
    for (position, (key, _)) in first.group_expr().expr().iter().enumerate() {
        if let Some(key) = key.downcast_ref::<Column>()
            && readers_of(key.index(), aggregate_inputs(first)) == 1
            && let Some(narrowed) = search.narrow(&input, key.index())?
        {
            let wide = schema.fields()[position].clone();
            outputs[position].expr = narrowed.recoding.widen(column(&schema, position), wide);
            input = narrowed.plan;
        }
    }
    if Arc::ptr_eq(&input, first.input()) {
        return Ok(None);
    }
    let first = rebuilt(first, *first.mode(), first.group_expr().clone(), input)?;
    let keys = first.group_expr().as_final();
    let last = rebuilt(last, *last.mode(), keys, Arc::new(first))?;
    Ok(Some(projected(Arc::new(last), outputs)?))
}

impl Search {
    /// `plan` with a narrow column at `index`, if that can start where there are few rows.
    fn narrow(self, plan: &PlanRef, index: usize) -> Result<Option<Narrowed>> {
        if self.may_use_codes
            && let Some(still_narrow) = without_decoding(plan, index)?
        {
            return Ok(Some(still_narrow));
        }
        if let Some((child, child_index)) = only_carried_from(plan, index) {
            let below = Self {
                is_below_a_join: self.is_below_a_join || plan.is::<HashJoinExec>(),
                ..self
            };
            if let Some(narrowed) = below.narrow(plan.children()[child], child_index)? {
                return Ok(Some(Narrowed {
                    plan: with_retyped_child(plan, child, narrowed.plan)?,
                    recoding: narrowed.recoding,
                }));
            }
        }
        let has_few_rows =
            || bounds::estimated_rows(plan) <= self.grouped_rows / MIN_ROWS_PER_NARROWED_ROW;
        if !self.is_below_a_join || !has_few_rows() {
            return Ok(None);
        }
        let Some(recoding) = self.recoding_of(plan, index)? else {
            return Ok(None);
        };
        let mut columns = all_columns(plan);
        columns[index].expr = recoding.narrow(columns[index].expr.clone());
        let plan = projected(plan.clone(), columns)?;
        Ok(Some(Narrowed { plan, recoding }))
    }

    fn recoding_of(self, plan: &PlanRef, index: usize) -> Result<Option<Recoding>> {
        let narrowing = bounds::of_column(index, plan);
        if let Some(narrowing) = narrowing.filter(|own| own.bytes_saved() >= MIN_SAVED_BYTES) {
            return Ok(Some(Recoding::Distances(narrowing)));
        }
        let data_type = plan.schema().field(index).data_type().clone();
        if self.may_use_codes
            && (data_type.is_string() || is_binary(&data_type))
            && let Some(scan) = scan_that_stores(plan, index)
            && let Some((_, source)) = VortexSource::of(&**scan)
            && let Some(rows) = scanned_rows(scan).filter(|&rows| rows <= MOST_CODED_ROWS)
        {
            let reservation = MemoryConsumer::new("Codebook").register(&source.pool);
            // An outer join may add a null.
            let codebook = Codebook::new(data_type, rows as u32 + 1, reservation)?;
            return Ok(Some(Recoding::Codes(Arc::new(codebook))));
        }
        Ok(None)
    }
}

/// The leaf from which a column comes unchanged.
fn scan_that_stores(plan: &PlanRef, index: usize) -> Option<&PlanRef> {
    if let Some((_, source)) = VortexSource::of(&**plan) {
        let is_stored = source.projection.as_ref()[index].expr.is::<Column>();
        return is_stored.then_some(plan);
    }
    let origin = origin(plan, index)?;
    let index = origin.expr.downcast_ref::<Column>()?.index();
    scan_that_stores(plan.children()[origin.child], index)
}

/// `plan` with codes at `index`, if it is what decodes them after an earlier grouping.
fn without_decoding(plan: &PlanRef, index: usize) -> Result<Option<Narrowed>> {
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>()
        && let Some(coded) = projection.expr()[index].expr.downcast_ref::<Coded>()
        && coded.decoded.is_some()
    {
        let mut columns = projection.expr().to_vec();
        columns[index].expr = coded.input.clone();
        return Ok(Some(Narrowed {
            plan: projected(projection.input().clone(), columns)?,
            recoding: Recoding::Codes(coded.codebook.clone()),
        }));
    }
    Ok(None)
}

/// The child, and its column, that `plan` passes on at `index` and has no other use for.
fn only_carried_from(plan: &PlanRef, index: usize) -> Option<(usize, usize)> {
    let origin = origin(plan, index)?;
    let source = origin.expr.downcast_ref::<Column>()?.index();
    let is_only_carried = if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        let outputs = projection.expr().iter().map(|output| output.expr.clone());
        readers_of(source, outputs) == 1
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        let repeats_none = filter
            .projection()
            .iter()
            .all(|kept| kept.iter().all_unique());
        repeats_none && readers_of(source, [filter.predicate().clone()]) == 0
    } else {
        let join = plan.downcast_ref::<HashJoinExec>()?;
        let side = [JoinSide::Left, JoinSide::Right][origin.child];
        let keys = join
            .on
            .iter()
            .map(|(left, right)| [left, right][origin.child].clone());
        let filtered = join
            .filter
            .iter()
            .flat_map(|filter| filter.column_indices());
        let outputs = join_outputs(join);
        let uses = filtered.chain(&outputs);
        let uses = uses.filter(|used| used.side == side && used.index == source);
        uses.count() == 1 && readers_of(source, keys) == 0
    };
    is_only_carried.then_some((origin.child, source))
}

/// `plan`, which is [`only_carried_from`] a child, over one in which that column has another type.
fn with_retyped_child(plan: &PlanRef, position: usize, child: PlanRef) -> Result<PlanRef> {
    if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        let mut sides = vec![join.left.clone(), join.right.clone()];
        sides[position] = child;
        let builder = join.builder().with_new_children(sides)?;
        return builder.recompute_properties().build_exec();
    }
    if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        let filter = FilterExecBuilder::from(filter).with_input(child).build()?;
        return Ok(Arc::new(filter));
    }
    match plan.downcast_ref::<ProjectionExec>() {
        Some(projection) => projected(child, projection.expr().to_vec()),
        None => internal_err!("{} does not only carry a column", plan.name()),
    }
}

/// Every expression that an aggregate evaluates on its input.
fn aggregate_inputs(plan: &AggregateExec) -> Vec<EngineExpr> {
    let mut inputs = plan.group_expr().input_exprs();
    for call in plan.aggr_expr() {
        let call = call.all_expressions();
        inputs.extend(call.args.into_iter().chain(call.order_by_exprs));
    }
    inputs.extend(plan.filter_expr().iter().flatten().cloned());
    inputs
}

/// How many of `exprs` read the column at `index`.
fn readers_of(index: usize, exprs: impl IntoIterator<Item = EngineExpr>) -> usize {
    let is_it = |part: &EngineExpr| {
        let column = part.downcast_ref::<Column>();
        Ok(column.is_some_and(|column| column.index() == index))
    };
    let readers = exprs.into_iter();
    readers
        .filter(|expr| expr.exists(is_it).unwrap_or(true))
        .count()
}

fn all_columns(plan: &PlanRef) -> Vec<ProjectionExpr> {
    let schema = plan.schema();
    let fields = schema.fields().iter().enumerate();
    fields
        .map(|(index, field)| ProjectionExpr::new(column(&schema, index), field.name()))
        .collect()
}

fn projected(input: PlanRef, columns: Vec<ProjectionExpr>) -> Result<PlanRef> {
    Ok(Arc::new(ProjectionExec::try_new(columns, input)?))
}
