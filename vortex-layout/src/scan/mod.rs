//! The scan: file statistics first, then zones, then the conjuncts in order of their measured worth, and last the
//! surviving rows of the projected columns.

mod conjunct;
mod inputs;
mod plan;
mod split;

pub use plan::{Column, Dynamic, Lookup, Metrics, Plan, Query, Wanted};
pub use split::{Batch, Columns, Split, Spread, Stepped};
