//! Makes, for an array of any type, the function that appends one of its values as text.
//!
//! A speller borrows its array as it is. Making one takes no time per row, and using one allocates nothing.

use std::io::Write;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, DictionaryArray, GenericListArray, GenericListViewArray, MapArray,
    OffsetSizeTrait, RunArray, downcast_dictionary_array, downcast_run_array,
};
use arrow_buffer::ArrowNativeType;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType, Fields, TimeUnit};

use super::digits::{
    push_decimal, push_double, push_float, push_hexadecimal, push_prefix, push_scaled, push_signed,
    push_unsigned,
};
use super::strings::{CellRules, PaddedText, push_json_string};
use super::temporal::{Zone, push_date, push_time, push_timestamp};

/// The error is boxed, so that the result of each value fits a register.
pub type Spelled = Result<(), Box<ArrowError>>;
/// Appends the value in a row.
pub type Speller<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Spelled + 'a>;

const MILLISECONDS: i64 = 1000;
const MICROSECONDS: i64 = 1_000_000;
const NANOSECONDS: i64 = 1_000_000_000;

/// Where a value is to stand.
#[derive(Clone, Copy)]
pub enum Style<'a> {
    /// In a cell of a CSV file. A null is nothing, and anything else is at least one byte.
    Cell(&'a CellRules),
    Json,
}

/// A speller for `array`.
pub fn speller<'a>(array: &'a dyn Array, style: Style<'a>) -> Result<Speller<'a>, ArrowError> {
    let maker = SpellerMaker { array, style };
    Ok(match array.data_type() {
        DataType::Null => maker.plain(move |_, out| style.push_null(out)),
        DataType::Boolean => maker.booleans(),
        DataType::Int8 => maker.signed::<Int8Type>(),
        DataType::Int16 => maker.signed::<Int16Type>(),
        DataType::Int32 => maker.signed::<Int32Type>(),
        DataType::Int64 => maker.signed::<Int64Type>(),
        DataType::UInt8 => maker.unsigned::<UInt8Type>(),
        DataType::UInt16 => maker.unsigned::<UInt16Type>(),
        DataType::UInt32 => maker.unsigned::<UInt32Type>(),
        DataType::UInt64 => maker.unsigned::<UInt64Type>(),
        DataType::Float16 => maker.floats::<Float16Type>(|value, out| {
            write!(out, "{value}").expect("a vector takes any bytes");
        }),
        DataType::Float32 => maker.floats::<Float32Type>(push_float),
        DataType::Float64 => maker.floats::<Float64Type>(push_double),
        &DataType::Decimal32(_, scale) => maker.decimals::<Decimal32Type>(scale),
        &DataType::Decimal64(_, scale) => maker.decimals::<Decimal64Type>(scale),
        &DataType::Decimal128(_, scale) => maker.decimals::<Decimal128Type>(scale),
        &DataType::Decimal256(_, scale) => maker.wide_decimals(scale),
        data_type if data_type.is_temporal() => maker.temporal()?,
        DataType::Utf8 => {
            let strings = array.as_string::<i32>();
            maker.strings(|row| PaddedText::in_strings(strings, row))
        }
        DataType::LargeUtf8 => {
            let strings = array.as_string::<i64>();
            maker.strings(|row| PaddedText::in_strings(strings, row))
        }
        DataType::Utf8View => {
            let views = array.as_string_view();
            maker.strings(|row| PaddedText::in_views(views, row))
        }
        DataType::Binary => maker.binaries(|row| array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => maker.binaries(|row| array.as_binary::<i64>().value(row)),
        DataType::BinaryView => maker.binaries(|row| array.as_binary_view().value(row)),
        DataType::FixedSizeBinary(_) => {
            maker.binaries(|row| array.as_fixed_size_binary().value(row))
        }
        DataType::List(_) => maker.offset_lists(array.as_list::<i32>())?,
        DataType::LargeList(_) => maker.offset_lists(array.as_list::<i64>())?,
        DataType::ListView(_) => maker.list_views(array.as_list_view::<i32>())?,
        DataType::LargeListView(_) => maker.list_views(array.as_list_view::<i64>())?,
        &DataType::FixedSizeList(_, size) => {
            let size = size as usize;
            let items = array.as_fixed_size_list().values();
            maker.lists(items, move |row| row * size..(row + 1) * size)?
        }
        DataType::Struct(fields) => maker.structs(fields)?,
        DataType::Map(..) => maker.maps(array.as_map())?,
        DataType::Dictionary(..) => downcast_dictionary_array! {
            array => maker.dictionary(array)?,
            _ => return Err(maker.unsupported())
        },
        DataType::RunEndEncoded(..) => downcast_run_array! {
            array => maker.runs(array)?,
            _ => return Err(maker.unsupported())
        },
        _ => return Err(maker.unsupported()),
    })
}

impl Style<'_> {
    #[inline]
    fn push_null(self, out: &mut Vec<u8>) {
        if let Self::Json = self {
            out.extend_from_slice(b"null");
        }
    }

    /// Goes on each side of a text that needs no escapes.
    #[inline]
    fn push_json_quote(self, out: &mut Vec<u8>) {
        if let Self::Json = self {
            out.push(b'"');
        }
    }
}

