//! Aggregates of whole columns, computed on the arrays as they are stored.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, Column, Literal};
use datafusion::physical_expr::projection::{ProjectionExpr, ProjectionExprs};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use vortex_array::compute::Aggregate;
use vortex_array::{Array, Context, Value};

use super::Plan;
use super::partial::{Stage, States, batch_of, replaced};
use crate::opener::Opener;
use crate::source::VortexSource;
use crate::statistics::scalar;
use crate::{Engine, VortexOptions, convert, engine_error, position_or_push};

/// Encoded rows take no memory, so many go at once.
const BATCH_ROWS: usize = 1 << 17;

#[derive(Clone, Debug)]
struct Encoded {
    /// Each distinct field of the table, with all that is wanted of it. The count comes first.
    fields: Vec<(Engine, Vec<Aggregate>)>,
    /// For each state: what it is, of which field, and what is added to each value.
    states: Vec<(Aggregate, Option<usize>, i128)>,
}

/// `expr` as a stored field plus a constant. Sums wrap as the engine's additions do, so the two commute.
fn as_field(expr: &Engine, schema: &Schema, may_add: bool) -> Option<(Engine, i128)> {
    if let Some(cast) = expr.downcast_ref::<CastExpr>() {
        let from = cast.expr().data_type(schema).ok()?;
        return (from.is_integer()
            && cast.cast_type().is_integer()
            && convert::keeps_values(&from, cast.cast_type()))
        .then(|| as_field(cast.expr(), schema, false))?;
    }
    if let Some(sum) = expr
        .downcast_ref::<BinaryExpr>()
        .filter(|it| may_add && *it.op() == Operator::Plus)
    {
        let ScalarValue::Int64(Some(constant)) = sum.right().downcast_ref::<Literal>()?.value()
        else {
            return None;
        };
        return as_field(sum.left(), schema, true)
            .map(|(field, added)| (field, added + i128::from(*constant)));
    }
    convert::field_names(expr, schema).map(|_| (expr.clone(), 0))
}

pub fn rewrite(plan: &Plan, _: &VortexOptions) -> Result<Option<Plan>> {
    let Some(plan) = plan
        .downcast_ref::<AggregateExec>()
        .filter(|it| it.group_expr().is_true_no_grouping())
    else {
        return Ok(None);
    };
    let stage = || {
        let (States { inputs, reductions }, (config, source)) =
            (States::of(plan)?, VortexSource::of(&**plan.input())?);
        let mut stage = Encoded {
            fields: Vec::new(),
            states: Vec::new(),
        };
        for (reduction, input) in reductions {
            let Some(input) = input.map(|input| source.projection.unproject_expr(&inputs[input]))
            else {
                stage.states.push((reduction, None, 0));
                continue;
            };
            let (field, added) = as_field(
                &input.ok()?,
                source.schema.table_schema(),
                reduction == Aggregate::Sum,
            )?;
            let new = || (field.clone(), vec![Aggregate::Count]);
            let index = position_or_push(&mut stage.fields, |(known, _)| known == &field, new);
            let wanted = &mut stage.fields[index].1;
            wanted.extend((!wanted.contains(&reduction)).then_some(reduction));
            stage.states.push((reduction, Some(index), added));
        }
        config.limit.is_none().then_some(stage)
    };
    stage()
        .map(|stage| replaced(plan, Arc::new(stage)))
        .transpose()
}

