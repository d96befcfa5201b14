//! Grouping in an array gives what grouping in a map gives.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, ArrowPrimitiveType, AsArray, Decimal128Array, DictionaryArray, Float64Array,
    Int8Array, Int16Array, Int64Array, StringArray, StringViewArray,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType::{
    self, Decimal128, Float64, Int8, Int16, Int64, Utf8, Utf8View,
};
use datafusion::arrow::datatypes::{Decimal128Type, Float64Type, Int16Type, Int64Type};
use rand::prelude::*;
use vortex_array::compute::Aggregate::{self, Count, Max, Mean, Min, Sum};
use vortex_array::{Context, ErrorKind, MemoryLimit};
use vortex_datafusion::kernels::{DenseGroups, DenseKey, Narrowing};

use crate::for_seeds;

/// Each row's one value comes in all these types.
const INPUTS: [DataType; 3] = [Int64, Decimal128(19, 2), Float64];
/// Each with the position of its input.
const AGGREGATES: [(Aggregate, Option<usize>); 8] = [
    (Count, Some(0)),
    (Sum, Some(0)),
    (Min, Some(0)),
    (Max, Some(0)),
    (Count, None),
    (Sum, Some(1)),
    (Mean, Some(1)),
    (Mean, Some(2)),
];
/// Sums of the large one wrap as integers.
const VALUES: [Option<i64>; 3] = [
    None,
    Some(i64::MAX / 4096 * 4096 - (1 << 20)),
    Some(-4096 << 8),
];
const FLAGS: [Option<&str>; 4] = [None, Some(""), Some("\0"), Some("R")];
const COLOURS: [Option<&str>; 3] = [None, Some("red"), Some("green")];

struct Row {
    number: Option<i16>,
    flag: Option<&'static str>,
    /// Of its colour, in the batch's dictionary.
    code: Option<i8>,
    value: Option<i64>,
}

fn range(min: i128, max: i128) -> DenseKey {
    DenseKey::Range(Narrowing::integers(&Int16, min, max).unwrap())
}

/// For a row's number, flag and colour.
fn keys() -> Vec<DenseKey> {
    vec![
        range(-2, 3),
        DenseKey::Range(Narrowing::strings(&Utf8View, 1, Some([b"", b"R"])).unwrap()),
        DenseKey::Dictionary {
            data_type: DataType::Dictionary(Int8.into(), Utf8.into()),
            entries: 2,
        },
    ]
}

fn random_row(rng: &mut StdRng) -> Row {
    Row {
        number: rng.random_bool(0.9).then(|| rng.random_range(-2..=3)),
        flag: *FLAGS.choose(rng).unwrap(),
        code: rng.random_bool(0.9).then(|| rng.random_range(0..4)),
        value: *VALUES.choose(rng).unwrap(),
    }
}

fn key_columns(rows: &[Row], dictionary: Vec<Option<&str>>) -> [ArrayRef; 3] {
    let numbers: Int16Array = rows.iter().map(|row| row.number).collect();
    let flags: StringViewArray = rows.iter().map(|row| row.flag).collect();
    let codes: Int8Array = rows.iter().map(|row| row.code).collect();
    let colours = DictionaryArray::new(codes, Arc::new(StringArray::from(dictionary)));
    [Arc::new(numbers), Arc::new(flags), Arc::new(colours)]
}

fn input_columns(rows: &[Row]) -> [ArrayRef; 3] {
    let integers: Int64Array = rows.iter().map(|row| row.value).collect();
    let decimals: Decimal128Array = integers.unary(i128::from);
    let floats: Float64Array = integers.unary(|value| value as f64);
    [
        Arc::new(integers),
        Arc::new(decimals.with_data_type(Decimal128(19, 2))),
        Arc::new(floats),
    ]
}

fn value_at<T: ArrowPrimitiveType>(column: &ArrayRef, row: usize) -> Option<T::Native> {
    column
        .is_valid(row)
        .then(|| column.as_primitive::<T>().value(row))
}

