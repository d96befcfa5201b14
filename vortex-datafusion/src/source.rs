//! A scan's plan: what it projects, and what it filters by.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::datasource::physical_plan::{FileOpener, FileScanConfig, FileSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::memory_pool::{MemoryPool, UnboundedMemoryPool};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::utils::conjunction_opt;
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan};
use object_store::ObjectStore;

use crate::convert;
use crate::footers::Footers;
use crate::kernels::Narrowing;
use crate::opener::Opener;

#[derive(Clone)]
pub struct VortexSource {
    pub schema: TableSchema,
    pub projection: ProjectionExprs,
    /// Every row that the scan gives passes these.
    pub exact: Vec<Arc<dyn PhysicalExpr>>,
    /// The engine applies these itself, and some change while it runs. The scan drops what rows it can.
    pub hints: Vec<Arc<dyn PhysicalExpr>>,
    /// For each column of the files, where their statistics allow it.
    pub narrowings: Arc<[Option<Narrowing>]>,
    pub batch_size: usize,
    pub footers: Arc<Footers>,
    pub pool: Arc<dyn MemoryPool>,
    pub metrics: ExecutionPlanMetricsSet,
}

impl VortexSource {
    pub fn new(schema: TableSchema, footers: Arc<Footers>) -> Self {
        let all: Vec<_> = (0..schema.table_schema().fields().len()).collect();
        Self {
            projection: ProjectionExprs::from_indices(&all, schema.table_schema()),
            schema,
            exact: Vec::new(),
            hints: Vec::new(),
            narrowings: [].into(),
            batch_size: 8192,
            footers,
            pool: Arc::new(UnboundedMemoryPool::default()),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    /// The scan that `plan` is, if it is one of ours.
    pub fn of(plan: &dyn ExecutionPlan) -> Option<(&FileScanConfig, &Self)> {
        plan.downcast_ref::<DataSourceExec>()?
            .downcast_to_file_source()
    }
}

impl FileSource for VortexSource {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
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

    fn filter(&self) -> Option<Arc<dyn PhysicalExpr>> {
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
        self.exact
            .iter()
            .try_for_each(|filter| write!(f, ", filter={filter}"))?;
        self.hints
            .iter()
            .try_for_each(|hint| write!(f, ", hint={hint}"))
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let (mut source, schema) = (self.clone(), self.schema.table_schema());
        let answers = filters.into_iter().map(|filter| {
            if convert::exact(&filter, schema).is_some() {
                source.exact.push(filter);
                return PushedDown::Yes;
            }
            if (convert::is_dynamic(&filter) || convert::relaxed(&filter, schema).is_some())
                && !source.hints.contains(&filter)
            {
                source.hints.push(filter);
            }
            PushedDown::No
        });
        Ok(
            FilterPushdownPropagation::with_parent_pushdown_result(answers.collect())
                .with_updated_node(Arc::new(source) as _),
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
        f: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.exact
            .iter()
            .chain(&self.hints)
            .chain(self.projection.iter().map(|it| &it.expr))
            .apply_until_stop(f)
    }
}
