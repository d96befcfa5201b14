//! Whatever is done to compressed data gives what Arrow's kernels give on plain data.

use std::fmt::Debug;
use std::ops::Range;

use arrow_array::{ArrayRef, BooleanArray, UInt64Array};
use arrow_select::filter::filter;
use arrow_select::take::take;
use rand::prelude::*;
use vortex_file::array::arrow::{Importer, Shapes};
use vortex_file::array::{Array, Context, Registry};
use vortex_file::{Compressor, ipc};

use crate::tables::random_batch;

/// How many selections are stacked on one array.
const SELECTIONS_PER_ARRAY: usize = 4;

/// Runs `check` once for each seed, and names the seed that fails.
pub fn for_seeds(seeds: u64, check: impl Fn(&mut StdRng)) {
    for seed in 0..seeds {
        println!("seed {seed}");
        check(&mut StdRng::seed_from_u64(seed));
    }
}

/// Random types, data, encodings and chunkings, under random slices, filters and takes.
pub fn arrays_agree_with_arrow(rng: &mut impl Rng) {
    let cx = &mut Context::default();
    let batch = random_batch(rng, 2).project(&[0]).unwrap();
    let mut importer = Importer::new(&batch.schema(), &Registry::default()).unwrap();
    let whole = importer.import(&batch, cx).unwrap().remove(0);

    // The hints make the export give the very Arrow type that was imported.
    let hints = Some(importer.hints().unwrap().into());
    let shapes = Shapes::new(importer.dtype().clone(), hints, Default::default()).unwrap();

    let mut chunks = Vec::new();
    for rows in cuts(rng, whole.len()) {
        chunks.push(randomly_encoded(rng, whole.slice(rows).unwrap(), cx));
    }
    let mut array = Array::chunked(whole.dtype().clone(), chunks).unwrap();
    let mut expected = batch.column(0).clone();
    for _ in 0..SELECTIONS_PER_ARRAY {
        let found = shapes.column(0).unwrap().export(&array, cx).unwrap();
        assert_same(&found, &expected, &array);
        select_from_both(rng, &mut array, &mut expected);
    }
}

/// `array` as it is or compressed, and perhaps sent through a stream.
fn randomly_encoded(rng: &mut impl Rng, array: Array, cx: &mut Context) -> Array {
    let encoded = match rng.random_range(0..5) {
        0 => array.clone(),
        1 => Compressor::compact().compress(&array, cx).unwrap(),
        _ => Compressor::default().compress(&array, cx).unwrap(),
    };
    if rng.random() {
        return encoded;
    }
    let mut writer = ipc::Writer::new(Vec::new(), array.dtype()).unwrap();
    writer.write(&encoded).unwrap();
    let stream = writer.finish().unwrap();
    let mut reader = ipc::Reader::new(stream.as_slice()).unwrap();
    reader.next().unwrap().unwrap()
}

/// Applies one random slice, filter or take to our array and to Arrow's.
fn select_from_both(rng: &mut impl Rng, ours: &mut Array, arrow: &mut ArrayRef) {
    match rng.random_range(0..3) {
        0 => {
            let rows = cuts(rng, ours.len()).choose(rng).unwrap().clone();
            *arrow = arrow.slice(rows.start, rows.len());
            *ours = ours.slice(rows).unwrap();
        }
        1 => {
            let mask = random_mask(rng, ours.len());
            *arrow = filter(arrow, &mask).unwrap();
            *ours = ours.filter(mask.values()).unwrap();
        }
        _ => {
            let (rows, arrow_rows) = indices(rng, ours.len());
            *arrow = take(arrow, &arrow_rows, None).unwrap();
            *ours = ours.take(&rows).unwrap();
        }
    }
}

fn random_mask(rng: &mut impl Rng, len: usize) -> BooleanArray {
    let share_kept = *[0.005, 0.1, 0.9].choose(rng).unwrap();
    // The rows have their own generator, so that they do not use up a fuzzer's input.
    let mut row_rng = StdRng::seed_from_u64(rng.random());
    (0..len)
        .map(|_| Some(row_rng.random_bool(share_kept)))
        .collect()
}

/// `0..len` in one to four consecutive ranges, which may be empty.
pub(crate) fn cuts(rng: &mut impl Rng, len: usize) -> Vec<Range<usize>> {
    let mut bounds = vec![0, len];
    for _ in 0..rng.random_range(0..4) {
        bounds.push(rng.random_range(0..=len));
    }
    bounds.sort_unstable();
    bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// Random rows below `len`, sorted half of the time: once for our `take`, and once for Arrow's.
pub(crate) fn indices(rng: &mut impl Rng, len: usize) -> (Vec<usize>, UInt64Array) {
    let count = if len == 0 {
        0
    } else {
        *[0, 1, 5, 300].choose(rng).unwrap()
    };
    let mut rows: Vec<_> = (0..count).map(|_| rng.random_range(0..len)).collect();
    if rng.random() {
        rows.sort_unstable();
    }
    let arrow_rows = rows.iter().map(|&row| row as u64).collect();
    (rows, arrow_rows)
}

/// Panics with the first row that differs, unless `found` is valid and equal to `expected`.
#[track_caller]
pub(crate) fn assert_same(found: &ArrayRef, expected: &ArrayRef, what: &dyn Debug) {
    found.to_data().validate_full().unwrap();
    assert_eq!(found.len(), expected.len(), "{what:?}");
    assert_eq!(found.data_type(), expected.data_type(), "{what:?}");
    if found == expected {
        return;
    }
    // It may be that no row differs: Arrow tells lists of the null type apart by what lies under their nulls.
    for row in 0..found.len() {
        let found = found.slice(row, 1);
        let expected = expected.slice(row, 1);
        assert!(
            *found == *expected,
            "row {row} is {found:?}, not {expected:?}, in {what:?}"
        );
    }
}
