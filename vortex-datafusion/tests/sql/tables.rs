//! A table has the files, the schema and the partitions of a dataset.

use std::fs;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::datasource::listing::ListingOptions;
use datafusion::physical_plan::collect;
use datafusion::prelude::SessionContext;
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use object_store::ObjectStoreExt;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use vortex_datafusion::distributed::VortexCodec;
use vortex_datafusion::{VortexFormat, VortexTable, register, register_table};
use vortex_dataset::Dataset;

use crate::{Twins, rows};

impl Twins {
    /// Writes a file with the result of `SELECT select`.
    async fn put(&self, name: &str, select: &str) {
        self.write(name, &self.table(&format!("SELECT {select}")).await);
    }

    async fn ask(&self, sql: &str) -> Vec<String> {
        rows(&self.ours, sql).await.expect(sql)
    }

    async fn error(&self, sql: &str) -> String {
        rows(&self.ours, sql).await.expect_err(sql).to_string()
    }

    async fn name_folder(&self, name: &str) {
        register_table(&self.ours, name, &self.path(name))
            .await
            .unwrap();
    }

    /// A folder on disk and one in a store of the session's own.
    fn places(&self) -> [String; 2] {
        let url = "memory://bucket".parse().unwrap();
        self.ours
            .register_object_store(&url, Arc::new(InMemory::new()));
        [self.path(""), "memory://bucket/".into()]
    }
}

#[tokio::test]
async fn partitions_that_were_copied_read_back_exactly() {
    let texts = "(0, NULL), (1, ''), (2, '__HIVE_DEFAULT_PARTITION__'), (3, 'a/b'), (4, 'a%2Fb'), \
        (5, '12:30'), (6, 'a b#?*'), (7, 'Zürich'), (8, '007'), (9, '..')";
    for (values, data_type) in [
        (texts, "Utf8View"),
        ("(0, NULL), (1, 0), (2, -7)", "Int64"),
        (
            "(0, NULL), (1, DATE '1970-01-01'), (2, DATE '2024-02-29')",
            "Date32",
        ),
    ] {
        let twins = Twins::new();
        let source = format!("(VALUES {values}) AS source(v, k)");
        for place in twins.places() {
            let copy = format!(
                "COPY (SELECT * FROM {source}) TO '{place}t/' STORED AS VORTEX PARTITIONED BY (k)"
            );
            twins.ask(&copy).await;
            let table = format!("'{place}t/'");
            let all = |from: &str| format!("SELECT v, k, k IS NULL FROM {from} ORDER BY v");
            assert_eq!(
                twins.ask(&all(&table)).await,
                twins.ask(&all(&source)).await
            );
            let type_of = format!("SELECT DISTINCT arrow_typeof(k) FROM {table}");
            assert_eq!(twins.ask(&type_of).await, [data_type]);
            let summary = |from: &str| format!("SELECT count(k), min(k), max(k) FROM {from}");
            assert_eq!(
                twins.ask(&summary(&table)).await,
                twins.ask(&summary(&source)).await
            );
            assert_eq!(
                twins
                    .ask(&format!("SELECT v FROM {table} WHERE k IS NULL"))
                    .await,
                ["0"]
            );
        }
    }
}

#[tokio::test]
async fn a_filter_on_a_partition_reads_only_the_footers_of_the_others() {
    let twins = Twins::new();
    for year in [2023, 2024, 2025] {
        let values = "value * value % 1000003 AS v FROM range(100000)";
        twins.put(&format!("t/year={year}/0.vortex"), values).await;
    }
    // Whatever reads the data of these files fails.
    for year in [2023, 2025] {
        let path = twins.path(&format!("t/year={year}/0.vortex"));
        let mut bytes = fs::read(&path).unwrap();
        let half = bytes.len() / 2;
        bytes[16..half].fill(0xAA);
        fs::write(path, bytes).unwrap();
    }
    twins.name_folder("t").await;
    assert!(twins.error("SELECT v FROM t").await.contains("year=202"));
    let alone = format!("SELECT v FROM '{}'", twins.path("t/year=2024/0.vortex"));
    let one_file = twins.bytes_read(&alone).await;
    // The dataset knows the first two, and only the engine the others.
    for filter in [
        "year = 2024",
        "year NOT IN (2023, 2025)",
        "year % 2 = 0",
        "year::text LIKE '%4'",
    ] {
        let sql = format!("SELECT v FROM t WHERE {filter}");
        assert_eq!(twins.bytes_read(&sql).await, one_file, "{filter}");
        let count = format!("SELECT count(*) FROM t WHERE {filter}");
        assert_eq!(twins.ask(&count).await, ["100000"]);
        assert!(!twins.plan(&count).await.contains("DataSourceExec"));
    }
    assert_eq!(
        twins.ask("SELECT count(*) FROM t WHERE year = 1").await,
        ["0"]
    );

    // With declared columns, not even a footer is needed.
    fs::write(twins.path("t/year=2023/0.vortex"), "no footer").unwrap();
    let place = twins.path("t/");
    twins
        .ask(&format!(
            "CREATE EXTERNAL TABLE d (v BIGINT, year INT) STORED AS VORTEX LOCATION '{place}'"
        ))
        .await;
    assert_eq!(
        twins.bytes_read("SELECT v FROM d WHERE year % 2 = 0").await,
        one_file
    );
}

