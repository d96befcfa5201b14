//! Joins of two tables that are both stored in the order of a key. Each partition walks one range of that key.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};

use super::key_filters::engine_filter_of;
use super::sorted_scans::{SortedScan, over};
use crate::joins::{JoinShape, KeyJoinExec, MOST_SHARED_ROWS, Strategy};
use crate::options::VortexOptions;
use crate::util::PlanRef;

/// A smaller build side fits the cache as a whole.
const MIN_BUILD_ROWS: usize = 100_000;

/// The position of a key by which both sides are sorted, and their scans, if walking them is the best way to join.
fn worth_walking(join: &HashJoinExec) -> Option<(usize, [SortedScan<'_>; 2])> {
    let mut keys = join.on.iter().enumerate();
    let (key, build, probe) = keys.find_map(|(key, (of_build, of_probe))| {
        let build = SortedScan::giving(of_build, &join.left)?;
        Some((key, build, SortedScan::giving(of_probe, &join.right)?))
    })?;
    // An operator above may rely on an order that a scan has promised.
    if [&build, &probe]
        .iter()
        .any(|scan| !scan.config.output_ordering.is_empty())
    {
        return None;
    }
    // If a filter leaves few build rows, it is better to hold them all, since their keys then filter the probe side.
    let may_be_filtered = !build.source.hints.is_empty() && build.rows() <= MOST_SHARED_ROWS;
    let is_large = build.rows() >= MIN_BUILD_ROWS && !build.is_filtered && !may_be_filtered;
    is_large.then_some((key, [build, probe]))
}

/// Whether the rule will take `join`, once the engine has planned it with a shared build side.
pub fn suits(join: &HashJoinExec) -> bool {
    worth_walking(join).is_some()
}

pub fn rewrite(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    if let Some(join) = plan.downcast_ref::<HashJoinExec>()
        && join.mode == PartitionMode::CollectLeft
        && let Some((key, [build, probe])) = worth_walking(join)
        && let Some(shape) = JoinShape::of(join)
    {
        let wanted = match shape.keeps_lone_probe_rows() {
            true => i64::MIN..=i64::MAX,
            false => build.bounds.clone(),
        };
        let partitions = join.right.output_partitioning().partition_count();
        let ranges = build.ranges(partitions, wanted);
        let scans = [build, probe].map(|scan| scan.in_ranges(&ranges, engine_filter_of(join)));
        let [Some(build), Some(probe)] = scans else {
            return Ok(None);
        };
        let inputs = [over(&join.left, build)?, over(&join.right, probe)?];
        let ours = KeyJoinExec::new(join, shape, Strategy::Sorted { key }, inputs)?;
        return Ok(Some(Arc::new(ours)));
    }
    Ok(None)
}
