//! TPC-H `lineitem` in memory: beside the `parquet` crate on one thread, and beside `memcpy` on one and two.
#![allow(missing_docs)]

use std::hint::black_box;
use std::sync::LazyLock;

use arrow_array::RecordBatch;
use bytes::Bytes;
use divan::Bencher;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use vortex_file::{File, WriteOptions};
use vortex_testkit::tpch;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn line_items(scale: f64) -> Vec<RecordBatch> {
    let [(_, reader), ..] = tpch::tables(scale);
    reader.map(Result::unwrap).collect()
}

static TABLE: LazyLock<Vec<RecordBatch>> = LazyLock::new(|| line_items(0.1));

fn written(format: &str) -> Bytes {
    if format == "vortex" {
        return vortex_testkit::file_bytes(
            &TABLE,
            WriteOptions {
                threads: 1,
                ..Default::default()
            },
        )
        .into();
    }
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        .build();
    let mut writer = ArrowWriter::try_new(Vec::new(), TABLE[0].schema(), Some(properties)).unwrap();
    TABLE.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap().into()
}

#[divan::bench(args = ["vortex", "parquet"], sample_count = 5)]
fn write(bencher: Bencher, format: &str) {
    LazyLock::force(&TABLE);
    bencher.bench(|| written(format));
}

#[divan::bench(args = ["vortex", "parquet"], sample_count = 11)]
fn scan(bencher: Bencher, format: &str) {
    let bytes = written(format);
    bencher.bench(|| match format {
        "vortex" => File::from_bytes(bytes.clone())
            .unwrap()
            .scan()
            .threads(1)
            .batches()
            .unwrap()
            .map(Result::unwrap)
            .count(),
        _ => ParquetRecordBatchReaderBuilder::try_new(bytes.clone())
            .unwrap()
            .with_batch_size(8192)
            .build()
            .unwrap()
            .map(Result::unwrap)
            .count(),
    });
}

fn beside_memcpy() {
    let (table, folder) = (line_items(1.0), tempfile::tempdir().unwrap());
    let path = folder.path().join("lineitem.vortex");
    vortex_file::write(&path, table[0].schema(), table).unwrap();
    let batches = |threads| {
        File::open(&path)
            .unwrap()
            .scan()
            .threads(threads)
            .batches()
            .unwrap()
            .map(Result::unwrap)
    };
    let arrow_bytes = |batch: RecordBatch| {
        batch
            .columns()
            .iter()
            .map(|it| it.to_data().get_slice_memory_size().unwrap())
            .sum::<usize>()
    };
    let from = vec![1u8; batches(2).map(arrow_bytes).sum()];
    let (mut to, half) = (from.clone(), from.len().div_ceil(2));
    let mut copy = || {
        std::thread::scope(|scope| {
            to.chunks_mut(half)
                .zip(from.chunks(half))
                .for_each(|(to, from)| drop(scope.spawn(|| black_box(to).copy_from_slice(from))))
        })
    };
    let [one, two, copy] = vortex_benches::race(
        11,
        [
            &mut || batches(1).for_each(drop),
            &mut || batches(2).for_each(drop),
            &mut copy,
        ],
    );
    println!(
        "scan at scale 1: {:.0} ms on one thread, {:.0} ms on two, {:.2} times as fast",
        one * 1e3,
        two * 1e3,
        one / two
    );
    println!(
        "memcpy of its {} MB on two threads: {:.0} ms; the scan takes {:.2} times that",
        from.len() / 1_000_000,
        copy * 1e3,
        two / copy
    );
}

fn main() {
    divan::main();
    beside_memcpy();
}
