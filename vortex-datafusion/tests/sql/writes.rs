//! Where `COPY` and `INSERT` put their rows.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;

use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use vortex_datafusion::{register_table, runtime_with_urls};
use vortex_file::{arrow_array, arrow_schema};

use crate::{Twins, rows};

/// The paths of all objects but the records of changes, in order.
async fn paths(store: &dyn ObjectStore) -> Vec<String> {
    let listing = store
        .list(None)
        .map_ok(|object| object.location.to_string());
    let mut paths: Vec<String> = listing.try_collect().await.unwrap();
    paths.retain(|path| !path.contains("_vtx/"));
    paths.sort();
    paths
}

async fn folders(store: &dyn ObjectStore) -> BTreeSet<String> {
    let paths = paths(store).await;
    paths
        .iter()
        .map(|path| path.rsplit_once('/').unwrap().0.to_string())
        .collect()
}

fn disk(twins: &Twins) -> Arc<dyn ObjectStore> {
    Arc::new(LocalFileSystem::new_with_prefix(twins.folder.path()).unwrap())
}

fn bucket(ctx: &SessionContext) -> Arc<dyn ObjectStore> {
    let store = Arc::new(InMemory::new());
    ctx.register_object_store(&"memory://bucket".parse().unwrap(), store.clone());
    store
}

/// But for the text that looks like null, these are the names that pyarrow and DuckDB give.
const TEXTS: [(&str, &str); 12] = [
    ("NULL", "__HIVE_DEFAULT_PARTITION__"),
    (
        "'__HIVE_DEFAULT_PARTITION__'",
        "%5F_HIVE_DEFAULT_PARTITION__",
    ),
    ("''", ""),
    ("'..'", ".."),
    ("'../../x'", "..%2F..%2Fx"),
    ("'a/b'", "a%2Fb"),
    ("'a%2Fb'", "a%252Fb"),
    ("'a=b'", "a%3Db"),
    ("'12:30'", "12%3A30"),
    ("'a b#?*\\'", "a%20b%23%3F%2A%5C"),
    ("'Zürich'", "Z%C3%BCrich"),
    ("'a-b_c.d~'", "a-b_c.d~"),
];

#[tokio::test]
async fn texts_are_escaped_once_on_disk_and_in_a_store() {
    let twins = Twins::new();
    let values = TEXTS.map(|(text, _)| format!("(1, {text})")).join(", ");
    let places = [
        (twins.path(""), disk(&twins)),
        ("memory://bucket/".into(), bucket(&twins.ours)),
    ];
    for (place, store) in places {
        let source = format!("SELECT * FROM (VALUES {values}) AS v(v, k)");
        for sql in [
            format!("COPY ({source}) TO '{place}copied/' STORED AS VORTEX PARTITIONED BY (k)"),
            format!(
                "CREATE OR REPLACE EXTERNAL TABLE t (v BIGINT, k VARCHAR) \
                 STORED AS VORTEX LOCATION '{place}inserted/' PARTITIONED BY (k)"
            ),
            format!("INSERT INTO t {source}"),
        ] {
            rows(&twins.ours, &sql).await.unwrap();
        }
        let mut expected = BTreeSet::new();
        for (_, name) in TEXTS {
            expected.extend([format!("copied/k={name}"), format!("inserted/k={name}")]);
        }
        assert_eq!(folders(&*store).await, expected);
    }
}

#[tokio::test]
async fn each_type_keeps_its_null_apart_from_its_zero() {
    for (value, name) in [
        ("0", "0"),
        ("-1::TINYINT", "-1"),
        ("false", "false"),
        ("0.1", "0.1"),
        ("1.50::DECIMAL(5, 2)", "1.50"),
        ("DATE '1970-01-01'", "1970-01-01"),
        ("arrow_cast(DATE '2024-02-29', 'Date64')", "2024-02-29"),
        ("TIME '12:30:00'", "12%3A30%3A00"),
        (
            "TIMESTAMP '2024-01-01 00:00:00.000000001'",
            "2024-01-01T00%3A00%3A00.000000001",
        ),
        ("arrow_cast('a', 'Dictionary(Int8, Utf8)')", "a"),
    ] {
        let twins = Twins::new();
        let source =
            format!("SELECT value AS v, CASE WHEN value > 0 THEN {value} END AS k FROM range(3)");
        let place = twins.path("");
        let sql = format!("COPY ({source}) TO '{place}' STORED AS VORTEX PARTITIONED BY (k)");
        assert_eq!(rows(&twins.ours, &sql).await.unwrap(), ["3"]);

        let null = "k=__HIVE_DEFAULT_PARTITION__".to_string();
        assert_eq!(
            folders(&*disk(&twins)).await,
            [format!("k={name}"), null.clone()].into()
        );
        let in_null = format!("SELECT v FROM '{place}{null}/*.vortex'");
        assert_eq!(rows(&twins.ours, &in_null).await.unwrap(), ["0"]);
    }
}

#[tokio::test]
async fn a_type_without_an_exact_text_is_refused() {
    let twins = Twins::new();
    let place = twins.path("t/");
    for value in ["[1]", "X'FF'", "INTERVAL '1 day'"] {
        let sql = format!(
            "COPY (SELECT 1 AS v, {value} AS k) TO '{place}' STORED AS VORTEX PARTITIONED BY (k)"
        );
        let error = rows(&twins.ours, &sql).await.unwrap_err().to_string();
        assert!(error.contains("cannot partition by \"k\""), "{error}");
    }
}

