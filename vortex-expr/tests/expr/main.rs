//! Expressions, from their text to their values.

mod functions;
mod limits;
mod sql;
mod zones;
