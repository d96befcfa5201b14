//! Optimizer rules that carry what the files know up into the query.

mod bounds;
mod build_sides;
mod casts;
mod code_expr;
mod dense;
mod dense_joins;
mod encoded;
mod guards;
mod key_filters;
mod late_fetch;
mod lineage;
mod merges;
mod narrow_expr;
mod narrow_joins;
mod narrowing;
mod partial;
mod received;
mod runs;
mod sorted_grouping;
mod sorted_joins;
mod sorted_scans;
mod unordered_scans;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;

pub use self::bounds::{estimated_rows, of_column as column_bounds};
pub use self::guards::{Guard, GuardExec};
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
const HIDE_CONSTANTS: Rule = Rule {
    name: "vortex_hide_constants",
    is_on: |_| true,
    rewrite: guards::hide_constants,
};
const CLOSE_NAMESAKES: Rule = Rule {
    name: "vortex_close_namesakes",
    is_on: |_| true,
    rewrite: guards::close_namesakes,
};
const OPEN_NAMESAKES: Rule = Rule {
    name: "vortex_open_namesakes",
    is_on: |_| true,
    rewrite: guards::open_namesakes,
};
const FOLDS: Rule = Rule {
    name: "vortex_folds",
    is_on: |options| options.folds,
    rewrite: crate::folds::rewrite,
};
const UNORDERED_SCANS: Rule = Rule {
    name: "vortex_unordered_scans",
    is_on: |options| options.sortedness,
    rewrite: unordered_scans::rewrite,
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
const NARROW_JOINS_FOR_WORKERS: Rule = Rule {
    rewrite: narrow_joins::rewrite_for_workers,
    ..NARROW_JOINS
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
const SORTED_GROUPING: Rule = Rule {
    name: "vortex_sorted_grouping",
    is_on: |options| options.sorted_grouping,
    rewrite: sorted_grouping::rewrite,
};
const DENSE_GROUPING: Rule = Rule {
    name: "vortex_dense_grouping",
    is_on: |options| options.dense_grouping,
    rewrite: dense::rewrite,
};

/// Where a session runs its queries.
#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    OneProcess,
    Workers,
}

/// The engine's rules with ours among them.
pub fn among(mut rules: Rules, placement: Placement) -> Rules {
    // A session may be registered twice.
    rules.retain(|rule| !rule.name().starts_with("vortex_"));
    // What is untrue is withdrawn before any rule can rely on it, and a fold is found before the engine has worked on
    // its join and its grouping.
    let first: Rules = vec![Arc::new(CASTS), Arc::new(HIDE_CONSTANTS), Arc::new(FOLDS)];
    rules.splice(..0, first);
    for pushdown in ["FilterPushdown", "FilterPushdown(Post)"] {
        if let Some(position) = position_of(pushdown, &rules) {
            rules.insert(position + 1, Arc::new(OPEN_NAMESAKES));
            rules.insert(position, Arc::new(CLOSE_NAMESAKES));
        }
    }
    // Rows are best estimated while filters are still operators of their own.
    if let Some(position) = position_of("join_selection", &rules) {
        let next = position + 1;
        rules.splice(next..next, for_joins(placement));
    }
    // Groups are narrowed before rows are shared out by their hashes, which narrowing changes.
    if let Some(position) = position_of("EnsureRequirements", &rules) {
        rules.insert(position, Arc::new(NARROW_GROUPS));
    }
    rules.push(Arc::new(MERGES));
    // Sorts are narrowed once those that are not needed are gone.
    rules.push(Arc::new(NARROW_SORTS));
    if placement == Placement::OneProcess {
        rules.extend(for_each_stage());
    }
    rules
}

fn position_of(name: &str, rules: &Rules) -> Option<usize> {
    rules.iter().position(|rule| rule.name() == name)
}

fn for_joins(placement: Placement) -> Rules {
    match placement {
        Placement::OneProcess => vec![
            Arc::new(UNORDERED_SCANS),
            Arc::new(BUILD_SIDES),
            Arc::new(NARROW_JOINS),
        ],
        // A shared build side would keep a join on one worker.
        Placement::Workers => vec![
            Arc::new(UNORDERED_SCANS),
            Arc::new(NARROW_JOINS_FOR_WORKERS),
        ],
    }
}

/// The last of our rules, which add operators that cannot be sent to a worker. They run there instead.
///
/// A scan that a join filters keeps the statistics of all its rows, so none of the engine's rules may follow these.
pub fn for_each_stage() -> Rules {
    vec![
        // It has to see the engine's own joins.
        Arc::new(late_fetch::LateFetch),
        Arc::new(SORTED_JOINS),
        Arc::new(DENSE_JOINS),
        Arc::new(ENCODED_AGGREGATES),
        Arc::new(SORTED_GROUPING),
        Arc::new(DENSE_GROUPING),
    ]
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
