//! Taking in a column's values, each of which strikes out the readings that it doesn't fit.

use std::sync::Arc;

use arrow_schema::TimeUnit;

use crate::blocks::Origin;
use crate::column::{Cell, boolean, is_missing};
use crate::dates;
use crate::error::excerpt;
use crate::numbers::{self, DecimalMark, Demands};
use crate::options::ReadOptions;
use crate::shortcut::{FloatShape, LARGEST_EXACT_FLOAT, Shortcut};

/// A set of readings, with a bit for each.
pub type Readings = u32;
pub(super) const BOOLEAN: Readings = 1;
pub(super) const POINT: Readings = 1 << 1;
pub(super) const COMMA: Readings = 1 << 2;
pub(super) const TIME: Readings = 1 << 3;
/// One reading for each date format follows.
const FIRST_DATE: u32 = 4;
pub(super) const DATES: Readings = ((1 << dates::FORMATS.len()) - 1) << FIRST_DATE;
pub(super) const NUMBER: Readings = POINT | COMMA;
pub const TEMPORAL: Readings = TIME | DATES;
/// What JSON writes without quotes.
pub const LITERAL: Readings = BOOLEAN | POINT;
pub const ANY: Readings = BOOLEAN | NUMBER | TEMPORAL;

/// With more values than this that fit no reading, a column is plainly text, and is not looked at further.
pub(super) const FEW_STRAYS: usize = 3;

/// The exact decimals of the least float take a little over a thousand digits.
const LONGEST_TYPED_VALUE: usize = 2000;

/// A value for a message to show.
#[derive(Clone)]
pub(super) struct Example {
    /// `None` if the table has only one.
    input: Option<Arc<str>>,
    line: usize,
    pub(super) text: String,
}

impl Example {
    fn keep_first(example: &mut Option<Self>, text: &str, line: usize) {
        example.get_or_insert_with(|| Self {
            input: None,
            line,
            text: text.into(),
        });
    }

    pub(super) fn describe(&self, column: &str) -> String {
        let line = self.line;
        let value = format!("line {line}, column {column:?}: {}", excerpt(&self.text));
        match &self.input {
            Some(input) => format!("{input}: {value}"),
            None => value,
        }
    }
}

/// What a column's values have shown so far.
#[derive(Clone, Default)]
pub struct Survey {
    struck_out: Readings,
    /// Whether strays do not end it. A column whose type is given is read as that type whatever they are.
    is_tireless: bool,
    /// The number of values that fit a reading that was open.
    pub(super) fitting: usize,
    pub(super) first_fitting: Option<Example>,
    /// The number of those that did not.
    pub(super) strays: usize,
    pub(super) first_stray: Option<Example>,
    /// The first value that is another number under each decimal mark, such as 1,234.
    pub(super) two_way_number: Option<Example>,
    /// Some number has plain spaces within it, as telephone numbers do too.
    pub(super) has_spaced_number: bool,
    /// What the numbers ask of their type, under each decimal mark.
    pub(super) with_point: Demands,
    pub(super) with_comma: Demands,
    pub(super) times: TimeDemands,
}

/// What dates and times ask of their type.
#[derive(Clone, Copy, Default)]
pub(super) struct TimeDemands {
    /// Some date has a time of day.
    pub(super) time: bool,
    /// Some have a time zone.
    pub(super) zoned: bool,
    /// Some have none.
    pub(super) local: bool,
    pub(super) needs_nanoseconds: bool,
    /// Some lie outside the years that nanoseconds reach in 64 bits.
    pub(super) beyond_nanoseconds: bool,
}

impl TimeDemands {
    pub(super) fn unit(self) -> TimeUnit {
        if self.needs_nanoseconds {
            TimeUnit::Nanosecond
        } else {
            TimeUnit::Microsecond
        }
    }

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
    readings_of(text) != 0
}

/// The readings that `text` alone has.
pub fn readings_of(text: &str) -> Readings {
    let options = ReadOptions::default();
    let fitting = |readings| Survey::default().try_readings(text.trim_ascii(), readings, &options);
    // No number is a date as well, and dates take far longer to try.
    match fitting(NUMBER) {
        0 => fitting(ANY & !NUMBER),
        number => number,
    }
}

pub(super) fn reading(mark: DecimalMark) -> Readings {
    match mark {
        DecimalMark::Point => POINT,
        DecimalMark::Comma => COMMA,
    }
}

/// The date formats among `readings`. The user's own comes first, and replaces all but ISO 8601.
pub(super) fn date_formats(
    readings: Readings,
    options: &ReadOptions,
) -> impl Iterator<Item = (Readings, &str)> {
    let own = options.date_format.as_deref();
    let usual = if own.is_some() {
        &dates::FORMATS[..1]
    } else {
        &dates::FORMATS[..]
    };
    let formats = own.into_iter().chain(usual.iter().copied());
    let all_readings = (FIRST_DATE..).map(|bit| 1 << bit);
    all_readings
        .zip(formats)
        .filter(move |(reading, _)| readings & reading != 0)
}

