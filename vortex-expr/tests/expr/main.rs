//! Expressions, from their text to their values.

mod limits;
mod sql;
