//! Random conditions, each with its answer from Arrow's kernels.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, Datum, RecordBatch, Scalar, StringArray};
use arrow_cast::cast;
use arrow_ord::cmp;
use arrow_schema::{ArrowError, DataType};
use rand::prelude::*;
use vortex_file::array::expr::{Literal, Op};
use vortex_file::{Expr, column};

type Kernel = fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>;

const COMPARISONS: [(Op, Kernel); 6] = [
    (Op::Eq, cmp::eq),
    (Op::NotEq, cmp::neq),
    (Op::Lt, cmp::lt),
    (Op::LtEq, cmp::lt_eq),
    (Op::Gt, cmp::gt),
    (Op::GtEq, cmp::gt_eq),
];

/// Arrow orders floats by their bits, so there is made to be one zero and one NaN.
fn comparable(array: &ArrayRef) -> ArrayRef {
    if !array.data_type().is_floating() {
        return array.clone();
    }
    let wide = cast(array, &DataType::Float64).unwrap();
    std::sync::Arc::new(
        wide.as_primitive::<Float64Type>()
            .unary::<_, Float64Type>(|it| if it.is_nan() { f64::NAN } else { it + 0.0 }),
    )
}

fn either(left: &BooleanArray, right: &BooleanArray, wins: bool) -> BooleanArray {
    let join = |pair| match pair {
        (a, b) if a == Some(wins) || b == Some(wins) => Some(wins),
        (a, b) => Option::and(a, b),
    };
    left.iter().zip(right).map(join).collect()
}

/// A condition on `batch`, which has rows, and whether it is true, false or null in each.
pub fn random_condition(
    rng: &mut impl Rng,
    batch: &RecordBatch,
    depth: usize,
) -> (Expr, BooleanArray) {
    if depth > 0 && rng.random_bool(0.6) {
        let ((left, a), (right, b)) = (
            random_condition(rng, batch, depth - 1),
            random_condition(rng, batch, depth - 1),
        );
        return match rng.random_range(0..6) {
            0 | 1 => (left.and(right), either(&a, &b, false)),
            2 | 3 => (left.or(right), either(&a, &b, true)),
            4 => (!left, a.iter().map(|it| it.map(|it| !it)).collect()),
            _ => (
                left.is_null(),
                a.iter().map(|it| Some(it.is_none())).collect(),
            ),
        };
    }
    let [index, other] = [0; 2].map(|_| rng.random_range(0..batch.num_columns()));
    let (subject, values) = (
        column(batch.schema_ref().field(index).name()),
        batch.column(index),
    );
    let ((op, kernel), choice, plain) = (
        *COMPARISONS.choose(rng).unwrap(),
        rng.random_range(0..10),
        comparable(values),
    );
    let mut literal = || {
        let one = plain.slice(rng.random_range(0..values.len()), 1);
        let literal = Literal::from_arrow(&one).unwrap().remove(0);
        (literal, Scalar::new(one))
    };
    match choice {
        _ if choice == 0 || values.data_type().is_nested() || values.data_type().is_null() => {
            let nulls = values.logical_nulls();
            (
                subject.is_null(),
                (0..values.len())
                    .map(|row| Some(nulls.as_ref().is_some_and(|it| it.is_null(row))))
                    .collect(),
            )
        }
        1 => {
            let (items, scalars): (Vec<_>, Vec<_>) = (0..12).map(|_| literal()).unzip();
            let each = scalars.iter().map(|it| cmp::eq(&plain, it).unwrap());
            (
                subject.is_in(items),
                each.reduce(|a, b| either(&a, &b, true)).unwrap(),
            )
        }
        2 if batch.column(other).data_type() == values.data_type() => (
            subject.compare(op, column(batch.schema_ref().field(other).name())),
            kernel(&plain, &comparable(batch.column(other))).unwrap(),
        ),
        3 => {
            let (literal, scalar) = literal();
            (
                subject.is_distinct_from(literal),
                cmp::distinct(&plain, &scalar).unwrap(),
            )
        }
        4..=6 if values.data_type().is_string() => {
            let pattern = *[
                "the %",
                "%vortex/%",
                "%a",
                "a_%",
                "http://example.org/a%",
                "%50\\%%é€%",
                "",
            ]
            .choose(rng)
            .unwrap();
            let passing = arrow_string::like::like(
                &cast(values, &DataType::Utf8).unwrap(),
                &StringArray::new_scalar(pattern),
            );
            (subject.like(pattern), passing.unwrap())
        }
        _ => {
            let (literal, scalar) = literal();
            (
                subject.compare(op, literal),
                kernel(&plain, &scalar).unwrap(),
            )
        }
    }
}
