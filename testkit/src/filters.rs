//! Random conditions, each with its answer from Arrow's kernels.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, Datum, RecordBatch, Scalar, StringArray};
use arrow_cast::cast;
use arrow_ord::cmp;
use arrow_schema::{ArrowError, DataType};
use arrow_string::like::like;
use rand::prelude::*;
use vortex_file::expr::{Literal, Op};
use vortex_file::{Expr, column};

type Kernel = fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>;

/// Each of our comparisons, and Arrow's kernel for it.
const COMPARISONS: [(Op, Kernel); 6] = [
    (Op::Eq, cmp::eq),
    (Op::NotEq, cmp::neq),
    (Op::Lt, cmp::lt),
    (Op::LtEq, cmp::lt_eq),
    (Op::Gt, cmp::gt),
    (Op::GtEq, cmp::gt_eq),
];

/// These are made of the words that random strings are made of, so that some rows match.
const LIKE_PATTERNS: [&str; 7] = [
    "the %",
    "%vortex/%",
    "%a",
    "a_%",
    "http://example.org/a%",
    "%50\\%%é€%",
    "",
];

const IN_LIST_LEN: usize = 12;

/// A condition on `batch`, which has rows, and whether it is true, false or null in each.
pub fn random_condition(
    rng: &mut impl Rng,
    batch: &RecordBatch,
    depth: usize,
) -> (Expr, BooleanArray) {
    let is_compound = depth > 0 && rng.random_bool(0.6);
    if !is_compound {
        return random_predicate(rng, batch);
    }
    let (left, left_truth) = random_condition(rng, batch, depth - 1);
    let (right, right_truth) = random_condition(rng, batch, depth - 1);
    match rng.random_range(0..6) {
        0 | 1 => (left.and(right), and(&left_truth, &right_truth)),
        2 | 3 => (left.or(right), or(&left_truth, &right_truth)),
        4 => (!left, not(&left_truth)),
        _ => (left.is_null(), is_null(&left_truth)),
    }
}

/// A condition on one column, or on two of the same type.
fn random_predicate(rng: &mut impl Rng, batch: &RecordBatch) -> (Expr, BooleanArray) {
    let index = rng.random_range(0..batch.num_columns());
    let other_index = rng.random_range(0..batch.num_columns());
    let (op, kernel) = *COMPARISONS.choose(rng).unwrap();
    let kind = rng.random_range(0..10);

    let schema = batch.schema_ref();
    let subject = column(schema.field(index).name());
    let data_type = schema.field(index).data_type();
    let values = comparable(batch.column(index));
    let is_comparable = !data_type.is_nested() && !data_type.is_null();
    if kind == 0 || !is_comparable {
        return (subject.is_null(), is_null(&values));
    }

    // A kind that does not suit the column falls through to the comparison with a literal.
    match kind {
        1 => {
            let mut items = Vec::new();
            let mut truth = BooleanArray::from(vec![false; values.len()]);
            for _ in 0..IN_LIST_LEN {
                let (literal, scalar) = random_literal(rng, &values);
                items.push(literal);
                truth = or(&truth, &cmp::eq(&values, &scalar).unwrap());
            }
            (subject.is_in(items), truth)
        }
        2 if schema.field(other_index).data_type() == data_type => {
            let other = column(schema.field(other_index).name());
            let truth = kernel(&values, &comparable(batch.column(other_index))).unwrap();
            (subject.compare(op, other), truth)
        }
        3 => {
            let (literal, scalar) = random_literal(rng, &values);
            let truth = cmp::distinct(&values, &scalar).unwrap();
            (subject.is_distinct_from(literal), truth)
        }
        4..=6 if data_type.is_string() => {
            let pattern = *LIKE_PATTERNS.choose(rng).unwrap();
            let strings = cast(&values, &DataType::Utf8).unwrap();
            let truth = like(&strings, &StringArray::new_scalar(pattern)).unwrap();
            (subject.like(pattern), truth)
        }
        _ => {
            let (literal, scalar) = random_literal(rng, &values);
            let truth = kernel(&values, &scalar).unwrap();
            (subject.compare(op, literal), truth)
        }
    }
}

/// One of `values`, in our form and in Arrow's.
fn random_literal(rng: &mut impl Rng, values: &ArrayRef) -> (Literal, Scalar<ArrayRef>) {
    let value = values.slice(rng.random_range(0..values.len()), 1);
    let literal = Literal::from_arrow(&value).unwrap().remove(0);
    (literal, Scalar::new(value))
}

/// Arrow orders floats by their bits, and we have one zero and one NaN. This leaves Arrow only those.
fn comparable(array: &ArrayRef) -> ArrayRef {
    if !array.data_type().is_floating() {
        return array.clone();
    }
    // Adding zero turns -0.0 into 0.0.
    let normalize = |value: f64| {
        if value.is_nan() {
            f64::NAN
        } else {
            value + 0.0
        }
    };
    let doubles = cast(array, &DataType::Float64).unwrap();
    let doubles = doubles.as_primitive::<Float64Type>();
    Arc::new(doubles.unary::<_, Float64Type>(normalize))
}

/// SQL's `AND`, in which false wins over null.
fn and(left: &BooleanArray, right: &BooleanArray) -> BooleanArray {
    let of_row = |pair| match pair {
        (Some(false), _) | (_, Some(false)) => Some(false),
        (Some(true), Some(true)) => Some(true),
        _ => None,
    };
    left.iter().zip(right).map(of_row).collect()
}

/// SQL's `OR`, in which true wins over null.
fn or(left: &BooleanArray, right: &BooleanArray) -> BooleanArray {
    let of_row = |pair| match pair {
        (Some(true), _) | (_, Some(true)) => Some(true),
        (Some(false), Some(false)) => Some(false),
        _ => None,
    };
    left.iter().zip(right).map(of_row).collect()
}

fn not(truth: &BooleanArray) -> BooleanArray {
    truth.iter().map(|value| Some(!value?)).collect()
}

fn is_null(values: &dyn Array) -> BooleanArray {
    match values.logical_nulls() {
        Some(nulls) => nulls.iter().map(|is_valid| Some(!is_valid)).collect(),
        None => BooleanArray::from(vec![false; values.len()]),
    }
}
