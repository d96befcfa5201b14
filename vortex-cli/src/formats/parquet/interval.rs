//! Parquet's INTERVAL: months, days and milliseconds, each an unsigned little-endian 32-bit number.

use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::builder::FixedSizeBinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{IntervalDayTimeType, IntervalMonthDayNanoType, IntervalYearMonthType};
use arrow_array::{ArrayRef, FixedSizeBinaryArray, IntervalMonthDayNanoArray};
use arrow_buffer::{IntervalDayTime, IntervalMonthDayNano};
use arrow_schema::{DataType, IntervalUnit};

pub const BYTES: i32 = 12;
const NANOS_PER_MILLI: i64 = 1_000_000;

/// Turns the stored bytes into intervals of `unit`, which must have room for every part that is not zero.
pub fn decode(stored: &FixedSizeBinaryArray, unit: IntervalUnit) -> Result<ArrayRef> {
    let intervals = IntervalMonthDayNanoArray::from_unary(stored, |bytes| {
        let (parts, _) = bytes.as_chunks::<4>();
        // Arrow's writer stores negative parts, and DuckDB too reads months and days as signed.
        let months = i32::from_le_bytes(parts[0]);
        let days = i32::from_le_bytes(parts[1]);
        let millis = u32::from_le_bytes(parts[2]);
        IntervalMonthDayNano::new(months, days, i64::from(millis) * NANOS_PER_MILLI)
    });
    let misfit = || anyhow::anyhow!("an interval does not fit the file's own type, {unit:?}");
    Ok(match unit {
        IntervalUnit::MonthDayNano => Arc::new(intervals),
        IntervalUnit::YearMonth => {
            Arc::new(intervals.try_unary::<_, IntervalYearMonthType, _>(|value| {
                if value.days != 0 || value.nanoseconds != 0 {
                    return Err(misfit());
                }
                Ok(value.months)
            })?)
        }
        IntervalUnit::DayTime => {
            Arc::new(intervals.try_unary::<_, IntervalDayTimeType, _>(|value| {
                if value.months != 0 {
                    return Err(misfit());
                }
                let millis = value.nanoseconds / NANOS_PER_MILLI;
                Ok(IntervalDayTime::new(value.days, millis as i32))
            })?)
        }
    })
}

/// Turns intervals of any unit into the stored bytes.
pub fn encode(intervals: &ArrayRef) -> Result<ArrayRef> {
    let intervals = arrow_cast::cast(intervals, &DataType::Interval(IntervalUnit::MonthDayNano))?;
    let intervals = intervals.as_primitive::<IntervalMonthDayNanoType>();
    let mut stored = FixedSizeBinaryBuilder::with_capacity(intervals.len(), BYTES);
    for interval in intervals {
        match interval {
            Some(interval) => stored.append_value(stored_parts(interval)?.as_flattened())?,
            None => stored.append_null(),
        }
    }
    Ok(Arc::new(stored.finish()))
}

fn stored_parts(interval: IntervalMonthDayNano) -> Result<[[u8; 4]; 3]> {
    let IntervalMonthDayNano {
        months,
        days,
        nanoseconds,
    } = interval;
    if months >= 0
        && days >= 0
        && nanoseconds % NANOS_PER_MILLI == 0
        && let Ok(millis) = u32::try_from(nanoseconds / NANOS_PER_MILLI)
    {
        return Ok([
            months.to_le_bytes(),
            days.to_le_bytes(),
            millis.to_le_bytes(),
        ]);
    }
    bail!(
        "the interval of {months} months, {days} days and {nanoseconds} ns is unsupported in Parquet, \
         which holds no negative part, and only whole milliseconds below 2^32"
    )
}
