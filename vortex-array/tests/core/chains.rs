//! No chain of arrays that a caller can build uses up the stack.

use vortex_array::compute::Aggregate;
use vortex_array::encodings::{FixedList, List, Struct, Wrapper};
use vortex_array::filter::{Check, ValuePredicate};
use vortex_array::{
    Array, Context, DType, ErrorKind, Field, Kind, PType, Registry, Result, Target, Value,
};

use crate::limits::{on_a_small_stack, samples};
use crate::model::{array_of, assert_same, values_of};
use crate::reencode::through_bytes;

const LINKS: usize = 3000;

fn is_valid(array: &Array) -> Array {
    array.matches_decoded(&ValuePredicate::from(Check::Valid))
}

fn struct_around(field: Array) -> Result<Array> {
    let dtype = DType::structure([Field::new("x", field.dtype().clone())], false);
    Struct::of(dtype, field.len(), vec![field])
}

/// Runs every operation on an array whose three rows are `rows`, and drops it.
fn exercise(array: Array, rows: &[Value]) {
    let cx = &mut Context::default();
    assert_same(&values_of(&array), rows, &array);
    assert_eq!(array.value(1, cx).unwrap(), rows[1]);
    let taken = array.take(&[2, 0]).unwrap();
    assert_eq!(values_of(&taken), [rows[2].clone(), rows[0].clone()]);
    array.execute_until(Target::Flat, cx).unwrap();
    assert_eq!(array.to_arrow(cx).unwrap().len(), 3);
    let count = array.aggregate(&[Aggregate::Count], cx).unwrap();
    assert_eq!(count, [Value::Int(3)]);
    array.order(cx).unwrap();
    assert!(array.has_random_access());
    let valid = array.matches(&Check::Valid.into(), cx).unwrap();
    let valid = valid.trues((0..3).into(), cx).unwrap();
    assert_eq!(valid.count_set_bits(), 3);
    match through_bytes(&array, &Registry::default()) {
        Ok(stored) => assert_same(&values_of(&stored), rows, &stored),
        Err(error) => assert_eq!(error.kind(), ErrorKind::Limit),
    }
}

#[test]
fn masks_made_from_masked_arrays() {
    on_a_small_stack(|| {
        for (dtype, rows) in samples() {
            let plain = array_of(&dtype, &rows);
            let mut array = plain.clone();
            for _ in 0..LINKS {
                array = plain.clone().masked(is_valid(&array)).unwrap();
            }
            exercise(array, &rows);
        }
    });
}

#[test]
fn codes_made_from_dictionaries() {
    on_a_small_stack(|| {
        let codes = Array::from_values(vec![0u8, 1, 2]);
        for (dtype, rows) in samples() {
            let plain = array_of(&dtype, &rows);
            let mut array = plain.clone();
            for _ in 0..LINKS {
                let codes = codes.clone().masked(is_valid(&array)).unwrap();
                array = Array::dict(codes, plain.clone()).unwrap();
            }
            exercise(array, &rows);
        }
    });
}

#[test]
fn chains_through_the_fields_of_decoded_structs() {
    on_a_small_stack(|| {
        let cx = &mut Context::default();
        let mut array = Array::all(true, 3);
        for _ in 0..LINKS {
            let encoded = struct_around(is_valid(&array)).unwrap();
            array = encoded.execute(cx).unwrap().into();
        }
        let row = Value::Items([Value::Bool(true)].into());
        exercise(array, &vec![row; 3]);
    });
}

#[test]
fn containers_and_wrappers_stop_at_a_limit() {
    let containers: [fn(Array) -> Result<Array>; 4] = [
        struct_around,
        |inner| {
            let dtype = DType::list(inner.dtype().clone(), false);
            List::of(dtype, inner, Array::counting(PType::U8, 4)?)
        },
        |inner| {
            let dtype = DType::new(Kind::FixedList(inner.dtype().clone().into(), 1), false);
            FixedList::of(dtype, 3, inner)
        },
        |inner| {
            let dtype = DType::extension("test.wrapper", inner.dtype().clone(), Vec::new());
            Wrapper::of(dtype, inner)
        },
    ];
    for contain in containers {
        let mut array = Array::from_values(vec![1u8, 2, 3]);
        for _ in 0..64 {
            array = contain(array).unwrap();
        }
        let rows = values_of(&array);
        exercise(array.clone(), &rows);
        assert_eq!(contain(array).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn a_type_nested_without_end_is_refused() {
    on_a_small_stack(|| {
        let mut dtype = DType::BOOL;
        for _ in 0..100_000 {
            dtype = DType::list(dtype, true);
        }
        assert!(dtype.to_string().contains("nested"));
        assert_eq!(dtype.to_flatbuffer().unwrap_err().kind(), ErrorKind::Limit);
        let constant = Array::constant(dtype, Value::Null, 1);
        assert_eq!(constant.unwrap_err().kind(), ErrorKind::Limit);
    });
}
