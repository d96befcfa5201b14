//! Casts among dates, times, timestamps and durations. A timestamp's date and time are those of its own zone.

use std::sync::Arc;

use arrow_buffer::ScalarBuffer;
use vortex_array::{TimeUnit, is_utc};
use vortex_buffer::Result;

use crate::functions::base::clock::Clock;
use crate::functions::base::signature::{Monotonicity, Signature};
use crate::functions::base::types::{SqlType, ticks_in};
use crate::functions::base::whole::{Divisor, Whole};

pub fn conversion(from: &SqlType, to: &SqlType) -> Result<Option<Signature>> {
    use SqlType::*;
    Ok(Some(match (from, to) {
        (Timestamp(unit, zone), Date(_)) => to_date(from, Clock::of(*unit, zone.as_deref())?),
        (Date(unit @ TimeUnit::Millisecond), Date(_)) => to_date(from, Clock::of(*unit, None)?),
        (Timestamp(unit, zone), Time(target)) => {
            to_time(from, Clock::of(*unit, zone.as_deref())?, *target)
        }
        (Timestamp(unit, Some(zone)), Timestamp(target, None)) => {
            let local = Timestamp(*unit, None);
            let shown = to_local(from, &local, Clock::of(*unit, Some(zone))?);
            shown.then(change_unit(&local, to, [*unit, *target]))
        }
        (Date(source) | Timestamp(source, None), Timestamp(target, Some(zone)))
            if !is_utc(zone) =>
        {
            let local = Timestamp(*target, None);
            change_unit(from, &local, [*source, *target]).then(read_in_zone(*target, zone)?)
        }
        (Date(source), Date(target) | Timestamp(target, _))
        | (Timestamp(source, _), Timestamp(target, _))
        | (Time(source), Time(target))
        | (Duration(source), Duration(target)) => change_unit(from, to, [*source, *target]),
        _ => return Ok(None),
    }))
}

/// Halves go away from zero, but a time of day stays within its day.
fn change_unit(from: &SqlType, to: &SqlType, [source, target]: [TimeUnit; 2]) -> Signature {
    if source == target {
        return Signature::relabel(from, to);
    }
    let is_time = matches!(to, SqlType::Time(_));
    let greatest = if is_time {
        ticks_in(TimeUnit::Day, target) - 1
    } else {
        i64::MAX
    };
    let factor = ticks_in(source, target);
    Signature::new([from.clone()], to.clone(), move |operands| {
        let ticks = operands.ticks(0)?;
        let changed = if factor > 0 {
            operands.map(&ticks, move |ticks| ticks.times(factor))?
        } else {
            let divisor = Divisor::new(ticks_in(target, source));
            operands.map(&ticks, move |ticks| {
                Some(divisor.round(ticks).min(greatest))
            })?
        };
        operands.finish_ticks(changed)
    })
    .never_failing_if(factor == 0 && !is_time)
    .increasing()
}

fn to_date(from: &SqlType, clock: Clock) -> Signature {
    let monotonicity = clock.monotonicity();
    let day = Divisor::new(ticks_in(TimeUnit::Day, clock.unit));
    // Any count of microseconds is within 32 bits of days.
    let is_safe = clock.unit.nanoseconds() <= TimeUnit::Microsecond.nanoseconds();
    Signature::new([from.clone()], SqlType::DATE, move |operands| {
        let ticks = operands.values::<i64>(0);
        let days: ScalarBuffer<i32> = if clock.is_utc() {
            operands.map(&ticks, move |ticks| day.floor(ticks).convert())?
        } else {
            operands.each(|row| clock.read(ticks[row]).day.convert())?
        };
        operands.finish(days)
    })
    .never_failing_if(is_safe)
    .with_monotonicity(monotonicity)
}

/// What is finer than the unit is cut off, so that the time stays on its date.
fn to_time(from: &SqlType, clock: Clock, target: TimeUnit) -> Signature {
    let source_tick = clock.unit.nanoseconds();
    let target_tick = Divisor::new(target.nanoseconds());
    let day = Divisor::new(ticks_in(TimeUnit::Day, clock.unit));
    let bounds_clock = clock.clone();
    let within_a_day = Monotonicity::within_integers(move |min, max| {
        bounds_clock.read(min).day == bounds_clock.read(max).day && bounds_clock.is_steady(min)
    });
    Signature::new([from.clone()], SqlType::Time(target), move |operands| {
        let ticks = operands.values::<i64>(0);
        let mut times = if clock.is_utc() {
            operands.map(&ticks, move |ticks| Some(day.modulo(ticks)))?
        } else {
            operands.each(|row| Some(clock.read(ticks[row]).since_midnight))?
        };
        if target != clock.unit {
            times = operands.map(&times, move |time| {
                Some(target_tick.floor(time * source_tick))
            })?;
        }
        operands.finish_ticks(times)
    })
    .never_failing()
    .with_monotonicity(within_a_day)
}

fn to_local(from: &SqlType, to: &SqlType, clock: Clock) -> Signature {
    let monotonicity = clock.monotonicity();
    Signature::new([from.clone()], to.clone(), move |operands| {
        let ticks = operands.values::<i64>(0);
        let local = operands.each(|row| clock.local(ticks[row]))?;
        operands.finish(local)
    })
    .with_monotonicity(monotonicity)
}

/// From what the clocks of `zone` show to the instant.
fn read_in_zone(unit: TimeUnit, zone: &Arc<str>) -> Result<Signature> {
    let clock = Clock::of(unit, Some(zone))?;
    let to = SqlType::Timestamp(unit, Some(zone.clone()));
    Ok(Signature::new(
        [SqlType::Timestamp(unit, None)],
        to,
        move |operands| {
            let local = operands.values::<i64>(0);
            let instants = operands.each(|row| clock.instant(local[row]))?;
            operands.finish(instants)
        },
    ))
}
