//! Writes whose rows come from many processes.

use arrow_array::record_batch;
use vortex_dataset::{DatasetWriteOptions, Part, PartWriter, SharedWrite, WriteMode};
use vortex_file::Result;

use super::operations::{Operation, Row, batch_of, row, rows_of};
use super::place::Place;
use super::store::{Fate, WatchedStore};

fn old_rows() -> Vec<Row> {
    vec![row(1, "a", 1), row(2, "b", 2)]
}

fn fill(place: &Place) {
    let write = Operation::Write(WriteMode::Append, old_rows());
    write.run(place).unwrap();
}

/// The write, as another process gets it.
fn share(place: &Place, mode: WriteMode) -> Result<SharedWrite> {
    let options = DatasetWriteOptions {
        changing: place.changing(),
        mode,
        partition_by: vec!["part".into()],
        ..DatasetWriteOptions::default()
    };
    let write = options.share(place.folder(), batch_of(&[]).schema())?;
    SharedWrite::from_bytes(&write.to_bytes()?)
}

fn start(place: &Place, write: &SharedWrite, rows: &[Row]) -> PartWriter {
    let mut writer = write.start_part(place.changing()).unwrap();
    writer.write_slice(&batch_of(rows), 0).unwrap();
    writer
}

fn part(place: &Place, write: &SharedWrite, rows: &[Row]) -> Part {
    let part = start(place, write, rows).finish().unwrap();
    Part::from_bytes(&part.to_bytes().unwrap()).unwrap()
}

#[test]
fn each_mode_does_what_it_does_in_one_process() {
    use WriteMode::*;
    let new = [row(3, "b", 3), row(4, "c", 4), row(5, "b", 5)];
    for mode in [Append, ReplacePartitions, Overwrite] {
        for rows in [&new[..], &[]] {
            for place in Place::both() {
                fill(&place);
                let write = share(&place, mode).unwrap();
                let mut parts = vec![part(&place, &write, &[])];
                parts.extend(rows.chunks(2).map(|some| part(&place, &write, some)));
                assert_eq!(place.rows(), old_rows());

                let changed = write.commit(place.changing(), &parts).unwrap();
                assert_eq!(changed.rows_added, rows.len());
                let twin = Operation::Write(mode, rows.into());
                assert_eq!(place.rows(), twin.applied_to(&old_rows()));
                place.assert_is_at_rest();
            }
        }
    }
}

#[test]
fn only_the_given_parts_count_and_in_their_order() {
    let rows = [row(1, "a", 1), row(2, "a", 2)];
    for place in Place::both() {
        let write = share(&place, WriteMode::Error).unwrap();
        let second = part(&place, &write, &rows[1..]);
        let _repeated = part(&place, &write, &rows[1..]);
        drop(start(&place, &write, &rows[..1]));
        let straggler = start(&place, &write, &rows[..1]);
        let first = part(&place, &write, &rows[..1]);

        let parts = [first, second];
        write.commit(place.changing(), &parts).unwrap();
        assert!(straggler.finish().is_err());
        assert!(write.start_part(place.changing()).is_err());
        assert!(write.commit(place.changing(), &parts).is_err());
        write.abort(&place.opening().session).unwrap();
        assert_eq!(rows_of(place.open().unwrap().scan()).unwrap(), rows);
        place.assert_is_at_rest();
    }
}

#[test]
fn an_abort_removes_the_files_of_a_killed_task() {
    for place in Place::both() {
        fill(&place);
        let write = share(&place, WriteMode::Overwrite).unwrap();
        let mut options = place.changing();
        options.file_rows = 1;
        options.wave_bytes = 1;
        let mut killed = write.start_part(options).unwrap();
        let files_before = place.all_files().len();
        killed.write_slice(&batch_of(&old_rows()), 0).unwrap();
        std::mem::forget(killed);
        assert!(place.all_files().len() > files_before);

        write.abort(&place.opening().session).unwrap();
        assert_eq!(place.rows(), old_rows());
        place.assert_is_at_rest();
    }
}

