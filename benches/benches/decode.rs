//! Each decode kernel beside `memcpy` of its output, and the fused ones beside the codec crates.
#![allow(missing_docs)]

use std::hint::black_box;

use arrow_array::{
    Decimal128Array, Float64Array, Int64Array, StringArray, TimestampMicrosecondArray,
};
use divan::Bencher;
use divan::counter::BytesCount;
use fastlanes::BitPacking;
use rand::prelude::*;
use vortex_array::{Array, BLOCK, Context, PType, Result, Value, Values};
use vortex_benches::race;
use vortex_codec::alp::Exponents;
use vortex_compress::Compressor;
use vortex_compress::encodings::{Alp, BitPacked, FrameOfReference, Rle, ZigZag};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROWS: usize = 1 << 16;
/// The bits of a packed value.
const WIDTH: usize = 13;
const WORDS_PER_BLOCK: usize = BLOCK * WIDTH / 64;
/// The frame of reference.
const BASE: i64 = 1_000_000;
const EXPONENTS: Exponents = Exponents { up: 14, down: 12 };
const RACE_ROUNDS: usize = 501;
const KERNELS: [&str; 17] = [
    "bitpacked",
    "patched",
    "for",
    "zigzag",
    "sequence",
    "constant",
    "runend",
    "rle",
    "sparse",
    "dict",
    "alp",
    "alprd",
    "pco",
    "datetimeparts",
    "decimal_byte_parts",
    "fsst",
    "onpair",
];

/// Random numbers of `width` bits, the same on every call.
fn numbers(len: usize, width: usize) -> Vec<u64> {
    StdRng::seed_from_u64(1)
        .random_iter::<u64>()
        .take(len)
        .map(|bits| bits >> (64 - width))
        .collect()
}

fn packed(ptype: PType, len: usize, width: usize) -> Array {
    BitPacked::of(ptype.into(), &numbers(len, width), 0, width).unwrap()
}

/// The last row of each `step` rows.
fn every_nth_row(step: usize) -> Array {
    Array::from_values((step as u32 - 1..ROWS as u32).step_by(step).collect())
}

/// An array that `kernel` decodes.
fn encoded(kernel: &str) -> Result<Array> {
    match kernel {
        "bitpacked" => Ok(packed(PType::I64, ROWS, WIDTH)),
        "patched" => {
            let patches = packed(PType::I64, ROWS / 64, 40);
            encoded("bitpacked")?.patched(every_nth_row(64), patches)
        }
        "for" => FrameOfReference::of(encoded("bitpacked")?, BASE.into()),
        "zigzag" => ZigZag::of(packed(PType::U64, ROWS, WIDTH)),
        "sequence" => Array::counting(PType::I64, ROWS),
        "constant" => Array::constant(PType::I64.into(), Value::Int(7), ROWS),
        "runend" => {
            let ends = every_nth_row(8).slice(0..ROWS / 8)?;
            let values = packed(PType::I64, ROWS / 8, WIDTH);
            Array::run_end(ends, values, ROWS - 1)
        }
        "rle" => {
            // Each block has 64 values of its own, which six bits choose from.
            let values = packed(PType::I64, ROWS / BLOCK * 64, 40);
            let codes = packed(PType::U16, ROWS, 6);
            let first_value_of_block = Array::sequence(PType::U32.into(), 0, 64, ROWS / BLOCK)?;
            Rle::of(values, codes, first_value_of_block, ROWS)
        }
        "sparse" => {
            let patches = packed(PType::I64, ROWS / 16, WIDTH);
            encoded("constant")?.patched(every_nth_row(16), patches)
        }
        "dict" => Array::dict(packed(PType::U8, ROWS, 7), packed(PType::I64, 128, 40)),
        "alp" => Alp::of(encoded("for")?, EXPONENTS),
        // These are left to the compressor, with values for which it chooses them.
        "alprd" => compressed_as(kernel, &full_precision_floats()),
        "pco" => compressed_as(kernel, &rising_integers()),
        "datetimeparts" => compressed_as(kernel, &whole_seconds()),
        "decimal_byte_parts" => compressed_as(kernel, &small_decimals()),
        "fsst" => compressed_as(kernel, &strings(|number| format!("{number:x}"))),
        "onpair" => compressed_as(kernel, &strings(phrase)),
        _ => panic!("{kernel} is no kernel"),
    }
}

/// Compresses `values`, and checks that the compressor chose `kernel`.
fn compressed_as(kernel: &str, values: &dyn arrow_array::Array) -> Result<Array> {
    let cx = &mut Context::default();
    let plain = Array::from_arrow(values, cx)?;
    let array = Compressor::default().compress(&plain, cx)?;
    let id = array.encoding().id();
    assert!(id.ends_with(kernel), "{array:?} is no {kernel}");
    Ok(array)
}

