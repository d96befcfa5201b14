//! What a session shares, and the ways to run a scan on it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::Int64Array;
use futures::TryStreamExt;
use vortex_file::array::{Context, ensure, error};
use vortex_file::{
    Error, ErrorKind, FileEntry, MemoryLimit, OpenOptions, Session, SessionOptions, WriteOptions,
    block_on, column,
};
use vortex_testkit::{SlowSource, batch, file_bytes};

use crate::{counting, file_of, line_items};

fn options_with(session: SessionOptions) -> OpenOptions {
    OpenOptions {
        session: Session::new(session),
        ..OpenOptions::default()
    }
}

#[test]
fn the_cache_stays_within_its_size_keeps_what_is_used_and_forgets_closed_files() {
    let cache_bytes = 4 << 20;
    let options = options_with(SessionOptions {
        cache_bytes,
        ..SessionOptions::default()
    });
    let bytes = file_bytes(&[line_items(5000)], WriteOptions::default());
    let open = || options.open_bytes(bytes.clone()).unwrap();
    let favourite = open();
    favourite.take(&[5]).unwrap();
    let reads = favourite.metrics().reads.load(Relaxed);
    let others: Vec<_> = (0..40).map(|_| open()).collect();
    for other in &others {
        other.take(&[5]).unwrap();
        favourite.take(&[5]).unwrap();
        assert!(options.session.cached_bytes() <= cache_bytes);
    }
    assert!(options.session.cached_bytes() > cache_bytes / 2);
    assert_eq!(favourite.metrics().reads.load(Relaxed), reads);
    drop((favourite, others));
    assert_eq!(options.session.cached_bytes(), 0);
}

#[test]
fn a_file_with_a_cache_of_its_own_leaves_the_sessions_alone() {
    let bytes = file_bytes(&[line_items(5000)], WriteOptions::default());
    for (cache_bytes, reads_again) in [(0, true), (64 << 20, false)] {
        let options = OpenOptions {
            cache_bytes,
            ..options_with(SessionOptions::default())
        };
        let file = options.open_bytes(bytes.clone()).unwrap();
        let reads_after_take = || {
            file.take(&[5]).unwrap();
            file.metrics().reads.load(Relaxed)
        };
        assert_eq!(reads_after_take() < reads_after_take(), reads_again);
        assert_eq!(options.session.cached_bytes(), 0);
    }
}

