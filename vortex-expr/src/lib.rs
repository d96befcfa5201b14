//! Filters and projections as people write them.
//!
//! An [`Expr`] is built in Rust or parsed from SQL. Binding it to a row type gives a typed tree: a [`BoundExpr`] for a
//! value, or a [`Predicate`] for a condition. In a predicate, literals have become sets of values, and three-valued
//! logic has become two-valued. Both are evaluated on encoded arrays, and a predicate can be judged by their [`Bounds`]
//! alone. [`Keys`] do the same job for a lookup.

// From the bottom up: literals and the `functions` that take them; the `tree` as it is written, with `build` and `sql`;
// the `typed` tree, with `evaluate`, `prune` and `listed`; and `bind`, which leads from the one to the other.
mod arrow;
mod bind;
mod bounds;
mod build;
mod calendar;
mod compare;
mod display;
mod evaluate;
mod family;
pub mod functions;
mod keys;
mod like;
mod listed;
mod literal;
mod moment_text;
mod mosaic;
mod names;
mod needle;
mod number;
mod operators;
mod place;
mod predicate;
pub mod prefix;
mod prune;
mod sql;
mod stack;
mod time;
mod tree;
mod typed;
mod zone;

pub use bounds::{Bounds, Verdict};
pub use build::{call, case, column, nested};
pub use evaluate::{ColumnSource, is_row_failure};
pub use keys::Keys;
pub use listed::ListedValue;
pub use literal::Literal;
pub use names::{FieldPath, dtype_at, resolve};
pub use operators::{Floats, Op};
pub use sql::SelectItem;
pub use tree::{Expr, MAX_DEPTH};
pub use typed::{BoundExpr, Predicate};
