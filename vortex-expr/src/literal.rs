//! Literals, and where they stand among a column's stored values.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Range;

use arrow_buffer::i256;
use arrow_cast::parse::string_to_time_nanoseconds;
use bytes::Bytes;
use vortex_array::arrow::{is_months, is_uuid, logical_dtype};
use vortex_array::{Array, Context, DType, Kind, PType, Scalar, Temporal, Value};
use vortex_buffer::{Error, Result, error};

use crate::family::float_type;
use crate::number::{
    beyond, exactly, float_keys, nearest_float, parse_decimal, quotient, rounded, scaled,
};
use crate::time::{DAY, Grain, Interval, parse_moment};

/// A value in an expression. It compares by what it means, whatever the type of the column.
///
/// ```
/// use arrow_array::DurationSecondArray;
/// use vortex_expr::Literal;
///
/// assert_eq!(Literal::from("Oslo"), Literal::Text("Oslo".into()));
/// let waits = Literal::from_arrow(&DurationSecondArray::from(vec![3]))?;
/// assert_eq!(waits, [Literal::Duration(3_000_000_000)]);
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// SQL's NULL.
    Null,
    /// True or false.
    Bool(bool),
    /// These digits, times ten to the power of minus the scale. Beside floats it is the nearest float of their width,
    /// and beside durations it counts their unit.
    Number(i256, i32),
    /// A float.
    Float(f64),
    /// Text, which beside a number, a date, a time or an interval is read as one.
    Text(String),
    /// Bytes.
    Bytes(Bytes),
    /// A date or a timestamp as written. Without a zone, it is read in that of the column that it meets.
    Moment(String),
    /// A date or a timestamp, in nanoseconds since 1970.
    Nanoseconds(i128),
    /// A time of day, in nanoseconds since midnight.
    Time(i128),
    /// A duration, in nanoseconds.
    Duration(i128),
    /// An interval of years and months, in months.
    Months(i128),
    /// An interval that counts days of the calendar, or mixes months with the rest. Without months it compares with
    /// durations, and a day is then 24 hours.
    Interval {
        /// Its months.
        months: i32,
        /// Its days.
        days: i32,
        /// The rest.
        nanoseconds: i128,
    },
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
    type Error = Error;

    fn try_from(scalar: Scalar) -> Result<Self> {
        Self::from_value(scalar.value, &scalar.dtype)
    }
}

/// A whole float below this fits an `i128`.
const WHOLE_FLOAT_LIMIT: f64 = 1e38;

impl Literal {
    /// A literal for each row of an Arrow array. Durations and intervals keep their unit, which an [`Array`] lacks.
    pub fn from_arrow(array: &dyn arrow_array::Array) -> Result<Vec<Self>> {
        let cx = &mut Context::default();
        let stored = Array::from_arrow(array, cx)?;
        let dtype = logical_dtype(stored.dtype(), array.data_type());
        let mut literals = cx.vec(stored.len())?;
        for row in 0..stored.len() {
            let value = stored.value(row, &mut cx.sibling())?;
            literals.push(Self::from_value(value, &dtype)?);
        }
        Ok(literals)
    }

    pub(crate) fn from_value(value: Value, dtype: &DType) -> Result<Self> {
        Ok(match (value, dtype.storage_kind()) {
            (Value::Null, _) => Self::Null,
            (Value::Bool(value), _) => value.into(),
            (Value::Int(value), _) => Self::from_integer(value, dtype),
            (Value::F16(value), _) => Self::Float(value.into()),
            (Value::F32(value), _) => value.into(),
            (Value::F64(value), _) => value.into(),
            (Value::Decimal(digits), &Kind::Decimal { scale, .. }) => {
                Self::Number(digits, scale.into())
            }
            (Value::Bytes(bytes), _) => Self::Bytes(bytes),
            (Value::Items(bytes), _) if is_uuid(dtype) => {
                Self::Bytes(bytes.iter().map(|byte| byte.cell()[0]).collect())
            }
            _ => return Err(error!(Invalid, "a {dtype} cannot be compared")),
        })
    }

    fn from_integer(value: i128, dtype: &DType) -> Self {
        if is_months(dtype) {
            return Self::Months(value);
        }
        let Some(temporal) = dtype.temporal() else {
            return value.into();
        };
        // What saturates is still beyond every stored time.
        let nanoseconds = value.saturating_mul(temporal.unit().nanoseconds().into());
        match temporal {
            Temporal::Date(_) | Temporal::Timestamp(..) => Self::Nanoseconds(nanoseconds),
            Temporal::Time(_) => Self::Time(nanoseconds),
            Temporal::Duration(_) => Self::Duration(nanoseconds),
        }
    }

