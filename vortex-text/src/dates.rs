//! How dates and times are spelled.

use std::ops::RangeInclusive;

use arrow_cast::parse::string_to_time_nanoseconds;
use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};
use chrono::{FixedOffset, NaiveDate, NaiveTime};

/// The spellings that are recognized unasked. A column must keep to one. `%A` and `%B` also take short names.
pub const FORMATS: [&str; 17] = [
    ISO,
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%m.%d.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%d/%B/%Y",
    "%d. %B %Y",
    "%Y-%B-%d",
    "%A, %d %B %Y",
    "%A, %B %d, %Y",
];
pub const ISO: &str = "%Y-%m-%d";
const ISO_BYTES: usize = "2024-01-31".len();
/// The years of which nanoseconds since 1970 reach every moment in 64 bits.
const NANOSECOND_YEARS: RangeInclusive<u32> = 1678..=2261;
/// `%Y` takes a year of any length, which would make a date of the version 1.2.3.
const EARLIEST_YEAR: i32 = 1000;
const NANOSECOND_DECIMALS: usize = 9;

// Spans of time, in nanoseconds.
pub const MICROSECOND: i64 = 1000;
pub const MILLISECOND: i64 = 1000 * MICROSECOND;
pub const SECOND: i64 = 1000 * MILLISECOND;
pub const DAY: i64 = 86_400 * SECOND;

pub const MICROSECONDS_PER_DAY: i64 = DAY / MICROSECOND;

/// A date, perhaps with a time and a zone.
pub struct Moment {
    /// Since 1970: in UTC if `has_zone`, else on the local clock.
    pub nanoseconds: i128,
    pub has_time: bool,
    pub has_zone: bool,
}

/// What has been read of a [`Moment`].
struct Parts<'a> {
    date: NaiveDate,
    /// Nanoseconds since midnight.
    time: Option<i64>,
    /// Seconds east of UTC.
    offset: Option<i32>,
    unread: &'a str,
}

/// Reads a date in `format`. A time and a zone may follow, whether or not the format has them.
pub fn moment(text: &str, format: &str) -> Option<Moment> {
    let mut parts = Parts::in_digits(text, format).or_else(|| Parts::in_format(text, format))?;
    if !parts.unread.is_empty() {
        parts.read_time_and_zone()?;
    }
    let days = parts.date.to_epoch_days();
    let within_day = parts.time.unwrap_or(0) - i64::from(parts.offset.unwrap_or(0)) * SECOND;
    Some(Moment {
        nanoseconds: i128::from(days) * i128::from(DAY) + i128::from(within_day),
        has_time: parts.time.is_some(),
        has_zone: parts.offset.is_some(),
    })
}

impl<'a> Parts<'a> {
    /// Reads the commonest formats, such as `%d/%m/%Y`, without the cost of interpreting them.
    fn in_digits(text: &'a str, format: &str) -> Option<Self> {
        let &[b'%', first, mark, b'%', second, second_mark, b'%', third] = format.as_bytes() else {
            return None;
        };
        let mut year = None;
        let mut month = None;
        let mut day = None;
        let mut unread = text;
        for (position, field) in [first, second, third].into_iter().enumerate() {
            if position > 0 {
                unread = unread.strip_prefix(char::from(mark))?;
            }
            let length = unread.bytes().take_while(u8::is_ascii_digit).count();
            let digits = &unread.as_bytes()[..length];
            match (field, length) {
                (b'Y', 4) => year = number(digits),
                (b'm', 1..=2) => month = number(digits),
                (b'd', 1..=2) => day = number(digits),
                _ => return None,
            }
            unread = &unread[length..];
        }
        let year = year? as i32;
        // Only ISO 8601 writes early years with leading zeros.
        let is_iso = format == ISO && text.len() - unread.len() == ISO_BYTES;
        if mark != second_mark || (year < EARLIEST_YEAR && !is_iso) {
            return None;
        }
        Some(Self {
            date: NaiveDate::from_ymd_opt(year, month?, day?)?,
            time: None,
            offset: None,
            unread,
        })
    }

