//! TPC-H `lineitem` in memory: beside the `parquet` crate on one thread, and beside `memcpy` on one and two.
#![allow(missing_docs)]

use std::hint::black_box;
use std::sync::LazyLock;

use arrow_array::RecordBatch;
use bytes::Bytes;
use divan::Bencher;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use vortex_benches::{race, write_parquet};
use vortex_file::{File, WriteOptions};
use vortex_testkit::{file_bytes, tpch};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FORMATS: [&str; 2] = ["vortex", "parquet"];
const PARQUET_BATCH_ROWS: usize = 8192;
const RACE_ROUNDS: usize = 11;

static TABLE: LazyLock<Vec<RecordBatch>> = LazyLock::new(|| line_items(0.1));

fn line_items(scale: f64) -> Vec<RecordBatch> {
    let [(_, lineitem), ..] = tpch::tables(scale);
    lineitem.map(Result::unwrap).collect()
}

/// [`TABLE`] as a file in `format`.
fn written(format: &str) -> Bytes {
    let bytes = if format == "vortex" {
        let options = WriteOptions {
            threads: 1,
            ..Default::default()
        };
        file_bytes(&TABLE, options)
    } else {
        write_parquet(Vec::new(), TABLE[0].schema(), &TABLE).unwrap()
    };
    bytes.into()
}

/// Decodes a whole file in `format`, and gives the number of its batches.
fn decode(format: &str, bytes: Bytes) -> usize {
    if format == "vortex" {
        let file = File::from_bytes(bytes).unwrap();
        let batches = file.scan().threads(1).batches().unwrap();
        batches.map(Result::unwrap).count()
    } else {
        let builder = ParquetRecordBatchReaderBuilder::try_new(bytes).unwrap();
        let batches = builder.with_batch_size(PARQUET_BATCH_ROWS).build().unwrap();
        batches.map(Result::unwrap).count()
    }
}

#[divan::bench(args = FORMATS, sample_count = 5)]
fn write(bencher: Bencher, format: &str) {
    LazyLock::force(&TABLE);
    bencher.bench(|| written(format));
}

#[divan::bench(args = FORMATS, sample_count = 11)]
fn scan(bencher: Bencher, format: &str) {
    let bytes = written(format);
    bencher.bench(|| decode(format, bytes.clone()));
}

fn arrow_bytes(batch: RecordBatch) -> usize {
    let mut bytes = 0;
    for column in batch.columns() {
        bytes += column.to_data().get_slice_memory_size().unwrap();
    }
    bytes
}

fn copy_on_two_threads(from: &[u8], to: &mut [u8]) {
    let half = from.len().div_ceil(2);
    std::thread::scope(|scope| {
        for (from, to) in from.chunks(half).zip(to.chunks_mut(half)) {
            scope.spawn(|| black_box(to).copy_from_slice(from));
        }
    });
}

/// A scan of a file, beside a copy of as many bytes as the scan yields.
fn beside_memcpy() {
    let table = line_items(1.0);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lineitem.vortex");
    vortex_file::write(&path, table[0].schema(), table).unwrap();
    let batches = |threads| {
        let scan = File::open(&path).unwrap().scan().threads(threads);
        scan.batches().unwrap().map(Result::unwrap)
    };
    let from = vec![1u8; batches(2).map(arrow_bytes).sum()];
    let mut to = from.clone();
    let [one_thread, two_threads, copy] = race(
        RACE_ROUNDS,
        [
            &mut || batches(1).for_each(drop),
            &mut || batches(2).for_each(drop),
            &mut || copy_on_two_threads(&from, &mut to),
        ],
    );
    println!(
        "scan at scale 1: {:.0} ms on one thread, {:.0} ms on two, {:.2} times as fast",
        one_thread * 1e3,
        two_threads * 1e3,
        one_thread / two_threads
    );
    println!(
        "memcpy of its {} MB on two threads: {:.0} ms; the scan takes {:.2} times that",
        from.len() / 1_000_000,
        copy * 1e3,
        two_threads / copy
    );
}

fn main() {
    divan::main();
    beside_memcpy();
}
