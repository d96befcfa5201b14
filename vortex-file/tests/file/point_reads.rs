//! Takes and lookups, and what they cost.

use std::sync::atomic::Ordering::Relaxed;

use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use vortex_file::{ErrorKind, File, WriteOptions};
use vortex_testkit::{batch, file_bytes};

use crate::{array, counting, file_of, line_items};

fn bytes_read_by<T>(file: &File, work: impl FnOnce() -> T) -> (T, u64) {
    let before = file.metrics().bytes_read.load(Relaxed);
    (work(), file.metrics().bytes_read.load(Relaxed) - before)
}

#[test]
fn takes_have_any_order_and_name_a_row_past_the_end() {
    let column = |values: Vec<i32>| batch([("v", array(Int32Array::from(values)))]);
    let file = file_of(&column(vec![10, 11, 12]));
    assert_eq!(file.take(&[2, 0, 2]).unwrap(), column(vec![12, 10, 12]));
    assert_eq!(file.take(&[]).unwrap(), column(vec![]));
    let error = file.take(&[3]).unwrap_err();
    assert!(error.kind() == ErrorKind::OutOfBounds && error.to_string().contains("row 3 "));
}

#[test]
fn runs_are_sliced_and_then_taken_from() {
    let runs = RunArray::try_new(
        &Int32Array::from(vec![5, 10]),
        &Int32Array::from(vec![7, 8]),
    )
    .unwrap();
    let cx = &mut vortex_file::array::Context::default();
    let sliced = vortex_file::array::Array::from_arrow(&runs.slice(3, 6), cx).unwrap();
    assert_eq!(
        sliced
            .take(&[0, 2])
            .unwrap()
            .execute(cx)
            .unwrap()
            .fixed::<i32>(),
        [7, 8]
    );
    assert!(
        vortex_file::array::Array::from_arrow(&runs.slice(10, 0), cx)
            .unwrap()
            .is_empty()
    );
}

#[test]
fn one_row_of_sixteen_columns_reads_a_few_blocks() {
    let (folder, table) = (tempfile::tempdir().unwrap(), line_items(400_000));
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
    let values = array(Int64Array::from_iter_values(
        (0..2_000_000u64).map(|it| (it.wrapping_mul(it) / 7 % 16) as i64),
    ));
    let field =
        |values: &ArrayRef| std::sync::Arc::new(Field::new("f", values.data_type().clone(), true));
    let wrapped = |inner: ArrayRef| array(StructArray::from(vec![(field(&inner), inner)]));
    let lists = array(ListArray::new(
        field(&values),
        OffsetBuffer::from_repeated_length(1000, 2000),
        values.clone(),
        None,
    ));
    let (table, flat) = (
        batch([("v", wrapped(wrapped(lists)))]),
        file_of(&batch([("v", values)])),
    );
    let file = file_of(&table);
    assert!(file.size() < flat.size() * 105 / 100);
    let (found, bytes) = bytes_read_by(&file, || file.take(&[777]).unwrap());
    assert!(
        found == table.slice(777, 1) && bytes < 16 << 10,
        "{bytes} bytes"
    );
}

#[test]
fn one_column_of_very_many_is_read_alone() {
    let names: Vec<_> = (0..15_000).map(|index| format!("c{index}")).collect();
    let table = batch(names.iter().map(|name| (&**name, counting(10))));
    let file = File::from_bytes(file_bytes(
        std::slice::from_ref(&table),
        WriteOptions::default(),
    ))
    .unwrap();
    let (found, bytes) = bytes_read_by(&file, || {
        file.scan().columns(["c7000"]).into_batch().unwrap()
    });
    assert!(
        found == table.project(&[7000]).unwrap() && bytes < 200,
        "{bytes} bytes"
    );
}

fn pairs(file: &File, keys: &[(&str, ArrayRef)]) -> Vec<(i64, usize)> {
    let found = file
        .scan()
        .columns(["row"])
        .lookup(keys.iter().cloned())
        .matches()
        .unwrap()
        .map(Result::unwrap);
    let row = |batch: &RecordBatch, row| {
        arrow_array::cast::as_primitive_array::<types::Int64Type>(batch.column(0)).value(row)
    };
    let pairs = |found: vortex_file::Matches| {
        found
            .pairs
            .iter()
            .map(|&(at, key)| (row(&found.batch, at), key))
            .collect::<Vec<_>>()
    };
    let pairs: Vec<_> = found.flat_map(pairs).collect();
    let plain = file
        .scan()
        .columns(["row"])
        .lookup(keys.iter().cloned())
        .into_batch()
        .unwrap();
    let matched = pairs.chunk_by(|a, b| a.0 == b.0).map(|same| same[0].0);
    assert!((0..plain.num_rows()).map(|at| row(&plain, at)).eq(matched));
    pairs
}

#[test]
fn keys_match_by_value() {
    let (floats, text) = (
        |it: Vec<Option<f64>>| array(Float64Array::from(it)),
        |it: Vec<&str>| array(StringArray::from(it)),
    );
    let file = file_of(&batch([
        ("row", counting(4)),
        (
            "x",
            floats(vec![Some(-0.0), None, Some(f64::NAN), Some(2.0)]),
        ),
        ("a", text(vec!["ab", "a", "a", "ab"])),
        ("b", text(vec!["c", "bc", "c", "bc"])),
    ]));
    assert_eq!(
        pairs(
            &file,
            &[(
                "x",
                floats(vec![None, Some(0.0), Some(-f64::NAN), Some(0.0)])
            )]
        ),
        [(0, 1), (0, 3), (2, 2)]
    );
    assert_eq!(pairs(&file, &[("x", counting(3))]), [(0, 0), (3, 2)]);
    assert_eq!(
        pairs(&file, &[("row", floats(vec![Some(1.5), Some(3.0)]))]),
        [(3, 1)]
    );
    assert_eq!(
        pairs(
            &file,
            &[("row", array(UInt64Array::from(vec![u64::MAX, 1 << 32])))]
        ),
        []
    );
    assert_eq!(
        pairs(
            &file,
            &[("a", text(vec!["ab", "a"])), ("b", text(vec!["c", "bc"]))]
        ),
        [(0, 0), (1, 1)]
    );
    assert_eq!(
        file.lookup("row", text(vec!["1"])).unwrap_err().kind(),
        ErrorKind::Invalid
    );
}

#[test]
fn a_lookup_allocates_by_the_batch() {
    let rows = 400_000;
    let text = |step| {
        array(StringArray::from_iter_values(
            (0..rows).step_by(step).map(|it| format!("key {it}")),
        ))
    };
    let file = file_of(&batch([("number", counting(rows)), ("text", text(1))]));
    for keys in [
        (
            "number",
            array(Int64Array::from_iter_values((0..rows as i64).step_by(4))),
        ),
        ("text", text(4)),
    ] {
        let (scan, mut found) = (file.scan().threads(1).lookup([keys]), 0);
        let counted = allocation_counter::measure(|| {
            found = scan
                .matches()
                .unwrap()
                .map(|it| it.unwrap().pairs.len())
                .sum()
        });
        assert_eq!(found, 100_000);
        assert!(
            counted.count_total <= 1000,
            "{} allocations",
            counted.count_total
        );
    }
}