impl Survey {
    /// The readings that every fitting value has allowed.
    pub fn open(&self) -> Readings {
        ANY & !self.struck_out
    }

    pub fn never_give_up(&mut self) {
        self.is_tireless = true;
    }

    fn has_given_up(&self) -> bool {
        self.strays > FEW_STRAYS && !self.is_tireless
    }

    /// The first value that is another number under each decimal mark, for a message.
    pub fn two_way_number(&self, name: &str) -> Option<String> {
        Some(self.two_way_number.as_ref()?.describe(name))
    }

    pub(super) fn demands(&self, mark: DecimalMark) -> Demands {
        match mark {
            DecimalMark::Point => self.with_point,
            DecimalMark::Comma => self.with_comma,
        }
    }

    /// Takes in a value that may have the readings `allowed`.
    pub fn observe(&mut self, cell: Cell, allowed: Readings, options: &ReadOptions) {
        let text = cell.text.trim_ascii();
        if self.has_given_up() || is_missing(text) {
            return;
        }
        let fits = self.try_readings(text, self.open() & allowed, options);
        if fits == 0 {
            self.strays += 1;
            Example::keep_first(&mut self.first_stray, text, cell.line);
            return;
        }
        self.struck_out |= !fits;
        self.fitting += 1;
        self.has_spaced_number |= fits & NUMBER != 0 && text.contains(' ');
        Example::keep_first(&mut self.first_fitting, text, cell.line);
        if fits & NUMBER == NUMBER && text.bytes().any(|byte| byte == b'.' || byte == b',') {
            Example::keep_first(&mut self.two_way_number, text, cell.line);
        }
    }

    /// Takes in values that [`Self::shortcut`] has accepted.
    #[inline]
    pub fn count_fitting(&mut self, count: usize) {
        self.fitting += count;
    }

    /// The values that would change nothing here but the count.
    pub fn shortcut(&self, options: &ReadOptions) -> Shortcut {
        let open = self.open();
        if self.has_given_up() {
            Shortcut::Text
        } else if open == BOOLEAN {
            Shortcut::Boolean
        } else if open & !NUMBER == 0 {
            self.number_shortcut()
        } else if date_formats(open, options).any(|iso| iso == (open, dates::ISO)) {
            match self.times {
                TimeDemands { time: false, .. } => Shortcut::Date,
                TimeDemands { zoned, .. } => Shortcut::Timestamp { has_zone: zoned },
            }
        } else {
            Shortcut::None
        }
    }

    fn number_shortcut(&self) -> Shortcut {
        let mark = match self.open() {
            COMMA => DecimalMark::Comma,
            _ => DecimalMark::Point,
        };
        let demands = self.demands(mark);
        if demands.fraction || demands.float_only {
            return Shortcut::Float(FloatShape {
                mark: mark.byte(),
                most_decimals: demands.scale,
                is_two_way: self.open() == NUMBER,
            });
        }
        // A longer integer than any so far, or the first that a float would change, has something new to show.
        let digits = demands.whole_digits.max(numbers::FLOAT_DIGITS);
        let mut limit = 10u64.saturating_pow(digits as u32) - 1;
        if !demands.beyond_float {
            limit = limit.min(LARGEST_EXACT_FLOAT);
        }
        Shortcut::Integer {
            limit: limit.min(i64::MAX as u64),
        }
    }

    /// Says which input the values came from.
    pub fn locate(&mut self, origin: &Origin) {
        let examples = [
            &mut self.first_fitting,
            &mut self.first_stray,
            &mut self.two_way_number,
        ];
        for example in examples.into_iter().flatten() {
            example.input.clone_from(&origin.name);
        }
    }

    /// Those of `readings` that `text` fits. Notes what it demands under each.
    fn try_readings(&mut self, text: &str, readings: Readings, options: &ReadOptions) -> Readings {
        let mut fits = 0;
        if text.len() > LONGEST_TYPED_VALUE {
            return fits;
        }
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
        if readings & BOOLEAN != 0 && boolean(text.as_bytes()).is_some() {
            fits |= BOOLEAN;
        }
        // 12:30 may as well be a score or a duration, so a time alone needs its seconds.
        if readings & TIME != 0
            && text.matches(':').count() == 2
            && let Some(nanoseconds) = dates::time_of_day(text)
        {
            self.times.needs_nanoseconds |= nanoseconds % dates::MICROSECOND != 0;
            fits |= TIME;
        }
        if readings & DATES == 0 || !text.bytes().any(|byte| byte.is_ascii_digit()) {
            return fits;
        }
        for (reading, format) in date_formats(readings, options) {
            if let Some(moment) = dates::moment(text, format) {
                self.times.merge(TimeDemands {
                    time: moment.has_time,
                    zoned: moment.has_zone,
                    local: !moment.has_zone,
                    needs_nanoseconds: moment.nanoseconds % i128::from(dates::MICROSECOND) != 0,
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
            // The later values agree among themselves, but not with the earlier ones.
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
        self.has_spaced_number |= later.has_spaced_number;
        self.with_point.merge(later.with_point);
        self.with_comma.merge(later.with_comma);
        self.times.merge(later.times);
    }
}
