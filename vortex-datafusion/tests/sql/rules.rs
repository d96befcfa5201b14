//! Each rule gives the rows that the engine alone gives, and does fire.

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use rand::prelude::*;
use vortex_testkit::{batch, random_array};

use crate::{Twins, rows};

/// A unique `id`, keys `a` and `b` that often have few values, and `x` and `y` to add up.
fn random_table(rng: &mut StdRng, len: usize) -> RecordBatch {
    let mut of = |types: &[&str]| {
        let data_type = types.choose(rng).unwrap().parse().unwrap();
        random_array(rng, &data_type, len)
    };
    let a = of(&["Int8", "UInt16", "Int64", "Utf8", "Decimal128(19, 2)"]);
    let b = of(&["Int8", "Utf8View", "UInt8"]);
    let x = of(&["Int32", "Int64", "UInt8"]);
    let y = of(&["Decimal128(19, 2)", "UInt64"]);
    let id: ArrayRef = std::sync::Arc::new(datafusion::arrow::array::Int64Array::from_iter_values(
        0..len as i64,
    ));
    batch([("id", id), ("a", a), ("b", b), ("x", x), ("y", y)])
}

async fn check(queries: &[&str], len: usize, sign: &str) {
    let mut fired = 0;
    for seed in 0..12 {
        let twins = Twins::with_partitions(1 + seed % 2);
        let table = random_table(&mut StdRng::seed_from_u64(seed as u64), len);
        twins
            .add(
                "t",
                &[table.slice(0, len / 3), table.slice(len / 3, len - len / 3)],
            )
            .await;
        for sql in queries {
            fired += usize::from(twins.plan(sql).await.contains(sign));
            twins.agree(sql).await;
        }
    }
    assert!(fired > 0, "{sign}");
}

#[tokio::test]
async fn encoded_aggregates_agree() {
    let queries = [
        "SELECT sum(x), sum(y), min(x), max(y), count(a), count(*) FROM t WHERE id > 7",
        "SELECT sum(x + 5), count(x) FROM t",
    ];
    check(&queries, 20_000, "EncodedAggregateExec").await;
}

#[tokio::test]
async fn dense_grouping_agrees() {
    let queries = [
        "SELECT a, sum(x), min(y), count(*) FROM t GROUP BY a",
        "SELECT b, count(x), sum(y), avg(id) FROM t WHERE id % 3 = 0 GROUP BY b",
    ];
    check(&queries, 20_000, "DenseGroupingExec").await;
}

#[tokio::test]
async fn narrowing_agrees() {
    check(
        &["SELECT * FROM t ORDER BY a DESC, b NULLS FIRST, id"],
        51_000,
        "widen(",
    )
    .await;
    check(
        &["SELECT a, b, median(id) FROM t GROUP BY a, b ORDER BY a, b"],
        51_000,
        "gby=[narrow(",
    )
    .await;
}

#[tokio::test]
async fn ninety_sums_decode_their_column_once() {
    let twins = Twins::with_partitions(1);
    twins
        .add(
            "t",
            &[twins
                .table("SELECT value * value % 100003 AS x FROM range(300000)")
                .await],
        )
        .await;
    let sql = format!(
        "SELECT {} FROM t",
        (0..90)
            .map(|k| format!("sum(x + {k})"))
            .collect::<Vec<_>>()
            .join(", ")
    );
    twins.agree(&sql).await;
    let analysis = rows(&twins.ours, &format!("EXPLAIN ANALYZE {sql}"))
        .await
        .unwrap()
        .concat();
    assert!(
        analysis.contains("EncodedAggregateExec") && analysis.contains("values_scanned=300.0 K"),
        "{analysis}"
    );
}

#[tokio::test]
async fn without_room_for_its_array_the_engine_groups() {
    let twins = Twins::new();
    twins.write(
        "t.vortex",
        &twins
            .table("SELECT (value % 2) * 140000 AS k FROM range(300000)")
            .await,
    );
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_limit(800_000, 1.0)
        .build_arc()
        .unwrap();
    let ours = vortex_datafusion::register(SessionContext::new_with_config_rt(
        SessionConfig::new().with_target_partitions(1),
        runtime,
    ));
    let sql = format!(
        "SELECT k, count(*) FROM '{}' GROUP BY k",
        twins.path("t.vortex")
    );
    let twins = Twins {
        ours: ours.unwrap(),
        ..twins
    };
    assert!(twins.plan(&sql).await.contains("DenseGroupingExec"));
    assert_eq!(
        rows(&twins.ours, &sql).await.unwrap(),
        ["0|150000", "140000|150000"]
    );
}

