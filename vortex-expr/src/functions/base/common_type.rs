//! The type in which several arguments meet, as the branches of a `CASE` or the sides of a comparison do.

use std::sync::Arc;

use arrow_schema::DECIMAL256_MAX_PRECISION;
use vortex_array::{DType, PType, is_utc};
use vortex_buffer::{Result, error};

use super::argument::Argument;
use super::types::{Digits, NARROW_DIGITS, SqlType, finer};

/// What the common type is for, which decides what becomes of decimals with more than 38 digits between them.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// As in DuckDB, the last digits are rounded off.
    Result,
    /// They take 256 bits.
    Comparison,
}

/// The type of a choice among `arguments`. It is nullable if any of them is.
pub fn common_type(arguments: &[Argument]) -> Result<DType> {
    let nullable = arguments.iter().any(Argument::is_nullable);
    Ok(meet(arguments, Purpose::Result)?.dtype(nullable))
}

/// Goes from left to right, as DuckDB does: only the first integer literal can adapt to a type that comes after it.
pub fn meet(arguments: &[Argument], purpose: Purpose) -> Result<SqlType> {
    let mut common = SqlType::Null;
    let mut has_text = false;
    for (position, argument) in arguments.iter().enumerate() {
        let own = argument.own_type()?;
        if argument.is_untyped() {
            has_text |= own == SqlType::Text;
        } else if position == 1 && arguments[0].is_integer_within(&own) {
            common = own;
        } else if !argument.is_integer_within(&common) {
            common = combine(&common, &own, purpose).ok_or_else(|| {
                error!(
                    Invalid,
                    "{common} and {own} have no common type; cast one of them"
                )
            })?;
        }
    }
    if has_text && common == SqlType::Null {
        return Ok(SqlType::Text);
    }
    Ok(common)
}

/// The smallest type that stands for both.
pub fn combine(left: &SqlType, right: &SqlType, purpose: Purpose) -> Option<SqlType> {
    use SqlType::*;
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Bool, integer) | (integer, Bool) if integer.is_integer() => integer.clone(),
        (Integer(left), Integer(right)) => combine_integers(*left, *right),
        _ if left.is_integer() && right.is_integer() => Int128,
        (Float(PType::F64), number) | (number, Float(PType::F64)) if number.is_number() => {
            SqlType::F64
        }
        (Float(_), number) | (number, Float(_)) if number.is_number() => SqlType::F32,
        _ if left.is_number() && right.is_number() => {
            Decimal(combine_decimals(left, right, purpose)?)
        }
        (Date(_), Date(_)) => SqlType::DATE,
        (Date(_), timestamp @ Timestamp(..)) | (timestamp @ Timestamp(..), Date(_)) => {
            timestamp.clone()
        }
        (Timestamp(left_unit, left_zone), Timestamp(right_unit, right_zone)) => Timestamp(
            finer(*left_unit, *right_unit),
            combine_zones(left_zone, right_zone),
        ),
        (Time(left), Time(right)) => Time(finer(*left, *right)),
        (Duration(left), Duration(right)) => Duration(finer(*left, *right)),
        (List(left, left_size), List(right, right_size)) => {
            let element = combine(&SqlType::of(left), &SqlType::of(right), purpose)?;
            let size = match (left_size, right_size) {
                (Some(size), Some(other)) if size == other => Some(*size),
                _ => None,
            };
            List(element.dtype(true), size)
        }
        _ => return None,
    })
}

fn combine_integers(left: PType, right: PType) -> SqlType {
    let signed = left.is_signed() || right.is_signed();
    // A signed type needs twice the width to hold an unsigned one.
    let needed = |ptype: PType| {
        if signed && !ptype.is_signed() {
            2 * ptype.width()
        } else {
            ptype.width()
        }
    };
    let width = needed(left).max(needed(right));
    if width > size_of::<i64>() {
        return SqlType::Int128;
    }
    SqlType::Integer(PType::integer(width, signed))
}

fn combine_decimals(left: &SqlType, right: &SqlType, purpose: Purpose) -> Option<Digits> {
    let sizes = [left.digits()?, right.digits()?];
    let whole = sizes[0].whole().max(sizes[1].whole());
    let mut scale = sizes[0].fraction().max(sizes[1].fraction());
    if purpose == Purpose::Comparison {
        return Some(Digits::new(whole, scale, DECIMAL256_MAX_PRECISION));
    }
    let most = most_digits(sizes);
    // Beside an integer the scale stays, and an integer that does not fit is an error.
    if !left.is_integer() && !right.is_integer() {
        scale = scale.min(i32::from(most) - whole).max(0);
    }
    Some(Digits::new(whole, scale, most))
}

/// The most digits in a result. It takes 256 bits only if an argument does.
pub fn most_digits([left, right]: [Digits; 2]) -> u8 {
    if left.is_wide() || right.is_wide() {
        DECIMAL256_MAX_PRECISION
    } else {
        NARROW_DIGITS
    }
}

/// The first zone that is not UTC, so that a literal with an offset takes the zone of a column.
fn combine_zones(left: &Option<Arc<str>>, right: &Option<Arc<str>>) -> Option<Arc<str>> {
    match (left, right) {
        (Some(first), Some(second)) if is_utc(first) && !is_utc(second) => right.clone(),
        (Some(_), _) => left.clone(),
        (None, _) => right.clone(),
    }
}
