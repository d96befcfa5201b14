//! Narrowing a column keeps its order, and can be undone.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, Decimal128Array, Int32Array, StringViewArray,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, TimeUnit, UInt64Type};
use rand::prelude::*;
use vortex_array::{Context, ErrorKind, PType, Result};
use vortex_datafusion::kernels::Narrowing;

use crate::for_seeds;

/// Checks that `wide`, which holds `rows`, comes back, and that its distances compare as the rows do.
fn check<T: Ord>(narrowing: &Narrowing, wide: ArrayRef, rows: &[Option<T>]) -> Result<()> {
    let cx = &mut Context::default();
    // A slice shows whether offsets are heeded.
    let wide = wide.slice(1, rows.len() - 1);
    let rows = &rows[1..];
    let narrow = narrowing.narrow(&wide, cx)?;
    assert_eq!(*narrow.data_type(), narrowing.narrow_type());
    assert_eq!(&narrowing.widen(&narrow, cx)?, &wide);
    let distances = cast(&narrow, &DataType::UInt64)?;
    let distances: Vec<_> = distances.as_primitive::<UInt64Type>().iter().collect();
    for row in 1..rows.len() {
        let expected = rows[row - 1].cmp(&rows[row]);
        assert_eq!(distances[row - 1].cmp(&distances[row]), expected);
    }
    Ok(())
}

#[test]
fn integers_keep_their_order_and_come_back() {
    let types = [
        (DataType::Int8, PType::I8.range()),
        (DataType::UInt16, PType::U16.range()),
        (DataType::Int32, PType::I32.range()),
        (DataType::UInt64, PType::U64.range()),
        (
            DataType::Timestamp(TimeUnit::Second, None),
            PType::I64.range(),
        ),
        (DataType::Decimal128(38, 0), -(1 << 66)..=1 << 66),
    ];
    for_seeds(200, |rng| {
        let (data_type, range) = types.choose(rng).unwrap();
        let near_zero = (-3).max(*range.start());
        let minimums = [*range.start(), rng.random_range(range.clone()), near_zero];
        let min = *minimums.choose(rng).unwrap();
        let span = rng.random::<u64>() >> rng.random_range(1..64);
        let max = (min + i128::from(span)).min(*range.end());
        let mut rows = vec![None, Some(max), Some(min)];
        for _ in 0..rng.random_range(0..2500) {
            rows.push(rng.random_bool(0.9).then(|| rng.random_range(min..=max)));
        }
        let wide = Decimal128Array::from(rows.clone()).with_precision_and_scale(38, 0)?;
        let stored = if data_type.is_temporal() {
            &DataType::Int64
        } else {
            data_type
        };
        check(
            &Narrowing::integers(data_type, min, max).unwrap(),
            cast(&cast(&wide, stored)?, data_type)?,
            &rows,
        )
    });
}

#[test]
fn strings_keep_their_order_and_come_back() {
    for_seeds(200, |rng| {
        let types = [
            DataType::Utf8View,
            DataType::Utf8,
            DataType::BinaryView,
            DataType::LargeBinary,
        ];
        let data_type = types.choose(rng).unwrap();
        let longest = rng.random_range(0..=Narrowing::LONGEST_STRING);
        let letters = [0, 1, b'a', if data_type.is_string() { 0x7F } else { 0xFF }];
        let mut rows: Vec<Option<Vec<u8>>> = vec![None];
        for _ in 0..300 {
            let text = (0..rng.random_range(0..=longest))
                .map(|_| *letters.choose(rng).unwrap())
                .collect();
            rows.push(rng.random_bool(0.9).then_some(text));
        }
        let min = rows.iter().flatten().min().unwrap();
        let max = rows.iter().flatten().max().unwrap();
        let loose = [max.as_slice(), b"and then some"].concat();
        let bounds = *[None, Some([&min[..], max]), Some([&min[..], &loose])]
            .choose(rng)
            .unwrap();
        let wide = cast(&rows.iter().cloned().collect::<BinaryArray>(), data_type)?;
        check(
            &Narrowing::strings(data_type, longest, bounds).unwrap(),
            wide,
            &rows,
        )
    });
}

#[test]
fn the_smallest_type_is_picked() {
    let narrow_type =
        |min, max| Some(Narrowing::integers(&DataType::Int64, min, max)?.narrow_type());
    assert_eq!(narrow_type(-5, 250), Some(DataType::UInt8));
    assert_eq!(narrow_type(-5, 251), Some(DataType::UInt16));
    assert_eq!(narrow_type(1, 0), None);
    let letters = Narrowing::strings(&DataType::Utf8View, 1, Some([b"A", b"R"]));
    assert_eq!(letters.unwrap().bytes_saved(), 15);
    assert_eq!(Narrowing::strings(&DataType::Utf8View, 8, None), None);
    assert_eq!(Narrowing::integers(&DataType::Float64, 0, 1), None);
}

#[test]
fn a_value_outside_the_bounds_is_an_error() {
    let decimals = |value: i128| Arc::new(Decimal128Array::from(vec![value]));
    let cases: [ArrayRef; _] = [
        Arc::new(Int32Array::from(vec![Some(4), None])),
        Arc::new(Int32Array::from(vec![10])),
        decimals(4),
        decimals(7 + (1 << 64)),
        Arc::new(StringViewArray::from(vec!["abc"])),
    ];
    for wide in cases {
        let narrowing = match wide.data_type() {
            DataType::Utf8View => Narrowing::strings(wide.data_type(), 2, None),
            number => Narrowing::integers(number, 5, 9),
        };
        let narrow = narrowing.unwrap().narrow(&wide, &mut Context::default());
        assert_eq!(narrow.unwrap_err().kind(), ErrorKind::Invalid);
    }
}
