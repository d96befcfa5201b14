//! Casts from text.

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::Arc;

use arrow_array::builder::{BinaryViewBuilder, FixedSizeBinaryBuilder};
use vortex_array::{TimeUnit, Value, with_integer};
use vortex_buffer::Result;

use crate::functions::base::argument::Argument;
use crate::functions::base::operands::{Number, Operands, Outcome};
use crate::functions::base::signature::Signature;
use crate::functions::base::strings::Texts;
use crate::functions::base::types::{Digits, NARROW_DIGITS, SqlType, UUID_BYTES, finer, ticks_in};
use crate::functions::base::whole::{Divisor, Whole, with_decimal, with_float};
use crate::literal::Literal;
use crate::moment_text::{WrittenMoment, parse_time, trim_spaces};
use crate::zone::Zone;

pub fn conversion(to: &SqlType) -> Result<Option<Signature>> {
    use SqlType::*;
    let with_kernel =
        |kernel: fn(&mut Operands<'_>) -> Outcome| Signature::new([Text], to.clone(), kernel);
    Ok(Some(match to {
        Bool => with_kernel(to_bools),
        Bytes => with_kernel(to_bytes),
        Uuid => with_kernel(to_uuids),
        &Integer(ptype) => {
            with_integer!(ptype, T => parsing(to, |text| integer(text)?.convert::<T>()))
        }
        Int128 => parsing(to, |text| {
            integer(text)?.below(10i128.pow(NARROW_DIGITS.into()))
        }),
        Float(_) => with_float!(to, T => parsing(to, float::<T>)),
        &Decimal(digits) => with_decimal!(digits.is_wide(), T => decimals::<T>(digits)),
        Date(_) => parsing(to, |text| Some(WrittenMoment::parse(text)?.day)),
        &Time(unit) => times(unit),
        Timestamp(unit, zone) => timestamps(*unit, zone)?,
        &Duration(unit) => parsing(to, move |text| duration(text, unit)),
        Months => parsing(to, |text| match Literal::parse_interval(text)? {
            Literal::Months(months) => months.convert::<i32>(),
            _ => None,
        }),
        Null | Text | List(..) | Other(_) => return Ok(None),
    }))
}

fn parsing<T: Number>(
    to: &SqlType,
    parse: impl Fn(&str) -> Option<T> + Send + Sync + 'static,
) -> Signature {
    Signature::new([SqlType::Text], to.clone(), move |operands| {
        let texts = Texts::of(&operands.arrays[0]);
        let values = operands.each(|row| parse(texts.at(row)))?;
        operands.finish(values)
    })
}

fn to_bools(operands: &mut Operands<'_>) -> Outcome {
    let texts = Texts::of(&operands.arrays[0]);
    let truths = operands.each(|row| {
        let is_any = |words: [&str; 5]| {
            words
                .iter()
                .any(|word| word.eq_ignore_ascii_case(texts.at(row)))
        };
        let is_true = is_any(["true", "t", "yes", "y", "1"]);
        (is_true || is_any(["false", "f", "no", "n", "0"])).then_some(u8::from(is_true))
    })?;
    operands.test(|row| truths[row] != 0)
}

/// An integer may also be written in hexadecimal or binary, or with a fraction, which is rounded.
fn integer(text: &str) -> Option<i128> {
    if let Ok(plain) = text.parse::<i64>() {
        return Some(plain.into());
    }
    let text = trim_spaces(text);
    let radix = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'b' | b'B', ..] => 2,
        _ => return scaled(text, 0),
    };
    let digits = without_underscores(&text[2..], radix)?;
    if digits.starts_with(['+', '-']) {
        return None;
    }
    i128::from_str_radix(&digits, radix).ok()
}

/// Underscores may stand between digits.
fn without_underscores(text: &str, radix: u32) -> Option<Cow<'_, str>> {
    if !text.contains('_') {
        return Some(text.into());
    }
    let is_digit = |character: char| character.is_digit(radix);
    for (position, _) in text.match_indices('_') {
        if !text[..position].ends_with(is_digit) || !text[position + 1..].starts_with(is_digit) {
            return None;
        }
    }
    Some(text.replace('_', "").into())
}

fn float<T: FromStr>(text: &str) -> Option<T> {
    without_underscores(trim_spaces(text), 10)?.parse().ok()
}

fn decimals<T: Whole>(digits: Digits) -> Signature {
    let limit = T::power_of_ten(digits.precision.into()).expect("the type holds its precision");
    parsing(&SqlType::Decimal(digits), move |text| {
        scaled::<T>(trim_spaces(text), digits.scale.into())?.below(limit)
    })
}

