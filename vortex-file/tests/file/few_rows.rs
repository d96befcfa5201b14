//! Reads of a few rows take shortcuts, and give them up when they are repeated. The answers must not change.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::{
    FixedSizeListArray, Float64Array, Int64Array, RecordBatch, UInt8Array, UInt64Array,
};
use arrow_schema::{DataType, Field};
use rand::prelude::*;
use vortex_file::{File, OpenOptions, Session, SessionOptions, WriteOptions};
use vortex_testkit::{batch, file_bytes};

use crate::{array, line_items};

const ROWS: usize = 60_000;
const PIXELS: usize = 40;

/// Columns that are stored with large dictionaries, many runs and many patches, alone and inside lists.
fn table(random: &mut StdRng) -> RecordBatch {
    let distinct: Vec<f64> = (0..5000).map(|_| random.random()).collect();
    let repeated = (0..ROWS).map(|row| (row % 9 > 0).then(|| *distinct.choose(random).unwrap()));
    let repeated = Float64Array::from_iter(repeated);

    let mut runs = Vec::new();
    while runs.len() < ROWS {
        let value: i64 = random.random();
        runs.extend(std::iter::repeat_n(value, random.random_range(1..8)));
    }
    runs.truncate(ROWS);

    let mut pixel = |_| {
        if random.random_bool(0.1) {
            random.random()
        } else {
            0
        }
    };
    let pixels = UInt8Array::from_iter_values((0..ROWS * PIXELS).map(&mut pixel));
    let field = Arc::new(Field::new("item", DataType::UInt8, false));
    let images = FixedSizeListArray::new(field, PIXELS as i32, array(pixels), None);
    batch([
        ("repeated", array(repeated)),
        ("runs", array(Int64Array::from(runs))),
        ("images", array(images)),
    ])
}

fn check_take(file: &File, table: &RecordBatch, rows: &[usize]) {
    let indices = UInt64Array::from_iter_values(rows.iter().map(|&row| row as u64));
    let expected = arrow_select::take::take_record_batch(table, &indices).unwrap();
    assert!(file.take(rows).unwrap() == expected, "rows {rows:?}");
}

#[test]
fn takes_agree_from_a_new_file_and_from_one_that_has_seen_many() {
    let random = &mut StdRng::seed_from_u64(1);
    let table = table(random);
    let bytes = bytes::Bytes::from(file_bytes(
        std::slice::from_ref(&table),
        WriteOptions::default(),
    ));
    let held = File::from_bytes(bytes.clone()).unwrap();
    let mut takes = vec![
        vec![0],
        vec![ROWS - 1],
        vec![ROWS - 2, ROWS - 1],
        vec![7, 8, 9],
    ];
    for count in [1, 1, 1, 2, 3, 5, 15, 16, 17, 1, 1, 128, 129, 2000, 1] {
        takes.push((0..count).map(|_| random.random_range(0..ROWS)).collect());
    }
    for rows in takes {
        check_take(&File::from_bytes(bytes.clone()).unwrap(), &table, &rows);
        check_take(&held, &table, &rows);
    }
}

#[test]
fn a_small_take_is_cached_once_it_is_repeated() {
    let session = Session::new(SessionOptions::default());
    let options = OpenOptions {
        session,
        ..OpenOptions::default()
    };
    let bytes = file_bytes(&[line_items(5000)], WriteOptions::default());
    let file = options.open_bytes(bytes).unwrap();
    let reads_after_take = || {
        file.take(&[5, 4000]).unwrap();
        file.metrics().reads.load(Relaxed)
    };
    reads_after_take();
    assert_eq!(options.session.cached_bytes(), 0);
    assert_eq!(reads_after_take(), reads_after_take());
}
