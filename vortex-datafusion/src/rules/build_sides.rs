//! Planning a join with one build side for all partitions, where our joins will make that cheap.
//!
//! The engine would share both sides out by the hashes of their keys, which takes longer than the join itself.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};

use super::{bounds, sorted_joins};
use crate::joins::{JoinShape, MOST_SHARED_ROWS};
use crate::options::VortexOptions;
use crate::util::{EngineExpr, PlanRef};

/// The most values between a dense key's bounds, and the most for each row of the build side.
const MOST_VALUES: u64 = 1 << 30;
const MOST_VALUES_PER_ROW: u64 = 1024;
/// The sides change places if that leaves fewer than one in this many rows to hold.
const MIN_SWAP_GAIN: usize = 4;

pub fn rewrite(plan: &PlanRef, options: &VortexOptions) -> Result<Option<PlanRef>> {
    let Some(join) = plan.downcast_ref::<HashJoinExec>() else {
        return Ok(None);
    };
    if join.mode != PartitionMode::Partitioned || !JoinShape::fits(join) {
        return Ok(None);
    }
    if options.dense_joins {
        let left_rows = bounds::estimated_rows(&join.left);
        let right_rows = bounds::estimated_rows(&join.right);
        let (left_keys, right_keys): (Vec<_>, Vec<_>) = join.on.iter().cloned().unzip();
        // The engine has chosen by bytes, which after a semi join it takes to be those of both sides.
        let is_right_smaller = right_rows > 0 && right_rows < left_rows / MIN_SWAP_GAIN;
        if is_right_smaller && is_dense(&right_keys, &join.right, right_rows) {
            return join.swap_inputs(PartitionMode::CollectLeft).map(Some);
        }
        if is_dense(&left_keys, &join.left, left_rows) {
            return with_shared_build(join).map(Some);
        }
    }
    if options.sorted_joins && sorted_joins::suits(join) {
        return with_shared_build(join).map(Some);
    }
    Ok(None)
}

fn with_shared_build(join: &HashJoinExec) -> Result<PlanRef> {
    let builder = join
        .builder()
        .with_partition_mode(PartitionMode::CollectLeft);
    builder.build_exec()
}

/// Whether a side of about this many `rows` can be shared, and has a key that a bitmap can hold.
fn is_dense(keys: &[EngineExpr], side: &PlanRef, rows: usize) -> bool {
    let most_values = MOST_VALUES.min((rows as u64).saturating_mul(MOST_VALUES_PER_ROW));
    let mut bounds = keys.iter().filter_map(|key| bounds::of_expr(key, side));
    let fits_one_batch = !side
        .schema()
        .fields()
        .iter()
        .any(|field| has_short_offsets(field.data_type()));
    rows <= MOST_SHARED_ROWS && fits_one_batch && bounds.any(|key| key.span() < most_values)
}

/// Whether one array of this type may be too small for what the engine's partitions would hold between them.
fn has_short_offsets(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8 | DataType::Binary) || data_type.is_nested()
}
