//! The kernels behind the optimizer rules. They work on Arrow arrays, and know nothing of plans.

mod dense;
mod fixed;
mod narrow;

pub use dense::{DenseGroups, DenseKey};
pub use narrow::Narrowing;
