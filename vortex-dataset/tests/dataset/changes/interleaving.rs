//! A whole change, or a whole read, at each storage call of another.

use std::sync::{Arc, Mutex};

use vortex_dataset::{DatasetWriteOptions, WriteMode};
use vortex_file::arrow_array::record_batch;
use vortex_file::{ErrorKind, Result, arrow_schema};

use super::operations::{Operation, one_of_each, row, rows_of, write_small_table};
use super::place::Place;
use super::store::{Fate, WatchedStore};

/// Does `outer` once for each call that it makes, on a fresh copy of `original`, with `inner` just before that call.
fn interleave<T>(
    original: &WatchedStore,
    outer: impl Fn(&Place) -> T,
    inner: &Operation,
    check: impl Fn(T, &Place),
) {
    for chosen_call in 0.. {
        let store = original.fork();
        let place = Place::Store(store.clone());
        let watched = store.with_hook({
            let place = place.clone();
            let inner = inner.clone();
            move |call| {
                if call == chosen_call {
                    inner.run(&place).unwrap();
                }
                Fate::Succeeds
            }
        });
        let outcome = outer(&Place::Store(watched.clone()));
        if watched.calls() <= chosen_call {
            assert!(chosen_call > 3);
            return;
        }
        check(outcome, &place);
    }
}

fn changes_come_one_after_the_other(outer: usize) {
    let original = WatchedStore::new();
    let old = write_small_table(&Place::Store(original.clone()));
    let outer = &one_of_each(100)[outer];
    for inner in &one_of_each(200) {
        let outer_first = inner.applied_to(&outer.applied_to(&old));
        let inner_first = outer.applied_to(&inner.applied_to(&old));
        let check = |outcome: Result<_>, place: &Place| {
            outcome.unwrap();
            let seen = place.rows();
            assert!(
                seen == outer_first || seen == inner_first,
                "{outer:?} around {inner:?}: {seen:?}"
            );
            place.assert_is_at_rest();
        };
        interleave(&original, |place| outer.run(place), inner, check);
    }
}

#[test]
fn a_write_meets_each_change() {
    (0..3).for_each(changes_come_one_after_the_other);
}

#[test]
fn a_delete_or_an_upsert_meets_each_change() {
    (3..6).for_each(changes_come_one_after_the_other);
}

#[test]
fn optimizing_meets_each_change() {
    (6..8).for_each(changes_come_one_after_the_other);
}

#[test]
fn a_read_around_a_change_has_all_of_it_or_none() {
    let original = WatchedStore::new();
    let old = write_small_table(&Place::Store(original.clone()));
    for change in &one_of_each(100) {
        let check = |outcome: Result<Vec<_>>, _: &Place| {
            let mut seen = outcome.unwrap();
            seen.sort();
            assert!(
                seen == old || seen == change.applied_to(&old),
                "{change:?}: {seen:?}"
            );
        };
        interleave(
            &original,
            |place| rows_of(place.open()?.scan()),
            change,
            check,
        );
    }
}

#[test]
fn a_read_inside_a_change_has_all_of_it_or_none_from_any_source() {
    let original = WatchedStore::new();
    let old = write_small_table(&Place::Store(original.clone()));
    for change in one_of_each(100) {
        let new = change.applied_to(&old);
        for (source, only_part) in [
            ("memory://bucket/table", None),
            ("memory://bucket/", None),
            ("memory://bucket/*/*/*.vortex", None),
            ("memory://bucket/table/part=a/", Some("a")),
        ] {
            let store = original.fork();
            let place = Place::Store(store.clone());
            let readings = Arc::new(Mutex::new(Vec::new()));
            let watched = store.with_hook({
                let readings = readings.clone();
                move |_| {
                    let mut rows = rows_of(place.open_at(source).unwrap().scan()).unwrap();
                    rows.sort();
                    readings.lock().unwrap().push(rows);
                    Fate::Succeeds
                }
            });
            change.run(&Place::Store(watched)).unwrap();

            let mut expected = vec![old.clone(), new.clone()];
            for rows in &mut expected {
                rows.retain(|row| only_part.is_none() || row.part.as_deref() == only_part);
            }
            expected.dedup();
            let mut readings = readings.lock().unwrap();
            readings.dedup();
            assert_eq!(*readings, expected, "{source}: {change:?}");
        }
    }
}

