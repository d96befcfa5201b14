//! Bringing an Arrow array to another type without changing a value.
//!
//! `walk` goes through the two types side by side. It hands arrays without children to `leaves`, which picks
//! among the conversions of `numbers`, `times` and `text`. Those are built on `rows`.

mod leaves;
mod lists;
mod numbers;
mod rows;
mod rule;
mod text;
mod times;
mod walk;

pub use rule::Conform;
pub(super) use rule::match_fields;
pub use walk::conform;
