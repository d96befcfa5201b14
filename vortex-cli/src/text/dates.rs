//! How dates and times are spelled.

use arrow_cast::parse::string_to_time_nanoseconds;
use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, FixedOffset, NaiveDate, NaiveTime};

/// The spellings that are recognized unasked. A column must keep to one. `%B` also takes short month names.
pub const FORMATS: [&str; 12] = [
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
];
pub const ISO: &str = "%Y-%m-%d";
const ISO_BYTES: usize = "2024-01-31".len();
/// `%Y` takes a year of any length, which would make a date of the version 1.2.3.
const EARLIEST_YEAR: i32 = 1000;
const NANOSECOND_DECIMALS: usize = 9;

// Spans of time, in nanoseconds.
pub const MICROSECOND: i64 = 1000;
pub const MILLISECOND: i64 = 1000 * MICROSECOND;
pub const SECOND: i64 = 1000 * MILLISECOND;
pub const DAY: i64 = 86_400 * SECOND;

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
    let mut parts = match iso_date(text) {
        Some(date) if format == ISO => Parts {
            date,
            time: None,
            offset: None,
            unread: &text[ISO_BYTES..],
        },
        _ => Parts::in_format(text, format)?,
    };
    if !parts.unread.is_empty() {
        parts.read_time_and_zone()?;
    }
    let epoch = NaiveDate::default();
    let days = parts.date.num_days_from_ce() - epoch.num_days_from_ce();
    let within_day = parts.time.unwrap_or(0) - i64::from(parts.offset.unwrap_or(0)) * SECOND;
    Some(Moment {
        nanoseconds: i128::from(days) * i128::from(DAY) + i128::from(within_day),
        has_time: parts.time.is_some(),
        has_zone: parts.offset.is_some(),
    })
}

impl<'a> Parts<'a> {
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
        let rest = self.unread.strip_prefix(['T', ' '])?;
        let zone_start = rest
            .bytes()
            .position(|byte| matches!(byte, b'Z' | b'U' | b'+' | b'-'));
        let (clock, zone) = rest.split_at(zone_start.unwrap_or(rest.len()));
        self.time = Some(time_of_day(clock.trim_ascii_end())?);
        self.offset = match zone {
            "" => None,
            "Z" | "UTC" => Some(0),
            _ => Some(zone_offset(zone)?),
        };
        Some(())
    }
}

/// Nanoseconds since midnight.
pub fn time_of_day(text: &str) -> Option<i64> {
    // Arrow would drop digits beyond the nanosecond, and carry a leap second over.
    let after_point = text.bytes().skip_while(|&byte| byte != b'.').skip(1);
    let decimals = after_point.take_while(u8::is_ascii_digit).count();
    let is_leap_second = text.as_bytes().windows(3).any(|part| part == b":60");
    if decimals > NANOSECOND_DECIMALS || is_leap_second {
        return None;
    }
    string_to_time_nanoseconds(text).ok()
}

/// The commonest spelling, without the cost of interpreting a format.
fn iso_date(text: &str) -> Option<NaiveDate> {
    let date = text.as_bytes().get(..ISO_BYTES)?;
    if date[4] != b'-' || date[7] != b'-' {
        return None;
    }
    let year = number(&date[..4])?;
    let month = number(&date[5..7])?;
    let day = number(&date[8..])?;
    NaiveDate::from_ymd_opt(year as i32, month, day)
}

#[inline]
fn number(digits: &[u8]) -> Option<u32> {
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
