//! Memory follows the batch, and not the file.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use arrow_array::*;
use vortex_file::{ErrorKind, File, MemoryBudget, MemoryLimit, Metrics, WriteOptions};
use vortex_testkit::{batch, file_bytes};

use crate::{array, file_of, line_items};

fn on_this_thread() -> WriteOptions {
    WriteOptions {
        threads: 1,
        ..Default::default()
    }
}

#[test]
fn a_budget_shrinks_batches_or_fails_cleanly_and_is_given_back() {
    let table = line_items(50_000);
    let (file, roomy, tight) = (
        file_of(&table),
        MemoryLimit::new(3 << 20),
        MemoryLimit::new(1000),
    );
    assert!(file.scan().budget(roomy.clone()).into_batch().unwrap() == table);
    assert_eq!(
        file.scan()
            .budget(tight.clone())
            .into_batch()
            .unwrap_err()
            .kind(),
        ErrorKind::Limit
    );
    let options = WriteOptions {
        budget: Some(tight.clone() as Arc<dyn MemoryBudget>),
        ..Default::default()
    };
    assert_eq!(
        options
            .writer(Vec::new(), table.schema())
            .unwrap()
            .write(&table)
            .unwrap_err()
            .kind(),
        ErrorKind::Limit
    );
    assert_eq!((roomy.used(), tight.used()), (0, 0));
}

#[test]
fn a_wide_table_needs_no_buffer_for_each_column() {
    let names: Vec<_> = (0..2000).map(|index| format!("c{index}")).collect();
    let table = batch(
        names
            .iter()
            .map(|name| (&**name, array(StringArray::from(vec![&**name, "b", "c"])))),
    );
    let peak =
        allocation_counter::measure(|| drop(file_bytes(&[table], on_this_thread()))).bytes_max;
    assert!(peak < 16 << 20, "{peak} bytes");
}

#[test]
fn a_huge_value_stays_out_of_the_footer() {
    let table = batch([(
        "s",
        array(StringArray::from(vec![
            Some("x".repeat(40 << 20)),
            Some("y".into()),
            None,
        ])),
    )]);
    let file = file_of(&table);
    assert!(file.metrics().bytes_read.load(Relaxed) <= 16 << 10);
    assert!(file.scan().into_batch().unwrap() == table);
}

/// Counts what it is given.
struct Counted(Arc<AtomicUsize>);

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.fetch_add(bytes.len(), Relaxed);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn noise() -> RecordBatch {
    batch([(
        "v",
        array(UInt64Array::from_iter_values(
            std::iter::repeat_with(rand::random).take(1 << 17),
        )),
    )])
}

/// The most bytes by which the writer's input was ever ahead of its sink, over this many mebibytes.
fn greatest_lead(mebibytes: usize) -> usize {
    let (table, written) = (noise(), Arc::new(AtomicUsize::new(0)));
    let sink: Box<dyn Write + Send> = Box::new(Counted(written.clone()));
    let mut writer = WriteOptions {
        threads: 2,
        ..Default::default()
    }
    .writer(sink, table.schema())
    .unwrap();
    (1..=mebibytes)
        .map(|done| {
            writer
                .write(&table)
                .map(|()| (done << 20).saturating_sub(written.load(Relaxed)))
                .unwrap()
        })
        .max()
        .unwrap()
}

#[test]
fn neither_writer_nor_scan_runs_far_ahead() {
    assert!(greatest_lead(100) < 40 << 20);
    let (file, metrics) = (
        File::from_bytes(file_bytes(&vec![noise(); 40], on_this_thread())).unwrap(),
        Arc::new(Metrics::default()),
    );
    for (done, _) in file
        .scan()
        .threads(2)
        .metrics(metrics.clone())
        .batches()
        .unwrap()
        .enumerate()
    {
        assert!(metrics.bytes_read.load(Relaxed) < (done as u64 / 2 + 6) << 20);
    }
}

#[test]
#[ignore = "too large for CI"]
fn gigabytes_stream_in_the_same_memory() {
    assert!(greatest_lead(1 << 10) < 40 << 20 && greatest_lead(4 << 10) < 40 << 20);
}

#[test]
#[ignore = "too large for CI"]
fn values_past_32_bit_offsets_come_back() {
    let value = |index: u32| index.to_le_bytes().repeat(1 << 20);
    let (folder, row) = (tempfile::tempdir().unwrap(), |index| {
        batch([("v", array(BinaryArray::from_iter_values([value(index)])))])
    });
    let path = folder.path().join("big.vortex");
    vortex_file::write(&path, row(0).schema(), (0..600).map(row)).unwrap();
    let mut expected = (0..600).map(value);
    for found in File::open(&path).unwrap().scan().batches().unwrap() {
        assert!(
            found
                .unwrap()
                .column(0)
                .as_binary::<i32>()
                .iter()
                .all(|found| found == expected.next().as_deref())
        );
    }
    assert!(expected.next().is_none());
}

#[test]
#[ignore = "too large for CI"]
fn rows_past_32_bits_are_counted_and_taken() {
    let sevens = batch([("v", array(UInt8Array::from(vec![7; 1 << 20])))]);
    let file = File::from_bytes(file_bytes(
        &[vec![sevens.clone(); 1 << 12], vec![sevens.slice(0, 10)]].concat(),
        WriteOptions::default(),
    ))
    .unwrap();
    assert_eq!(
        (
            file.scan().count().unwrap(),
            file.take(&[(1 << 32) + 9]).unwrap()
        ),
        ((1 << 32) + 10, sevens.slice(0, 1))
    );
}
