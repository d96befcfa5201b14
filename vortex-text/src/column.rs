//! Reads a value as a column's type, exactly or not at all.

use std::sync::Arc;

use arrow_array::types::{
    Decimal128Type, Decimal256Type, DecimalType, Float16Type, Float32Type, Float64Type,
    validate_decimal_precision_and_scale,
};
use arrow_array::{
    ArrayRef, BooleanArray, Decimal128Array, Decimal256Array, Float64Array, Int64Array,
    UInt64Array, downcast_integer,
};
use arrow_buffer::{NullBuffer, ScalarBuffer, i256};
use arrow_cast::parse::{Parser, parse_decimal};
use arrow_schema::{DECIMAL256_MAX_PRECISION, DataType, Field, TimeUnit};

use crate::dates::{self, DAY, MICROSECOND, MILLISECOND, SECOND};
use crate::error::{Error, Result, bail, ensure, excerpt, invalid};
use crate::numbers::{self, DecimalMark};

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

#[inline]
pub fn boolean(text: &[u8]) -> Option<bool> {
    if text.eq_ignore_ascii_case(b"true") {
        Some(true)
    } else if text.eq_ignore_ascii_case(b"false") {
        Some(false)
    } else {
        None
    }
}

/// Fails if text cannot be read as `data_type`.
pub fn check_type(data_type: &DataType) -> Result<()> {
    match *data_type {
        DataType::Decimal128(precision, scale) => check_decimal::<Decimal128Type>(precision, scale),
        DataType::Decimal256(precision, scale) => check_decimal::<Decimal256Type>(precision, scale),
        DataType::Boolean
        | DataType::Date32
        | DataType::Time64(TimeUnit::Microsecond | TimeUnit::Nanosecond)
        | DataType::Timestamp(..) => Ok(()),
        _ if data_type.is_string() || data_type.is_integer() || data_type.is_floating() => Ok(()),
        _ => bail!("text cannot be read as {data_type}"),
    }
}

fn check_decimal<T: DecimalType>(precision: u8, scale: i8) -> Result<()> {
    ensure!(scale >= 0, "text cannot be read with a negative scale");
    Ok(validate_decimal_precision_and_scale::<T>(precision, scale)?)
}

