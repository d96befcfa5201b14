//! From what a column's values have shown to how it is read.

use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType};

use super::observe::{
    BOOLEAN, COMMA, DATES, FEW_STRAYS, NUMBER, POINT, Survey, TIME, TimeDemands, date_formats,
    reading,
};
use crate::column::ColumnParser;
use crate::dates;
use crate::error::{Notes, Result, bail};
use crate::numbers::{self, DecimalMark, Demands};
use crate::options::ReadOptions;

/// More strays than [`FEW_STRAYS`] still earn a note, if each has this many fitting values beside it.
const FITTING_PER_RARE_STRAY: usize = 100;

/// What the rest of the file says about its numbers.
#[derive(Clone, Copy, Default)]
pub struct Locale {
    /// See [`decimal_mark`].
    pub proven_mark: Option<DecimalMark>,
    /// `None` in JSON.
    pub delimiter: Option<u8>,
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

impl Survey {
    /// Whether the column is all numbers that only `mark` can read, and some have decimals.
    fn proves(&self, mark: DecimalMark) -> bool {
        self.strays == 0 && self.open() == reading(mark) && self.demands(mark).fraction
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
