//! Spells dates and times in ISO 8601.
//!
//! Each function gives `None` for a year that does not have four digits, or a time outside the day. Those are left to
//! Arrow, which spells or refuses them.

use arrow_array::timezone::Tz;
use arrow_schema::ArrowError;
use chrono::{DateTime, Datelike, NaiveDate, Offset, TimeZone};

use super::digits::{eight_digits, push_padded};

const SECONDS_PER_DAY: i64 = 86_400;
const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;
/// 1970-01-01, where 0001-01-01 is day 1.
const EPOCH_DAY: i64 = 719_163;

/// The zone that timestamps are shown in.
#[derive(Clone, Copy)]
pub enum Zone {
    /// A time on the wall, in no zone.
    None,
    Utc,
    Other(Tz),
}

impl Zone {
    pub fn parse(name: Option<&str>) -> Result<Self, ArrowError> {
        Ok(match name {
            None => Self::None,
            Some("UTC" | "+00:00") => Self::Utc,
            Some(name) => Self::Other(name.parse()?),
        })
    }

    /// How far its clocks are ahead of UTC at a moment. Old local times had odd seconds, which ISO 8601 cannot spell.
    #[inline]
    fn offset_minutes(self, seconds: i64) -> Option<i64> {
        let Self::Other(zone) = self else {
            return Some(0);
        };
        let moment = DateTime::from_timestamp(seconds, 0)?.naive_utc();
        let offset = zone.offset_from_utc_datetime(&moment).fix();
        Some((f64::from(offset.local_minus_utc()) / 60.0).round() as i64)
    }
}

/// Appends the date that is `days` after 1970-01-01.
#[inline]
pub fn push_date(days: i64, out: &mut Vec<u8>) -> Option<()> {
    let date = NaiveDate::from_num_days_from_ce_opt((days + EPOCH_DAY).try_into().ok()?)?;
    if !(0..=9999).contains(&date.year()) {
        return None;
    }
    let packed = date.year() as u32 * 10_000 + date.month() * 100 + date.day();
    let [y1, y2, y3, y4, m1, m2, d1, d2] = eight_digits(packed);
    out.extend_from_slice(&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]);
    Some(())
}

/// Appends the time that is `ticks` after midnight.
#[inline]
pub fn push_time<const TICKS_PER_SECOND: i64>(ticks: i64, out: &mut Vec<u8>) -> Option<()> {
    if !(0..SECONDS_PER_DAY * TICKS_PER_SECOND).contains(&ticks) {
        return None;
    }
    push_clock(ticks / TICKS_PER_SECOND, out);
    push_fraction::<TICKS_PER_SECOND>(ticks % TICKS_PER_SECOND, out);
    Some(())
}

/// Appends the moment that is `ticks` after the start of 1970.
#[inline]
pub fn push_timestamp<const TICKS_PER_SECOND: i64>(
    ticks: i64,
    zone: Zone,
    out: &mut Vec<u8>,
) -> Option<()> {
    let seconds = ticks.div_euclid(TICKS_PER_SECOND);
    let offset_minutes = zone.offset_minutes(seconds)?;
    let local_seconds = seconds + 60 * offset_minutes;
    push_date(local_seconds.div_euclid(SECONDS_PER_DAY), out)?;
    out.push(b'T');
    push_clock(local_seconds.rem_euclid(SECONDS_PER_DAY), out);
    push_fraction::<TICKS_PER_SECOND>(ticks.rem_euclid(TICKS_PER_SECOND), out);
    if !matches!(zone, Zone::None) {
        push_offset(offset_minutes, out);
    }
    Some(())
}

#[inline]
fn push_clock(second_of_day: i64, out: &mut Vec<u8>) {
    let seconds = second_of_day as u32;
    let packed = seconds / 3600 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60;
    let [_, _, h1, h2, m1, m2, s1, s2] = eight_digits(packed);
    out.extend_from_slice(&[h1, h2, b':', m1, m2, b':', s1, s2]);
}

/// Appends as many groups of three decimals as a part of a second needs.
#[inline]
fn push_fraction<const TICKS_PER_SECOND: i64>(ticks: i64, out: &mut Vec<u8>) {
    if ticks == 0 {
        return;
    }
    let nanoseconds = (ticks * (NANOSECONDS_PER_SECOND / TICKS_PER_SECOND)) as u64;
    out.push(b'.');
    if nanoseconds.is_multiple_of(1_000_000) {
        push_padded(nanoseconds / 1_000_000, 3, out);
        return;
    }
    push_padded(nanoseconds / 1000, 6, out);
    if !nanoseconds.is_multiple_of(1000) {
        push_padded(nanoseconds % 1000, 3, out);
    }
}

#[inline]
fn push_offset(minutes: i64, out: &mut Vec<u8>) {
    if minutes == 0 {
        out.push(b'Z');
        return;
    }
    out.push(if minutes < 0 { b'-' } else { b'+' });
    push_padded(minutes.unsigned_abs() / 60, 2, out);
    out.push(b':');
    push_padded(minutes.unsigned_abs() % 60, 2, out);
}
