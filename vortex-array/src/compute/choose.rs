//! Making one array of the rows of several: by a condition, in place of nulls, or end to end.

use arrow_arith::boolean::is_not_null;
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, UInt8Array};
use arrow_select::concat::concat;
use arrow_select::take::take;
use arrow_select::zip::zip;
use vortex_buffer::{Result, error};

use super::common_type::common_type;
use super::elementwise::{KernelInput, elementwise};
use super::logic::as_bools;
use super::operand::{Operand, in_common_type};
use crate::array::Array;
use crate::context::Context;
use crate::dtype::{DType, Kind};

impl Array {
    /// For an array of bools: the row of `then` where it is true, and that of `otherwise` where it is false or null.
    ///
    /// ```
    /// use vortex_array::{Array, Context};
    ///
    /// let is_member = Array::from_iter([Some(true), Some(false), None]);
    /// let fees = is_member.if_else(0, Array::from_iter([7.5, 8.0, 9.0]), &mut Context::default())?;
    /// assert_eq!(fees.to_string(), "[0.0, 8.0, 9.0]");
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn if_else(
        &self,
        then: impl Into<Operand>,
        otherwise: impl Into<Operand>,
        cx: &mut Context,
    ) -> Result<Self> {
        if_else(self, then.into(), otherwise.into(), cx)
    }

    /// The same, with the row of `fill` wherever there is a null. It is nullable only if `fill` is too.
    pub fn fill_null(&self, fill: impl Into<Operand>, cx: &mut Context) -> Result<Self> {
        let fill = fill.into().beside(self, cx)?;
        fill_null(self, &fill, cx)
    }

    /// The rows of all `arrays`, one after the other, in their common type. Those that have it stay as they are.
    pub fn concat(arrays: &[Self], cx: &mut Context) -> Result<Self> {
        let Some(first) = arrays.first() else {
            return Err(error!(Invalid, "no arrays to join, and so no type"));
        };
        let mut dtype = first.dtype().clone();
        for array in arrays {
            dtype = common_type(&dtype, array.dtype())?;
        }
        let mut chunks = Vec::with_capacity(arrays.len());
        for array in arrays {
            chunks.push(array.cast_to_kind(dtype.kind(), cx)?);
        }
        Self::chunked(dtype, chunks)
    }
}

fn if_else(
    condition: &Array,
    then: Operand,
    otherwise: Operand,
    cx: &mut Context,
) -> Result<Array> {
    let condition = as_bools(condition, cx)?;
    // The null type holds no value, so beside it one without a type gets its own.
    let untyped = DType::new(Kind::Null, true);
    let then = then.into_array(otherwise.dtype().unwrap_or(&untyped), condition.len(), cx)?;
    let otherwise = otherwise.into_array(then.dtype(), condition.len(), cx)?;
    let dtype = common_type(then.dtype(), otherwise.dtype())?;
    let [then, otherwise] = in_common_type(&then, &otherwise, cx)?;
    let kernel = |inputs: &[ArrayRef], _: &mut Context| {
        choose(inputs[0].as_boolean(), &inputs[1], &inputs[2])
    };
    elementwise(&[condition, then, otherwise], &dtype, &kernel, cx)
}

fn fill_null(array: &Array, fill: &Array, cx: &mut Context) -> Result<Array> {
    let [array, fill] = in_common_type(array, fill, cx)?;
    if !array.dtype().is_nullable() {
        return Ok(array);
    }
    let kernel = |inputs: &[ArrayRef], _: &mut Context| {
        choose(&is_not_null(&inputs[0])?, &inputs[0], &inputs[1])
    };
    let dtype = fill.dtype().clone();
    elementwise(&[array, fill], &dtype, &kernel, cx)
}

fn choose(condition: &BooleanArray, then: &ArrayRef, otherwise: &ArrayRef) -> Result<ArrayRef> {
    // That also settles a condition of one row, which Arrow would not repeat.
    let chosen = condition.true_count();
    if chosen == condition.len() {
        return Ok(then.clone());
    }
    if chosen == 0 {
        return Ok(otherwise.clone());
    }
    // Given two scalars, Arrow's `zip` damages a short string that has a buffer behind it.
    if then.len() == 1 && otherwise.len() == 1 {
        let is_then = condition.iter().map(|bit| u8::from(bit == Some(true)));
        let both = concat(&[otherwise, then])?;
        return Ok(take(&both, &UInt8Array::from_iter_values(is_then), None)?);
    }
    Ok(zip(condition, &KernelInput(then), &KernelInput(otherwise))?)
}
