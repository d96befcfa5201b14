//! Builds an array from a column's values, exactly or not at all.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use arrow_array::builder::{BooleanBuilder, StringBuilder};
use arrow_array::types::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Decimal256Type, DecimalType, Float16Type,
    Float32Type, Float64Type, Int64Type, Time64MicrosecondType, Time64NanosecondType,
    validate_decimal_precision_and_scale,
};
use arrow_array::{ArrayRef, PrimitiveArray, downcast_integer};
use arrow_buffer::NullBufferBuilder;
use arrow_cast::parse::{Parser, parse_decimal};
use arrow_schema::{DECIMAL256_MAX_PRECISION, DataType, Field, TimeUnit};

use super::dates::{self, DAY, MICROSECOND, MILLISECOND, SECOND};
use super::message::excerpt;
use super::numbers::{self, DecimalMark};

/// A value as the file spells it.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub text: &'a str,
    pub line: usize,
}

/// Whether `text` means null in any column that is not text.
#[inline]
pub fn is_missing(text: &str) -> bool {
    matches!(
        text,
        "" | "NA" | "N/A" | "n/a" | "#N/A" | "NULL" | "null" | "Null" | "None" | "\\N"
    )
}

/// Whether `text` is one of the words that the user called null.
#[inline]
pub fn is_null_word(text: &str, null_words: &[String]) -> bool {
    null_words.iter().any(|word| word == text.trim_ascii())
}

pub fn boolean(text: &str) -> Option<bool> {
    if text.eq_ignore_ascii_case("true") {
        Some(true)
    } else if text.eq_ignore_ascii_case("false") {
        Some(false)
    } else {
        None
    }
}

/// Fails if text cannot be read as `data_type`.
pub fn check_type(data_type: &DataType) -> Result<()> {
    let parser = ColumnParser {
        data_type: data_type.clone(),
        ..ColumnParser::text("")
    };
    parser.build(std::iter::empty(), &[])?;
    Ok(())
}

/// How to read a column.
pub struct ColumnParser {
    pub name: String,
    pub data_type: DataType,
    pub mark: DecimalMark,
    pub date_format: String,
}

impl ColumnParser {
    /// Keeps each value as it is written.
    pub fn text(name: &str) -> Self {
        Self {
            name: name.into(),
            data_type: DataType::Utf8,
            mark: DecimalMark::Point,
            date_format: String::new(),
        }
    }

    pub fn field(&self) -> Field {
        Field::new(&self.name, self.data_type.clone(), true)
    }