/// How to read a column.
#[derive(Clone, PartialEq)]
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

    /// A value of any type but text and decimals, in 64 bits: a count, or the bits of a `u64` or an `f64`.
    pub fn word(&self, text: &str) -> Option<i64> {
        macro_rules! integer {
            ($type:ty) => {
                Some(i128::from(self.integer::<$type>(text)?) as i64)
            };
        }
        downcast_integer! {
            &self.data_type => (integer),
            DataType::Float16 => self.float_bits::<Float16Type>(text),
            DataType::Float32 => self.float_bits::<Float32Type>(text),
            DataType::Float64 => self.float_bits::<Float64Type>(text),
            DataType::Boolean => boolean(text.as_bytes()).map(i64::from),
            DataType::Date32 => self.ticks(text, DAY),
            &DataType::Time64(unit) => whole_ticks(dates::time_of_day(text)?.into(), tick(unit)),
            &DataType::Timestamp(unit, _) => self.ticks(text, tick(unit)),
            _ => None,
        }
    }

    /// The array of some results of [`Self::word`].
    pub fn array_of_words(&self, words: Vec<i64>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let words = ScalarBuffer::from(words);
        let wide: ArrayRef = match &self.data_type {
            DataType::Boolean => {
                let bits = words.iter().map(|&word| word != 0).collect();
                Arc::new(BooleanArray::new(bits, nulls))
            }
            DataType::UInt64 => Arc::new(UInt64Array::new(words.into_inner().into(), nulls)),
            float if float.is_floating() => {
                Arc::new(Float64Array::new(words.into_inner().into(), nulls))
            }
            _ => Arc::new(Int64Array::new(words, nulls)),
        };
        self.cast(wide)
    }

    /// Gives the column's type to values that are known to fit it.
    pub fn cast(&self, array: ArrayRef) -> Result<ArrayRef> {
        if array.data_type() == &self.data_type {
            return Ok(array);
        }
        Ok(arrow_cast::cast(&array, &self.data_type)?)
    }

    /// A whole number, also in a rarer spelling such as `1,000`, `1.0` or `1e3`.
    fn integer<T: Parser>(&self, text: &str) -> Option<T::Native> {
        if let Some(value) = T::parse(text) {
            return Some(value);
        }
        let plain = numbers::plain(text, self.mark)?;
        T::parse(&plain).or_else(|| T::parse(&numbers::positional(&plain)?))
    }

    /// The nearest float. A number beyond the type's range has none.
    fn float_bits<T: Parser<Native: Into<f64>>>(&self, text: &str) -> Option<i64> {
        let plain = numbers::plain(text, self.mark)?;
        let value: f64 = T::parse(&plain)?.into();
        if numbers::left_float_range(&plain, value) {
            return None;
        }
        Some(value.to_bits() as i64)
    }

    /// A value of a decimal type, without its point.
    pub fn decimal(&self, text: &str) -> Option<i256> {
        match self.data_type {
            DataType::Decimal128(precision, scale) => {
                let value = self.unscaled::<Decimal128Type>(text, precision, scale)?;
                Some(i256::from_i128(value))
            }
            DataType::Decimal256(precision, scale) => {
                self.unscaled::<Decimal256Type>(text, precision, scale)
            }
            _ => None,
        }
    }

    fn unscaled<T: DecimalType>(&self, text: &str, precision: u8, scale: i8) -> Option<T::Native> {
        let mut plain = numbers::plain(text, self.mark)?;
        // Arrow rounds a number with an exponent, and miscounts the digits of a very long one.
        if plain.contains(['e', 'E']) || plain.len() > DECIMAL256_MAX_PRECISION.into() {
            plain = numbers::positional(&plain)?.into();
        }
        // It would also drop the decimals that don't fit.
        if let Some((_, decimals)) = plain.split_once('.')
            && decimals.trim_end_matches('0').len() > scale as usize
        {
            return None;
        }
        parse_decimal::<T>(&plain, precision, scale).ok()
    }

    /// The array of some results of [`Self::decimal`].
    pub fn array_of_decimals(&self, decimals: Vec<i256>, nulls: Option<NullBuffer>) -> ArrayRef {
        let data_type = self.data_type.clone();
        if let DataType::Decimal256(..) = data_type {
            return Arc::new(
                Decimal256Array::new(decimals.into(), nulls).with_data_type(data_type),
            );
        }
        let narrow = decimals.iter().map(|value| value.as_i128()).collect();
        Arc::new(Decimal128Array::new(narrow, nulls).with_data_type(data_type))
    }

    /// A date or a timestamp, in ticks of `tick` nanoseconds. It must have a zone just if the column has one.
    fn ticks(&self, text: &str, tick: i64) -> Option<i64> {
        let moment = dates::moment(text, &self.date_format)?;
        if moment.has_zone != matches!(self.data_type, DataType::Timestamp(_, Some(_))) {
            return None;
        }
        whole_ticks(moment.nanoseconds, tick)
    }

    #[cold]
    pub fn misfit(&self, cell: Cell) -> Error {
        let options = if self.data_type.is_temporal() {
            "--date-format, --null or --type"
        } else {
            "--null or --type"
        };
        invalid!(
            "line {}, column {:?}: {} does not fit {}; use {options}",
            cell.line,
            self.name,
            excerpt(cell.text),
            self.data_type
        )
    }
}

/// The nanoseconds in `unit`.
fn tick(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => SECOND,
        TimeUnit::Millisecond => MILLISECOND,
        TimeUnit::Microsecond => MICROSECOND,
        TimeUnit::Nanosecond => 1,
    }
}

/// `None` if there is a remainder, or there are too many.
fn whole_ticks(nanoseconds: i128, tick: i64) -> Option<i64> {
    let ticks = nanoseconds / i128::from(tick);
    if ticks * i128::from(tick) != nanoseconds {
        return None;
    }
    i64::try_from(ticks).ok()
}
