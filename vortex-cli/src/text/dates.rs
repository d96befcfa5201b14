//! How dates and times are spelled.

use arrow_cast::parse::string_to_time_nanoseconds;
use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, FixedOffset, NaiveDate};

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
const ISO: &str = "%Y-%m-%d";

pub const SECOND: i64 = 1_000_000_000;
pub const DAY: i64 = 86_400 * SECOND;

/// A date, perhaps with a time and a zone.
pub struct Moment {
    /// Since 1970: in UTC if `has_zone`, else on the local clock.
    pub nanoseconds: i128,
    pub has_time: bool,
    pub has_zone: bool,
}

/// Reads a date in `format`. A time and a zone may follow, whether or not the format has them.
pub fn moment(text: &str, format: &str) -> Option<Moment> {
    let (date, mut time, mut offset, rest) = match iso_date(text) {
        Some(date) if format == ISO => (date, None, None, &text[10..]),
        _ => {
            let mut parsed = Parsed::new();
            let rest = parse_and_remainder(&mut parsed, text, StrftimeItems::new(format)).ok()?;
            // `%Y` takes a year of any length, which would make a date of the version 1.2.3.
            if parsed.year().is_some_and(|year| year < 1000) {
                return None;
            }
            let time = match parsed.hour_mod_12() {
                Some(_) => Some(
                    (parsed.to_naive_time().ok()? - chrono::NaiveTime::MIN).num_nanoseconds()?,
                ),
                None => None,
            };
            (parsed.to_naive_date().ok()?, time, parsed.offset(), rest)
        }
    };
    if !rest.is_empty() {
        let rest = rest.strip_prefix(['T', ' ']).filter(|_| time.is_none())?;
        let zone_start = rest
            .bytes()
            .position(|byte| matches!(byte, b'Z' | b'U' | b'+' | b'-'));
        let (clock, zone) = rest.split_at(zone_start.unwrap_or(rest.len()));
        time = Some(time_of_day(clock.trim_ascii_end())?);
        offset = match zone {
            "" => None,
            "Z" | "UTC" => Some(0),
            _ => Some(zone_offset(zone)?),
        };
    }
    let days = i128::from(date.num_days_from_ce() - NaiveDate::default().num_days_from_ce());
    let within_day = time.unwrap_or(0) - i64::from(offset.unwrap_or(0)) * SECOND;
    let nanoseconds = days * i128::from(DAY) + i128::from(within_day);
    Some(Moment {
        nanoseconds,
        has_time: time.is_some(),
        has_zone: offset.is_some(),
    })
}

/// Nanoseconds since midnight.
pub fn time_of_day(text: &str) -> Option<i64> {
    // Arrow would drop digits beyond the nanosecond, and carry a leap second over.
    let decimals = text
        .bytes()
        .skip_while(|&byte| byte != b'.')
        .skip(1)
        .take_while(u8::is_ascii_digit)
        .count();
    let leap_second = text.as_bytes().windows(3).any(|part| part == b":60");
    if decimals > 9 || leap_second {
        None
    } else {
        string_to_time_nanoseconds(text).ok()
    }
}

/// The commonest spelling, without the cost of interpreting a format.
fn iso_date(text: &str) -> Option<NaiveDate> {
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |sum, &digit| {
            Some(sum * 10 + char::from(digit).to_digit(10)?)
        })
    };
    let date = text
        .as_bytes()
        .get(..10)
        .filter(|date| date[4] == b'-' && date[7] == b'-')?;
    NaiveDate::from_ymd_opt(
        number(&date[..4])? as i32,
        number(&date[5..7])?,
        number(&date[8..])?,
    )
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
