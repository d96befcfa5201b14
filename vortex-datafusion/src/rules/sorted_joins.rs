//! Joins of two tables that are both stored in the order of a key. Each partition walks one range of that key.

use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig, FileScanConfigBuilder};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};
use vortex_dataset::Dataset;
use vortex_file::File;

use super::key_filters::{column_within_casts, engine_filter_of};
use super::lineage::origin;
use crate::files::{PlannedFile, planned_dataset, whole_files};
use crate::joins::{JoinShape, KeyJoinExec, KeyRanges, MOST_SHARED_ROWS, Strategy};
use crate::options::VortexOptions;
use crate::source::VortexSource;
use crate::util::{EngineExpr, PlanRef};

/// A smaller build side fits the cache as a whole.
const MIN_BUILD_ROWS: usize = 100_000;

/// A scan that gives a side's rows, with nothing above it that changes their order.
struct SortedScan<'a> {
    config: &'a FileScanConfig,
    source: &'a VortexSource,
    table: &'a Dataset,
    /// The position of the key in the table.
    column: usize,
    bounds: RangeInclusive<i64>,
    is_filtered: bool,
}

impl<'a> SortedScan<'a> {
    fn giving(key: &EngineExpr, plan: &'a PlanRef) -> Option<Self> {
        let index = column_within_casts(key, &plan.schema())?;
        if plan.fetch().is_some() {
            return None;
        }
        if let Some((config, source)) = VortexSource::of(&**plan) {
            return Self::of(config, source, index);
        }
        let keeps_order =
            plan.is::<ProjectionExec>() || plan.is::<FilterExec>() || plan.is::<CooperativeExec>();
        if !keeps_order && !only_moves_batches(plan) {
            return None;
        }
        let mut scan = Self::giving(&origin(plan, index)?.expr, plan.children()[0])?;
        scan.is_filtered |= plan.is::<FilterExec>();
        Some(scan)
    }

    fn of(config: &'a FileScanConfig, source: &'a VortexSource, output: usize) -> Option<Self> {
        let expr = &source.projection.as_ref()[output].expr;
        let column = column_within_casts(expr, source.schema.table_schema())?;
        if !source.sorted_columns.contains(&column) || !config.output_ordering.is_empty() {
            return None;
        }
        let bounds = source.narrowings.get(column)?.as_ref()?;
        let greatest = bounds.least() + i128::from(bounds.span());
        Some(Self {
            config,
            source,
            table: planned_dataset(config)?,
            column,
            bounds: bounds.least().try_into().ok()?..=greatest.try_into().ok()?,
            is_filtered: !source.exact.is_empty(),
        })
    }

    fn rows(&self) -> usize {
        self.table.opened_files().map(File::rows).sum()
    }

    /// The scan with a partition for each of `ranges`, and without the engine's filter of this number.
    fn in_ranges(&self, ranges: &Arc<KeyRanges>, unused_filter: Option<u64>) -> Option<PlanRef> {
        let mut files = whole_files(&self.config.file_groups)?;
        files.sort_by_key(|file| match file.extension() {
            Some(PlannedFile::InDataset { position, .. }) => *position,
            _ => 0,
        });
        let config = FileScanConfigBuilder::from(self.config.clone())
            .with_file_groups(vec![FileGroup::new(files); ranges.partitions()])
            .with_preserve_order(true)
            .build();
        let mut source = self.source.without_hint(unused_filter);
        source.key_ranges = Some((self.column, ranges.clone()));
        Some(source.in_scan(&config))
    }
}

/// Whether `plan` changes the partitions of its rows in a way on which nothing can rely.
fn only_moves_batches(plan: &PlanRef) -> bool {
    let is_round_robin = matches!(plan.output_partitioning(), Partitioning::RoundRobinBatch(_));
    plan.is::<CoalescePartitionsExec>() || plan.is::<RepartitionExec>() && is_round_robin
}

/// `side` over another scan, whose partitions it keeps.
fn over(side: &PlanRef, scan: PlanRef) -> Result<PlanRef> {
    let Some(child) = side.children().pop() else {
        return Ok(scan);
    };
    let child = over(child, scan)?;
    if only_moves_batches(side) {
        return Ok(child);
    }
    replace_children_if_necessary(side.clone(), vec![child])
}

/// The position of a key by which both sides are sorted, and their scans, if walking them is the best way to join.
fn worth_walking(join: &HashJoinExec) -> Option<(usize, [SortedScan<'_>; 2])> {
    let mut keys = join.on.iter().enumerate();
    let (key, build, probe) = keys.find_map(|(key, (of_build, of_probe))| {
        let build = SortedScan::giving(of_build, &join.left)?;
        Some((key, build, SortedScan::giving(of_probe, &join.right)?))
    })?;
    // If a filter leaves few build rows, it is better to hold them all, since their keys then filter the probe side.
    let may_be_filtered = !build.source.hints.is_empty() && build.rows() <= MOST_SHARED_ROWS;
    let is_large = build.rows() >= MIN_BUILD_ROWS && !build.is_filtered && !may_be_filtered;
    is_large.then_some((key, [build, probe]))
}

/// Whether the rule will take `join`, once the engine has planned it with a shared build side.
pub fn suits(join: &HashJoinExec) -> bool {
    worth_walking(join).is_some()
}

pub fn rewrite(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    if let Some(join) = plan.downcast_ref::<HashJoinExec>()
        && join.mode == PartitionMode::CollectLeft
        && let Some((key, [build, probe])) = worth_walking(join)
        && let Some(shape) = JoinShape::of(join)
    {
        let wanted = match shape.keeps_lone_probe_rows() {
            true => i64::MIN..=i64::MAX,
            false => build.bounds.clone(),
        };
        let partitions = join.right.output_partitioning().partition_count();
        let table = build.table.clone();
        let ranges = KeyRanges::new(table, build.column, build.rows(), partitions, wanted);
        let ranges = Arc::new(ranges);
        let scans = [build, probe].map(|scan| scan.in_ranges(&ranges, engine_filter_of(join)));
        let [Some(build), Some(probe)] = scans else {
            return Ok(None);
        };
        let inputs = [over(&join.left, build)?, over(&join.right, probe)?];
        let ours = KeyJoinExec::new(join, shape, Strategy::Sorted { key }, inputs)?;
        return Ok(Some(Arc::new(ours)));
    }
    Ok(None)
}
