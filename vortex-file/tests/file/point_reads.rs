//! Takes and lookups, and what they cost.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use vortex_file::array::{Array as VortexArray, Context};
use vortex_file::{ErrorKind, File};
use vortex_testkit::batch;

use crate::{array, counting, file_of, line_items};

fn bytes_read_by<T>(file: &File, work: impl FnOnce() -> T) -> (T, u64) {
    let before = file.metrics().bytes_read.load(Relaxed);
    let result = work();
    (result, file.metrics().bytes_read.load(Relaxed) - before)
}

#[test]
fn takes_have_any_order_and_name_a_row_past_the_end() {
    let column = |values: Vec<i32>| batch([("v", array(Int32Array::from(values)))]);
    let file = file_of(&column(vec![10, 11, 12]));
    assert_eq!(file.take(&[2, 0, 2]).unwrap(), column(vec![12, 10, 12]));
    assert_eq!(file.take(&[]).unwrap(), column(vec![]));
    let error = file.take(&[3]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfBounds);
    assert!(error.to_string().contains("row 3 "), "{error}");
}

#[test]
fn runs_are_sliced_and_then_taken_from() {
    let ends = Int32Array::from(vec![5, 10]);
    let runs = RunArray::try_new(&ends, &Int32Array::from(vec![7, 8])).unwrap();
    let cx = &mut Context::default();

    let sliced = VortexArray::from_arrow(&runs.slice(3, 6), cx).unwrap();
    let taken = sliced.take(&[0, 2]).unwrap().execute(cx).unwrap();
    assert_eq!(taken.fixed::<i32>(), [7, 8]);

    let past_the_end = VortexArray::from_arrow(&runs.slice(10, 0), cx).unwrap();
    assert!(past_the_end.is_empty());
}

#[test]
fn one_row_of_sixteen_columns_reads_a_few_blocks() {
    let folder = tempfile::tempdir().unwrap();
    let table = line_items(400_000);
    let path = folder.path().join("items.vortex");
    vortex_file::write(&path, table.schema(), [table.clone()]).unwrap();
    let file = File::open(&path).unwrap();
    assert_eq!(file.take(&[5]).unwrap(), table.slice(5, 1));
    for row in [70_001, 200_000, 390_000] {
        let (found, bytes) = bytes_read_by(&file, || file.take(&[row]).unwrap());
        assert_eq!(found, table.slice(row, 1));
        assert!(bytes <= 256 << 10, "{bytes} bytes");
    }
}

#[test]
fn nesting_costs_neither_size_nor_point_reads() {
    let values = (0..2_000_000i64).map(|row| row * row / 7 % 16);
    let values = array(Int64Array::from_iter_values(values));
    let field = |values: &ArrayRef| Arc::new(Field::new("f", values.data_type().clone(), true));
    let in_struct = |inner: ArrayRef| array(StructArray::from(vec![(field(&inner), inner)]));
    let offsets = OffsetBuffer::from_repeated_length(1000, 2000);
    let lists = array(ListArray::new(
        field(&values),
        offsets,
        values.clone(),
        None,
    ));
    let table = batch([("v", in_struct(in_struct(lists)))]);

    let nested = file_of(&table);
    let flat = file_of(&batch([("v", values)]));
    assert!(nested.size() < flat.size() * 105 / 100);

    let (found, bytes) = bytes_read_by(&nested, || nested.take(&[777]).unwrap());
    assert!(found == table.slice(777, 1));
    assert!(bytes < 16 << 10, "{bytes} bytes");
}

#[test]
fn one_column_of_very_many_is_read_alone() {
    let names: Vec<_> = (0..15_000).map(|index| format!("c{index}")).collect();
    let table = batch(names.iter().map(|name| (name.as_str(), counting(10))));
    let file = file_of(&table);
    let (found, bytes) = bytes_read_by(&file, || {
        file.scan().columns(["c7000"]).into_batch().unwrap()
    });
    assert_eq!(found, table.project(&[7000]).unwrap());
    assert!(bytes < 200, "{bytes} bytes");
}

/// Each match of a lookup, as the value of the column `row` and the index of the key.
fn pairs(file: &File, keys: &[(&str, ArrayRef)]) -> Vec<(i64, usize)> {
    let lookup = file.scan().columns(["row"]).lookup(keys.iter().cloned());
    let mut pairs = Vec::new();
    for matches in lookup.clone().matches().unwrap() {
        let matches = matches.unwrap();
        let rows = matches.batch.column(0).as_primitive::<Int64Type>();
        for &(position, key) in &matches.pairs {
            pairs.push((rows.value(position), key));
        }
    }

    // As a plain scan, the lookup gives each of those rows once.
    let mut matched_rows: Vec<_> = pairs.iter().map(|&(row, _)| row).collect();
    matched_rows.dedup();
    let plain = lookup.into_batch().unwrap();
    let plain_rows = plain.column(0).as_primitive::<Int64Type>();
    assert_eq!(plain_rows.values().to_vec(), matched_rows);
    pairs
}

#[test]
fn keys_match_by_value() {
    let floats = |values: Vec<Option<f64>>| array(Float64Array::from(values));
    let text = |values: Vec<&str>| array(StringArray::from(values));
    let file = file_of(&batch([
        ("row", counting(4)),
        (
            "x",
            floats(vec![Some(-0.0), None, Some(f64::NAN), Some(2.0)]),
        ),
        ("a", text(vec!["ab", "a", "a", "ab"])),
        ("b", text(vec!["c", "bc", "c", "bc"])),
    ]));

    // There is one zero and one NaN, and null matches nothing.
    let keys = floats(vec![None, Some(0.0), Some(-f64::NAN), Some(0.0)]);
    assert_eq!(pairs(&file, &[("x", keys)]), [(0, 1), (0, 3), (2, 2)]);

    // Numbers of another type match where they are equal, and never by rounding or wrapping.
    assert_eq!(pairs(&file, &[("x", counting(3))]), [(0, 0), (3, 2)]);
    let keys = floats(vec![Some(1.5), Some(3.0)]);
    assert_eq!(pairs(&file, &[("row", keys)]), [(3, 1)]);
    let keys = array(UInt64Array::from(vec![u64::MAX, 1 << 32]));
    assert_eq!(pairs(&file, &[("row", keys)]), []);

    // The parts of a key do not run together.
    let keys = [("a", text(vec!["ab", "a"])), ("b", text(vec!["c", "bc"]))];
    assert_eq!(pairs(&file, &keys), [(0, 0), (1, 1)]);

    let error = file.lookup("row", text(vec!["1"])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
}

#[test]
fn a_lookup_allocates_by_the_batch() {
    let rows = 400_000;
    let numbers = |step| array(Int64Array::from_iter_values((0..rows).step_by(step)));
    let text = |step| {
        let values = (0..rows).step_by(step).map(|row| format!("key {row}"));
        array(StringArray::from_iter_values(values))
    };
    let file = file_of(&batch([("number", numbers(1)), ("text", text(1))]));
    for keys in [("number", numbers(4)), ("text", text(4))] {
        let scan = file.scan().threads(1).lookup([keys]);
        let mut found = 0;
        let counted = allocation_counter::measure(|| {
            for matches in scan.matches().unwrap() {
                found += matches.unwrap().pairs.len();
            }
        });
        assert_eq!(found, 100_000);
        let allocations = counted.count_total;
        assert!(allocations <= 1000, "{allocations} allocations");
    }
}
