//! Casts among bools, integers, decimals and floats.

use std::any::TypeId;

use arrow_array::cast::AsArray;
use arrow_buffer::ScalarBuffer;
use half::f16;
use vortex_array::{PType, with_integer};

use crate::functions::base::operands::{Number, Operands, Outcome};
use crate::functions::base::signature::{Monotonicity, Signature};
use crate::functions::base::types::{Digits, NARROW_DIGITS, SqlType};
use crate::functions::base::whole::{
    Divisor, EXACT_POWERS, Whole, with_decimal, with_float, with_whole,
};
use crate::number::scientific_float;

pub fn conversion(from: &SqlType, to: &SqlType) -> Option<Signature> {
    use SqlType::*;
    let signature = match (from, to) {
        (Bool, Integer(PType::U8)) => bool_to_byte(),
        (Bool, _) => return None,
        (_, Bool) => to_bool(from),
        (Float(source), Float(target)) => between_floats(*source, *target),
        (Integer(source), Integer(target)) => between_integers(*source, *target),
        (Float(_), Decimal(digits)) => {
            with_decimal!(digits.is_wide(), T => float_to_decimal::<T>(from, *digits))
        }
        (Float(_), Integer(_) | Int128) => float_to_integer(from, to),
        (Float(_), _) => return None,
        (Decimal(digits), Float(_)) if digits.scale > 0 => {
            with_decimal!(digits.is_wide(), T => decimal_to_float::<T>(*digits, to))
        }
        (_, Float(_)) => with_whole!(from, T => whole_to_float::<T>(from, to)),
        _ => {
            let sizes = [from.digits()?, to.digits()?];
            with_decimal!(sizes.iter().any(|size| size.is_wide()), T => rescale::<T>(from, to, sizes))
        }
    };
    Some(signature)
}

fn bool_to_byte() -> Signature {
    Signature::new([SqlType::Bool], SqlType::Integer(PType::U8), |operands| {
        let bits = operands.arrays[0].as_boolean().values();
        let bytes = operands.each(|row| Some(u8::from(bits.value(row))))?;
        operands.finish(bytes)
    })
    .never_failing()
    .increasing()
}

/// Whatever is not zero is true.
fn to_bool(from: &SqlType) -> Signature {
    fn is_not_zero<T: Number>(operands: &mut Operands<'_>) -> Outcome {
        let values = operands.values::<T>(0);
        operands.test(|row| values[row] != T::default())
    }
    let kernel: fn(&mut Operands<'_>) -> Outcome = match from {
        SqlType::Float(_) => with_float!(from, T => is_not_zero::<T>),
        _ => with_whole!(from, T => is_not_zero::<T>),
    };
    Signature::new([from.clone()], SqlType::Bool, kernel).never_failing()
}

/// A finite number that would become infinite fails.
fn between_floats(source: PType, target: PType) -> Signature {
    let from = &SqlType::Float(source);
    let to = &SqlType::Float(target);
    let narrowing = match (source, target) {
        (PType::F16, _) => {
            let widening = Signature::unary(from, to, |value: f16| Some(value.to_f32()));
            return widening.never_failing().increasing();
        }
        (_, PType::F64) => {
            let widening = Signature::unary(from, to, |value: f32| Some(f64::from(value)));
            return widening.never_failing().increasing();
        }
        (_, PType::F32) => Signature::unary(from, to, |value: f64| {
            let narrow = value as f32;
            (narrow.is_finite() || !value.is_finite()).then_some(narrow)
        }),
        _ => Signature::unary(from, to, |value: f32| {
            let narrow = f16::from_f32(value);
            (narrow.is_finite() || !value.is_finite()).then_some(narrow)
        }),
    };
    // The infinities succeed beyond numbers that fail, so only finite ends say anything of what lies between.
    narrowing.with_monotonicity(Monotonicity::within_floats(|min, max| {
        min.is_finite() && max.is_finite()
    }))
}

fn between_integers(source: PType, target: PType) -> Signature {
    let from = &SqlType::Integer(source);
    let to = &SqlType::Integer(target);
    with_integer!(source, S => with_integer!(target, T => Signature::unary(from, to, S::convert::<T>)))
        .never_failing_if(holds(to, from))
        .increasing()
}

/// Whether `outer` has a value for each of `inner`'s, once that is rounded. Both are integers or decimals.
fn holds(outer: &SqlType, inner: &SqlType) -> bool {
    if let (SqlType::Integer(outer), SqlType::Integer(inner)) = (outer, inner) {
        let range = outer.range();
        return range.contains(inner.range().start()) && range.contains(inner.range().end());
    }
    let (Some(room), Some(needed)) = (outer.digits(), inner.digits()) else {
        return false;
    };
    match outer {
        // An integer type has only some of the numbers with its most digits.
        SqlType::Integer(ptype) => ptype.is_signed() && needed.whole() < room.whole(),
        // Rounding may carry into another digit.
        _ => needed.whole() + i32::from(needed.scale > room.scale) <= room.whole(),
    }
}

