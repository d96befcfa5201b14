//! Aggregating rows that come in the order of their key. The runs of one key in a batch are numbered, and are groups.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{EmissionType, apply_expression_roots};
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use futures::{TryStreamExt, stream};
use vortex_array::{Context, MAX_DECODED_BYTES};

use super::partial::{PartialStates, batch_of};
use crate::arithmetic::evaluate_all;
use crate::budget::budget;
use crate::joins::SortedSide;
use crate::kernels::{DenseGroups, DenseKey, Narrowing};
use crate::util::{EngineExpr, PlanRef, engine_error};

/// The groups of this many rows fit the cache.
const MOST_ROWS_AT_ONCE: usize = 1 << 15;

/// What is computed of each run.
#[derive(Debug)]
pub struct Runs {
    key: EngineExpr,
    results: PartialStates,
}

impl Runs {
    /// `None` if some of the `results` cannot be kept in arrays.
    pub fn new(key: EngineExpr, results: PartialStates) -> Option<Self> {
        let runs = Self { key, results };
        runs.groups(1, Context::default()).is_ok().then_some(runs)
    }

    fn groups(&self, count: usize, cx: Context) -> Result<DenseGroups> {
        let numbers = Narrowing::integers(&DataType::UInt32, 0, count as i128 - 1)
            .ok_or_else(|| internal_datafusion_err!("{count} runs cannot be numbered"))?;
        self.results
            .dense_groups(vec![DenseKey::Range(numbers)], cx)
    }

    fn add(&self, groups: &mut DenseGroups, runs: Vec<u32>, batch: &RecordBatch) -> Result<()> {
        let runs: ArrayRef = Arc::new(UInt32Array::from(runs));
        let inputs = evaluate_all(&self.results.inputs, batch)?;
        groups.update(&[runs], &inputs).map_err(engine_error)
    }

    /// The key and the results of each run that starts in the next batch. The last may go on through many more.
    async fn next(&self, rows: &mut SortedSide, cx: Context) -> Result<Option<Vec<ArrayRef>>> {
        let Some(keys) = rows.peek().await? else {
            return Ok(None);
        };
        let last_key = keys[keys.len().min(MOST_ROWS_AT_ONCE) - 1];
        let (runs, first_rows) = numbered(&keys[..keys.partition_point(|&key| key <= last_key)]);
        let Some(batch) = rows.take_up_to(last_key).await? else {
            return Ok(None);
        };
        let mut groups = self.groups(first_rows.len(), cx)?;
        self.add(&mut groups, runs, &batch)?;
        while let Some(more) = rows.take_up_to(last_key).await? {
            let last_run = first_rows.len() as u32 - 1;
            self.add(&mut groups, vec![last_run; more.num_rows()], &more)?;
        }
        let mut columns = groups.finish().map_err(engine_error)?;
        let keys = self.key.evaluate(&batch)?.into_array(batch.num_rows())?;
        columns[0] = take(&keys, &UInt32Array::from(first_rows), None)?;
        Ok(Some(columns))
    }
}

/// The number of each row's run, and the first row of each run.
fn numbered(keys: &[i64]) -> (Vec<u32>, Vec<u32>) {
    let mut runs = vec![0; keys.len()];
    let mut first_rows = vec![0; keys.len() + 1];
    let mut run = 0;
    for row in 1..keys.len() {
        // The row is noted in any case, since a branch would often be mispredicted.
        first_rows[run + 1] = row as u32;
        run += usize::from(keys[row] != keys[row - 1]);
        runs[row] = run as u32;
    }
    first_rows.truncate(run + 1);
    (runs, first_rows)
}

/// Gives whole groups, if each key is in just one of its input's partitions, and they are sorted by it.
#[derive(Clone, Debug)]
pub struct SortedGroupingExec {
    runs: Arc<Runs>,
    input: PlanRef,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl SortedGroupingExec {
    /// It has the columns and the order of the engine's `last_stage`.
    pub fn new(runs: Runs, input: PlanRef, last_stage: &PlanRef) -> Self {
        let order = last_stage.output_ordering().cloned();
        let properties = PlanProperties::new(
            EquivalenceProperties::new_with_orderings(last_stage.schema(), order),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            EmissionType::Incremental,
            input.boundedness(),
        );
        Self {
            runs: Arc::new(runs),
            input,
            properties: Arc::new(properties),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }
}

impl DisplayAs for SortedGroupingExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let schema = self.schema();
        let results = schema.fields()[1..]
            .iter()
            .map(|field| field.name().as_str());
        let results = results.collect::<Vec<_>>().join(", ");
        write!(
            f,
            "{}: gby=[{}], aggr=[{results}]",
            self.name(),
            self.runs.key
        )
    }
}

impl ExecutionPlan for SortedGroupingExec {
    fn name(&self) -> &str {
        "SortedGroupingExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&PlanRef> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&EngineExpr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let inputs = self.runs.results.inputs.iter();
        apply_expression_roots(inputs.chain([&self.runs.key]).cloned(), f)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<PlanRef>) -> Result<PlanRef> {
        Ok(Arc::new(Self {
            input: children[0].clone(),
            metrics: ExecutionPlanMetricsSet::new(),
            ..Self::clone(&self)
        }))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let budget = budget(self.name(), context.memory_pool());
        let batches = self.input.execute(partition, context)?;
        let start = (
            SortedSide::new(batches, self.runs.key.clone()),
            self.runs.clone(),
        );
        let groups = stream::try_unfold(start, move |(mut rows, runs)| {
            let cx = Context::new(Some(budget.clone()), MAX_DECODED_BYTES);
            async move {
                let columns = runs.next(&mut rows, cx).await?;
                Ok(columns.map(|columns| (columns, (rows, runs))))
            }
        });
        let schema = self.schema();
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let batches = groups.and_then(move |columns| {
            let batch = batch_of(schema.clone(), columns);
            std::future::ready(batch.map(|batch| batch.record_output(&metrics)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}
