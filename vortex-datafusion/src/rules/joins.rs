//! Under a hash join, a scan keeps its order to itself.
//!
//! The engine would carry that order through the join's exchanges, by merges that cost more than the order saves.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::physical_plan::FileScanConfigBuilder;
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::sorts::sort::SortExec;

use super::Plan;
use crate::VortexOptions;
use crate::source::VortexSource;

pub fn rewrite(plan: &Plan, _: &VortexOptions) -> Result<Option<Plan>> {
    if !plan.is::<HashJoinExec>() {
        return Ok(None);
    }
    let unordered = plan.clone().transform_down(|plan| {
        Ok(
            match VortexSource::of(&*plan).filter(|(config, _)| !config.output_ordering.is_empty())
            {
                Some((config, _)) => {
                    let config = FileScanConfigBuilder::from(config.clone())
                        .with_output_ordering(Vec::new())
                        .build();
                    Transformed::yes(DataSourceExec::from_data_source(config) as Plan)
                }
                None if plan.is::<SortExec>() => {
                    Transformed::new(plan, false, TreeNodeRecursion::Jump)
                }
                None => Transformed::no(plan),
            },
        )
    })?;
    Ok(unordered.transformed.then_some(unordered.data))
}
