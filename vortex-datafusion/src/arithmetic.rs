//! Arithmetic on decimals that fit 64 bits. It cannot overflow, so it needs none of the engine's checks.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Datum, Decimal128Array, RecordBatch};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::{DataType, Decimal128Type};
use datafusion::arrow::error::ArrowError;
use datafusion::common::Result;
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::BinaryExpr;
use datafusion::physical_expr_common::datum::apply;

type Kernel = fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>;

/// The same column that the engine would compute.
pub fn evaluate(expr: &Arc<dyn PhysicalExpr>, batch: &RecordBatch) -> Result<ArrayRef> {
    value(expr, batch)?.into_array_of_size(batch.num_rows())
}

/// [`evaluate`] for each of `exprs`.
pub fn evaluate_all(exprs: &[Arc<dyn PhysicalExpr>], batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
    exprs.iter().map(|expr| evaluate(expr, batch)).collect()
}

fn value(expr: &Arc<dyn PhysicalExpr>, batch: &RecordBatch) -> Result<ColumnarValue> {
    let Some(binary) = expr.downcast_ref::<BinaryExpr>() else {
        return expr.evaluate(batch);
    };
    let op = *binary.op();
    let checked_kernel: Kernel = match op {
        Operator::Plus => numeric::add,
        Operator::Minus => numeric::sub,
        Operator::Multiply => numeric::mul,
        _ => return expr.evaluate(batch),
    };
    let data_type = expr.data_type(batch.schema_ref())?;
    let DataType::Decimal128(_, scale) = data_type else {
        return expr.evaluate(batch);
    };
    let left = value(binary.left(), batch)?;
    let right = value(binary.right(), batch)?;
    apply(&left, &right, |left, right| {
        match unchecked(op, left, right, scale) {
            Some(result) => Ok(Arc::new(result.with_data_type(data_type.clone())) as ArrayRef),
            None => checked_kernel(left, right),
        }
    })
}

/// The result at this scale, if both sides are decimals that fit 64 bits.
fn unchecked(
    op: Operator,
    left: &dyn Datum,
    right: &dyn Datum,
    scale: i8,
) -> Option<Decimal128Array> {
    let left = decimals(left)?;
    let right = decimals(right)?;
    let values = if op == Operator::Multiply {
        combine(left.values(), right.values(), |a, b| a * b)?
    } else {
        let sign = if op == Operator::Minus { -1 } else { 1 };
        let left_factor = rescaling_factor(left, scale)?;
        let right_factor = rescaling_factor(right, scale)? * sign;
        combine(left.values(), right.values(), |a, b| {
            a * left_factor + b * right_factor
        })?
    };
    let nulls = NullBuffer::union(left.nulls(), right.nulls());
    Some(Decimal128Array::new(values.into(), nulls))
}

/// A null scalar is left to the engine, since its one null would have to be spread over all rows.
fn decimals(side: &dyn Datum) -> Option<&Decimal128Array> {
    let (array, is_scalar) = side.get();
    if is_scalar && array.null_count() > 0 {
        return None;
    }
    array.as_primitive_opt::<Decimal128Type>()
}

/// The power of ten that brings a side to the result's scale, if that fits 64 bits too.
fn rescaling_factor(side: &Decimal128Array, scale: i8) -> Option<i128> {
    let digits = u32::try_from(i32::from(scale) - i32::from(side.scale())).ok()?;
    10i64.checked_pow(digits).map(i128::from)
}

/// There is no result if a value needs more than 64 bits. A side of one value stands for all rows.
fn combine(left: &[i128], right: &[i128], op: impl Fn(i128, i128) -> i128) -> Option<Vec<i128>> {
    // Every value is cut to 64 bits, and the bits that this changes are gathered, so that the loop has no branch.
    let narrow = |value: i128| i128::from(value as i64);
    let mut lost_bits = 0;
    let mut step = |a: i128, b: i128| {
        lost_bits |= (a ^ narrow(a)) | (b ^ narrow(b));
        op(narrow(a), narrow(b))
    };
    let values = match (left, right) {
        (&[a], _) => right.iter().map(|&b| step(a, b)).collect(),
        (_, &[b]) => left.iter().map(|&a| step(a, b)).collect(),
        _ => left.iter().zip(right).map(|(&a, &b)| step(a, b)).collect(),
    };
    (lost_bits == 0).then_some(values)
}

#[cfg(test)]
mod tests {
    use datafusion::common::ScalarValue;
    use datafusion::physical_expr::expressions::{Column, Literal};
    use rand::prelude::*;

    use super::*;

    #[test]
    fn values_and_overflows_are_the_engines() {
        let random = &mut StdRng::seed_from_u64(1);
        for _ in 0..3000 {
            let rows = random.random_range(0..4);
            let mut column = |rows| {
                let shift = *[2, 62, 64, 64, 120].choose(random).unwrap();
                let values = (0..rows).map(|_| {
                    random
                        .random_bool(0.8)
                        .then(|| random.random::<i128>() >> shift)
                });
                let values = values.collect::<Decimal128Array>();
                Arc::new(
                    values
                        .with_precision_and_scale(38, random.random_range(-2..20))
                        .unwrap(),
                ) as ArrayRef
            };
            let batch =
                RecordBatch::try_from_iter([("a", column(rows)), ("b", column(rows))]).unwrap();
            let literal = Literal::new(ScalarValue::try_from_array(&column(1), 0).unwrap());
            let sides: [Arc<dyn PhysicalExpr>; 3] = [
                Arc::new(Column::new("a", 0)),
                Arc::new(Column::new("b", 1)),
                Arc::new(literal),
            ];
            let op = *[Operator::Plus, Operator::Minus, Operator::Multiply]
                .choose(random)
                .unwrap();
            let left = sides.choose(random).unwrap().clone();
            let right = sides.choose(random).unwrap().clone();
            let expr: Arc<dyn PhysicalExpr> = Arc::new(BinaryExpr::new(left, op, right));
            let expected = expr
                .evaluate(&batch)
                .and_then(|value| value.into_array(rows));
            assert_eq!(
                evaluate(&expr, &batch).ok(),
                expected.ok(),
                "{expr} of {batch:?}"
            );
        }
    }
}
