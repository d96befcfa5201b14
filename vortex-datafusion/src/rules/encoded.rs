//! Aggregates of whole columns, computed on the arrays as they are stored.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, Column, Literal};
use datafusion::physical_expr::projection::{ProjectionExpr, ProjectionExprs};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::metrics::Count;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use tokio::runtime::Handle;
use vortex_array::compute::Aggregate;
use vortex_array::{Array, Context, Value};

use super::partial::{FirstStage, PartialStates, batch_of, replaced};
use crate::opener::{FileScan, Opener};
use crate::options::VortexOptions;
use crate::source::VortexSource;
use crate::statistics::scalar;
use crate::util::{EngineExpr, PlanRef, engine_error, position_or_push};
use crate::{casts, convert};

/// Encoded rows take no memory, so many go at once.
const BATCH_ROWS: usize = 1 << 17;
/// Each result is one row, so many may wait for the last stage.
const QUEUED_RESULTS: usize = 64;

#[derive(Clone, Debug, Default)]
struct EncodedStage {
    fields: Vec<AggregatedField>,
    /// One for each column of the result.
    states: Vec<StateSource>,
}

/// A field of the table, which is read once for all that is wanted of it.
#[derive(Clone, Debug)]
struct AggregatedField {
    expr: EngineExpr,
    /// The count comes first.
    aggregates: Vec<Aggregate>,
}

#[derive(Clone, Copy, Debug)]
enum StateSource {
    RowCount,
    Field {
        field: usize,
        /// Among the field's aggregates.
        position: usize,
        /// The `k` of `sum(x + k)`.
        addend: i128,
    },
}

/// Some rows of a file, with an array for each aggregated field.
struct ScannedRows {
    rows: usize,
    arrays: Vec<Array>,
}

pub fn rewrite(plan: &PlanRef, _: &VortexOptions) -> Result<Option<PlanRef>> {
    if let Some(plan) = plan.downcast_ref::<AggregateExec>()
        && plan.group_expr().is_true_no_grouping()
        && let Some(stage) = EncodedStage::of(plan)
    {
        return Ok(Some(replaced(plan, Arc::new(stage))?));
    }
    Ok(None)
}

/// `expr` as a stored field, seen through casts that only widen integers.
fn as_field(expr: &EngineExpr, schema: &Schema) -> Option<EngineExpr> {
    if let Some(cast) = expr.downcast_ref::<CastExpr>() {
        let from = cast.expr().data_type(schema).ok()?;
        let to = cast.cast_type();
        if from.is_integer() && to.is_integer() && casts::keeps_values(&from, to) {
            return as_field(cast.expr(), schema);
        }
        return None;
    }
    convert::field_names(expr, schema)?;
    Some(expr.clone())
}

/// Takes `x + 1 + 2` apart into `x` and 3. Sums wrap as the engine's additions do, so the two commute.
fn split_addend(mut expr: &EngineExpr) -> (&EngineExpr, i128) {
    let mut addend = 0;
    while let Some(sum) = expr.downcast_ref::<BinaryExpr>()
        && *sum.op() == Operator::Plus
        && let Some(literal) = sum.right().downcast_ref::<Literal>()
        && let ScalarValue::Int64(Some(constant)) = literal.value()
    {
        addend += i128::from(*constant);
        expr = sum.left();
    }
    (expr, addend)
}

impl EncodedStage {
    /// The stage, if `plan` aggregates nothing but the fields of a scan directly below it.
    fn of(plan: &AggregateExec) -> Option<Self> {
        let states = PartialStates::of(plan)?;
        let (config, source) = VortexSource::of(&**plan.input())?;
        if config.limit.is_some() {
            return None;
        }
        let mut stage = Self::default();
        for (aggregate, input) in states.aggregates {
            let Some(input) = input else {
                stage.states.push(StateSource::RowCount);
                continue;
            };
            let input = source
                .projection
                .unproject_expr(&states.inputs[input])
                .ok()?;
            let (input, addend) = match aggregate {
                Aggregate::Sum => split_addend(&input),
                _ => (&input, 0),
            };
            stage.push(
                aggregate,
                as_field(input, source.schema.table_schema())?,
                addend,
            );
        }
        Some(stage)
    }

    fn push(&mut self, aggregate: Aggregate, expr: EngineExpr, addend: i128) {
        let new_field = || AggregatedField {
            expr: expr.clone(),
            aggregates: vec![Aggregate::Count],
        };
        let field = position_or_push(&mut self.fields, |known| known.expr.eq(&expr), new_field);
        let aggregates = &mut self.fields[field].aggregates;
        let position = position_or_push(aggregates, |known| *known == aggregate, || aggregate);
        self.states.push(StateSource::Field {
            field,
            position,
            addend,
        });
    }

    /// One row of states.
    fn reduce(&self, scanned: &ScannedRows, schema: &SchemaRef) -> Result<RecordBatch> {
        let mut results = Vec::with_capacity(self.fields.len());
        for (array, field) in scanned.arrays.iter().zip(&self.fields) {
            let values = array.aggregate(&field.aggregates, &mut Context::default());
            results.push(values.map_err(engine_error)?);
        }
        let mut columns = Vec::with_capacity(self.states.len());
        for (source, state) in self.states.iter().zip(schema.fields()) {
            let value = self
                .state(*source, state.data_type(), scanned, &results)
                .ok_or_else(|| exec_datafusion_err!("an aggregate does not fit its state"))?;
            columns.push(value.to_array()?);
        }
        batch_of(schema.clone(), columns)
    }

