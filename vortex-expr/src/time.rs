//! Dates, times and intervals as text. Times are counted in nanoseconds, and an `i128` holds any stored one.

use arrow_buffer::i256;
use chrono::{DateTime, Datelike};

use crate::moment_text::WrittenMoment;
use crate::number::{parse_decimal, scaled};
use crate::zone::Zone;

const SECOND: i128 = 1_000_000_000;
const MINUTE: i128 = 60 * SECOND;
const HOUR: i128 = 60 * MINUTE;
pub(crate) const DAY: i128 = 24 * HOUR;

/// How much of a date or a timestamp is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grain {
    /// All that is stored.
    Tick,
    /// Only the day.
    Day,
}

/// A time since 1970 as text, if the year has four digits. Midnight is left out.
pub(crate) fn moment_text(since_1970: i128) -> Option<String> {
    let seconds = i64::try_from(since_1970.div_euclid(SECOND)).ok()?;
    let moment =
        DateTime::from_timestamp(seconds, since_1970.rem_euclid(SECOND) as u32)?.naive_utc();
    if !(0..=9999).contains(&moment.year()) {
        return None;
    }
    if since_1970 % DAY == 0 {
        return Some(moment.date().to_string());
    }
    Some(moment.to_string())
}

/// The time since 1970 of a date or a timestamp. Text that names no zone is read in `zone`, or else in UTC.
pub(crate) fn parse_moment(text: &str, zone: Option<&str>) -> Option<i128> {
    let moment = WrittenMoment::parse(text)?;
    match (&moment.zone, zone) {
        (Some(own), _) => moment.instant_in(own),
        (None, Some(name)) => moment.instant_in(&Zone::parse(name)?),
        (None, None) => Some(moment.on_the_clock()),
    }
}

/// A length of time, in the three units that do not convert into each other: months differ in length, and so do the
/// days of a zone with summer time. A part is there if it was written.
#[derive(Clone, Copy, Default)]
pub(crate) struct Interval {
    pub months: Option<i128>,
    pub days: Option<i128>,
    pub nanoseconds: Option<i128>,
}

/// What a word such as `week` stands for.
#[derive(Clone, Copy)]
enum Unit {
    Months(i128),
    Days(i128),
    Nanoseconds(i128),
}

impl Unit {
    fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "year" | "years" | "y" => Self::Months(12),
            "quarter" | "quarters" => Self::Months(3),
            "month" | "months" | "mon" | "mons" => Self::Months(1),
            "week" | "weeks" | "w" => Self::Days(7),
            "day" | "days" | "d" => Self::Days(1),
            "hour" | "hours" | "h" => Self::Nanoseconds(HOUR),
            "minute" | "minutes" | "min" | "mins" | "m" => Self::Nanoseconds(MINUTE),
            "second" | "seconds" | "sec" | "secs" | "s" => Self::Nanoseconds(SECOND),
            "millisecond" | "milliseconds" | "ms" => Self::Nanoseconds(1_000_000),
            "microsecond" | "microseconds" | "us" => Self::Nanoseconds(1_000),
            "nanosecond" | "nanoseconds" | "ns" => Self::Nanoseconds(1),
            _ => return None,
        })
    }
}

impl Interval {
    /// Reads amounts with their units, such as `1 hour 30 minutes`, which may end in a clock's `01:30:00`.
    pub fn parse(text: &str) -> Option<Self> {
        if text.trim().is_empty() {
            return None;
        }
        let mut words = text.split_whitespace();
        let mut total = Self::default();
        while let Some(word) = words.next() {
            if word.contains(':') {
                total.add_clock(word)?;
            } else if let Some(unit_start) = word.find(char::is_alphabetic) {
                let (amount, unit) = word.split_at(unit_start);
                total.add(amount, Unit::named(unit)?)?;
            } else {
                total.add(word, Unit::named(words.next()?)?)?;
            }
        }
        Some(total)
    }

    /// `HH:MM` or `HH:MM:SS.fff`, with any number of hours and perhaps a minus.
    fn add_clock(&mut self, text: &str) -> Option<()> {
        let (sign, digits) = match text.strip_prefix('-') {
            Some(digits) => (-1, digits),
            None => (1, text),
        };
        if digits.contains(['-', '+']) {
            return None;
        }
        for (amount, unit) in digits.splitn(3, ':').zip([HOUR, MINUTE, SECOND]) {
            self.add(amount, Unit::Nanoseconds(sign * unit))?;
        }
        Some(())
    }

    fn add(&mut self, amount: &str, unit: Unit) -> Option<()> {
        match unit {
            Unit::Months(months) => increase(&mut self.months, whole_product(amount, months)?),
            Unit::Nanoseconds(length) => {
                increase(&mut self.nanoseconds, whole_product(amount, length)?)
            }
            // A day and a half is a day and twelve hours.
            Unit::Days(days) => {
                let length = whole_product(amount, days * DAY)?;
                increase(&mut self.days, length / DAY)?;
                increase(&mut self.nanoseconds, length % DAY)
            }
        }
    }
}

fn increase(part: &mut Option<i128>, by: i128) -> Option<()> {
    *part = Some(part.unwrap_or(0).checked_add(by)?);
    Some(())
}

/// A decimal number times `factor`, if the product is whole.
fn whole_product(amount: &str, factor: i128) -> Option<i128> {
    let (digits, scale) = parse_decimal(amount)?;
    let product = digits.checked_mul(i256::from_i128(factor))?;
    let equal = scaled(product, -i64::from(scale));
    if equal.is_empty() {
        return None;
    }
    equal.start.to_i128()
}
