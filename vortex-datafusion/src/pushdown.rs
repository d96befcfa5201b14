//! A scan as the engine sees it: it takes projections and filters, and gives an opener for each partition.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::common::{Result, not_impl_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::physical_plan::{FileOpener, FileScanConfig, FileSource};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::utils::conjunction_opt;
use datafusion::physical_plan::DisplayFormatType;
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use object_store::ObjectStore;

use crate::convert;
use crate::opener::Opener;
use crate::source::VortexSource;
use crate::util::EngineExpr;

impl VortexSource {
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
        let name = |column: &usize| self.schema.table_schema().field(*column).name();
        for (column, _) in &self.key_filters {
            write!(f, ", join_keys={}", name(column))?;
        }
        if let Some((column, _)) = &self.key_ranges {
            write!(f, ", in_ranges_of={}", name(column))?;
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
