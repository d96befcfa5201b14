//! Shuffled epochs.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Int64Array, RecordBatch, StringViewArray, UInt64Array};
use arrow_select::concat::concat_batches;
use arrow_select::take::{take, take_record_batch};
use rand::prelude::*;
use vortex_file::{
    ErrorKind, File, Metrics, OpenOptions, Result, Scan, Shuffle, Sizes, WriteOptions, column,
};
use vortex_testkit::{
    CountingBudget, Mode, SlowSource, batch, file_bytes, for_seeds, random_batch, session,
};

use crate::{array, counting, file_of};

/// Five mixes, from ten stripes.
const ROWS: usize = 600_000;

/// A sorted `id`, and `noise` that does not compress.
static SORTED: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let noise = StdRng::seed_from_u64(1).random_iter::<i64>().take(ROWS);
    let noise = array(Int64Array::from_iter_values(noise));
    let options = WriteOptions {
        sizes: Sizes {
            stripe_rows: 1 << 16,
            ..Sizes::default()
        },
        ..WriteOptions::default()
    };
    file_bytes(
        &[batch([("id", counting(ROWS)), ("noise", noise)])],
        options,
    )
});

fn on_eight_threads() -> OpenOptions {
    OpenOptions {
        session: session(),
        ..OpenOptions::default()
    }
}

fn sorted_file() -> File {
    on_eight_threads().open_bytes(SORTED.clone()).unwrap()
}

fn epoch(scan: Scan, shuffle: Shuffle) -> Vec<RecordBatch> {
    let batches = scan.shuffled(shuffle).unwrap();
    batches.collect::<Result<_>>().unwrap()
}

fn ids(batches: &[RecordBatch]) -> Vec<i64> {
    let mut ids = Vec::new();
    for batch in batches {
        ids.extend_from_slice(batch["id"].as_primitive::<Int64Type>().values());
    }
    ids
}

#[test]
fn each_batch_of_a_sorted_table_draws_on_all_of_it() {
    const PARTS: usize = 50;
    let batches = epoch(sorted_file().scan(), Shuffle::new(1000, 5));
    assert_eq!(batches.len(), ROWS / 1000);
    let mut all = ids(&batches);
    for ids in all.chunks(1000) {
        let parts: BTreeSet<_> = ids.iter().map(|&id| id as usize * PARTS / ROWS).collect();
        assert_eq!(parts.len(), PARTS);
        let mean = ids.iter().sum::<i64>() as f64 / 1000.0 / ROWS as f64;
        assert!((0.45..0.55).contains(&mean), "{mean}");
    }
    let rises = all.windows(2).filter(|pair| pair[0] < pair[1]).count();
    assert!((49..=50).contains(&(100 * rises / ROWS)));
    all.sort_unstable();
    assert!(all.into_iter().eq(0..ROWS as i64));
}

/// A checkpoint names its place by a seed and a batch. If this fails, the changelog must say that orders have changed.
#[test]
fn a_seed_keeps_its_order() {
    let order = |rows: usize, seed: u64| {
        let file = file_of(&batch([("id", counting(rows))]));
        ids(&epoch(file.scan(), Shuffle::new(5000, seed)))
    };
    assert_eq!(order(8, 0), [5, 6, 7, 4, 3, 2, 0, 1]);
    assert_ne!(order(8, 1), order(8, 0));
    let samples = order(ROWS, 0).into_iter().step_by(ROWS / 4);
    assert_eq!(Vec::from_iter(samples), [522779, 147331, 105909, 542982]);
}

#[test]
fn the_order_is_the_same_whatever_the_threads_columns_batches_and_source() {
    let file = sorted_file();
    let expected = ids(&epoch(file.scan(), Shuffle::new(4096, 9)));
    let slow = on_eight_threads().open_source(SlowSource(SORTED.clone().into()), "slow");
    let slow = slow.unwrap();
    for (scan, batch_rows) in [
        (file.scan().threads(1), 250_000),
        (file.scan().columns(["id"]), usize::MAX),
        (slow.scan(), 777),
        (slow.scan().threads(1), 777),
    ] {
        assert!(ids(&epoch(scan, Shuffle::new(batch_rows, 9))) == expected);
    }
    let tiny_batches = file.scan().shuffled(Shuffle::new(3, 9)).unwrap();
    let first: Vec<_> = tiny_batches.take(100).map(Result::unwrap).collect();
    assert_eq!(ids(&first), expected[..300]);
}

#[test]
fn a_tight_budget_gives_the_same_rows_and_one_below_the_window_is_an_error() {
    let file = sorted_file();
    let shuffle = Shuffle::new(4096, 2);
    let budget = CountingBudget::new(SORTED.len() + (2 << 20));
    let tight = epoch(file.scan().budget(budget.clone()), shuffle.clone());
    assert!(budget.refusals() > 0);
    assert!(tight == epoch(file.scan(), shuffle.clone()));

    let budget = CountingBudget::new(100_000);
    let scan = file.scan().threads(1).budget(budget.clone());
    let mut batches = scan.shuffled(shuffle).unwrap();
    assert_eq!(
        batches.next().unwrap().unwrap_err().kind(),
        ErrorKind::Limit
    );
    assert!(batches.next().is_none());
    assert_eq!(budget.used(), 0);
}

