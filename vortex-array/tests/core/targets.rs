//! Where `execute_until` stops.

use vortex_array::encodings::Wrapper;
use vortex_array::{
    Array, Canonical, Context, Executed, PType, Ranges, Scalar, Target, Temporal, TimeUnit, Value,
    Values,
};

use crate::model::{array_of, assert_same, for_seeds, random_dtype, random_values, values_of};
use crate::reencode::reencode;

fn until(array: &Array, target: Target) -> Executed {
    array
        .execute_until(target, &mut Context::default())
        .unwrap()
}

/// The last rows of `array`, as dates, reached through a slice, chunks and an extension.
fn buried(array: Array) -> Array {
    let len = array.len();
    let dates = Temporal::Date(TimeUnit::Day).dtype(false);
    let chunks = [Array::from_values(vec![0i32; 5]), array]
        .map(|days| Wrapper::of(dates.clone(), days).unwrap());
    Array::chunked(dates, chunks.to_vec())
        .unwrap()
        .slice(6..5 + len)
        .unwrap()
}

#[test]
fn a_constant_is_found_with_the_type_of_the_array() {
    let array = buried(Array::constant(PType::I32.into(), Value::Int(9), 1 << 40).unwrap());
    let Executed::Constant(found) = until(&array, Target::Constant) else {
        panic!("decoded")
    };
    assert_eq!(
        found,
        Scalar {
            dtype: array.dtype().clone(),
            value: Value::Int(9)
        }
    );
}

#[test]
fn a_dictionary_is_left_as_it_is() {
    let entries = Array::from_values(vec![10i32, 20]);
    let dict = Array::dict(Array::from_values(vec![0u8, 1, 0]), entries.clone()).unwrap();
    assert!(
        matches!(until(&dict, Target::Dictionary), Executed::Dictionary { values, .. } if values.is(&entries))
    );
    assert!(matches!(
        until(&dict, Target::Constant),
        Executed::Canonical(_)
    ));
    let array = buried(dict);
    let Executed::Dictionary { codes, values } = until(&array, Target::Dictionary) else {
        panic!("decoded")
    };
    assert_eq!(
        (values_of(&codes), values.dtype()),
        (vec![Value::Int(1), Value::Int(0)], array.dtype())
    );
}

fn is_flat(array: &Array) -> bool {
    array
        .encoded_as::<Canonical>()
        .is_some_and(|decoded| match decoded.values() {
            Values::Struct(fields) => fields.iter().all(is_flat),
            Values::FixedList(elements) => is_flat(elements),
            Values::List(lists) => {
                matches!(lists.ranges(), Ranges::Offsets(_)) && is_flat(lists.elements())
            }
            _ => true,
        })
}

#[test]
fn every_target_keeps_the_rows() {
    for_seeds(100, |rng| {
        let dtype = random_dtype(rng, 2);
        let rows = random_values(rng, &dtype);
        let array = reencode(&array_of(&dtype, &rows), rng)?;
        for target in [
            Target::Canonical,
            Target::Constant,
            Target::Dictionary,
            Target::Flat,
        ] {
            let found = match (until(&array, target), target) {
                (Executed::Canonical(decoded), _) => decoded.into(),
                (Executed::Constant(scalar), Target::Constant) => {
                    Array::constant(scalar.dtype, scalar.value, rows.len())?
                }
                (Executed::Dictionary { codes, values }, Target::Dictionary) => {
                    Array::dict(codes, values)?
                }
                (other, _) => panic!("{other:?} for {target:?}"),
            };
            assert!(
                found.dtype().kind() == dtype.kind() && (target != Target::Flat || is_flat(&found))
            );
            assert_same(&values_of(&found), &rows, &array);
        }
        Ok(())
    });
}
