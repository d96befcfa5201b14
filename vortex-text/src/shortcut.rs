//! Quick readers for the commonest spellings.
//!
//! After a few values, a column's survey has seen what most of the others have to show. A [`Shortcut`] accepts only
//! such values, so that checking one and parsing it are a single step. Whatever it turns down takes the long way.

use crate::column::boolean;
use crate::dates::{self, MICROSECONDS_PER_DAY};
use crate::numbers::{AMOUNT_DECIMALS, FLOAT_DIGITS, GROUP_DIGITS, PRINTED_FLOAT_DIGITS};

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
    /// The value of `text`, as [`ColumnParser::word`](crate::column::ColumnParser::word) gives it for the shortcut's
    /// own type.
    #[inline(always)]
    pub fn read(self, text: &str) -> Option<i64> {
        match self {
            Self::None | Self::Text => None,
            Self::Boolean => boolean(text).map(i64::from),
            Self::Integer { limit } => integer(text.as_bytes(), limit),
            Self::Float(shape) => Some(shape.read(text)?.to_bits() as i64),
            Self::Date => dates::iso_days(text.as_bytes().try_into().ok()?),
            Self::Timestamp { has_zone } => timestamp(text.as_bytes(), has_zone),
        }
    }
}

#[inline(always)]
fn split_minus(text: &[u8]) -> (bool, &[u8]) {
    let is_negative = text.first() == Some(&b'-');
    (is_negative, &text[usize::from(is_negative)..])
}

/// Appends the digits that `text` starts with to `number`, and gives the rest.
#[inline(always)]
fn take_digits<'a>(mut text: &'a [u8], number: &mut u64) -> &'a [u8] {
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        *number = number
            .wrapping_mul(10)
            .wrapping_add(u64::from(digit - b'0'));
        text = rest;
    }
    text
}

#[inline(always)]
fn integer(text: &[u8], limit: u64) -> Option<i64> {
    let (is_negative, digits) = split_minus(text);
    let mut size = 0;
    let rest = take_digits(digits, &mut size);
    let is_code = digits.len() > 1 && digits[0] == b'0';
    if !rest.is_empty() || is_code || !(1..=WORD_DIGITS).contains(&digits.len()) || size > limit {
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
    fn read(self, text: &str) -> Option<f64> {
        let (is_negative, unsigned) = split_minus(text.as_bytes());
        let mut digits = 0;
        let rest = take_digits(unsigned, &mut digits);
        let whole = unsigned.len() - rest.len();
        if whole == 0 || (whole > 1 && unsigned[0] == b'0') {
            return None;
        }
        let mut decimals = 0;
        if let [mark, fraction @ ..] = rest {
            decimals = fraction.len();
            let is_fraction = *mark == self.mark && take_digits(fraction, &mut digits).is_empty();
            if !is_fraction || !(1..=self.most_decimals).contains(&decimals) {
                return None;
            }
            if self.is_two_way
                && (decimals != GROUP_DIGITS || whole > GROUP_DIGITS || unsigned[0] == b'0')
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
                && !text.ends_with('0');
            if !is_printed_float {
                return None;
            }
            if digits > LARGEST_EXACT_FLOAT {
                return text.parse().ok();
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
        zone = take_digits(decimals, &mut microseconds);
        let count = decimals.len() - zone.len();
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
