//! Builds an array from a column's values, exactly or not at all.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use arrow_array::builder::StringBuilder;
use arrow_array::types::*;
use arrow_array::{ArrayRef, BooleanArray, PrimitiveArray, downcast_integer};
use arrow_buffer::NullBufferBuilder;
use arrow_cast::parse::{Parser, parse_decimal};
use arrow_schema::{DECIMAL256_MAX_PRECISION, DataType, Field, TimeUnit};

use super::numbers::{self, DecimalMark};
use super::{TextOptions, dates, excerpt};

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

pub fn boolean(text: &str) -> Option<bool> {
    [("true", true), ("false", false)]
        .into_iter()
        .find(|(word, _)| text.eq_ignore_ascii_case(word))
        .map(|pair| pair.1)
}

/// Fails if text cannot be read as `data_type`.
pub fn check_type(data_type: &DataType) -> Result<()> {
    let plan = Plan {
        data_type: data_type.clone(),
        ..Plan::text("")
    };
    plan.build(std::iter::empty(), &TextOptions::default())
        .map(drop)
}

/// How to read a column.
pub struct Plan {
    pub name: String,
    pub data_type: DataType,
    pub mark: DecimalMark,
    pub date_format: String,
}

impl Plan {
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

    pub fn build<'a>(
        &self,
        cells: impl Iterator<Item = Option<Cell<'a>>>,
        options: &TextOptions,
    ) -> Result<ArrayRef> {
        let cells = cells.map(|cell| cell.filter(|cell| !options.is_null(cell.text)));
        if self.data_type.is_string() {
            let mut strings = StringBuilder::with_capacity(cells.size_hint().0, 0);
            strings.extend(cells.map(|cell| Some(cell?.text)));
            return Ok(arrow_cast::cast(&strings.finish(), &self.data_type)?);
        }
        let cells = cells.map(|cell| {
            cell.map(|cell| Cell {
                text: cell.text.trim_ascii(),
                ..cell
            })
            .filter(|cell| !is_missing(cell.text))
        });
        macro_rules! integers {
            ($type:ty) => {
                self.primitive::<$type>(cells, |text| {
                    <$type>::parse(text).or_else(|| self.integer::<$type>(text))
                })
            };
        }
        downcast_integer! {
            &self.data_type => (integers),
            DataType::Float16 => self.floats::<Float16Type>(cells),
            DataType::Float32 => self.floats::<Float32Type>(cells),
            DataType::Float64 => self.floats::<Float64Type>(cells),
            &DataType::Decimal128(precision, scale) => self.decimal::<Decimal128Type>(cells, precision, scale),
            &DataType::Decimal256(precision, scale) => self.decimal::<Decimal256Type>(cells, precision, scale),
            DataType::Boolean => {
                let parse = |cell: Cell| boolean(cell.text).ok_or_else(|| self.misfit(cell));
                Ok(Arc::new(cells.map(|cell| cell.map(parse).transpose()).collect::<Result<BooleanArray>>()?))
            }
            DataType::Date32 => self.primitive::<Date32Type>(cells, |text| self.ticks(text, dates::DAY, false)),
            DataType::Time64(TimeUnit::Nanosecond) => self.primitive::<Time64NanosecondType>(cells, dates::time_of_day),
            DataType::Time64(TimeUnit::Microsecond) => self.primitive::<Time64MicrosecondType>(cells, |text| {
                whole_ticks(dates::time_of_day(text)?.into(), 1000)
            }),
            DataType::Timestamp(unit, zone) => {
                let tick = match unit {
                    TimeUnit::Second => dates::SECOND,
                    TimeUnit::Millisecond => 1_000_000,
                    TimeUnit::Microsecond => 1000,
                    TimeUnit::Nanosecond => 1,
                };
                let ticks = self.values::<Int64Type>(cells, |text| self.ticks(text, tick, zone.is_some()))?;
                Ok(arrow_cast::cast(&ticks, &self.data_type)?)
            }
            other => bail!("text cannot be read as {other}"),
        }
    }

    /// A whole number in any spelling, such as `1,000`, `1.0` or `1e3`.
    fn integer<T: Parser>(&self, text: &str) -> Option<T::Native> {
        let plain = numbers::plain(text, self.mark)?;
        T::parse(&plain).or_else(|| T::parse(&numbers::positional(&plain)?))
    }

    /// The nearest floats. A number beyond the type's range has none.
    fn floats<'a, T: Parser<Native: Into<f64>>>(
        &self,
        cells: impl Iterator<Item = Option<Cell<'a>>>,
    ) -> Result<ArrayRef> {
        self.primitive::<T>(cells, |text| {
            let plain = numbers::plain(text, self.mark)?;
            let value = T::parse(&plain)?;
            if numbers::left_float_range(&plain, value.into()) {
                return None;
            }
            Some(value)
        })
    }

    fn ticks<T: TryFrom<i128>>(&self, text: &str, tick: i64, zoned: bool) -> Option<T> {
        let moment =
            dates::moment(text, &self.date_format).filter(|moment| moment.has_zone == zoned)?;
        whole_ticks(moment.nanoseconds, tick)
    }

    fn decimal<'a, T: DecimalType>(
        &self,
        cells: impl Iterator<Item = Option<Cell<'a>>>,
        precision: u8,
        scale: i8,
    ) -> Result<ArrayRef> {
        validate_decimal_precision_and_scale::<T>(precision, scale)?;
        let Ok(places) = usize::try_from(scale) else {
            bail!("text cannot be read with a negative scale")
        };
        self.primitive::<T>(cells, |text| {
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

    fn primitive<'a, T: ArrowPrimitiveType>(
        &self,
        cells: impl Iterator<Item = Option<Cell<'a>>>,
        parse: impl Fn(&str) -> Option<T::Native>,
    ) -> Result<ArrayRef> {
        Ok(Arc::new(
            self.values::<T>(cells, parse)?
                .with_data_type(self.data_type.clone()),
        ))
    }

    fn values<'a, T: ArrowPrimitiveType>(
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
        let Self {
            name, data_type, ..
        } = self;
        let options = if data_type.is_temporal() {
            "--date-format, --null or --type"
        } else {
            "--null or --type"
        };
        anyhow!(
            "line {}, column {name:?}: {} does not fit {data_type}; use {options}",
            cell.line,
            excerpt(cell.text)
        )
    }
}

fn whole_ticks<T: TryFrom<i128>>(nanoseconds: i128, tick: i64) -> Option<T> {
    let ticks = nanoseconds / i128::from(tick);
    T::try_from(ticks)
        .ok()
        .filter(|_| ticks * i128::from(tick) == nanoseconds)
}
