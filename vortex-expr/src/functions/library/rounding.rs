//! `round`, `floor` and `ceil`. `round` takes halves away from zero.

use num_traits::Float;
use vortex_array::{PType, Value};
use vortex_buffer::error;

use super::arithmetic::number_type;
use crate::functions::base::argument::Argument;
use crate::functions::base::common_type::most_digits;
use crate::functions::base::operands::{Number, at};
use crate::functions::base::signature::{Monotonicity, Resolution, Signature};
use crate::functions::base::types::{Digits, NARROW_DIGITS, SqlType};
use crate::functions::base::whole::{
    Divisor, EXACT_POWERS, Whole, with_decimal, with_float, with_whole,
};
use crate::functions::call::constant;

#[derive(Clone, Copy)]
enum Towards {
    Down,
    Up,
    Nearest,
}

pub fn floor(arguments: &[Argument]) -> Resolution {
    to_whole(&arguments[0], Towards::Down)
}

pub fn ceil(arguments: &[Argument]) -> Resolution {
    to_whole(&arguments[0], Towards::Up)
}

/// As in DuckDB, an integer becomes a double.
fn to_whole(argument: &Argument, towards: Towards) -> Resolution {
    Ok(number_type(argument)?.map(|number| match number {
        SqlType::Decimal(digits) => {
            with_decimal!(digits.is_wide(), T => whole_decimals::<T>(digits, towards))
        }
        SqlType::Float(_) => with_float!(&number, T => whole_floats::<T>(&number, towards)),
        _ => Signature::relabel(&SqlType::F64, &SqlType::F64),
    }))
}

fn whole_floats<T: Number + Float>(float: &SqlType, towards: Towards) -> Signature {
    let signature = match towards {
        Towards::Down => Signature::unary(float, float, |value: T| Some(value.floor())),
        Towards::Up => Signature::unary(float, float, |value: T| Some(value.ceil())),
        Towards::Nearest => Signature::unary(float, float, |value: T| Some(value.round())),
    };
    signature.never_failing().increasing()
}

fn whole_decimals<T: Whole>(digits: Digits, towards: Towards) -> Signature {
    let from = &SqlType::Decimal(digits);
    if digits.scale <= 0 {
        return Signature::relabel(from, from);
    }
    let to = &SqlType::Decimal(Digits { scale: 0, ..digits });
    let one = Divisor::new(
        T::power_of_ten(digits.scale as u32).expect("a scale is at most the precision"),
    );
    let signature = match towards {
        Towards::Down => Signature::unary(from, to, move |value| Some(one.floor(value))),
        Towards::Up => Signature::unary(from, to, move |value| Some(one.ceil(value))),
        Towards::Nearest => Signature::unary(from, to, move |value| Some(one.round(value))),
    };
    signature.never_failing().increasing()
}

pub fn round(arguments: &[Argument]) -> Resolution {
    let number = match number_type(&arguments[0])? {
        Some(SqlType::Integer(PType::U64)) => SqlType::Int128,
        Some(SqlType::Integer(ptype)) if !ptype.is_signed() => SqlType::I64,
        Some(number) => number,
        None => return Ok(None),
    };
    let places = match arguments.get(1) {
        Some(places) if !places.is_integer() => return Ok(None),
        Some(places) => constant(places, &SqlType::I32)?,
        None => Some(Value::Int(0)),
    };
    Ok(Some(match (&number, places) {
        (_, Some(Value::Null)) => Signature::null(arguments, number)?,
        (SqlType::Float(_), Some(Value::Int(0))) => {
            with_float!(&number, T => whole_floats::<T>(&number, Towards::Nearest))
        }
        (SqlType::Float(_), Some(Value::Int(places))) => {
            with_float!(&number, T => floats::<T>(&number, places as i32))
        }
        (SqlType::Float(_), _) => with_float!(&number, T => floats_by_row::<T>(&number)),
        (&SqlType::Decimal(digits), Some(Value::Int(places))) => {
            with_decimal!(digits.is_wide(), T => decimals::<T>(digits, places as i32))
        }
        (SqlType::Decimal(_), _) => {
            return Err(error!(
                Invalid,
                "a decimal can only be rounded to a constant number of places"
            ));
        }
        (_, Some(Value::Int(0..))) => Signature::relabel(&number, &number),
        (_, Some(_)) => with_whole!(&number, T => integers::<T>(&number)).increasing(),
        (_, None) => with_whole!(&number, T => integers::<T>(&number)),
    }))
}

