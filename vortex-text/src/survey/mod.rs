//! Finds a column's type from all of its values.
//!
//! A column starts with every reading open: boolean, number with either decimal mark, time, date in each format. Each
//! value strikes out those it doesn't fit. If none is left, the column is text. If two are left that disagree, the user
//! must choose.

mod observe;
mod verdict;

pub use observe::{ANY, LITERAL, Readings, Survey, TEMPORAL, looks_typed, readings_of};
pub use verdict::{Locale, decimal_mark};