/// Adds what all types share, which is nulls and quotes, to the spelling of one type.
#[derive(Clone, Copy)]
struct SpellerMaker<'a> {
    array: &'a dyn Array,
    style: Style<'a>,
}

impl<'a> SpellerMaker<'a> {
    fn unsupported(self) -> ArrowError {
        ArrowError::NotYetImplemented(self.array.data_type().to_string())
    }

    /// A speller that leaves the rows that are not null to `spell`.
    fn nullable(self, spell: impl Fn(usize, &mut Vec<u8>) -> Spelled + 'a) -> Speller<'a> {
        match self.array.nulls() {
            Some(nulls) if nulls.null_count() > 0 => Box::new(move |row, out| {
                if nulls.is_null(row) {
                    self.style.push_null(out);
                    return Ok(());
                }
                spell(row, out)
            }),
            _ => Box::new(spell),
        }
    }

    /// The same, where the text is fit for its place as it is, and cannot fail.
    fn plain(self, spell: impl Fn(usize, &mut Vec<u8>) + 'a) -> Speller<'a> {
        self.nullable(move |row, out| {
            spell(row, out);
            Ok(())
        })
    }

    /// The same, where the text may need quotes in a cell.
    fn quotable(self, spell: impl Fn(usize, &mut Vec<u8>) -> Spelled + 'a) -> Speller<'a> {
        match self.style {
            Style::Json => self.nullable(spell),
            Style::Cell(rules) => self.nullable(move |row, out| {
                let start = out.len();
                spell(row, out)?;
                rules.quote_from(start, out);
                Ok(())
            }),
        }
    }

    /// The same for a number or a date, which needs quotes only between odd delimiters such as `-`.
    fn typed(self, spell: impl Fn(usize, &mut Vec<u8>) -> Spelled + 'a) -> Speller<'a> {
        match self.style {
            Style::Cell(rules) if !rules.has_usual_delimiter() => {
                self.quotable(Box::new(spell) as Speller)
            }
            _ => self.nullable(spell),
        }
    }

    fn booleans(self) -> Speller<'a> {
        let values = self.array.as_boolean().values();
        self.typed(move |row, out| {
            if values.value(row) {
                out.extend_from_slice(b"true");
            } else {
                out.extend_from_slice(b"false");
            }
            Ok(())
        })
    }

    fn numbers<T: ArrowPrimitiveType>(
        self,
        push: impl Fn(T::Native, &mut Vec<u8>) + 'a,
    ) -> Speller<'a> {
        let values: &[T::Native] = self.array.as_primitive::<T>().values();
        self.typed(move |row, out| {
            push(values[row], out);
            Ok(())
        })
    }

    fn signed<T: ArrowPrimitiveType<Native: Into<i64>>>(self) -> Speller<'a> {
        self.numbers::<T>(|value, out| push_signed(value.into(), out))
    }

    fn unsigned<T: ArrowPrimitiveType<Native: Into<u64>>>(self) -> Speller<'a> {
        self.numbers::<T>(|value, out| push_unsigned(value.into(), out))
    }