#[test]
fn other_changes_leave_it_alone_though_no_process_holds_it() {
    for place in Place::both() {
        let write = share(&place, WriteMode::Append).unwrap();
        let parts = [part(&place, &write, &[row(3, "a", 3)])];
        fill(&place);
        write.commit(place.changing(), &parts).unwrap();
        assert_eq!(place.rows().len(), 3);
        place.assert_is_at_rest();
    }
}

#[test]
fn a_silent_write_is_cleared_away_and_a_working_one_is_not() {
    for is_working in [false, true] {
        let store = WatchedStore::new();
        let place = Place::Store(store.clone());
        let write = share(&place, WriteMode::Append).unwrap();
        let parts = [part(&place, &write, &[row(3, "a", 3)])];
        store.let_two_days_pass();
        if is_working {
            drop(start(&place, &write, &old_rows()));
        }
        fill(&place);
        assert_eq!(write.commit(place.changing(), &parts).is_ok(), is_working);
        assert_eq!(place.rows().len(), 2 + usize::from(is_working));
        place.assert_is_at_rest();
    }
}

#[test]
fn parts_of_another_write_and_repeated_ones_are_refused() {
    for place in Place::both() {
        fill(&place);
        let [one, other] = [(); 2].map(|()| share(&place, WriteMode::Append).unwrap());
        let own = part(&place, &one, &old_rows());
        let parts = [own.clone(), own];
        let error = other.commit(place.changing(), &parts).unwrap_err();
        assert!(error.to_string().contains("another write"), "{error}");
        let error = one.commit(place.changing(), &parts).unwrap_err();
        assert!(error.to_string().contains("twice"), "{error}");
        assert_eq!(place.rows(), old_rows());
        place.assert_is_at_rest();
    }
}

#[test]
fn rows_that_do_not_suit_the_table_are_refused() {
    let place = Place::local();
    let clashing = record_batch!(("part", Utf8, ["a"]), ("value", Utf8, ["x"])).unwrap();
    let share_clashing = || {
        let options = DatasetWriteOptions {
            mode: WriteMode::Append,
            ..DatasetWriteOptions::default()
        };
        let write = options.share(place.folder(), clashing.schema()).unwrap();
        SharedWrite::from_bytes(&write.to_bytes().unwrap()).unwrap()
    };
    let before_the_table = share_clashing();
    fill(&place);
    assert!(share(&place, WriteMode::Error).is_err());

    let error = before_the_table.commit(place.changing(), &[]).unwrap_err();
    assert!(error.to_string().contains("was partitioned"), "{error}");
    let mut writer = share_clashing().start_part(place.changing()).unwrap();
    let error = writer.write_slice(&clashing, 0).unwrap_err();
    assert!(error.to_string().contains("no type holds both"), "{error}");
}

#[test]
fn a_commit_that_fails_at_any_call_is_whole_or_absent() {
    let store = WatchedStore::new();
    let place = Place::Store(store.clone());
    fill(&place);
    let new = [row(3, "a", 3), row(4, "c", 4)];
    let write = share(&place, WriteMode::Overwrite).unwrap();
    let parts = [&new[..1], &new[1..]].map(|rows| part(&place, &write, rows));

    for fate in [Fate::Fails, Fate::LosesItsAnswer] {
        for failing in 0.. {
            let copy = store.fork();
            let client = copy.with_hook(move |call| {
                if call == failing {
                    fate
                } else {
                    Fate::Succeeds
                }
            });
            let outcome = write.commit(Place::Store(client.clone()).changing(), &parts);
            let place = Place::Store(copy);
            write.abort(&place.opening().session).unwrap();
            let rows = place.rows();
            let is_whole = rows == new || (outcome.is_err() && rows == old_rows());
            assert!(is_whole, "{fate:?} at {failing}: {rows:?}");
            if client.calls() <= failing {
                break;
            }
        }
    }
}