/// Halves go to the even integer.
fn float_to_integer(from: &SqlType, to: &SqlType) -> Signature {
    fn rounded<F: Into<f64>, T: Whole>(value: F) -> Option<T> {
        T::from_f64(value.into().round_ties_even())
    }
    let signature = match to {
        SqlType::Integer(ptype) => {
            with_float!(from, F => with_integer!(*ptype, T => Signature::unary(from, to, rounded::<F, T>)))
        }
        _ => {
            let limit = 10i128.pow(NARROW_DIGITS.into());
            with_float!(from, F => Signature::unary(from, to, move |value| rounded::<F, i128>(value)?.below(limit)))
        }
    };
    signature.increasing()
}

/// Halves go away from zero, after a multiplication that rounds too.
fn float_to_decimal<T: Whole>(from: &SqlType, digits: Digits) -> Signature {
    let factor = scientific_float(1, digits.scale.into());
    let float_limit = scientific_float(1, digits.precision.into());
    let convert = move |value: f64| {
        let scaled = (value * factor).round();
        if scaled.abs() < float_limit {
            T::from_f64(scaled)
        } else {
            None
        }
    };
    let to = &SqlType::Decimal(digits);
    let signature = if *from == SqlType::F64 {
        Signature::unary(from, to, convert)
    } else {
        Signature::unary(from, to, move |value: f32| convert(value.into()))
    };
    signature.increasing()
}

fn whole_to_float<T: Whole>(from: &SqlType, to: &SqlType) -> Signature {
    let signature = if *to == SqlType::F64 {
        Signature::unary(from, to, |value: T| Some(value.to_f64()))
    } else {
        Signature::unary(from, to, |value: T| Some(value.to_f32()))
    };
    signature.never_failing().increasing()
}

fn decimal_to_float<T: Whole>(digits: Digits, to: &SqlType) -> Signature {
    const EXACT_DIGITS: u64 = 1 << f64::MANTISSA_DIGITS;
    let from = &SqlType::Decimal(digits);
    let scale = i32::from(digits.scale);
    let power = scientific_float(1, scale);
    let nearest = move |value: T| match value.convert::<i64>() {
        // With both sides exact, the division is the only rounding.
        Some(narrow) if narrow.unsigned_abs() <= EXACT_DIGITS && scale <= EXACT_POWERS => {
            narrow as f64 / power
        }
        _ => long_decimal_to_float(value, scale as u32),
    };
    let signature = if *to == SqlType::F64 {
        Signature::unary(from, to, move |value| Some(nearest(value)))
    } else {
        Signature::unary(from, to, move |value| Some(nearest(value) as f32))
    };
    signature.never_failing().increasing()
}

/// Ten is five times two. The digits are shifted to the top of 128 bits and divided by the fives, and the twos go into
/// the float's exponent.
#[inline(never)]
fn long_decimal_to_float<T: Whole>(value: T, scale: u32) -> f64 {
    /// Up to here the quotient has 56 bits, which is enough to round it to 53.
    const MOST_SCALE: u32 = 31;
    let digits = match value.to_i128() {
        Some(digits) if digits != 0 && scale <= MOST_SCALE => digits,
        _ => return scientific_float(value, -(scale as i32)),
    };
    let shift = digits.unsigned_abs().leading_zeros();
    let shifted = digits.unsigned_abs() << shift;
    let fives = 5u128.pow(scale);
    let quotient = shifted / fives;
    // The last bit says whether anything was left, which decides a tie.
    let marked = quotient | u128::from(quotient * fives != shifted);
    (marked as f64 / 2f64.powi((shift + scale) as i32)).copysign(digits.signum() as f64)
}

/// A cast to or from a decimal, worked out in `T`. Halves go away from zero.
fn rescale<T: Whole>(from: &SqlType, to: &SqlType, [source, target]: [Digits; 2]) -> Signature {
    let shift = i32::from(target.scale) - i32::from(source.scale);
    let power = T::power_of_ten(shift.unsigned_abs());
    let is_safe = holds(to, from);
    let limit = T::power_of_ten(target.precision.into()).expect("the wider type was chosen");
    let source_type = from.clone();
    let target_type = to.clone();
    Signature::new([from.clone()], to.clone(), move |operands| {
        let values: ScalarBuffer<T> =
            with_whole!(&source_type, S => resized::<S, T>(operands, operands.values(0))?);
        let scaled = match power {
            _ if shift == 0 && is_safe => values,
            Some(power) if shift >= 0 => {
                operands.map(&values, move |value| value.times(power)?.below(limit))?
            }
            Some(power) => {
                let divisor = Divisor::new(power);
                operands.map(&values, move |value| divisor.round(value).below(limit))?
            }
            // The shift is by more digits than there are.
            None => operands.each(|row| (shift < 0 || values[row].is_zero()).then_some(T::ZERO))?,
        };
        with_whole!(&target_type, R => {
            let results = resized::<T, R>(operands, scaled)?;
            operands.finish(results)
        })
    })
    .never_failing_if(is_safe)
    .increasing()
}

/// The same numbers in another type, which costs nothing if it is the same.
fn resized<S: Whole, T: Whole>(
    operands: &mut Operands<'_>,
    values: ScalarBuffer<S>,
) -> Outcome<ScalarBuffer<T>> {
    if TypeId::of::<S>() == TypeId::of::<T>() {
        return Ok(values.into_inner().into());
    }
    operands.map(&values, S::convert)
}
