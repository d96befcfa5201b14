//! Joins that find partners by the position of a key in a bitmap, and send that bitmap to the probe side's scans.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::repartition::RepartitionExec;

use super::key_filters::{Delivery, engine_filter_of};
use crate::joins::{JoinShape, KeyFilter, KeyJoinExec, Strategy};
use crate::options::VortexOptions;
use crate::util::PlanRef;

pub fn rewrite(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    let Some(join) = plan.downcast_ref::<HashJoinExec>() else {
        return Ok(None);
    };
    let Some(shape) = JoinShape::of(join) else {
        return Ok(None);
    };
    if needs_every_partition_started(&join.right) {
        return Ok(None);
    }
    let engine_filter = engine_filter_of(join);
    let mut probe = join.right.clone();
    let strategy = match join.mode {
        PartitionMode::CollectLeft => Strategy::Shared {
            key_filters: send_keys(&shape, &mut probe, engine_filter)?,
        },
        PartitionMode::Partitioned => Strategy::Partitioned,
        PartitionMode::Auto => return Ok(None),
    };
    // A scan that our filters have not reached, such as one of Parquet, may gain more from the engine's.
    if let Some(filter) = engine_filter
        && uses(&probe, filter)?
    {
        return Ok(None);
    }
    let inputs = [join.left.clone(), probe];
    let ours = KeyJoinExec::new(join, shape, strategy, inputs)?;
    Ok(Some(Arc::new(ours)))
}

/// Whether a partition of `plan` waits for the others, as those of the engine's join do to make its dynamic filter.
///
/// Our join starts a partition of its probe side only when it is asked for rows, which under a limit may be never.
fn needs_every_partition_started(plan: &PlanRef) -> bool {
    if plan.is::<RepartitionExec>() || plan.is::<CoalescePartitionsExec>() {
        return false;
    }
    let waits = |join: &HashJoinExec| {
        join.mode == PartitionMode::Partitioned && engine_filter_of(join).is_some()
    };
    let mut children = plan.children().into_iter();
    plan.downcast_ref().is_some_and(waits) || children.any(needs_every_partition_started)
}

/// Gives the scans of `probe` a filter for each key that they can take, where rows without a partner do not matter.
fn send_keys(
    shape: &JoinShape,
    probe: &mut PlanRef,
    replaces: Option<u64>,
) -> Result<Vec<(usize, Arc<KeyFilter>)>> {
    let mut filters = Vec::new();
    if shape.keeps_lone_probe_rows() {
        return Ok(filters);
    }
    for (position, key) in shape.probe_keys.iter().enumerate() {
        let filter = &Arc::default();
        if let Some(filtered) = (Delivery { filter, replaces }).to_scan_of(key, probe)? {
            *probe = filtered;
            filters.push((position, filter.clone()));
        }
    }
    Ok(filters)
}

/// Whether some operator of `plan` looks at the engine's dynamic filter with this number.
fn uses(plan: &PlanRef, filter: u64) -> Result<bool> {
    plan.exists(|node| {
        let search = node.apply_expressions(&mut |expr| {
            let is_found = expr.exists(|part| Ok(part.expression_id() == Some(filter)))?;
            Ok(match is_found {
                true => TreeNodeRecursion::Stop,
                false => TreeNodeRecursion::Continue,
            })
        })?;
        Ok(search == TreeNodeRecursion::Stop)
    })
}