/// Checks the `results` of [`AGGREGATES`] for a group whose rows have these `values`.
fn check_group(results: &[ArrayRef], group: usize, values: &[Option<i64>]) {
    let valid = || values.iter().flatten().copied();
    let count = valid().count() as i64;
    let integer = |result: usize| value_at::<Int64Type>(&results[result], group);
    assert_eq!(integer(0), Some(count));
    assert_eq!(integer(1), valid().reduce(i64::wrapping_add));
    assert_eq!(integer(2), valid().min());
    assert_eq!(integer(3), valid().max());
    assert_eq!(integer(4), Some(values.len() as i64));

    let sum = valid().map(i128::from).reduce(|sum, value| sum + value);
    let decimal = |result: usize| value_at::<Decimal128Type>(&results[result], group);
    assert_eq!(decimal(5), sum);
    // A mean has four more digits after the point.
    assert_eq!(decimal(6), sum.map(|sum| sum * 10_000 / i128::from(count)));
    let floats = valid().map(|value| value as f64);
    let float_sum = floats.reduce(|sum, value| sum + value);
    let mean = float_sum.map(|sum| sum / count as f64);
    assert_eq!(value_at::<Float64Type>(&results[7], group), mean);
}

#[test]
fn groups_agree_with_a_map() {
    for_seeds(40, |rng| {
        let mut groups = DenseGroups::new(keys(), &INPUTS, &AGGREGATES, Context::default())?;
        let mut expected = BTreeMap::<_, Vec<Option<i64>>>::new();
        for _ in 0..rng.random_range(0..4) {
            // Each batch has its own dictionary, with nulls and repeats.
            let dictionary: Vec<_> = (0..4).map(|_| *COLOURS.choose(rng).unwrap()).collect();
            let len = *[0, 30, 2500].choose(rng).unwrap();
            let rows: Vec<_> = (0..len).map(|_| random_row(rng)).collect();
            for row in &rows {
                let colour = row.code.and_then(|code| dictionary[code as usize]);
                let key = (row.number, row.flag, colour);
                expected.entry(key).or_default().push(row.value);
            }
            groups.update(&key_columns(&rows, dictionary), &input_columns(&rows))?;
        }

        let found = groups.finish()?;
        let (keys, results) = found.split_at(3);
        assert_eq!(*results[5].data_type(), Decimal128(29, 2));
        assert_eq!(*results[6].data_type(), Decimal128(23, 6));
        assert_eq!(keys[0].len(), expected.len());
        let colours = cast(&keys[2], &Utf8)?;
        let keys = itertools::izip!(
            keys[0].as_primitive::<Int16Type>(),
            keys[1].as_string_view(),
            colours.as_string::<i32>()
        );
        for (group, key) in keys.enumerate() {
            check_group(results, group, &expected.remove(&key).unwrap());
        }
        Ok(())
    });
}

#[test]
fn what_does_not_fit_is_refused_up_front() {
    let budget = MemoryLimit::new(100_000);
    let new = |keys: Vec<DenseKey>, aggregate, input: DataType| {
        let cx = Context::new(Some(budget.clone()), usize::MAX);
        DenseGroups::new(keys, &[input], &[(Sum, Some(0)), (aggregate, Some(0))], cx)
            .map_err(|error| error.kind())
    };
    assert_eq!(
        new(vec![range(0, 30_000); 5], Sum, Int64).err(),
        Some(ErrorKind::Limit)
    );
    assert_eq!(
        new(vec![range(0, 30_000)], Sum, Int64).err(),
        Some(ErrorKind::Limit)
    );
    assert_eq!(
        new(vec![range(0, 9)], Mean, Decimal128(38, 0)).err(),
        Some(ErrorKind::Unsupported)
    );
    assert_eq!(
        new(vec![range(0, 9)], Min, Float64).err(),
        Some(ErrorKind::Unsupported)
    );
    assert_eq!(budget.used(), 0);
    let mut groups = new(vec![range(0, 999)], Sum, Int64).unwrap();
    assert!(budget.used() >= 8000);
    let key: ArrayRef = Arc::new(Int16Array::from(vec![1000]));
    let input: ArrayRef = Arc::new(Int64Array::from(vec![1]));
    assert_eq!(
        groups.update(&[key], &[input]).unwrap_err().kind(),
        ErrorKind::Invalid
    );
}
