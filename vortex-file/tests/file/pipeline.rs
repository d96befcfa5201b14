//! What a writer does with its threads, its memory and its input.

use std::collections::HashSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::thread::ThreadId;
use std::time::Duration;

use arrow_array::builder::{Int64Builder, ListBuilder};
use arrow_array::*;
use arrow_buffer::Buffer;
use vortex_file::array::{self, Canonical, Context};
use vortex_file::compress::Scheme;
use vortex_file::{
    Compressor, ErrorKind, File, MemoryBudget, MemoryLimit, Result, Sizes, WriteOptions,
};
use vortex_testkit::{batch, session};

use crate::{array, counting};

/// Holds up a job until another one is running too, and then lets all pass.
#[derive(Debug, Default)]
struct Rendezvous(Arc<(Mutex<HashSet<ThreadId>>, Condvar)>);

impl Scheme for Rendezvous {
    fn compress(
        &self,
        _: &Canonical,
        _: &Compressor,
        _: &mut Context,
    ) -> Result<Option<array::Array>> {
        let (threads, arrived) = &*self.0;
        let mut threads = threads.lock().unwrap();
        threads.insert(std::thread::current().id());
        arrived.notify_all();
        let patience = Duration::from_secs(20);
        let (_threads, wait) = arrived
            .wait_timeout_while(threads, patience, |threads| threads.len() < 2)
            .unwrap();
        assert!(!wait.timed_out(), "no second thread came");
        Ok(None)
    }
}

#[test]
fn a_budget_does_not_turn_off_threads() {
    let table = batch([("a", counting(100_000)), ("b", counting(100_000))]);
    let budget = MemoryLimit::new(1 << 30);
    let options = WriteOptions {
        compressor: Compressor::default().with_scheme(Rendezvous::default()),
        session: session(),
        budget: Some(budget.clone()),
        ..WriteOptions::default()
    };
    let bytes = vortex_testkit::file_bytes(std::slice::from_ref(&table), options);
    assert!(
        File::from_bytes(bytes)
            .unwrap()
            .scan()
            .into_batch()
            .unwrap()
            == table
    );
    assert_eq!(budget.used(), 0);
}

#[derive(Debug)]
struct Failing;

impl Scheme for Failing {
    fn compress(
        &self,
        values: &Canonical,
        _: &Compressor,
        _: &mut Context,
    ) -> Result<Option<array::Array>> {
        array::ensure!(!values.dtype().is_utf8(), Invalid, "no text today");
        Ok(None)
    }
}

#[test]
fn a_job_that_fails_names_its_column_and_fails_the_file() {
    let text = StringArray::from_iter_values((0..9000).map(|row| row.to_string()));
    let table = batch([("n", counting(9000)), ("text", array(text))]);
    for threads in [1, 8] {
        let options = WriteOptions {
            compressor: Compressor::default().with_scheme(Failing),
            session: session(),
            threads,
            sizes: Sizes {
                stripe_rows: 1000,
                ..Sizes::default()
            },
            ..WriteOptions::default()
        };
        let mut writer = options.writer(Vec::new(), table.schema()).unwrap();
        let written = writer.write(&table);
        let finished = writer.finish().map(drop);
        assert!(finished.is_err());
        let error = written.and(finished).unwrap_err();
        assert_eq!(error.to_string(), "column \"text\": no text today");
    }
}

