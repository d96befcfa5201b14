//! Grouping a table by the key that it is sorted by. Each partition takes one range of that key, so its groups are whole.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::repartition::RepartitionExec;

use super::partial::PartialStates;
use super::runs::{Runs, SortedGroupingExec};
use super::sorted_scans::{SortedScan, over};
use crate::options::VortexOptions;
use crate::util::PlanRef;

/// Fewer rows, or possible keys, are grouped within the cache anyway. Few keys could not be shared out evenly either.
const MIN_ROWS_AND_KEYS: usize = 100_000;

/// The stages of the engine's grouping.
struct Stages<'a> {
    first: &'a AggregateExec,
    /// It brings the states of each key together, unless there is only one partition.
    exchange: Option<&'a RepartitionExec>,
}

impl<'a> Stages<'a> {
    fn ending_in(last: &'a AggregateExec) -> Option<Self> {
        let (first, exchange) = match last.mode() {
            AggregateMode::Single => (last, None),
            AggregateMode::FinalPartitioned => {
                let exchange = last.input().downcast_ref::<RepartitionExec>()?;
                (exchange.input().downcast_ref()?, Some(exchange))
            }
            _ => return None,
        };
        last.limit_options()
            .is_none()
            .then_some(Self { first, exchange })
    }
}

pub fn rewrite(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    let Some(Stages { first, exchange }) = plan.downcast_ref().and_then(Stages::ending_in) else {
        return Ok(None);
    };
    let Some((runs, scan)) = by_runs(first, plan) else {
        return Ok(None);
    };
    let partitions = first.input().output_partitioning().partition_count();
    let ranges = scan.ranges(partitions, scan.bounds.clone());
    let Some(scan) = scan.in_ranges(&ranges, None) else {
        return Ok(None);
    };
    let grouping = Arc::new(SortedGroupingExec::new(
        runs,
        over(first.input(), scan)?,
        plan,
    ));
    let Some(exchange) = exchange else {
        return Ok(Some(grouping));
    };
    // The operators above may rely on the partitions, and the order, that the engine's groups would have had.
    let mut exchange = RepartitionExec::try_new(grouping, exchange.partitioning().clone())?;
    if plan.output_ordering().is_some() {
        exchange = exchange.with_preserve_order();
    }
    Ok(Some(Arc::new(exchange)))
}

/// How to compute the groups of `last`, and the scan that gives the rows of its `first` stage.
fn by_runs<'a>(first: &'a AggregateExec, last: &PlanRef) -> Option<(Runs, SortedScan<'a>)> {
    let grouping = first.group_expr();
    let [(key, _)] = grouping.expr() else {
        return None;
    };
    let scan = SortedScan::giving(key, first.input())?;
    let keys = scan.bounds.end().abs_diff(*scan.bounds.start());
    let is_large = scan.rows() >= MIN_ROWS_AND_KEYS && keys >= MIN_ROWS_AND_KEYS as u64;
    let is_in_key_order = last
        .output_ordering()
        .is_none_or(|order| order.len() == 1 && !order[0].options.descending);
    if !(grouping.is_single() && is_large && is_in_key_order) {
        return None;
    }
    let results = PartialStates::of(first)?.into_results(first);
    Some((Runs::new(key.clone(), results)?, scan))
}
