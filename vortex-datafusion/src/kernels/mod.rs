//! The kernels behind the optimizer rules. They work on Arrow arrays, and know nothing of plans.

mod codes;
mod dense;
mod fixed;
mod narrow;

pub(crate) use codes::Codebook;
pub use dense::{DenseGroups, DenseKey};
pub(crate) use fixed::{fixed_cells, stored_integer};
pub use narrow::Narrowing;
