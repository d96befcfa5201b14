//! Memory follows the batch, and not the file.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use arrow_array::*;
use vortex_file::{ErrorKind, File, MemoryBudget, MemoryLimit, Metrics, WriteOptions};
use vortex_testkit::{batch, file_bytes};

use crate::{array, file_of, line_items, on_threads};

const MEBIBYTE: usize = 1 << 20;
/// How far the input of a writer may be ahead of its sink.
const MOST_LEAD: usize = 40 * MEBIBYTE;

#[test]
fn a_budget_shrinks_batches_or_fails_cleanly_and_is_given_back() {
    let table = line_items(50_000);
    let file = file_of(&table);

    let roomy = MemoryLimit::new(3 * MEBIBYTE);
    assert!(file.scan().budget(roomy.clone()).into_batch().unwrap() == table);

    let tight = MemoryLimit::new(1000);
    let error = file.scan().budget(tight.clone()).into_batch().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);

    let options = WriteOptions {
        budget: Some(tight.clone() as Arc<dyn MemoryBudget>),
        ..Default::default()
    };
    let mut writer = options.writer(Vec::new(), table.schema()).unwrap();
    assert_eq!(writer.write(&table).unwrap_err().kind(), ErrorKind::Limit);
    drop(writer);

    assert_eq!(roomy.used(), 0);
    assert_eq!(tight.used(), 0);
}

#[test]
fn a_wide_table_needs_no_buffer_for_each_column() {
    let names: Vec<_> = (0..2000).map(|index| format!("c{index}")).collect();
    let column = |name: &str| array(StringArray::from(vec![name, "b", "c"]));
    let table = batch(names.iter().map(|name| (name.as_str(), column(name))));
    let write = || drop(file_bytes(&[table], on_threads(1)));
    let peak = allocation_counter::measure(write).bytes_max as usize;
    assert!(peak < 16 * MEBIBYTE, "{peak} bytes");
}

#[test]
fn a_huge_value_stays_out_of_the_footer() {
    let values = vec![Some("x".repeat(40 * MEBIBYTE)), Some("y".into()), None];
    let table = batch([("s", array(StringArray::from(values)))]);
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

/// A mebibyte that cannot be compressed.
fn noise() -> RecordBatch {
    let values = std::iter::repeat_with(rand::random).take(MEBIBYTE / size_of::<u64>());
    batch([("v", array(UInt64Array::from_iter_values(values)))])
}

/// The most bytes by which the writer's input was ever ahead of its sink, over this many mebibytes.
fn greatest_lead(mebibytes: usize) -> usize {
    let table = noise();
    let written = Arc::new(AtomicUsize::new(0));
    let sink: Box<dyn Write + Send> = Box::new(Counted(written.clone()));
    let mut writer = on_threads(2).writer(sink, table.schema()).unwrap();
    let mut greatest = 0;
    for given in 1..=mebibytes {
        writer.write(&table).unwrap();
        let lead = (given * MEBIBYTE).saturating_sub(written.load(Relaxed));
        greatest = greatest.max(lead);
    }
    greatest
}

#[test]
fn neither_writer_nor_scan_runs_far_ahead() {
    assert!(greatest_lead(100) < MOST_LEAD);

    let file = File::from_bytes(file_bytes(&vec![noise(); 40], on_threads(1))).unwrap();
    let metrics = Arc::new(Metrics::default());
    let scan = file.scan().threads(2).metrics(metrics.clone());
    for (batches_done, _) in scan.batches().unwrap().enumerate() {
        let bytes_read = metrics.bytes_read.load(Relaxed) as usize;
        assert!(bytes_read < (batches_done / 2 + 6) * MEBIBYTE);
    }
}

#[test]
#[ignore = "too large for CI"]
fn gigabytes_stream_in_the_same_memory() {
    assert!(greatest_lead(1024) < MOST_LEAD);
    assert!(greatest_lead(4096) < MOST_LEAD);
}

#[test]
#[ignore = "too large for CI"]
fn values_past_32_bit_offsets_come_back() {
    let value = |index: u32| index.to_le_bytes().repeat(1 << 20);
    let row = |index| batch([("v", array(BinaryArray::from_iter_values([value(index)])))]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("big.vortex");
    vortex_file::write(&path, row(0).schema(), (0..600).map(row)).unwrap();
    let mut expected = (0..600).map(value);
    for found in File::open(&path).unwrap().scan().batches().unwrap() {
        for found in found.unwrap().column(0).as_binary::<i32>() {
            assert!(found == expected.next().as_deref());
        }
    }
    assert!(expected.next().is_none());
}

#[test]
#[ignore = "too large for CI"]
fn rows_past_32_bits_are_counted_and_taken() {
    let sevens = batch([("v", array(UInt8Array::from(vec![7; 1 << 20])))]);
    let mut batches = vec![sevens.clone(); 1 << 12];
    batches.push(sevens.slice(0, 10));
    let file = File::from_bytes(file_bytes(&batches, WriteOptions::default())).unwrap();
    assert_eq!(file.scan().count().unwrap(), (1 << 32) + 10);
    assert_eq!(file.take(&[(1 << 32) + 9]).unwrap(), sevens.slice(0, 1));
}
