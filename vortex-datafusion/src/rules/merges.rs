//! Reading sorted files from end to end, where the engine would cut them up and merge the parts again.
//!
//! A merge runs on one thread, and takes longer than decoding. So the parts gain only where there is more to do.

use datafusion::common::Result;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;

use crate::files::whole_files;
use crate::options::VortexOptions;
use crate::source::VortexSource;
use crate::util::PlanRef;

pub fn rewrite(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    let Some(merge) = plan.downcast_ref::<SortPreservingMergeExec>() else {
        return Ok(None);
    };
    let Some((config, source)) = VortexSource::of(&**merge.input()) else {
        return Ok(None);
    };
    let has_limit = merge.fetch().is_some() || config.limit.is_some();
    if has_limit || !only_decodes(source) {
        return Ok(None);
    }
    let Some(files) = whole_files(&config.file_groups) else {
        return Ok(None);
    };
    let in_one_partition = FileScanConfigBuilder::from(config.clone())
        .with_file_groups(vec![FileGroup::new(files)])
        .build();
    let scan: PlanRef = DataSourceExec::from_data_source(in_one_partition);
    // The engine checks, by their bounds, that the files follow each other.
    let order = scan.equivalence_properties();
    let is_in_order = order.ordering_satisfy(merge.expr().iter().cloned())?;
    Ok(is_in_order.then_some(scan))
}

fn only_decodes(source: &VortexSource) -> bool {
    let mut outputs = source.projection.iter();
    !source.filters() && outputs.all(|output| output.expr.is::<Column>())
}
