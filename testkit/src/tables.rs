//! Random Arrow data with the kinds of pattern that each encoding is for.

use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field, TimeUnit};
use rand::prelude::*;

/// A type with up to `nesting` containers around its leaves.
pub fn random_type(rng: &mut impl Rng, nesting: usize) -> DataType {
    use DataType::*;
    let kind = rng.random_range(0..if nesting == 0 { 1 } else { 8 });
    let mut child = |name: &str| Arc::new(Field::new(name, random_type(rng, nesting - 1), true));
    match kind {
        4 => List(child("item")),
        5 => FixedSizeList(child("element"), rng.random_range(1..4)),
        6 => Struct([child("a"), child("b")].into()),
        7 => Map(
            Field::new_struct(
                "entries",
                [Field::new("key", Utf8, false).into(), child("value")],
                false,
            )
            .into(),
            false,
        ),
        _ => {
            let numbers = [
                Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, Float32,
                Float64, Float64,
            ];
            let times = [
                Date32,
                Timestamp(TimeUnit::Microsecond, None),
                Timestamp(TimeUnit::Second, Some("+05:30".into())),
            ];
            let others = [
                Null,
                Boolean,
                Utf8,
                Utf8View,
                LargeUtf8,
                Binary,
                Decimal128(19, 2),
                Decimal256(40, 3),
            ];
            [&numbers[..], &times, &others]
                .concat()
                .choose(rng)
                .unwrap()
                .clone()
        }
    }
}

fn integers(rng: &mut impl Rng, len: usize) -> Vec<i64> {
    let (bits, step) = (
        *[0, 1, 3, 7, 12, 20, 33, 64].choose(rng).unwrap(),
        *[1, 1, 1, 60, 1_000_000].choose(rng).unwrap(),
    );
    let base = *[0, 0, -50, 1_700_000_000, i64::MIN, i64::MAX - 9]
        .choose(rng)
        .unwrap();
    let (pattern, rarity, salt) = (
        rng.random_range(0..8),
        rng.random_range(3..300),
        rng.random::<u64>(),
    );
    let (mut last, mut rng) = (0u64, StdRng::seed_from_u64(salt));
    let values = (0..len as u64).map(|row| {
        let (fresh, is_rare) = (
            rng.random::<u64>().unbounded_shr(64 - bits),
            rng.random_ratio(1, rarity),
        );
        last = match pattern {
            0 => row,
            1 => last.wrapping_add(fresh % 16),
            2 if !is_rare => last,
            3 if !is_rare => 0,
            4 if is_rare => rng.random(),
            5 => (fresh % 40).wrapping_mul(salt),
            6 => (row / 1024 * 64 + fresh % 30).wrapping_mul(salt),
            _ => fresh,
        };
        base.wrapping_add((last as i64).wrapping_mul(step))
    });
    values.collect()
}

fn nulls(rng: &mut impl Rng, len: usize) -> Option<NullBuffer> {
    let (percent, stretch) = (
        *[0, 0, 0, 1, 30, 97, 100].choose(rng).unwrap(),
        *[1, 1, 200].choose(rng).unwrap(),
    );
    let mut rng = StdRng::seed_from_u64(rng.random());
    let stretches = std::iter::repeat_with(|| !rng.random_ratio(percent, 100));
    (percent > 0).then(|| {
        stretches
            .flat_map(|is_valid| std::iter::repeat_n(is_valid, stretch))
            .take(len)
            .collect()
    })
}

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
    (0..words)
        .map(|at| WORDS[(number as u64 >> (3 * at)) as usize % 8])
        .collect()
}

fn floats(rng: &mut impl Rng, numbers: &[i64]) -> Float64Array {
    let (divisor, has_odd_ones) = (
        *[1.0, 100.0, 7.0].choose(rng).unwrap(),
        rng.random_bool(0.3),
    );
    let odd = [f64::NAN, -f64::NAN, -0.0, f64::INFINITY, f64::NEG_INFINITY];
    let float = |(row, &it): (usize, &i64)| {
        if has_odd_ones && row % 97 == 5 {
            odd[row % 5]
        } else {
            it as f64 / divisor
        }
    };
    numbers.iter().enumerate().map(float).collect()
}

/// `len` values of a type that [`random_type`] gives. There are values under the nulls too.
pub fn random_array(rng: &mut impl Rng, data_type: &DataType, len: usize) -> ArrayRef {
    let (numbers, nulls) = (integers(rng, len), nulls(rng, len));
    let offsets = OffsetBuffer::<i32>::from_lengths(numbers.iter().map(|&it| it as usize % 4));
    let (elements, words) = (offsets[len] as usize, rng.random_range(1..12));
    let values: ArrayRef = match data_type {
        DataType::Null => return Arc::new(NullArray::new(len)),
        DataType::Boolean => Arc::new(BooleanArray::from_iter(
            numbers.iter().map(|it| Some(it & 1 == 1)),
        )),
        DataType::List(item) => Arc::new(ListArray::new(
            item.clone(),
            offsets,
            random_array(rng, item.data_type(), elements),
            None,
        )),
        DataType::FixedSizeList(item, size) => Arc::new(FixedSizeListArray::new(
            item.clone(),
            *size,
            random_array(rng, item.data_type(), len * *size as usize),
            None,
        )),
        DataType::Struct(fields) => Arc::new(StructArray::new(
            fields.clone(),
            fields
                .iter()
                .map(|it| random_array(rng, it.data_type(), len))
                .collect(),
            None,
        )),
        DataType::Map(entry, _) => {
            let DataType::Struct(fields) = entry.data_type() else {
                panic!("{entry} is no entry")
            };
            let keys = Arc::new(StringArray::from_iter_values(
                (0..elements as i64).map(|it| text(it, 2)),
            ));
            let entries = StructArray::new(
                fields.clone(),
                vec![keys, random_array(rng, fields[1].data_type(), elements)],
                None,
            );
            Arc::new(MapArray::new(entry.clone(), offsets, entries, None, false))
        }
        _ if data_type.is_floating() => cast(&floats(rng, &numbers), data_type).unwrap(),
        _ if data_type.is_primitive() => {
            let width = data_type.primitive_width().unwrap();
            let cells = numbers.iter().flat_map(|&it| {
                arrow_buffer::i256::from(it)
                    .to_le_bytes()
                    .into_iter()
                    .take(width)
            });
            let data = ArrayData::builder(data_type.clone())
                .len(len)
                .add_buffer(cells.collect())
                .align_buffers(true);
            make_array(data.build().unwrap())
        }
        _ => cast(
            &StringArray::from_iter_values(numbers.iter().map(|&it| text(it, words))),
            data_type,
        )
        .unwrap(),
    };
    make_array(
        values
            .into_data()
            .into_builder()
            .nulls(nulls)
            .build()
            .unwrap(),
    )
}

/// A few columns, most often of a few blocks of rows and now and then of a few zones.
pub fn random_batch(rng: &mut impl Rng, nesting: usize) -> RecordBatch {
    let most = *[2, 50, 1100, 5000, 5000, 30_000].choose(rng).unwrap();
    let len = rng.random_range(most / 3..most);
    let columns = ["a", "b", "c"]
        .into_iter()
        .take(rng.random_range(1..=3))
        .map(|name| {
            let data_type = random_type(rng, nesting);
            let array = random_array(rng, &data_type, len + 3).slice(3, len);
            (
                name,
                array.clone(),
                array.logical_null_count() > 0 || data_type == DataType::Null || len % 2 == 0,
            )
        });
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}
