//! `+ - * / // %`, negation and `abs` of numbers.

use arrow_buffer::i256;
use bytemuck::cast_slice;
use num_traits::Float;
use vortex_array::{PType, Value, with_integer};
use vortex_buffer::{Result, error};
use vortex_codec::vectorized;

use crate::functions::base::argument::Argument;
use crate::functions::base::common_type::{Purpose, combine, most_digits};
use crate::functions::base::operands::{Fault, Number, Operands, Outcome, at};
use crate::functions::base::signature::{Monotonicity, Resolution, Signature};
use crate::functions::base::types::{Digits, SqlType};
use crate::functions::base::whole::{Divisor, Whole, with_decimal, with_float, with_whole};
use crate::functions::call::constant;

/// The most digits that 64 bits always hold.
const WORD_DIGITS: u8 = 18;

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    /// `/`, which always gives a float.
    Divide,
    /// `//`, which rounds integers towards zero, and is `/` for other numbers.
    Quotient,
    Remainder,
}

pub fn binary(arguments: &[Argument], operator: Operator) -> Resolution {
    let [left, right] = arguments else {
        return Ok(None);
    };
    let types = [adapted(left, right)?, adapted(right, left)?];
    if !types.iter().all(SqlType::is_number) {
        return Ok(None);
    }
    let signature = match result_type(&types, operator)? {
        // Decimals with too many digits between them become doubles, and still cannot be divided by zero.
        SqlType::Float(_)
            if operator == Operator::Remainder
                && types.iter().all(|side| side.digits().is_some()) =>
        {
            Signature::new([SqlType::F64; 2], SqlType::F64, |operands| {
                divide_rows(operands, |left: f64, right| {
                    Some(float_remainder(left, right))
                })
            })
        }
        result @ SqlType::Float(_) => with_float!(&result, T => floats::<T>(&result, operator)),
        result @ SqlType::Integer(ptype) => {
            with_integer!(ptype, T => integers::<T>(&result, operator))
        }
        result => {
            let is_wide = result.digits().is_some_and(Digits::is_wide);
            with_decimal!(is_wide, T => decimals::<T>(&types, &result, operator))
        }
    };
    let monotonicity = monotonicity(arguments, &signature, operator)?;
    Ok(Some(signature.with_monotonicity(monotonicity)))
}

/// The type of `argument` beside `other`.
fn adapted(argument: &Argument, other: &Argument) -> Result<SqlType> {
    let own = argument.own_type()?;
    let other_type = other.own_type()?;
    Ok(match (&own, &other_type) {
        (SqlType::Null, SqlType::Null) => SqlType::I64,
        // The scale of a decimal would round the text.
        (SqlType::Text, SqlType::Decimal(_)) if argument.is_untyped() => SqlType::F64,
        _ if argument.is_untyped() => other_type,
        _ if argument.is_integer_within(&other_type) && !other.is_literal() => other_type,
        _ => own,
    })
}

fn result_type([left, right]: &[SqlType; 2], operator: Operator) -> Result<SqlType> {
    let common = combine(left, right, Purpose::Result).expect("numbers have a common type");
    Ok(match (common, operator) {
        (SqlType::Float(PType::F16 | PType::F32), _) => SqlType::F32,
        (SqlType::Float(_), _)
        | (_, Operator::Divide)
        | (SqlType::Decimal(_), Operator::Quotient) => SqlType::F64,
        (SqlType::Decimal(_), _) => decimal_result([digits_of(left), digits_of(right)], operator)?,
        // Where neither side holds the other, DuckDB goes straight to 64 bits.
        (common @ SqlType::Integer(_), _) if common != *left && common != *right => SqlType::I64,
        (common, _) => common,
    })
}

/// The digits of an integer or a decimal, with no negative scale.
fn digits_of(exact: &SqlType) -> Digits {
    let digits = exact.digits().expect("it is an integer or a decimal");
    let most = arrow_schema::DECIMAL256_MAX_PRECISION;
    Digits::new(digits.whole(), digits.fraction(), most)
}