/// The same values, in buffers that all keep `owner` alive.
fn owned_by(data: &arrow_data::ArrayData, owner: &Arc<()>) -> arrow_data::ArrayData {
    struct Owned(Buffer, #[allow(dead_code)] Arc<()>);
    impl AsRef<[u8]> for Owned {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    let adopt =
        |own: &Buffer| Buffer::from(bytes::Bytes::from_owner(Owned(own.clone(), owner.clone())));
    let children = data.child_data().iter().map(|child| owned_by(child, owner));
    let builder = data.clone().into_builder().child_data(children.collect());
    let buffers = data.buffers().iter().map(adopt).collect();
    builder.buffers(buffers).build().unwrap()
}

#[test]
fn slices_do_not_keep_their_parents_alive() {
    const PARENT_ROWS: usize = 300_000;
    let text = || (0..PARENT_ROWS).map(|row| format!("a string that is long {row}"));
    let mut lists = ListBuilder::new(Int64Builder::new());
    lists.extend((0..PARENT_ROWS as i64).map(|row| Some([Some(row), None])));
    let nested = StructArray::try_from(vec![("inner", array(lists.finish()))]).unwrap();
    for parent in [
        counting(PARENT_ROWS),
        array(StringArray::from_iter_values(text())),
        array(StringViewArray::from_iter_values(text())),
        array(nested),
    ] {
        for rows in [1, 100, 9000] {
            let schema = batch([("v", parent.clone())]).schema();
            let mut writer = WriteOptions::default().writer(Vec::new(), schema).unwrap();
            let mut owners: Vec<Weak<()>> = Vec::new();
            for _ in 0..6 {
                let copy = arrow_select::concat::concat(&[&parent, &parent.slice(0, 1)]).unwrap();
                let copy = match copy.as_any().downcast_ref::<StringViewArray>() {
                    Some(views) => array(views.gc()),
                    None => copy,
                };
                let owner = Arc::new(());
                owners.push(Arc::downgrade(&owner));
                let slice = make_array(owned_by(&copy.to_data(), &owner)).slice(7, rows);
                writer.write(&batch([("v", slice)])).unwrap();
            }
            // The first and the last are kept.
            let kept = owners.iter().filter(|owner| owner.strong_count() > 0);
            assert_eq!(kept.count(), 2, "{rows} rows of {}", parent.data_type());
            let file = File::from_bytes(writer.finish().unwrap()).unwrap();
            let last = file.scan().range(3 * rows..4 * rows).into_batch().unwrap();
            assert!(*last.column(0) == parent.slice(7, rows));
        }
    }
}

#[test]
fn one_row_batches_cost_little_more_than_their_values() {
    let row = |number: usize| batch([("s", array(StringArray::from(vec![number.to_string()])))]);
    let options = WriteOptions {
        threads: 1,
        ..WriteOptions::default()
    };
    let mut writer = options.writer(Vec::new(), row(0).schema()).unwrap();
    let rows = 20_000;
    let counted = allocation_counter::measure(|| {
        (0..rows).for_each(|number| writer.write(&row(number)).unwrap());
    });
    assert!(counted.bytes_max < 40 * rows as u64, "{counted:?}");
    let file = File::from_bytes(writer.finish().unwrap()).unwrap();
    assert_eq!(file.take(&[12_345]).unwrap(), row(12_345));
}

#[test]
fn too_many_rows_are_refused_at_once() {
    for rows in [(1 << 56) + 1, 1 << 50] {
        let table = batch([("v", array(NullArray::new(rows)))]);
        let mut writer = WriteOptions::default()
            .writer(Vec::new(), table.schema())
            .unwrap();
        assert_eq!(writer.write(&table).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn rows_without_columns_take_no_time() {
    let options = RecordBatchOptions::new().with_row_count(Some(1 << 56));
    let schema = Arc::new(arrow_schema::Schema::empty());
    let table = RecordBatch::try_new_with_options(schema, Vec::new(), &options).unwrap();
    assert_eq!(crate::file_of(&table).rows(), 1 << 56);
}

/// Refuses one request in every `period`, as a budget does that others share.
#[derive(Debug)]
struct Fickle {
    period: usize,
    requests: AtomicUsize,
}

impl MemoryBudget for Fickle {
    fn reserve(&self, _: usize) -> Result<()> {
        let number = self.requests.fetch_add(1, Relaxed) + 1;
        array::ensure!(!number.is_multiple_of(self.period), Limit, "not now");
        Ok(())
    }

    fn release(&self, _: usize) {}
}

#[test]
fn a_refusal_at_any_point_gives_an_error_or_the_right_file() {
    let table = batch([("a", counting(400)), ("b", counting(400))]);
    let mut survived = 0;
    for period in 300..400 {
        let requests = AtomicUsize::new(0);
        let options = WriteOptions {
            session: session(),
            budget: Some(Arc::new(Fickle { period, requests })),
            sizes: Sizes {
                stripe_rows: 100,
                ..Sizes::default()
            },
            ..WriteOptions::default()
        };
        let mut writer = options.writer(Vec::new(), table.schema()).unwrap();
        let written = (0..400).try_for_each(|row| writer.write(&table.slice(row, 1)));
        match written.and_then(|()| writer.finish()) {
            Ok(bytes) => {
                let file = File::from_bytes(bytes).unwrap();
                assert!(file.scan().into_batch().unwrap() == table, "{period}");
                survived += 1;
            }
            Err(error) => assert!(error.is_refusal(), "{period}: {error}"),
        }
    }
    assert!(survived > 0);
}
