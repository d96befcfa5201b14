//! The fields of dates, times and intervals: `year`, `hour`, `extract` and the like.
//!
//! The kernels take a date or a time of day. A timestamp gets there by its implicit cast, which knows its zone.

use vortex_array::TimeUnit;
use vortex_buffer::{Result, error};

use crate::calendar::{CivilDate, MONTHS_IN_YEAR, iso_year, iso_year_start, since_monday};
use crate::functions::base::argument::Argument;
use crate::functions::base::signature::{Monotonicity, Resolution, Signature};
use crate::functions::base::types::{SqlType, finer, ticks_in};
use crate::functions::base::whole::Divisor;
use crate::names::suggestion;
use crate::place::excerpt;

/// A part of a date or a time.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Millennium,
    Century,
    Decade,
    Year,
    IsoYear,
    Quarter,
    Month,
    Week,
    Day,
    /// From 0 for Sunday.
    DayOfWeek,
    /// From 1 for Monday.
    IsoDayOfWeek,
    DayOfYear,
    Hour,
    Minute,
    Second,
    /// Of the minute, as are microseconds.
    Millisecond,
    Microsecond,
    /// Seconds since 1970.
    Epoch,
}

#[rustfmt::skip]
const PART_NAMES: &[(Part, &[&str])] = &[
    (Part::Millennium, &["millennium", "millennia", "millenniums", "millenium", "mil"]),
    (Part::Century, &["century", "centuries", "cent"]),
    (Part::Decade, &["decade", "decades", "dec"]),
    (Part::Year, &["year", "years", "y", "yr", "yrs"]),
    (Part::IsoYear, &["isoyear"]),
    (Part::Quarter, &["quarter", "quarters"]),
    (Part::Month, &["month", "months", "mon", "mons"]),
    (Part::Week, &["week", "weeks", "w", "weekofyear"]),
    (Part::Day, &["day", "days", "d", "dayofmonth"]),
    (Part::DayOfWeek, &["dow", "dayofweek", "weekday"]),
    (Part::IsoDayOfWeek, &["isodow"]),
    (Part::DayOfYear, &["doy", "dayofyear"]),
    (Part::Hour, &["hour", "hours", "h", "hr", "hrs"]),
    (Part::Minute, &["minute", "minutes", "m", "min", "mins"]),
    (Part::Second, &["second", "seconds", "s", "sec", "secs"]),
    (Part::Millisecond, &["millisecond", "milliseconds", "ms", "msec", "msecs"]),
    (Part::Microsecond, &["microsecond", "microseconds", "us", "usec", "usecs"]),
    (Part::Epoch, &["epoch"]),
];

impl Part {
    /// The part that an argument names, unless it is null.
    pub fn named_by(argument: &Argument) -> Result<Option<Self>> {
        if argument.is_null() {
            return Ok(None);
        }
        let Some(name) = argument.text() else {
            return Err(error!(
                Invalid,
                "the part of a date must be constant text, such as 'month'"
            ));
        };
        let lowered = name.to_ascii_lowercase();
        for (part, names) in PART_NAMES {
            if names.contains(&lowered.as_str()) {
                return Ok(Some(*part));
            }
        }
        let suggestion = suggestion(name, PART_NAMES.iter().map(|(_, names)| names[0]));
        Err(error!(
            Invalid,
            "{:?} is no part of a date or a time{suggestion}",
            excerpt(name)
        ))
    }

    /// Its place on the clock, if it is shorter than a day.
    pub fn dial(self) -> Option<Dial> {
        const SECOND: i64 = 1_000_000_000;
        const MINUTE: i64 = 60 * SECOND;
        const HOUR: i64 = 60 * MINUTE;
        let dial = |step, turn| Some(Dial { step, turn });
        match self {
            Self::Hour => dial(HOUR, 24 * HOUR),
            Self::Minute => dial(MINUTE, HOUR),
            Self::Second => dial(SECOND, MINUTE),
            Self::Millisecond => dial(SECOND / 1000, MINUTE),
            Self::Microsecond => dial(SECOND / 1_000_000, MINUTE),
            _ => None,
        }
    }
}

/// A count that goes up after each `step`, and starts again after each `turn`. Both are in nanoseconds.
#[derive(Clone, Copy)]
pub struct Dial {
    pub step: i64,
    turn: i64,
}

pub fn extract(arguments: &[Argument]) -> Resolution {
    match Part::named_by(&arguments[0])? {
        Some(part) => Ok(field(&arguments[1..], part)?.map(|signature| signature.reading([1]))),
        None => Signature::null(arguments, SqlType::I64).map(Some),
    }
}

