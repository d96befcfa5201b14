//! A failure at each storage call of each operation.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use vortex_dataset::{DatasetWriteOptions, WriteMode};
use vortex_file::{Error, ErrorKind, Interrupt};

use super::operations::{Operation, Row, batch_of, one_of_each, row, write_small_table};
use super::place::Place;
use super::store::{Fate, WatchedStore};

/// The fate of a call, from how many calls after the first faulty one it comes.
type Fault = fn(usize) -> Fate;

fn once(fate: Fate, later: usize) -> Fate {
    if later == 0 { fate } else { Fate::Succeeds }
}

fn assert_next_changes_succeed(store: &WatchedStore, rows: &[Row]) {
    let place = Place::Store(store.clone());
    let next = Operation::Upsert(vec![row(2, "a", 50), row(5, "d", 50)]);
    next.run(&place).unwrap();
    assert_eq!(place.rows(), next.applied_to(rows));

    store.let_two_days_pass();
    Operation::Optimize.run(&place).unwrap();
    assert_eq!(place.rows(), next.applied_to(rows));
    place.assert_is_at_rest();
}

fn try_at_each_call(fault: Fault) {
    let original = WatchedStore::new();
    let old = write_small_table(&Place::Store(original.clone()));
    for operation in one_of_each(100) {
        let new = operation.applied_to(&old);
        let mut failures = 0;
        for faulty_call in 0.. {
            let store = original.fork();
            let faulty = store.with_hook(move |call| match call.checked_sub(faulty_call) {
                Some(later) => fault(later),
                None => Fate::Succeeds,
            });
            let outcome = operation.run(&Place::Store(faulty.clone()));
            let expected = match outcome.map_err(|error| error.to_string()) {
                Ok(_) => vec![&new],
                Err(message) if message.contains("the change was made") => vec![&new],
                Err(message) if message.contains("it is not known which") => vec![&old, &new],
                Err(message) => {
                    assert!(message.contains("injected"), "{message}");
                    failures += 1;
                    vec![&old]
                }
            };
            let seen = Place::Store(store.clone()).rows();
            assert!(
                expected.contains(&&seen),
                "{operation:?}, call {faulty_call}: {seen:?}"
            );
            assert_next_changes_succeed(&store, &seen);
            if faulty.calls() <= faulty_call {
                break;
            }
        }
        assert!(failures > 5, "{operation:?}");
    }
}

#[test]
fn one_call_fails() {
    try_at_each_call(|later| once(Fate::Fails, later));
}

#[test]
fn one_call_takes_effect_and_seems_to_fail() {
    try_at_each_call(|later| once(Fate::LosesItsAnswer, later));
}

#[test]
fn the_writer_is_cut_off_for_good() {
    try_at_each_call(|later| match later {
        0 => Fate::LosesItsAnswer,
        _ => Fate::Fails,
    });
}

#[test]
fn an_interrupt_at_any_point_leaves_the_folder_as_it_was() {
    for operation in one_of_each(100) {
        let place = Place::local();
        write_small_table(&place);
        let files = place.all_files();
        for checks_allowed in 0.. {
            let checks = Arc::new(AtomicUsize::new(0));
            let mut options = place.changing();
            options.writing.interrupt = Interrupt::new(move || {
                if checks.fetch_add(1, SeqCst) < checks_allowed {
                    return Ok(());
                }
                Err(Error::new(ErrorKind::Interrupted, "stop"))
            });
            let Err(error) = operation.run_with(&place, options) else {
                assert!(checks_allowed > 1);
                break;
            };
            assert_eq!(error.kind(), ErrorKind::Interrupted);
            assert_eq!(place.all_files(), files);
        }
    }
}

#[test]
fn a_writer_that_was_taken_for_dead_cannot_commit() {
    let store = WatchedStore::new();
    let place = Place::Store(store.clone());
    let rows = write_small_table(&place);
    let mut options = DatasetWriteOptions {
        changing: place.changing(),
        mode: WriteMode::Overwrite,
        ..DatasetWriteOptions::default()
    };
    options.changing.file_rows = 1;
    let new = batch_of(&[row(100, "a", 0)]);
    let mut sleeper = options.create(place.folder(), new.schema()).unwrap();
    sleeper.write(&new).unwrap();

    store.let_two_days_pass();
    Operation::Optimize.run(&place).unwrap();
    place.assert_is_at_rest();

    let error = sleeper.finish().unwrap_err().to_string();
    assert!(error.contains("another gave it up"), "{error}");
    assert_eq!(place.rows(), rows);
    place.assert_is_at_rest();
}