    /// An array with a row for each of `cells`, where `None` and the user's `null_words` are nulls.
    pub fn build<'a>(
        &self,
        cells: impl Iterator<Item = Option<Cell<'a>>>,
        null_words: &[String],
    ) -> Result<ArrayRef> {
        let cells = cells.map(|cell| cell.filter(|cell| !is_null_word(cell.text, null_words)));
        if self.data_type.is_string() {
            let mut strings = StringBuilder::with_capacity(cells.size_hint().0, 0);
            strings.extend(cells.map(|cell| Some(cell?.text)));
            return Ok(arrow_cast::cast(&strings.finish(), &self.data_type)?);
        }

        let cells = cells.map(|cell| trimmed_value(cell?));
        macro_rules! integers {
            ($type:ty) => {
                self.integers::<$type>(cells)
            };
        }
        downcast_integer! {
            &self.data_type => (integers),
            DataType::Float16 => self.floats::<Float16Type>(cells),
            DataType::Float32 => self.floats::<Float32Type>(cells),
            DataType::Float64 => self.floats::<Float64Type>(cells),
            &DataType::Decimal128(precision, scale) => {
                self.decimals::<Decimal128Type>(cells, precision, scale)
            },
            &DataType::Decimal256(precision, scale) => {
                self.decimals::<Decimal256Type>(cells, precision, scale)
            },
            DataType::Boolean => self.booleans(cells),
            DataType::Date32 => self.primitives::<Date32Type>(cells, |text| self.ticks(text, DAY)),
            DataType::Time64(TimeUnit::Nanosecond) => {
                self.primitives::<Time64NanosecondType>(cells, dates::time_of_day)
            },
            DataType::Time64(TimeUnit::Microsecond) => {
                self.primitives::<Time64MicrosecondType>(cells, microsecond_of_day)
            },
            &DataType::Timestamp(unit, _) => self.timestamps(cells, unit),
            other => bail!("text cannot be read as {other}"),
        }
    }

    fn booleans<'a>(&self, cells: impl Iterator<Item = Option<Cell<'a>>>) -> Result<ArrayRef> {
        let mut values = BooleanBuilder::with_capacity(cells.size_hint().0);
        for cell in cells {
            match cell {
                Some(cell) => {
                    values.append_value(boolean(cell.text).ok_or_else(|| self.misfit(cell))?)
                }
                None => values.append_null(),
            }
        }
        Ok(Arc::new(values.finish()))
    }

    fn integers<'a, T: Parser>(
        &self,
        cells: impl Iterator<Item = Option<Cell<'a>>>,
    ) -> Result<ArrayRef> {
        self.primitives::<T>(cells, |text| {
            T::parse(text).or_else(|| self.respelled_integer::<T>(text))
        })
    }

    /// A whole number in a rarer spelling, such as `1,000`, `1.0` or `1e3`.
    fn respelled_integer<T: Parser>(&self, text: &str) -> Option<T::Native> {
        let plain = numbers::plain(text, self.mark)?;
        T::parse(&plain).or_else(|| T::parse(&numbers::positional(&plain)?))
    }

    /// The nearest floats. A number beyond the type's range has none.
    fn floats<'a, T: Parser<Native: Into<f64>>>(
        &self,
        cells: impl Iterator<Item = Option<Cell<'a>>>,
    ) -> Result<ArrayRef> {
        self.primitives::<T>(cells, |text| {
            let plain = numbers::plain(text, self.mark)?;
            let value = T::parse(&plain)?;
            if numbers::left_float_range(&plain, value.into()) {
                return None;
            }
            Some(value)
        })
    }

    fn decimals<'a, T: DecimalType>(
        &self,
        cells: impl Iterator<Item = Option<Cell<'a>>>,
        precision: u8,
        scale: i8,
    ) -> Result<ArrayRef> {
        validate_decimal_precision_and_scale::<T>(precision, scale)?;
        let Ok(places) = usize::try_from(scale) else {
            bail!("text cannot be read with a negative scale")
        };
        self.primitives::<T>(cells, |text| {
            let mut plain = numbers::plain(text, self.mark)?;
            // Arrow rounds a number with an exponent, and miscounts the digits of a very long one.
            if plain.contains(['e', 'E']) || plain.len() > DECIMAL256_MAX_PRECISION.into() {
                plain = numbers::positional(&plain)?.into();
            }
            // It would also drop the decimals that don't fit.
            if let Some((_, decimals)) = plain.split_once('.')
                && decimals.trim_end_matches('0').len() > places
            {
                return None;
            }
            parse_decimal::<T>(&plain, precision, scale).ok()
        })
    }

    fn timestamps<'a>(
        &self,
        cells: impl Iterator<Item = Option<Cell<'a>>>,
        unit: TimeUnit,
    ) -> Result<ArrayRef> {
        let tick = match unit {
            TimeUnit::Second => SECOND,
            TimeUnit::Millisecond => MILLISECOND,
            TimeUnit::Microsecond => MICROSECOND,
            TimeUnit::Nanosecond => 1,
        };
        let ticks = self.parse_all::<Int64Type>(cells, |text| self.ticks(text, tick))?;
        Ok(arrow_cast::cast(&ticks, &self.data_type)?)
    }

    /// A date or a timestamp, in ticks of `tick` nanoseconds. It must have a zone just if the column has one.
    fn ticks<T: TryFrom<i128>>(&self, text: &str, tick: i64) -> Option<T> {
        let moment = dates::moment(text, &self.date_format)?;
        if moment.has_zone != matches!(self.data_type, DataType::Timestamp(_, Some(_))) {
            return None;
        }
        whole_ticks(moment.nanoseconds, tick)
    }

    fn primitives<'a, T: ArrowPrimitiveType>(
        &self,
        cells: impl Iterator<Item = Option<Cell<'a>>>,
        parse: impl Fn(&str) -> Option<T::Native>,
    ) -> Result<ArrayRef> {
        let values = self.parse_all::<T>(cells, parse)?;
        Ok(Arc::new(values.with_data_type(self.data_type.clone())))
    }

    fn parse_all<'a, T: ArrowPrimitiveType>(
        &self,
        cells: impl Iterator<Item = Option<Cell<'a>>>,
        parse: impl Fn(&str) -> Option<T::Native>,
    ) -> Result<PrimitiveArray<T>> {
        let mut values = Vec::with_capacity(cells.size_hint().0);
        let mut nulls = NullBufferBuilder::new(values.capacity());
        for cell in cells {
            nulls.append(cell.is_some());
            values.push(match cell {
                Some(cell) => parse(cell.text).ok_or_else(|| self.misfit(cell))?,
                None => T::Native::default(),
            });
        }
        Ok(PrimitiveArray::new(values.into(), nulls.finish()))
    }

    #[cold]
    fn misfit(&self, cell: Cell) -> anyhow::Error {
        let options = if self.data_type.is_temporal() {
            "--date-format, --null or --type"
        } else {
            "--null or --type"
        };
        anyhow!(
            "line {}, column {:?}: {} does not fit {}; use {options}",
            cell.line,
            self.name,
            excerpt(cell.text),
            self.data_type
        )
    }
}

/// A cell of a column that is not text, without the space around it. `None` if it spells a null.
#[inline]
fn trimmed_value(cell: Cell) -> Option<Cell> {
    let text = cell.text.trim_ascii();
    if is_missing(text) {
        return None;
    }
    Some(Cell { text, ..cell })
}

fn microsecond_of_day(text: &str) -> Option<i64> {
    whole_ticks(dates::time_of_day(text)?.into(), MICROSECOND)
}

/// `None` if there is a remainder, or `T` is too narrow.
fn whole_ticks<T: TryFrom<i128>>(nanoseconds: i128, tick: i64) -> Option<T> {
    let ticks = nanoseconds / i128::from(tick);
    if ticks * i128::from(tick) != nanoseconds {
        return None;
    }
    T::try_from(ticks).ok()
}
