//! Each decode kernel beside `memcpy` of its output, and the fused ones beside the codec crates.
#![allow(missing_docs)]

use std::hint::black_box;

use arrow_array::{Decimal128Array, StringArray, TimestampMicrosecondArray};
use divan::Bencher;
use divan::counter::BytesCount;
use fastlanes::BitPacking;
use rand::prelude::*;
use vortex_array::{Array, BLOCK, Context, PType, Values};
use vortex_codec::alp::Exponents;
use vortex_compress::Compressor;
use vortex_compress::encodings::{Alp, BitPacked, FrameOfReference, Rle, ZigZag};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROWS: usize = 1 << 16;
const WIDTH: usize = 13;
const BASE: i64 = 1_000_000;
const EXPONENTS: Exponents = Exponents { up: 14, down: 12 };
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

fn encoded(kernel: &str) -> vortex_array::Result<Array> {
    let (cx, plain) = (
        &mut Context::default(),
        numbers(ROWS, WIDTH).into_iter().map(|it| it as i64),
    );
    let every =
        |step: usize| Array::from_values((step as u32 - 1..ROWS as u32).step_by(step).collect());
    let mut planned = |array: &dyn arrow_array::Array| {
        let array = Compressor::default().compress(&Array::from_arrow(array, cx)?, cx)?;
        assert!(
            array.encoding().id().ends_with(kernel),
            "{array:?} is no {kernel}"
        );
        Ok(array)
    };
    let text =
        |row: fn(&u64) -> String| StringArray::from_iter_values(numbers(ROWS, 60).iter().map(row));
    match kernel {
        "bitpacked" => Ok(packed(PType::I64, ROWS, WIDTH)),
        "patched" => {
            packed(PType::I64, ROWS, WIDTH).patched(every(64), packed(PType::I64, ROWS / 64, 40))
        }
        "for" => FrameOfReference::of(packed(PType::I64, ROWS, WIDTH), BASE.into()),
        "zigzag" => ZigZag::of(packed(PType::U64, ROWS, WIDTH)),
        "sequence" => Array::counting(PType::I64, ROWS),
        "constant" => Array::constant(PType::I64.into(), vortex_array::Value::Int(7), ROWS),
        "runend" => Array::run_end(
            every(8).slice(0..ROWS / 8)?,
            packed(PType::I64, ROWS / 8, WIDTH),
            ROWS - 1,
        ),
        "rle" => Rle::of(
            packed(PType::I64, ROWS / 16, 40),
            packed(PType::U16, ROWS, 6),
            Array::sequence(PType::U32.into(), 0, 64, ROWS / BLOCK)?,
            ROWS,
        ),
        "sparse" => encoded("constant")?.patched(every(16), packed(PType::I64, ROWS / 16, WIDTH)),
        "dict" => Array::dict(packed(PType::U8, ROWS, 7), packed(PType::I64, 128, 40)),
        "alp" => Alp::of(encoded("for")?, EXPONENTS),
        "alprd" => planned(&arrow_array::Float64Array::from_iter_values(
            numbers(ROWS, 60).iter().map(|&it| it as f64 / 7e17),
        )),
        "pco" => planned(&arrow_array::Int64Array::from_iter_values(
            plain.scan(0, |sum, it| {
                Some(std::mem::replace(sum, *sum + 1 + it % 16))
            }),
        )),
        "datetimeparts" => planned(&TimestampMicrosecondArray::from_iter_values(
            numbers(ROWS, 25).iter().map(|&it| it as i64 * 1_000_000),
        )),
        "decimal_byte_parts" => planned(&Decimal128Array::from_iter_values(plain.map(i128::from))),
        "fsst" => planned(&text(|it| format!("{it:x}"))),
        _ => planned(&text(|it| {
            format!(
                "{:x} and {:x}{}",
                it % 2000 * 7919,
                it / 64 % 2000 * 4099,
                it % 1000
            )
        })),
    }
}

fn output_bytes(array: &Array) -> usize {
    match array.execute(&mut Context::default()).unwrap().values() {
        Values::Strings(strings) => strings.bytes_in(0..array.len()) + 4 * array.len(),
        _ => array.len() * array.dtype().width().unwrap(),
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

/// The crates' steps in turn, into memory that is there already.
fn beside_the_crates() {
    let (mut words, mut ints) = (vec![0u64; ROWS * WIDTH / 64], vec![0i64; ROWS]);
    for (values, words) in numbers(ROWS, WIDTH)
        .as_chunks()
        .0
        .iter()
        .zip(words.as_chunks_mut::<{ 16 * WIDTH }>().0)
    {
        u64::pack::<WIDTH, { 16 * WIDTH }>(values, words);
    }
    let unpack = |ints: &mut [i64]| {
        for (words, out) in black_box(&words)
            .as_chunks::<{ 16 * WIDTH }>()
            .0
            .iter()
            .zip(bytemuck::cast_slice_mut(ints).as_chunks_mut().0)
        {
            u64::unpack::<WIDTH, { 16 * WIDTH }>(words, out);
        }
        let base = black_box(BASE);
        ints.iter_mut().for_each(|value| *value += base);
    };
    for (kernel, name) in [("for", "for(bitpacked)"), ("alp", "alp(for(bitpacked))")] {
        let array = encoded(kernel).unwrap();
        let mut theirs = || {
            unpack(&mut ints);
            if kernel == "alp" {
                <f64 as alp::ALPFloat>::decode_slice_inplace(
                    &mut ints,
                    alp::Exponents { e: 14, f: 12 },
                );
            }
        };
        let [ours, theirs] = vortex_benches::race(
            501,
            [
                &mut || drop(array.execute(&mut Context::default())),
                &mut theirs,
            ],
        );
        assert_eq!(
            array
                .execute(&mut Context::default())
                .unwrap()
                .fixed::<i64>(),
            ints
        );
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
