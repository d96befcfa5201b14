//! Dates and times as text, in the spellings that DuckDB reads and writes.

use std::fmt::Write;

use crate::calendar::{CivilDate, SECONDS_IN_DAY};
use crate::zone::Zone;

pub const NANOSECONDS_IN_SECOND: i64 = 1_000_000_000;
pub const NANOSECONDS_IN_DAY: i64 = SECONDS_IN_DAY * NANOSECONDS_IN_SECOND;
const FRACTION_DIGITS: usize = 9;
/// The last day that 32 bits count is in the year 5,881,580.
const MOST_YEAR_DIGITS: usize = 7;

/// A date, perhaps with a time, and then perhaps with a zone.
pub struct WrittenMoment {
    pub day: i32,
    /// Nanoseconds since midnight, up to and including the next.
    pub time: Option<i64>,
    pub zone: Option<Zone>,
}

impl WrittenMoment {
    pub fn parse(text: &str) -> Option<Self> {
        let mut cursor = Cursor(trim_spaces(text));
        let mut moment = Self {
            day: cursor.date()?,
            time: None,
            zone: None,
        };
        if cursor.0.is_empty() {
            return Some(moment);
        }
        if !cursor.skip("T") && !cursor.skip(" ") {
            return None;
        }
        cursor.0 = trim_spaces(cursor.0);
        moment.time = Some(cursor.time()?);
        if !cursor.0.is_empty() {
            moment.zone = Some(cursor.zone()?);
        }
        Some(moment)
    }

    /// Nanoseconds since 1970 on the clock, whatever its zone.
    pub fn on_the_clock(&self) -> i128 {
        i128::from(self.day) * i128::from(NANOSECONDS_IN_DAY) + i128::from(self.time.unwrap_or(0))
    }

    /// Nanoseconds since 1970 when the clocks of `zone` show this.
    pub fn instant_in(&self, zone: &Zone) -> Option<i128> {
        let second = i128::from(NANOSECONDS_IN_SECOND);
        let local = self.on_the_clock();
        let offset = zone.offset_at_local(local.div_euclid(second).try_into().ok()?);
        Some(local - i128::from(offset) * second)
    }
}

/// The nanoseconds since midnight of a time, or of the time in a timestamp. A zone makes no difference.
pub fn parse_time(text: &str) -> Option<i64> {
    let mut cursor = Cursor(trim_spaces(text));
    match cursor.time() {
        Some(time) if cursor.0.is_empty() || cursor.zone().is_some() => {
            (time < NANOSECONDS_IN_DAY).then_some(time)
        }
        _ => Some(WrittenMoment::parse(text)?.time.unwrap_or(0) % NANOSECONDS_IN_DAY),
    }
}

/// Without the white space of ASCII at either end.
pub fn trim_spaces(text: &str) -> &str {
    text.trim_matches(|character| matches!(character, ' ' | '\t'..='\r'))
}