#[tokio::test]
async fn a_stored_column_counts_before_its_folder_in_new_files_too() {
    let twins = Twins::new();
    twins.put("t/k=1/0.vortex", "10 AS v").await;
    twins.name_folder("t").await;
    twins.put("t/k=2/0.vortex", "20 AS v, 4 AS k").await;
    twins.put("t/0.vortex", "30 AS v").await;
    for (filter, expected) in [
        ("k = 4", &["20"][..]),
        ("k = 2", &[]),
        ("k % 2 = 1", &["10"]),
        ("k IS NULL", &["30"]),
        ("coalesce(k, 0) <> 1", &["20", "30"]),
    ] {
        let sql = format!("SELECT v FROM t WHERE {filter} ORDER BY v");
        assert_eq!(twins.ask(&sql).await, expected, "{filter}");
    }
    assert_eq!(twins.ask("SELECT count(*) FROM t WHERE k > 1").await, ["1"]);
    assert_eq!(
        twins
            .ask("SELECT min(k), max(k), count(k), sum(k) FROM t")
            .await,
        ["1|4|2|5"]
    );
}

#[tokio::test]
async fn a_named_table_follows_its_folder_and_a_dataset_does_not() {
    let twins = Twins::new();
    twins.put("t/day=2024-02-28/0.vortex", "1 AS v").await;
    twins.name_folder("t").await;
    let fixed = VortexTable::new(Dataset::open(twins.path("t")).unwrap()).unwrap();
    twins.ours.register_table("fixed", Arc::new(fixed)).unwrap();

    twins
        .ask("INSERT INTO t VALUES (2, DATE '2024-02-29')")
        .await;
    assert!(fs::exists(twins.path("t/day=2024-02-29")).unwrap());
    assert_eq!(
        twins
            .ask("SELECT v FROM t WHERE day > DATE '2024-02-28'")
            .await,
        ["2"]
    );
    assert_eq!(twins.ask("SELECT * FROM fixed").await, ["1|2024-02-28"]);
    assert!(
        twins
            .error("INSERT INTO fixed SELECT * FROM t")
            .await
            .contains("cannot insert")
    );

    fs::remove_dir_all(twins.path("t/day=2024-02-28")).unwrap();
    assert_eq!(twins.ask("SELECT v FROM t").await, ["2"]);
    fs::remove_dir_all(twins.path("t/day=2024-02-29")).unwrap();
    assert_eq!(twins.ask("SELECT count(*) FROM t").await, ["0"]);
}

#[tokio::test]
async fn paths_follow_the_rules_of_a_dataset_on_disk_and_in_a_store() {
    let twins = Twins::new();
    for place in twins.places() {
        for (name, value) in [
            ("my dir/a.vortex", 1),
            ("my dir/deep/er/b.vortex", 2),
            ("my dir/_temporary/c.vortex", 4),
            ("my dir/.d.vortex", 8),
            ("a%20b/e.vortex", 16),
            ("hidden/_f.vortex", 32),
            ("other/g.csv", 64),
        ] {
            twins
                .ask(&format!("COPY (SELECT {value} AS v) TO '{place}{name}'"))
                .await;
        }
        for (path, sum) in [
            ("my dir/", "3"),
            ("my dir", "3"),
            ("my dir/*.vortex", "1"),
            ("my dir/**/?.vortex", "3"),
            ("*/*.vortex", "17"),
            ("a%20b/e.vortex", "16"),
            ("other/", "64"),
            ("other/g.csv", "64"),
        ] {
            let sql = format!("SELECT sum(v) FROM '{place}{path}'");
            assert_eq!(twins.ask(&sql).await, [sum], "{sql}");
        }
        twins
            .error(&format!("SELECT * FROM '{place}hidden/'"))
            .await;
        let missing = twins
            .error(&format!("SELECT * FROM '{place}a b/e.vortex'"))
            .await;
        assert!(missing.contains("a b/e.vortex"), "{missing}");
    }
    let store = twins
        .ours
        .runtime_env()
        .object_store_registry
        .get_store(&"memory://bucket".parse().unwrap());
    let key = Path::parse("a%20b/e.vortex").unwrap();
    store.unwrap().head(&key).await.unwrap();
}

