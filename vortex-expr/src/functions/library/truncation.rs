//! `date_trunc`. Its result is a timestamp in microseconds, in the zone of its argument.

use vortex_array::TimeUnit;

use super::fields::Part;
use crate::calendar::{CivilDate, iso_year, iso_year_start, since_monday};
use crate::functions::base::argument::Argument;
use crate::functions::base::clock::Clock;
use crate::functions::base::signature::{Resolution, Signature};
use crate::functions::base::types::{SqlType, finer, ticks_in};
use crate::functions::base::whole::{Divisor, Whole};

const UNIT: TimeUnit = TimeUnit::Microsecond;

pub fn date_trunc(arguments: &[Argument]) -> Resolution {
    let (own_unit, zone) = match arguments[1].own_type()? {
        SqlType::Timestamp(unit, zone) => (unit, zone),
        SqlType::Date(_) => (UNIT, None),
        _ if arguments[1].is_untyped() => (UNIT, None),
        _ => return Ok(None),
    };
    let clock = Clock::of(UNIT, zone.as_deref())?;
    let result = SqlType::Timestamp(UNIT, zone.clone());
    let part = match Part::named_by(&arguments[0])? {
        Some(Part::Epoch) => Part::Second,
        Some(part) => part,
        None => return Signature::null(arguments, result).map(Some),
    };
    let signature = match part.dial() {
        Some(dial) => {
            let source = Clock::of(finer(own_unit, UNIT), zone.as_deref())?;
            let parameter = SqlType::Timestamp(source.unit, zone);
            let step = Divisor::new(dial.step / UNIT.nanoseconds());
            within_day([parameter, result], [source, clock], step)
        }
        None => to_days(result, clock, part),
    };
    Ok(Some(signature.reading([1])))
}

fn within_day(
    [parameter, result]: [SqlType; 2],
    [source, clock]: [Clock; 2],
    step: Divisor<i64>,
) -> Signature {
    const HOUR: i64 = 3_600_000_000;
    let microsecond = Divisor::new(ticks_in(UNIT, source.unit));
    Signature::new([parameter], result, move |operands| {
        let mut instants = operands.values::<i64>(0);
        if microsecond.value() > 1 {
            instants = operands.map(&instants, move |ticks| Some(microsecond.floor(ticks)))?;
        }
        let truncated = if clock.is_utc() {
            operands.map(&instants, move |instant| {
                instant.minus(step.modulo(instant))
            })?
        } else {
            operands.each(|row| {
                let local = clock.local(instants[row])?;
                let excess = step.modulo(local);
                // As in DuckDB, an hour is looked up on the clock again, and shorter parts keep their offset.
                if step.value() == HOUR {
                    return clock.instant(local.minus(excess)?);
                }
                instants[row].minus(excess)
            })?
        };
        operands.finish(truncated)
    })
    .with_monotonicity(source.monotonicity())
}

fn to_days(result: SqlType, clock: Clock, part: Part) -> Signature {
    #[inline(always)]
    fn first_of_years(days: i32, span: i32) -> i64 {
        CivilDate::first_of(CivilDate::of(days).year / span * span, 1).days()
    }
    match part {
        Part::Millennium => from_first_day(result, clock, |days| first_of_years(days, 1000)),
        Part::Century => from_first_day(result, clock, |days| first_of_years(days, 100)),
        Part::Decade => from_first_day(result, clock, |days| first_of_years(days, 10)),
        Part::Year => from_first_day(result, clock, |days| first_of_years(days, 1)),
        Part::IsoYear => from_first_day(result, clock, |days| iso_year_start(iso_year(days))),
        Part::Quarter => from_first_day(result, clock, |days| {
            let date = CivilDate::of(days);
            CivilDate::first_of(date.year, (date.month - 1) / 3 * 3 + 1).days()
        }),
        Part::Month => from_first_day(result, clock, |days| {
            i64::from(days) - i64::from(CivilDate::of(days).day - 1)
        }),
        Part::Week => from_first_day(result, clock, |days| {
            i64::from(days) - since_monday(days.into())
        }),
        _ => from_first_day(result, clock, i64::from),
    }
}

/// The midnight that begins the day which `first_day` gives for the argument's date.
fn from_first_day(
    result: SqlType,
    clock: Clock,
    first_day: impl Fn(i32) -> i64 + Copy + Send + Sync + 'static,
) -> Signature {
    let day = ticks_in(TimeUnit::Day, UNIT);
    // A test of the days vectorises, and a checked product would not.
    let most_days = i64::MAX / day;
    Signature::new([SqlType::DATE], result, move |operands| {
        let mut midnights = operands.map(&operands.values::<i32>(0), move |days| {
            let first = first_day(days);
            (first.abs() <= most_days).then_some(first.wrapping_mul(day))
        })?;
        if !clock.is_utc() {
            midnights = operands.each(|row| clock.instant(midnights[row]))?;
        }
        operands.finish(midnights)
    })
    .increasing()
}
