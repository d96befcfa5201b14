//! Computed filters and projections over many files.

use arrow_array::cast::AsArray;
use arrow_array::record_batch;
use arrow_array::types::Int64Type;
use vortex_dataset::{Dataset, DatasetOptions};
use vortex_file::Expr;

use crate::{folder_of, numbered, texts};

fn parsed(text: &str) -> Expr {
    Expr::parse(text).unwrap()
}

#[test]
fn projections_see_partitions_and_missing_and_converted_columns() {
    let narrow = record_batch!(("n", Int8, [127, 1]), ("extra", Int64, [5, 6])).unwrap();
    let folder = folder_of([("k=1/a.vortex", narrow), ("k=2/b.vortex", numbered(1000))]);
    let scan = Dataset::open(folder.path()).unwrap().scan();
    let sums = scan.select([("sum", parsed("n + k + coalesce(extra, -1)"))]);
    let values = |scan: vortex_file::Scan| {
        let batch = scan.into_batch().unwrap();
        batch
            .column(0)
            .as_primitive::<Int64Type>()
            .values()
            .to_vec()
    };
    assert_eq!(values(sums.clone()), [133, 8, 1001]);
    assert_eq!(values(sums.clone().take(&[2, 0])), [1001, 133]);
    assert_eq!(values(sums.filter(parsed("n * k > 100"))), [133, 1001]);
}

#[test]
fn computed_partition_values_settle_files_unread() {
    let folder = folder_of([
        ("year=2023/month=12/f.vortex", numbered(1)),
        ("year=2024/month=1/f.vortex", numbered(2)),
        ("year=2024/month=all/f.vortex", numbered(3)),
    ]);
    let options = DatasetOptions {
        schema: Dataset::open(folder.path()).unwrap().schema().ok(),
        ..DatasetOptions::default()
    };
    for (condition, passing) in [
        ("year % 2 = 1", "1"),
        ("year || '-' || month = '2024-all'", "3"),
        (
            "year * 100 + month::INT = 202401 AND length(month) < 3",
            "2",
        ),
    ] {
        let dataset = options.clone().open([folder.path()]).unwrap();
        let scan = dataset.scan().filter(parsed(condition));
        assert_eq!(texts(scan.clone(), "n"), [passing], "{condition}");
        assert_eq!(dataset.opened_files().count(), 1, "{condition}");
        assert_eq!(scan.tasks().unwrap().known_rows(), Some(1), "{condition}");
    }
    let dataset = options.open([folder.path()]).unwrap();
    let failing = dataset.scan().filter(parsed("month::INT > 0"));
    assert_eq!(failing.clone().filter(parsed("n < 3")).count().unwrap(), 2);
    assert!(
        failing
            .count()
            .unwrap_err()
            .to_string()
            .contains("cannot cast 'all'")
    );
}
