//! Counts, sums, extremes and means on encoded data.

use arrow_buffer::i256;
use num_traits::ToPrimitive;
use rand::prelude::*;
use vortex_array::compute::Aggregate::{Count, Max, Mean, Min, Sum};
use vortex_array::{Array, Context, DType, ErrorKind, Kind, Value};

use crate::model::{array_of, assert_same, for_seeds, random_dtype, random_values};
use crate::reencode::reencode;

fn float(value: &Value) -> Option<f64> {
    match *value {
        Value::F16(value) => Some(value.into()),
        Value::F32(value) => Some(value.into()),
        Value::F64(value) => Some(value),
        _ => None,
    }
}

fn is_nan(value: &Value) -> bool {
    float(value).is_some_and(f64::is_nan)
}

/// The sum and the mean. The random floats are eighths, whose sums are exact in any order.
fn obvious_sum(dtype: &DType, valid: &[Value]) -> [Value; 2] {
    let exact = valid
        .iter()
        .filter_map(Value::key)
        .fold(i256::ZERO, |sum, key| sum + key);
    let floats = valid
        .iter()
        .filter_map(float)
        .fold(0.0, |sum, value| sum + value);
    let (sum, approximate) = match valid.first() {
        None => return [Value::Null, Value::Null],
        Some(Value::Decimal(_)) => (Value::Decimal(exact), exact.to_f64().unwrap() / 100.0),
        _ if dtype.ptype().is_some_and(|ptype| ptype.is_float()) => (Value::F64(floats), floats),
        _ => (Value::Int(exact.as_i128()), exact.to_f64().unwrap()),
    };
    [sum, Value::F64(approximate / valid.len() as f64)]
}

#[test]
fn aggregates_agree_with_a_row_by_row_loop() {
    for_seeds(400, |rng| {
        let cx = &mut Context::default();
        let dtype = random_dtype(rng, 0);
        let rows = random_values(rng, &dtype);
        let start = rng.random_range(0..=rows.len() / 3);
        let array = reencode(&array_of(&dtype, &rows), rng)?.slice(start..rows.len())?;
        let mut valid: Vec<_> = rows[start..]
            .iter()
            .filter(|row| !row.is_null())
            .cloned()
            .collect();
        valid.sort_by(|a, b| is_nan(a).cmp(&is_nan(b)).then(a.compare(b).unwrap()));
        let ends = |rows: &[Value]| {
            [rows.first(), rows.last()].map(|end| end.cloned().unwrap_or(Value::Null))
        };

        let summary = array.summary(cx)?;
        let numbers = &valid[..valid.partition_point(|row| !is_nan(row))];
        assert_eq!(summary.nulls, array.len() - valid.len(), "{array:?}");
        assert_eq!(summary.nans, valid.len() - numbers.len(), "{array:?}");
        assert_same(&[summary.min, summary.max], &ends(numbers), &array);

        assert_same(&array.aggregate(&[Min, Max], cx)?, &ends(&valid), &array);
        assert_eq!(
            array.aggregate(&[Count], cx)?,
            [Value::Int(valid.len() as i128)]
        );
        if dtype.width().is_some() {
            assert_same(
                &array.aggregate(&[Sum, Mean], cx)?,
                &obvious_sum(&dtype, &valid),
                &array,
            );
        }
        Ok(())
    });
}

#[test]
fn float_sums_have_the_same_bits_on_any_number_of_threads() {
    let mut rng = StdRng::seed_from_u64(1);
    let values: Vec<f64> = (0..700_000)
        .map(|_| rng.random::<f64>() * 10f64.powi(rng.random_range(-9..9)))
        .collect();
    let roughly: f64 = values.iter().sum();
    let array = Array::from_values(values);
    let sums = [1, 2, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let sum = pool.install(|| array.aggregate(&[Sum], &mut Context::default()));
        float(&sum.unwrap()[0]).unwrap()
    });
    assert_eq!(sums.map(f64::to_bits), [sums[0].to_bits(); 3]);
    assert!((sums[0] / roughly - 1.0).abs() < 1e-9);
}

#[test]
fn a_sum_that_cannot_be_given_is_an_error() {
    let cx = &mut Context::default();
    let greatest = Value::Decimal(i256::from_i128(10).wrapping_pow(75));
    let widest = Kind::Decimal {
        precision: 76,
        scale: 0,
    };
    let wide = Array::constant(DType::new(widest, false), greatest, 100).unwrap();
    assert_eq!(
        wide.aggregate(&[Sum], cx).unwrap_err().kind(),
        ErrorKind::Limit
    );
    let text = array_of(&DType::new(Kind::Utf8, true), &[Value::Null]);
    assert_eq!(
        text.aggregate(&[Sum], cx).unwrap_err().kind(),
        ErrorKind::Invalid
    );
}
