//! Quick readers for the commonest spellings.
//!
//! After a few values, a column's survey has seen what most of the others have to show. A [`Shortcut`] accepts only
//! such values, so that checking one and parsing it are a single step. Whatever it turns down takes the long way.

use crate::column::boolean;
use crate::dates::{self, MICROSECONDS_PER_DAY};
use crate::numbers::{AMOUNT_DECIMALS, FLOAT_DIGITS, GROUP_DIGITS, PRINTED_FLOAT_DIGITS};
use crate::window::Window;

/// No number of this many digits overflows a `u64`.
const WORD_DIGITS: usize = 19;
/// A 64-bit float holds every integer up to this one.
pub const LARGEST_EXACT_FLOAT: u64 = 1 << f64::MANTISSA_DIGITS;
/// Each is exact.
const POWERS_OF_TEN: [f64; WORD_DIGITS] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18,
];

/// The values that would tell a survey nothing new.
#[derive(Clone, Copy, PartialEq)]
pub enum Shortcut {
    None,
    /// Any value, since the column is plainly text.
    Text,
    Boolean,
    /// Integers up to this size.
    Integer {
        limit: u64,
    },
    Float(FloatShape),
    /// ISO 8601 dates without a time.
    Date,
    /// ISO 8601 timestamps in whole microseconds.
    Timestamp {
        has_zone: bool,
    },
}

impl Shortcut {
    /// The value, as [`ColumnParser::word`](crate::column::ColumnParser::word) gives it for the shortcut's own type.
    #[inline(always)]
    pub fn read(self, value: Window) -> Option<i64> {
        match self {
            Self::None | Self::Text => None,
            Self::Boolean => boolean(value.bytes()).map(i64::from),
            Self::Integer { limit } => integer(value, limit),
            Self::Float(shape) => Some(shape.read(value)?.to_bits() as i64),
            Self::Date => dates::iso_days(value.bytes().try_into().ok()?),
            Self::Timestamp { has_zone } => timestamp(value.bytes(), has_zone),
        }
    }
}

#[inline(always)]
fn integer(mut value: Window, limit: u64) -> Option<i64> {
    let is_negative = value.take_minus();
    let starts_with_zero = value.first() == Some(b'0');
    let mut size = 0;
    let digits = value.take_digits(&mut size);
    // Without short cuts in this test, a column of zeros and other numbers has no branch to mispredict.
    let is_code = starts_with_zero & (digits > 1);
    if !value.is_empty() | is_code | !(1..=WORD_DIGITS).contains(&digits) | (size > limit) {
        return None;
    }
    let size = size as i64;
    Some(if is_negative { -size } else { size })
}

/// Numbers without an exponent or groups, which a float keeps.
#[derive(Clone, Copy, PartialEq)]
pub struct FloatShape {
    pub mark: u8,
    pub most_decimals: usize,
    /// A number with a mark has to read as thousands too, as `1.234` does.
    pub is_two_way: bool,
}

impl FloatShape {
    pub const WHOLE: Self = Self {
        mark: b'.',
        most_decimals: 0,
        is_two_way: false,
    };

    #[inline(always)]
    fn read(self, mut value: Window) -> Option<f64> {
        let text = value.bytes();
        let is_negative = value.take_minus();
        let starts_with_zero = value.first() == Some(b'0');
        let mut digits = 0;
        let whole = value.take_digits(&mut digits);
        if (whole == 0) | (starts_with_zero & (whole > 1)) {
            return None;
        }
        let mut decimals = 0;
        if let Some(mark) = value.first() {
            value.skip(1);
            decimals = value.take_digits(&mut digits);
            if mark != self.mark
                || !value.is_empty()
                || decimals == 0
                || decimals > self.most_decimals
            {
                return None;
            }
            if self.is_two_way
                && (decimals != GROUP_DIGITS || whole > GROUP_DIGITS || starts_with_zero)
            {
                return None;
            }
        }
        if whole + decimals > WORD_DIGITS {
            return None;
        }

        if digits >= const { 10u64.pow(FLOAT_DIGITS as u32) } {
            let is_printed_float = digits < const { 10u64.pow(PRINTED_FLOAT_DIGITS as u32) }
                && decimals > AMOUNT_DECIMALS
                && !text.ends_with(b"0");
            if !is_printed_float {
                return None;
            }
            if digits > LARGEST_EXACT_FLOAT {
                return lexical_core::parse(text).ok();
            }
        }
        // Both operands are exact, so the quotient is the nearest float.
        let size = digits as i64 as f64 / POWERS_OF_TEN[decimals];
        Some(if is_negative { -size } else { size })
    }
}

/// Microseconds since 1970, from `2024-01-31 10:30:00`, perhaps with decimals and a zone.
#[inline]
fn timestamp(text: &[u8], has_zone: bool) -> Option<i64> {
    const MICROSECOND_DECIMALS: usize = 6;
    let (date, rest) = text.split_first_chunk()?;
    let [
        b'T' | b' ',
        h0,
        h1,
        b':',
        m0,
        m1,
        b':',
        s0,
        s1,
        ref rest @ ..,
    ] = *rest
    else {
        return None;
    };
    let mut seconds = clock_minutes([h0, h1], [m0, m1])? * 60 + two_digits([s0, s1], 60)?;

    let mut microseconds = 0;
    let mut zone = rest;
    if let [b'.', decimals @ ..] = rest {
        let count = Window::of(decimals).take_digits(&mut microseconds);
        zone = &decimals[count..];
        if !(1..=MICROSECOND_DECIMALS).contains(&count) {
            return None;
        }
        microseconds *= 10u64.pow((MICROSECOND_DECIMALS - count) as u32);
    }
    if has_zone {
        seconds -= zone_minutes(zone)? * 60;
    } else if !zone.is_empty() {
        return None;
    }
    Some(dates::iso_days(date)? * MICROSECONDS_PER_DAY + seconds * 1_000_000 + microseconds as i64)
}

/// Minutes east of UTC.
#[inline]
fn zone_minutes(zone: &[u8]) -> Option<i64> {
    let minutes = match *zone {
        [b'Z'] | [b' ', b'U', b'T', b'C'] => return Some(0),
        [_, h0, h1] => clock_minutes([h0, h1], *b"00")?,
        [_, h0, h1, m0, m1] | [_, h0, h1, b':', m0, m1] => clock_minutes([h0, h1], [m0, m1])?,
        _ => return None,
    };
    match zone[0] {
        b'+' => Some(minutes),
        b'-' => Some(-minutes),
        _ => None,
    }
}

#[inline]
fn clock_minutes(hours: [u8; 2], minutes: [u8; 2]) -> Option<i64> {
    Some(two_digits(hours, 24)? * 60 + two_digits(minutes, 60)?)
}

/// A number below `end`.
#[inline]
fn two_digits(digits: [u8; 2], end: u32) -> Option<i64> {
    let number = dates::number(&digits)?;
    (number < end).then_some(number.into())
}
