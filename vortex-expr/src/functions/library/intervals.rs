//! Arithmetic on dates, times and intervals. As in DuckDB, results count microseconds, unless a side has nanoseconds.

use std::sync::Arc;

use vortex_array::TimeUnit;
use vortex_buffer::{Result, error};

use super::arithmetic::{Operator, divide_rows, monotonicity};
use crate::calendar::CivilDate;
use crate::functions::base::argument::Argument;
use crate::functions::base::clock::Clock;
use crate::functions::base::common_type::{Purpose, combine};
use crate::functions::base::operands::at;
use crate::functions::base::signature::{Monotonicity, Resolution, Signature};
use crate::functions::base::types::{SqlType, finer, ticks_in};
use crate::functions::base::whole::{Divisor, Whole};
use crate::literal::Literal;

/// The days that every month has.
const SHORTEST_MONTH: u32 = 28;

/// A written interval. Months and days are those of the calendar, and have no fixed length.
#[derive(Clone, Copy)]
struct CalendarInterval {
    months: i32,
    days: i32,
    nanoseconds: i128,
}

impl CalendarInterval {
    fn of(argument: &Argument, operator: Operator) -> Option<Self> {
        let mut literal = match argument {
            Argument::Literal(Literal::Text(text)) => Literal::parse_interval(text)?,
            Argument::Literal(literal) => literal.clone(),
            _ => return None,
        };
        if operator == Operator::Subtract {
            literal = literal.negated()?;
        }
        let interval = |months, days, nanoseconds| {
            Some(Self {
                months,
                days,
                nanoseconds,
            })
        };
        match literal {
            Literal::Duration(nanoseconds) => interval(0, 0, nanoseconds),
            Literal::Months(months) => interval(months.try_into().ok()?, 0, 0),
            Literal::Interval {
                months,
                days,
                nanoseconds,
            } => interval(months, days, nanoseconds),
            _ => None,
        }
    }

    /// The unit of a result, for a time in `unit`.
    fn unit_beside(self, unit: TimeUnit) -> TimeUnit {
        if self.nanoseconds % i128::from(TimeUnit::Microsecond.nanoseconds()) != 0 {
            return TimeUnit::Nanosecond;
        }
        working_unit(unit)
    }
}

fn working_unit(unit: TimeUnit) -> TimeUnit {
    finer(unit, TimeUnit::Microsecond)
}

pub fn add(arguments: &[Argument]) -> Resolution {
    let [left, right] = arguments else {
        return Ok(None);
    };
    if let Some(signature) = add_or_subtract(left, right, Operator::Add)? {
        return Ok(Some(signature));
    }
    Ok(add_or_subtract(right, left, Operator::Add)?.map(|signature| signature.reading([1, 0])))
}

pub fn subtract(arguments: &[Argument]) -> Resolution {
    match arguments {
        [left, right] => add_or_subtract(left, right, Operator::Subtract),
        _ => Ok(None),
    }
}

fn add_or_subtract(left: &Argument, right: &Argument, operator: Operator) -> Resolution {
    use SqlType::*;
    // An interval that mixes months and days has no type. On the left, it is tried again with the sides swapped.
    let Ok(left_type) = left.own_type() else {
        return Ok(None);
    };
    if let Some(interval) = CalendarInterval::of(right, operator) {
        match &left_type {
            Date(unit) => return shift_moment(&left_type, *unit, None, interval).map(Some),
            Timestamp(unit, zone) => {
                return shift_moment(&left_type, *unit, zone.clone(), interval).map(Some);
            }
            Time(unit) => return Ok(Some(shift_time(*unit, interval))),
            _ => {}
        }
    }
    let right_type = match (right.own_type()?, &left_type) {
        (Null, Date(_)) => SqlType::I32,
        (Null, Timestamp(..) | Time(_)) => Duration(TimeUnit::Microsecond),
        _ if right.is_untyped() => left_type.clone(),
        (right_type, _) => right_type,
    };
    let left_type = if left.is_untyped() && operator == Operator::Subtract {
        right_type.clone()
    } else {
        left_type
    };
    let Some(signature) = typed_sum(&left_type, &right_type, operator)? else {
        return Ok(None);
    };
    // Times of day wrap around, and months bring several days to one.
    if matches!(signature.result, Time(_)) || (right_type == Months && left_type != Months) {
        return Ok(Some(signature));
    }
    let monotonicity = monotonicity(&[left.clone(), right.clone()], &signature, operator)?;
    Ok(Some(signature.with_monotonicity(monotonicity)))
}

