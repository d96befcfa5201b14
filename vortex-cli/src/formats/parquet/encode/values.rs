//! Gathers a leaf's values in their physical type, as they are or as a dictionary.

use std::hash::{Hash, Hasher};

use anyhow::{Result, bail};
use arrow_array::builder::BinaryViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Decimal256Type};
use arrow_array::{Array, ArrayRef, BinaryViewArray};
use arrow_buffer::{ArrowNativeType, i256};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field};
use arrow_select::take::take;
use half::f16;
use parquet::basic::Type as PhysicalType;
use parquet::schema::types::ColumnDescPtr;
use vortex_file::array::arrow::types::value_type;

use super::chunk::{ChunkValues, EncodedChunk, encode_chunk};
use super::dictionary::{DictionaryBuilder, Recent};
use super::levels::Entries;
use super::plain::Plain;
use crate::formats::parquet::column_types::is_ordered;

/// A dictionary is kept if it has at most one value for this many of the chunk. With more, zstd alone does better.
const VALUES_PER_DISTINCT: usize = 8;
/// The items of lists can make a chunk very long. This bounds the time that is lost where they don't repeat.
const MOST_DISTINCT: usize = 1 << 15;

pub fn encode_leaf(
    field: &Field,
    batches: &[Entries],
    column: &ColumnDescPtr,
) -> Result<EncodedChunk> {
    use DataType::*;
    use PhysicalType::{BOOLEAN, INT32, INT64};
    let leaf = Leaf {
        field,
        batches,
        column,
    };
    // Unsigned integers are told apart for the sake of their bounds. A decimal's precision says that it fits.
    match (value_type(field.data_type()), column.physical_type()) {
        (Null, _) => leaf.encode(ChunkValues::<i32>::Plain(Vec::new())),
        (_, BOOLEAN) => leaf.bools(),
        (Int8, _) => leaf.numbers::<i8, i32>(i32::from),
        (Int16, _) => leaf.numbers::<i16, i32>(i32::from),
        (UInt8, _) => leaf.numbers::<u8, u32>(u32::from),
        (UInt16, _) => leaf.numbers::<u16, u32>(u32::from),
        (UInt32, _) => leaf.numbers(|number: u32| number),
        (UInt64, _) => leaf.numbers(|number: u64| number),
        (Float16, _) => leaf.numbers(|number: f16| number),
        (Float32, _) => leaf.numbers(|number: f32| number),
        (Float64, _) => leaf.numbers(|number: f64| number),
        (Decimal32(..), INT64) => leaf.numbers::<i32, i64>(i64::from),
        (Decimal64(..), INT32) => leaf.numbers(|digits: i64| digits as i32),
        (Decimal128(..), INT32) => leaf.numbers(|digits: i128| digits as i32),
        (Decimal128(..), INT64) => leaf.numbers(|digits: i128| digits as i64),
        (Decimal256(..), INT32) => leaf.numbers(|digits: i256| digits.as_i128() as i32),
        (Decimal256(..), INT64) => leaf.numbers(|digits: i256| digits.as_i128() as i64),
        (_, INT32) => leaf.numbers(|number: i32| number),
        (_, INT64) => leaf.numbers(|number: i64| number),
        _ => leaf.bytes(),
    }
}

struct Leaf<'a> {
    field: &'a Field,
    batches: &'a [Entries],
    column: &'a ColumnDescPtr,
}

