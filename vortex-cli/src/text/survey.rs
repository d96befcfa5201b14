//! Finds a column's type from all of its values.
//!
//! A column starts with every reading open: boolean, number with either decimal mark, time, date in each format. Each
//! value strikes out those it doesn't fit. If none is left, the column is text. If two are left that disagree, the user
//! must choose.

use anyhow::{Result, bail};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, TimeUnit};

use super::column::{Cell, Plan, boolean, is_missing};
use super::numbers::{self, DecimalMark, Demands};
use super::{TextOptions, dates, excerpt};
use crate::report::note;

/// A set of readings.
pub type Readings = u32;
const BOOLEAN: Readings = 1;
const POINT: Readings = 1 << 1;
const COMMA: Readings = 1 << 2;
const TIME: Readings = 1 << 3;
/// One reading for each date format follows.
const FIRST_DATE: u32 = 4;
const DATES: Readings = ((1 << dates::FORMATS.len()) - 1) << FIRST_DATE;
const NUMBER: Readings = POINT | COMMA;
pub const TEMPORAL: Readings = TIME | DATES;
pub const LITERAL: Readings = BOOLEAN | POINT;
pub const ANY: Readings = BOOLEAN | NUMBER | TEMPORAL;

/// With more values than this that fit no reading, a column is plainly text, and is not looked at further.
const FEW_STRAYS: usize = 3;

#[derive(Clone)]
struct Example {
    line: usize,
    text: String,
}

impl Example {
    fn keep_first(example: &mut Option<Self>, text: &str, line: usize) {
        example.get_or_insert_with(|| Self {
            line,
            text: text.into(),
        });
    }

    fn describe(&self, column: &str) -> String {
        format!(
            "line {}, column {column:?}: {}",
            self.line,
            excerpt(&self.text)
        )
    }
}

/// What a column's values have shown so far.
#[derive(Clone, Default)]
pub struct Survey {
    struck_out: Readings,
    fitting: usize,
    first_fitting: Option<Example>,
    strays: usize,
    first_stray: Option<Example>,
    /// The first value that is another number under each decimal mark, such as 1,234.
    two_way_number: Option<Example>,
    has_small_integer: bool,
    with_point: Demands,
    with_comma: Demands,
    clock: Clock,
}

/// What dates and times ask of their type.
#[derive(Clone, Copy, Default)]
struct Clock {
    time: bool,
    zoned: bool,
    local: bool,
    needs_nanoseconds: bool,
    beyond_nanoseconds: bool,
}

impl Clock {
    fn merge(&mut self, other: Self) {
        self.time |= other.time;
        self.zoned |= other.zoned;
        self.local |= other.local;
        self.needs_nanoseconds |= other.needs_nanoseconds;
        self.beyond_nanoseconds |= other.beyond_nanoseconds;
    }
}

/// Whether `text` alone would be read as something other than text.
pub fn looks_typed(text: &str) -> bool {
    Survey::default().try_readings(text.trim_ascii(), ANY, &TextOptions::default()) != 0
}

/// The decimal mark of a file: the one that some column proves, if none proves the other.
pub fn decimal_mark(columns: &[Survey]) -> Option<DecimalMark> {
    let proven = |mark| {
        let mut numeric = columns.iter().filter(|column| column.strays == 0);
        numeric.any(|column| column.open() == reading(mark) && column.demands(mark).fraction)
    };
    match (proven(DecimalMark::Point), proven(DecimalMark::Comma)) {
        (true, false) => Some(DecimalMark::Point),
        (false, true) => Some(DecimalMark::Comma),
        _ => None,
    }
}

fn reading(mark: DecimalMark) -> Readings {
    if mark == DecimalMark::Point {
        POINT
    } else {
        COMMA
    }
}

/// The date formats among `readings`. The user's own comes first, and replaces all but ISO 8601.
fn date_formats(
    readings: Readings,
    options: &TextOptions,
) -> impl Iterator<Item = (Readings, &str)> {
    let own = options.date_format.as_deref();
    let usual = if own.is_some() {
        &dates::FORMATS[..1]
    } else {
        &dates::FORMATS[..]
    };
    let formats = (FIRST_DATE..)
        .map(|bit| 1 << bit)
        .zip(own.into_iter().chain(usual.iter().copied()));
    formats.filter(move |(reading, _)| readings & reading != 0)
}

/// What the rest of the file says about its numbers.
#[derive(Clone, Copy, Default)]
pub struct Locale {
    pub proven_mark: Option<DecimalMark>,
    pub delimiter: Option<u8>,
}

impl Survey {
    fn open(&self) -> Readings {
        ANY & !self.struck_out
    }

