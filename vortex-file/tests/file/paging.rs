//! A few rows from a source that is slow to answer: how many round trips and bytes they take, and that they are right.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::types::Int64Type;
use arrow_array::{
    ArrayRef, BinaryArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray,
    UInt64Array,
};
use arrow_buffer::Buffer;
use arrow_select::take::take_record_batch;
use futures::future::BoxFuture;
use rand::prelude::*;
use vortex_file::{
    ByteSource, Cost, ErrorKind, File, OpenOptions, Result, Session, SessionOptions, Threads,
    WriteOptions, column,
};

use crate::{bytes_of, line_items};

const STRIPE_ROWS: usize = 131_072;

#[derive(Clone, Copy, Debug, Default)]
struct Traffic {
    /// Requests that are all made before any is awaited count as one.
    round_trips: usize,
    is_asking: bool,
    bytes: u64,
}

struct Counted(Buffer, Arc<Mutex<Traffic>>);

impl ByteSource for Counted {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, _: Range<u64>) -> Result<Buffer> {
        panic!("a scan blocks on a source with latency")
    }

    fn cost(&self) -> Cost {
        Cost::REMOTE
    }

    fn fetch(&self, range: Range<u64>) -> BoxFuture<'static, Result<Buffer>> {
        let mut traffic = self.1.lock().unwrap();
        traffic.round_trips += usize::from(!traffic.is_asking);
        traffic.is_asking = true;
        traffic.bytes += range.end - range.start;
        let bytes = self.0.read(range);
        let shared = self.1.clone();
        Box::pin(async move {
            shared.lock().unwrap().is_asking = false;
            bytes
        })
    }
}

/// What `read` gives from a file that was not open, and the traffic with the opening.
fn from_cold<T>(bytes: &Buffer, cache_bytes: usize, read: impl Fn(File) -> T) -> (T, Traffic) {
    let session = Session::new(SessionOptions {
        threads: Threads::Count(1),
        cache_bytes,
        ..SessionOptions::default()
    });
    let options = OpenOptions {
        session,
        ..OpenOptions::default()
    };
    let traffic = Arc::new(Mutex::default());
    let source = Counted(bytes.clone(), traffic.clone());
    let result = read(options.open_source(source, "counted").unwrap());
    let traffic = *traffic.lock().unwrap();
    (result, traffic)
}

fn rows_of(table: &RecordBatch, rows: &[usize]) -> RecordBatch {
    let indices = UInt64Array::from_iter_values(rows.iter().map(|&row| row as u64));
    take_record_batch(table, &indices).unwrap()
}

#[test]
fn one_row_of_a_file_that_is_not_open_takes_four_round_trips_and_a_megabyte_at_most() {
    let table = line_items(2 * STRIPE_ROWS);
    let bytes = Buffer::from(bytes_of(&table));
    let rng = &mut StdRng::seed_from_u64(1);
    let mut rows = vec![0, STRIPE_ROWS - 1, STRIPE_ROWS, table.num_rows() - 1];
    rows.extend((0..20).map(|_| rng.random_range(0..table.num_rows())));
    for row in rows {
        let (found, traffic) = from_cold(&bytes, 0, |file| file.take(&[row]).unwrap());
        assert_eq!(found, table.slice(row, 1));
        assert!(traffic.round_trips <= 4, "row {row}: {traffic:?}");
        assert!(traffic.bytes < 1_000_000, "row {row}: {traffic:?}");
    }
}