fn decimal_result(sizes @ [left, right]: [Digits; 2], operator: Operator) -> Result<SqlType> {
    let most = most_digits(sizes);
    let whole = left.whole().max(right.whole());
    let scale = left.fraction().max(right.fraction());
    Ok(SqlType::Decimal(match operator {
        Operator::Multiply => {
            let scale = left.fraction() + right.fraction();
            if scale > most.into() {
                return Err(error!(
                    Invalid,
                    "a product of decimals needs {scale} digits after the point, and {most} are the most; cast a side to DOUBLE"
                ));
            }
            // DuckDB keeps a product in 64 bits if both sides are.
            let stays_in_word =
                left.precision.max(right.precision) <= WORD_DIGITS && scale < WORD_DIGITS.into();
            let most = if stays_in_word { WORD_DIGITS } else { most };
            Digits::new(left.whole() + right.whole(), scale, most)
        }
        Operator::Remainder if whole + scale > most.into() => return Ok(SqlType::F64),
        Operator::Remainder => Digits::new(whole, scale, most),
        _ => Digits::new(whole + 1, scale, most),
    }))
}

fn floats<T: Number + Float>(float: &SqlType, operator: Operator) -> Signature {
    let both = [float; 2];
    let signature = match operator {
        Operator::Add => Signature::binary(both, float, |left: T, right: T| Some(left + right)),
        Operator::Subtract => {
            Signature::binary(both, float, |left: T, right: T| Some(left - right))
        }
        Operator::Multiply => {
            Signature::binary(both, float, |left: T, right: T| Some(left * right))
        }
        Operator::Divide => Signature::binary(both, float, |left: T, right: T| Some(left / right)),
        Operator::Remainder => Signature::binary(both, float, |left: T, right: T| {
            Some(float_remainder(left, right))
        }),
        Operator::Quotient => {
            return Signature::new(both.map(SqlType::clone), float.clone(), |operands| {
                divide_rows(operands, |left: T, right: T| Some(left / right))
            });
        }
    };
    signature.never_failing()
}

/// The general remainder works bit by bit. That by a whole number is exact in integers too, and far quicker.
#[inline(always)]
fn float_remainder<T: Float>(dividend: T, divisor: T) -> T {
    if let Some(whole_divisor @ 1..) = divisor.to_i64()
        && divisor.fract().is_zero()
        && let Some(whole) = dividend.to_i64()
        && let Some(rest) = T::from(whole % whole_divisor)
    {
        return (rest + dividend.fract()).copysign(dividend);
    }
    dividend % divisor
}

fn integers<T: Whole>(integer: &SqlType, operator: Operator) -> Signature {
    let both = [integer; 2];
    match operator {
        Operator::Add => Signature::binary(both, integer, T::plus),
        Operator::Subtract => Signature::binary(both, integer, T::minus),
        Operator::Multiply => Signature::binary(both, integer, T::times),
        _ => Signature::new(both.map(SqlType::clone), integer.clone(), move |operands| {
            divide_whole::<T>(operands, operator)
        }),
    }
}