    fn demands(&self, mark: DecimalMark) -> Demands {
        if mark == DecimalMark::Point {
            self.with_point
        } else {
            self.with_comma
        }
    }

    /// Takes in a value that may have the readings `allowed`.
    #[inline]
    pub fn observe(&mut self, cell: Cell, allowed: Readings, options: &TextOptions) {
        if self.strays > FEW_STRAYS {
            return;
        }
        // In a column of numbers, small integers after the first have nothing new to show.
        if self.has_small_integer && allowed & POINT != 0 && numbers::is_small_integer(cell.text) {
            self.fitting += 1;
        } else {
            self.examine(cell, allowed, options);
        }
    }

    fn examine(&mut self, cell: Cell, allowed: Readings, options: &TextOptions) {
        let text = cell.text.trim_ascii();
        if is_missing(text) || options.is_null(text) {
            return;
        }
        let fits = self.try_readings(text, self.open() & allowed, options);
        if fits == 0 {
            self.strays += 1;
            return Example::keep_first(&mut self.first_stray, text, cell.line);
        }
        self.struck_out |= !fits;
        self.fitting += 1;
        if fits & !NUMBER == 0 && numbers::is_small_integer(text) {
            self.has_small_integer = true;
        }
        Example::keep_first(&mut self.first_fitting, text, cell.line);
        if fits & NUMBER == NUMBER && text.bytes().any(|byte| byte == b'.' || byte == b',') {
            Example::keep_first(&mut self.two_way_number, text, cell.line);
        }
    }

    /// Those of `readings` that `text` fits. Notes what it demands under each.
    fn try_readings(&mut self, text: &str, readings: Readings, options: &TextOptions) -> Readings {
        let mut fits = 0;
        for (mark, demands) in [
            (DecimalMark::Point, &mut self.with_point),
            (DecimalMark::Comma, &mut self.with_comma),
        ] {
            if readings & reading(mark) != 0
                && options.decimal.is_none_or(|chosen| chosen == mark)
                && let Some(found) =
                    numbers::plain(text, mark).and_then(|plain| Demands::of(&plain))
            {
                demands.merge(found);
                fits |= reading(mark);
            }
        }
        if readings & BOOLEAN != 0 && boolean(text).is_some() {
            fits |= BOOLEAN;
        }
        // 12:30 may as well be a score or a duration, so a time alone needs its seconds.
        if readings & TIME != 0
            && text.matches(':').count() == 2
            && let Some(nanoseconds) = dates::time_of_day(text)
        {
            self.clock.needs_nanoseconds |= nanoseconds % 1000 != 0;
            fits |= TIME;
        }
        if readings & DATES == 0 {
            return fits;
        }
        for (reading, format) in date_formats(readings, options) {
            if let Some(moment) = dates::moment(text, format) {
                self.clock.merge(Clock {
                    time: moment.has_time,
                    zoned: moment.has_zone,
                    local: !moment.has_zone,
                    needs_nanoseconds: moment.nanoseconds % 1000 != 0,
                    beyond_nanoseconds: i64::try_from(moment.nanoseconds).is_err(),
                });
                fits |= reading;
            }
        }
        fits
    }

    /// Takes in the survey of the values that follow.
    pub fn merge(&mut self, later: Self) {
        if self.open() & later.open() == 0 {
            self.strays += later.fitting;
            self.first_stray = self.first_stray.take().or(later.first_fitting);
        } else {
            self.struck_out |= later.struck_out;
            self.fitting += later.fitting;
            self.first_fitting = self.first_fitting.take().or(later.first_fitting);
        }
        self.strays += later.strays;
        self.first_stray = self.first_stray.take().or(later.first_stray);
        self.two_way_number = self.two_way_number.take().or(later.two_way_number);
        self.with_point.merge(later.with_point);
        self.with_comma.merge(later.with_comma);
        self.clock.merge(later.clock);
    }

