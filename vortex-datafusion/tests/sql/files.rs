//! Many files, and writing them.

use std::sync::Arc;

use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use object_store::memory::InMemory;
use vortex_datafusion::{register, register_table};

use crate::{Twins, rows};

async fn folder_of(twins: &Twins, name: &str, files: &[&str]) -> datafusion::common::Result<()> {
    for (index, select) in files.iter().enumerate() {
        twins.write(
            &format!("{name}/{index}.vortex"),
            &twins.table(&format!("SELECT {select}")).await,
        );
    }
    register_table(&twins.ours, name, &twins.path(&format!("{name}/"))).await
}

#[tokio::test]
async fn columns_match_by_name_and_widen() {
    let twins = Twins::new();
    let ask = async |sql| rows(&twins.ours, sql).await.unwrap();
    folder_of(&twins, "added", &["1 AS a", "'x' AS b, 2 AS a"])
        .await
        .unwrap();
    assert_eq!(ask("SELECT a FROM added WHERE b IS NULL").await, ["1"]);
    assert_eq!(ask("SELECT count(b), sum(a) FROM added").await, ["1|3"]);
    folder_of(&twins, "wider", &["1::int AS a", "1099511627776 AS a"])
        .await
        .unwrap();
    assert_eq!(
        ask("SELECT a FROM wider WHERE a > 34359738368").await,
        ["1099511627776"]
    );
    assert_eq!(
        ask("SELECT sum(a), min(a) FROM wider").await,
        ["1099511627777|1"]
    );
    folder_of(
        &twins,
        "nested",
        &["{x: 1::int} AS s", "{y: 'b', x: 2} AS s"],
    )
    .await
    .unwrap();
    assert_eq!(
        ask("SELECT s.x, s.y FROM nested WHERE s.x > 0 ORDER BY 1").await,
        ["1|", "2|b"]
    );
    let conflict = folder_of(&twins, "conflict", &["1 AS a", "'x' AS a"])
        .await
        .unwrap_err()
        .to_string();
    assert!(
        conflict.contains("conflict/1.vortex: column \"a\" is Utf8, but is Int64"),
        "{conflict}"
    );
}

#[tokio::test]
async fn copy_insert_and_partitions_work_on_disk_and_in_a_store() {
    let twins = Twins::new();
    twins.ours.register_object_store(
        &"memory://bucket".parse().unwrap(),
        Arc::new(InMemory::new()),
    );
    let ask = async |sql: String| rows(&twins.ours, &sql).await.unwrap();
    for (table, place) in [
        ("disk", twins.path("t/")),
        ("store", "memory://bucket/t/".into()),
    ] {
        let source = "SELECT value * value AS v, (value % 2 + 1)::text AS y FROM range(100000)";
        ask(format!("COPY ({source}) TO '{place}' STORED AS VORTEX PARTITIONED BY (y) OPTIONS (compact true)")).await;
        ask(format!(
            "CREATE EXTERNAL TABLE {table} STORED AS VORTEX LOCATION '{place}' PARTITIONED BY (y)"
        ))
        .await;
        ask(format!("INSERT INTO {table} VALUES (-1, '2')")).await;
        assert_eq!(
            ask(format!(
                "SELECT count(*), min(v) FROM {table} WHERE y = '2' AND v < 100"
            ))
            .await,
            ["6|-1"]
        );
        assert!(
            !twins
                .plan(&format!("SELECT v FROM {table} WHERE y = '2'"))
                .await
                .contains("y=1")
        );
    }
    assert_eq!(
        ask(format!(
            "SELECT count(*) FROM '{}'",
            twins.path("t/y=1/*.vortex")
        ))
        .await,
        ["50000"]
    );
}

#[tokio::test]
async fn a_failed_copy_leaves_the_old_file_and_a_new_one_is_noticed() {
    let twins = Twins::new();
    let ask = async |sql: &str| rows(&twins.ours, sql).await;
    let path = twins.path("t/0.vortex");
    folder_of(&twins, "t", &["1 AS a"]).await.unwrap();
    assert!(
        ask(&format!(
            "COPY (SELECT 1 / (value - 90000) AS a FROM range(100000)) TO '{path}'"
        ))
        .await
        .is_err()
    );
    assert_eq!(
        (
            ask("SELECT max(a) FROM t").await.unwrap(),
            std::fs::read_dir(twins.path("t")).unwrap().count()
        ),
        (vec!["1".into()], 1)
    );
    ask(&format!("COPY (SELECT 2 AS a) TO '{path}'"))
        .await
        .unwrap();
    assert_eq!(ask("SELECT max(a) FROM t").await.unwrap(), ["2"]);
}

#[tokio::test]
async fn scans_and_sinks_reserve_from_the_pool() {
    let twins = Twins::new();
    let source = "SELECT md5(value::text) AS s FROM range(50000)";
    twins.write("t.vortex", &twins.table(source).await);
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_limit(10_000, 1.0)
        .build_arc()
        .unwrap();
    let ctx = register(SessionContext::new_with_config_rt(
        SessionConfig::new(),
        runtime.clone(),
    ))
    .unwrap();
    for sql in [
        format!("SELECT * FROM '{}'", twins.path("t.vortex")),
        format!("COPY ({source}) TO '{}'", twins.path("u.vortex")),
    ] {
        assert!(
            rows(&ctx, &sql)
                .await
                .unwrap_err()
                .to_string()
                .contains("Resources exhausted")
        );
    }
    assert_eq!(runtime.memory_pool.reserved(), 0);
}