#[test]
fn of_two_writes_that_cannot_both_stand_the_second_is_refused() {
    for place in Place::both() {
        let numbers = record_batch!(("x", Int64, [1])).unwrap();
        let text = record_batch!(("x", Utf8, ["one"])).unwrap();
        for (mode, cause) in [
            (WriteMode::Error, "has a table already"),
            (WriteMode::Append, "no type holds both"),
        ] {
            let folder = place.folder().join(format!("{mode:?}"));
            let options = DatasetWriteOptions {
                changing: place.changing(),
                mode,
                ..DatasetWriteOptions::default()
            };
            let [first, second] = [&numbers, &text].map(|batch| {
                let mut writer = options.clone().create(&folder, batch.schema()).unwrap();
                writer.write(batch).unwrap();
                writer
            });
            first.finish().unwrap();
            let error = second.finish().unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
            let table = place.open_at(folder).unwrap();
            assert_eq!(table.scan().into_batch().unwrap(), numbers);
        }
    }
}

#[test]
fn a_change_to_one_partition_meets_those_to_its_table() {
    for place in Place::both() {
        write_small_table(&place);
        let options = DatasetWriteOptions {
            changing: place.changing(),
            mode: WriteMode::Overwrite,
            ..DatasetWriteOptions::default()
        };
        let new = super::operations::batch_of(&[row(100, "a", 0)]);
        let partition = place.folder().join("part=a");
        let mut writer = options.create(partition, new.schema()).unwrap();
        writer.write(&new).unwrap();
        Operation::Optimize.run(&place).unwrap();
        assert_eq!(writer.finish().unwrap().rows_removed, 3);
        let ids: Vec<_> = place.rows().iter().map(|row| row.id).collect();
        assert_eq!(ids, [3, 5, 6, 100]);
        place.assert_is_at_rest();
    }
}

#[test]
fn a_change_to_a_table_waits_for_one_that_began_in_a_partition_without_it() {
    let place = Place::local();
    write_small_table(&place);
    std::fs::remove_dir_all(place.folder().join("_vtx")).unwrap();
    let options = DatasetWriteOptions {
        mode: WriteMode::Overwrite,
        ..DatasetWriteOptions::default()
    };
    let new = super::operations::batch_of(&[row(100, "a", 0)]);
    let mut writer = options
        .create(place.folder().join("part=a"), new.schema())
        .unwrap();
    writer.write(&new).unwrap();
    std::thread::scope(|scope| {
        let (sender, receiver) = std::sync::mpsc::channel();
        let mut options = place.changing();
        options.writing.interrupt = vortex_file::Interrupt::new(move || {
            let _ = sender.send(());
            Ok(())
        });
        scope.spawn(|| Operation::Sort.run_with(&place, options).unwrap());
        // It would have rewritten the partition by now.
        assert_eq!(receiver.iter().take(12).count(), 12);
        writer.finish().unwrap();
    });
    let ids: Vec<_> = place.rows().iter().map(|row| row.id).collect();
    assert_eq!(ids, [3, 5, 6, 100]);
    place.assert_is_at_rest();
}

#[test]
fn an_announcement_that_comes_back_late_hides_nothing() {
    let place = Place::local();
    let rows = write_small_table(&place);
    let table = place.open().unwrap();
    let name = table.data_files()[0].entry.name();
    let id = name.rsplit('.').nth(1).unwrap();
    let churn = Operation::Write(WriteMode::ReplacePartitions, vec![row(100, "c", 0)]);
    for _ in 0..20 {
        churn.run(&place).unwrap();
    }
    let echo = place.folder().join(format!("_vtx/change.{id}.0.elsewhere"));
    std::fs::write(echo, "").unwrap();
    assert_eq!(place.rows(), churn.applied_to(&rows));
    churn.run(&place).unwrap();
    assert_eq!(place.rows(), churn.applied_to(&rows));
    place.assert_is_at_rest();
}

#[test]
fn a_reader_that_loses_a_file_says_so() {
    let place = Place::local();
    write_small_table(&place);
    let before = place.open().unwrap().to_bytes().unwrap();
    Operation::Optimize.run(&place).unwrap();
    let stale = vortex_dataset::Dataset::from_bytes(&before, place.opening()).unwrap();
    let error = stale.scan().into_batch().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io(std::io::ErrorKind::NotFound));
    assert!(
        error.to_string().contains("open the table again"),
        "{error}"
    );
}