    fn floats<T: ArrowPrimitiveType<Native: Into<f64>>>(
        self,
        push_finite: impl Fn(T::Native, &mut Vec<u8>) + 'a,
    ) -> Speller<'a> {
        self.numbers::<T>(move |value, out| {
            let wide: f64 = value.into();
            if wide.is_finite() {
                push_finite(value, out);
                return;
            }
            // JSON has no such numbers, so they are strings there.
            self.style.push_json_quote(out);
            out.extend_from_slice(zmij::Buffer::new().format(wide).as_bytes());
            self.style.push_json_quote(out);
        })
    }

    fn decimals<T: ArrowPrimitiveType<Native: Into<i128>>>(self, scale: i8) -> Speller<'a> {
        self.numbers::<T>(move |value, out| push_decimal(value.into(), scale, out))
    }

    fn wide_decimals(self, scale: i8) -> Speller<'a> {
        self.numbers::<Decimal256Type>(move |value, out| match value.to_i128() {
            Some(narrow) => push_decimal(narrow, scale, out),
            None => push_scaled(&value.to_string(), scale, out),
        })
    }

    fn temporal(self) -> Result<Speller<'a>, ArrowError> {
        use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
        match self.array.data_type() {
            DataType::Date32 => self.ticks::<Date32Type>(push_date),
            DataType::Date64 => self.timestamps::<Date64Type, MILLISECONDS>(None),
            DataType::Time32(Second) => self.ticks::<Time32SecondType>(push_time::<1>),
            DataType::Time32(Millisecond) => {
                self.ticks::<Time32MillisecondType>(push_time::<MILLISECONDS>)
            }
            DataType::Time64(Microsecond) => {
                self.ticks::<Time64MicrosecondType>(push_time::<MICROSECONDS>)
            }
            DataType::Time64(Nanosecond) => {
                self.ticks::<Time64NanosecondType>(push_time::<NANOSECONDS>)
            }
            DataType::Timestamp(unit, zone) => {
                let zone = zone.as_deref();
                match unit {
                    Second => self.timestamps::<TimestampSecondType, 1>(zone),
                    Millisecond => self.timestamps::<TimestampMillisecondType, MILLISECONDS>(zone),
                    Microsecond => self.timestamps::<TimestampMicrosecondType, MICROSECONDS>(zone),
                    Nanosecond => self.timestamps::<TimestampNanosecondType, NANOSECONDS>(zone),
                }
            }
            // Durations and intervals.
            _ => self.dates_or_arrow(|_, _| None),
        }
    }

    fn timestamps<T: ArrowPrimitiveType<Native = i64>, const TICKS_PER_SECOND: i64>(
        self,
        zone: Option<&str>,
    ) -> Result<Speller<'a>, ArrowError> {
        let zone = Zone::parse(zone)?;
        self.ticks::<T>(move |ticks, out| push_timestamp::<TICKS_PER_SECOND>(ticks, zone, out))
    }

    fn ticks<T: ArrowPrimitiveType<Native: Into<i64>>>(
        self,
        push: impl Fn(i64, &mut Vec<u8>) -> Option<()> + 'a,
    ) -> Result<Speller<'a>, ArrowError> {
        let values: &[T::Native] = self.array.as_primitive::<T>().values();
        self.dates_or_arrow(move |row, out| push(values[row].into(), out))
    }

    /// Arrow spells the rows for which `spell` appends nothing and gives `None`.
    fn dates_or_arrow(
        self,
        spell: impl Fn(usize, &mut Vec<u8>) -> Option<()> + 'a,
    ) -> Result<Speller<'a>, ArrowError> {
        let formatter = ArrayFormatter::try_new(self.array, &const { FormatOptions::new() })?;
        Ok(self.typed(move |row, out| {
            self.style.push_json_quote(out);
            if spell(row, out).is_none() {
                push_formatted(&formatter, row, out)?;
            }
            self.style.push_json_quote(out);
            Ok(())
        }))
    }

    fn strings(self, text_in: impl Fn(usize) -> PaddedText<'a> + 'a) -> Speller<'a> {
        match self.style {
            Style::Json => self.plain(move |row, out| push_json_string(text_in(row), out)),
            Style::Cell(rules) => self.plain(move |row, out| rules.push_text(text_in(row), out)),
        }
    }

    fn binaries(self, bytes_in: impl Fn(usize) -> &'a [u8] + 'a) -> Speller<'a> {
        self.quotable(move |row, out| {
            self.style.push_json_quote(out);
            push_hexadecimal(bytes_in(row), out);
            self.style.push_json_quote(out);
            Ok(())
        })
    }

    fn offset_lists<O: OffsetSizeTrait>(
        self,
        lists: &'a GenericListArray<O>,
    ) -> Result<Speller<'a>, ArrowError> {
        let offsets = lists.value_offsets();
        self.lists(lists.values(), |row| {
            offsets[row].as_usize()..offsets[row + 1].as_usize()
        })
    }

    fn list_views<O: OffsetSizeTrait>(
        self,
        lists: &'a GenericListViewArray<O>,
    ) -> Result<Speller<'a>, ArrowError> {
        self.lists(lists.values(), |row| {
            let start = lists.value_offset(row).as_usize();
            start..start + lists.value_size(row).as_usize()
        })
    }

    fn lists(
        self,
        items: &'a ArrayRef,
        items_in: impl Fn(usize) -> Range<usize> + 'a,
    ) -> Result<Speller<'a>, ArrowError> {
        let spell_item = speller(items, Style::Json)?;
        Ok(self.quotable(move |row, out| {
            out.push(b'[');
            for item in items_in(row) {
                spell_item(item, out)?;
                out.push(b',');
            }
            close(b']', out);
            Ok(())
        }))
    }

    fn structs(self, fields: &Fields) -> Result<Speller<'a>, ArrowError> {
        let mut members = Vec::with_capacity(fields.len());
        for (field, column) in fields.iter().zip(self.array.as_struct().columns()) {
            let key = Key::new(field.name(), members.len());
            members.push((key, speller(column, Style::Json)?));
        }
        Ok(self.quotable(move |row, out| {
            out.push(b'{');
            for (key, spell_value) in &members {
                key.push(out);
                spell_value(row, out)?;
            }
            out.push(b'}');
            Ok(())
        }))
    }

    fn maps(self, maps: &'a MapArray) -> Result<Speller<'a>, ArrowError> {
        if !maps.key_type().is_string() {
            return Err(self.unsupported());
        }
        if maps.keys().null_count() > 0 {
            return Err(ArrowError::InvalidArgumentError(
                "a map has a null key".into(),
            ));
        }
        let spell_key = speller(maps.keys(), Style::Json)?;
        let spell_value = speller(maps.values(), Style::Json)?;
        let offsets = maps.value_offsets();
        Ok(self.quotable(move |row, out| {
            out.push(b'{');
            for entry in offsets[row].as_usize()..offsets[row + 1].as_usize() {
                spell_key(entry, out)?;
                out.push(b':');
                spell_value(entry, out)?;
                out.push(b',');
            }
            close(b'}', out);
            Ok(())
        }))
    }

    fn dictionary<K: ArrowDictionaryKeyType>(
        self,
        dictionary: &'a DictionaryArray<K>,
    ) -> Result<Speller<'a>, ArrowError> {
        let keys: &[K::Native] = dictionary.keys().values();
        let spell_value = speller(dictionary.values(), self.style)?;
        Ok(self.nullable(move |row, out| spell_value(keys[row].as_usize(), out)))
    }

    fn runs<R: RunEndIndexType>(self, runs: &'a RunArray<R>) -> Result<Speller<'a>, ArrowError> {
        let spell_value = speller(runs.values(), self.style)?;
        Ok(Box::new(move |row, out| {
            spell_value(runs.get_physical_index(row), out)
        }))
    }
}