pub fn field(arguments: &[Argument], part: Part) -> Resolution {
    use SqlType::*;
    let own = match arguments[0].own_type()? {
        _ if arguments[0].is_untyped() => SqlType::TIMESTAMP,
        own => own,
    };
    let signature = match (&own, part.dial()) {
        _ if part == Part::Epoch => epoch(&own),
        (Date(_), Some(_)) => {
            Some(Signature::unary(&SqlType::DATE, &SqlType::I64, |_: i32| Some(0i64)).increasing())
        }
        (Date(_) | Timestamp(..), None) => of_date(part),
        (Timestamp(unit, _) | Time(unit), Some(dial)) => Some(on_dial(Time, *unit, dial)),
        (Duration(unit), Some(dial)) => Some(on_dial(Duration, *unit, dial)),
        (&Duration(unit), None) if part == Part::Day => {
            let day = Divisor::new(ticks_in(TimeUnit::Day, unit));
            Some(
                Signature::unary(&own, &SqlType::I64, move |ticks| Some(day.truncate(ticks)))
                    .increasing(),
            )
        }
        (Months, _) => of_months(part),
        _ => None,
    };
    Ok(signature.map(Signature::never_failing))
}

fn of_date(part: Part) -> Option<Signature> {
    fn reading(field: impl Fn(i32) -> i32 + Copy + Send + Sync + 'static) -> Signature {
        Signature::unary(&SqlType::DATE, &SqlType::I64, move |days| {
            Some(i64::from(field(days)))
        })
    }
    /// The field grows for as long as `period` stays the same.
    fn within(period: fn(i32) -> i64) -> Monotonicity {
        Monotonicity::within_integers(move |min, max| period(min as i32) == period(max as i32))
    }
    let year = |days| CivilDate::of(days).year;
    let within_year = || within(|days| CivilDate::of(days).year.into());
    Some(match part {
        Part::Millennium => reading(move |days| ordinal(year(days), 1000)).increasing(),
        Part::Century => reading(move |days| ordinal(year(days), 100)).increasing(),
        Part::Decade => reading(move |days| year(days) / 10).increasing(),
        Part::Year => reading(year).increasing(),
        Part::IsoYear => reading(iso_year).increasing(),
        Part::Quarter => reading(|days| CivilDate::of(days).month.div_ceil(3) as i32)
            .with_monotonicity(within_year()),
        Part::Month => {
            reading(|days| CivilDate::of(days).month as i32).with_monotonicity(within_year())
        }
        Part::Week => {
            reading(|days| ((i64::from(days) - iso_year_start(iso_year(days))) / 7 + 1) as i32)
                .with_monotonicity(within(|days| iso_year(days).into()))
        }
        Part::Day => {
            reading(|days| CivilDate::of(days).day as i32).with_monotonicity(within(|days| {
                i64::from(days) - i64::from(CivilDate::of(days).day)
            }))
        }
        Part::DayOfWeek => reading(|days| since_monday(i64::from(days) + 1) as i32),
        Part::IsoDayOfWeek => reading(|days| since_monday(days.into()) as i32 + 1),
        Part::DayOfYear => reading(move |days| {
            (i64::from(days) - CivilDate::first_of(year(days), 1).days()) as i32 + 1
        })
        .with_monotonicity(within_year()),
        _ => return None,
    })
}

/// Which century or millennium a year is in. The first begins with year 1, and the one before that is -1.
#[inline(always)]
fn ordinal(year: i32, span: i32) -> i32 {
    if year > 0 {
        (year - 1) / span + 1
    } else {
        year / span - 1
    }
}

/// A field of a time or a duration. Those of a negative duration are negative.
fn on_dial(of_unit: fn(TimeUnit) -> SqlType, own_unit: TimeUnit, dial: Dial) -> Signature {
    let unit = finer(own_unit, TimeUnit::Microsecond);
    let step = Divisor::new(dial.step / unit.nanoseconds());
    let turn = Divisor::new(dial.turn / unit.nanoseconds());
    let signature = Signature::unary(&of_unit(unit), &SqlType::I64, move |ticks: i64| {
        Some(step.truncate(turn.rest(ticks, turn.truncate(ticks))))
    });
    signature.with_monotonicity(Monotonicity::within_integers(move |min, max| {
        turn.truncate(min) == turn.truncate(max)
    }))
}

fn of_months(part: Part) -> Option<Signature> {
    let field: fn(i32) -> i32 = match part {
        Part::Year => |months| months / MONTHS_IN_YEAR,
        Part::Month => |months| months % MONTHS_IN_YEAR,
        _ => return None,
    };
    Some(Signature::unary(
        &SqlType::Months,
        &SqlType::I64,
        move |months| Some(i64::from(field(months))),
    ))
}

fn epoch(own: &SqlType) -> Option<Signature> {
    use SqlType::*;
    let (Date(unit) | Time(unit) | Timestamp(unit, _) | Duration(unit)) = *own else {
        return None;
    };
    // One of the two is 1, so that the result is rounded only once.
    let factor = ticks_in(unit, TimeUnit::Second).max(1) as f64;
    let divisor = ticks_in(TimeUnit::Second, unit).max(1) as f64;
    let signature = Signature::new([own.clone()], SqlType::F64, move |operands| {
        let ticks = operands.ticks(0)?;
        let seconds = operands.map(&ticks, move |ticks| Some(ticks as f64 * factor / divisor))?;
        operands.finish(seconds)
    });
    Some(signature.increasing())
}