/// Decimals and 128-bit integers, whose limit is a number of digits.
fn decimals<T: Whole>(types: &[SqlType; 2], result: &SqlType, operator: Operator) -> Signature {
    let size = digits_of(result);
    let limit = T::power_of_ten(size.precision.into()).expect("the type holds its precision");
    let [left, right] = [digits_of(&types[0]), digits_of(&types[1])];
    let both = [result; 2];
    let has_room = left.whole().max(right.whole()) < size.whole();
    match operator {
        Operator::Add if has_room => Signature::binary(both, result, |left: T, right| {
            Some(left.add_wrapping(right))
        })
        .never_failing(),
        Operator::Subtract if has_room => Signature::binary(both, result, |left: T, right| {
            Some(left.sub_wrapping(right))
        })
        .never_failing(),
        Operator::Add => Signature::binary(both, result, move |left: T, right| {
            left.plus(right)?.below(limit)
        }),
        Operator::Subtract => Signature::binary(both, result, move |left: T, right| {
            left.minus(right)?.below(limit)
        }),
        Operator::Multiply => {
            // Each side keeps its scale, and takes the width of the result.
            let [left_type, right_type] = [left, right].map(|side| {
                let precision = side.precision.max(size.precision);
                SqlType::Decimal(Digits { precision, ..side })
            });
            Signature::new([left_type, right_type], result.clone(), move |operands| {
                multiply_decimals(operands, limit)
            })
            .never_failing_if(left.precision + right.precision <= size.precision)
        }
        _ => Signature::new(both.map(SqlType::clone), result.clone(), move |operands| {
            divide_whole::<T>(operands, operator)
        }),
    }
}

/// Most batches are nowhere near the limit. One pass shows that, and the products then need no checks.
fn multiply_decimals<T: Whole>(operands: &mut Operands<'_>, limit: T) -> Outcome {
    if let Some(limit) = limit.to_i128()
        && size_of::<T>() == size_of::<i128>()
    {
        let [left, right] = [0, 1].map(|side| operands.values::<i128>(side));
        let bits = [&left, &right].map(|side| vectorized!(magnitude_bits(cast_slice(side))));
        if let [Some(left_bits), Some(right_bits)] = bits
            && left_bits + right_bits <= limit.ilog2()
        {
            let products = operands.zip(&left, &right, |left, right| {
                Some(i128::from(left as i64) * i128::from(right as i64))
            })?;
            return operands.finish(products);
        }
    }
    let checked = move |left: T, right| left.times(right)?.below(limit);
    let products = operands.zip(&operands.values(0), &operands.values(1), checked)?;
    operands.finish(products)
}

/// No magnitude is above two to this power, if all these 128-bit integers fit 64 bits. They are given as halves.
#[inline(always)]
fn magnitude_bits(values: &[[i64; 2]]) -> Option<u32> {
    let mut low_bits = 0;
    let mut high_bits = 0;
    for &[low, high] in values {
        let sign = low >> (i64::BITS - 1);
        low_bits |= low ^ sign;
        high_bits |= high ^ sign;
    }
    (high_bits == 0).then_some(i64::BITS - low_bits.leading_zeros())
}

/// `//` or `%`. The quotient is rounded towards zero, so the remainder has the sign of the dividend.
fn divide_whole<T: Whole>(operands: &mut Operands<'_>, operator: Operator) -> Outcome {
    let dividends = operands.values::<T>(0);
    let results = match operands.values::<T>(1)[..] {
        [divisor] if divisor > T::ZERO => {
            let divisor = Divisor::new(divisor);
            if operator == Operator::Quotient {
                operands.map(&dividends, move |value| Some(divisor.truncate(value)))?
            } else {
                operands.map(&dividends, move |value| {
                    Some(divisor.rest(value, divisor.truncate(value)))
                })?
            }
        }
        _ if operator == Operator::Quotient => {
            return divide_rows(operands, |left: T, right| left.div_checked(right).ok());
        }
        _ => return divide_rows(operands, |left: T, right| Some(left.mod_wrapping(right))),
    };
    operands.finish(results)
}

/// Applies `divide` where the divisor is not zero, and fails where it is.
pub fn divide_rows<T: Number>(
    operands: &mut Operands<'_>,
    divide: impl Fn(T, T) -> Option<T>,
) -> Outcome {
    let dividends = operands.values::<T>(0);
    let divisors = operands.values::<T>(1);
    let is_by_zero = |row| at(&divisors, row) == T::default();
    let results = operands.each(|row| {
        if is_by_zero(row) {
            return None;
        }
        divide(at(&dividends, row), at(&divisors, row))
    });
    match results {
        Err(Fault::Row(row)) if is_by_zero(row) => Err(error!(Invalid, "division by zero").into()),
        results => operands.finish(results?),
    }
}

