//! Functions that take any number as a double. Outside their domains they give NaN or an infinity, as in IEEE 754.

use vortex_buffer::Result;

use super::arithmetic::number_type;
use crate::functions::base::argument::Argument;
use crate::functions::base::operands::at;
use crate::functions::base::signature::{Resolution, Signature};
use crate::functions::base::types::SqlType;

const DOUBLE: &SqlType = &SqlType::F64;

/// `signature`, if all arguments can stand for numbers.
fn of_numbers(arguments: &[Argument], signature: Signature) -> Resolution {
    for argument in arguments {
        if !is_number(argument)? {
            return Ok(None);
        }
    }
    Ok(Some(signature.never_failing()))
}

fn is_number(argument: &Argument) -> Result<bool> {
    Ok(argument.is_untyped() || number_type(argument)?.is_some())
}

pub fn sqrt(arguments: &[Argument]) -> Resolution {
    of_numbers(
        arguments,
        Signature::unary(DOUBLE, DOUBLE, |value: f64| Some(value.sqrt())),
    )
}

pub fn ln(arguments: &[Argument]) -> Resolution {
    of_numbers(
        arguments,
        Signature::unary(DOUBLE, DOUBLE, |value: f64| Some(value.ln())),
    )
}

pub fn pow(arguments: &[Argument]) -> Resolution {
    let power = |base: f64, exponent: f64| Some(base.powf(exponent));
    of_numbers(arguments, Signature::binary([DOUBLE; 2], DOUBLE, power))
}

pub fn is_nan(arguments: &[Argument]) -> Resolution {
    let signature = Signature::new([SqlType::F64], SqlType::Bool, |operands| {
        let values = operands.values::<f64>(0);
        operands.test(|row| at(&values, row).is_nan())
    });
    of_numbers(arguments, signature)
}
