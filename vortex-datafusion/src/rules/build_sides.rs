//! Planning a join with one build side for all partitions, where our joins will make that cheap.
//!
//! The engine would share both sides out by the hashes of their keys, which takes longer than the join itself.

use datafusion::common::Result;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};

use super::{bounds, sorted_joins};
use crate::joins::{JoinShape, MOST_SHARED_ROWS};
use crate::options::VortexOptions;
use crate::util::PlanRef;

/// The most values between a dense key's bounds, and the most for each row of the build side.
const MOST_VALUES: u64 = 1 << 30;
const MOST_VALUES_PER_ROW: u64 = 1024;

pub fn rewrite(plan: &PlanRef, options: &VortexOptions) -> Result<Option<PlanRef>> {
    let Some(join) = plan.downcast_ref::<HashJoinExec>() else {
        return Ok(None);
    };
    if join.mode != PartitionMode::Partitioned || !JoinShape::fits(join) {
        return Ok(None);
    }
    if options.dense_joins && has_dense_key(join)
        || options.sorted_joins && sorted_joins::suits(join)
    {
        let shared = join
            .builder()
            .with_partition_mode(PartitionMode::CollectLeft);
        return Ok(Some(shared.build_exec()?));
    }
    Ok(None)
}

fn has_dense_key(join: &HashJoinExec) -> bool {
    let rows = bounds::estimated_rows(&join.left);
    let most_values = MOST_VALUES.min((rows as u64).saturating_mul(MOST_VALUES_PER_ROW));
    let mut keys = join.on.iter();
    rows <= MOST_SHARED_ROWS
        && keys.any(|(key, _)| {
            bounds::of_expr(key, &join.left).is_some_and(|key| key.span() < most_values)
        })
}
