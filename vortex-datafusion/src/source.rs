//! A scan's plan: what it projects, and what it filters by.

use std::fmt;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::common::{Result, not_impl_err, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::physical_plan::{
    FileOpener, FileScanConfig, FileScanConfigBuilder, FileSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::memory_pool::{MemoryPool, UnboundedMemoryPool};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::utils::conjunction_opt;
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan};
use object_store::ObjectStore;

use crate::convert;
use crate::kernels::Narrowing;
use crate::opener::Opener;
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

    /// The scan that `plan` is, if it is one of ours.
    pub fn of(plan: &dyn ExecutionPlan) -> Option<(&FileScanConfig, &Self)> {
        plan.downcast_ref::<DataSourceExec>()?
            .downcast_to_file_source()
    }

    /// Makes what use it can of a filter, and says whether the engine may drop its own copy.
    fn take_filter(&mut self, filter: EngineExpr) -> PushedDown {
        let schema = self.schema.table_schema();
        if convert::exact(&filter, schema).is_some() {
            self.exact.push(filter);
            return PushedDown::Yes;
        }
        // A dynamic filter says nothing yet, but may once the query runs.
        let is_useful = convert::is_dynamic(&filter) || convert::relaxed(&filter, schema).is_some();
        if is_useful && !self.hints.contains(&filter) {
            self.hints.push(filter);
        }
        PushedDown::No
    }
}

impl FileSource for VortexSource {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        if config.expr_adapter_factory.is_some() {
            return not_impl_err!(
                "a Vortex scan fits files to the table itself, and takes no expression adapter"
            );
        }
        Ok(Arc::new(Opener::new(
            self.clone(),
            store,
            config,
            partition,
        )))
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        Arc::new(Self {
            batch_size,
            ..self.clone()
        })
    }

    fn filter(&self) -> Option<EngineExpr> {
        conjunction_opt(self.exact.iter().cloned())
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection)
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        "vortex"
    }

    fn fmt_extra(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for filter in &self.exact {
            write!(f, ", filter={filter}")?;
        }
        for hint in &self.hints {
            write!(f, ", hint={hint}")?;
        }
        Ok(())
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<EngineExpr>,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let mut source = self.clone();
        let answers = filters
            .into_iter()
            .map(|filter| source.take_filter(filter))
            .collect();
        let source: Arc<dyn FileSource> = Arc::new(source);
        Ok(
            FilterPushdownPropagation::with_parent_pushdown_result(answers)
                .with_updated_node(source),
        )
    }

    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        Ok(Some(Arc::new(Self {
            projection: self.projection.try_merge(projection)?,
            ..self.clone()
        })))
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&EngineExpr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.exact
            .iter()
            .chain(&self.hints)
            .chain(self.projection.iter().map(|column| &column.expr))
            .apply_until_stop(f)
    }
}
