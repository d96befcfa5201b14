//! A fold as an operator.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, internal_err};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::execution_plan::{EmissionType, apply_expression_roots};
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet, RecordOutput, SpillMetrics,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs,
};
use futures::{TryStreamExt, stream};
use itertools::Itertools;

use super::contraction::Contraction;
use super::cost::rows_worth_holding;
use super::fallback::{self, estimates, one_partition};
use super::fold::{Fold, LEFT, RIGHT};
use super::inputs::{Fallback, Inputs};
use super::joined::with_inputs;
use super::pattern;
use super::threads::{MIN_PARALLEL_ROWS, Threads};
use super::tiles::Tiles;
use crate::util::{EngineExpr, PlanRef};

/// Reads all partitions of both inputs, and gives one.
#[derive(Clone, Debug)]
pub struct FoldExec {
    fold: Arc<Fold>,
    inputs: [PlanRef; 2],
    /// The engine's plan before any rule has seen it. Its own inputs never run.
    original: PlanRef,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl FoldExec {
    /// The operator that does what `plan` does, if that is a fold.
    pub fn of(plan: &PlanRef) -> Option<Self> {
        let (fold, inputs) = pattern::find(plan)?;
        Some(Self {
            fold: Arc::new(fold),
            inputs,
            original: plan.clone(),
            properties: one_partition(plan.schema(), EmissionType::Final),
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }

    /// The engine's plan on empty inputs, from which [`of`](Self::of) makes this fold again.
    pub fn outline(&self) -> Result<PlanRef> {
        let empty = |input: &PlanRef| Arc::new(EmptyExec::new(input.schema())) as PlanRef;
        with_inputs(&self.original, self.inputs.each_ref().map(empty))
    }

    /// Whether statistics suggest that each row of a large table finds one partner, as a sale finds its price.
    /// That is best left to the engine from the start, which can then skip parts of the large table.
    pub(super) fn is_large_look_up(&self) -> Result<bool> {
        let statistics = [
            estimates(&self.inputs[LEFT])?,
            estimates(&self.inputs[RIGHT])?,
        ];
        let [Some(&left), Some(&right)] =
            statistics.each_ref().map(|side| side.num_rows.get_value())
        else {
            return Ok(false);
        };
        let smaller = if left <= right { LEFT } else { RIGHT };
        let rows = left.min(right);
        let keys = self.fold.sides[smaller].join_keys();
        let has_unique_keys = possible_values(&keys, &statistics[smaller])
            .is_some_and(|possible| possible > rows / 2);
        Ok(has_unique_keys && left.max(right) > rows_worth_holding(rows, rows))
    }

    async fn run(
        self,
        context: Arc<TaskContext>,
        mut threads: Threads,
    ) -> Result<SendableRecordBatchStream> {
        let memory = MemoryConsumer::new(self.name()).register(context.memory_pool());
        let mut inputs = Inputs::start(&self.inputs, &context, memory)?;
        let tiles = match inputs.read(&self.fold, &context, &mut threads).await? {
            Some(reason) => Err(reason),
            None => {
                let batches = inputs.sides.each_ref().map(|input| &input.batches[..]);
                self.tiles(batches, inputs.memory.new_empty(), &context, &threads)
                    .await
            }
        };
        let path = match tiles {
            Ok(_) => "folded",
            Err(Fallback::Sparse) => "fallback_sparse",
            Err(Fallback::Memory) => "fallback_memory",
            Err(Fallback::Values) => "fallback_values",
        };
        MetricBuilder::new(&self.metrics).counter(path, 0).add(1);
        match tiles {
            Ok(tiles) => Ok(Box::pin(RecordBatchStreamAdapter::new(
                self.schema(),
                tiles.stream(threads),
            ))),
            Err(_) => {
                let spills = SpillMetrics::new(&self.metrics, 0);
                fallback::run(&self.original, inputs, &spills, context)
            }
        }
    }

    /// Once this has succeeded, all memory is reserved, and the rows of the inputs are needed no more.
    async fn tiles(
        &self,
        batches: [&[RecordBatch]; 2],
        memory: MemoryReservation,
        context: &TaskContext,
        threads: &Threads,
    ) -> Result<Tiles, Fallback> {
        let contraction = Contraction::new(self.fold.clone(), batches, threads, memory)
            .await
            .map_err(|error| Fallback::of(&error))?
            .ok_or(Fallback::Sparse)?;
        Tiles::new(contraction, threads.count, context).map_err(|error| Fallback::of(&error))
    }
}

/// How many combinations of values the columns under `keys` can have, by their bounds.
fn possible_values(keys: &[EngineExpr], statistics: &Statistics) -> Option<usize> {
    let mut combinations = 1usize;
    for column in keys.iter().flat_map(collect_columns) {
        let bounds = statistics.column_statistics.get(column.index())?;
        let distance = bounds
            .max_value
            .get_value()?
            .distance(bounds.min_value.get_value()?)?;
        combinations = combinations.saturating_mul(distance.saturating_add(1));
    }
    Some(combinations)
}

impl DisplayAs for FoldExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [left, right] = &self.fold.sides;
        let masks = self.fold.masks.iter().map(|mask| mask.predicate.clone());
        let lists = [
            ("batch", &left.batch),
            ("left", &left.free),
            ("right", &right.free),
            ("summed", &left.summed),
            ("masks", &masks.collect()),
        ];
        let mut parts = lists
            .iter()
            .filter(|(_, exprs)| !exprs.is_empty())
            .map(|(name, exprs)| format!("{name}=[{}]", exprs.iter().format(", ")));
        match format {
            DisplayFormatType::TreeRender => f.write_str(&parts.join("\n")),
            _ => write!(f, "{}: {}", self.name(), parts.join(", ")),
        }
    }
}

impl ExecutionPlan for FoldExec {
    fn name(&self) -> &str {
        "FoldExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&PlanRef> {
        self.inputs.iter().collect()
    }

    /// For a small input, the engine is not to add an exchange, with its tasks.
    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        let is_small = |input| {
            let rows = estimates(input).map(|statistics| statistics.num_rows);
            rows.is_ok_and(|rows| {
                rows.get_value()
                    .is_some_and(|&rows| rows < MIN_PARALLEL_ROWS)
            })
        };
        self.inputs.iter().map(|input| !is_small(input)).collect()
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&EngineExpr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.fold.expressions(), f)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<PlanRef>) -> Result<PlanRef> {
        let Ok(inputs) = children.try_into() else {
            return internal_err!("a fold has two inputs");
        };
        Ok(Arc::new(Self {
            inputs,
            metrics: ExecutionPlanMetricsSet::new(),
            ..Arc::unwrap_or_clone(self)
        }))
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        estimates(&self.original).map(Arc::new)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        if partition != 0 {
            return internal_err!("a fold has no partition {partition}");
        }
        let baseline = BaselineMetrics::new(&self.metrics, 0);
        let threads = Threads {
            count: 1,
            tasks: MetricBuilder::new(&self.metrics).counter("tasks", 0),
            time: baseline.elapsed_compute().clone(),
        };
        let batches = stream::once(self.clone().run(context, threads))
            .try_flatten()
            .map_ok(move |batch| batch.record_output(&baseline));
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}
