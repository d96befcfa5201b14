//! An array that was loaded from a file keeps its values and nulls when it is serialized again.

use arrow_buffer::NullBuffer;
use vortex_file::File;
use vortex_file::array::serde::Loaders;
use vortex_file::array::{Array, Context, Value};

use crate::fixtures::{folder, read};

fn through_bytes(array: &Array) -> Array {
    let mut ids = Vec::new();
    let mut bytes = Vec::<u8>::new();
    let serialized = array.serialize(&mut Context::default()).unwrap();
    let collect = |part: &[u8]| {
        bytes.extend(part);
        Ok(())
    };
    serialized.write(&mut ids, collect).unwrap();
    Loaders::new(ids, &vortex_file::compress::registry())
        .deserialize(&bytes.into(), array.dtype(), array.len())
        .unwrap()
}

fn values_of(array: &Array) -> Vec<Value> {
    let cx = &mut Context::default();
    let decoded = array.execute(cx).unwrap();
    (0..array.len())
        .map(|row| decoded.value(row, cx).unwrap())
        .collect()
}

fn assert_stays(array: &Array, expected: &[Value], name: &str) {
    let found = values_of(&through_bytes(&through_bytes(array)));
    assert_eq!(found.len(), expected.len());
    for (row, (found, expected)) in found.iter().zip(expected).enumerate() {
        // NaN equals nothing, but its stored form does.
        let is_same =
            found == expected || found.to_wire(array.dtype()) == expected.to_wire(array.dtype());
        assert!(
            is_same,
            "{name}: row {row} of {array:?} became {found:?}, not {expected:?}"
        );
    }
}

/// Stores `array` whole, sliced and masked.
fn check_array(array: &Array, name: &str) {
    let mut expected = values_of(array);
    assert_stays(array, &expected, name);

    let middle = array.len() / 3..array.len() / 2;
    let sliced = array.slice(middle.clone()).unwrap();
    assert_stays(&sliced, &expected[middle], name);

    let nulls: NullBuffer = (0..array.len()).map(|row| row % 3 != 0).collect();
    for value in expected.iter_mut().step_by(3) {
        *value = Value::Null;
    }
    let masked = array.clone().with_nulls(Some(&nulls)).unwrap();
    assert_stays(&masked, &expected, name);
}

/// Checks each array of a file, and returns how many of them were still encoded.
fn check_file(name: &str, bytes: Vec<u8>) -> usize {
    let mut encoded = 0;
    for batch in File::from_bytes(bytes).unwrap().scan().arrays().unwrap() {
        let (_, columns) = batch.unwrap();
        for array in &columns {
            check_array(array, name);
            encoded += usize::from(!array.children().is_empty());
        }
    }
    encoded
}

#[test]
fn the_arrays_of_every_fixture_can_be_stored_again() {
    for writer in ["version-1", "reference"] {
        let mut encoded = 0;
        for (name, bytes) in read(&folder(writer)) {
            encoded += check_file(&name, bytes);
        }
        assert!(encoded > 0, "the scan decoded every array of {writer}");
    }
}
