//! Compute on encoded data: aggregates, and whether an array is sorted.

mod aggregate;
mod morsels;
mod numbers;
mod order;
mod sortedness;
mod text;
mod totals;
mod weights;

pub use aggregate::{Aggregate, Summary};
pub use order::{Order, float_key};
