//! Writes and reads files as a user would.

mod arrays;
mod conforming;
mod copying;
mod damage;
mod expressions;
mod few_rows;
mod filters;
mod fixtures;
mod indexes;
mod kernels;
mod memory;
mod modes;
mod paging;
mod pipeline;
mod point_reads;
#[cfg(feature = "object_store")]
mod remote;
mod round_trips;
mod sessions;
mod shuffling;
mod sorting;
mod stored_again;
mod strings;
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

fn bytes_of(batch: &RecordBatch) -> Vec<u8> {
    file_bytes(std::slice::from_ref(batch), WriteOptions::default())
}

fn file_of(batch: &RecordBatch) -> File {
    File::from_bytes(bytes_of(batch)).unwrap()
}

fn on_threads(threads: usize) -> WriteOptions {
    WriteOptions {
        threads,
        ..Default::default()
    }
}

fn counting(rows: usize) -> ArrayRef {
    array(Int64Array::from_iter_values(0..rows as i64))
}

/// A sorted `key`, a `comment` of free text, a `mode` of few values, and thirteen columns of numbers.
fn line_items(rows: usize) -> RecordBatch {
    let rng = &mut StdRng::seed_from_u64(1);
    let words: Vec<_> = (0..300).map(|_| random_word(rng)).collect();
    let comments = random_phrases(rng, rows, &words, 4);
    let modes = random_phrases(rng, rows, &words[..7], 1);

    // A key has four rows on average.
    let mut keys = Vec::new();
    let mut key = 0;
    for _ in 0..rows {
        key += i64::from(rng.random_ratio(1, 4));
        keys.push(key);
    }

    let mut columns = vec![
        ("key", array(Int64Array::from(keys))),
        ("comment", comments),
        ("mode", modes),
    ];
    // Each column of numbers is two bits wider than the one before it.
    let names: Vec<_> = (0..13).map(|index| format!("n{index}")).collect();
    for (index, name) in names.iter().enumerate() {
        let end: i64 = 4 << (2 * index);
        let numbers = (0..rows).map(|_| rng.random_range(0..end));
        columns.push((name, array(Int64Array::from_iter_values(numbers))));
    }
    batch(columns)
}

/// Six letters and a space.
fn random_word(rng: &mut StdRng) -> String {
    let letters: String = (0..6).map(|_| rng.random_range('a'..='z')).collect();
    letters + " "
}

fn random_phrases(rng: &mut StdRng, rows: usize, words: &[String], words_each: usize) -> ArrayRef {
    let mut phrases = vec![String::new(); rows];
    for phrase in &mut phrases {
        for _ in 0..words_each {
            phrase.push_str(words.choose(rng).unwrap());
        }
    }
    array(StringArray::from_iter_values(phrases))
}
