//! Optimizer rules that carry what the files know up into the query.

mod bounds;
mod dense;
mod encoded;
mod joins;
mod narrow_expr;
mod narrowing;
mod partial;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

use crate::VortexOptions;

type Plan = Arc<dyn ExecutionPlan>;
type Rules = Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>>;

/// Offers each node, from the leaves up, to a function that may replace it.
#[derive(Debug)]
struct Rule {
    name: &'static str,
    is_on: fn(&VortexOptions) -> bool,
    rewrite: fn(&Plan, &VortexOptions) -> Result<Option<Plan>>,
}

impl PhysicalOptimizerRule for Rule {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let options = VortexOptions::of(config);
        if !(self.is_on)(&options) {
            return Ok(plan);
        }
        plan.transform_up(|plan| {
            Ok((self.rewrite)(&plan, &options)?.map_or(Transformed::no(plan), Transformed::yes))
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

/// The engine's rules with ours among them.
pub fn among(mut rules: Rules) -> Rules {
    rules.retain(|rule| !rule.name().starts_with("vortex_"));
    // Groups are narrowed before rows are shared out by their hashes, which narrowing changes.
    if let Some(at) = rules
        .iter()
        .position(|rule| rule.name() == "EnsureRequirements")
    {
        rules.insert(
            at,
            Arc::new(Rule {
                name: "vortex_narrow_groups",
                is_on: |it| it.narrowing,
                rewrite: narrowing::groups,
            }),
        );
        rules.insert(
            at,
            Arc::new(Rule {
                name: "vortex_joins",
                is_on: |it| it.sortedness,
                rewrite: joins::rewrite,
            }),
        );
    }
    // Sorts are narrowed once those that are not needed are gone.
    rules.push(Arc::new(Rule {
        name: "vortex_narrow_sorts",
        is_on: |it| it.narrowing,
        rewrite: narrowing::sorts,
    }));
    rules.push(Arc::new(Rule {
        name: "vortex_encoded_aggregates",
        is_on: |it| it.encoded_aggregates,
        rewrite: encoded::rewrite,
    }));
    rules.push(Arc::new(Rule {
        name: "vortex_dense_grouping",
        is_on: |it| it.dense_grouping,
        rewrite: dense::rewrite,
    }));
    rules
}