/// Works in doubles. `power` is ten to the power of the magnitude of `places`.
#[inline(always)]
fn round_float<T: Float>(value: T, places: i32, power: f64) -> T {
    let wide = value.to_f64().unwrap_or_default();
    let rounded = if (0..=EXACT_POWERS).contains(&places) {
        round_product(wide, power) / power
    } else if places >= 0 {
        (wide * power).round() / power
    } else if power.is_finite() {
        (wide / power).round() * power
    } else if wide.is_finite() {
        0.0
    } else {
        wide
    };
    // A number that is too large to be scaled has no digits there to lose.
    match T::from(rounded) {
        Some(rounded) if rounded.is_finite() => rounded,
        _ => value,
    }
}

/// Rounds the exact product. The double nearest to 2.675 is below it, but its product with 100 comes out as 267.5, so
/// at a half, the error of the multiplication decides.
#[inline(always)]
fn round_product(value: f64, factor: f64) -> f64 {
    let product = value.abs() * factor;
    let nearest = product.round();
    // Dekker's product: those of the halves are exact. Not every CPU has a fused multiply-add.
    let [value_high, value_low] = halves(value.abs());
    let [factor_high, factor_low] = halves(factor);
    let error = value_high * factor_high - product
        + value_high * factor_low
        + value_low * factor_high
        + value_low * factor_low;
    let is_false_half = nearest - product == 0.5 && error < 0.0;
    (if is_false_half {
        nearest - 1.0
    } else {
        nearest
    })
    .copysign(value)
}

/// Two numbers of 26 bits whose sum is `value`.
#[inline(always)]
fn halves(value: f64) -> [f64; 2] {
    const SPLITTER: f64 = ((1 << 27) + 1) as f64;
    let spread = SPLITTER * value;
    let high = spread - (spread - value);
    [high, value - high]
}

fn power_for(places: i32) -> f64 {
    10f64.powf(places.unsigned_abs().into())
}

fn floats<T: Number + Float>(float: &SqlType, places: i32) -> Signature {
    let power = power_for(places);
    let is_far_from_overflow = move |bound: f64| bound.abs() * power < f32::MAX.into();
    Signature::unary(float, float, move |value: T| {
        Some(round_float(value, places, power))
    })
    .never_failing()
    .with_monotonicity(Monotonicity::within_floats(move |min, max| {
        is_far_from_overflow(min) && is_far_from_overflow(max)
    }))
}

fn floats_by_row<T: Number + Float>(float: &SqlType) -> Signature {
    Signature::new([float.clone(), SqlType::I32], float.clone(), |operands| {
        let values = operands.values::<T>(0);
        let places = operands.values::<i32>(1);
        let rounded = operands.each(|row| {
            let places = at(&places, row);
            Some(round_float(at(&values, row), places, power_for(places)))
        })?;
        operands.finish(rounded)
    })
    .never_failing()
}

fn decimals<T: Whole>(digits: Digits, places: i32) -> Signature {
    let from = &SqlType::Decimal(digits);
    if places >= digits.scale.into() {
        return Signature::relabel(from, from);
    }
    let result = if digits.scale > 0 {
        Digits {
            scale: places.max(0) as i8,
            ..digits
        }
    } else if places < -digits.whole() {
        digits
    } else {
        // No place after the point is given up, so 99 needs another digit to become 100.
        Digits::new(
            digits.whole() + 1,
            digits.scale.into(),
            most_digits([digits; 2]),
        )
    };
    let dropped = T::power_of_ten(places.abs_diff(digits.scale.into())).map(Divisor::new);
    let zeros = T::power_of_ten(places.abs_diff(result.scale.into()));
    let limit = T::power_of_ten(result.precision.into()).expect("the type holds its precision");
    Signature::unary(from, &SqlType::Decimal(result), move |value: T| {
        match (dropped, zeros) {
            (Some(dropped), Some(zeros)) => dropped.round(value).times(zeros)?.below(limit),
            _ => Some(T::ZERO),
        }
    })
    .never_failing_if(result.whole() > digits.whole())
    .increasing()
}

fn integers<T: Whole>(integer: &SqlType) -> Signature {
    let limit = match integer {
        SqlType::Int128 => T::power_of_ten(NARROW_DIGITS.into()),
        _ => None,
    };
    Signature::new(
        [integer.clone(), SqlType::I32],
        integer.clone(),
        move |operands| {
            let values = operands.values::<T>(0);
            let places = operands.values::<i32>(1);
            // The power of ten may be too large for `T` while half of it is not.
            let powers: Vec<_> = (0..)
                .map_while(i128::power_of_ten)
                .map(Divisor::new)
                .collect();
            let rounded = operands.each(|row| {
                let zeros = at(&places, row).min(0).unsigned_abs();
                let Some(power) = powers.get(zeros as usize) else {
                    return Some(T::ZERO);
                };
                let rounded = power
                    .round(at(&values, row).convert()?)
                    .times(power.value())?
                    .convert::<T>()?;
                match limit {
                    Some(limit) => rounded.below(limit),
                    None => Some(rounded),
                }
            })?;
            operands.finish(rounded)
        },
    )
}
