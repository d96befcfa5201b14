//! Exact conversions among dates, times, timestamps, durations and intervals.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::timezone::Tz;
use arrow_array::types::{
    Int64Type, IntervalDayTimeType, IntervalMonthDayNanoType, IntervalYearMonthType,
};
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_buffer::{IntervalDayTime, IntervalMonthDayNano};
use arrow_schema::{DataType, IntervalUnit};
use chrono::{DateTime, Offset, TimeZone};
use vortex_buffer::{Result, ensure};

use super::rows::{cast_all, check_rows, map_rows, no_conversion, reinterpret};
use super::rule::Conform;
use crate::arrow::dtypes::unit_from_arrow;
use crate::dtype::{TimeUnit, is_utc};

/// What the ticks of a temporal type count. Only types that count the same convert.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Measure {
    /// Dates, and timestamps without a zone.
    LocalTime,
    /// Timestamps with a zone.
    Instant,
    TimeOfDay,
    Duration,
}

/// How a temporal type counts.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub measure: Measure,
    /// The nanoseconds in a tick.
    tick: i64,
}

impl Clock {
    pub fn of(data_type: &DataType) -> Option<Self> {
        let (measure, unit) = match *data_type {
            DataType::Date32 => (Measure::LocalTime, TimeUnit::Day),
            DataType::Date64 => (Measure::LocalTime, TimeUnit::Millisecond),
            DataType::Timestamp(unit, None) => (Measure::LocalTime, unit_from_arrow(unit)),
            DataType::Timestamp(unit, Some(_)) => (Measure::Instant, unit_from_arrow(unit)),
            DataType::Time32(unit) | DataType::Time64(unit) => {
                (Measure::TimeOfDay, unit_from_arrow(unit))
            }
            DataType::Duration(unit) => (Measure::Duration, unit_from_arrow(unit)),
            _ => return None,
        };
        let tick = unit.nanoseconds();
        Some(Self { measure, tick })
    }

    /// The ticks that make `nanoseconds`, if a whole number does.
    pub fn ticks_in(self, nanoseconds: i128) -> Option<i64> {
        let tick = i128::from(self.tick);
        if nanoseconds % tick != 0 {
            return None;
        }
        (nanoseconds / tick).try_into().ok()
    }
}

/// The integer type that holds the ticks of a temporal one.
fn tick_type(temporal: &DataType) -> DataType {
    if temporal.primitive_width() == Some(size_of::<i32>()) {
        DataType::Int32
    } else {
        DataType::Int64
    }
}

/// Values of any temporal type as another.
pub(super) fn convert(source: &dyn Array, to: &DataType, rule: Conform) -> Result<ArrayRef> {
    let from = source.data_type();
    let (Some(from_clock), Some(to_clock)) = (Clock::of(from), Clock::of(to)) else {
        return Err(no_conversion());
    };
    if from_clock.measure != to_clock.measure {
        let is_zoned = |clock: Clock| clock.measure == Measure::Instant;
        ensure!(
            is_zoned(from_clock) == is_zoned(to_clock),
            Invalid,
            "only one of them has a time zone"
        );
        return Err(no_conversion());
    }
    let ticks = arrow_cast::cast(&reinterpret(source, &tick_type(from))?, &DataType::Int64)?;
    let ticks = ticks.as_primitive::<Int64Type>();
    if let (DataType::Timestamp(_, Some(from_zone)), DataType::Timestamp(_, Some(to_zone))) =
        (from, to)
        && rule == Conform::Strict
    {
        check_local_times(source, ticks, from_clock, [from_zone, to_zone])?;
    }
    // Each unit is a whole number of the smaller ones.
    let converted = if from_clock.tick == to_clock.tick {
        ticks.clone()
    } else if from_clock.tick > to_clock.tick {
        let factor = from_clock.tick / to_clock.tick;
        map_rows(source, |row| ticks.value(row).checked_mul(factor))?
    } else {
        let divisor = to_clock.tick / from_clock.tick;
        map_rows(source, |row| {
            let ticks = ticks.value(row);
            (ticks % divisor == 0).then_some(ticks / divisor)
        })?
    };
    from_ticks(source, &converted, to)
}

/// `ticks`, which were made from `source`, as the temporal type `to`.
pub(super) fn from_ticks(
    source: &dyn Array,
    ticks: &Int64Array,
    to: &DataType,
) -> Result<ArrayRef> {
    if *to == DataType::Date64 {
        let day = TimeUnit::Day.nanoseconds() / TimeUnit::Millisecond.nanoseconds();
        check_rows(source, |row| ticks.value(row) % day == 0)?;
    }
    reinterpret(&cast_all(ticks, &tick_type(to))?, to)
}

/// Checks that each instant has the same local time in both zones, as it has if they are two spellings of one.
fn check_local_times(
    source: &dyn Array,
    ticks: &Int64Array,
    clock: Clock,
    zones: [&Arc<str>; 2],
) -> Result<()> {
    let [from, to] = zones.map(|zone| {
        if is_utc(zone) {
            "+00:00"
        } else {
            zone.as_ref()
        }
    });
    if from == to {
        return Ok(());
    }
    let from: Tz = from.parse()?;
    let to: Tz = to.parse()?;
    let ticks_per_second = TimeUnit::Second.nanoseconds() / clock.tick;
    let agree = check_rows(source, |row| {
        let seconds = ticks.value(row).div_euclid(ticks_per_second);
        DateTime::from_timestamp(seconds, 0).is_some_and(|instant| {
            let offset = |zone: &Tz| zone.offset_from_utc_datetime(&instant.naive_utc()).fix();
            offset(&from) == offset(&to)
        })
    });
    agree.map_err(|error| error.context("the time zones differ"))
}

/// Intervals of any unit in another. Months, days and the time of day never stand in for each other.
pub(super) fn convert_intervals(source: &dyn Array, to: IntervalUnit) -> Result<ArrayRef> {
    let full = arrow_cast::cast(source, &DataType::Interval(IntervalUnit::MonthDayNano))?;
    let intervals = full.as_primitive::<IntervalMonthDayNanoType>();
    Ok(match to {
        IntervalUnit::MonthDayNano => full,
        IntervalUnit::YearMonth => Arc::new(map_rows::<IntervalYearMonthType>(source, |row| {
            let interval = intervals.value(row);
            (interval.days == 0 && interval.nanoseconds == 0).then_some(interval.months)
        })?),
        IntervalUnit::DayTime => Arc::new(map_rows::<IntervalDayTimeType>(source, |row| {
            as_days_and_time(intervals.value(row))
        })?),
    })
}

fn as_days_and_time(interval: IntervalMonthDayNano) -> Option<IntervalDayTime> {
    let millisecond = TimeUnit::Millisecond.nanoseconds();
    if interval.months != 0 || interval.nanoseconds % millisecond != 0 {
        return None;
    }
    let milliseconds = (interval.nanoseconds / millisecond).try_into().ok()?;
    Some(IntervalDayTime::new(interval.days, milliseconds))
}
