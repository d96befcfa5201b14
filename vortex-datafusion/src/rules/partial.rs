//! Standing in for the first stage of the engine's aggregation. Its last stage then merges our states as its own.

use std::fmt;
use std::mem::discriminant;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, make_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::functions_aggregate::average::Avg;
use datafusion::functions_aggregate::count::Count;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::execution_plan::{ChildrenPropertiesMode, ReplaceChildrenOptions};
use datafusion::physical_plan::metrics::{
    self, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet,
};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use vortex_array::Context;
use vortex_array::compute::Aggregate;

use crate::kernels::{DenseGroups, DenseKey};
use crate::util::{EngineExpr, PlanRef, engine_error, position_or_push};

/// The columns of a partial result, after its keys. Each distinct input is evaluated once.
#[derive(Clone, Debug, Default)]
pub struct PartialStates {
    pub inputs: Vec<EngineExpr>,
    input_types: Vec<DataType>,
    /// One for each column. Each names its input, or none to count rows.
    pub aggregates: Vec<(Aggregate, Option<usize>)>,
}

impl PartialStates {
    /// The states of `plan`, if it reads raw rows and we can compute all of them.
    pub fn of(plan: &AggregateExec) -> Option<Self> {
        if !matches!(plan.mode(), AggregateMode::Partial | AggregateMode::Single)
            || plan.aggr_expr().is_empty()
            || plan.limit_options().is_some()
            || plan.filter_expr().iter().any(Option::is_some)
        {
            return None;
        }
        let schema = plan.input().schema();
        let mut states = Self::default();
        for call in plan.aggr_expr() {
            let [input] = &call.expressions()[..] else {
                return None;
            };
            let aggregates = states_of_call(call, &input.data_type(&schema).ok()?)?;
            // `count(*)` arrives as the count of a constant.
            if aggregates == [Aggregate::Count] && is_non_null_literal(input) {
                states.aggregates.push((Aggregate::Count, None));
                continue;
            }
            let index =
                position_or_push(&mut states.inputs, |known| known == input, || input.clone());
            for &aggregate in aggregates {
                states.aggregates.push((aggregate, Some(index)));
            }
        }
        for input in &states.inputs {
            states.input_types.push(input.data_type(&schema).ok()?);
        }
        Some(states)
    }

    /// Arrays that keep these states for each value of the `keys`.
    pub fn dense_groups(&self, keys: Vec<DenseKey>, cx: Context) -> Result<DenseGroups> {
        DenseGroups::new(keys, &self.input_types, &self.aggregates, cx).map_err(engine_error)
    }

    /// The results of `plan` in place of its states, for groups that are whole. Only those of a mean differ.
    pub fn into_results(mut self, plan: &AggregateExec) -> Self {
        for (position, call) in plan.aggr_expr().iter().enumerate() {
            if call.fun().inner().is::<Avg>() {
                let (_, input) = self.aggregates.remove(position);
                self.aggregates[position] = (Aggregate::Mean, input);
            }
        }
        self
    }
}

/// What the engine keeps for one call of an aggregate function, in its order.
fn states_of_call(call: &AggregateFunctionExpr, input: &DataType) -> Option<&'static [Aggregate]> {
    if call.is_distinct() || !call.order_bys().is_empty() {
        return None;
    }
    let is_exact = input.is_integer() || matches!(input, DataType::Decimal128(..));
    let can_add = is_exact || *input == DataType::Float64;
    let can_order = is_exact || matches!(input, DataType::Date32 | DataType::Timestamp(..));
    let function = call.fun().inner();
    let aggregates: &'static [Aggregate] =
        if function.is::<Count>() && !matches!(input, DataType::Union(..)) {
            &[Aggregate::Count]
        } else if function.is::<Sum>() && can_add {
            &[Aggregate::Sum]
        } else if function.is::<Avg>() && can_add {
            &[Aggregate::Count, Aggregate::Sum]
        } else if function.is::<Min>() && can_order {
            &[Aggregate::Min]
        } else if function.is::<Max>() && can_order {
            &[Aggregate::Max]
        } else {
            return None;
        };

    // For some inputs the engine keeps another kind of value, such as a wider decimal.
    let fields = call.state_fields().ok()?;
    let keeps_input_type = discriminant(fields.last()?.data_type()) == discriminant(input);
    let is_as_expected =
        fields.len() == aggregates.len() && (keeps_input_type || aggregates == [Aggregate::Count]);
    is_as_expected.then_some(aggregates)
}

