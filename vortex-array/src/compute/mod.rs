//! Compute on encoded data: aggregates, and whether an array is sorted.

mod aggregate;
mod compare_arrow;
mod elementwise;
mod morsels;
mod numbers;
mod pieces;
mod repetition;
mod sortedness;
mod text;
mod totals;
mod weights;

pub use aggregate::{Aggregate, Summary};
pub use compare_arrow::{Comparison, compare_arrow};
pub use elementwise::{Kernel, KernelInput, elementwise};

pub use crate::scalar::order::{Order, float_key};