/// The sum or the difference of two sides that may both vary.
fn typed_sum(left: &SqlType, right: &SqlType, operator: Operator) -> Resolution {
    use SqlType::*;
    let subtracts = operator == Operator::Subtract;
    let sign = if subtracts { -1 } else { 1 };
    let ticks = |parameters: [&SqlType; 2], result: &SqlType| {
        if subtracts {
            Signature::binary(parameters, result, i64::minus)
        } else {
            Signature::binary(parameters, result, i64::plus)
        }
    };
    let date = &SqlType::DATE;
    Ok(Some(match (left, right) {
        (Date(_), Integer(_)) => {
            Signature::binary([date, &SqlType::I64], date, move |date: i32, days: i64| {
                i64::from(date).plus(days.times(sign)?)?.convert::<i32>()
            })
        }
        (Date(_), Date(_)) if subtracts => {
            let difference = |left: i32, right: i32| Some(i64::from(left) - i64::from(right));
            Signature::binary([date, date], &SqlType::I64, difference).never_failing()
        }
        (Date(_), Time(unit)) if !subtracts => {
            let timestamp = &Timestamp(working_unit(*unit), None);
            ticks([timestamp, &Time(working_unit(*unit))], timestamp)
        }
        (Date(_) | Timestamp(..), Date(_) | Timestamp(..)) if subtracts => {
            let Some(Timestamp(unit, zone)) = combine(left, right, Purpose::Result) else {
                return Ok(None);
            };
            let timestamp = &Timestamp(working_unit(unit), zone);
            ticks([timestamp, timestamp], &Duration(working_unit(unit)))
        }
        (Date(own_unit) | Timestamp(own_unit, _), Duration(unit)) => {
            let unit = working_unit(finer(*own_unit, *unit));
            let timestamp = &Timestamp(unit, zone_of(left));
            ticks([timestamp, &Duration(unit)], timestamp)
        }
        (Date(unit) | Timestamp(unit, _), Months) => {
            add_months(working_unit(*unit), zone_of(left), sign as i32)?
        }
        (Time(own_unit), Duration(unit)) => {
            let unit = working_unit(finer(*own_unit, *unit));
            let day = Divisor::new(ticks_in(TimeUnit::Day, unit));
            let around_the_clock = move |time: i64, length: i64| {
                Some(day.modulo(time.wrapping_add(sign * day.modulo(length))))
            };
            Signature::binary(
                [&Time(unit), &Duration(unit)],
                &Time(unit),
                around_the_clock,
            )
            .never_failing()
        }
        (Duration(left), Duration(right)) => {
            let duration = &Duration(finer(*left, *right));
            ticks([duration, duration], duration)
        }
        (Months, Months) if subtracts => Signature::binary([&Months; 2], &Months, i32::minus),
        (Months, Months) => Signature::binary([&Months; 2], &Months, i32::plus),
        _ => return Ok(None),
    }))
}

fn zone_of(moment: &SqlType) -> Option<Arc<str>> {
    match moment {
        SqlType::Timestamp(_, zone) => zone.clone(),
        _ => None,
    }
}

/// A time of day goes around the clock, so that days and months leave it as it is.
fn shift_time(own_unit: TimeUnit, interval: CalendarInterval) -> Signature {
    let unit = interval.unit_beside(own_unit);
    let day = Divisor::new(ticks_in(TimeUnit::Day, unit));
    let shift = interval
        .nanoseconds
        .rem_euclid(TimeUnit::Day.nanoseconds().into()) as i64
        / unit.nanoseconds();
    let time = &SqlType::Time(unit);
    Signature::unary(time, time, move |time: i64| {
        Some(day.modulo(time.wrapping_add(shift)))
    })
    .never_failing()
}

