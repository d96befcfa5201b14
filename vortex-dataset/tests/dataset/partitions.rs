//! Folders as columns.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::{Int64Array, record_batch};
use arrow_schema::DataType;
use vortex_dataset::{Dataset, DatasetOptions};
use vortex_file::Expr;

use crate::{folder_of, numbered, texts};

#[test]
fn a_type_is_given_only_where_it_keeps_every_value() {
    const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
    for (folders, data_type, values) in [
        (
            &["-5", "2024", NULL][..],
            DataType::Int64,
            &["-5", "2024", "null"][..],
        ),
        (&["007", "8"], DataType::Utf8, &["007", "8"]),
        (&["+1", "2"], DataType::Utf8, &["+1", "2"]),
        (
            &["1", "9223372036854775808"],
            DataType::Utf8,
            &["1", "9223372036854775808"],
        ),
        (&["", "1"], DataType::Utf8, &["", "1"]),
        (
            &["2024-02-29", NULL],
            DataType::Date32,
            &["2024-02-29", "null"],
        ),
        (
            &["2023-02-29", "2024-1-1"],
            DataType::Utf8,
            &["2023-02-29", "2024-1-1"],
        ),
        (
            &["%5F_HIVE_DEFAULT_PARTITION__", "a%2Fb=c"],
            DataType::Utf8,
            &[NULL, "a/b=c"],
        ),
        (
            &["100%", "12%3A30", "%25%33", "é"],
            DataType::Utf8,
            &["%3", "100%", "12:30", "é"],
        ),
    ] {
        let names: Vec<_> = folders
            .iter()
            .map(|value| format!("k={value}/f.vortex"))
            .collect();
        let folder = folder_of(names.iter().map(|name| (name.as_str(), numbered(0))));
        let dataset = Dataset::open(folder.path()).unwrap();
        assert_eq!(
            *dataset.schema().unwrap().field(1).data_type(),
            data_type,
            "{folders:?}"
        );
        assert_eq!(texts(dataset.scan(), "k"), values);
    }
}

#[test]
fn a_stored_column_counts_before_a_folder_and_a_folder_before_null() {
    let stored = record_batch!(("n", Int64, [0]), ("y", Int16, [7])).unwrap();
    let folder = folder_of([
        ("y=1/a.vortex", stored),
        ("y=2/a.vortex", numbered(1)),
        ("z.vortex", numbered(2)),
    ]);
    let dataset = Dataset::open(folder.path()).unwrap();
    assert_eq!(texts(dataset.scan(), "y"), ["7", "2", "null"]);
    for (filter, rows) in [("y = 7", &["0"][..]), ("y = 1", &[]), ("y IS NULL", &["2"])] {
        assert_eq!(
            texts(dataset.scan().filter(Expr::parse(filter).unwrap()), "n"),
            rows
        );
    }
}

#[test]
fn a_filter_on_a_partition_reads_only_the_schema_of_the_other_files() {
    let days = ["2024-01-01", "2024-01-02", "2024-01-03"];
    let names = [0, 1, 2].map(|at| format!("day={}/shop=s{at}/n={}/f.vortex", days[at], 10 * at));
    let values = record_batch!(("v", Int64, [1, 2, 3])).unwrap();
    let folder = folder_of(names.iter().map(|name| (name.as_str(), values.clone())));
    let reads = |dataset: &Dataset| -> Vec<u64> {
        let files = dataset.opened_files();
        files
            .map(|file| file.metrics().reads.load(Relaxed))
            .collect()
    };
    let filter = |text| Expr::parse(text).unwrap();
    type Narrow<'a> = &'a dyn Fn(vortex_file::Scan) -> vortex_file::Scan;
    let questions: [Narrow<'_>; 6] = [
        &|scan| scan.filter(filter("day = DATE '2024-01-02'")),
        &|scan| {
            scan.filter(filter(
                "day > '2024-01-01' AND day < TIMESTAMP '2024-01-02 08:00:00'",
            ))
        },
        &|scan| scan.filter(filter("v <> 9 AND shop LIKE '%1'")),
        &|scan| scan.filter(filter("n = 10 OR shop = 'none'")),
        &|scan| scan.filter(filter("NOT (n IN (0, 20) OR n IS NULL)")),
        &|scan| scan.lookup([("n", Arc::new(Int64Array::from(vec![10, 15])) as _)]),
    ];
    for narrow in questions {
        let merged = Dataset::open(folder.path()).unwrap();
        let before = reads(&merged);
        assert_eq!(texts(narrow(merged.scan()), "v"), ["1", "2", "3"]);
        let after = reads(&merged);
        assert!(after[0] == before[0] && after[1] > before[1] && after[2] == before[2]);

        // With a schema there is no need even for their footers.
        let options = DatasetOptions {
            schema: merged.schema().ok(),
            ..DatasetOptions::default()
        };
        let declared = options.open([folder.path()]).unwrap();
        assert_eq!(declared.opened_files().count(), 0);
        assert_eq!(texts(narrow(declared.scan()), "v"), ["1", "2", "3"]);
        assert_eq!(declared.opened_files().count(), 1);
    }
}

#[test]
fn files_are_skipped_by_their_statistics_also_where_their_type_is_narrower() {
    let narrow = record_batch!(("n", Int8, [1, 2])).unwrap();
    let folder = folder_of([("a.vortex", narrow), ("b.vortex", numbered(1000))]);
    let dataset = Dataset::open(folder.path()).unwrap();
    let reads_of_first = || {
        dataset
            .opened_files()
            .next()
            .unwrap()
            .metrics()
            .reads
            .load(Relaxed)
    };
    let before = reads_of_first();
    assert_eq!(
        texts(dataset.scan().filter(Expr::parse("n > 2").unwrap()), "n"),
        ["1000"]
    );
    assert_eq!(reads_of_first(), before);
}

#[test]
fn under_a_schema_a_file_may_repeat_its_folder_but_not_contradict_it() {
    let storing = |y: i16| record_batch!(("n", Int64, [0]), ("y", Int16, [y])).unwrap();
    let folder = folder_of([("y=1/a.vortex", storing(1)), ("y=2/a.vortex", storing(7))]);
    let options = DatasetOptions {
        schema: Some(record_batch!(("y", Int64, [0])).unwrap().schema()),
        ..DatasetOptions::default()
    };
    let dataset = options.open([folder.path()]).unwrap();
    let first = dataset.scan().filter(Expr::parse("y = 1").unwrap());
    assert_eq!(texts(first, "y"), ["1"]);
    let message = dataset.scan().into_batch().unwrap_err().to_string();
    assert!(
        message.contains("y=2/a.vortex: column \"y\" holds other values"),
        "{message}"
    );
}