/// Ends a list or a map, in place of the comma behind its last item.
#[inline]
fn close(bracket: u8, out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

#[inline(never)]
fn push_formatted(formatter: &ArrayFormatter, row: usize, out: &mut Vec<u8>) -> Spelled {
    let start = out.len();
    formatter.value(row).write(&mut ByteWriter(out))?;
    // This is all that Arrow says of a duration beyond its range.
    if out[start..].starts_with(b"<invalid>") {
        let cause = "a duration is too long to be spelled";
        return Err(ArrowError::CastError(cause.into()).into());
    }
    Ok(())
}

struct ByteWriter<'a>(&'a mut Vec<u8>);

impl std::fmt::Write for ByteWriter<'_> {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

/// What stands before a value in a JSON object, such as `,"name":`.
pub struct Key {
    /// At least [`Self::PADDED_BYTES`].
    padded: Vec<u8>,
    length: usize,
}

impl Key {
    /// Nearly every key fits, and is copied in one step.
    const PADDED_BYTES: usize = 32;

    pub fn new(name: &str, position: usize) -> Self {
        let mut padded = Vec::with_capacity(Self::PADDED_BYTES);
        if position > 0 {
            padded.push(b',');
        }
        push_json_string(PaddedText::of(name.as_bytes()), &mut padded);
        padded.push(b':');
        let length = padded.len();
        padded.resize(length.max(Self::PADDED_BYTES), 0);
        Self { padded, length }
    }

    #[inline(always)]
    pub fn push(&self, out: &mut Vec<u8>) {
        match <&[u8; Self::PADDED_BYTES]>::try_from(self.padded.as_slice()) {
            Ok(padded) => push_prefix(padded, self.length, out),
            Err(_) => out.extend_from_slice(&self.padded),
        }
    }
}
