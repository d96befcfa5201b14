//! Writes and reads files as a user would.

mod conforming;
mod damage;
mod filters;
mod fixtures;
mod memory;
mod modes;
mod pipeline;
mod point_reads;
#[cfg(feature = "object_store")]
mod remote;
mod round_trips;
mod sessions;
mod stored_again;
mod times;
mod writes;

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use rand::prelude::*;
use vortex_file::{File, WriteOptions};
use vortex_testkit::{batch, file_bytes};

fn array(array: impl arrow_array::Array + 'static) -> ArrayRef {
    Arc::new(array)
}

fn file_of(batch: &RecordBatch) -> File {
    File::from_bytes(file_bytes(
        std::slice::from_ref(batch),
        WriteOptions::default(),
    ))
    .unwrap()
}

fn counting(rows: usize) -> ArrayRef {
    array(Int64Array::from_iter_values(0..rows as i64))
}

/// A sorted `key`, a `comment` of free text, a `mode` of few values, and thirteen columns of numbers.
fn line_items(rows: usize) -> RecordBatch {
    let rng = &mut StdRng::seed_from_u64(1);
    let words: Vec<_> = (0..300)
        .map(|_| {
            (0..6)
                .map(|_| rng.random_range('a'..='z'))
                .collect::<String>()
                + " "
        })
        .collect();
    let mut text = |words: &[String], count| {
        array(StringArray::from_iter_values((0..rows).map(|_| {
            (0..count)
                .map(|_| &**words.choose(rng).unwrap())
                .collect::<String>()
        })))
    };
    let (comment, mode, mut key) = (text(&words, 4), text(&words[..7], 1), 0);
    let mut numbers = |next: &mut dyn FnMut(&mut StdRng) -> i64| {
        array(Int64Array::from_iter_values((0..rows).map(|_| next(rng))))
    };
    let key = numbers(&mut |rng| {
        key += i64::from(rng.random_ratio(1, 4));
        key
    });
    let names: Vec<_> = (0..13).map(|index| format!("n{index}")).collect();
    let others = names.iter().zip(0..).map(|(name, index)| {
        (
            &**name,
            numbers(&mut |rng| rng.random_range(0..4 << (2 * index))),
        )
    });
    batch(
        [("key", key), ("comment", comment), ("mode", mode)]
            .into_iter()
            .chain(others),
    )
}
