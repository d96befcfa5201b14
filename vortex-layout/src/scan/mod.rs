//! The scan. It rules out rows by the statistics of files and then of zones, runs the filter's conjuncts in order of
//! their measured worth, and last decodes the surviving rows of the projected columns.
//!
//! A [`Query`] becomes a [`Plan`], which [`Splits`] cuts into independent [`Split`]s. Each gives [`Batch`]es.

mod batch;
mod conjunct;
mod inputs;
mod metrics;
mod pending;
mod plan;
mod query;
mod split;
mod splits;
mod wanted;

pub use batch::{Batch, Columns};
pub use metrics::Metrics;
pub use plan::Plan;
pub use query::{DynamicFilter, InterruptCheck, Lookup, Output, ProjectedField, Query, Tuning};
pub use split::{Split, StepOptions};
pub use splits::{Splits, Stretch};
pub use wanted::Wanted;
