//! Where an exact number stands among stored ones.
//!
//! The answer is a range of [order keys](Value::key): those that equal the number. Where none does, as for 1.5 among
//! integers, the range is empty and lies where the number would, so that `<` and `>` still find their edge.

use std::fmt::Display;

use std::ops::Range;

use arrow_buffer::i256;
use half::f16;
use vortex_array::{PType, Value};

/// No `i256` has more digits.
const MOST_DIGITS: usize = 77;

/// Ten to this power fits an `i64`, and is exact as a double.
const MOST_I64_DIGITS: i32 = 18;

/// The keys of -0.0 and 0.0, at every width.
pub(crate) const FLOAT_ZEROS: Range<i256> = i256::MINUS_ONE..i256::ONE;

/// The digits of a number such as `-12.50`, and how many of them follow the point.
pub(crate) fn parse_decimal(text: &str) -> Option<(i256, i32)> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = [whole, fraction].concat();
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    // Arrow's parser recurses for as long as there are digits.
    let significant = digits.trim_start_matches('0');
    let magnitude = match significant.len() {
        0 => i256::ZERO,
        1..=MOST_DIGITS => i256::from_string(significant)?,
        _ => return None,
    };
    let scale = i32::try_from(fraction.len()).ok()?;
    if text.starts_with('-') {
        return Some((-magnitude, scale));
    }
    Some((magnitude, scale))
}

pub(crate) fn power_of_ten(exponent: u64) -> Option<i256> {
    i256::from_i128(10).checked_pow(u32::try_from(exponent).ok()?)
}

/// The place of any number that is above, or below, all stored ones.
pub(crate) fn beyond(is_negative: bool) -> Range<i256> {
    let edge = if is_negative { i256::MIN } else { i256::MAX };
    edge..edge
}

/// The one integer that equals `value`.
pub(crate) fn exactly(value: i256) -> Range<i256> {
    value..value.checked_add(i256::ONE).unwrap_or(value)
}

/// The integers that equal `numerator / denominator`. The latter is positive.
pub(crate) fn quotient(numerator: i256, denominator: i256) -> Range<i256> {
    if denominator == i256::ONE {
        return exactly(numerator);
    }
    let whole = numerator.wrapping_div(denominator);
    near(whole, numerator.wrapping_rem(denominator))
}

/// The integers that equal `whole` plus a fraction that has the sign of `rest`.
fn near(whole: i256, rest: i256) -> Range<i256> {
    let equal = exactly(whole);
    if rest.is_negative() {
        equal.start..equal.start
    } else if rest.is_positive() {
        equal.end..equal.end
    } else {
        equal
    }
}

/// The integers that equal `digits` times ten to the power of `exponent`.
pub(crate) fn scaled(digits: i256, exponent: i64) -> Range<i256> {
    if exponent == 0 || digits == i256::ZERO {
        return exactly(digits);
    }
    let power = power_of_ten(exponent.unsigned_abs());
    if exponent < 0 {
        return match power {
            Some(power) => quotient(digits, power),
            None => near(i256::ZERO, digits),
        };
    }
    match power.and_then(|power| digits.checked_mul(power)) {
        Some(product) => exactly(product),
        None => beyond(digits.is_negative()),
    }
}

/// The double that is nearest to `digits` times ten to the power of minus `scale`.
#[inline]
pub(crate) fn nearest_float(digits: i256, scale: i32) -> f64 {
    match digits.to_i128() {
        // Both sides of the division are exact, so it rounds correctly.
        Some(small)
            if small.unsigned_abs() < 1 << f64::MANTISSA_DIGITS
                && (0..=MOST_I64_DIGITS).contains(&scale) =>
        {
            small as i64 as f64 / 10i64.pow(scale as u32) as f64
        }
        Some(whole) if scale == 0 => whole as f64,
        _ => scientific_float(digits, scale.saturating_neg()),
    }
}

/// The double that is nearest to `digits` times ten to the power of `exponent`. It is slow, but rounds only once.
pub(crate) fn scientific_float(digits: impl Display, exponent: i32) -> f64 {
    format!("{digits}e{exponent}")
        .parse()
        .expect("it is a number")
}

/// The float of `ptype` that is nearest to `value`.
pub(crate) fn rounded(value: f64, ptype: PType) -> f64 {
    match ptype {
        PType::F16 => f16::from_f64(value).into(),
        PType::F32 => (value as f32).into(),
        _ => value,
    }
}

/// The order key of the float of `ptype` that is nearest to `value`.
fn nearest_key(value: f64, ptype: PType) -> i256 {
    let nearest = match ptype {
        PType::F16 => Value::F16(f16::from_f64(value)),
        PType::F32 => Value::F32(value as f32),
        _ => Value::F64(value),
    };
    nearest.key().unwrap_or_default()
}

/// The keys of the floats of `ptype` that equal `value`.
pub(crate) fn float_keys(value: f64, ptype: PType) -> Range<i256> {
    let nearest = rounded(value, ptype);
    let equal = if nearest == 0.0 {
        FLOAT_ZEROS
    } else {
        exactly(nearest_key(value, ptype))
    };
    if nearest < value {
        equal.end..equal.end
    } else if nearest > value {
        equal.start..equal.start
    } else {
        equal
    }
}

/// The keys of the floats of `ptype` from one infinity to the other. Those of NaNs lie on both sides.
pub(crate) fn number_line(ptype: PType) -> Range<i256> {
    nearest_key(f64::NEG_INFINITY, ptype)..nearest_key(f64::INFINITY, ptype) + i256::ONE
}
