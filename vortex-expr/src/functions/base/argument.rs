//! What is known of an argument when a call is bound, and the types and values of literals.

use arrow_buffer::i256;
use vortex_array::{DType, PType, Scalar, TimeUnit, Value};
use vortex_buffer::{Result, error};

use super::types::{Digits, NARROW_DIGITS, SqlType};
use crate::literal::Literal;
use crate::moment_text::WrittenMoment;
use crate::place::excerpt;

/// An argument of a function, an operator or a cast.
#[derive(Clone, Debug)]
pub enum Argument {
    /// As written. `NULL`, integers and text take the type of what they meet.
    Literal(Literal),
    /// A value that has a type of its own.
    Constant(Scalar),
    /// Values of this logical dtype, which are given when the call is evaluated.
    Varying(DType),
}

impl Argument {
    /// The type that it has when it meets nothing.
    pub(crate) fn own_type(&self) -> Result<SqlType> {
        match self {
            Self::Literal(literal) => Ok(typed(literal)?.0),
            Self::Constant(Scalar { dtype, .. }) | Self::Varying(dtype) => Ok(SqlType::of(dtype)),
        }
    }

    /// Its value in its own type, unless it varies.
    pub(crate) fn value(&self) -> Result<Option<Value>> {
        Ok(match self {
            Self::Literal(literal) => Some(typed(literal)?.1),
            Self::Constant(scalar) => Some(scalar.value.clone()),
            Self::Varying(_) => None,
        })
    }

    pub(crate) fn is_literal(&self) -> bool {
        matches!(self, Self::Literal(_))
    }

    pub(crate) fn varies(&self) -> bool {
        matches!(self, Self::Varying(_))
    }

    /// Whether it is null in every row.
    pub(crate) fn is_null(&self) -> bool {
        match self {
            Self::Literal(literal) => *literal == Literal::Null,
            Self::Constant(scalar) => scalar.value.is_null(),
            Self::Varying(dtype) => SqlType::of(dtype) == SqlType::Null,
        }
    }

    pub(crate) fn is_nullable(&self) -> bool {
        match self {
            Self::Varying(dtype) => dtype.is_nullable(),
            _ => self.is_null(),
        }
    }

    /// Whether it is `NULL` or quoted text, which can stand for any type.
    pub(crate) fn is_untyped(&self) -> bool {
        match self {
            Self::Literal(literal) => matches!(literal, Literal::Null | Literal::Text(_)),
            Self::Constant(Scalar { dtype, .. }) | Self::Varying(dtype) => {
                SqlType::of(dtype) == SqlType::Null
            }
        }
    }

    /// Whether it is an integer literal that `other` can hold.
    pub(crate) fn is_integer_within(&self, other: &SqlType) -> bool {
        match (self, other) {
            (Self::Literal(Literal::Number(digits, 0)), SqlType::Integer(ptype)) => digits
                .to_i128()
                .is_some_and(|value| ptype.range().contains(&value)),
            _ => false,
        }
    }

    /// Whether it is text, or a null that can stand for text.
    pub(crate) fn is_text(&self) -> bool {
        matches!(self.own_type(), Ok(SqlType::Text | SqlType::Null))
    }

    /// Whether it is an integer, or can stand for one.
    pub(crate) fn is_integer(&self) -> bool {
        self.is_untyped() || self.own_type().is_ok_and(|own| own.is_integer())
    }

