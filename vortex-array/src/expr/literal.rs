//! Literals, and where they stand among a column's stored values.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_array::timezone::Tz;
use arrow_array::types::Date32Type;
use arrow_buffer::i256;
use arrow_cast::parse::{Parser, string_to_datetime, string_to_time_nanoseconds};
use bytes::Bytes;
use half::f16;
use vortex_buffer::{Result, error};

use super::Grain;
use crate::{DType, Kind, PType, Scalar, Temporal, TimeUnit, Value};

/// A value in a filter. It compares by what it means, whatever the type of the column.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// SQL's NULL.
    Null,
    /// True or false.
    Bool(bool),
    /// These digits, times ten to the power of minus the scale. Beside floats it is the nearest float of their width.
    Number(i256, i32),
    /// A float.
    Float(f64),
    /// Text, which beside a number, a date or a time is read as one.
    Text(String),
    /// Bytes.
    Bytes(Bytes),
    /// A date or a timestamp as written. Without a zone, it is read in that of the column that it meets.
    Moment(String),
    /// Nanoseconds since 1970, since midnight, or elapsed.
    Nanoseconds(i128),
}

macro_rules! literals {
    ($($rust:ty),* => |$value:ident| $literal:expr) => {$(
        #[allow(clippy::useless_conversion, reason = "one body serves the widest type too")]
        impl From<$rust> for Literal {
            fn from($value: $rust) -> Self {
                $literal
            }
        }
    )*};
}

literals!(i8, i16, i32, i64, i128, u8, u16, u32, u64 => |value| Self::Number(i256::from_i128(value.into()), 0));
literals!(f32, f64 => |value| Self::Float(value.into()));
literals!(bool => |value| Self::Bool(value));
literals!(&str, String => |value| Self::Text(value.into()));
literals!(&[u8], Vec<u8> => |value| Self::Bytes(value.to_vec().into()));

impl TryFrom<Scalar> for Literal {
    type Error = crate::Error;

    fn try_from(scalar: Scalar) -> Result<Self> {
        Self::of(scalar.value, &scalar.dtype)
    }
}

const DAY: i128 = 86_400_000_000_000;

pub(super) fn power_of_ten(exponent: u32) -> Option<i256> {
    i256::from_i128(10).checked_pow(exponent)
}

/// Stands for any number beyond all stored ones.
fn beyond(is_negative: bool) -> Range<i256> {
    let edge = if is_negative { i256::MIN } else { i256::MAX };
    edge..edge
}

/// The integers that equal `numerator / denominator`: one, or none at the place where it would be.
fn quotient(numerator: i256, denominator: Option<i256>) -> Range<i256> {
    let (whole, rest) = match denominator {
        Some(denominator) if denominator == i256::ONE => (numerator, i256::ZERO),
        Some(denominator) => (
            numerator.wrapping_div(denominator),
            numerator.wrapping_rem(denominator),
        ),
        None => (i256::ZERO, numerator),
    };
    let next = whole.checked_add(i256::ONE).unwrap_or(whole);
    if rest.is_negative() {
        whole..whole
    } else {
        (if rest.is_positive() { next } else { whole })..next
    }
}

/// The integers that equal `digits` times ten to the power of `exponent`.
fn scaled(digits: i256, exponent: i64) -> Range<i256> {
    let power = power_of_ten(exponent.unsigned_abs().min(100) as u32);
    if exponent <= 0 || digits == i256::ZERO {
        return quotient(digits, power);
    }
    let product = power.and_then(|power| digits.checked_mul(power));
    product.map_or(beyond(digits.is_negative()), |product| {
        quotient(product, Some(i256::ONE))
    })
}

