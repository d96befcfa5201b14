//! A top-k reads the columns that it only carries for just the rows that win.
//!
//! In the scan, the first of those columns gives way to the rows' ids, and the others to nulls, which take no memory.
//! So every column keeps its position, and the operators in between keep their expressions and dynamic filters.

mod carried;
mod fetch;
mod operator;

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;

use self::carried::Carried;
use self::fetch::Fetch;
use self::operator::LateFetchExec;
use super::bounds::estimated_rows;
use crate::options::VortexOptions;
use crate::row_ids::{MOST_PARTS, PartNumber, RowId};
use crate::source::VortexSource;
use crate::util::PlanRef;

/// A row that is fetched on its own costs as much as this many that are scanned.
const MIN_ROWS_PER_WINNER: usize = 64;
/// Less than this is no dearer to carry than the ids.
const MIN_DEFERRED_BYTES: usize = 32;

/// The rule. It works from the root down, so that a merge or an offset has dropped its rows before any is fetched.
#[derive(Debug)]
pub struct LateFetch;

impl PhysicalOptimizerRule for LateFetch {
    fn optimize(&self, plan: PlanRef, config: &ConfigOptions) -> Result<PlanRef> {
        if !VortexOptions::of(config).late_fetch {
            return Ok(plan);
        }
        plan.transform_down(rewrite).data()
    }

    fn name(&self) -> &str {
        "vortex_late_fetch"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn rewrite(plan: PlanRef) -> Result<Transformed<PlanRef>> {
    let Some(fetch) = plan.fetch().filter(|_| ends_a_top_k(&plan)) else {
        return Ok(Transformed::no(plan));
    };
    let mut deferral = Deferral {
        winners: fetch.saturating_mul(plan.output_partitioning().partition_count()),
        fetches: Vec::new(),
    };
    let all_columns: Vec<_> = (0..plan.schema().fields().len()).map(Some).collect();
    let narrow = deferral.defer(&plan, &all_columns)?;
    if deferral.fetches.is_empty() {
        return Ok(Transformed::no(plan));
    }
    let late = LateFetchExec::new(&plan, narrow, deferral.fetches);
    Ok(Transformed::yes(Arc::new(late)))
}

fn ends_a_top_k(plan: &PlanRef) -> bool {
    if plan.is::<SortExec>() {
        return plan.fetch().is_some();
    }
    let passes_winners_on = plan.is::<GlobalLimitExec>()
        || plan.is::<SortPreservingMergeExec>()
        || plan.is::<ProjectionExec>();
    passes_winners_on && ends_a_top_k(plan.children()[0])
}

/// What is left for later, under one top-k.
struct Deferral {
    /// The most rows that it gives.
    winners: usize,
    fetches: Vec<Fetch>,
}

impl Deferral {
    /// `plan` with stand-ins for those `carried` columns that are worth fetching late.
    fn defer(&mut self, plan: &PlanRef, carried: &Carried) -> Result<PlanRef> {
        if let Some((config, source)) = VortexSource::of(&**plan) {
            return match self.columns_to_defer(plan, config, source, carried) {
                Some(deferred) => Ok(self.split_scan(config, source, &deferred)),
                None => Ok(plan.clone()),
            };
        }
        let Some(of_inputs) = carried::of_inputs(plan, carried)? else {
            return Ok(plan.clone());
        };
        let mut inputs = Vec::new();
        for (input, carried) in plan.children().into_iter().zip(&of_inputs) {
            inputs.push(self.defer(input, carried)?);
        }
        carried::with_inputs(plan, inputs)
    }

    /// Each as its position in the scan, and that in the top-k's result.
    fn columns_to_defer(
        &self,
        scan: &PlanRef,
        config: &FileScanConfig,
        source: &VortexSource,
        carried: &Carried,
    ) -> Option<Vec<(usize, usize)>> {
        let mut deferred = Vec::new();
        let mut bytes = 0;
        let schema = scan.schema();
        for (index, column) in source.projection.iter().enumerate() {
            if column.expr.is::<RowId>() {
                // A top-k further up has been here.
                return None;
            }
            // A join may repeat a row, and each copy must have the same value.
            if let Some(position) = carried[index]
                && !is_volatile(&column.expr)
            {
                deferred.push((index, position));
                bytes += weight(schema.field(index).data_type());
            }
        }
        let parts: usize = config.file_groups.iter().map(|group| group.len()).sum();
        let is_worth_it = bytes >= MIN_DEFERRED_BYTES
            && estimated_rows(scan) / MIN_ROWS_PER_WINNER >= self.winners;
        (is_worth_it && parts <= MOST_PARTS).then_some(deferred)
    }

    /// The scan that runs at once. The rest of it becomes a [`Fetch`].
    fn split_scan(
        &mut self,
        config: &FileScanConfig,
        source: &VortexSource,
        deferred: &[(usize, usize)],
    ) -> PlanRef {
        let mut early = source.projection.as_ref().to_vec();
        let mut late = Vec::new();
        for &(index, _) in deferred {
            late.push(early[index].clone());
            early[index].expr = lit(ScalarValue::Null);
        }
        early[deferred[0].0].expr = Arc::new(RowId);

        let mut config = config.clone();
        let mut parts = Vec::new();
        for group in &mut config.file_groups {
            for index in 0..group.len() {
                parts.push(group[index].clone());
                group[index].extensions.insert(PartNumber(parts.len() - 1));
            }
        }
        let positions = deferred.iter().map(|&(_, position)| position).collect();
        let late = ProjectionExprs::new(late);
        self.fetches
            .push(Fetch::new(&config, source, parts, late, positions));
        let source = VortexSource {
            projection: ProjectionExprs::new(early),
            ..source.clone()
        };
        source.in_scan(&config)
    }
}

/// About the bytes that a value takes. One of no fixed width is worth deferring on its own.
fn weight(data_type: &DataType) -> usize {
    match data_type {
        DataType::Null | DataType::Boolean => 0,
        _ => data_type.primitive_width().unwrap_or(MIN_DEFERRED_BYTES),
    }
}
