//! Scans of tables that are stored in the order of a key, and sharing them out by ranges of that key.

use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig, FileScanConfigBuilder};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};
use vortex_dataset::Dataset;

use super::key_filters::column_within_casts;
use super::lineage::origin;
use crate::files::{PlannedFile, planned_dataset, stored_rows, whole_files};
use crate::joins::KeyRanges;
use crate::source::VortexSource;
use crate::util::{EngineExpr, PlanRef};

/// A scan that gives a plan's rows in the order of a key, with nothing above it that changes their order.
pub struct SortedScan<'a> {
    pub config: &'a FileScanConfig,
    pub source: &'a VortexSource,
    table: &'a Dataset,
    /// The position of the key in the table.
    column: usize,
    pub bounds: RangeInclusive<i64>,
    pub is_filtered: bool,
}

impl<'a> SortedScan<'a> {
    pub fn giving(key: &EngineExpr, plan: &'a PlanRef) -> Option<Self> {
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
        if !source.sorted_columns.contains(&column) {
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

    pub fn rows(&self) -> usize {
        stored_rows(self.table)
    }

    /// Ranges of the `wanted` keys that share its rows out equally.
    pub fn ranges(&self, partitions: usize, wanted: RangeInclusive<i64>) -> Arc<KeyRanges> {
        let table = self.table.clone();
        Arc::new(KeyRanges::new(
            table,
            self.column,
            self.rows(),
            partitions,
            wanted,
        ))
    }

    /// The scan with a partition for each of `ranges`, and without the engine's filter of this number.
    pub fn in_ranges(
        &self,
        ranges: &Arc<KeyRanges>,
        unused_filter: Option<u64>,
    ) -> Option<PlanRef> {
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
pub fn over(side: &PlanRef, scan: PlanRef) -> Result<PlanRef> {
    let Some(child) = side.children().pop() else {
        return Ok(scan);
    };
    let child = over(child, scan)?;
    if only_moves_batches(side) {
        return Ok(child);
    }
    replace_children_if_necessary(side.clone(), vec![child])
}
