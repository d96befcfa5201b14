//! The settings that SQL can change.

use datafusion::common::config::{ConfigExtension, ConfigOptions};
use datafusion::common::extensions_options;

extensions_options! {
    /// The switches, as in `SET vortex.narrowing = false`. None changes an answer.
    pub struct VortexOptions {
        /// Run a join and a sum of products as a product of matrices.
        pub folds: bool, default = true
        /// Tell the engine which columns are sorted.
        pub sortedness: bool, default = true
        /// Compute aggregates of whole columns without decoding them.
        pub encoded_aggregates: bool, default = true
        /// Group by keys with few possible values in an array, and not in a hash table.
        pub dense_grouping: bool, default = true
        /// Group a table by the key that it is sorted by, run after run.
        pub sorted_grouping: bool, default = true
        /// Join on integer keys through a bitmap of them, which also filters the other side's scan.
        pub dense_joins: bool, default = true
        /// Join tables that are sorted by the key by walking them in step.
        pub sorted_joins: bool, default = true
        /// Carry a grouping's keys through the joins before it as small integers.
        pub narrow_joins: bool, default = true
        /// Narrow columns ahead of a sort or a grouping.
        pub narrowing: bool, default = true
        /// Read the columns that a top-k only carries for just the rows that win.
        pub late_fetch: bool, default = true
    }
}

impl ConfigExtension for VortexOptions {
    const PREFIX: &'static str = "vortex";
}

impl VortexOptions {
    pub(crate) fn of(config: &ConfigOptions) -> Self {
        config.extensions.get::<Self>().cloned().unwrap_or_default()
    }
}