/// A number such as `-1.25e3`, times ten to the power of `scale`. Halves go away from zero.
fn scaled<T: Whole>(text: &str, scale: i64) -> Option<T> {
    let text = without_underscores(text, 10)?;
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(&text);
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i16>().ok()?),
        None => (unsigned, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut digits = whole.bytes().chain(fraction.bytes());
    if whole.len() + fraction.len() == 0 || !digits.clone().all(|byte| byte.is_ascii_digit()) {
        return None;
    }

    // The digits before the shifted point are the result, and the one after it decides the rounding.
    let point = whole.len() as i64 + i64::from(exponent) + scale;
    let ten = T::usize_as(10);
    let mut magnitude = T::ZERO;
    for _ in 0..point {
        let digit = match digits.next() {
            Some(digit) => digit - b'0',
            None if magnitude.is_zero() => break,
            None => 0,
        };
        magnitude = magnitude.times(ten)?.plus(T::usize_as(digit.into()))?;
    }
    if point >= 0 && digits.next().is_some_and(|digit| digit >= b'5') {
        magnitude = magnitude.plus(T::ONE)?;
    }
    if text.starts_with('-') {
        return magnitude.negated();
    }
    Some(magnitude)
}

fn times(unit: TimeUnit) -> Signature {
    Signature::new([SqlType::Text], SqlType::Time(unit), move |operands| {
        let texts = Texts::of(&operands.arrays[0]);
        let ticks = operands.each(|row| Some(parse_time(texts.at(row))? / unit.nanoseconds()))?;
        operands.finish_ticks(ticks)
    })
}

/// As in DuckDB, a type without a zone ignores that of the text. What is finer than a microsecond is cut off, and the
/// rest is rounded to the unit.
fn timestamps(unit: TimeUnit, zone_name: &Option<Arc<str>>) -> Result<Signature> {
    let zone = Zone::of(zone_name.as_deref())?;
    let has_zone = zone_name.is_some();
    let read_unit = finer(unit, TimeUnit::Microsecond);
    let read_tick = Divisor::new(i128::from(read_unit.nanoseconds()));
    let tick = Divisor::new(i128::from(ticks_in(unit, read_unit)));
    let to = SqlType::Timestamp(unit, zone_name.clone());
    Ok(parsing(&to, move |text| {
        let moment = WrittenMoment::parse(text)?;
        let nanoseconds = if has_zone {
            moment.instant_in(moment.zone.as_ref().unwrap_or(&zone))?
        } else {
            moment.on_the_clock()
        };
        tick.round(read_tick.floor(nanoseconds)).convert::<i64>()
    }))
}

fn duration(text: &str, unit: TimeUnit) -> Option<i64> {
    let interval = Argument::Literal(Literal::parse_interval(text)?);
    match (interval.own_type().ok()?, interval.value().ok()??) {
        (SqlType::Duration(own_unit), Value::Int(ticks)) => {
            let nanoseconds = ticks * i128::from(own_unit.nanoseconds());
            (nanoseconds / i128::from(unit.nanoseconds())).convert()
        }
        _ => None,
    }
}

fn to_bytes(operands: &mut Operands<'_>) -> Outcome {
    let texts = Texts::of(&operands.arrays[0]);
    let mut builder = BinaryViewBuilder::with_capacity(operands.rows);
    operands.settle(&|row| unescaped(texts.at(row)).is_some())?;
    for row in 0..operands.rows {
        match unescaped(texts.at(row)) {
            Some(bytes) if operands.is_valid(row) => {
                operands.cx.charge(bytes.len())?;
                builder.try_append_value(bytes)?;
            }
            _ => builder.append_null(),
        }
    }
    Ok(Arc::new(builder.finish()))
}

/// The bytes of ASCII text, in which any byte may be written as `\xFF`.
fn unescaped(text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    loop {
        rest = match rest {
            [] => return Some(bytes),
            [b'\\', b'x', high, low, rest @ ..] => {
                bytes.push(hex_digit(*high)? << 4 | hex_digit(*low)?);
                rest
            }
            [b'\\' | 0x80.., ..] => return None,
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
        };
    }
}

fn hex_digit(byte: u8) -> Option<u8> {
    Some(char::from(byte).to_digit(16)? as u8)
}

fn to_uuids(operands: &mut Operands<'_>) -> Outcome {
    let texts = Texts::of(&operands.arrays[0]);
    let mut builder = FixedSizeBinaryBuilder::with_capacity(operands.rows, UUID_BYTES as i32);
    operands.settle(&|row| uuid(texts.at(row)).is_some())?;
    for row in 0..operands.rows {
        match uuid(texts.at(row)) {
            Some(bytes) if operands.is_valid(row) => builder.append_value(bytes)?,
            _ => builder.append_null(),
        }
    }
    Ok(Arc::new(builder.finish()))
}

/// 32 hexadecimal digits, with hyphens anywhere, and perhaps in braces.
fn uuid(text: &str) -> Option<[u8; UUID_BYTES]> {
    let text = match text.strip_prefix('{') {
        Some(rest) => rest.strip_suffix('}')?,
        None => text,
    };
    let mut digits = text.bytes().filter(|&byte| byte != b'-');
    let mut bytes = [0; UUID_BYTES];
    for byte in &mut bytes {
        *byte = hex_digit(digits.next()?)? << 4 | hex_digit(digits.next()?)?;
    }
    digits.next().is_none().then_some(bytes)
}
