//! Random Arrow data with the kinds of pattern that each encoding is for.
//!
//! Every array starts as patterned integers, which are then turned into values of its type. An entry that is repeated
//! in a list of choices is that much likelier.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BooleanArray, FixedSizeListArray, Float64Array, ListArray, MapArray,
    NullArray, RecordBatch, StringArray, StructArray, make_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer, i256};
use arrow_cast::cast;
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field, FieldRef, TimeUnit};
use rand::prelude::*;
use vortex_file::array::BLOCK;

/// Columns are sliced by this many rows, so that their bitmaps start inside a byte.
const SLICE_OFFSET: usize = 3;

/// A batch of nullable columns.
pub fn batch<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> RecordBatch {
    let nullable = columns.into_iter().map(|(name, array)| (name, array, true));
    RecordBatch::try_from_iter_with_nullable(nullable).unwrap()
}

/// A few columns, most often of a few blocks of rows and now and then of a few zones.
pub fn random_batch(rng: &mut impl Rng, nesting: usize) -> RecordBatch {
    let most_rows = *[2, 50, 1100, 5000, 5000, 30_000].choose(rng).unwrap();
    let len = rng.random_range(most_rows / 3..most_rows);
    let width: usize = rng.random_range(1..=3);
    let mut columns = Vec::new();
    for name in &["a", "b", "c"][..width] {
        let data_type = random_type(rng, nesting);
        let array = random_array(rng, &data_type, SLICE_OFFSET + len).slice(SLICE_OFFSET, len);
        let has_nulls = array.logical_null_count() > 0 || data_type == DataType::Null;
        // In half of the batches, columns without nulls are nullable too.
        let is_nullable = has_nulls || len % 2 == 0;
        columns.push((name, array, is_nullable));
    }
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

/// A type with up to `nesting` containers around its leaves.
pub fn random_type(rng: &mut impl Rng, nesting: usize) -> DataType {
    // Kinds 0 to 3 are leaves.
    let kinds = if nesting == 0 { 1 } else { 8 };
    let kind = rng.random_range(0..kinds);
    let mut child = |name: &str| Arc::new(Field::new(name, random_type(rng, nesting - 1), true));
    match kind {
        4 => DataType::List(child("item")),
        5 => DataType::FixedSizeList(child("element"), rng.random_range(1..4)),
        6 => DataType::Struct([child("a"), child("b")].into()),
        7 => {
            let key = Arc::new(Field::new("key", DataType::Utf8, false));
            let entries = Field::new_struct("entries", [key, child("value")], false);
            DataType::Map(entries.into(), false)
        }
        _ => random_leaf_type(rng),
    }
}

fn random_leaf_type(rng: &mut impl Rng) -> DataType {
    use DataType::*;
    let leaves = [
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Float64,
        Float64,
        Date32,
        Timestamp(TimeUnit::Microsecond, None),
        Timestamp(TimeUnit::Second, Some("+05:30".into())),
        Null,
        Boolean,
        Utf8,
        Utf8View,
        LargeUtf8,
        Binary,
        Decimal128(19, 2),
        Decimal256(40, 3),
    ];
    leaves.choose(rng).unwrap().clone()
}

/// `len` values of a type that [`random_type`] gives. There are values under the nulls too.
pub fn random_array(rng: &mut impl Rng, data_type: &DataType, len: usize) -> ArrayRef {
    let numbers = random_integers(rng, len);
    let nulls = random_nulls(rng, len);
    let words_per_string = rng.random_range(1..12);
    let values: ArrayRef = match data_type {
        DataType::Null => return Arc::new(NullArray::new(len)),
        DataType::Boolean => {
            let is_odd = numbers.iter().map(|number| Some(number & 1 == 1));
            Arc::new(BooleanArray::from_iter(is_odd))
        }
        DataType::List(item) => {
            let offsets = list_offsets(&numbers);
            let elements = random_array(rng, item.data_type(), offsets[len] as usize);
            Arc::new(ListArray::new(item.clone(), offsets, elements, None))
        }
        DataType::FixedSizeList(item, size) => {
            let elements = random_array(rng, item.data_type(), len * *size as usize);
            Arc::new(FixedSizeListArray::new(item.clone(), *size, elements, None))
        }
        DataType::Struct(fields) => {
            let children = fields
                .iter()
                .map(|field| random_array(rng, field.data_type(), len))
                .collect();
            Arc::new(StructArray::new(fields.clone(), children, None))
        }
        DataType::Map(entry, _) => Arc::new(random_maps(rng, entry, list_offsets(&numbers))),
        _ if data_type.is_floating() => cast(&random_floats(rng, &numbers), data_type).unwrap(),
        _ if data_type.is_primitive() => fixed_width_values(&numbers, data_type),
        _ => {
            let strings = numbers.iter().map(|&number| text(number, words_per_string));
            cast(&StringArray::from_iter_values(strings), data_type).unwrap()
        }
    };
    let with_nulls = values.into_data().into_builder().nulls(nulls);
    make_array(with_nulls.build().unwrap())
}

/// How integers follow each other.
enum Pattern {
    Sequence,
    Rising,
    Runs,
    Sparse,
    Outliers,
    FewValues,
    FewValuesInEachBlock,
    Noise,
}

impl Pattern {
    fn random(rng: &mut impl Rng) -> Self {
        match rng.random_range(0..8) {
            0 => Self::Sequence,
            1 => Self::Rising,
            2 => Self::Runs,
            3 => Self::Sparse,
            4 => Self::Outliers,
            5 => Self::FewValues,
            6 => Self::FewValuesInEachBlock,
            _ => Self::Noise,
        }
    }
}

/// Each is `base + step * term`, with wrapping, where the terms follow a [`Pattern`].
fn random_integers(rng: &mut impl Rng, len: usize) -> Vec<i64> {
    const BASES: [i64; 6] = [0, 0, -50, 1_700_000_000, i64::MIN, i64::MAX - 9];
    let noise_bits = *[0, 1, 3, 7, 12, 20, 33, 64].choose(rng).unwrap();
    let step = *[1, 1, 1, 60, 1_000_000].choose(rng).unwrap();
    let base = *BASES.choose(rng).unwrap();
    let pattern = Pattern::random(rng);
    let rows_per_exception = rng.random_range(3..300);
    let salt: u64 = rng.random();
    // The rows have their own generator, so that they do not use up a fuzzer's input.
    let mut row_rng = StdRng::seed_from_u64(salt);

    let mut values = Vec::with_capacity(len);
    let mut term = 0u64;
    for row in 0..len as u64 {
        let noise = row_rng.random::<u64>().unbounded_shr(64 - noise_bits);
        let is_exception = row_rng.random_ratio(1, rows_per_exception);
        term = match pattern {
            Pattern::Sequence => row,
            Pattern::Rising => term.wrapping_add(noise % 16),
            Pattern::Runs if !is_exception => term,
            Pattern::Sparse if !is_exception => 0,
            Pattern::Outliers if is_exception => row_rng.random(),
            // The salt spreads the few values over all 64 bits, so that packing alone gains nothing.
            Pattern::FewValues => (noise % 40).wrapping_mul(salt),
            Pattern::FewValuesInEachBlock => {
                let block = row / BLOCK as u64;
                (block * 64 + noise % 30).wrapping_mul(salt)
            }
            Pattern::Runs | Pattern::Sparse | Pattern::Outliers | Pattern::Noise => noise,
        };
        values.push(base.wrapping_add((term as i64).wrapping_mul(step)));
    }
    values
}

/// No nulls, or nulls that come singly or in long runs.
fn random_nulls(rng: &mut impl Rng, len: usize) -> Option<NullBuffer> {
    let percent_null = *[0, 0, 0, 1, 30, 97, 100].choose(rng).unwrap();
    let run_len = *[1, 1, 200].choose(rng).unwrap();
    let mut row_rng = StdRng::seed_from_u64(rng.random());
    if percent_null == 0 {
        return None;
    }
    let mut validity = Vec::new();
    while validity.len() < len {
        let is_valid = !row_rng.random_ratio(percent_null, 100);
        validity.extend(repeat_n(is_valid, run_len));
    }
    validity.truncate(len);
    Some(validity.into())
}

/// `numbers` as whole numbers, cents or endless fractions, at times with a few special values among them.
fn random_floats(rng: &mut impl Rng, numbers: &[i64]) -> Float64Array {
    const SPECIALS: [f64; 5] = [f64::NAN, -f64::NAN, -0.0, f64::INFINITY, f64::NEG_INFINITY];
    const FIRST_SPECIAL_ROW: usize = 5;
    const ROWS_PER_SPECIAL: usize = 97;
    let divisor = *[1.0, 100.0, 7.0].choose(rng).unwrap();
    let mut floats: Vec<_> = numbers
        .iter()
        .map(|&number| number as f64 / divisor)
        .collect();
    if rng.random_bool(0.3) {
        for row in (FIRST_SPECIAL_ROW..floats.len()).step_by(ROWS_PER_SPECIAL) {
            floats[row] = SPECIALS[row % SPECIALS.len()];
        }
    }
    floats.into()
}

fn random_maps(rng: &mut impl Rng, entry: &FieldRef, offsets: OffsetBuffer<i32>) -> MapArray {
    let DataType::Struct(fields) = entry.data_type() else {
        panic!("{entry} is no entry")
    };
    let count = offsets[offsets.len() - 1] as usize;
    let keys = StringArray::from_iter_values((0..count as i64).map(|index| text(index, 2)));
    let values = random_array(rng, fields[1].data_type(), count);
    let entries = StructArray::new(fields.clone(), vec![Arc::new(keys), values], None);
    MapArray::new(entry.clone(), offsets, entries, None, false)
}

/// A list of up to three elements for each number.
fn list_offsets(numbers: &[i64]) -> OffsetBuffer<i32> {
    OffsetBuffer::from_lengths(numbers.iter().map(|&number| number as usize % 4))
}

/// `numbers`, each cut or sign-extended to the width of `data_type`.
fn fixed_width_values(numbers: &[i64], data_type: &DataType) -> ArrayRef {
    let width = data_type.primitive_width().unwrap();
    let mut bytes = Vec::new();
    for &number in numbers {
        bytes.extend_from_slice(&i256::from(number).to_le_bytes()[..width]);
    }
    let data = ArrayData::builder(data_type.clone())
        .len(numbers.len())
        .add_buffer(bytes.into())
        .align_buffers(true);
    make_array(data.build().unwrap())
}

/// The lowest `words` octal digits of `number`, each spelled as a word. Equal numbers give equal strings.
fn text(number: i64, words: usize) -> String {
    const WORDS: [&str; 8] = [
        "",
        "a",
        "the ",
        "vortex/",
        "é€",
        "\0",
        "http://example.org/",
        "50%_",
    ];
    let mut digits = number as u64;
    let mut text = String::new();
    for _ in 0..words {
        text.push_str(WORDS[(digits % 8) as usize]);
        digits /= 8;
    }
    text
}
