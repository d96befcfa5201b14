//! Whatever is done to compressed data gives what Arrow's kernels give on plain data.

use arrow_array::{ArrayRef, BooleanArray, UInt64Array};
use arrow_select::filter::filter;
use arrow_select::take::take;
use rand::prelude::*;
use vortex_file::array::arrow::{Importer, Shapes};
use vortex_file::array::{Array, Context, Registry};
use vortex_file::{Compressor, ipc};

use crate::tables::random_batch;

#[track_caller]
pub(crate) fn assert_same(found: &ArrayRef, expected: &ArrayRef, what: &dyn std::fmt::Debug) {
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

pub(crate) fn cuts(rng: &mut impl Rng, len: usize) -> Vec<std::ops::Range<usize>> {
    let mut ends: Vec<_> = (0..rng.random_range(0..4))
        .map(|_| rng.random_range(0..=len))
        .chain([0, len])
        .collect();
    ends.sort_unstable();
    ends.windows(2).map(|ends| ends[0]..ends[1]).collect()
}

pub(crate) fn indices(rng: &mut impl Rng, len: usize) -> (Vec<usize>, UInt64Array) {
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