/// The text that is still to be read.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn skip(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.0.strip_prefix(prefix) else {
            return false;
        };
        self.0 = rest;
        true
    }

    fn expect(&mut self, prefix: &str) -> Option<()> {
        self.skip(prefix).then_some(())
    }

    fn digits(&mut self, most: usize) -> &'a str {
        let leading = self.0.bytes().take(most).take_while(u8::is_ascii_digit);
        let (digits, rest) = self.0.split_at(leading.count());
        self.0 = rest;
        digits
    }

    fn number(&mut self, most_digits: usize) -> Option<u32> {
        self.digits(most_digits).parse().ok()
    }

    fn date(&mut self) -> Option<i32> {
        let is_negative = self.skip("-");
        // ISO 8601 puts a plus before a year of more than four digits.
        if !is_negative {
            self.skip("+");
        }
        let mut year = self.number(MOST_YEAR_DIGITS)? as i32;
        let separator = ["-", "/", " ", "\\"]
            .into_iter()
            .find(|separator| self.skip(separator))?;
        let month = self.number(2)?;
        self.expect(separator)?;
        let day = self.number(2)?;
        if is_negative {
            year = -year;
        } else if year > 0 && self.skip(" (BC)") {
            year = 1 - year;
        }
        let date = CivilDate { year, month, day };
        if !(1..=12).contains(&month) || !(1..=date.days_in_month()).contains(&day) {
            return None;
        }
        date.days().try_into().ok()
    }

    fn time(&mut self) -> Option<i64> {
        let hour = self.number(2)?;
        self.expect(":")?;
        let minute = self.number(2)?;
        let mut second = 0;
        let mut nanoseconds = 0;
        if self.skip(":") {
            second = self.number(2)?;
            if self.skip(".") {
                let digits = self.digits(FRACTION_DIGITS);
                let missing = (FRACTION_DIGITS - digits.len()) as u32;
                nanoseconds = digits.parse().unwrap_or(0) * 10i64.pow(missing);
                // What is finer than a nanosecond is cut off.
                self.digits(usize::MAX);
            }
        }
        let seconds = i64::from((hour * 60 + minute) * 60 + second);
        let time = seconds * NANOSECONDS_IN_SECOND + nanoseconds;
        (minute < 60 && second < 60 && time <= NANOSECONDS_IN_DAY).then_some(time)
    }

    /// Reads all the rest: `Z`, an offset such as `+02` or `-03:30`, or a space and a name.
    fn zone(&mut self) -> Option<Zone> {
        if self.0 == "Z" || self.skip(" ") {
            return Zone::parse(self.0);
        }
        let is_behind = self.skip("-");
        if !is_behind {
            self.expect("+")?;
        }
        let mut seconds = 0;
        for part_seconds in [3600, 60, 1] {
            let digits = self.digits(2);
            if digits.len() < 2 {
                return None;
            }
            seconds += digits.parse::<i32>().ok()? * part_seconds;
            if self.0.is_empty() {
                return Some(Zone::Fixed(if is_behind { -seconds } else { seconds }));
            }
            self.skip(":");
        }
        None
    }
}

/// Writes two digits, without the cost of `write!`.
fn write_pair(out: &mut String, number: u32) {
    out.push(char::from(b'0' + (number / 10) as u8));
    out.push(char::from(b'0' + (number % 10) as u8));
}

pub fn write_date(out: &mut String, days: i32) {
    let date = CivilDate::of(days);
    let is_before_christ = date.year < 1;
    let year = if is_before_christ {
        1 - date.year
    } else {
        date.year
    } as u32;
    if year >= 10_000 {
        out.push_str(itoa::Buffer::new().format(year / 10_000));
    }
    write_pair(out, year / 100 % 100);
    write_pair(out, year % 100);
    out.push('-');
    write_pair(out, date.month);
    out.push('-');
    write_pair(out, date.day);
    if is_before_christ {
        out.push_str(" (BC)");
    }
}

/// Writes `HH:MM:SS` and as much of a fraction as there is. The time is less than a day.
pub fn write_time(out: &mut String, nanoseconds: i64) {
    let seconds = (nanoseconds / NANOSECONDS_IN_SECOND) as u32;
    write_pair(out, seconds / 3600);
    out.push(':');
    write_pair(out, seconds / 60 % 60);
    out.push(':');
    write_pair(out, seconds % 60);
    let fraction = nanoseconds % NANOSECONDS_IN_SECOND;
    if fraction != 0 {
        write!(out, ".{fraction:09}").expect("a string takes all text");
        out.truncate(out.trim_end_matches('0').len());
    }
}

/// Writes `+HH`, with minutes and seconds where there are any.
pub fn write_offset(out: &mut String, offset: i64) {
    out.push(if offset < 0 { '-' } else { '+' });
    let seconds = offset.unsigned_abs() as u32;
    write_pair(out, seconds / 3600);
    if !seconds.is_multiple_of(3600) {
        out.push(':');
        write_pair(out, seconds / 60 % 60);
    }
    if !seconds.is_multiple_of(60) {
        out.push(':');
        write_pair(out, seconds % 60);
    }
}
