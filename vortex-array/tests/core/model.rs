//! Arrays as plain lists of values: the obvious twin of the kernels.

use arrow_buffer::i256;
use half::f16;
use rand::prelude::*;
use vortex_array::{Array, Context, DType, Field, Form, Kind, PType, Temporal, TimeUnit, Value};

/// Runs `check` once for each seed, and names the seed that fails.
pub fn for_seeds(seeds: u64, check: impl Fn(&mut StdRng) -> vortex_array::Result<()>) {
    struct Report(u64);
    impl Drop for Report {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("failed with seed {}", self.0);
            }
        }
    }
    for seed in 0..seeds {
        let _report = Report(seed);
        check(&mut StdRng::seed_from_u64(seed)).unwrap();
    }
}

/// A type with up to `nesting` containers around its leaves.
pub fn random_dtype(rng: &mut StdRng, nesting: usize) -> DType {
    let nullable = rng.random();
    let inner = |rng: &mut StdRng| random_dtype(rng, nesting - 1);
    let kind = match rng.random_range(0..if nesting == 0 { 12 } else { 20 }) {
        0 => [Kind::Null, Kind::Bool, Kind::Bool]
            .choose(rng)
            .unwrap()
            .clone(),
        1 | 2 => Kind::Decimal {
            precision: *[9, 18, 38, 60].choose(rng).unwrap(),
            scale: 2,
        },
        3 | 4 => Kind::Utf8,
        5 => Kind::Binary,
        6 => return Temporal::Date(TimeUnit::Day).dtype(nullable),
        7..12 => Kind::Primitive(PType::from_code(rng.random_range(0..11)).unwrap()),
        12..15 => Kind::Struct(
            (0..rng.random_range(0..3))
                .map(|at| Field::new(format!("f{at}"), inner(rng)))
                .collect(),
        ),
        15..17 => Kind::List(inner(rng).into()),
        17..19 => Kind::FixedList(inner(rng).into(), rng.random_range(0..3)),
        _ => return DType::map(&DType::new(Kind::Utf8, false), inner(rng), false, nullable),
    };
    DType::new(kind, nullable)
}

/// A value that is often an awkward one.
fn random_value(rng: &mut StdRng, dtype: &DType) -> Value {
    let odd = [
        f64::NAN,
        -f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        0.0,
        -0.0,
    ];
    let float = if rng.random_bool(0.05) {
        *odd.choose(rng).unwrap()
    } else {
        rng.random_range(-800..800) as f64 / 8.0
    };
    match (dtype.storage_kind(), dtype.form()) {
        _ if dtype.is_nullable() && rng.random_bool(0.15) => Value::Null,
        (Kind::Bool, _) => Value::Bool(rng.random()),
        (Kind::Primitive(PType::F16), _) => Value::F16(f16::from_f64(float)),
        (Kind::Primitive(PType::F32), _) => Value::F32(float as f32),
        (Kind::Primitive(PType::F64), _) => Value::F64(float),
        (Kind::Primitive(ptype), _) => {
            let range = ptype.range();
            Value::Int(
                *[*range.start(), *range.end(), 7, rng.random_range(range)]
                    .choose(rng)
                    .unwrap(),
            )
        }
        (Kind::Decimal { precision, .. }, _) => {
            let scale =
                i256::from_i128(10).wrapping_pow(rng.random_range(0..u32::from(*precision) - 2));
            Value::Decimal(i256::from_i128(rng.random_range(-999..=999)) * scale)
        }
        (_, Form::Strings) => {
            let prefix = "a prefix that many strings share"
                [..*[0, 0, 3, 7, 11, 32].choose(rng).unwrap()]
                .chars();
            let rest =
                (0..rng.random_range(0..4)).map(|_| *['\0', 'a', 'b', 'é'].choose(rng).unwrap());
            Value::Bytes(prefix.chain(rest).collect::<String>().into())
        }
        (_, Form::Struct(fields)) => Value::Items(
            fields
                .iter()
                .map(|field| random_value(rng, &field.dtype))
                .collect(),
        ),
        (_, Form::FixedList(element, size)) => {
            Value::Items((0..size).map(|_| random_value(rng, element)).collect())
        }
        (_, Form::List(element)) => Value::Items(
            (0..rng.random_range(0..4))
                .map(|_| random_value(rng, element))
                .collect(),
        ),
        _ => Value::Null,
    }
}

/// Up to a few blocks of values, with runs and repeats.
pub fn random_values(rng: &mut StdRng, dtype: &DType) -> Vec<Value> {
    let most = *[2, 5, 70, 200, 2600].choose(rng).unwrap();
    let distinct = *[1, 3, 20, 1500].choose(rng).unwrap();
    let pool: Vec<_> = (0..distinct.min(most))
        .map(|_| random_value(rng, dtype))
        .collect();
    let stay = *[0.0, 0.8, 0.99].choose(rng).unwrap();
    let mut value = &pool[0];
    let rows = (0..rng.random_range(0..most)).map(|_| {
        if !rng.random_bool(stay) {
            value = pool.choose(rng).unwrap();
        }
        value.clone()
    });
    rows.collect()
}

/// The values as a canonical array.
pub fn array_of(dtype: &DType, values: &[Value]) -> Array {
    let rows = values
        .iter()
        .map(|value| Array::constant(dtype.clone(), value.clone(), 1).unwrap());
    Array::chunked(dtype.clone(), rows.collect())
        .unwrap()
        .execute(&mut Context::default())
        .unwrap()
        .into()
}

/// The rows of an array.
pub fn values_of(array: &Array) -> Vec<Value> {
    let cx = &mut Context::default();
    let decoded = array.execute(cx).unwrap();
    (0..decoded.len())
        .map(|row| decoded.value(row, cx).unwrap())
        .collect()
}

/// Compares values as text, in which NaN equals NaN and the two zeros differ.
#[track_caller]
pub fn assert_same(found: &[Value], expected: &[Value], array: &Array) {
    assert_eq!(found.len(), expected.len(), "{array:?}");
    for (row, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert_eq!(
            format!("{found:?}"),
            format!("{expected:?}"),
            "at {row} of {array:?}"
        );
    }
}