/// How the result follows one side while the other is constant.
pub fn monotonicity(
    arguments: &[Argument],
    signature: &Signature,
    operator: Operator,
) -> Result<Monotonicity> {
    let left_varies = arguments[0].varies();
    if left_varies == arguments[1].varies() {
        return Ok(Monotonicity::Unknown);
    }
    let side = usize::from(left_varies);
    let approximate = match constant(&arguments[side], &signature.parameters[side].sql_type)? {
        Some(Value::Int(value)) => value as f64,
        Some(Value::Decimal(digits)) => <i256 as Whole>::to_f64(digits),
        Some(Value::F32(value)) => value.into(),
        Some(Value::F64(value)) => value,
        _ => f64::NAN,
    };
    // An infinity, and a product with zero, can make a NaN of a number.
    Ok(match operator {
        _ if !approximate.is_finite() => Monotonicity::Unknown,
        Operator::Subtract if !left_varies => Monotonicity::DECREASING,
        Operator::Add | Operator::Subtract => Monotonicity::INCREASING,
        Operator::Remainder => Monotonicity::Unknown,
        Operator::Divide | Operator::Quotient if !left_varies => Monotonicity::Unknown,
        _ if approximate > 0.0 => Monotonicity::INCREASING,
        _ if approximate < 0.0 => Monotonicity::DECREASING,
        _ => Monotonicity::Unknown,
    })
}

/// The type in which a function of one number works.
pub fn number_type(argument: &Argument) -> Result<Option<SqlType>> {
    Ok(match argument.own_type()? {
        SqlType::Null => Some(SqlType::I64),
        SqlType::Float(PType::F16) => Some(SqlType::F32),
        own => own.is_number().then_some(own),
    })
}

/// The unary plus.
pub fn positive(arguments: &[Argument]) -> Resolution {
    let [argument] = arguments else {
        return Ok(None);
    };
    Ok(number_type(argument)?.map(|number| Signature::relabel(&number, &number)))
}

pub fn negate(arguments: &[Argument]) -> Resolution {
    let [argument] = arguments else {
        return Ok(None);
    };
    let own = argument.own_type()?;
    let signature = match (number_type(argument)?, &own) {
        (Some(float @ SqlType::Float(_)), _) => {
            with_float!(&float, T => Signature::unary(&float, &float, |value: T| Some(-value)))
                .never_failing()
        }
        (Some(exact), _) => with_whole!(&exact, T => Signature::unary(&exact, &exact, T::negated))
            .never_failing_if(!matches!(exact, SqlType::Integer(_))),
        (None, SqlType::Duration(_)) => Signature::unary(&own, &own, i64::negated),
        (None, SqlType::Months) => Signature::unary(&own, &own, i32::negated),
        (None, _) => return Ok(None),
    };
    Ok(Some(signature.with_monotonicity(Monotonicity::DECREASING)))
}

pub fn abs(arguments: &[Argument]) -> Resolution {
    fn magnitude<T: Whole>(value: T) -> Option<T> {
        if value < T::ZERO {
            value.negated()
        } else {
            Some(value)
        }
    }
    let Some(number) = &number_type(&arguments[0])? else {
        return Ok(None);
    };
    Ok(Some(match number {
        SqlType::Integer(ptype) if !ptype.is_signed() => Signature::relabel(number, number),
        SqlType::Float(_) => {
            with_float!(number, T => Signature::unary(number, number, |value: T| Some(value.abs())))
                .never_failing()
                .with_monotonicity(Monotonicity::within_floats(|min, max| {
                    min >= 0.0 || max <= 0.0
                }))
        }
        _ => with_whole!(number, T => Signature::unary(number, number, magnitude::<T>))
            .never_failing_if(!matches!(number, SqlType::Integer(_)))
            .with_monotonicity(Monotonicity::within_integers(|min, max| {
                min >= 0 || max <= 0
            })),
    }))
}
