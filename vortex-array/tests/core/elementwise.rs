//! What a kernel is given for each encoding, and what becomes of its result.

use std::cell::RefCell;
use std::sync::Arc;

use arrow_arith::boolean::is_null;
use arrow_arith::numeric::div;
use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int32Array};
use vortex_array::compute::{Comparison, KernelInput, compare_arrow, elementwise};
use vortex_array::{Array, Context, DType, PType, Result, Temporal, TimeUnit, Value};

fn integers(values: &[i32]) -> Array {
    Array::from_values(values.to_vec())
}

fn constant(value: i128, len: usize) -> Array {
    Array::constant(PType::I32.into(), Value::Int(value), len).unwrap()
}

/// The quotients, and the lengths of the inputs of each call.
fn divide(left: Array, right: Array) -> Result<(Array, Vec<[usize; 2]>)> {
    let calls = RefCell::new(Vec::new());
    let kernel = |inputs: &[ArrayRef], _: &mut Context| {
        calls.borrow_mut().push([inputs[0].len(), inputs[1].len()]);
        Ok(div(&KernelInput(&inputs[0]), &KernelInput(&inputs[1]))?)
    };
    let dtype = DType::primitive(PType::I32, true);
    let quotients = elementwise(&[left, right], &dtype, &kernel, &mut Context::default())?;
    assert_eq!(*quotients.dtype(), dtype);
    Ok((quotients, calls.into_inner()))
}

#[track_caller]
fn assert_rows(found: &Array, expected: impl arrow_array::Array + 'static) {
    let expected: ArrayRef = Arc::new(expected);
    assert_eq!(&found.to_arrow(&mut Context::default()).unwrap(), &expected);
}

#[test]
fn repeated_values_are_computed_once() {
    let (quotients, calls) = divide(constant(12, 1 << 40), constant(4, 1 << 40)).unwrap();
    assert_eq!(calls, [[1, 1]]);
    assert_rows(
        &quotients.slice(5..7).unwrap(),
        Int32Array::from(vec![3, 3]),
    );

    let dictionary = Array::dict(integers(&[1, 0, 1, 1]), integers(&[3, 4])).unwrap();
    let (quotients, calls) = divide(constant(12, 3), dictionary.slice(1..4).unwrap()).unwrap();
    assert_eq!(calls, [[1, 2]]);
    assert_eq!(quotients.encoding().id(), "vortex.dict");
    assert_rows(&quotients, Int32Array::from(vec![4, 3, 3]));

    // The runs outside the slice would fail.
    let runs = Array::run_end(integers(&[2, 5, 8, 9]), integers(&[0, 2, 3, 0]), 9).unwrap();
    let (quotients, calls) = divide(constant(12, 4), runs.slice(3..7).unwrap()).unwrap();
    assert_eq!(calls, [[1, 2]]);
    assert_rows(&quotients, Int32Array::from(vec![6, 6, 4, 4]));
}

#[test]
fn chunks_are_cut_where_either_side_has_a_border() {
    let left = vec![constant(12, 1000), constant(24, 2000)];
    let right = vec![constant(1, 2000), integers(&[2; 1000])];
    let [left, right] = [left, right].map(|chunks| Array::chunked(PType::I32.into(), chunks));
    let (quotients, calls) = divide(left.unwrap(), right.unwrap()).unwrap();
    assert_eq!(calls, [[1, 1], [1, 1], [1, 1000]]);
    let expected = [[12; 1000], [24; 1000], [12; 1000]].concat();
    assert_rows(&quotients, Int32Array::from(expected));
}

#[test]
fn only_a_value_that_is_in_a_row_fails() {
    let values = integers(&[0, 4]);
    let codes = integers(&[1, 0, 1, 1]);
    let dictionary = Array::dict(codes, values).unwrap();
    assert!(divide(constant(12, 4), dictionary.clone()).is_err());

    let nulls = vec![true, false, true, true].into();
    let hidden = dictionary.with_nulls(Some(&nulls)).unwrap();
    let (quotients, _) = divide(constant(12, 4), hidden).unwrap();
    let expected = Int32Array::from(vec![Some(3), None, Some(3), Some(3)]);
    assert_rows(&quotients, expected);
}

#[test]
fn a_null_may_give_a_value() {
    let cx = &mut Context::default();
    let nulls = vec![true, false, true, true].into();
    let runs = Array::run_end(integers(&[3, 4]), integers(&[7, 8]), 4).unwrap();
    let dictionary = Array::dict(integers(&[0, 99, 0, 0]), integers(&[7])).unwrap();
    for array in [runs, dictionary] {
        let array = array.with_nulls(Some(&nulls)).unwrap();
        let kernel = |inputs: &[ArrayRef], _: &mut Context| -> Result<ArrayRef> {
            Ok(Arc::new(is_null(&inputs[0])?))
        };
        let found = elementwise(&[array], &DType::BOOL, &kernel, cx).unwrap();
        assert_eq!(*found.dtype(), DType::BOOL);
        assert_rows(&found, BooleanArray::from(vec![false, true, false, false]));
    }
}

#[test]
fn a_result_must_fit_its_type() {
    let cx = &mut Context::default();
    let same = |inputs: &[ArrayRef], _: &mut Context| Ok(inputs[0].clone());
    let arguments = [integers(&[1, 2])];
    let date = Temporal::Date(TimeUnit::Day).dtype(false);
    let dates = elementwise(&arguments, &date, &same, cx).unwrap();
    assert_eq!(*dates.dtype(), date);
    assert!(elementwise(&arguments, &PType::F32.into(), &same, cx).is_err());
    assert!(divide(integers(&[1, 2]), integers(&[1, 2, 3])).is_err());
}

#[test]
fn floats_compare_as_in_sql() {
    let left = Float64Array::from(vec![-0.0, -f64::NAN, f64::INFINITY, -f64::NAN]);
    let right = Float64Array::from(vec![0.0, f64::NAN, -f64::NAN, 1.0]);
    let left: ArrayRef = Arc::new(left);
    let right: ArrayRef = Arc::new(right);
    let equal = compare_arrow(Comparison::Equal, &left, &right).unwrap();
    assert_eq!(equal, vec![true, true, false, false].into());
    let less = compare_arrow(Comparison::Less, &left, &right).unwrap();
    assert_eq!(less, vec![false, false, true, false].into());
}