#[tokio::test]
async fn a_failed_statement_leaves_no_partition() {
    let twins = Twins::new();
    let source = "SELECT 1 / (value - 90000) AS v, value % 3 AS k FROM range(100000)";
    let sql = format!(
        "COPY ({source}) TO '{}' STORED AS VORTEX PARTITIONED BY (k)",
        twins.path("t/")
    );
    assert!(rows(&twins.ours, &sql).await.is_err());
    assert!(paths(&*disk(&twins)).await.is_empty());
}

#[tokio::test]
async fn a_name_is_not_cut_short() {
    let twins = Twins::new();
    let store = bucket(&twins.ours);
    let copy = async |to: &str| rows(&twins.ours, &format!("COPY (SELECT 1 AS a) TO '{to}'")).await;
    for name in ["run#2.vortex", "run#3.vortex", "run[4].vortex"] {
        copy(&twins.path(name)).await.unwrap();
        copy(&format!("memory://bucket/{name}")).await.unwrap();
    }
    for store in [store, disk(&twins)] {
        assert_eq!(
            paths(&*store).await,
            ["run#2.vortex", "run#3.vortex", "run[4].vortex"]
        );
    }
    register_table(&twins.ours, "t", "memory://bucket/run#2.vortex")
        .await
        .unwrap();
    assert_eq!(rows(&twins.ours, "SELECT a FROM t").await.unwrap(), ["1"]);
    let error = copy("memory://bucket/what?.vortex").await.unwrap_err();
    assert!(error.to_string().contains("URL with a query"), "{error}");
}

#[cfg(unix)]
#[tokio::test]
async fn a_local_file_is_replaced_through_its_link_and_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let twins = Twins::new();
    let real = twins.path("real.vortex");
    let link = twins.path("link.vortex");
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();

    rows(&twins.ours, &format!("COPY (SELECT 7 AS a) TO '{link}'"))
        .await
        .unwrap();
    assert!(fs::symlink_metadata(&link).unwrap().is_symlink());
    assert_eq!(
        fs::metadata(&real).unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert_eq!(
        rows(&twins.ours, &format!("SELECT a FROM '{real}'"))
            .await
            .unwrap(),
        ["7"]
    );
}

#[tokio::test]
async fn two_containers_of_one_account_are_two_stores() {
    let runtime = runtime_with_urls().unwrap();
    let url = |container| {
        format!("abfss://{container}@account.dfs.core.windows.net")
            .parse()
            .unwrap()
    };
    // Making a store sends no request.
    let store = |container| {
        runtime
            .object_store_registry
            .get_store(&url(container))
            .unwrap()
    };
    assert!(store("first").to_string().contains("first"));
    assert!(store("second").to_string().contains("second"));
    assert!(Arc::ptr_eq(&store("first"), &store("first")));
}

#[tokio::test]
async fn a_filter_finds_the_partition_that_was_written() {
    for (value, data_type) in [
        ("'12:30'", "VARCHAR"),
        ("'a=b+c'", "VARCHAR"),
        ("'a%2Fb'", "VARCHAR"),
        ("1.0", "DOUBLE"),
        ("1.5", "DECIMAL(5, 2)"),
        ("'2024-01-01'", "DATE"),
        ("'2024-01-01 12:30:00'", "TIMESTAMP"),
    ] {
        let twins = Twins::new();
        let place = twins.path("t/");
        let value = format!("CAST({value} AS {data_type})");
        for sql in [
            format!(
                "CREATE EXTERNAL TABLE t (v INT, k {data_type}) STORED AS VORTEX LOCATION '{place}' PARTITIONED BY (k)"
            ),
            format!("INSERT INTO t VALUES (1, {value}), (2, NULL)"),
        ] {
            rows(&twins.ours, &sql).await.unwrap();
        }
        let found = rows(&twins.ours, &format!("SELECT v FROM t WHERE k = {value}")).await;
        assert_eq!(found.unwrap(), ["1"], "{value}");
        assert_eq!(
            rows(&twins.ours, "SELECT v FROM t WHERE k IS NULL")
                .await
                .unwrap(),
            ["2"]
        );
    }
}

#[tokio::test]
async fn an_insert_follows_the_folders_and_can_overwrite() {
    let twins = Twins::new();
    let place = twins.path("t/");
    let batch = arrow_array::record_batch!(("k", Boolean, [true]), ("v", Int64, [1])).unwrap();
    let options = vortex_dataset::DatasetWriteOptions {
        partition_by: vec!["k".into()],
        ..Default::default()
    };
    let mut writer = options.create(&place, batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    writer.finish().unwrap();
    register_table(&twins.ours, "t", &place).await.unwrap();

    let sum = async || rows(&twins.ours, "SELECT sum(v) FROM t").await.unwrap();
    rows(&twins.ours, "INSERT INTO t VALUES (false, 2)")
        .await
        .unwrap();
    assert_eq!(sum().await, ["3"]);
    assert_eq!(
        folders(&*disk(&twins)).await,
        ["t/k=false".into(), "t/k=true".into()].into()
    );

    rows(
        &twins.ours,
        "INSERT OVERWRITE t SELECT k, v * 10 FROM t WHERE k",
    )
    .await
    .unwrap();
    assert_eq!(sum().await, ["10"]);
    assert_eq!(folders(&*disk(&twins)).await, ["t/k=true".into()].into());

    let misfit = format!("COPY (SELECT true AS k, 'text' AS v) TO '{place}' STORED AS VORTEX");
    let error = rows(&twins.ours, &misfit).await.unwrap_err().to_string();
    assert!(error.contains("no type holds both"), "{error}");
    assert_eq!(sum().await, ["10"]);
}
