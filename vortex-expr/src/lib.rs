//! Filters as people write them.
//!
//! An [`Expr`] is built in Rust or parsed from SQL. Binding it to a row type gives a [`Predicate`], in which literals
//! have become sets of stored values and three-valued logic has become two-valued. A predicate is evaluated on arrays,
//! or judged by their [`Bounds`] alone. [`Keys`] do the same job for a lookup.

mod allowance;
mod bind;
mod bounds;
mod cast;
mod compare;
mod family;
pub mod functions;
mod keys;
mod like;
mod literal;
mod names;
mod number;
mod predicate;
mod sets;
mod sql;
mod time;
mod tokens;
mod tree;

pub use bounds::{Bounds, Verdict};
pub use keys::Keys;
pub use literal::Literal;
pub use names::{FieldPath, dtype_at, resolve};
pub use predicate::Predicate;
pub use tree::{Expr, Floats, MAX_DEPTH, Op, column, nested};
