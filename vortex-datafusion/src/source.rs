//! A scan's plan: what it projects, and what it filters by.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{Result, plan_err};
use datafusion::datasource::physical_plan::{FileScanConfig, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::memory_pool::{MemoryPool, UnboundedMemoryPool};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;

use crate::joins::{KeyFilter, KeyRanges};
use crate::kernels::Narrowing;
use crate::options::VortexOptions;
use crate::statistics::Footers;
use crate::util::{EngineExpr, PlanRef};

/// DataFusion's default. It sets the session's own before a scan runs.
const DEFAULT_BATCH_SIZE: usize = 8192;

#[derive(Clone)]
pub struct VortexSource {
    pub schema: TableSchema,
    pub projection: ProjectionExprs,
    /// Every row that the scan gives passes these.
    pub exact: Vec<EngineExpr>,
    /// The engine applies these itself, and some change while it runs. The scan drops what rows it can.
    pub hints: Vec<EngineExpr>,
    /// Joins above want only the rows whose column, at this position in the table, has one of their keys.
    pub key_filters: Vec<(usize, Arc<KeyFilter>)>,
    /// For a sorted join or grouping: each partition has all the files, and takes its range of the column at this position.
    pub key_ranges: Option<(usize, Arc<KeyRanges>)>,
    /// The positions of the columns that ascend through all the files, and are never null.
    pub sorted_columns: Arc<[usize]>,
    /// For each column of the table, where their statistics allow it.
    pub narrowings: Arc<[Option<Narrowing>]>,
    pub batch_size: usize,
    pub pool: Arc<dyn MemoryPool>,
    pub metrics: ExecutionPlanMetricsSet,
}

impl VortexSource {
    pub fn new(schema: TableSchema) -> Self {
        let all_columns: Vec<_> = (0..schema.table_schema().fields().len()).collect();
        Self {
            projection: ProjectionExprs::from_indices(&all_columns, schema.table_schema()),
            schema,
            exact: Vec::new(),
            hints: Vec::new(),
            key_filters: Vec::new(),
            key_ranges: None,
            sorted_columns: [].into(),
            narrowings: [].into(),
            batch_size: DEFAULT_BATCH_SIZE,
            pool: Arc::new(UnboundedMemoryPool::default()),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    /// The scan of `config`, which has one of these as its source, with what the `footers` of its files prove.
    pub fn plan(
        state: &dyn Session,
        mut config: FileScanConfig,
        footers: &Footers,
    ) -> Result<PlanRef> {
        let Some(source) = config.file_source.downcast_ref::<Self>() else {
            return plan_err!("a Vortex scan needs a Vortex source");
        };
        config.file_source = Arc::new(Self {
            pool: state.runtime_env().memory_pool.clone(),
            sorted_columns: footers.sorted_columns().into(),
            narrowings: footers.narrowings().into(),
            ..source.clone()
        });
        if VortexOptions::of(state.config_options()).sortedness {
            // The engine checks, by their bounds, that files which share a partition follow each other.
            config.output_ordering.extend(footers.orderings());
        }
        // Only the builder marks a scan with an order as one whose partitions may not take each other's files.
        let config = FileScanConfigBuilder::from(config).build();
        Ok(DataSourceExec::from_data_source(config))
    }

    /// The scan of `config` with this as its source.
    pub fn in_scan(self, config: &FileScanConfig) -> PlanRef {
        let mut config = config.clone();
        config.file_source = Arc::new(self);
        DataSourceExec::from_data_source(config)
    }

    /// A copy without the engine's dynamic filter of this number.
    pub fn without_hint(&self, filter: Option<u64>) -> Self {
        let mut source = self.clone();
        if filter.is_some() {
            source.hints.retain(|hint| hint.expression_id() != filter);
        }
        source
    }

    /// Whether it may leave some rows out.
    pub fn filters(&self) -> bool {
        let is_narrowed_by_keys = !self.key_filters.is_empty() || self.key_ranges.is_some();
        is_narrowed_by_keys || !self.exact.is_empty() || !self.hints.is_empty()
    }

    /// The scan that `plan` is, if it is one of ours.
    pub fn of(plan: &dyn ExecutionPlan) -> Option<(&FileScanConfig, &Self)> {
        plan.downcast_ref::<DataSourceExec>()?
            .downcast_to_file_source()
    }
}
