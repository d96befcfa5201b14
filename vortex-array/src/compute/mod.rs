//! Compute on encoded data, and the kernels behind a query engine's shortcuts.

mod dense;
mod narrow;
mod numbers;
mod order;
mod pieces;
mod reduce;
mod text;

pub use dense::{DenseGroups, DenseKey};
pub use narrow::Narrowing;
pub use order::{Order, float_key};
pub use reduce::{Aggregate, Summary};
