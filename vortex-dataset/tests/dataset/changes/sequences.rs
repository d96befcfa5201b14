//! Random sequences of every operation, against a list of rows.

use std::collections::BTreeMap;

use rand::prelude::*;
use vortex_dataset::WriteMode;

use super::operations::{Operation, Row, rows_of};
use super::place::Place;

const ODD_PARTS: [&str; 8] = [
    "",
    "a/b",
    "..",
    "007",
    "7",
    "Zürich",
    "a%2Fb",
    "__HIVE_DEFAULT_PARTITION__",
];

fn random_part(random: &mut StdRng, parts: usize) -> String {
    // The first ones come most often, so some partitions are streamed and others deferred.
    let number = random
        .random_range(0..parts)
        .min(random.random_range(0..parts));
    ODD_PARTS
        .get(number)
        .map_or(format!("p{number}"), |part| part.to_string())
}

fn random_rows(random: &mut StdRng) -> Vec<Row> {
    let count = *[0, 1, 20, 150].choose(random).unwrap();
    let parts = *[1, 4, 24].choose(random).unwrap();
    let ids = rand::seq::index::sample(random, 400, count);
    let row = |id| Row {
        id: id as i64,
        part: random.random_bool(0.9).then(|| random_part(random, parts)),
        value: random.random_bool(0.9).then(|| random.random_range(0..100)),
    };
    ids.into_iter().map(row).collect()
}

fn random_operation(random: &mut StdRng) -> Operation {
    match random.random_range(0..12) {
        0..3 => Operation::Write(WriteMode::Append, random_rows(random)),
        3 => Operation::Write(WriteMode::ReplacePartitions, random_rows(random)),
        4 => Operation::Write(WriteMode::Overwrite, random_rows(random)),
        5 | 6 => Operation::DeleteBelow(random.random_range(0..120)),
        7 => Operation::DeletePart(random_part(random, 8)),
        8 | 9 => Operation::Upsert(random_rows(random)),
        10 => Operation::Optimize,
        _ => Operation::Sort,
    }
}

/// The rows of each partition, in their order.
fn by_part(rows: impl IntoIterator<Item = Row>) -> BTreeMap<Option<String>, Vec<Row>> {
    let mut parts = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        parts.entry(row.part.clone()).or_default().push(row);
    }
    parts
}

/// Old rows keep their order and new ones follow them, unless the table was sorted.
fn assert_order(operation: &Operation, before: Vec<Row>, after: Vec<Row>) {
    if matches!(operation, Operation::Sort) {
        for rows in by_part(after).values() {
            assert!(rows.is_sorted_by(|left, right| left.id >= right.id));
        }
        return;
    }
    let new_rows = operation.new_rows();
    let stays = |row: &Row| operation.applied_to(std::slice::from_ref(row)).len() > new_rows.len();
    let expected = before.into_iter().filter(stays).chain(new_rows.to_vec());
    assert_eq!(by_part(after), by_part(expected));
}

#[test]
fn random_changes_agree_with_a_table_in_memory() {
    for seed in 0..4 {
        for place in Place::both() {
            let random = &mut StdRng::seed_from_u64(seed);
            let mut model = Vec::new();
            let mut in_order = Vec::new();
            let mut operation = Operation::Write(WriteMode::Error, random_rows(random));
            for step in 0..25 {
                let mut options = place.changing();
                options.wave_bytes = *[1, 2000, 1 << 20].choose(random).unwrap();
                options.file_rows = *[10, usize::MAX].choose(random).unwrap();
                options.writing.threads = random.random_range(1..4);
                let changed = operation.run_with(&place, options).unwrap();

                let rows_before = model.len();
                model = operation.applied_to(&model);
                assert_eq!(
                    place.rows(),
                    model,
                    "seed {seed}, step {step}: {operation:?}"
                );
                assert_eq!(changed.rows_added, operation.new_rows().len());
                assert_eq!(
                    rows_before + changed.rows_added - changed.rows_removed,
                    model.len()
                );
                place.assert_is_at_rest();

                let now = rows_of(place.open().unwrap().scan()).unwrap();
                assert_order(
                    &operation,
                    std::mem::replace(&mut in_order, now.clone()),
                    now,
                );
                operation = random_operation(random);
            }
            let is_record = |path: &&std::path::PathBuf| path.extension().unwrap() == "commit";
            assert!(place.all_files().iter().filter(is_record).count() <= 16);
        }
    }
}