    /// Reads a number as SQL spells it. One with an exponent, or with more digits than a decimal has, is a float.
    pub(crate) fn parse_number(text: &str) -> Option<Self> {
        match parse_decimal(text) {
            Some((digits, scale)) => Some(Self::Number(digits, scale)),
            None => text.parse().ok().map(Self::Float),
        }
    }

    /// Reads an interval such as `3 seconds`.
    pub(crate) fn parse_interval(text: &str) -> Option<Self> {
        let written = Interval::parse(text)?;
        let nanoseconds = written.nanoseconds.unwrap_or(0);
        Some(match (written.months, written.days) {
            (None, None) => Self::Duration(nanoseconds),
            (Some(months), None) if written.nanoseconds.is_none() => Self::Months(months),
            // No calendar reaches that far, but a duration in seconds does.
            (None, Some(days)) if i32::try_from(days).is_err() => {
                Self::Duration(days.checked_mul(DAY)?.checked_add(nanoseconds)?)
            }
            (months, days) => Self::Interval {
                months: months.unwrap_or(0).try_into().ok()?,
                days: days.unwrap_or(0).try_into().ok()?,
                nanoseconds,
            },
        })
    }

    /// The negative of a number or an interval.
    pub(crate) fn negated(&self) -> Option<Self> {
        Some(match *self {
            Self::Number(digits, scale) => Self::Number(digits.checked_neg()?, scale),
            Self::Float(value) => Self::Float(-value),
            Self::Duration(length) => Self::Duration(length.checked_neg()?),
            Self::Months(months) => Self::Months(months.checked_neg()?),
            Self::Interval {
                months,
                days,
                nanoseconds,
            } => Self::Interval {
                months: months.checked_neg()?,
                days: days.checked_neg()?,
                nanoseconds: nanoseconds.checked_neg()?,
            },
            _ => return None,
        })
    }

    /// The bytes of text or bytes.
    pub(crate) fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Text(text) => Some(text.as_bytes()),
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The float that this is beside a column of `ptype`.
    pub(crate) fn to_float(&self, ptype: PType) -> Option<f64> {
        match self {
            Self::Float(value) => Some(*value),
            Self::Number(digits, 0) if digits.to_i128().is_some() => {
                Some(nearest_float(*digits, 0))
            }
            Self::Number(digits, scale) => {
                let wide = nearest_float(*digits, *scale);
                let narrow = rounded(wide, ptype);
                Some(if narrow.is_finite() { narrow } else { wide })
            }
            Self::Text(text) => Self::parse_number(text.trim())?.to_float(ptype),
            _ => None,
        }
    }

    /// The nanoseconds of a date or a timestamp. Text that names no zone is read in `zone`, or else in UTC.
    pub(crate) fn since_1970(&self, zone: Option<&str>) -> Option<i128> {
        match self {
            Self::Nanoseconds(nanoseconds) => Some(*nanoseconds),
            Self::Text(text) | Self::Moment(text) => parse_moment(text, zone),
            _ => None,
        }
    }

    /// The nanoseconds of a time of day.
    pub(crate) fn since_midnight(&self) -> Option<i128> {
        match self {
            Self::Time(nanoseconds) => Some(*nanoseconds),
            Self::Text(text) => string_to_time_nanoseconds(text).ok().map(i128::from),
            _ => None,
        }
    }

    /// The nanoseconds of a duration.
    fn elapsed(&self) -> Option<i128> {
        match self {
            Self::Duration(nanoseconds) => Some(*nanoseconds),
            &Self::Interval {
                months: 0,
                days,
                nanoseconds,
            } => nanoseconds.checked_add(i128::from(days) * DAY),
            Self::Text(text) => Self::parse_interval(text)?.elapsed(),
            _ => None,
        }
    }

    fn months(&self) -> Option<i128> {
        match self {
            Self::Months(months) => Some(*months),
            Self::Text(text) => Self::parse_interval(text)?.months(),
            _ => None,
        }
    }