impl Encoded {
    /// One row of states.
    fn reduce(&self, arrays: &[Array], rows: usize, schema: &SchemaRef) -> Result<RecordBatch> {
        let found = arrays
            .iter()
            .zip(&self.fields)
            .map(|(array, (_, wanted))| array.aggregate(wanted, &mut Context::default()));
        let found = found.collect::<Result<Vec<_>, _>>().map_err(engine_error)?;
        let states =
            self.states
                .iter()
                .zip(schema.fields())
                .map(|(&(reduction, field, added), state)| {
                    let Some(field) = field else {
                        return Some(ScalarValue::Int64(Some(rows as i64)));
                    };
                    let value = &found[field][self.fields[field]
                        .1
                        .iter()
                        .position(|&it| it == reduction)?];
                    match (value, reduction, state.data_type()) {
                        (Value::Null, _, data_type) => ScalarValue::try_from(data_type).ok(),
                        (Value::Int(sum), Aggregate::Sum, DataType::UInt64) => {
                            Some((*sum as u64).into())
                        }
                        (Value::Int(it), Aggregate::Sum | Aggregate::Count, _) => {
                            Some(((it + added * found[field][0].key()?.as_i128()) as i64).into())
                        }
                        (Value::F64(sum), ..) => Some((*sum).into()),
                        (Value::Decimal(it), _, &DataType::Decimal128(precision, scale)) => Some(
                            ScalarValue::Decimal128(Some(it.as_i128()), precision, scale),
                        ),
                        _ => scalar(value, arrays[field].dtype()),
                    }
                });
        let states = states.map(|state| {
            state
                .ok_or_else(|| exec_datafusion_err!("an aggregate does not fit its state"))?
                .to_array()
        });
        batch_of(schema.clone(), states.collect::<Result<_>>()?)
    }
}

impl Stage for Encoded {
    fn name(&self) -> &'static str {
        "EncodedAggregateExec"
    }

    fn execute(
        &self,
        original: &Arc<AggregateExec>,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let Some((config, source)) = VortexSource::of(&**original.input()) else {
            return original.execute(partition, context);
        };
        let projection = ProjectionExprs::new(
            self.fields
                .iter()
                .map(|(field, _)| ProjectionExpr::new(field.clone(), "")),
        );
        let store = context
            .runtime_env()
            .object_store(&config.object_store_url)?;
        let opener = Opener::new(
            VortexSource {
                projection,
                hints: Vec::new(),
                ..source.clone()
            },
            store,
            config,
            partition,
        );
        let (stage, schema, parts) = (
            self.clone(),
            original.schema(),
            config.file_groups[partition].clone(),
        );
        let mut stream = RecordBatchReceiverStream::builder(schema.clone(), 64);
        let (out, runtime) = (stream.tx(), tokio::runtime::Handle::current());
        stream.spawn_blocking(move || {
            for part in parts.iter() {
                let planned = runtime.block_on(opener.plan(part))?;
                let positions = planned
                    .projection
                    .iter()
                    .map(|it| it.expr.downcast_ref::<Column>().map(Column::index));
                let positions = positions
                    .collect::<Option<Vec<_>>>()
                    .filter(|_| planned.residual.is_none());
                let pieces: Box<dyn Iterator<Item = Result<(usize, Vec<Array>)>>> =
                    match positions {
                        Some(positions) => Box::new(
                            planned
                                .scan
                                .batch_rows(BATCH_ROWS)
                                .arrays()
                                .map_err(engine_error)?
                                .map(move |piece| {
                                    piece
                                        .map(|(rows, arrays)| {
                                            (
                                                rows,
                                                positions
                                                    .iter()
                                                    .map(|&at| arrays[at].clone())
                                                    .collect(),
                                            )
                                        })
                                        .map_err(engine_error)
                                }),
                        ),
                        // This file differs from the table, and has to be decoded to be brought in line.
                        None => Box::new(
                            futures::executor::block_on_stream(
                                runtime.block_on(opener.clone().stream(part.clone()))?,
                            )
                            .map(|batch| {
                                let batch = batch?;
                                let arrays = batch.columns().iter().map(|column| {
                                    Array::from_arrow(column, &mut Context::default())
                                });
                                Ok((
                                    batch.num_rows(),
                                    arrays.collect::<Result<_, _>>().map_err(engine_error)?,
                                ))
                            }),
                        ),
                    };
                for piece in pieces {
                    if out
                        .blocking_send(
                            piece.and_then(|(rows, arrays)| stage.reduce(&arrays, rows, &schema)),
                        )
                        .is_err()
                    {
                        return Ok(());
                    }
                }
            }
            Ok(())
        });
        Ok(stream.build())
    }
}
