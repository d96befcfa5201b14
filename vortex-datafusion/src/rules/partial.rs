//! Standing in for the first stage of the engine's aggregation. Its last stage then merges our states as its own.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, make_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::functions_aggregate::{
    average::Avg, count::Count, min_max::Max, min_max::Min, sum::Sum,
};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::execution_plan::{ChildrenPropertiesMode, ReplaceChildrenOptions};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use vortex_array::compute::Aggregate;

use super::Plan;
use crate::position_or_push;

/// The columns of a partial result, after its keys. Each distinct input is evaluated once.
#[derive(Clone, Debug, Default)]
pub struct States {
    pub inputs: Vec<Arc<dyn PhysicalExpr>>,
    /// Each names its input, or none to count rows.
    pub reductions: Vec<(Aggregate, Option<usize>)>,
}

impl States {
    pub fn of(plan: &AggregateExec) -> Option<Self> {
        let (mut states, schema) = (Self::default(), plan.input().schema());
        let is_first = matches!(plan.mode(), AggregateMode::Partial | AggregateMode::Single);
        if !is_first
            || plan.aggr_expr().is_empty()
            || plan.limit_options().is_some()
            || plan.filter_expr().iter().any(Option::is_some)
        {
            return None;
        }
        for aggregate in plan.aggr_expr() {
            let (function, [input]) = (aggregate.fun().inner(), &aggregate.expressions()[..])
            else {
                return None;
            };
            let data_type = input.data_type(&schema).ok()?;
            let is_exact = data_type.is_integer() || matches!(data_type, DataType::Decimal128(..));
            let adds = is_exact || data_type == DataType::Float64;
            let has_order =
                is_exact || matches!(data_type, DataType::Date32 | DataType::Timestamp(..));
            let reductions: &[_] = match () {
                _ if aggregate.is_distinct() || !aggregate.order_bys().is_empty() => return None,
                _ if function.is::<Count>() && !matches!(data_type, DataType::Union(..)) => {
                    &[Aggregate::Count]
                }
                _ if function.is::<Sum>() && adds => &[Aggregate::Sum],
                _ if function.is::<Avg>() && adds => &[Aggregate::Count, Aggregate::Sum],
                _ if function.is::<Min>() && has_order => &[Aggregate::Min],
                _ if function.is::<Max>() && has_order => &[Aggregate::Max],
                _ => return None,
            };
            let fields = aggregate.state_fields().ok()?;
            let last = fields
                .last()
                .filter(|_| fields.len() == reductions.len())?
                .data_type();
            if reductions != [Aggregate::Count]
                && std::mem::discriminant(last) != std::mem::discriminant(&data_type)
            {
                return None;
            }
            let counts_rows = reductions == [Aggregate::Count]
                && input
                    .downcast_ref::<Literal>()
                    .is_some_and(|it| !it.value().is_null());
            let index = (!counts_rows).then(|| {
                position_or_push(&mut states.inputs, |known| known == input, || input.clone())
            });
            states
                .reductions
                .extend(reductions.iter().map(|&reduction| (reduction, index)));
        }
        Some(states)
    }
}

/// Our results with the types of the engine's states. A decimal's digits are not checked, as they are not there.
pub fn batch_of(schema: SchemaRef, columns: Vec<ArrayRef>) -> Result<RecordBatch> {
    let columns =
        columns
            .iter()
            .zip(schema.fields())
            .map(|(column, field)| match field.data_type() {
                to @ DataType::Decimal128(..) => column
                    .to_data()
                    .into_builder()
                    .data_type(to.clone())
                    .build()
                    .map(make_array),
                to => cast(column, to),
            });
    Ok(RecordBatch::try_new(
        schema.clone(),
        columns.collect::<Result<_, _>>()?,
    )?)
}

/// Computes one partition of what the engine's own operator, which it is given, would.
pub trait Stage: fmt::Debug + Send + Sync + 'static {
    fn name(&self) -> &'static str;

    fn execute(
        &self,
        original: &Arc<AggregateExec>,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream>;
}

#[derive(Debug)]
struct PartialExec {
    original: Arc<AggregateExec>,
    stage: Arc<dyn Stage>,
    properties: Arc<PlanProperties>,
}

/// The aggregates of `plan` in another operator.
pub fn rebuilt(
    plan: &AggregateExec,
    mode: AggregateMode,
    keys: PhysicalGroupBy,
    input: Plan,
) -> Result<AggregateExec> {
    AggregateExec::try_new(
        mode,
        keys,
        plan.aggr_expr().to_vec(),
        plan.filter_expr().to_vec(),
        input,
        plan.input_schema(),
    )
}

/// `plan` with `stage` as its first stage.
pub fn replaced(plan: &AggregateExec, stage: Arc<dyn Stage>) -> Result<Plan> {
    let original = Arc::new(rebuilt(
        plan,
        AggregateMode::Partial,
        plan.group_expr().clone(),
        plan.input().clone(),
    )?);
    // With the same properties, the operators above need not work out theirs again.
    let properties = if *plan.mode() == AggregateMode::Partial {
        plan.properties()
    } else {
        original.properties()
    }
    .clone();
    let first: Plan = Arc::new(PartialExec {
        original,
        stage,
        properties,
    });
    Ok(match plan.mode() {
        AggregateMode::Single => Arc::new(rebuilt(
            plan,
            AggregateMode::Final,
            plan.group_expr().as_final(),
            first,
        )?),
        _ => first,
    })
}

impl DisplayAs for PartialExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} for ", self.name())?;
        self.original.fmt_as(format, f)
    }
}

impl ExecutionPlan for PartialExec {
    fn name(&self) -> &str {
        self.stage.name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![self.original.input()]
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.original.apply_expressions(f)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let plan = self.original.clone().replace_children(
            children,
            ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute),
        )?;
        plan.downcast_ref::<AggregateExec>()
            .map_or(Ok(plan.clone()), |original| {
                replaced(original, self.stage.clone())
            })
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        self.stage.execute(&self.original, partition, context)
    }
}
