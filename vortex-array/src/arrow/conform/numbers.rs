//! Exact conversions among integers, floats and decimals.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, Float64Type, Int64Type,
    UInt64Type,
};
use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_buffer::i256;
use arrow_schema::DataType;
use num_traits::ToPrimitive;
use vortex_buffer::Result;

use super::rows::{cast_all, check_rows, map_rows, no_conversion, reinterpret};
use crate::arrow::types::precision_and_scale;

/// The number `digits / 10^scale`.
#[derive(Clone, Copy)]
pub(super) struct Exact {
    pub digits: i256,
    pub scale: i32,
}

fn power(base: i128, exponent: u32) -> Option<i256> {
    i256::from_i128(base).checked_pow(exponent)
}

fn divide_exactly(dividend: i256, divisor: i256) -> Option<i256> {
    let quotient = dividend.checked_div(divisor)?;
    (quotient.wrapping_mul(divisor) == dividend).then_some(quotient)
}

impl Exact {
    /// The digits of the same number at another scale.
    fn digits_at(self, scale: i32) -> Option<i256> {
        if scale == self.scale || self.digits == i256::ZERO {
            return Some(self.digits);
        }
        let factor = power(10, scale.abs_diff(self.scale))?;
        if scale > self.scale {
            self.digits.checked_mul(factor)
        } else {
            divide_exactly(self.digits, factor)
        }
    }

    /// A float is some `whole / 2^scale`, which is `whole * 5^scale / 10^scale`.
    fn from_float(float: f64, scale: u8) -> Option<Self> {
        let whole = float * 2f64.powi(scale.into());
        if whole.fract() != 0.0 {
            return None;
        }
        Some(Self {
            digits: i256::from_f64(whole)?.checked_mul(power(5, scale.into())?)?,
            scale: scale.into(),
        })
    }

    /// The reverse of [`Exact::from_float`].
    fn to_float(self) -> Option<f64> {
        let scale = self.scale.max(0);
        let whole = divide_exactly(self.digits_at(scale)?, power(5, scale as u32)?)?;
        let float = whole.to_f64()?;
        (i256::from_f64(float)? == whole).then(|| float / 2f64.powi(scale))
    }
}

/// Numbers of any type as another.
pub(super) fn convert(source: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    let from = source.data_type();
    match (precision_and_scale(from), precision_and_scale(to)) {
        (None, None) if from.is_integer() && to.is_integer() => cast_all(source, to),
        (None, None) => with_floats(source, to),
        (Some((from_precision, from_scale)), Some((precision, scale)))
            if from_scale == scale
                && from_precision <= precision
                && from.primitive_width() == to.primitive_width() =>
        {
            reinterpret(source, to)
        }
        (None, Some((_, scale))) if from.is_floating() => {
            let floats = as_f64(source)?;
            let scale = scale.max(0) as u8;
            from_exact(source, to, |row| {
                Exact::from_float(floats.value(row), scale)
            })
        }
        (from_parameters, _) => {
            let scale = from_parameters.map_or(0, |(_, scale)| scale.into());
            let digits = digits_of(source)?;
            from_exact(source, to, |row| {
                let digits = digits[row];
                Some(Exact { digits, scale })
            })
        }
    }
}

/// Floats of any width, all of which 64 bits hold.
pub(super) fn as_f64(floats: &dyn Array) -> Result<Float64Array> {
    let wide = arrow_cast::cast(floats, &DataType::Float64)?;
    Ok(wide.as_primitive().clone())
}

/// From or to floats, where Arrow's cast rounds. A value is kept if it survives the way back.
fn with_floats(source: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    let from = source.data_type();
    let cast = cast_all(source, to)?;
    // A float holds all numbers of half its width.
    if to.is_floating() && from.primitive_width() < to.primitive_width() {
        return Ok(cast);
    }
    let back = arrow_cast::cast(&cast, from)?;
    if from.is_floating() {
        let before = as_f64(source)?;
        let after = as_f64(&back)?;
        check_rows(source, |row| {
            before.value(row) == after.value(row) || before.value(row).is_nan()
        })?;
    } else if back.as_ref() != source {
        check_rows(source, |row| back.slice(row, 1) == source.slice(row, 1))?;
    }
    Ok(cast)
}

/// The digits of integers or decimals.
fn digits_of(source: &dyn Array) -> Result<Vec<i256>> {
    fn widen<T: Copy + Into<i128>>(values: &[T]) -> Vec<i256> {
        let wide = values.iter().map(|&value| i256::from_i128(value.into()));
        wide.collect()
    }
    Ok(match source.data_type() {
        DataType::Decimal32(..) => widen(source.as_primitive::<Decimal32Type>().values()),
        DataType::Decimal64(..) => widen(source.as_primitive::<Decimal64Type>().values()),
        DataType::Decimal128(..) => widen(source.as_primitive::<Decimal128Type>().values()),
        DataType::Decimal256(..) => source.as_primitive::<Decimal256Type>().values().to_vec(),
        DataType::UInt64 => widen(source.as_primitive::<UInt64Type>().values()),
        _ => {
            let wide = arrow_cast::cast(source, &DataType::Int64)?;
            widen(wide.as_primitive::<Int64Type>().values())
        }
    })
}

/// The numbers that `number_at` gives for the rows of `source`, as the numeric type `to`.
pub(super) fn from_exact(
    source: &dyn Array,
    to: &DataType,
    number_at: impl Fn(usize) -> Option<Exact>,
) -> Result<ArrayRef> {
    if to.is_floating() {
        let floats = map_rows::<Float64Type>(source, |row| number_at(row)?.to_float())?;
        return with_floats(&floats, to);
    }
    let Some((precision, scale)) = precision_and_scale(to) else {
        let whole_at = |row| number_at(row)?.digits_at(0)?.to_i128();
        return if to.is_signed_integer() {
            let wide = map_rows::<Int64Type>(source, |row| whole_at(row)?.try_into().ok())?;
            cast_all(&wide, to)
        } else {
            let wide = map_rows::<UInt64Type>(source, |row| whole_at(row)?.try_into().ok())?;
            cast_all(&wide, to)
        };
    };
    let bound = power(10, precision.into()).ok_or_else(no_conversion)?;
    let digits_at = |row| {
        let digits = number_at(row)?.digits_at(scale.into())?;
        (digits.checked_abs()? < bound).then_some(digits)
    };
    let narrow_at = |row| digits_at(row)?.to_i128();
    match to {
        DataType::Decimal32(..) => {
            let narrow = map_rows::<Decimal32Type>(source, |row| narrow_at(row)?.try_into().ok())?;
            reinterpret(&narrow, to)
        }
        DataType::Decimal64(..) => {
            let narrow = map_rows::<Decimal64Type>(source, |row| narrow_at(row)?.try_into().ok())?;
            reinterpret(&narrow, to)
        }
        DataType::Decimal128(..) => {
            reinterpret(&map_rows::<Decimal128Type>(source, narrow_at)?, to)
        }
        _ => reinterpret(&map_rows::<Decimal256Type>(source, digits_at)?, to),
    }
}
