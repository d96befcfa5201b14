//! Comparing arrays row by row, and as wholes.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::i256;
use arrow_ord::cmp::not_distinct;
use arrow_ord::ord::make_comparator;
use bytes::Bytes;
use vortex_buffer::Result;

use super::compare_arrow::{Comparison, NULLS_LAST, compare_arrow, with_sql_floats};
use super::elementwise::elementwise;
use super::operand::{Operand, in_common_type};
use super::pieces::Window;
use crate::array::Array;
use crate::array::canonical::Canonical;
use crate::array::filter::{Check, IntervalSet, ValuePredicate};
use crate::context::Context;
use crate::dtype::{DType, Form, Kind};
use crate::scalar::Value;

/// Two arrays are tested for equality in steps of this many rows. That bounds the memory, and stops soon after a
/// difference.
const ROWS_PER_STEP: usize = 1 << 16;

impl Array {
    /// Whether each row stands to `other` as `comparison` asks. It is null where either side is.
    ///
    /// The two zeros are equal, and NaN equals NaN and is above every number. Text compares as bytes, and lists and
    /// structs by their first difference. Beside one value, the test runs on the encoded form.
    ///
    /// ```
    /// use vortex_array::{Array, Context, compute::Comparison};
    ///
    /// let ages = Array::from_iter([Some(30u8), None, Some(7)]);
    /// let is_adult = ages.compare(Comparison::GreaterOrEqual, 18, &mut Context::default())?;
    /// assert_eq!(is_adult.to_string(), "[true, null, false]");
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn compare(
        &self,
        comparison: Comparison,
        other: impl Into<Operand>,
        cx: &mut Context,
    ) -> Result<Self> {
        let other = other.into().beside(self, cx)?;
        compare(comparison, self, &other, cx)
    }