    /// One state, from the `results` of each field's aggregates.
    fn state(
        &self,
        source: StateSource,
        state_type: &DataType,
        scanned: &ScannedRows,
        results: &[Vec<Value>],
    ) -> Option<ScalarValue> {
        let StateSource::Field {
            field,
            position,
            addend,
        } = source
        else {
            return Some(ScalarValue::from(scanned.rows as i64));
        };
        let value = &results[field][position];
        // Our sums are exact. Cutting them to 64 bits gives what the engine's wrapping sums would be.
        match (value, self.fields[field].aggregates[position], state_type) {
            (Value::Null, ..) => ScalarValue::try_from(state_type).ok(),
            (Value::Int(sum), Aggregate::Sum, DataType::UInt64) => Some((*sum as u64).into()),
            (Value::Int(total), Aggregate::Sum | Aggregate::Count, _) => {
                let count = results[field][0].key()?.as_i128();
                Some(((total + addend * count) as i64).into())
            }
            (Value::F64(sum), ..) => Some((*sum).into()),
            (Value::Decimal(digits), _, &DataType::Decimal128(precision, scale)) => Some(
                ScalarValue::Decimal128(Some(digits.as_i128()), precision, scale),
            ),
            _ => scalar(value, scanned.arrays[field].dtype()),
        }
    }
}

impl FirstStage for EncodedStage {
    fn name(&self) -> &'static str {
        "EncodedAggregateExec"
    }

    fn counter_name(&self) -> &'static str {
        "encoded_rows_aggregated"
    }

    fn execute(
        &self,
        original: &Arc<AggregateExec>,
        partition: usize,
        context: Arc<TaskContext>,
        aggregated_rows: Count,
    ) -> Result<SendableRecordBatchStream> {
        // A later rule may have put something between the aggregate and its scan.
        let Some((config, source)) = VortexSource::of(&**original.input()) else {
            return original.execute(partition, context);
        };
        let fields = self
            .fields
            .iter()
            .map(|field| ProjectionExpr::new(field.expr.clone(), ""));
        let source = VortexSource {
            projection: ProjectionExprs::new(fields),
            hints: Vec::new(),
            ..source.clone()
        };
        let store = context
            .runtime_env()
            .object_store(&config.object_store_url)?;
        let opener = Opener::new(source, store, config, partition);

        let stage = self.clone();
        let schema = original.schema();
        let files = config.file_groups[partition].clone();
        let runtime = Handle::current();
        let mut output = RecordBatchReceiverStream::builder(schema.clone(), QUEUED_RESULTS);
        let sender = output.tx();
        output.spawn_blocking(move || {
            for file in files.iter() {
                // It holds the scan's counts, and reports them when it is dropped.
                let planned = runtime.block_on(opener.plan(file))?;
                let scan = match stored_positions(&planned) {
                    Some(positions) => scan_encoded(planned.scan, positions)?,
                    None => scan_decoded(&opener, file, &runtime)?,
                };
                for scanned in scan {
                    let scanned = scanned?;
                    aggregated_rows.add(scanned.rows);
                    let states = stage.reduce(&scanned, &schema)?;
                    if sender.blocking_send(Ok(states)).is_err() {
                        // The query has ended.
                        return Ok(());
                    }
                }
            }
            Ok(())
        });
        Ok(output.build())
    }
}

type FileRows = Box<dyn Iterator<Item = Result<ScannedRows>>>;

/// Where each field is among the scan's arrays, if the scan needs no filter of the engine's.
fn stored_positions(planned: &FileScan) -> Option<Vec<usize>> {
    if planned.steps.residual.is_some() {
        return None;
    }
    let fields = planned.steps.projection.iter();
    fields
        .map(|field| field.expr.downcast_ref::<Column>().map(Column::index))
        .collect()
}

fn scan_encoded(scan: vortex_file::Scan, positions: Vec<usize>) -> Result<FileRows> {
    let batches = scan.batch_rows(BATCH_ROWS).arrays().map_err(engine_error)?;
    Ok(Box::new(batches.map(move |batch| {
        let (rows, arrays) = batch.map_err(engine_error)?;
        let arrays = positions
            .iter()
            .map(|&position| arrays[position].clone())
            .collect();
        Ok(ScannedRows { rows, arrays })
    })))
}

/// For a scan whose rows have to be decoded for the engine to filter them.
fn scan_decoded(opener: &Opener, file: &PartitionedFile, runtime: &Handle) -> Result<FileRows> {
    let batches = runtime.block_on(opener.clone().stream(file.clone()))?;
    Ok(Box::new(futures::executor::block_on_stream(batches).map(
        |batch| {
            let batch = batch?;
            let mut arrays = Vec::new();
            for column in batch.columns() {
                arrays.push(
                    Array::from_arrow(column, &mut Context::default()).map_err(engine_error)?,
                );
            }
            Ok(ScannedRows {
                rows: batch.num_rows(),
                arrays,
            })
        },
    )))
}