#[tokio::test]
async fn a_sort_vanishes_only_where_the_order_is_proven() {
    let twins = Twins::with_partitions(1);
    let sorted = twins
        .table("SELECT value / 4 AS l_orderkey FROM range(200000)")
        .await;
    let spoilt =
        twins.table("SELECT CASE value WHEN 131072 THEN 0 ELSE value / 4 END AS l_orderkey FROM range(200000)").await;
    let first = sorted.slice(0, 1000);
    let second = sorted.slice(1000, 1000);
    let cases = [
        ("sorted", vec![sorted], false),
        ("spoilt", vec![spoilt], true),
        ("in_turn", vec![first.clone(), second], false),
        ("overlapping", vec![first.clone(), first], true),
    ];
    for (name, files, sorts) in cases {
        let sql = format!("SELECT * FROM {name} ORDER BY l_orderkey");
        twins.add(name, &files).await;
        twins.agree(&sql).await;
        assert_eq!(twins.plan(&sql).await.contains("SortExec"), sorts, "{name}");
    }
    assert!(
        twins
            .plan("SELECT l_orderkey, count(*) FROM sorted GROUP BY 1")
            .await
            .contains("ordering_mode=Sorted")
    );
    rows(&twins.ours, "SET vortex.sortedness = false")
        .await
        .unwrap();
    assert!(
        twins
            .plan("SELECT * FROM sorted ORDER BY l_orderkey")
            .await
            .contains("SortExec")
    );
}

#[tokio::test]
async fn order_stops_at_a_hash_join() {
    let twins = Twins::with_partitions(1);
    twins
        .add(
            "t",
            &[twins
                .table("SELECT value / 4 AS k, value % 7 AS x FROM range(60000)")
                .await],
        )
        .await;
    let sql = "SELECT a.k, sum(b.x) FROM t a JOIN t b ON a.k = b.k GROUP BY 1 ORDER BY 1";
    twins.agree(sql).await;
    assert!(
        twins
            .plan("SELECT * FROM t")
            .await
            .contains("output_ordering")
    );
    let plan = twins.plan(sql).await;
    assert!(
        plan.contains("HashJoinExec") && !plan.contains("output_ordering"),
        "{plan}"
    );
}

#[tokio::test]
async fn sorted_runs_are_long_only_without_a_memory_limit() {
    let twins = Twins::new();
    twins.write(
        "t.vortex",
        &twins
            .table("SELECT value * value % 251 AS k FROM range(60000)")
            .await,
    );
    let sql = format!("SELECT k FROM '{}' ORDER BY k", twins.path("t.vortex"));
    assert!(twins.plan(&sql).await.contains("CoalesceBatchesExec"));
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_limit(100 << 20, 1.0)
        .build_arc()
        .unwrap();
    let ours = vortex_datafusion::register(SessionContext::new_with_config_rt(
        SessionConfig::new(),
        runtime,
    ));
    let plan = Twins {
        ours: ours.unwrap(),
        ..twins
    }
    .plan(&sql)
    .await;
    assert!(
        plan.contains("widen(") && !plan.contains("CoalesceBatchesExec"),
        "{plan}"
    );
}

#[tokio::test]
async fn a_plain_scan_in_order_is_merged_only_if_its_files_overlap() {
    let ids = |ids: std::ops::Range<i64>| {
        let ids = datafusion::arrow::array::Int64Array::from_iter_values(ids.map(|id| id * id));
        batch([("id", std::sync::Arc::new(ids) as ArrayRef)])
    };
    let twins = Twins::new();
    for (name, files, is_merged) in [
        ("one", vec![ids(0..40_000)], false),
        (
            "following",
            vec![ids(0..20_000), ids(20_000..40_000)],
            false,
        ),
        (
            "overlapping",
            vec![ids(0..20_000), ids(10_000..30_000)],
            true,
        ),
        ("reversed", vec![ids(20_000..40_000), ids(0..20_000)], true),
    ] {
        twins.add(name, &files).await;
        let sql = format!("SELECT * FROM {name} ORDER BY id");
        let plan = twins.plan(&sql).await;
        assert_eq!(
            plan.contains("SortPreservingMergeExec"),
            is_merged,
            "{plan}"
        );
        assert_eq!(twins.agree(&sql).await.len(), 40_000);
    }
}