    /// Decides how the column is to be read.
    pub fn plan(&self, name: &str, locale: Locale, options: &TextOptions) -> Result<Plan> {
        let given = options.type_of(name);
        let mut plan = Plan::text(name);
        let first = self.first_fitting.as_ref();
        if let (None, Some(stray)) = (given, &self.first_stray) {
            if self.fitting > self.strays
                && (self.strays <= FEW_STRAYS || self.fitting > 100 * self.strays)
            {
                let stray = stray.describe(name);
                let advice = "see --null, --type, --ignore-line and --skip-rows";
                note(format_args!(
                    "{stray} is unlike the other values, so the column is text; {advice}"
                ));
            }
            return Ok(plan);
        }

        let mut formats = date_formats(self.open(), options).map(|(_, format)| format);
        let date_format = formats.next();
        plan.date_format = date_format
            .or(options.date_format.as_deref())
            .unwrap_or(dates::FORMATS[0])
            .into();
        if let (Some(first), Some(one), Some(other), None) =
            (first, date_format, formats.next(), &options.date_format)
            && given.is_none_or(DataType::is_temporal)
        {
            let value = first.describe(name);
            bail!(
                "{value} may have its day or its month first; use --date-format {one} or --date-format {other}"
            );
        }
        let mark = if given.is_none_or(DataType::is_numeric) {
            self.mark(name, locale, options)?
        } else {
            None
        };
        plan.mark = mark.unwrap_or(if self.open() == COMMA {
            DecimalMark::Comma
        } else {
            DecimalMark::Point
        });

        let unit = if self.clock.needs_nanoseconds {
            TimeUnit::Nanosecond
        } else {
            TimeUnit::Microsecond
        };
        let inferred = match (given, first) {
            (Some(given), _) => Ok(given.clone()),
            (_, None) => Ok(DataType::Utf8),
            _ if self.open() == BOOLEAN => Ok(DataType::Boolean),
            _ if self.open() == TIME => Ok(DataType::Time64(unit)),
            _ if date_format.is_some() => date_type(self.clock, unit),
            _ => mark
                .ok_or("may be a number or a list; see --decimal")
                .and_then(|mark| number_type(self.demands(mark))),
        };
        match (inferred, first) {
            (Ok(data_type), _) => plan.data_type = data_type,
            (Err(why), Some(first)) => note(format_args!(
                "{} and what follows stay text: {why}",
                first.describe(name)
            )),
            (Err(_), None) => {}
        }
        Ok(plan)
    }

    /// The column's decimal mark, or `None` if its values are more likely lists or addresses than numbers.
    fn mark(
        &self,
        name: &str,
        locale: Locale,
        options: &TextOptions,
    ) -> Result<Option<DecimalMark>> {
        let of_file = locale
            .proven_mark
            .filter(|&mark| mark == DecimalMark::Point || locale.delimiter != Some(b','));
        let only = |mark| (self.demands(mark).fraction || of_file == Some(mark)).then_some(mark);
        Ok(match (self.open() & NUMBER, &self.two_way_number) {
            _ if options.decimal.is_some() => options.decimal,
            (POINT, _) if locale.delimiter.is_none() => Some(DecimalMark::Point),
            (POINT, _) => only(DecimalMark::Point),
            (COMMA, _) => only(DecimalMark::Comma).filter(|_| locale.delimiter != Some(b',')),
            (NUMBER, Some(_)) if of_file.is_some() => of_file,
            // Only where semicolons part the cells is 1.234 likely to mean a thousand and more.
            (NUMBER, Some(value)) if self.with_comma.fraction || locale.delimiter == Some(b';') => {
                let value = value.describe(name);
                bail!(
                    "{value} may have decimals or thousands; use --decimal point or --decimal comma"
                )
            }
            _ => Some(DecimalMark::Point),
        })
    }
}

/// The plainest type that changes no number.
fn number_type(demands: Demands) -> Result<DataType, &'static str> {
    let whole = !demands.fraction && !demands.float_only;
    // Small integers are not measured one by one.
    let digits = demands.whole_digits.max(numbers::FLOAT_DIGITS) + demands.scale;
    Ok(match demands {
        _ if whole && !demands.beyond_integer => DataType::Int64,
        _ if !whole && !demands.beyond_float => DataType::Float64,
        Demands {
            float_only: false,
            scale,
            ..
        } if digits <= DECIMAL128_MAX_PRECISION.into() => {
            DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale as i8)
        }
        Demands {
            float_only: false,
            scale,
            ..
        } if digits <= DECIMAL256_MAX_PRECISION.into() => {
            DataType::Decimal256(DECIMAL256_MAX_PRECISION, scale as i8)
        }
        _ => return Err("no number type holds them all exactly; see --type"),
    })
}

fn date_type(clock: Clock, unit: TimeUnit) -> Result<DataType, &'static str> {
    match clock {
        Clock {
            zoned: true,
            local: true,
            ..
        } => Err("only some have a time zone"),
        Clock {
            needs_nanoseconds: true,
            beyond_nanoseconds: true,
            ..
        } => Err("no timestamp holds them all exactly"),
        Clock { time: false, .. } => Ok(DataType::Date32),
        _ => Ok(DataType::Timestamp(unit, clock.zoned.then(|| "UTC".into()))),
    }
}
