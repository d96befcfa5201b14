//! Whatever is done to compressed data gives what Arrow's kernels give on plain data.

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, UInt64Array};
use arrow_select::filter::{filter, filter_record_batch};
use arrow_select::take::{take, take_record_batch};
use rand::prelude::*;
use vortex_file::array::arrow::{Importer, Shapes};
use vortex_file::array::{Array, Context, Registry};
use vortex_file::{Compressor, File, WriteOptions, ipc};

use crate::filters::random_condition;
use crate::{file_bytes, random_batch};

#[track_caller]
fn assert_same(found: &ArrayRef, expected: &ArrayRef, what: &dyn std::fmt::Debug) {
    found.to_data().validate_full().unwrap();
    assert_eq!(
        (found.len(), found.data_type()),
        (expected.len(), expected.data_type()),
        "{what:?}"
    );
    if found != expected {
        let row = (0..found.len()).find(|&row| *found.slice(row, 1) != *expected.slice(row, 1));
        // Arrow tells lists of the null type apart by what lies under their nulls.
        let Some(row) = row else { return };
        panic!(
            "row {row} is {:?}, not {:?}, in {what:?}",
            found.slice(row, 1),
            expected.slice(row, 1)
        );
    }
}

fn cuts(rng: &mut impl Rng, len: usize) -> Vec<std::ops::Range<usize>> {
    let mut ends: Vec<_> = (0..rng.random_range(0..4))
        .map(|_| rng.random_range(0..=len))
        .chain([0, len])
        .collect();
    ends.sort_unstable();
    ends.windows(2).map(|ends| ends[0]..ends[1]).collect()
}

fn indices(rng: &mut impl Rng, len: usize) -> (Vec<usize>, UInt64Array) {
    let count = if len == 0 {
        0
    } else {
        *[0, 1, 5, 300].choose(rng).unwrap()
    };
    let mut indices: Vec<_> = (0..count).map(|_| rng.random_range(0..len)).collect();
    if rng.random() {
        indices.sort_unstable();
    }
    (
        indices.clone(),
        indices.iter().map(|&row| row as u64).collect(),
    )
}

/// `array` as it is, or compressed and perhaps sent through a stream.
fn encoded(rng: &mut impl Rng, array: Array, cx: &mut Context) -> Array {
    let compressed = match rng.random_range(0..5) {
        0 => array.clone(),
        1 => Compressor::compact().compress(&array, cx).unwrap(),
        _ => Compressor::default().compress(&array, cx).unwrap(),
    };
    if rng.random() {
        return compressed;
    }
    let mut writer = ipc::Writer::new(Vec::new(), array.dtype()).unwrap();
    writer.write(&compressed).unwrap();
    ipc::Reader::new(&writer.finish().unwrap()[..])
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
}

/// Random types, data, encodings and chunkings, under random slices, filters and takes.
pub fn arrays_agree_with_arrow(rng: &mut impl Rng) {
    let (batch, cx) = (
        random_batch(rng, 2).project(&[0]).unwrap(),
        &mut Context::default(),
    );
    let mut importer = Importer::new(&batch.schema(), &Registry::default()).unwrap();
    let whole = importer.import(&batch, cx).unwrap().remove(0);
    let shapes = Shapes::new(
        importer.dtype().clone(),
        Some(importer.hints().unwrap().into()),
        Default::default(),
    )
    .unwrap();
    let chunks = cuts(rng, whole.len())
        .into_iter()
        .map(|rows| encoded(rng, whole.slice(rows).unwrap(), cx))
        .collect();
    let (mut array, mut expected) = (
        Array::chunked(whole.dtype().clone(), chunks).unwrap(),
        batch.column(0).clone(),
    );
    for _ in 0..4 {
        assert_same(
            &shapes.column(0).unwrap().export(&array, cx).unwrap(),
            &expected,
            &array,
        );
        (array, expected) = match rng.random_range(0..3) {
            0 => {
                let rows = cuts(rng, array.len()).choose(rng).unwrap().clone();
                (
                    array.slice(rows.clone()).unwrap(),
                    expected.slice(rows.start, rows.len()),
                )
            }
            1 => {
                let (share, mut bits) = (
                    *[0.005, 0.1, 0.9].choose(rng).unwrap(),
                    StdRng::seed_from_u64(rng.random()),
                );
                let keep: BooleanArray = (0..array.len())
                    .map(|_| Some(bits.random_bool(share)))
                    .collect();
                (
                    array.filter(keep.values()).unwrap(),
                    filter(&expected, &keep).unwrap(),
                )
            }
            _ => {
                let (rows, same_rows) = indices(rng, array.len());
                (
                    array.take(&rows).unwrap(),
                    take(&expected, &same_rows, None).unwrap(),
                )
            }
        };
    }
}

/// Random tables through a file, under random filters, takes and limits, with pruning and pushdown on.
pub fn files_agree_with_arrow(rng: &mut impl Rng) {
    let nesting = rng.random_range(0..2);
    let batch = random_batch(rng, nesting);
    let pieces: Vec<_> = cuts(rng, batch.num_rows())
        .into_iter()
        .map(|rows| batch.slice(rows.start, rows.len()))
        .collect();
    let options = WriteOptions {
        threads: 1,
        ..WriteOptions::compact(rng.random_ratio(1, 4))
    };
    let file = File::from_bytes(file_bytes(&pieces, options)).unwrap();
    let check = |found: RecordBatch, expected: &RecordBatch, what: &dyn std::fmt::Debug| {
        assert_eq!(found.schema(), expected.schema());
        found
            .columns()
            .iter()
            .zip(expected.columns())
            .for_each(|(found, expected)| assert_same(found, expected, what));
    };
    let scan = file.scan().threads(1);
    check(
        scan.clone().into_batch().unwrap(),
        &batch,
        &"the whole file",
    );
    for _ in 0..if batch.num_rows() == 0 { 0 } else { 6 } {
        let ((condition, truth), (rows, same_rows)) = (
            random_condition(rng, &batch, 2),
            indices(rng, batch.num_rows()),
        );
        let (scan, passing) = (
            scan.clone().filter(condition.clone()),
            filter_record_batch(&batch, &truth).unwrap(),
        );
        let limit = if rng.random() {
            usize::MAX
        } else {
            rng.random_range(0..2000)
        };
        check(
            scan.clone().limit(limit).into_batch().unwrap(),
            &passing.slice(0, limit.min(passing.num_rows())),
            &condition,
        );
        assert_eq!(scan.clone().count().unwrap(), passing.num_rows());
        let (taken, truth) = (
            take_record_batch(&batch, &same_rows).unwrap(),
            take(&truth, &same_rows, None).unwrap(),
        );
        check(file.take(&rows).unwrap(), &taken, &rows);
        check(
            scan.take(&rows).into_batch().unwrap(),
            &filter_record_batch(&taken, &truth.to_data().into()).unwrap(),
            &condition,
        );
    }
}
