//! Running a join and a sum of products as a product of matrices.
//!
//! A *fold* is `out[w, x, y] = Σ_z left[w, x, z] · right[w, y, z]`. Each of the four *axes* stands for any number of
//! keys:
//!
//! | Axis | Its keys are | |
//! |---|---|---|
//! | `w` | joined and grouped | [`AxisName::Batch`](fold::AxisName::Batch) |
//! | `x`, `y` | only grouped, on the left and on the right | [`AxisName::Free`](fold::AxisName::Free) |
//! | `z` | only joined | [`AxisName::Summed`](fold::AxisName::Summed) |
//!
//! The rule sees only the form of the query. Whether the tables are arrays shows once [`FoldExec`] has read them, and
//! if they are not, it hands their rows to the engine's own plan.
//!
//! Nothing depends on the order in which rows arrive, so the sums have the same bits for any threads and batches.

mod axis;
mod contraction;
mod cost;
mod exec;
mod fallback;
mod fold;
mod inputs;
mod joined;
mod operand;
mod pattern;
mod product;
mod sums;
mod threads;
mod tiles;

use std::sync::Arc;

use datafusion::common::Result;

pub use self::exec::FoldExec;
use crate::options::VortexOptions;
use crate::util::PlanRef;

/// Replaces a fold in a plan that the engine has not optimized yet, and so spares it that work.
pub fn rewrite(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    match FoldExec::of(plan) {
        Some(fold) if !fold.is_large_look_up()? => Ok(Some(Arc::new(fold))),
        _ => Ok(None),
    }
}