fn is_non_null_literal(expr: &EngineExpr) -> bool {
    expr.downcast_ref::<Literal>()
        .is_some_and(|literal| !literal.value().is_null())
}

/// Our results with the types of the engine's states.
pub fn batch_of(schema: SchemaRef, columns: Vec<ArrayRef>) -> Result<RecordBatch> {
    let mut states = Vec::with_capacity(columns.len());
    for (column, field) in columns.iter().zip(schema.fields()) {
        let state_type = field.data_type();
        if matches!(state_type, DataType::Decimal128(..)) {
            // A cast would check the digits, which the engine's own sums do not.
            let relabelled = column
                .to_data()
                .into_builder()
                .data_type(state_type.clone());
            states.push(make_array(relabelled.build()?));
        } else {
            states.push(cast(column, state_type)?);
        }
    }
    Ok(RecordBatch::try_new(schema, states)?)
}

/// Computes one partition of what the engine's own operator, which it is given, would.
pub trait FirstStage: fmt::Debug + Send + Sync + 'static {
    fn name(&self) -> &'static str;

    /// What `EXPLAIN ANALYZE` calls the number of rows that it has aggregated itself.
    fn counter_name(&self) -> &'static str;

    fn execute(
        &self,
        original: &Arc<AggregateExec>,
        partition: usize,
        context: Arc<TaskContext>,
        aggregated_rows: metrics::Count,
    ) -> Result<SendableRecordBatchStream>;
}

/// The aggregates of `plan` in another operator.
pub fn rebuilt(
    plan: &AggregateExec,
    mode: AggregateMode,
    keys: PhysicalGroupBy,
    input: PlanRef,
) -> Result<AggregateExec> {
    let aggregates = plan.aggr_expr().to_vec();
    let filters = plan.filter_expr().to_vec();
    AggregateExec::try_new(mode, keys, aggregates, filters, input, plan.input_schema())
}

/// `plan` with `stage` as its first stage.
pub fn replaced(plan: &AggregateExec, stage: Arc<dyn FirstStage>) -> Result<PlanRef> {
    let keys = plan.group_expr();
    let original = Arc::new(rebuilt(
        plan,
        AggregateMode::Partial,
        keys.clone(),
        plan.input().clone(),
    )?);
    // With the same properties, the operators above need not work out theirs again.
    let properties = match plan.mode() {
        AggregateMode::Partial => plan.properties().clone(),
        _ => original.properties().clone(),
    };
    let first = Arc::new(FirstStageExec {
        original,
        stage,
        properties,
        metrics: ExecutionPlanMetricsSet::new(),
    });
    if *plan.mode() == AggregateMode::Single {
        // The engine had both stages in one, so it needs a last one of its own.
        return Ok(Arc::new(rebuilt(
            plan,
            AggregateMode::Final,
            keys.as_final(),
            first,
        )?));
    }
    Ok(first)
}

/// A [`FirstStage`] as an operator.
#[derive(Debug)]
struct FirstStageExec {
    original: Arc<AggregateExec>,
    stage: Arc<dyn FirstStage>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl DisplayAs for FirstStageExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} for ", self.name())?;
        self.original.fmt_as(format, f)
    }
}

impl ExecutionPlan for FirstStageExec {
    fn name(&self) -> &str {
        self.stage.name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&PlanRef> {
        vec![self.original.input()]
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&EngineExpr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.original.apply_expressions(f)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<PlanRef>) -> Result<PlanRef> {
        let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute);
        let plan = self.original.clone().replace_children(children, options)?;
        match plan.downcast_ref::<AggregateExec>() {
            Some(original) => replaced(original, self.stage.clone()),
            None => Ok(plan),
        }
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let rows = MetricBuilder::new(&self.metrics).counter(self.stage.counter_name(), partition);
        self.stage.execute(&self.original, partition, context, rows)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