fn shift_moment(
    own: &SqlType,
    own_unit: TimeUnit,
    zone: Option<Arc<str>>,
    interval: CalendarInterval,
) -> Result<Signature> {
    let unit = interval.unit_beside(own_unit);
    let calendar = Calendar::of(unit, zone.as_deref())?;
    let has_zone = zone.is_some();
    let timestamp = SqlType::Timestamp(unit, zone);
    let CalendarInterval { months, days, .. } = interval;
    let too_long = || {
        error!(
            Invalid,
            "overflow: the interval is out of range for {timestamp}"
        )
    };
    let elapsed = interval.nanoseconds / i128::from(unit.nanoseconds());
    let whole_days = i128::from(days) * i128::from(calendar.day.value());

    if months == 0 && (days == 0 || calendar.clock.is_fixed()) {
        let shift: i64 = elapsed
            .saturating_add(whole_days)
            .convert()
            .ok_or_else(too_long)?;
        return Ok(
            Signature::unary(&timestamp, &timestamp, move |ticks: i64| ticks.plus(shift))
                .increasing(),
        );
    }

    let elapsed: i64 = elapsed.convert().ok_or_else(too_long)?;
    let whole_days: i64 = whole_days.convert().ok_or_else(too_long)?;
    let monotonicity = match own {
        SqlType::Date(_) => Monotonicity::INCREASING,
        _ if has_zone => Monotonicity::Unknown,
        _ => calendar.away_from_month_ends(),
    };
    // In a zone, DuckDB begins with the hours if any part goes back.
    let goes_back = months < 0 || days < 0 || elapsed < 0;
    let (before, after) = if has_zone && goes_back {
        (elapsed, 0)
    } else {
        (0, elapsed)
    };
    let signature = Signature::new([timestamp.clone()], timestamp, move |operands| {
        let instants = operands.values::<i64>(0);
        if !has_zone {
            // In separate passes, so that the calendar's vectorises.
            let day = calendar.day;
            let dates = operands.map(&instants, move |ticks| day.floor(ticks).convert::<i32>())?;
            let distances =
                operands.map(&dates, move |date| Some(days_in_next_months(date, months)))?;
            let shifted = operands.zip(&instants, &distances, move |ticks: i64, days: i64| {
                ticks
                    .plus(days.times(day.value())?)?
                    .plus(whole_days)?
                    .plus(after)
            })?;
            return operands.finish(shifted);
        }
        let shifted = operands.each(|row| {
            let instant = calendar.plus_months(instants[row].plus(before)?, months)?;
            calendar.plus_days(instant, whole_days)?.plus(after)
        })?;
        operands.finish(shifted)
    });
    Ok(signature.with_monotonicity(monotonicity))
}

/// A timestamp, and a duration that stands for days of the calendar.
pub fn shift_by_days(arguments: &[Argument], operator: Operator) -> Resolution {
    let SqlType::Timestamp(own_unit, zone) = arguments[0].own_type()? else {
        return Ok(None);
    };
    let SqlType::Duration(unit) = arguments[1].own_type()? else {
        return Ok(None);
    };
    let unit = working_unit(finer(own_unit, unit));
    let calendar = Calendar::of(unit, zone.as_deref())?;
    let timestamp = SqlType::Timestamp(unit, zone);
    let sign: i64 = if operator == Operator::Subtract {
        -1
    } else {
        1
    };
    let parameters = [timestamp.clone(), SqlType::Duration(unit)];
    Ok(Some(Signature::new(
        parameters,
        timestamp,
        move |operands| {
            let instants = operands.values::<i64>(0);
            let lengths = operands.values::<i64>(1);
            let shifted = operands.each(|row| {
                calendar.plus_days(at(&instants, row), at(&lengths, row).times(sign)?)
            })?;
            operands.finish(shifted)
        },
    )))
}