impl Literal {
    pub(super) fn of(value: Value, dtype: &DType) -> Result<Self> {
        Ok(match (value, dtype.temporal(), dtype.storage_kind()) {
            (Value::Null, ..) => Self::Null,
            (Value::Bool(value), ..) => Self::Bool(value),
            (Value::Int(ticks), Some(it), _) => {
                Self::Nanoseconds(ticks * i128::from(it.unit().nanoseconds()))
            }
            (Value::Int(value), ..) => value.into(),
            (Value::F16(value), ..) => Self::Float(value.into()),
            (Value::F32(value), ..) => value.into(),
            (Value::F64(value), ..) => value.into(),
            (Value::Decimal(digits), _, &Kind::Decimal { scale, .. }) => {
                Self::Number(digits, scale.into())
            }
            (Value::Bytes(bytes), ..) => Self::Bytes(bytes),
            _ => return Err(error!(Invalid, "a {dtype} cannot be compared")),
        })
    }

    /// Reads a number as SQL spells it. One with an exponent is a float.
    pub(super) fn parse_number(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let is_plain = whole
            .trim_start_matches(['-', '+'])
            .bytes()
            .chain(fraction.bytes())
            .all(|it| it.is_ascii_digit());
        let float = text.parse().ok()?;
        let digits = if is_plain {
            i256::from_string(&format!("{whole}{fraction}"))
        } else {
            None
        };
        Some(digits.map_or(Self::Float(float), |digits| {
            Self::Number(digits, fraction.len() as i32)
        }))
    }

    /// The float that this is beside a column of `ptype`.
    pub(super) fn to_float(&self, ptype: PType) -> Option<f64> {
        match self {
            Self::Float(value) => Some(*value),
            Self::Number(digits, scale) => {
                let wide = match digits.to_i128() {
                    Some(whole) if *scale == 0 => return Some(whole as f64),
                    _ => format!("{digits}e{}", -i64::from(*scale)).parse().ok()?,
                };
                let narrow = nearest(wide, ptype).0;
                Some(if narrow.is_finite() { narrow } else { wide })
            }
            Self::Text(text) => Self::parse_number(text.trim())?.to_float(ptype),
            _ => None,
        }
    }

    /// The order keys of `dtype` that equal this, which must not be a NaN beside floats. The range may be empty.
    pub(super) fn keys(&self, dtype: &DType, grain: Grain) -> Option<Range<i256>> {
        if let Some(temporal) = dtype.temporal() {
            let (nanoseconds, tick) = (
                self.nanoseconds(temporal)?,
                i128::from(temporal.unit().nanoseconds()),
            );
            let step = if grain == Grain::Day { DAY } else { tick };
            let steps = quotient(i256::from_i128(nanoseconds), Some(i256::from_i128(step)));
            return Some(
                steps.start * i256::from_i128(step / tick)
                    ..steps.end * i256::from_i128(step / tick),
            );
        }
        let scale = match (dtype.storage_kind(), self) {
            (&Kind::Primitive(ptype), _) if ptype.is_float() => {
                return self.to_float(ptype).map(|it| float_keys(it, ptype));
            }
            (Kind::Bool, &Self::Bool(value)) => {
                return Some(scaled(i256::from_i128(value.into()), 0));
            }
            (Kind::Bool, Self::Text(text)) => {
                return Self::Bool(text.to_lowercase().parse().ok()?).keys(dtype, grain);
            }
            (Kind::Primitive(_), _) => 0,
            (&Kind::Decimal { scale, .. }, _) => i64::from(scale),
            _ => return None,
        };
        match self {
            &Self::Number(digits, own) => Some(scaled(digits, scale - i64::from(own))),
            Self::Float(value) if !value.is_finite() => Some(beyond(*value < 0.0)),
            Self::Float(value) if value.fract() == 0.0 && value.abs() < 1e38 => {
                Self::from(*value as i128).keys(dtype, grain)
            }
            Self::Float(value) => {
                // The shortest decimal that gives this float is what its writer meant.
                let text = format!("{value:e}");
                let (digits, exponent) = text.split_once('e')?;
                let Self::Number(digits, own) = Self::parse_number(digits)? else {
                    return None;
                };
                Some(scaled(
                    digits,
                    scale - i64::from(own) + exponent.parse::<i64>().ok()?,
                ))
            }
            Self::Text(text) => Self::parse_number(text.trim())?.keys(dtype, grain),
            _ => None,
        }
    }

