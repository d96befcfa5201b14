//! Our joins as an operator.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execution_plan::{ChildrenPropertiesMode, ReplaceChildrenOptions};
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet,
};
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, PlanProperties, StatisticsArgs,
};

use super::build::BuildMetrics;
use super::key_filter::KeyFilter;
use super::output::{Output, WorkStream};
use super::shape::JoinShape;
use super::sorted::{SortedSide, SortedWalk};
use super::whole::{BuildInput, WholeBuild};
use crate::util::{EngineExpr, PlanRef};

#[derive(Clone, Debug)]
pub enum Strategy {
    /// The build side has one partition, which all of the probe side's share. The keys at these positions are sent
    /// to scans.
    Shared {
        key_filters: Vec<(usize, Arc<KeyFilter>)>,
    },
    /// Each partition of the probe side has its partners in the same partition of the build side.
    Partitioned,
    /// So it has here, and both are sorted by the key at this position.
    Sorted { key: usize },
}

pub struct KeyJoinExec {
    /// The engine's operator that it stands in for. It is never run.
    original: Arc<HashJoinExec>,
    shape: Arc<JoinShape>,
    strategy: Strategy,
    build: PlanRef,
    probe: PlanRef,
    shared_build: Mutex<Option<WholeBuild>>,
    metrics: ExecutionPlanMetricsSet,
}

impl KeyJoinExec {
    /// `original`, which has this `shape`, on inputs that give the rows of its own as `strategy` needs them.
    pub fn new(
        original: &HashJoinExec,
        shape: JoinShape,
        strategy: Strategy,
        [build, probe]: [PlanRef; 2],
    ) -> Result<Self> {
        Ok(Self {
            original: Arc::new(original.builder().build()?),
            shape: Arc::new(shape),
            strategy,
            build,
            probe,
            shared_build: Mutex::default(),
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }

    pub fn shape(&self) -> &JoinShape {
        &self.shape
    }

    fn reservation(&self, context: &TaskContext) -> MemoryReservation {
        MemoryConsumer::new(self.name()).register(context.memory_pool())
    }

    fn build_input(&self, partition: usize, context: &Arc<TaskContext>) -> Result<BuildInput> {
        Ok(BuildInput {
            shape: self.shape.clone(),
            batches: self.build.execute(partition, context.clone())?,
            key_filters: Vec::new(),
            reservation: self.reservation(context),
            metrics: BuildMetrics::new(&self.metrics, partition),
        })
    }

    fn shared_build(
        &self,
        key_filters: &[(usize, Arc<KeyFilter>)],
        context: &Arc<TaskContext>,
    ) -> Result<WholeBuild> {
        let shared = self.shared_build.lock();
        let mut shared = shared.unwrap_or_else(PoisonError::into_inner);
        if let Some(started) = &*shared {
            return Ok(started.clone());
        }
        let input = BuildInput {
            key_filters: key_filters.to_vec(),
            ..self.build_input(0, context)?
        };
        let partitions = self.probe.output_partitioning().partition_count();
        Ok(shared.insert(WholeBuild::new(input, partitions)).clone())
    }

    fn sorted_walk(
        &self,
        key: usize,
        partition: usize,
        context: &Arc<TaskContext>,
    ) -> Result<SortedWalk> {
        let side = |plan: &PlanRef, keys: &[EngineExpr]| -> Result<SortedSide> {
            let batches = plan.execute(partition, context.clone())?;
            Ok(SortedSide::new(batches, keys[key].clone()))
        };
        let walks = MetricBuilder::new(&self.metrics).counter("key_ranges", partition);
        walks.add(1);
        Ok(SortedWalk {
            shape: self.shape.clone(),
            build: side(&self.build, &self.shape.build_keys)?,
            probe: side(&self.probe, &self.shape.probe_keys)?,
            reservation: self.reservation(context),
            metrics: BuildMetrics::new(&self.metrics, partition),
        })
    }

    fn work(&self, partition: usize, context: Arc<TaskContext>) -> Result<WorkStream> {
        let build = match &self.strategy {
            Strategy::Shared { key_filters } => self.shared_build(key_filters, &context)?,
            Strategy::Partitioned => WholeBuild::new(self.build_input(partition, &context)?, 1),
            Strategy::Sorted { key } => {
                return Ok(self.sorted_walk(*key, partition, &context)?.work());
            }
        };
        Ok(build.work(self.probe.clone(), partition, context))
    }
}

impl fmt::Debug for KeyJoinExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct(self.name());
        fields.field("shape", &self.shape);
        fields.field("build", &self.build);
        fields.field("probe", &self.probe).finish()
    }
}

impl DisplayAs for KeyJoinExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !matches!(format, DisplayFormatType::TreeRender) {
            write!(f, "{} for ", self.name())?;
        }
        self.original.fmt_as(format, f)
    }
}

impl ExecutionPlan for KeyJoinExec {
    fn name(&self) -> &str {
        match self.strategy {
            Strategy::Shared { .. } | Strategy::Partitioned => "DenseJoinExec",
            Strategy::Sorted { .. } => "SortedJoinExec",
        }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.original.properties()
    }

    fn children(&self) -> Vec<&PlanRef> {
        vec![&self.build, &self.probe]
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        match self.strategy {
            Strategy::Sorted { .. } => {
                InputDistributionRequirements::new(vec![Distribution::UnspecifiedDistribution; 2])
            }
            _ => self.original.input_distribution_requirements(),
        }
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; 2]
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&EngineExpr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.original.apply_expressions(f)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<PlanRef>) -> Result<PlanRef> {
        let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute);
        self.replace_children(children, options)
    }

    fn replace_children(
        self: Arc<Self>,
        children: Vec<PlanRef>,
        options: ReplaceChildrenOptions,
    ) -> Result<PlanRef> {
        let original = match options.children_properties {
            ChildrenPropertiesMode::Keep => self.original.clone(),
            ChildrenPropertiesMode::Recompute => {
                let builder = self.original.builder();
                Arc::new(builder.with_new_children(children.clone())?.build()?)
            }
        };
        Ok(Arc::new(Self {
            original,
            shape: self.shape.clone(),
            strategy: self.strategy.clone(),
            build: children[0].clone(),
            probe: children[1].clone(),
            shared_build: Mutex::default(),
            metrics: ExecutionPlanMetricsSet::new(),
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let batch_size = context.session_config().batch_size();
        Ok(Output::stream(
            self.work(partition, context)?,
            self.schema(),
            batch_size,
            self.fetch(),
            BaselineMetrics::new(&self.metrics, partition),
        ))
    }

    fn fetch(&self) -> Option<usize> {
        self.original.fetch()
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        self.original.child_stats_requests(partition)
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        self.original.statistics_from_inputs(inputs, args)
    }
}