fn add_months(unit: TimeUnit, zone: Option<Arc<str>>, sign: i32) -> Result<Signature> {
    let calendar = Calendar::of(unit, zone.as_deref())?;
    let timestamp = SqlType::Timestamp(unit, zone);
    Ok(Signature::new(
        [timestamp.clone(), SqlType::Months],
        timestamp,
        move |operands| {
            let instants = operands.values::<i64>(0);
            let months = operands.values::<i32>(1);
            let shifted = operands.each(|row| {
                calendar.plus_months(at(&instants, row), at(&months, row).times(sign)?)
            })?;
            operands.finish(shifted)
        },
    ))
}

/// How many days a date moves when `months` are added to it.
#[inline(always)]
fn days_in_next_months(date: i32, months: i32) -> i64 {
    CivilDate::of(date).plus_months(months).days() - i64::from(date)
}

/// Moves timestamps by months and days, and keeps the time on the clock.
struct Calendar {
    clock: Clock,
    day: Divisor<i64>,
}

impl Calendar {
    fn of(unit: TimeUnit, zone: Option<&str>) -> Result<Self> {
        Ok(Self {
            clock: Clock::of(unit, zone)?,
            day: Divisor::new(ticks_in(TimeUnit::Day, unit)),
        })
    }

    #[inline]
    fn plus_months(&self, instant: i64, months: i32) -> Option<i64> {
        if months == 0 {
            return Some(instant);
        }
        let local = self.clock.local(instant)?;
        let days = days_in_next_months(self.day.floor(local).convert()?, months);
        self.clock
            .instant(local.plus(days.times(self.day.value())?)?)
    }

    /// Adds days of 24 hours, given in ticks, and then makes up for any change of the clocks on the way. Of a time
    /// that they show twice, that gives the one with the offset that the journey began with.
    #[inline]
    fn plus_days(&self, instant: i64, whole_days: i64) -> Option<i64> {
        let moved = instant.plus(whole_days)?;
        let change = self.clock.offset(instant) - self.clock.offset(moved);
        if change == 0 {
            return Some(moved);
        }
        let corrected = moved.plus(change % self.day.value())?;
        // If the correction crosses the change again, the clocks skip that time, and the later instant stands for it.
        if self.clock.offset(corrected) != self.clock.offset(moved) {
            return Some(corrected.max(moved));
        }
        Some(corrected)
    }

    /// The last days of a month may all come to one day, and their times then fall out of order.
    fn away_from_month_ends(&self) -> Monotonicity {
        let day = self.day;
        let is_early = move |ticks| CivilDate::of(day.floor(ticks) as i32).day < SHORTEST_MONTH;
        Monotonicity::within_integers(move |min, max| is_early(min) && is_early(max))
    }
}

/// An interval times an integer.
pub fn multiply(arguments: &[Argument]) -> Resolution {
    for [interval, factor] in [[0, 1], [1, 0]] {
        let own = &arguments[interval].own_type()?;
        let signature = match own {
            _ if !arguments[factor].is_integer() => continue,
            SqlType::Duration(_) => Signature::binary([own, &SqlType::I64], own, i64::times),
            SqlType::Months => Signature::binary([own, &SqlType::I32], own, i32::times),
            _ => continue,
        };
        return Ok(Some(signature.reading([interval, factor])));
    }
    Ok(None)
}

/// A duration divided by an integer, to the nearest tick.
pub fn divide(arguments: &[Argument]) -> Resolution {
    let duration = match arguments[0].own_type()? {
        SqlType::Duration(unit) if arguments[1].is_integer() => {
            SqlType::Duration(working_unit(unit))
        }
        _ => return Ok(None),
    };
    Ok(Some(Signature::new(
        [duration.clone(), SqlType::I64],
        duration,
        |operands| {
            divide_rows(operands, |ticks: i64, divisor: i64| {
                let [ticks, divisor] = [ticks, divisor].map(i128::from);
                ((2 * ticks + ticks.signum() * divisor.abs()) / (2 * divisor)).convert()
            })
        },
    )))
}