    /// Its text, if that is constant.
    pub(crate) fn text(&self) -> Option<&str> {
        match self {
            Self::Literal(Literal::Text(text)) => Some(text),
            Self::Constant(Scalar {
                dtype,
                value: Value::Bytes(bytes),
            }) if dtype.is_utf8() => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }
}

fn typed(literal: &Literal) -> Result<(SqlType, Value)> {
    let typed = match literal {
        Literal::Null => Some((SqlType::Null, Value::Null)),
        Literal::Bool(value) => Some((SqlType::Bool, Value::Bool(*value))),
        Literal::Number(digits, scale) => match exact_number(*digits, *scale) {
            Some(exact) => Some(exact),
            None => literal
                .to_float(PType::F64)
                .map(|value| (SqlType::F64, Value::F64(value))),
        },
        Literal::Float(value) => Some((SqlType::F64, Value::F64(*value))),
        Literal::Text(text) => Some((SqlType::Text, Value::Bytes(text.clone().into()))),
        Literal::Bytes(bytes) => Some((SqlType::Bytes, Value::Bytes(bytes.clone()))),
        Literal::Moment(text) => written_moment(text),
        Literal::Nanoseconds(since_1970) => {
            in_ticks(*since_1970, |unit| SqlType::Timestamp(unit, None))
        }
        Literal::Time(since_midnight) => in_ticks(*since_midnight, SqlType::Time),
        Literal::Duration(length) => in_ticks(*length, SqlType::Duration),
        Literal::Months(months) => match i32::try_from(*months) {
            Ok(_) => Some((SqlType::Months, Value::Int(*months))),
            Err(_) => None,
        },
        &Literal::Interval {
            months: 0,
            days,
            nanoseconds,
        } => {
            let whole_days = i128::from(days) * i128::from(TimeUnit::Day.nanoseconds());
            in_ticks(whole_days.saturating_add(nanoseconds), SqlType::Duration)
        }
        Literal::Interval { .. } => {
            return Err(error!(
                Invalid,
                "an interval that mixes months with shorter units can only be added to a date or a time, or subtracted"
            ));
        }
    };
    typed.ok_or_else(|| error!(Invalid, "{} is out of range", excerpt(literal)))
}

/// The first of `i32`, `i64`, 128 bits and a decimal that holds the number.
fn exact_number(digits: i256, scale: i32) -> Option<(SqlType, Value)> {
    let value = digits.to_i128()?;
    let count = value.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1;
    let most = i32::from(NARROW_DIGITS);
    if count > most || scale.unsigned_abs() > most.unsigned_abs() {
        return None;
    }
    if scale != 0 {
        // The zero of 0.5 counts as a digit.
        let whole = (count - scale).max(1);
        let size = Digits::new(whole, scale, NARROW_DIGITS);
        return Some((SqlType::Decimal(size), Value::Decimal(digits)));
    }
    // A minus is no part of a number in SQL, so the least `i32` is too large for one.
    Some(if value.abs() <= i32::MAX.into() {
        (SqlType::I32, Value::Int(value))
    } else if i64::try_from(value).is_ok() {
        (SqlType::I64, Value::Int(value))
    } else {
        (SqlType::Int128, Value::Decimal(digits))
    })
}

/// A date if the text has no time, and a timestamp in UTC if it names a zone.
fn written_moment(text: &str) -> Option<(SqlType, Value)> {
    let moment = WrittenMoment::parse(text)?;
    if moment.time.is_none() {
        return Some((SqlType::DATE, Value::Int(moment.day.into())));
    }
    match &moment.zone {
        Some(zone) => in_ticks(moment.instant_in(zone)?, |unit| {
            SqlType::Timestamp(unit, Some("UTC".into()))
        }),
        None => in_ticks(moment.on_the_clock(), |unit| SqlType::Timestamp(unit, None)),
    }
}

/// Microseconds, as in SQL, unless those would lose something.
fn in_ticks(nanoseconds: i128, of_unit: impl Fn(TimeUnit) -> SqlType) -> Option<(SqlType, Value)> {
    let units = [
        TimeUnit::Microsecond,
        TimeUnit::Nanosecond,
        TimeUnit::Second,
    ];
    for unit in units {
        let tick = i128::from(unit.nanoseconds());
        if nanoseconds % tick == 0 && i64::try_from(nanoseconds / tick).is_ok() {
            return Some((of_unit(unit), Value::Int(nanoseconds / tick)));
        }
    }
    None
}