impl Leaf<'_> {
    fn encode<T: Plain>(&self, values: ChunkValues<T>) -> Result<EncodedChunk> {
        encode_chunk(&values, self.batches, self.column)
    }

    /// The most values that the dictionary may have, in a chunk of `len`.
    fn most_distinct(&self, len: usize) -> usize {
        match self.field.data_type() {
            DataType::Dictionary(..) => usize::MAX,
            _ => (len / VALUES_PER_DISTINCT).min(MOST_DISTINCT),
        }
    }

    fn bools(&self) -> Result<EncodedChunk> {
        let mut values = Vec::new();
        for entries in self.batches {
            let bits = entries.array.as_boolean().values();
            for range in entries.value_ranges() {
                values.extend(range.map(|position| bits.value(position)));
            }
        }
        self.encode(ChunkValues::Plain(values))
    }

    fn numbers<N: ArrowNativeType, T: Plain>(
        &self,
        to_physical: impl Fn(N) -> T,
    ) -> Result<EncodedChunk> {
        let capacity = self.batches.iter().map(|entries| entries.array.len()).sum();
        let mut values = Vec::with_capacity(capacity);
        for entries in self.batches {
            let data = unpacked(&entries.array)?.to_data();
            let numbers = data.buffer::<N>(0);
            for range in entries.value_ranges() {
                values.extend(numbers[range].iter().map(|&number| to_physical(number)));
            }
        }
        self.encode(self.number_dictionary(values))
    }

    /// `values` as a dictionary, if they repeat enough.
    fn number_dictionary<T: Plain>(&self, values: Vec<T>) -> ChunkValues<T> {
        let len = values.len();
        let mut builder = DictionaryBuilder::new(len, self.most_distinct(len));
        let cells = values.iter().map(bits_of);
        let by_bits = |position: usize| ByBits(values[position]);
        if len == 0 || !builder.extend(cells, &mut Recent::new(len), by_bits) {
            return ChunkValues::Plain(values);
        }
        ChunkValues::Dictionary {
            distinct: builder.distinct.iter().map(|number| number.0).collect(),
            codes: builder.codes,
        }
    }

    fn bytes(&self) -> Result<EncodedChunk> {
        let mut arrays = Vec::new();
        // The values of each dictionary. Batches often share one.
        let mut dictionaries: Vec<BinaryViewArray> = Vec::new();
        let mut last_values: Option<ArrayData> = None;
        for entries in self.batches {
            let Some(dictionary) = entries.array.as_any_dictionary_opt() else {
                arrays.push(self.as_views(&entries.array)?);
                continue;
            };
            let values = dictionary.values().to_data();
            if !last_values.is_some_and(|last| last.ptr_eq(&values)) {
                dictionaries.push(self.as_views(dictionary.values())?);
            }
            last_values = Some(values);
            let values = &dictionaries[dictionaries.len() - 1];
            let unpacked = take(values, dictionary.keys(), None)?;
            arrays.push(unpacked.as_binary_view().clone());
        }
        let categories = if is_ordered(self.field) {
            &dictionaries[..]
        } else {
            &[]
        };
        match self.byte_dictionary(&arrays, categories) {
            Some(dictionary) => self.encode(dictionary),
            None => {
                let mut values = Vec::with_capacity(arrays.iter().map(Array::len).sum());
                for (array, entries) in arrays.iter().zip(self.batches) {
                    for range in entries.value_ranges() {
                        values.extend(range.map(|position| array.value(position)));
                    }
                }
                self.encode(ChunkValues::Plain(values))
            }
        }
    }

    /// A dictionary for `arrays`, if their values repeat enough. It starts with the `categories`, since readers take
    /// the order of those, and the unused ones, from the dictionary page.
    fn byte_dictionary<'a>(
        &self,
        arrays: &'a [BinaryViewArray],
        categories: &'a [BinaryViewArray],
    ) -> Option<ChunkValues<&'a [u8]>> {
        let len = arrays.iter().map(|own| own.len() - own.null_count()).sum();
        if len == 0 && !is_ordered(self.field) {
            return None;
        }
        let mut builder = DictionaryBuilder::new(len, self.most_distinct(len));
        for values in categories {
            builder.distinct.extend(values.iter().flatten());
        }
        for (array, entries) in arrays.iter().zip(self.batches) {
            // The view of a long string means something only in its own array.
            let recent = &mut Recent::new(array.len());
            for range in entries.value_ranges() {
                let views = array.views()[range.clone()].iter().copied();
                if !builder.extend(views, recent, |at| array.value(range.start + at)) {
                    return None;
                }
            }
        }
        Some(ChunkValues::Dictionary {
            distinct: builder.distinct.into_iter().collect(),
            codes: builder.codes,
        })
    }

    /// The bytes that are stored for each value.
    fn as_views(&self, array: &ArrayRef) -> Result<BinaryViewArray> {
        let width = self.column.type_length() as usize;
        Ok(match array.data_type() {
            DataType::Decimal128(..) => {
                let decimals = array.as_primitive::<Decimal128Type>().values();
                last_bytes(decimals.iter().map(|digits| digits.to_be_bytes()), width)
            }
            DataType::Decimal256(..) => {
                let decimals = array.as_primitive::<Decimal256Type>().values();
                last_bytes(decimals.iter().map(|digits| digits.to_be_bytes()), width)
            }
            text if text.is_string() => {
                let views = arrow_cast::cast(array, &DataType::Utf8View)?;
                views.as_string_view().clone().to_binary_view()
            }
            other if other.is_binary() => {
                let views = arrow_cast::cast(array, &DataType::BinaryView)?;
                views.as_binary_view().clone()
            }
            other => bail!("the type {other} is unsupported in Parquet"),
        })
    }
}

/// The last `width` bytes of each big-endian decimal. Those before them only repeat its sign.
fn last_bytes<const N: usize>(
    decimals: impl ExactSizeIterator<Item = [u8; N]>,
    width: usize,
) -> BinaryViewArray {
    let mut views = BinaryViewBuilder::with_capacity(decimals.len());
    for bytes in decimals {
        views.append_value(&bytes[N - width..]);
    }
    views.finish()
}

fn unpacked(array: &ArrayRef) -> Result<ArrayRef> {
    match array.as_any_dictionary_opt() {
        Some(dictionary) => Ok(take(dictionary.values(), dictionary.keys(), None)?),
        None => Ok(array.clone()),
    }
}

#[inline(always)]
fn bits_of<T: Plain>(number: &T) -> u64 {
    let mut bits = [0; size_of::<u64>()];
    bits[..size_of::<T>()].copy_from_slice(number.bytes());
    u64::from_le_bytes(bits)
}

/// A number that equals only those with the same bits, so that a dictionary keeps each zero and each NaN.
struct ByBits<T>(T);

impl<T: Plain> PartialEq for ByBits<T> {
    fn eq(&self, other: &Self) -> bool {
        bits_of(&self.0) == bits_of(&other.0)
    }
}

impl<T: Plain> Eq for ByBits<T> {}

impl<T: Plain> Hash for ByBits<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(bits_of(&self.0));
    }
}
