//! Compute on encoded data.

mod order;

pub use order::{Order, float_key};
