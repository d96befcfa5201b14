//! What the footers say does not survive a cast that changes the order or the values.

use crate::{Twins, rows};

/// The stored values, which ascend, and the type that they are cast to.
const CASTS: [(&str, &str); 14] = [
    ("(2), (10), (30)", "VARCHAR"),
    ("(-20), (-10), (3)", "VARCHAR"),
    ("(2.5), (10.5), (30.5)", "VARCHAR"),
    (
        "(2.5::DECIMAL(5, 1)), (10.5::DECIMAL(5, 1)), (30::DECIMAL(5, 1))",
        "VARCHAR",
    ),
    ("('10'), ('2'), ('30'), ('4')", "INT"),
    ("('10'), ('2'), ('30'), ('4')", "DOUBLE"),
    ("('1'), ('no'), ('yes')", "BOOLEAN"),
    ("(-1), (0), (1)", "BOOLEAN"),
    ("(-1.5), (0.5), (0.7), (2.5)", "INT"),
    ("(1), (2), (300)", "DECIMAL(10, 2)"),
    ("(1::INT), (2::INT), (300::INT)", "BIGINT"),
    (TIMES, "TIME"),
    (TIMES, "DATE"),
    (TIMES, "BIGINT"),
];
/// Those of [`CASTS`] that change a value, which only a cast in the query may do.
const LOSSY: [(&str, &str); 6] = [
    ("('1'), ('no'), ('yes')", "BOOLEAN"),
    ("(-1), (0), (1)", "BOOLEAN"),
    ("(-1.5), (0.5), (0.7), (2.5)", "INT"),
    (TIMES, "TIME"),
    (TIMES, "DATE"),
    (TIMES, "BIGINT"),
];
const TIMES: &str = "(TIMESTAMP '2024-01-01 12:00:00'), (TIMESTAMP '2024-01-01 23:00:00'), \
    (TIMESTAMP '2024-01-02 01:00:00'), (TIMESTAMP '2024-01-02 12:00:00')";

const QUERIES: [&str; 7] = [
    "SELECT min(x), max(x), count(x) FROM t",
    "SELECT min(x) FROM t",
    "SELECT x FROM t ORDER BY x",
    "SELECT x FROM t ORDER BY x LIMIT 1",
    "SELECT x FROM t ORDER BY x DESC LIMIT 1",
    "SELECT x, count(*) FROM t GROUP BY x",
    "SELECT count(*) FROM t WHERE x > (SELECT min(x) FROM t)",
];

/// Ours has the values as the table `stored`. The engine in memory has them, cast, as `t`.
async fn twins_of(values: &str, data_type: &str, partitions: usize) -> Twins {
    let twins = Twins::with_partitions(partitions);
    let stored = twins
        .table(&format!("SELECT * FROM (VALUES {values}) AS v(x)"))
        .await;
    twins.add("stored", &[stored]).await;
    let cast = format!("CREATE TABLE t AS SELECT CAST(x AS {data_type}) AS x FROM stored");
    rows(&twins.memory, &cast).await.unwrap();
    twins
}

async fn check_queries(twins: &Twins, data_type: &str) {
    for sql in QUERIES {
        twins.agree(sql).await;
    }
    if matches!(data_type, "INT" | "BIGINT" | "DOUBLE" | "DECIMAL(10, 2)") {
        twins
            .agree("SELECT sum(x), sum(x + 1), min(x), max(x) FROM t")
            .await;
    }
}

#[tokio::test]
async fn a_declared_type_that_differs_from_the_stored_one() {
    for (values, data_type) in CASTS {
        println!("{values} as {data_type}");
        let twins = twins_of(values, data_type, 2).await;
        // The statistics of the same file under its own type are cached first.
        twins.agree("SELECT min(x), max(x) FROM stored").await;
        let place = twins.path("stored/");
        let declare =
            format!("CREATE EXTERNAL TABLE t (x {data_type}) STORED AS VORTEX LOCATION '{place}'");
        rows(&twins.ours, &declare).await.unwrap();
        if !LOSSY.contains(&(values, data_type)) {
            check_queries(&twins, data_type).await;
            continue;
        }
        for sql in QUERIES {
            let error = rows(&twins.ours, sql).await.expect_err(sql).to_string();
            assert!(error.contains("column \"x\""), "{error}");
        }
    }
}

#[tokio::test]
async fn a_cast_in_the_query() {
    for (values, data_type) in CASTS {
        for partitions in [1, 2] {
            println!("{values} as {data_type}, in {partitions}");
            let twins = twins_of(values, data_type, partitions).await;
            let cast = format!("CAST(x AS {data_type})");
            let view = format!("CREATE VIEW t AS SELECT {cast} AS x FROM stored");
            rows(&twins.ours, &view).await.unwrap();
            check_queries(&twins, data_type).await;
            twins
                .agree(&format!("SELECT x FROM stored ORDER BY {cast}, x"))
                .await;
            twins
                .agree(&format!("SELECT count(*) FROM stored GROUP BY {cast}"))
                .await;
        }
    }
}

#[tokio::test]
async fn a_table_that_is_declared_again_forgets_its_statistics() {
    let twins = twins_of("(2), (10)", "VARCHAR", 2).await;
    let place = twins.path("stored/");
    for (data_type, least) in [("BIGINT", "2"), ("VARCHAR", "10"), ("BIGINT", "2")] {
        let declare = format!(
            "CREATE OR REPLACE EXTERNAL TABLE t (x {data_type}) STORED AS VORTEX LOCATION '{place}'"
        );
        rows(&twins.ours, &declare).await.unwrap();
        assert_eq!(
            rows(&twins.ours, "SELECT min(x) FROM t").await.unwrap(),
            [least]
        );
    }
}

#[tokio::test]
async fn a_widening_keeps_the_statistics_and_the_order() {
    let twins = twins_of("(2::INT), (10::INT)", "BIGINT", 1).await;
    let place = twins.path("stored/");
    let declare = format!("CREATE EXTERNAL TABLE t (x BIGINT) STORED AS VORTEX LOCATION '{place}'");
    rows(&twins.ours, &declare).await.unwrap();
    assert!(
        !twins
            .plan("SELECT min(x) FROM t")
            .await
            .contains("DataSourceExec")
    );
    assert!(
        !twins
            .plan("SELECT x FROM t ORDER BY x")
            .await
            .contains("SortExec")
    );
}
