//! Every encoding, forced on every kind of column, gives back the values that went in.

use arrow_buffer::{BooleanBuffer, NullBuffer, i256};
use bytes::Bytes;
use half::f16;
use rand::prelude::*;
use vortex_array::encodings::{Bool, Decimal, VarBin, Wrapper};
use vortex_array::filter::{Check, IntervalSet, ValuePredicate};
use vortex_array::{Array, Context, DType, Kind, Native, Temporal, TimeUnit, Value};
use vortex_compress::Compressor;

use crate::{through_bytes, values_of};

/// The patterns that [`integers`] knows.
const PATTERNS: usize = 7;

fn integers(rng: &mut StdRng, pattern: usize, len: usize) -> Vec<i64> {
    let mut run_value = 0;
    let integer = |row: i64| match pattern {
        0 => 42,
        1 => 3 * row,
        2 => rng.random_range(0..100),
        3 => rng.random_range(-60..60),
        4 => rng.random(),
        // Far from zero, with a few outliers.
        5 if rng.random_ratio(1, 50) => rng.random_range(0..1 << 50),
        5 => 1_000_000 + rng.random_range(0..20),
        _ => {
            if rng.random_ratio(1, 30) {
                run_value = rng.random_range(-5000..5000);
            }
            run_value
        }
    };
    (0..len as i64).map(integer).collect()
}

fn numbers<T: Native>(integers: &[i64], convert: impl Fn(i64) -> T) -> Array {
    Array::from_values(integers.iter().copied().map(convert).collect())
}

fn strings(integers: &[i64]) -> Array {
    let mut bytes = Vec::new();
    let mut offsets = vec![0u32];
    for integer in integers {
        let text = format!("é{integer}/").repeat(integer.rem_euclid(3) as usize);
        bytes.extend(text.bytes());
        offsets.push(bytes.len() as u32);
    }
    let dtype = DType::new(Kind::Utf8, false);
    VarBin::of(dtype, bytes.into(), Array::from_values(offsets)).unwrap()
}

/// A column of each kind of type, made from the same integers.
fn columns(integers: &[i64]) -> Vec<Array> {
    let bits = BooleanBuffer::collect_bool(integers.len(), |row| integers[row] % 5 == 0);
    let decimal = Kind::Decimal {
        precision: 20,
        scale: 2,
    };
    let timestamp = Temporal::Timestamp(TimeUnit::Millisecond, None).dtype(false);
    vec![
        numbers(integers, |integer| integer as i8),
        numbers(integers, |integer| integer as u16),
        numbers(integers, |integer| integer as i32),
        numbers(integers, |integer| integer as u64),
        numbers(integers, |integer| integer),
        numbers(integers, |integer| f16::from_f32((integer % 999) as f32)),
        numbers(integers, |integer| integer as f32 / 7.0),
        numbers(integers, |integer| integer as f64 / 100.0),
        Bool::of(DType::BOOL, &bits).unwrap(),
        strings(integers),
        Decimal::from_cells(
            DType::new(decimal, false),
            integers.to_vec().into(),
            8,
            None,
        )
        .unwrap(),
        Wrapper::of(timestamp, numbers(integers, |integer| integer)).unwrap(),
    ]
}

/// `column` without nulls, with none but a type that allows them, or with some.
fn with_random_nulls(rng: &mut StdRng, column: Array) -> Array {
    let Some(percent) = *[None, Some(0), Some(5), Some(80)].choose(rng).unwrap() else {
        return column;
    };
    let nulls: NullBuffer = (0..column.len())
        .map(|_| !rng.random_ratio(percent, 100))
        .collect();
    column.with_nulls(Some(&nulls)).unwrap()
}

/// Whether the stored form of `array` has the encoding with this name.
fn uses(array: &Array, name: &str) -> bool {
    let mut ids = Vec::new();
    let serialized = array.serialize(&mut Context::default()).unwrap();
    serialized.write(&mut ids, |_| Ok(())).unwrap();
    ids.iter().any(|id| id.split_once('.').unwrap().1 == name)
}

