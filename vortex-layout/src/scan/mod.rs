//! The scan. It rules out rows by the statistics of files, and then by an index or by those of zones, runs the filter's conjuncts in order of
//! their measured worth, and last decodes the surviving rows of the projected columns.
//!
//! A [`Query`] becomes a [`Plan`], which [`Splits`] cuts into independent [`Split`]s. Each gives [`Batch`]es.
//!
//! | Word | Rows |
//! |---|---|
//! | Part | The wanted ones of one file, or scattered ones of many |
//! | [`Stretch`] | Those that lie in the same segments, which their splits therefore share |
//! | Split | Those that one thread works on. `vortex-file` gives it bytes, and then calls it a task |
//! | Window | The most that one batch is made from, before the filter |
//! | Zone | Those that one entry of a zone map describes |

mod batch;
mod conjunct;
mod inputs;
mod metrics;
mod pending;
mod plan;
mod probe;
mod query;
mod split;
mod splits;
mod wanted;

pub use batch::{Batch, Columns};
pub use metrics::Metrics;
pub use plan::Plan;
pub use query::{
    DynamicFilter, FieldSource, InterruptCheck, Lookup, Output, ProjectedField, Query, Tuning,
};
pub use split::{Split, StepOptions};
pub use splits::{Splits, Stretch};
pub use wanted::Wanted;
