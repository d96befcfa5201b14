//! Under a hash join, a scan keeps its order to itself.
//!
//! The engine would carry that order through the join's exchanges, by merges that cost more than the order saves.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::physical_plan::FileScanConfigBuilder;
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::sorts::sort::SortExec;

use crate::options::VortexOptions;
use crate::source::VortexSource;
use crate::util::PlanRef;

pub fn rewrite(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    if !plan.is::<HashJoinExec>() {
        return Ok(None);
    }
    let unordered = plan.clone().transform_down(|node| Ok(forget_order(node)))?;
    Ok(unordered.transformed.then_some(unordered.data))
}

fn forget_order(node: PlanRef) -> Transformed<PlanRef> {
    if node.is::<SortExec>() {
        // Below a sort, the order may make that sort needless.
        return Transformed::new(node, false, TreeNodeRecursion::Jump);
    }
    match VortexSource::of(&*node) {
        Some((config, _)) if !config.output_ordering.is_empty() => {
            let config = FileScanConfigBuilder::from(config.clone())
                .with_output_ordering(Vec::new())
                .build();
            Transformed::yes(DataSourceExec::from_data_source(config))
        }
        _ => Transformed::no(node),
    }
}
