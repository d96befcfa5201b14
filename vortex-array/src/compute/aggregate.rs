//! Count, sum, min, max and mean, as callers ask for them.

use half::f16;
use num_traits::ToPrimitive;
use vortex_buffer::{Result, ensure};

use super::totals::{Totals, Wanted};
use crate::array::Array;
use crate::context::Context;
use crate::dtype::{DType, Form, Kind, PType};
use crate::scalar::Value;

/// What a zone map records of some rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// The least value that is neither null nor NaN, or null. -0.0 is below 0.0. Nested types have none.
    pub min: Value,
    /// The greatest such value.
    pub max: Value,
    /// The number of null rows.
    pub nulls: usize,
    /// The number of NaNs.
    pub nans: usize,
}

/// A reduction of the rows that are not null. Where there are none, all but the count are null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    /// Their number, as a [`Value::Int`].
    Count,
    /// An exact [`Value::Int`] for bools and integers, an exact [`Value::Decimal`], or a [`Value::F64`].
    Sum,
    /// The least. NaN is above every number.
    Min,
    /// The greatest.
    Max,
    /// The sum over the count, as a [`Value::F64`].
    Mean,
}

impl Array {
    /// The least and the greatest value, and the numbers of nulls and NaNs.
    pub fn summary(&self, cx: &mut Context) -> Result<Summary> {
        let wanted = Wanted {
            extremes: true,
            sum: false,
        };
        let totals = cx.as_one_call(|cx| Totals::of(self, wanted, cx))?;
        Ok(Summary {
            min: totals.min(self.dtype()),
            max: totals.max(self.dtype()),
            nulls: self.len() - totals.count,
            nans: totals.nans,
        })
    }

    /// A value for each of `aggregates`, all from one pass. Floats have the same bits for any number of threads.
    ///
    /// ```
    /// use vortex_array::{Array, Context, Value, compute::Aggregate};
    ///
    /// let runs = Array::run_end(Array::from_values(vec![3u8, 4]), Array::from_values(vec![10i32, 2]), 4)?;
    /// let found = runs.aggregate(&[Aggregate::Sum, Aggregate::Mean], &mut Context::default())?;
    /// assert_eq!(found, [Value::Int(32), Value::F64(8.0)]);
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn aggregate(&self, aggregates: &[Aggregate], cx: &mut Context) -> Result<Vec<Value>> {
        let dtype = self.dtype();
        let asks = |aggregate| aggregates.contains(&aggregate);
        let wanted = Wanted {
            extremes: asks(Aggregate::Min) || asks(Aggregate::Max),
            sum: asks(Aggregate::Sum) || asks(Aggregate::Mean),
        };
        if wanted.sum {
            let has_sum = dtype.width().is_some() || dtype.form() == Form::Null;
            ensure!(has_sum, Invalid, "{dtype} has no sum");
            // Up to here a weight fits 63 bits, and a sum of integers 127.
            ensure!(
                i64::try_from(self.len()).is_ok(),
                Limit,
                "a sum may have at most {} rows",
                i64::MAX
            );
        }
        ensure!(
            !wanted.extremes || !dtype.is_nested(),
            Invalid,
            "{dtype} has no least or greatest value"
        );
        let totals = cx.as_one_call(|cx| Totals::of(self, wanted, cx))?;
        let answers = aggregates
            .iter()
            .map(|&asked| answer(asked, &totals, dtype));
        Ok(answers.collect())
    }
}

fn answer(aggregate: Aggregate, totals: &Totals, dtype: &DType) -> Value {
    match aggregate {
        Aggregate::Count => Value::Int(totals.count as i128),
        _ if totals.count == 0 => Value::Null,
        Aggregate::Sum => sum(totals, dtype),
        Aggregate::Mean => Value::F64(approximate_sum(totals, dtype) / totals.count as f64),
        // The totals' extremes leave out NaNs, which count here as the greatest values.
        Aggregate::Min if totals.nans < totals.count => totals.min(dtype),
        Aggregate::Max if totals.nans == 0 => totals.max(dtype),
        Aggregate::Min | Aggregate::Max => nan(dtype),
    }
}

fn sum(totals: &Totals, dtype: &DType) -> Value {
    match dtype.storage_kind() {
        Kind::Decimal { .. } => Value::Decimal(totals.exact_sum),
        Kind::Primitive(ptype) if ptype.is_float() => Value::F64(totals.float_sum),
        _ => Value::Int(totals.exact_sum.as_i128()),
    }
}

fn approximate_sum(totals: &Totals, dtype: &DType) -> f64 {
    let exact = totals.exact_sum.to_f64().unwrap_or(f64::NAN);
    match dtype.storage_kind() {
        Kind::Decimal { scale, .. } => exact / 10f64.powi((*scale).into()),
        Kind::Primitive(ptype) if ptype.is_float() => totals.float_sum,
        _ => exact,
    }
}

fn nan(dtype: &DType) -> Value {
    match dtype.ptype() {
        Some(PType::F16) => Value::F16(f16::NAN),
        Some(PType::F32) => Value::F32(f32::NAN),
        _ => Value::F64(f64::NAN),
    }
}