    fn in_format(text: &'a str, format: &str) -> Option<Self> {
        let mut parsed = Parsed::new();
        let unread = parse_and_remainder(&mut parsed, text, StrftimeItems::new(format)).ok()?;
        if parsed.year().is_some_and(|year| year < EARLIEST_YEAR) {
            return None;
        }
        let mut time = None;
        if parsed.hour_mod_12().is_some() {
            let since_midnight = parsed.to_naive_time().ok()? - NaiveTime::MIN;
            time = Some(since_midnight.num_nanoseconds()?);
        }
        Some(Self {
            date: parsed.to_naive_date().ok()?,
            time,
            offset: parsed.offset(),
            unread,
        })
    }

    /// `None` if the rest of the text is anything else, or if the format had a time already.
    #[inline]
    fn read_time_and_zone(&mut self) -> Option<()> {
        if self.time.is_some() {
            return None;
        }
        let rest = self.unread.strip_prefix(',').unwrap_or(self.unread);
        let rest = rest.strip_prefix(['T', ' '])?.trim_ascii_start();
        let zone_start = rest
            .bytes()
            .position(|byte| matches!(byte, b'Z' | b'U' | b'G' | b'+' | b'-'));
        let (clock, zone) = rest.split_at(zone_start.unwrap_or(rest.len()));
        self.time = Some(time_of_day(clock.trim_ascii_end())?);
        self.offset = match zone {
            "" => None,
            "Z" | "UTC" | "GMT" => Some(0),
            _ => Some(zone_offset(zone)?),
        };
        Some(())
    }
}

/// Nanoseconds since midnight.
pub fn time_of_day(text: &str) -> Option<i64> {
    arrow_time(text).or_else(|| arrow_time(&respelled_time(text)?))
}

/// Spells `10:30:00,5` and `10:30PM` as Arrow takes them. Recent systems put a narrow space before `PM`.
fn respelled_time(text: &str) -> Option<String> {
    if !text.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let clock = text.trim_end_matches(char::is_alphabetic);
    let half_of_day = &text[clock.len()..];
    let respelled = format!("{} {half_of_day}", clock.trim_end().replace(',', "."));
    Some(respelled.trim_end().into())
}

fn arrow_time(text: &str) -> Option<i64> {
    // Arrow would drop digits beyond the nanosecond, and carry a leap second over.
    let after_point = text.bytes().skip_while(|&byte| byte != b'.').skip(1);
    let decimals = after_point.take_while(u8::is_ascii_digit).count();
    let is_leap_second = text.as_bytes().windows(3).any(|part| part == b":60");
    if decimals > NANOSECOND_DECIMALS || is_leap_second {
        return None;
    }
    string_to_time_nanoseconds(text).ok()
}

/// Days since 1970, from a date like `2024-01-31` in a year that any timestamp reaches.
#[inline]
pub fn iso_days(date: &[u8; ISO_BYTES]) -> Option<i64> {
    let year = number(&date[..4])?;
    if date[4] != b'-' || date[7] != b'-' || !NANOSECOND_YEARS.contains(&year) {
        return None;
    }
    let date = NaiveDate::from_ymd_opt(year as i32, number(&date[5..7])?, number(&date[8..])?)?;
    Some(date.to_epoch_days().into())
}

/// Whether `text` starts like `1/31/24` or `31-Jan-24`, which leave the century open.
pub fn has_short_year(text: &str) -> bool {
    let fits = |format| match NaiveDate::parse_and_remainder(text, format) {
        Ok((_, rest)) => rest.is_empty() || rest.starts_with(' '),
        Err(_) => false,
    };
    // Two digits in each place set a date with points apart from a version.
    let is_padded = text.find(' ').unwrap_or(text.len()) == "31.01.24".len();
    ["%d/%m/%y", "%m/%d/%y", "%d-%b-%y"].into_iter().any(fits) || (is_padded && fits("%d.%m.%y"))
}

#[inline]
pub fn number(digits: &[u8]) -> Option<u32> {
    let mut number = 0;
    for &digit in digits {
        number = number * 10 + char::from(digit).to_digit(10)?;
    }
    Some(number)
}

/// Seconds east of UTC, from +01, +0100 or +01:00.
fn zone_offset(zone: &str) -> Option<i32> {
    let offset: FixedOffset = match zone.len() {
        3 => format!("{zone}:00").parse().ok()?,
        5 => zone.parse().ok()?,
        6 if zone.contains(':') => zone.parse().ok()?,
        _ => return None,
    };
    Some(offset.local_minus_utc())
}