#[tokio::test]
async fn only_the_stores_of_the_session_are_read() {
    let twins = Twins::new();
    twins.put("t/0.vortex", "1 AS v").await;
    let ctx = register(SessionContext::new()).unwrap();
    let error = register_table(&ctx, "t", "memory:///t/").await.unwrap_err();
    assert!(
        error.to_string().contains("No suitable object store"),
        "{error}"
    );

    let disk = LocalFileSystem::new_with_prefix(twins.folder.path()).unwrap();
    ctx.register_object_store(&"file://".parse().unwrap(), Arc::new(disk));
    assert_eq!(rows(&ctx, "SELECT v FROM '/t/'").await.unwrap(), ["1"]);
    assert!(register_table(&ctx, "t", &twins.path("t/")).await.is_err());
}

#[tokio::test]
async fn an_external_table_keeps_what_it_declares() {
    let twins = Twins::with_partitions(1);
    let place = twins.path("t/");
    twins.ask(&format!(
        "CREATE EXTERNAL TABLE t (k INT, v DOUBLE, note VARCHAR DEFAULT 'none') STORED AS VORTEX \
         PARTITIONED BY (k) WITH ORDER (v DESC) LOCATION '{place}' OPTIONS (compact true)"
    )).await;
    assert_eq!(twins.ask("SELECT count(*) FROM t").await, ["0"]);
    twins
        .ask("INSERT INTO t (k, v) VALUES (7, 1.5), (7, 3.5), (7, 2.5)")
        .await;
    assert_eq!(
        twins.ask("SELECT * FROM t").await,
        ["3.5|none|7", "2.5|none|7", "1.5|none|7"]
    );
    assert!(
        !twins
            .plan("SELECT v FROM t ORDER BY v DESC")
            .await
            .contains("SortExec")
    );

    for (clause, complaint) in [
        ("PARTITIONED BY (other)", "cannot partition by \"other\""),
        ("OPTIONS (level 3)", "two options"),
        ("WITH ORDER (other)", "other"),
    ] {
        let sql = format!("CREATE EXTERNAL TABLE u STORED AS VORTEX LOCATION '{place}' {clause}");
        assert!(twins.error(&sql).await.contains(complaint), "{clause}");
    }
    let glob = twins.path("t/*/*.vortex");
    twins
        .ask(&format!(
            "CREATE EXTERNAL TABLE g STORED AS VORTEX LOCATION '{glob}'"
        ))
        .await;
    assert!(
        twins
            .error("INSERT INTO g SELECT * FROM g")
            .await
            .contains("must be a folder")
    );
}

#[tokio::test]
async fn the_format_works_in_a_listing_table() {
    let twins = Twins::new();
    let text = DataType::Dictionary(DataType::UInt16.into(), DataType::Utf8.into());
    for (name, place) in ["disk", "store"].into_iter().zip(twins.places()) {
        twins
            .ask(&format!(
                "COPY (SELECT 1 AS v) TO '{place}t/k=a/n=1/0.vortex'"
            ))
            .await;
        twins
            .ask(&format!(
                "COPY (SELECT 2.5 AS v, 'x' AS s) TO '{place}t/k=b/n=2/0.vortex'"
            ))
            .await;
        let options =
            ListingOptions::new(Arc::new(VortexFormat::new())).with_table_partition_cols(vec![
                ("k".into(), text.clone()),
                ("n".into(), DataType::Int32),
            ]);
        let folder = format!("{place}t/");
        twins
            .ours
            .register_listing_table(name, folder, options, None, None)
            .await
            .unwrap();
        let all = format!("SELECT * FROM {name} ORDER BY v");
        assert_eq!(twins.ask(&all).await, ["1.0||a|1", "2.5|x|b|2"]);
        let either = format!("SELECT sum(n) FROM {name} WHERE k = 'b' OR v < 0");
        assert_eq!(twins.ask(&either).await, ["2"]);
    }
}

#[tokio::test]
async fn a_plan_that_is_sent_reads_only_the_version_that_was_planned() {
    let twins = Twins::with_partitions(1);
    let codec = VortexCodec::default();
    let task = twins.ours.task_ctx();
    for place in twins.places() {
        let file = format!("{place}t/k=1/0.vortex");
        twins
            .ask(&format!("COPY (SELECT * FROM range(3)) TO '{file}'"))
            .await;
        let plan = twins
            .physical_plan(&format!("SELECT * FROM '{place}t/'"))
            .await;
        let expected = collect(plan.clone(), task.clone()).await.unwrap();
        let sent = physical_plan_to_bytes_with_extension_codec(plan, &codec).unwrap();
        let run = async || {
            let received = physical_plan_from_bytes_with_extension_codec(&sent, &task, &codec)?;
            collect(received, task.clone()).await
        };
        assert_eq!(run().await.unwrap(), expected);

        twins
            .ask(&format!("COPY (SELECT * FROM range(5000)) TO '{file}'"))
            .await;
        // A store's small file is cached whole with its footer, and so can still be read as it was.
        match run().await {
            Ok(batches) => assert_eq!(batches, expected),
            Err(error) => assert!(error.to_string().contains("changed after"), "{error}"),
        }
    }
}