/// Columns in which a row's bytes are far from where its number suggests.
fn uneven(rng: &mut StdRng) -> RecordBatch {
    let rows = 0..40_000;
    let size_at = |row: usize| if row < 10_000 { 12 } else { row % 2 };
    let mut texts = Vec::new();
    let mut blobs = Vec::new();
    let mut lists = Vec::new();
    let mut floats = Vec::new();
    for row in rows.clone() {
        let numbers: Vec<i64> = (0..size_at(row)).map(|_| rng.random()).collect();
        texts.push((row % 7 != 0).then(|| format!("{numbers:?}")));
        blobs.push(bytemuck::cast_slice::<_, u8>(&numbers).to_vec());
        lists.push(Some(numbers.into_iter().map(Some)));
        floats.push((row > 20_000).then(|| rng.random::<f64>()));
    }
    let repeated = rows
        .clone()
        .map(|_| texts[rng.random_range(1..3000)].clone());
    let columns: [(_, ArrayRef); 6] = [
        ("repeated", Arc::new(StringArray::from_iter(repeated))),
        (
            "row",
            Arc::new(Int64Array::from_iter_values(rows.map(|row| row as i64))),
        ),
        ("text", Arc::new(StringArray::from(texts))),
        ("blob", Arc::new(BinaryArray::from_iter_values(blobs))),
        (
            "list",
            Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists)),
        ),
        ("float", Arc::new(Float64Array::from(floats))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn wrong_guesses_cost_a_few_round_trips_and_never_change_the_rows() {
    let rng = &mut StdRng::seed_from_u64(2);
    let table = uneven(rng);
    let mut has_guessed_wrong = false;
    for is_compact in [false, true] {
        let options = WriteOptions::compact(is_compact);
        let mut writer = options.writer(Vec::new(), table.schema()).unwrap();
        writer.write(&table).unwrap();
        let bytes = Buffer::from(writer.finish().unwrap());
        let mut most_round_trips = 0;
        for turn in 0..12 {
            let cache_bytes = if turn % 2 == 0 { 0 } else { 64 << 20 };
            let count = 1 + turn % 3;
            let mut rows: Vec<_> = (0..count).map(|_| rng.random_range(0..40_000)).collect();
            let (taken, traffic) = from_cold(&bytes, cache_bytes, |file| file.take(&rows));
            assert_eq!(taken.unwrap(), rows_of(&table, &rows), "{rows:?}");
            most_round_trips = most_round_trips.max(traffic.round_trips);

            rows.truncate(1);
            let wanted = column("row").eq(rows[0] as i64);
            let filter = |file: File| {
                let has_list = vortex_file::Expr::parse("len(list) >= 0").unwrap();
                file.scan()
                    .filter(wanted.clone())
                    .filter(has_list)
                    .into_batch()
            };
            let (found, _) = from_cold(&bytes, cache_bytes, filter);
            assert_eq!(found.unwrap(), rows_of(&table, &rows), "{rows:?}");
        }
        assert!(most_round_trips <= 6, "{most_round_trips}");
        has_guessed_wrong |= most_round_trips > 3;
    }
    assert!(has_guessed_wrong);
}

#[test]
fn a_damaged_page_is_found_out() {
    let rng = &mut StdRng::seed_from_u64(3);
    let noise = Int64Array::from_iter_values((0..STRIPE_ROWS).map(|_| rng.random()));
    let table = RecordBatch::try_from_iter([("noise", Arc::new(noise) as ArrayRef)]).unwrap();
    let mut bytes = bytes_of(&table);
    bytes[8 * 50_000] ^= 1;
    let bytes = Buffer::from(bytes);
    let (far, _) = from_cold(&bytes, 0, |file| file.take(&[100_000]));
    assert_eq!(far.unwrap(), table.slice(100_000, 1));
    let (near, _) = from_cold(&bytes, 0, |file| file.take(&[50_000]));
    assert_eq!(near.unwrap_err().kind(), ErrorKind::Corrupt);
}

#[test]
fn rows_that_are_left_encoded_can_be_decoded_after_the_scan() {
    let table = uneven(&mut StdRng::seed_from_u64(4));
    let bytes = Buffer::from(bytes_of(&table));
    let encoded = |file: File| file.scan().take(&[9000]).arrays().unwrap().next();
    let (batch, _) = from_cold(&bytes, 0, encoded);
    for array in batch.unwrap().unwrap().1 {
        assert_eq!(array.execute(&mut Default::default()).unwrap().len(), 1);
    }
}