fn full_precision_floats() -> Float64Array {
    let numbers = numbers(ROWS, 60).into_iter();
    numbers.map(|number| number as f64 / 7e17).collect()
}

fn rising_integers() -> Int64Array {
    let mut values = Vec::new();
    let mut next = 0;
    for number in numbers(ROWS, WIDTH) {
        values.push(next);
        next += 1 + number as i64 % 16;
    }
    values.into()
}

fn whole_seconds() -> TimestampMicrosecondArray {
    let seconds = numbers(ROWS, 25).into_iter();
    TimestampMicrosecondArray::from_iter_values(seconds.map(|second| second as i64 * 1_000_000))
}

fn small_decimals() -> Decimal128Array {
    Decimal128Array::from_iter_values(numbers(ROWS, WIDTH).into_iter().map(i128::from))
}

fn strings(spell: fn(u64) -> String) -> StringArray {
    StringArray::from_iter_values(numbers(ROWS, 60).into_iter().map(spell))
}

/// Words from vocabularies of a few thousand, which are more than FSST has symbols for.
fn phrase(number: u64) -> String {
    let first = number % 2000 * 7919;
    let second = number / 64 % 2000 * 4099;
    let suffix = number % 1000;
    format!("{first:x} and {second:x}{suffix}")
}

/// The size of `array` in Arrow.
fn output_bytes(array: &Array) -> usize {
    let rows = array.len();
    match array.execute(&mut Context::default()).unwrap().values() {
        Values::Strings(strings) => strings.bytes_in(0..rows) + rows * size_of::<i32>(),
        _ => rows * array.dtype().width().unwrap(),
    }
}

#[divan::bench(args = KERNELS, max_time = 0.2)]
fn decode(bencher: Bencher, kernel: &str) {
    let array = encoded(kernel).unwrap();
    bencher
        .counter(BytesCount::new(output_bytes(&array)))
        .bench(|| array.execute(&mut Context::default()).unwrap().len());
}

#[divan::bench(args = KERNELS, max_time = 0.2)]
fn memcpy(bencher: Bencher, kernel: &str) {
    let from = vec![1u8; output_bytes(&encoded(kernel).unwrap())];
    let mut to = from.clone();
    bencher
        .counter(BytesCount::new(from.len()))
        .bench_local(|| black_box(&mut to).copy_from_slice(&from));
}

/// The words that the `fastlanes` crate packs the numbers of "bitpacked" into.
fn pack_by_the_crate() -> Vec<u64> {
    let values = numbers(ROWS, WIDTH);
    let mut words = vec![0; ROWS / BLOCK * WORDS_PER_BLOCK];
    let (value_blocks, _) = values.as_chunks::<BLOCK>();
    let (word_blocks, _) = words.as_chunks_mut::<WORDS_PER_BLOCK>();
    for (values, words) in value_blocks.iter().zip(word_blocks) {
        u64::pack::<WIDTH, WORDS_PER_BLOCK>(values, words);
    }
    words
}

/// Unpacks with the `fastlanes` crate, and then adds the frame of reference.
fn unpack_by_the_crate(words: &[u64], output: &mut [i64]) {
    let (word_blocks, _) = black_box(words).as_chunks::<WORDS_PER_BLOCK>();
    let (value_blocks, _) = bytemuck::cast_slice_mut(output).as_chunks_mut::<BLOCK>();
    for (words, values) in word_blocks.iter().zip(value_blocks) {
        u64::unpack::<WIDTH, WORDS_PER_BLOCK>(words, values);
    }
    let base = black_box(BASE);
    for value in output {
        *value += base;
    }
}

/// Our fused cascades beside the crates' steps in turn. The crates decode into memory that is there already.
fn beside_the_crates() {
    let words = pack_by_the_crate();
    let mut output = vec![0i64; ROWS];
    for (kernel, name) in [("for", "for(bitpacked)"), ("alp", "alp(for(bitpacked))")] {
        let array = encoded(kernel).unwrap();
        let mut fused = || drop(array.execute(&mut Context::default()));
        let mut in_turn = || {
            unpack_by_the_crate(&words, &mut output);
            if kernel == "alp" {
                let exponents = alp::Exponents { e: 14, f: 12 };
                <f64 as alp::ALPFloat>::decode_slice_inplace(&mut output, exponents);
            }
        };
        let [ours, theirs] = race(RACE_ROUNDS, [&mut fused, &mut in_turn]);

        let decoded = array.execute(&mut Context::default()).unwrap();
        // The crate leaves the bits of its floats in `output`, so bits are compared.
        assert_eq!(decoded.fixed_unchecked::<i64>(), output);
        println!(
            "{name}: {:.1} us fused, {:.1} us by the crates, {:.2} times as fast",
            ours * 1e6,
            theirs * 1e6,
            theirs / ours
        );
    }
}

fn main() {
    divan::main();
    beside_the_crates();
}
