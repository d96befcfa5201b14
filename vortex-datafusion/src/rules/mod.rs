//! Optimizer rules that carry what the files know up into the query.

mod bounds;
mod build_sides;
mod casts;
mod code_expr;
mod dense;
mod dense_joins;
mod encoded;
mod joins;
mod late_fetch;
mod key_filters;
mod lineage;
mod merges;
mod narrow_expr;
mod narrow_joins;
mod narrowing;
mod partial;
mod received;
mod sorted_joins;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;

pub use self::bounds::{estimated_rows, of_column as column_bounds};
pub use self::received::ReceivedExec;
use crate::options::VortexOptions;
use crate::util::PlanRef;

type Rules = Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>>;

/// Offers each node, from the leaves up, to a function that may replace it.
#[derive(Debug)]
struct Rule {
    name: &'static str,
    is_on: fn(&VortexOptions) -> bool,
    rewrite: fn(&PlanRef, &VortexOptions) -> Result<Option<PlanRef>>,
}

const CASTS: Rule = Rule {
    name: "vortex_casts",
    is_on: |_| true,
    rewrite: casts::rewrite,
};
const JOINS: Rule = Rule {
    name: "vortex_joins",
    is_on: |options| options.sortedness,
    rewrite: joins::rewrite,
};
const BUILD_SIDES: Rule = Rule {
    name: "vortex_build_sides",
    is_on: |options| options.dense_joins || options.sorted_joins,
    rewrite: build_sides::rewrite,
};
const SORTED_JOINS: Rule = Rule {
    name: "vortex_sorted_joins",
    is_on: |options| options.sorted_joins,
    rewrite: sorted_joins::rewrite,
};
const DENSE_JOINS: Rule = Rule {
    name: "vortex_dense_joins",
    is_on: |options| options.dense_joins,
    rewrite: dense_joins::rewrite,
};
const MERGES: Rule = Rule {
    name: "vortex_merges",
    is_on: |options| options.sortedness,
    rewrite: merges::rewrite,
};
const NARROW_JOINS: Rule = Rule {
    name: "vortex_narrow_joins",
    is_on: |options| options.narrow_joins,
    rewrite: narrow_joins::rewrite,
};
const NARROW_GROUPS: Rule = Rule {
    name: "vortex_narrow_groups",
    is_on: |options| options.narrowing,
    rewrite: narrowing::groups,
};
const NARROW_SORTS: Rule = Rule {
    name: "vortex_narrow_sorts",
    is_on: |options| options.narrowing,
    rewrite: narrowing::sorts,
};
const ENCODED_AGGREGATES: Rule = Rule {
    name: "vortex_encoded_aggregates",
    is_on: |options| options.encoded_aggregates,
    rewrite: encoded::rewrite,
};
const DENSE_GROUPING: Rule = Rule {
    name: "vortex_dense_grouping",
    is_on: |options| options.dense_grouping,
    rewrite: dense::rewrite,
};

/// The engine's rules with ours among them.
pub fn among(mut rules: Rules) -> Rules {
    // A session may be registered twice.
    rules.retain(|rule| !rule.name().starts_with("vortex_"));
    // What a cast makes untrue is withdrawn before any rule can rely on it.
    rules.insert(0, Arc::new(CASTS));
    // Rows are best estimated while filters are still operators of their own.
    if let Some(position) = rules
        .iter()
        .position(|rule| rule.name() == "join_selection")
    {
        rules.insert(position + 1, Arc::new(JOINS));
        rules.insert(position + 2, Arc::new(BUILD_SIDES));
        rules.insert(position + 3, Arc::new(NARROW_JOINS));
    }
    // Groups are narrowed before rows are shared out by their hashes, which narrowing changes.
    if let Some(position) = rules
        .iter()
        .position(|rule| rule.name() == "EnsureRequirements")
    {
        rules.insert(position, Arc::new(NARROW_GROUPS));
    }
    rules.push(Arc::new(MERGES));
    // Sorts are narrowed once those that are not needed are gone.
    rules.push(Arc::new(NARROW_SORTS));
    // It has to see the engine's own joins.
    rules.push(Arc::new(late_fetch::LateFetch));
    rules.push(Arc::new(SORTED_JOINS));
    rules.push(Arc::new(DENSE_JOINS));
    rules.push(Arc::new(ENCODED_AGGREGATES));
    rules.push(Arc::new(DENSE_GROUPING));
    rules
}

/// The last of our rules, which add operators that cannot be sent to a worker. They run there instead.
pub fn for_each_stage() -> Rules {
    let rules = among(Vec::new()).into_iter();
    let from_narrowing = rules.skip_while(|rule| rule.name() != NARROW_SORTS.name);
    from_narrowing.skip(1).collect()
}

impl PhysicalOptimizerRule for Rule {
    fn optimize(&self, plan: PlanRef, config: &ConfigOptions) -> Result<PlanRef> {
        let options = VortexOptions::of(config);
        if !(self.is_on)(&options) {
            return Ok(plan);
        }
        plan.transform_up(|node| match (self.rewrite)(&node, &options)? {
            Some(replacement) => Ok(Transformed::yes(replacement)),
            None => Ok(Transformed::no(node)),
        })
        .data()
    }

    fn name(&self) -> &str {
        self.name
    }

    fn schema_check(&self) -> bool {
        true
    }
}