/// The predicates `>= value` and `= value`.
fn predicates(value: &Value) -> [ValuePredicate; 2] {
    if let Value::Bytes(bytes) = value {
        let next = Bytes::from([bytes, &[0][..]].concat());
        let at_least = IntervalSet::at_least(bytes.clone());
        let equal = IntervalSet::from_edges(false, [bytes.clone(), next]);
        return [Check::Bytes(at_least).into(), Check::Bytes(equal).into()];
    }
    let key = value.key().unwrap_or_default();
    let equal = IntervalSet::from_edges(false, [key, key + i256::ONE]);
    [IntervalSet::at_least(key).into(), equal.into()]
}

fn check_reads(rng: &mut StdRng, array: &Array, expected: &[Value]) {
    let cx = &mut Context::default();
    let len = expected.len();
    assert!(values_of(array) == expected, "all of {array:?}");

    let start = rng.random_range(0..len);
    let range = start..rng.random_range(start..=len);
    let sliced = array.slice(range.clone()).unwrap();
    assert!(
        values_of(&sliced) == expected[range],
        "a slice of {array:?}"
    );

    let rows: Vec<_> = (0..9).map(|_| rng.random_range(0..len)).collect();
    let taken: Vec<_> = rows.iter().map(|&row| expected[row].clone()).collect();
    assert_eq!(values_of(&array.take(&rows).unwrap()), taken, "{array:?}");

    let Some(value) = expected[start..].iter().find(|value| !value.is_null()) else {
        return;
    };
    for predicate in predicates(value) {
        let verdicts = array.matches(&predicate, cx).unwrap();
        let found = verdicts.trues((0..len).into(), cx).unwrap();
        let wanted: BooleanBuffer = expected.iter().map(|own| predicate.passes(own)).collect();
        assert!(found == wanted, "{predicate:?} on {array:?}");
    }
}

#[test]
fn every_forced_encoding_appears_and_round_trips() {
    let cx = &mut Context::default();
    for (name, seed) in Compressor::FORCIBLE.iter().zip(0..) {
        println!("forcing {name}");
        let rng = &mut StdRng::seed_from_u64(seed);
        let compressor = Compressor::forcing(name);
        let mut appears = false;
        for pattern in 0..PATTERNS {
            for len in [rng.random_range(1..4), rng.random_range(1024..1300)] {
                for column in columns(&integers(rng, pattern, len)) {
                    let column = with_random_nulls(rng, column);
                    let expected = values_of(&column);
                    let compressed = compressor.compress(&column, cx).unwrap();
                    assert_eq!(compressed.dtype(), column.dtype());
                    check_reads(rng, &compressed, &expected);
                    check_reads(rng, &through_bytes(&through_bytes(&compressed)), &expected);
                    appears |= uses(&compressed, name);
                }
            }
        }
        assert!(appears, "{name} was never stored");
    }
}

#[test]
fn an_encoding_is_forced_where_the_planner_would_not_pick_it() {
    let cx = &mut Context::default();
    let rng = &mut StdRng::seed_from_u64(1);
    let mut all = Vec::new();
    for pattern in 0..PATTERNS {
        for column in columns(&integers(rng, pattern, 1100)) {
            for column in [column.clone(), with_random_nulls(rng, column)] {
                all.push(Compressor::default().compress(&column, cx).unwrap());
            }
        }
    }
    for name in Compressor::FORCIBLE {
        // These three are picked wherever they can hold the values.
        if matches!(*name, "constant" | "sequence" | "decimal_byte_parts") {
            continue;
        }
        let compressor = Compressor::forcing(name);
        let is_changed = |usual: &Array| {
            !uses(usual, name) && uses(&compressor.compress(usual, cx).unwrap(), name)
        };
        assert!(all.iter().any(is_changed), "forcing {name} changes nothing");
    }
}

#[test]
#[should_panic(expected = "is none of")]
fn an_unknown_name_is_refused() {
    Compressor::forcing("gzip");
}
