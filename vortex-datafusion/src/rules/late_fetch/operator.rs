//! The last operator of a top-k, followed by its fetches.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::cast::as_uint64_array;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::metrics::{
    Count, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::TryStreamExt;
use itertools::Itertools;

use super::fetch::Fetch;
use crate::opener::Opener;
use crate::util::{EngineExpr, PlanRef};

const NAME: &str = "LateFetchExec";

/// It stands in the place of that operator, and not above it, since a worker may not change the shape of a plan.
#[derive(Clone)]
pub struct LateFetchExec {
    /// It gives the winners, with stand-ins for the deferred columns.
    top: PlanRef,
    fetches: Arc<[Fetch]>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl LateFetchExec {
    /// Gives what `original` would.
    pub fn new(original: &PlanRef, top: PlanRef, fetches: Vec<Fetch>) -> Self {
        Self {
            top,
            fetches: fetches.into(),
            properties: original.properties().clone(),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    fn with_top(&self, top: PlanRef) -> PlanRef {
        Arc::new(Self {
            top,
            metrics: ExecutionPlanMetricsSet::new(),
            ..self.clone()
        })
    }
}

/// What one partition needs to complete its batches.
struct Completion {
    fetches: Arc<[Fetch]>,
    /// One for each fetch.
    openers: Vec<Opener>,
    schema: SchemaRef,
    pool: Arc<dyn MemoryPool>,
    rows: Count,
}

impl Completion {
    async fn complete(self: Arc<Self>, winners: RecordBatch) -> Result<RecordBatch> {
        let memory = Arc::new(MemoryConsumer::new(NAME).register(&self.pool));
        let mut columns = winners.columns().to_vec();
        for (fetch, opener) in self.fetches.iter().zip(&self.openers) {
            let ids = as_uint64_array(winners.column(fetch.positions[0]))?;
            let fetched = fetch.columns(opener, ids, &self.schema, &memory).await?;
            for (&position, column) in fetch.positions.iter().zip(fetched) {
                columns[position] = column;
            }
        }
        self.rows.add(winners.num_rows());
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}

impl fmt::Debug for LateFetchExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple(NAME).field(&self.top).finish()
    }
}

impl DisplayAs for LateFetchExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let schema = self.schema();
        let positions = self.fetches.iter().flat_map(|fetch| &fetch.positions);
        let names = positions.map(|&position| schema.field(position).name());
        write!(f, "{NAME}: columns=[{}] after ", names.format(", "))?;
        self.top.fmt_as(format, f)
    }
}

impl ExecutionPlan for LateFetchExec {
    fn name(&self) -> &str {
        NAME
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&PlanRef> {
        self.top.children()
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&EngineExpr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.top.apply_expressions(f)
    }

    fn dynamic_expressions_produced(&self) -> Vec<EngineExpr> {
        self.top.dynamic_expressions_produced()
    }

    fn with_new_children(self: Arc<Self>, children: Vec<PlanRef>) -> Result<PlanRef> {
        Ok(self.with_top(replace_children_if_necessary(self.top.clone(), children)?))
    }

    fn reset_state(self: Arc<Self>) -> Result<PlanRef> {
        Ok(self.with_top(self.top.clone().reset_state()?))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let openers = self.fetches.iter();
        let openers = openers.map(|fetch| fetch.opener(partition, &context));
        let completion = Arc::new(Completion {
            fetches: self.fetches.clone(),
            openers: openers.collect::<Result<_>>()?,
            schema: self.schema(),
            pool: context.memory_pool().clone(),
            rows: MetricBuilder::new(&self.metrics).counter("rows_fetched_late", partition),
        });
        let winners = self.top.execute(partition, context)?;
        let batches = winners
            .try_filter(|batch| std::future::ready(batch.num_rows() > 0))
            .and_then(move |batch| completion.clone().complete(batch));
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let mut all = self.metrics.clone_inner();
        for metric in self.top.metrics().unwrap_or_default() {
            all.push(metric);
        }
        Some(all)
    }
}
