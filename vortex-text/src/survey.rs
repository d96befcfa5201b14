//! Finds a column's type from all of its values.
//!
//! A column starts with every reading open: boolean, number with either decimal mark, time, date in each format. Each
//! value strikes out those it doesn't fit. If none is left, the column is text. If two are left that disagree, the user
//! must choose.

use std::sync::Arc;

use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, TimeUnit};

use crate::blocks::Origin;
use crate::column::{Cell, ColumnParser, boolean, is_missing};
use crate::dates;
use crate::error::{Notes, Result, bail, excerpt};
use crate::numbers::{self, DecimalMark, Demands};
use crate::options::ReadOptions;
use crate::shortcut::{FloatShape, LARGEST_EXACT_FLOAT, Shortcut};

/// A set of readings, with a bit for each.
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
/// What JSON writes without quotes.
pub const LITERAL: Readings = BOOLEAN | POINT;
pub const ANY: Readings = BOOLEAN | NUMBER | TEMPORAL;

/// With more values than this that fit no reading, a column is plainly text, and is not looked at further.
const FEW_STRAYS: usize = 3;
/// More strays than that still earn a note, if each has this many fitting values beside it.
const FITTING_PER_RARE_STRAY: usize = 100;

/// The exact decimals of the least float take a little over a thousand digits.
const LONGEST_TYPED_VALUE: usize = 2000;

/// A value for a message to show.
#[derive(Clone)]
struct Example {
    /// `None` if the table has only one.
    input: Option<Arc<str>>,
    line: usize,
    text: String,
}

impl Example {
    fn keep_first(example: &mut Option<Self>, text: &str, line: usize) {
        example.get_or_insert_with(|| Self {
            input: None,
            line,
            text: text.into(),
        });
    }

