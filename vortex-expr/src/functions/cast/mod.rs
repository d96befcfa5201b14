//! Which conversion leads from one type to another.

mod lists;
mod numbers;
mod parse;
mod print;
mod times;

use vortex_array::{PType, TimeUnit};
use vortex_buffer::{Result, error};

use super::base::argument::Argument;
use super::base::signature::{Failure, Signature};
use super::base::types::{Digits, SqlType};
use crate::literal::Literal;

/// The cast of `argument`.
pub fn conversion_of(argument: &Argument, to: &SqlType) -> Result<Signature> {
    let from = argument.own_type()?;
    let mut signature = match (argument, to) {
        // This literal is an instant, although its type has no zone.
        (Argument::Literal(Literal::Nanoseconds(_)), SqlType::Timestamp(unit, Some(_))) => {
            let in_utc = SqlType::Timestamp(*unit, Some("UTC".into()));
            conversion(&from, &in_utc)?.then(conversion(&in_utc, to)?)
        }
        _ => conversion(&from, to)?,
    };
    if signature.failure != Failure::Never {
        signature.failure = Failure::Cast;
    }
    Ok(signature)
}

fn conversion(from: &SqlType, to: &SqlType) -> Result<Signature> {
    find(from, to)?.ok_or_else(|| error!(Invalid, "{from} cannot be cast to {to}"))
}

fn find(from: &SqlType, to: &SqlType) -> Result<Option<Signature>> {
    use SqlType::*;
    if from == to {
        return Ok(Some(Signature::relabel(from, to)));
    }
    if *from == Null {
        let null = Argument::Literal(Literal::Null);
        return Signature::null(&[null], to.clone()).map(Some);
    }
    if let Some(stopover) = stopover(from, to) {
        let first = find(from, &stopover)?;
        return Ok(match (first, find(&stopover, to)?) {
            (Some(first), Some(second)) => Some(first.then(second)),
            _ => None,
        });
    }
    Ok(match (from, to) {
        (List(element, _), List(wanted, _)) => {
            let elements = find(&SqlType::of(element), &SqlType::of(wanted))?;
            elements.map(|elements| lists::conversion(from, to, elements))
        }
        (Text, _) => parse::conversion(to)?,
        (_, Text) => print::conversion(from)?,
        (Bool | Integer(_) | Int128 | Float(_) | Decimal(_), _) => numbers::conversion(from, to),
        _ => times::conversion(from, to)?,
    })
}

/// The rarer types convert only to and from a usual one, and go by way of that to all others.
fn stopover(from: &SqlType, to: &SqlType) -> Option<SqlType> {
    use SqlType::*;
    let stopover = match (from, to) {
        (Float(PType::F16), _) | (_, Float(PType::F16)) => SqlType::F32,
        (Date(TimeUnit::Millisecond), _) | (_, Date(TimeUnit::Millisecond)) => SqlType::DATE,
        (Bool, _) if to.is_number() => Integer(PType::U8),
        (Decimal(digits), Float(_) | Text) | (Float(_), Decimal(digits)) if digits.scale < 0 => {
            let most = arrow_schema::DECIMAL256_MAX_PRECISION;
            Decimal(Digits::new(digits.whole(), 0, most))
        }
        _ => return None,
    };
    (stopover != *from && stopover != *to).then_some(stopover)
}
