//! Sizes, bounds and costs.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use rand::prelude::*;
use vortex_dataset::{DatasetWriteOptions, WriteMode};
use vortex_file::column;

use super::operations::{Operation, row};
use super::place::Place;

fn noise(rows: usize, partitions: i64) -> RecordBatch {
    let random = &mut StdRng::seed_from_u64(1);
    let parts = Int64Array::from_iter_values((0..rows).map(|_| random.random_range(0..partitions)));
    let values = Int64Array::from_iter_values((0..rows).map(|_| random.random()));
    RecordBatch::try_from_iter([
        ("part", Arc::new(parts) as ArrayRef),
        ("x", Arc::new(values)),
    ])
    .unwrap()
}

fn write(place: &Place, batch: &RecordBatch, adjust: impl FnOnce(&mut DatasetWriteOptions)) {
    let mut options = DatasetWriteOptions {
        changing: place.changing(),
        partition_by: vec!["part".into()],
        ..DatasetWriteOptions::default()
    };
    adjust(&mut options);
    let mut writer = options.create(place.folder(), batch.schema()).unwrap();
    for start in (0..batch.num_rows()).step_by(1000) {
        writer.write(&batch.slice(start, 1000)).unwrap();
    }
    writer.finish().unwrap();
}

#[test]
fn many_partitions_in_random_order_get_few_files() {
    let place = Place::local();
    write(&place, &noise(20_000, 600), |options| {
        options.changing.wave_bytes = 16 << 10
    });
    let table = place.open().unwrap();
    assert_eq!(table.rows().unwrap(), 20_000);
    // One that seems large at first has a second file.
    assert!((600..700).contains(&table.data_files().len()));
}

#[test]
fn a_full_file_is_followed_by_another() {
    let place = Place::local();
    let batch = noise(100_000, 1);
    write(&place, &batch, |options| {
        options.changing.file_bytes = 200_000;
        options.changing.wave_bytes = 64 << 10;
        options.changing.writing.sizes.stripe_rows = 8192;
        options.changing.writing.threads = 1;
    });
    let table = place.open().unwrap();
    assert_eq!(table.scan().into_batch().unwrap(), batch);
    assert_eq!(table.data_files().len(), 4);
}

#[test]
fn a_whole_partition_is_dropped_unread() {
    let place = Place::local();
    write(&place, &noise(100_000, 2), |_| {});
    let mut table = place.open().unwrap();
    let [first, second] = [0, 1].map(|at| table.data_files()[at].entry.path().to_owned());
    // Any read of its data would now fail a checksum.
    let mut bytes = std::fs::read(&first).unwrap();
    let data_end = bytes.len() * 9 / 10;
    bytes[4..data_end].fill(0xff);
    std::fs::write(&first, bytes).unwrap();

    let changed = table.delete(column("part").eq(0)).unwrap();
    assert_eq!((changed.files_removed, changed.files_added), (1, 0));
    assert_eq!(changed.rows_removed + table.rows().unwrap(), 100_000);
    assert_eq!(table.data_files()[0].entry.path(), second);
    assert!(!first.parent().unwrap().exists());
}

#[test]
fn only_the_files_with_a_matching_row_are_rewritten() {
    for place in Place::both() {
        let rows = vec![
            row(1, "a", 1),
            row(2, "a", 8),
            row(3, "b", 9),
            row(4, "c", 9),
        ];
        Operation::Write(WriteMode::Error, rows)
            .run(&place)
            .unwrap();
        let deleted = Operation::DeleteBelow(5).run(&place).unwrap();
        assert_eq!((deleted.files_removed, deleted.files_added), (1, 1));
        let upserted = Operation::Upsert(vec![row(3, "b", 0)]).run(&place).unwrap();
        assert_eq!((upserted.files_removed, upserted.files_added), (1, 1));

        let files = place.all_files();
        Operation::DeleteBelow(0).run(&place).unwrap();
        Operation::Optimize.run(&place).unwrap();
        assert_eq!(place.all_files(), files);
    }
}