    fn describe(&self, column: &str) -> String {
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
    fitting: usize,
    first_fitting: Option<Example>,
    /// The number of those that did not.
    strays: usize,
    first_stray: Option<Example>,
    /// The first value that is another number under each decimal mark, such as 1,234.
    two_way_number: Option<Example>,
    /// Some number has plain spaces within it, as telephone numbers do too.
    has_spaced_number: bool,
    /// What the numbers ask of their type, under each decimal mark.
    with_point: Demands,
    with_comma: Demands,
    times: TimeDemands,
}

/// What dates and times ask of their type.
#[derive(Clone, Copy, Default)]
struct TimeDemands {
    /// Some date has a time of day.
    time: bool,
    /// Some have a time zone.
    zoned: bool,
    /// Some have none.
    local: bool,
    needs_nanoseconds: bool,
    /// Some lie outside the years that nanoseconds reach in 64 bits.
    beyond_nanoseconds: bool,
}

impl TimeDemands {
    fn unit(self) -> TimeUnit {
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

/// The decimal mark of a file: the one that some column proves, if none proves the other.
pub fn decimal_mark<'a>(columns: impl Iterator<Item = &'a Survey> + Clone) -> Option<DecimalMark> {
    let proven = |mark| columns.clone().any(|column| column.proves(mark));
    match (proven(DecimalMark::Point), proven(DecimalMark::Comma)) {
        (true, false) => Some(DecimalMark::Point),
        (false, true) => Some(DecimalMark::Comma),
        _ => None,
    }
}

fn reading(mark: DecimalMark) -> Readings {
    match mark {
        DecimalMark::Point => POINT,
        DecimalMark::Comma => COMMA,
    }
}

/// The date formats among `readings`. The user's own comes first, and replaces all but ISO 8601.
fn date_formats(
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

/// What the rest of the file says about its numbers.
#[derive(Clone, Copy, Default)]
pub struct Locale {
    /// See [`decimal_mark`].
    pub proven_mark: Option<DecimalMark>,
    /// `None` in JSON.
    pub delimiter: Option<u8>,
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

    fn demands(&self, mark: DecimalMark) -> Demands {
        match mark {
            DecimalMark::Point => self.with_point,
            DecimalMark::Comma => self.with_comma,
        }
    }

    /// Whether the column is all numbers that only `mark` can read, and some have decimals.
    fn proves(&self, mark: DecimalMark) -> bool {
        self.strays == 0 && self.open() == reading(mark) && self.demands(mark).fraction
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

    /// Decides how the column is to be read.
    pub fn parser(
        &self,
        name: &str,
        locale: Locale,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<ColumnParser> {
        let given = options.type_of(name);
        let mut parser = ColumnParser::text(name);
        if given.is_none() && self.first_stray.is_some() {
            notes.extend(self.why_text(name));
            return Ok(parser);
        }

        if given.is_none_or(DataType::is_temporal) {
            parser.date_format = self.date_format(name, options)?.into();
        }
        let mut mark = None;
        if given.is_none_or(DataType::is_numeric) {
            mark = self.mark(name, locale, options)?;
        }
        parser.mark = match mark {
            Some(mark) => mark,
            // The user may yet call them numbers.
            None if self.open() == COMMA => DecimalMark::Comma,
            None => DecimalMark::Point,
        };

        if let Some(given) = given {
            parser.data_type = given.clone();
        } else if let Some(first) = &self.first_fitting {
            match self.inferred_type(mark) {
                Ok(data_type) => parser.data_type = data_type,
                Err(why) => notes.push(format!(
                    "{} and what follows stay text: {why}",
                    first.describe(name)
                )),
            }
        }
        // Text has no marks or formats, so two plans that both say text must be equal.
        if parser.data_type == DataType::Utf8 {
            return Ok(ColumnParser::text(name));
        }
        Ok(parser)
    }

    /// A note for a column with strays that the user may not have expected to be text.
    fn why_text(&self, name: &str) -> Option<String> {
        let stray = self.first_stray.as_ref()?;
        let are_rare =
            self.strays <= FEW_STRAYS || self.fitting > FITTING_PER_RARE_STRAY * self.strays;
        let why = if numbers::is_amount(&stray.text) {
            "is more than a number, so the column is text"
        } else if dates::has_short_year(&stray.text) {
            "may be a date without its century, so the column is text; see --date-format"
        } else if self.fitting > self.strays && are_rare {
            "is unlike the other values, so the column is text; \
             see --null, --type, --ignore-line and --skip-rows"
        } else {
            return None;
        };
        Some(format!("{} {why}", stray.describe(name)))
    }

    /// The format of the column's dates, if it has any. Fails if two fit them all, and the user named none.
    fn date_format<'a>(&self, name: &str, options: &'a ReadOptions) -> Result<&'a str> {
        let own = options.date_format.as_deref();
        let mut formats = date_formats(self.open(), options);
        let Some((_, one)) = formats.next() else {
            return Ok(own.unwrap_or(dates::ISO));
        };
        if own.is_none()
            && let Some((_, other)) = formats.next()
            && let Some(first) = &self.first_fitting
        {
            bail!(
                "{} may have its day or its month first; use --date-format {one} or --date-format {other}",
                first.describe(name)
            );
        }
        Ok(one)
    }

    /// The column's decimal mark, or `None` if its values are more likely lists or addresses than numbers.
    pub fn mark(
        &self,
        name: &str,
        locale: Locale,
        options: &ReadOptions,
    ) -> Result<Option<DecimalMark>> {
        if options.decimal.is_some() {
            return Ok(options.decimal);
        }
        // Between commas, a quoted 1,5 is more likely a list than a number.
        let is_comma_delimited = locale.delimiter == Some(b',');
        let of_file = match locale.proven_mark {
            Some(DecimalMark::Comma) if is_comma_delimited => None,
            proven => proven,
        };
        // Groups of thousands alone are not enough: 192.168.100.200 is an address.
        let is_borne_out = |mark| self.demands(mark).fraction || of_file == Some(mark);

        // Nor are plain spaces: 612 345 678 is a telephone number.
        if self.has_spaced_number && !self.with_point.fraction && !self.with_comma.fraction {
            return Ok(None);
        }

        Ok(match (self.open() & NUMBER, &self.two_way_number) {
            (POINT, _) if locale.delimiter.is_none() || is_borne_out(DecimalMark::Point) => {
                Some(DecimalMark::Point)
            }
            (COMMA, _) if !is_comma_delimited && is_borne_out(DecimalMark::Comma) => {
                Some(DecimalMark::Comma)
            }
            (POINT | COMMA, _) => None,
            (NUMBER, Some(_)) if of_file.is_some() => of_file,
            // Only where semicolons part the cells is 1.234 likely to mean a thousand and more.
            (NUMBER, Some(value)) if self.with_comma.fraction || locale.delimiter == Some(b';') => {
                bail!(
                    "{} may have decimals or thousands; use --decimal point or --decimal comma",
                    value.describe(name)
                )
            }
            _ => Some(DecimalMark::Point),
        })
    }

    /// The type of a column whose values all fit, or the reason why it stays text.
    fn inferred_type(&self, mark: Option<DecimalMark>) -> Result<DataType, &'static str> {
        if self.open() == BOOLEAN {
            Ok(DataType::Boolean)
        } else if self.open() == TIME {
            Ok(DataType::Time64(self.times.unit()))
        } else if self.open() & DATES != 0 {
            date_type(self.times)
        } else if let Some(mark) = mark {
            number_type(self.demands(mark))
        } else {
            Err("may be a number or a list; see --decimal")
        }
    }
}

/// The plainest type that changes no number.
fn number_type(demands: Demands) -> Result<DataType, &'static str> {
    let is_whole = !demands.fraction && !demands.float_only;
    // Small integers are not measured one by one.
    let digits = demands.whole_digits.max(numbers::FLOAT_DIGITS) + demands.scale;
    let fits_decimal = |precision: u8| !demands.float_only && digits <= precision.into();
    let scale = demands.scale as i8;
    if is_whole && !demands.beyond_integer {
        Ok(DataType::Int64)
    } else if !is_whole && !demands.beyond_float {
        Ok(DataType::Float64)
    } else if fits_decimal(DECIMAL128_MAX_PRECISION) {
        Ok(DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale))
    } else if fits_decimal(DECIMAL256_MAX_PRECISION) {
        Ok(DataType::Decimal256(DECIMAL256_MAX_PRECISION, scale))
    } else {
        Err("no number type holds them all exactly; see --type")
    }
}

fn date_type(demands: TimeDemands) -> Result<DataType, &'static str> {
    if demands.zoned && demands.local {
        Err("only some have a time zone")
    } else if demands.needs_nanoseconds && demands.beyond_nanoseconds {
        Err("no timestamp holds them all exactly")
    } else if demands.time {
        let zone = demands.zoned.then(|| "UTC".into());
        Ok(DataType::Timestamp(demands.unit(), zone))
    } else {
        Ok(DataType::Date32)
    }
}