    fn to_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            Self::Text(text) => text.to_lowercase().parse().ok(),
            _ => None,
        }
    }

    /// The order keys of `dtype` that equal this, as [`number`](crate::number) describes, if the two compare.
    pub(crate) fn equal_keys(&self, dtype: &DType, grain: Grain) -> Option<Range<i256>> {
        if let Some(temporal) = dtype.temporal() {
            return self.equal_ticks(temporal, grain);
        }
        if is_months(dtype) {
            return Some(exactly(i256::from_i128(self.months()?)));
        }
        if let Some(ptype) = float_type(dtype) {
            return Some(float_keys(self.to_float(ptype)?, ptype));
        }
        match dtype.storage_kind() {
            Kind::Bool => Some(exactly(i256::from_i128(self.to_bool()?.into()))),
            Kind::Primitive(_) => self.equal_integers(0),
            &Kind::Decimal { scale, .. } => self.equal_integers(scale.into()),
            _ => None,
        }
    }

    fn equal_ticks(&self, temporal: Temporal<'_>, grain: Grain) -> Option<Range<i256>> {
        let nanoseconds = match temporal {
            Temporal::Date(_) => self.since_1970(None)?,
            Temporal::Timestamp(_, zone) => self.since_1970(zone)?,
            Temporal::Time(_) => self.since_midnight()?,
            Temporal::Duration(_) => match self.elapsed() {
                Some(nanoseconds) => nanoseconds,
                None => return self.equal_integers(0),
            },
        };
        let nanoseconds = i256::from_i128(nanoseconds);
        let tick = i128::from(temporal.unit().nanoseconds());
        match grain {
            Grain::Tick => Some(quotient(nanoseconds, i256::from_i128(tick))),
            Grain::Day => {
                let days = quotient(nanoseconds, i256::from_i128(DAY));
                let ticks_in_day = i256::from_i128(DAY / tick);
                Some(days.start * ticks_in_day..days.end * ticks_in_day)
            }
        }
    }

    /// The integers that equal this number when `scale` of their digits follow the point.
    fn equal_integers(&self, scale: i64) -> Option<Range<i256>> {
        match self {
            &Self::Number(digits, own_scale) => Some(scaled(digits, scale - i64::from(own_scale))),
            Self::Float(value) if !value.is_finite() => Some(beyond(*value < 0.0)),
            Self::Float(value) if value.fract() == 0.0 && value.abs() < WHOLE_FLOAT_LIMIT => {
                Some(scaled(i256::from_i128(*value as i128), scale))
            }
            Self::Float(value) => {
                // The shortest decimal that gives this float is what its writer meant.
                let text = format!("{value:e}");
                let (mantissa, exponent) = text.split_once('e')?;
                let (digits, own_scale) = parse_decimal(mantissa)?;
                let exponent: i64 = exponent.parse().ok()?;
                Some(scaled(digits, scale - i64::from(own_scale) + exponent))
            }
            Self::Text(text) => Self::parse_number(text.trim())?.equal_integers(scale),
            _ => None,
        }
    }

    pub(crate) fn is_nan(&self) -> bool {
        matches!(self, Self::Float(value) if value.is_nan())
    }

    /// How this stands to another literal in SQL, if they compare. Text is read as whatever the other side is.
    pub(crate) fn order(&self, other: &Self) -> Option<Ordering> {
        if let (Some(ours), Some(theirs)) = (self.bytes(), other.bytes()) {
            return Some(ours.cmp(theirs));
        }
        match (self, other) {
            (Self::Bool(ours), _) => Some(ours.cmp(&other.to_bool()?)),
            (Self::Text(_), _) => other.order(self).map(Ordering::reverse),
            (Self::Moment(_) | Self::Nanoseconds(_), _) => {
                Some(self.since_1970(None)?.cmp(&other.since_1970(None)?))
            }
            (Self::Time(ours), _) => Some(ours.cmp(&other.since_midnight()?)),
            (Self::Duration(_) | Self::Interval { .. }, _) => {
                Some(self.elapsed()?.cmp(&other.elapsed()?))
            }
            (Self::Months(ours), _) => Some(ours.cmp(&other.months()?)),
            (Self::Number(..), Self::Text(text)) => self.order(&Self::parse_number(text.trim())?),
            (Self::Number(..), &Self::Number(theirs, their_scale)) => {
                let ours = self.equal_integers(their_scale.into())?;
                if theirs < ours.start {
                    Some(Ordering::Greater)
                } else if theirs >= ours.end {
                    Some(Ordering::Less)
                } else {
                    Some(Ordering::Equal)
                }
            }
            _ => {
                let ours = self.to_float(PType::F64)?;
                let theirs = other.to_float(PType::F64)?;
                let by_nans = ours.is_nan().cmp(&theirs.is_nan());
                Some(ours.partial_cmp(&theirs).unwrap_or(by_nans))
            }
        }
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(digits, 0) => write!(f, "{digits}"),
            Self::Number(..) | Self::Float(_) => {
                write!(f, "{}", self.to_float(PType::F64).unwrap_or_default())
            }
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Bytes(bytes) => write!(f, "{bytes:?}"),
            Self::Moment(text) => write!(f, "the date or time {text}"),
            Self::Nanoseconds(_) => f.write_str("a date or a timestamp"),
            Self::Time(_) => f.write_str("a time of day"),
            Self::Duration(_) => f.write_str("a duration"),
            Self::Months(months) => write!(f, "an interval of {months} months"),
            Self::Interval { .. } => f.write_str("an interval"),
        }
    }
}
