//! Compute on encoded data.

mod numbers;
mod order;
mod pieces;
mod reduce;
mod text;

pub use order::{Order, float_key};
pub use reduce::{Aggregate, Summary};
