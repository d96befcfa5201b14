//! Arrow's comparisons, made to order floats as SQL does and to take nested values.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowPrimitiveType, Float16Type, Float32Type, Float64Type};
use arrow_array::{ArrayRef, BooleanArray, make_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_ord::cmp;
use arrow_ord::ord::make_comparator;
use arrow_schema::{DataType, SortOptions};
use num_traits::Float;
use vortex_buffer::{Result, ensure};
use vortex_codec::vectorized;

use super::elementwise::KernelInput;

/// Inside a list or a struct, a null equals a null and is above every value, as in DuckDB and PostgreSQL.
pub(super) const NULLS_LAST: SortOptions = SortOptions {
    descending: false,
    nulls_first: false,
};

/// How the left side is asked to stand to the right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// `=`
    Equal,
    /// `<>`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
}

impl Comparison {
    /// Whether it is true of two values that are ordered like this.
    pub fn holds(self, ordering: Ordering) -> bool {
        match self {
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
        }
    }
}

/// Compares Arrow arrays of one type, row by row. A side of one row stands for that row repeated.
///
/// A row is null where either side is. The two zeros are equal, and NaN equals NaN and is above every number. Lists and
/// structs compare by their first difference.
pub fn compare_arrow(
    comparison: Comparison,
    left: &ArrayRef,
    right: &ArrayRef,
) -> Result<BooleanArray> {
    let left = with_sql_floats(left)?;
    let right = with_sql_floats(right)?;
    if left.data_type().is_nested() {
        return compare_nested(comparison, &left, &right);
    }
    let kernel = match comparison {
        Comparison::Equal => cmp::eq,
        Comparison::NotEqual => cmp::neq,
        Comparison::Less => cmp::lt,
        Comparison::LessOrEqual => cmp::lt_eq,
        Comparison::Greater => cmp::gt,
        Comparison::GreaterOrEqual => cmp::gt_eq,
    };
    Ok(kernel(&KernelInput(&left), &KernelInput(&right))?)
}

fn compare_nested(
    comparison: Comparison,
    left: &ArrayRef,
    right: &ArrayRef,
) -> Result<BooleanArray> {
    let len = if left.len() == 1 {
        right.len()
    } else {
        left.len()
    };
    ensure!(
        right.len() == len || right.len() == 1,
        Invalid,
        "arrays of {len} and of {} rows do not pair up",
        right.len()
    );
    let order = make_comparator(left, right, NULLS_LAST)?;
    // A side of one row has only its row 0.
    let left_row = |row: usize| row.min(left.len() - 1);
    let right_row = |row: usize| row.min(right.len() - 1);
    let verdicts = BooleanBuffer::collect_bool(len, |row| {
        comparison.holds(order(left_row(row), right_row(row)))
    });
    let valid = BooleanBuffer::collect_bool(len, |row| {
        left.is_valid(left_row(row)) && right.is_valid(right_row(row))
    });
    Ok(BooleanArray::new(verdicts, Some(NullBuffer::new(valid))))
}

/// The array with one zero and one NaN, at any depth. Arrow's total order of floats is then SQL's.
pub(super) fn with_sql_floats(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Float16 => with_one_zero_and_nan::<Float16Type>(array),
        DataType::Float32 => with_one_zero_and_nan::<Float32Type>(array),
        DataType::Float64 => with_one_zero_and_nan::<Float64Type>(array),
        nested if nested.is_nested() => {
            let data = array.to_data();
            let mut children = Vec::with_capacity(data.child_data().len());
            for child in data.child_data() {
                children.push(with_sql_floats(&make_array(child.clone()))?.to_data());
            }
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array.clone(),
    })
}

fn with_one_zero_and_nan<T>(array: &ArrayRef) -> ArrayRef
where
    T: ArrowPrimitiveType<Native: Float>,
{
    let floats = array.as_primitive::<T>();
    let is_odd = |value: T::Native| {
        value.is_nan() | ((value == T::Native::neg_zero()) & value.is_sign_negative())
    };
    // Most arrays have neither, and looking is cheaper than copying. Without an early exit the loop vectorises.
    let values: &[T::Native] = floats.values();
    if !vectorized!(values.iter().fold(false, |any, &value| any | is_odd(value))) {
        return array.clone();
    }
    Arc::new(floats.unary::<_, T>(|value| {
        if value.is_nan() {
            T::Native::nan().abs()
        } else if is_odd(value) {
            value.abs()
        } else {
            value
        }
    }))
}