#[test]
fn shards_of_a_filtered_table_are_the_epoch_in_equal_parts() {
    let file = sorted_file();
    let condition = column("noise").gt(0).and(column("id").gt(70_000));
    let scan = file.scan().filter(condition);
    let mut whole = ids(&epoch(scan.clone(), Shuffle::new(5000, 3)));
    let mut joined = Vec::new();
    for shard in 0..7 {
        let shuffle = Shuffle {
            shard,
            shards: 7,
            ..Shuffle::new(5000, 3)
        };
        let own = ids(&epoch(scan.clone(), shuffle));
        assert!((whole.len() / 7..=whole.len().div_ceil(7)).contains(&own.len()));
        joined.extend(own);
    }
    assert!(joined == whole);
    whole.sort_unstable();
    assert!(whole == ids(&[scan.into_batch().unwrap()]));
}

#[test]
fn resuming_reads_little_of_the_batches_before() {
    let file = sorted_file();
    let whole = epoch(file.scan(), Shuffle::new(1000, 4));
    // The last number is the percentage of the file that may be read. It is read by whole mixes, and by whole pages.
    for (start, most_read) in [(1, 101), (400, 70), (599, 40), (600, 0), (usize::MAX, 0)] {
        let metrics = Arc::new(Metrics::default());
        let shuffle = Shuffle {
            start,
            ..Shuffle::new(1000, 4)
        };
        let resumed = epoch(file.scan().metrics(metrics.clone()), shuffle);
        assert!(resumed == whole[start.min(whole.len())..]);
        let read = 100 * metrics.bytes_read.load(Relaxed) / file.size();
        assert!(read <= most_read, "{read}% from batch {start}");
    }
}

#[test]
fn a_store_is_asked_for_each_byte_once_in_few_requests() {
    let slow = on_eight_threads().open_source(SlowSource(SORTED.clone().into()), "slow");
    let metrics = Arc::new(Metrics::default());
    let scan = slow.unwrap().scan().metrics(metrics.clone());
    assert_eq!(ids(&epoch(scan, Shuffle::new(1000, 4))).len(), ROWS);
    assert!(metrics.bytes_read.load(Relaxed) <= SORTED.len() as u64);
    // At most one for each column's segment in each of the ten stripes, and one for its checksums.
    assert!(metrics.reads.load(Relaxed) <= 40);
}

#[test]
fn random_tables_give_the_rows_that_arrow_takes() {
    for_seeds(40, |rng| {
        let nesting = rng.random_range(0..3);
        let values = random_batch(rng, nesting);
        let rows = values.num_rows();
        let names = values
            .schema_ref()
            .fields()
            .iter()
            .map(|field| &field.name()[..]);
        let columns = names.zip(values.columns().iter().cloned());
        let table = batch(columns.chain([("id", counting(rows))]));
        let mode = Mode::random(rng);
        let options = WriteOptions {
            compressor: mode.compressor,
            sizes: mode.sizes,
            ..WriteOptions::default()
        };
        let file = File::from_bytes(file_bytes(std::slice::from_ref(&table), options)).unwrap();

        let shards = rng.random_range(1..4);
        let batch_rows = rng.random_range(rows / 20 + 1..rows + 2);
        let whole = Shuffle::new(batch_rows, rng.random());
        let mut batches = Vec::new();
        for shard in 0..shards {
            let shuffle = Shuffle {
                shard,
                shards,
                ..whole.clone()
            };
            batches.extend(epoch(file.scan(), shuffle));
        }
        let mut order = ids(&batches);
        let indices = UInt64Array::from_iter_values(order.iter().map(|&id| id as u64));
        let expected = take_record_batch(&table, &indices).unwrap();
        assert!(concat_batches(&table.schema(), &batches).unwrap() == expected);
        order.sort_unstable();
        assert!(order.into_iter().eq(0..rows as i64));
    });
}

#[test]
fn rows_that_decode_to_far_more_than_is_stored_are_mixed_a_few_at_a_time() {
    const WIDE_ROWS: usize = 2000;
    const WIDTH: usize = 100_000;
    let page = StringViewArray::from_iter_values(["x".repeat(WIDTH)]);
    let pages = take(&page, &UInt64Array::from_value(0, WIDE_ROWS), None).unwrap();
    let file = file_of(&batch([("id", counting(WIDE_ROWS)), ("page", pages)]));

    let budget = CountingBudget::new(usize::MAX);
    let scan = file.scan().threads(1).budget(budget.clone());
    let mut rows = 0;
    for batch in scan.shuffled(Shuffle::new(50, 1)).unwrap() {
        let batch = batch.unwrap();
        assert_eq!(batch["page"].as_string_view().value(49), page.value(0));
        let ids = ids(&[batch]);
        let quarters: BTreeSet<_> = ids.iter().map(|&id| id as usize * 4 / WIDE_ROWS).collect();
        assert_eq!(quarters.len(), 4);
        rows += ids.len();
    }
    assert_eq!(rows, WIDE_ROWS);
    assert!(
        budget.peak() < WIDE_ROWS * WIDTH * 3 / 4,
        "{}",
        budget.peak()
    );
}

#[test]
fn bad_arguments_are_errors() {
    let file = file_of(&batch([("id", counting(8))]));
    let usual = || Shuffle::new(2, 0);
    let mask = Some(vec![true; 7].into());
    for (scan, shuffle, message) in [
        (file.scan(), Shuffle::new(0, 0), "batch size"),
        (
            file.scan(),
            Shuffle {
                shard: 1,
                ..usual()
            },
            "no shard 1",
        ),
        (
            file.scan(),
            Shuffle {
                shards: 0,
                ..usual()
            },
            "among 0",
        ),
        (file.scan(), Shuffle { mask, ..usual() }, "7 bits"),
        (file.scan().take(&[1]), usual(), "own order"),
        (file.scan().columns(["absent"]), usual(), "absent"),
    ] {
        let error = scan.shuffled(shuffle).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.to_string().contains(message), "{error}");
    }
}
