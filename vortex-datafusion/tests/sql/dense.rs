use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::array::{
    ArrayRef, Decimal128Array, DictionaryArray, Float64Array, Int8Array, Int16Array, Int64Array,
    StringArray, StringViewArray,
};
use datafusion::arrow::datatypes::DataType::{
    self, Decimal128, Float64, Int8, Int16, Int64, Utf8, Utf8View,
};
use datafusion::arrow::datatypes::{Decimal128Type, Float64Type, Int16Type, Int64Type};
use rand::prelude::*;
use vortex_array::compute::Aggregate::{Count, Max, Mean, Min, Sum};
use vortex_array::{Context, ErrorKind, MemoryLimit};
use vortex_datafusion::kernels::{DenseGroups, DenseKey, Narrowing};

use crate::for_seeds;

fn range(min: i128, max: i128) -> DenseKey {
    DenseKey::Range(Narrowing::integers(&Int16, min, max).unwrap())
}

#[test]
fn groups_agree_with_a_map() {
    for_seeds(40, |rng| {
        let coded = DataType::Dictionary(Int8.into(), Utf8.into());
        let keys = vec![
            range(-2, 3),
            DenseKey::Range(Narrowing::strings(&Utf8View, 1, Some([b"", b"R"])).unwrap()),
            DenseKey::Dictionary {
                data_type: coded,
                entries: 2,
            },
        ];
        let mut aggregates = [Count, Sum, Min, Max]
            .map(|aggregate| (aggregate, Some(0)))
            .to_vec();
        aggregates.extend([
            (Count, None),
            (Sum, Some(1)),
            (Mean, Some(1)),
            (Mean, Some(2)),
        ]);
        let mut groups = DenseGroups::new(
            keys,
            &[Int64, Decimal128(19, 2), Float64],
            &aggregates,
            Context::default(),
        )?;
        let mut expected = BTreeMap::<_, Vec<Option<i64>>>::new();
        for _ in 0..rng.random_range(0..4) {
            let entries: Vec<_> = (0..4)
                .map(|_| *[None, Some("red"), Some("green")].choose(rng).unwrap())
                .collect();
            let len = *[0, 30, 2500].choose(rng).unwrap();
            let rows = (0..len).map(|_| {
                let (number, code) = (rng.random_range(-2..=3i16), rng.random_range(0..4i8));
                let flag = *[None, Some(""), Some("\0"), Some("R")].choose(rng).unwrap();
                let value = *[
                    None,
                    Some(i64::MAX / 4096 * 4096 - (1 << 20)),
                    Some(-4096 << 8),
                ]
                .choose(rng)
                .unwrap();
                (
                    rng.random_bool(0.9).then_some(number),
                    flag,
                    rng.random_bool(0.9).then_some(code),
                    value,
                )
            });
            let rows: Vec<_> = rows.collect();
            for &(number, flag, code, value) in &rows {
                expected
                    .entry((number, flag, code.and_then(|code| entries[code as usize])))
                    .or_default()
                    .push(value);
            }
            let (codes, values) = (rows.iter().map(|row| row.2), rows.iter().map(|row| row.3));
            groups.update(
                &[
                    Arc::new(rows.iter().map(|row| row.0).collect::<Int16Array>()),
                    Arc::new(rows.iter().map(|row| row.1).collect::<StringViewArray>()),
                    Arc::new(DictionaryArray::new(
                        codes.collect::<Int8Array>(),
                        Arc::new(StringArray::from(entries)),
                    )),
                ],
                &[
                    Arc::new(values.clone().collect::<Int64Array>()),
                    Arc::new(
                        values
                            .clone()
                            .map(|it| it.map(i128::from))
                            .collect::<Decimal128Array>()
                            .with_data_type(Decimal128(19, 2)),
                    ),
                    Arc::new(
                        values
                            .map(|it| it.map(|it| it as f64))
                            .collect::<Float64Array>(),
                    ),
                ],
            )?;
        }
        let found = groups.finish()?;
        assert_eq!(
            [found[8].data_type(), found[9].data_type()],
            [&Decimal128(29, 2), &Decimal128(23, 6)]
        );
        let colours = datafusion::arrow::compute::cast(&found[2], &Utf8)?;
        let keys = itertools::izip!(
            found[0].as_primitive::<Int16Type>(),
            found[1].as_string_view(),
            colours.as_string::<i32>()
        );
        assert_eq!(found[0].len(), expected.len());
        for (group, key) in keys.enumerate() {
            let rows = expected.remove(&key).unwrap();
            let valid = || rows.iter().flatten().copied();
            let at = |column: usize| found[column].slice(group, 1);
            let integers =
                [3, 4, 5, 6, 7].map(|it| at(it).as_primitive::<Int64Type>().iter().next().unwrap());
            let (count, wrapped) = (valid().count() as i64, valid().reduce(i64::wrapping_add));
            assert_eq!(
                integers,
                [
                    Some(count),
                    wrapped,
                    valid().min(),
                    valid().max(),
                    Some(rows.len() as i64)
                ]
            );
            let decimals = [8, 9].map(|it| {
                at(it)
                    .as_primitive::<Decimal128Type>()
                    .iter()
                    .next()
                    .unwrap()
            });
            let sum = valid().map(i128::from).reduce(|a, b| a + b);
            assert_eq!(
                decimals,
                [sum, sum.map(|sum| sum * 10_000 / i128::from(count))]
            );
            let mean = valid()
                .map(|it| it as f64)
                .reduce(|a, b| a + b)
                .map(|sum| sum / count as f64);
            assert_eq!(
                at(10).as_primitive::<Float64Type>().iter().next().unwrap(),
                mean
            );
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
    let (key, input): (ArrayRef, ArrayRef) = (
        Arc::new(Int16Array::from(vec![1000])),
        Arc::new(Int64Array::from(vec![1])),
    );
    assert_eq!(
        groups.update(&[key], &[input]).unwrap_err().kind(),
        ErrorKind::Invalid
    );
}
