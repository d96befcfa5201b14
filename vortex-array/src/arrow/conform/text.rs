//! Values as text, and text as the values that it spells exactly.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::{Array, ArrayRef, BooleanArray, FixedSizeBinaryArray, LargeStringArray};
use arrow_buffer::{BooleanBuffer, i256};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_cast::parse::{string_to_datetime, string_to_time_nanoseconds};
use arrow_schema::{DataType, IntervalUnit};
use chrono::{FixedOffset, Utc};
use vortex_buffer::Result;

use super::numbers::{Exact, as_f64, from_exact};
use super::rows::{cast_all, check_rows, map_rows, no_conversion, would_change};
use super::times::{Clock, Measure, convert_intervals, from_ticks};
use crate::arrow::dtypes::UUID_BYTES;
use crate::dtype::TimeUnit;

/// Arrow's parsers drop any digits of a second after these.
const NANOSECOND_DIGITS: usize = 9;

/// The bytes of a UUID before which its text has a hyphen.
const UUID_HYPHENS: [usize; 4] = [4, 6, 8, 10];

/// Each value as Arrow prints it.
pub(super) fn format(source: &dyn Array) -> Result<ArrayRef> {
    let options = FormatOptions::new().with_null("null");
    let formatter = ArrayFormatter::try_new(source, &options)?;
    let nulls = source.logical_nulls();
    let mut text = LargeStringBuilder::new();
    for row in 0..source.len() {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            text.append_null();
        } else {
            formatter.value(row).write(&mut text)?;
            // This ends the string that was just written.
            text.append_value("");
        }
    }
    Ok(Arc::new(text.finish()))
}

/// Each UUID in its usual form.
pub(super) fn format_uuids(uuids: &FixedSizeBinaryArray) -> ArrayRef {
    let text: LargeStringArray = uuids.iter().map(|uuid| uuid.map(format_uuid)).collect();
    Arc::new(text)
}

fn format_uuid(bytes: &[u8]) -> String {
    let mut text = String::new();
    for (index, byte) in bytes.iter().enumerate() {
        if UUID_HYPHENS.contains(&index) {
            text.push('-');
        }
        write!(text, "{byte:02x}").expect("a string takes any text");
    }
    text
}

/// The UUIDs that `text` spells in their usual form.
pub(super) fn parse_uuids(text: &LargeStringArray) -> Result<ArrayRef> {
    let mut bytes = vec![[0; UUID_BYTES]; text.len()];
    for (row, spelled) in text.iter().enumerate() {
        if let Some(spelled) = spelled {
            bytes[row] = parse_uuid(spelled).ok_or_else(|| would_change(text, row))?;
        }
    }
    let bytes = bytes.into_flattened().into();
    let uuids = FixedSizeBinaryArray::try_new(UUID_BYTES as i32, bytes, text.nulls().cloned())?;
    Ok(Arc::new(uuids))
}

fn parse_uuid(text: &str) -> Option<[u8; UUID_BYTES]> {
    let number = u128::from_str_radix(&text.replace('-', ""), 16).ok()?;
    let bytes = number.to_be_bytes();
    let is_usual_form = format_uuid(&bytes).eq_ignore_ascii_case(text);
    is_usual_form.then_some(bytes)
}

/// The values of type `to` that `text` spells.
pub(super) fn parse(text: &LargeStringArray, to: &DataType) -> Result<ArrayRef> {
    match to {
        DataType::Boolean => parse_bools(text),
        _ if to.is_floating() => parse_floats(text, to),
        _ if to.is_numeric() => {
            from_exact(text, to, |row| Numeral::parse(text.value(row))?.exact())
        }
        DataType::Interval(unit) => {
            let full = cast_all(text, &DataType::Interval(IntervalUnit::MonthDayNano))?;
            convert_intervals(&full, *unit)
        }
        _ => {
            let clock = Clock::of(to).ok_or_else(no_conversion)?;
            let ticks = map_rows(text, |row| {
                clock.ticks_in(parse_nanoseconds(text.value(row), clock.measure)?)
            })?;
            from_ticks(text, &ticks, to)
        }
    }
}

fn parse_bools(text: &LargeStringArray) -> Result<ArrayRef> {
    let spells = |row, word| text.value(row).eq_ignore_ascii_case(word);
    check_rows(text, |row| spells(row, "true") || spells(row, "false"))?;
    let bits = BooleanBuffer::collect_bool(text.len(), |row| spells(row, "true"));
    Ok(Arc::new(BooleanArray::new(bits, text.nulls().cloned())))
}

/// No float is exactly 0.1. So a float counts as spelled if it gives the text back when printed to as many digits.
fn parse_floats(text: &LargeStringArray, to: &DataType) -> Result<ArrayRef> {
    let parsed = cast_all(text, to)?;
    let floats = as_f64(&parsed)?;
    check_rows(text, |row| {
        let float = floats.value(row);
        let Some(numeral) = Numeral::parse(text.value(row)) else {
            // Only the words for infinity and NaN have no digits.
            return !text.value(row).contains(|c: char| c.is_ascii_digit());
        };
        let decimals = numeral.digits.len().clamp(1, u16::MAX.into()) - 1;
        Numeral::parse(&format!("{float:.decimals$e}")) == Some(numeral)
    })?;
    Ok(parsed)
}

/// A number as it is written, in a form that is the same for all of its spellings: `digits / 10^scale`.
#[derive(Default, PartialEq)]
struct Numeral {
    is_negative: bool,
    /// No zero is at either end, so zero itself has none.
    digits: String,
    scale: i32,
}

impl Numeral {
    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let exponent: i32 = exponent.parse().ok()?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let up_to_last = all.trim_end_matches('0');
        if up_to_last.is_empty() {
            return Some(Self::default());
        }
        let scale = up_to_last.len() as i64 - whole.len() as i64 - i64::from(exponent);
        Some(Self {
            is_negative: text.starts_with('-'),
            digits: up_to_last.trim_start_matches('0').into(),
            scale: scale.try_into().ok()?,
        })
    }

    fn exact(&self) -> Option<Exact> {
        let mut digits = i256::ZERO;
        if !self.digits.is_empty() {
            digits = i256::from_string(&self.digits)?;
        }
        if self.is_negative {
            digits = digits.checked_neg()?;
        }
        let scale = self.scale;
        Some(Exact { digits, scale })
    }
}

/// The nanoseconds since 1970, or since midnight, that `text` spells.
fn parse_nanoseconds(text: &str, measure: Measure) -> Option<i128> {
    if let Some((_, fraction)) = text.split_once('.') {
        let digits = fraction.bytes().take_while(u8::is_ascii_digit);
        if digits.skip(NANOSECOND_DIGITS).any(|digit| digit != b'0') {
            return None;
        }
    }
    match measure {
        Measure::Duration => None,
        Measure::TimeOfDay => {
            let nanoseconds = string_to_time_nanoseconds(text).ok()?;
            (nanoseconds < TimeUnit::Day.nanoseconds()).then_some(nanoseconds.into())
        }
        Measure::LocalTime | Measure::Instant => {
            // Text names its own zone if it gives the same instant whichever zone is assumed.
            let in_utc = string_to_datetime(&Utc, text).ok()?;
            let elsewhere = string_to_datetime(&FixedOffset::east_opt(1)?, text).ok()?;
            if (in_utc == elsewhere) != (measure == Measure::Instant) {
                return None;
            }
            let second = i128::from(TimeUnit::Second.nanoseconds());
            let fraction = i128::from(in_utc.timestamp_subsec_nanos());
            Some(i128::from(in_utc.timestamp()) * second + fraction)
        }
    }
}