    /// Whether both have the same values of the same type, whatever their encodings and whichever may have nulls.
    /// Null equals null, and floats are equal as in [`Array::compare`].
    ///
    /// `==` is this with a default context, and is false where this fails.
    pub fn equals(&self, other: &Self, cx: &mut Context) -> Result<bool> {
        if self.len() != other.len() || !are_alike(self.dtype(), other.dtype()) {
            return Ok(false);
        }
        for start in (0..self.len()).step_by(ROWS_PER_STEP) {
            let rows = start..self.len().min(start + ROWS_PER_STEP);
            let ours = self.slice(rows.clone())?.to_arrow(cx)?;
            let theirs = other.slice(rows)?.to_arrow(cx)?;
            if !are_equal(&with_sql_floats(&ours)?, &with_sql_floats(&theirs)?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        matches!(self.equals(other, &mut Context::default()), Ok(true))
    }
}

/// Whether the types differ in nullability at most, at any level.
fn are_alike(left: &DType, right: &DType) -> bool {
    match (left.kind(), right.kind()) {
        (Kind::Struct(left), Kind::Struct(right)) => {
            left.len() == right.len()
                && std::iter::zip(&**left, &**right).all(|(left, right)| {
                    left.name == right.name && are_alike(&left.dtype, &right.dtype)
                })
        }
        (Kind::List(left), Kind::List(right))
        | (Kind::Map { entry: left, .. }, Kind::Map { entry: right, .. }) => are_alike(left, right),
        (Kind::FixedList(left, size), Kind::FixedList(right, other_size)) => {
            size == other_size && are_alike(left, right)
        }
        (left, right) => left == right,
    }
}

fn are_equal(left: &ArrayRef, right: &ArrayRef) -> Result<bool> {
    if left.data_type().is_nested() {
        let order = make_comparator(left, right, NULLS_LAST)?;
        return Ok((0..left.len()).all(|row| order(row, row).is_eq()));
    }
    Ok(not_distinct(left, right)?.false_count() == 0)
}

fn compare(comparison: Comparison, left: &Array, right: &Array, cx: &mut Context) -> Result<Array> {
    // An integer compares with a constant one by its order key, whatever their types are.
    if is_integer(left.dtype())
        && is_integer(right.dtype())
        && let Some(verdicts) = compare_encoded(comparison, left, right, cx)?
    {
        return Ok(verdicts);
    }
    let [left, right] = in_common_type(left, right, cx)?;
    if let Some(verdicts) = compare_encoded(comparison, &left, &right, cx)? {
        return Ok(verdicts);
    }
    let kernel = |inputs: &[ArrayRef], _: &mut Context| -> Result<ArrayRef> {
        let verdicts = compare_arrow(comparison, &inputs[0], &inputs[1])?;
        Ok(Arc::new(verdicts))
    };
    let dtype = verdict_type(&left, &right);
    elementwise(&[left, right], &dtype, &kernel, cx)
}

fn is_integer(dtype: &DType) -> bool {
    matches!(dtype.kind(), Kind::Primitive(ptype) if !ptype.is_float())
}

/// Bools, which are nullable if either side is.
pub(super) fn verdict_type(left: &Array, right: &Array) -> DType {
    DType::BOOL.with_nullable(left.dtype().is_nullable() || right.dtype().is_nullable())
}

/// The verdicts by way of [`Array::matches`], if `right` is a constant and that beats Arrow's kernel.
fn compare_encoded(
    comparison: Comparison,
    left: &Array,
    right: &Array,
    cx: &mut Context,
) -> Result<Option<Array>> {
    let subject = Window::whole(left);
    // Blocks of plain numbers are compared in vectors. Decoded strings and decimals gain nothing.
    let is_decoded = subject.array.encoded_as::<Canonical>().is_some();
    if subject.constant().is_some() || (is_decoded && left.dtype().ptype().is_none()) {
        return Ok(None);
    }
    let predicate = match Window::whole(right).constant() {
        Some(value) => predicate(comparison, value, left.dtype()),
        None => None,
    };
    let Some(predicate) = predicate else {
        return Ok(None);
    };
    cx.as_one_call(|cx| {
        // A match is false or null where a row is null, so the nulls are found on their own.
        let passing = left.matches(&predicate, cx)?;
        let passing = passing.trues((0..left.len()).into(), cx)?;
        let nulls = left.nulls(cx)?;
        let verdicts = Array::from_bits(passing, nulls).execute(cx)?;
        Ok(Some(verdicts.with_dtype(verdict_type(left, right))?.into()))
    })
}

/// What passes the values of `dtype` that stand to `value` as `comparison` asks. Nulls and nested values have none.
fn predicate(comparison: Comparison, value: &Value, dtype: &DType) -> Option<ValuePredicate> {
    if let (Value::Bytes(bytes), Form::Strings) = (value, dtype.form()) {
        // The next string after any is that one with a zero byte added.
        let next = Bytes::from([bytes.as_ref(), &[0]].concat());
        let neighbours = Neighbours::around(bytes.clone(), next);
        return Some(Check::Bytes(neighbours.passing(comparison)).into());
    }
    let key = value.key()?;
    let neighbours = match value {
        Value::F16(_) | Value::F32(_) | Value::F64(_) => float_neighbours(value, dtype)?,
        _ => Neighbours::around(key, key.checked_add(i256::ONE)?),
    };
    Some(neighbours.passing(comparison).into())
}

/// The keys that are below some value, and those that equal it. All others are above it.
struct Neighbours<K> {
    below: IntervalSet<K>,
    equal: IntervalSet<K>,
}

impl<K: Ord + Clone> Neighbours<K> {
    /// For a value whose keys are from `start` up to `end`.
    fn around(start: K, end: K) -> Self {
        Self {
            below: IntervalSet::at_least(start.clone()).complement(),
            equal: IntervalSet::from_edges(false, [start, end]),
        }
    }

    fn passing(self, comparison: Comparison) -> IntervalSet<K> {
        match comparison {
            Comparison::Equal => self.equal,
            Comparison::NotEqual => self.equal.complement(),
            Comparison::Less => self.below,
            Comparison::GreaterOrEqual => self.below.complement(),
            Comparison::LessOrEqual => self.below.union(self.equal),
            Comparison::Greater => self.below.union(self.equal).complement(),
        }
    }
}

/// By their keys, the zeros are neighbours, and NaNs lie beyond both infinities.
fn float_neighbours(value: &Value, dtype: &DType) -> Option<Neighbours<i256>> {
    let key_of = |float: f64| Value::F64(float).converted(dtype)?.key();
    let least = key_of(f64::NEG_INFINITY)?;
    let keys = |first: i256, last: i256| IntervalSet::from_edges(false, [first, last + i256::ONE]);
    let float = value.to_f64()?;
    if float.is_nan() {
        let numbers = keys(least, key_of(f64::INFINITY)?);
        return Some(Neighbours {
            equal: numbers.clone().complement(),
            below: numbers,
        });
    }
    let equal = if float == 0.0 {
        keys(key_of(-0.0)?, key_of(0.0)?)
    } else {
        keys(value.key()?, value.key()?)
    };
    let below = IntervalSet::from_edges(false, [least, equal.edges()[0]]);
    Some(Neighbours { below, equal })
}
