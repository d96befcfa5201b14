//! Filters on encoded data.
//!
//! A comparison with literals becomes a [`ValuePredicate`] once. [`Array::matches`](crate::Array::matches) then hands
//! it down the cascade: ALP moves its bounds, a dictionary asks its values, and what is left compares blocks.

mod bitmap;
mod intervals;
mod matches;
mod predicate;
mod strings;

pub use bitmap::IntegerBitmap;
pub use intervals::IntervalSet;
pub use predicate::{Check, Pattern, ValuePredicate};