#[test]
fn the_sessions_budget_holds_for_scans_and_writes() {
    let table = line_items(5000);
    let options = options_with(SessionOptions {
        budget: Some(MemoryLimit::new(1000)),
        ..SessionOptions::default()
    });
    let bytes = file_bytes(std::slice::from_ref(&table), WriteOptions::default());
    let scanned = options.open_bytes(bytes).unwrap().scan().into_batch();
    assert_eq!(scanned.unwrap_err().kind(), ErrorKind::Limit);
    let options = WriteOptions {
        session: options.session,
        ..WriteOptions::default()
    };
    let written = options
        .writer(Vec::new(), table.schema())
        .unwrap()
        .write(&table);
    assert_eq!(written.unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn an_entry_is_one_version_of_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.vortex");
    let write = |rows| {
        let table = batch([("v", counting(rows))]);
        vortex_file::write(&path, table.schema(), [table]).unwrap();
    };
    let options = options_with(SessionOptions {
        open_files: 0,
        ..SessionOptions::default()
    });
    let open = || {
        let entry = FileEntry::find(&path, &options.session).unwrap();
        block_on(options.open_entries(&[&entry])).unwrap().remove(0)
    };
    write(3);
    let old = open();
    assert_eq!(old.scan().into_batch().unwrap().num_rows(), 3);
    write(5);
    let message = old.scan().into_batch().unwrap_err().to_string();
    assert!(message.ends_with("the file was replaced or changed after it was found"));
    assert_eq!(open().scan().into_batch().unwrap().num_rows(), 5);
}

#[test]
fn a_stream_needs_no_runtime() {
    let table = line_items(3000);
    let bytes = file_bytes(std::slice::from_ref(&table), WriteOptions::default());
    let file = OpenOptions::default().open_source(SlowSource(bytes.into()), "slow");
    let stream = file.unwrap().scan().stream().unwrap();
    let batches: Vec<_> = futures::executor::block_on(stream.try_collect()).unwrap();
    assert!(batches == [table]);
}

#[test]
fn an_interrupt_stops_a_filter_that_finds_nothing() {
    let file = file_of(&line_items(20_000));
    let never = (0..500)
        .map(|term| column("comment").like(format!("%{term}%")))
        .reduce(|left, right| left.or(right))
        .unwrap();
    let checks = Arc::new(AtomicUsize::new(0));
    let counted = checks.clone();
    let scan = file.scan().threads(1).filter(never).interrupt(move || {
        ensure!(counted.fetch_add(1, Relaxed) < 10, Interrupted, "enough");
        Ok(())
    });
    assert!(scan.count().unwrap_err().to_string().ends_with("enough"));
    assert_eq!(checks.load(Relaxed), 11);
}

#[test]
fn a_source_that_fails_or_gives_too_little_is_an_error() {
    struct Broken(fn() -> Result<arrow_buffer::Buffer, Error>);
    impl vortex_file::ByteSource for Broken {
        fn size(&self) -> u64 {
            100
        }
        fn read(&self, _: std::ops::Range<u64>) -> Result<arrow_buffer::Buffer, Error> {
            self.0()
        }
    }
    let message = |source| {
        OpenOptions::default()
            .open_source(source, "t")
            .unwrap_err()
            .to_string()
    };
    assert_eq!(message(Broken(|| Err(error!(External, "gone")))), "t: gone");
    assert_eq!(
        message(Broken(|| Ok(vec![0u8].into()))),
        "t: the source gave 1 bytes for bytes 0..100"
    );
}

#[test]
fn any_number_that_a_caller_gives_is_an_answer_or_an_error() {
    const MAX: usize = usize::MAX;
    let file = file_of(&batch([("v", counting(300_000))]));
    for rows in [
        &[5, MAX][..],
        &[MAX],
        &[MAX, 5],
        &[MAX - 1, MAX],
        &[300_000],
    ] {
        assert_eq!(file.take(rows).unwrap_err().kind(), ErrorKind::OutOfBounds);
    }
    let count = |scan: vortex_file::Scan| scan.into_batch().map(|batch| batch.num_rows());
    assert_eq!(
        count(file.scan().range(5..MAX)).unwrap_err().kind(),
        ErrorKind::OutOfBounds
    );
    assert_eq!(count(file.scan().range(MAX..MAX)).unwrap(), 0);
    for number in [0, MAX - 1, MAX] {
        let scan = file.scan().range(0..10).threads(number).batch_rows(number);
        assert_eq!(count(scan.clone().limit(number)).unwrap(), number.min(10));
        assert_eq!(count(scan.filter(column("v").gt(6))).unwrap(), 3);
    }
    assert!(file.segments(MAX).is_err() && file.zones(MAX, 0..1).is_err());
    assert_eq!(file.zones(0, 299_999..MAX).unwrap().len(), 1);
    assert!(
        file.scan()
            .fields(vec![(vec![0, MAX], Default::default())])
            .schema()
            .is_err()
    );
}

#[test]
fn a_file_that_is_written_over_in_place_gives_no_rows_of_the_new_one() {
    let bytes_of = |values: [i64; 4]| {
        let table = batch([("x", crate::array(Int64Array::from(values.to_vec())))]);
        let mut padded = WriteOptions::default()
            .writer(Vec::new(), table.schema())
            .unwrap();
        padded.write(&table).unwrap();
        // It keeps the values out of the bytes that are read with the footer.
        padded.set_metadata("padding", " ".repeat(100_000));
        padded.finish().unwrap()
    };
    let old = bytes_of([2001, 2900, 2077, 2005]);
    let new = bytes_of([1001, 1900, 1077, 1005]);
    assert_eq!(old.len(), new.len());

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.vortex");
    std::fs::write(&path, old).unwrap();
    let written = std::fs::File::options().write(true).open(&path).unwrap();
    written.set_modified(std::time::UNIX_EPOCH).unwrap();
    let options = options_with(SessionOptions::default());
    let entry = FileEntry::find(&path, &options.session).unwrap();
    let mut files = block_on(options.open_entries(&[&entry])).unwrap();
    files.push(options.open(&path).unwrap());

    std::fs::write(&path, new).unwrap();
    for file in files {
        let scan = file.scan().filter(column("x").gt(2000));
        for error in [scan.into_batch().unwrap_err(), file.take(&[1]).unwrap_err()] {
            assert!(error.to_string().contains("changed"), "{error}");
        }
    }
}

#[test]
fn a_fixed_limit_is_no_refusal() {
    let over_limit = Context::new(Some(MemoryLimit::new(100)), 10).charge(50);
    let over_budget = Context::new(Some(MemoryLimit::new(10)), 100).charge(50);
    assert!(!over_limit.unwrap_err().is_refusal());
    assert!(over_budget.unwrap_err().context("t").is_refusal());
}