    /// Text without a zone is read in the zone of the column.
    pub(super) fn nanoseconds(&self, temporal: Temporal<'_>) -> Option<i128> {
        match (self, temporal) {
            (Self::Nanoseconds(nanoseconds), _) => Some(*nanoseconds),
            (Self::Number(ticks, 0), Temporal::Duration(unit)) => {
                ticks.to_i128()?.checked_mul(unit.nanoseconds().into())
            }
            (Self::Text(text), Temporal::Time(_)) => {
                string_to_time_nanoseconds(text).ok().map(i128::from)
            }
            (
                Self::Text(text) | Self::Moment(text),
                Temporal::Date(_) | Temporal::Timestamp(..),
            ) => {
                let zone = if let Temporal::Timestamp(_, Some(zone)) = temporal {
                    zone
                } else {
                    "+00:00"
                };
                // Arrow wants the seconds, which people leave out.
                let has_minutes_only = text.as_bytes().get(13) == Some(&b':')
                    && text.as_bytes().get(16) != Some(&b':');
                let full = text
                    .split_at_checked(16)
                    .filter(|_| has_minutes_only)
                    .map(|(a, b)| format!("{a}:00{b}"));
                let Ok(instant) =
                    string_to_datetime(&zone.parse::<Tz>().ok()?, full.as_ref().unwrap_or(text))
                else {
                    return Date32Type::parse(text).map(|days| i128::from(days) * DAY);
                };
                let second = i128::from(TimeUnit::Second.nanoseconds());
                Some(
                    i128::from(instant.timestamp()) * second
                        + i128::from(instant.timestamp_subsec_nanos()),
                )
            }
            _ => None,
        }
    }

    /// How this stands to another literal, if they compare.
    pub(super) fn order(&self, other: &Self) -> Option<Ordering> {
        let instant = |it: &Self| it.nanoseconds(Temporal::Date(TimeUnit::Day));
        match (self, other) {
            (Self::Moment(_) | Self::Nanoseconds(_), _)
            | (_, Self::Moment(_) | Self::Nanoseconds(_)) => {
                Some(instant(self)?.cmp(&instant(other)?))
            }
            (&Self::Number(digits, scale), &Self::Number(theirs, their_scale)) => {
                let equal = scaled(digits, i64::from(their_scale) - i64::from(scale));
                Some((theirs < equal.start).cmp(&(theirs >= equal.end)))
            }
            (Self::Text(text), Self::Number(..)) => Self::parse_number(text.trim())?.order(other),
            (Self::Number(..), Self::Text(_)) => other.order(self).map(Ordering::reverse),
            _ => match self.bytes().zip(other.bytes()) {
                Some((ours, theirs)) => Some(ours.cmp(theirs)),
                None => self
                    .to_float(PType::F64)?
                    .partial_cmp(&other.to_float(PType::F64)?),
            },
        }
    }

    /// The bytes of text or bytes.
    pub(super) fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Text(text) => Some(text.as_bytes()),
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }
}

/// The float of `ptype` that is nearest to `value`, and its order key.
pub(super) fn nearest(value: f64, ptype: PType) -> (f64, i256) {
    let (rounded, value) = match ptype {
        PType::F16 => (
            f16::from_f64(value).into(),
            Value::F16(f16::from_f64(value)),
        ),
        PType::F32 => ((value as f32).into(), Value::F32(value as f32)),
        _ => (value, Value::F64(value)),
    };
    (rounded, value.key().unwrap_or_default())
}

fn float_keys(value: f64, ptype: PType) -> Range<i256> {
    let (rounded, key) = nearest(value, ptype);
    let equal = if rounded == 0.0 {
        i256::MINUS_ONE..i256::ONE
    } else {
        key..key + i256::ONE
    };
    match rounded {
        _ if rounded < value => equal.end..equal.end,
        _ if rounded > value => equal.start..equal.start,
        _ => equal,
    }
}
