//! Compute on encoded data: aggregates, and whether an array is sorted.

mod aggregate;
mod morsels;
mod numbers;
mod sortedness;
mod text;
mod totals;
mod weights;

pub use aggregate::{Aggregate, Summary};

pub use crate::scalar::order::{Order, float_key};
