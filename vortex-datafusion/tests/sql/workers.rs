//! With workers, the rules still run and the answers stay the same. Both workers are the test's own, on 127.0.0.1.

use datafusion::arrow::compute::concat_batches;
use datafusion::prelude::SessionConfig;
use vortex_datafusion::distributed::{self, Credentials, Token, Worker, WorkerOptions};
use vortex_testkit::tpch;

use crate::{Twins, rows};

impl Twins {
    /// Ours shares even small files between two workers, which end with the test's runtime.
    pub async fn with_workers() -> Self {
        let twins = Self::new();
        let credentials = Credentials::new(Token::new("only-for-these-tests").unwrap());
        let mut urls = Vec::new();
        for _ in 0..2 {
            let options = WorkerOptions {
                credentials: credentials.clone(),
                roots: vec![twins.path("")],
                identity: None,
            };
            let worker = Worker::bind(([127, 0, 0, 1], 0).into(), options).await;
            let worker = worker.unwrap();
            urls.push(worker.url().unwrap());
            tokio::spawn(worker.serve());
        }
        let config = SessionConfig::new()
            .with_target_partitions(2)
            .with_repartition_file_min_size(1000);
        let ours = distributed::session_with_credentials(config, &urls, credentials).unwrap();
        let twins = Self { ours, ..twins };
        twins
            .set("distributed.file_scan_config_bytes_per_partition = 1000")
            .await;
        twins
    }

    pub async fn set(&self, assignment: &str) {
        let statement = format!("SET {assignment}");
        rows(&self.ours, &statement).await.unwrap();
    }

    /// The part of `EXPLAIN ANALYZE` that is about the workers.
    pub async fn analysis_of_workers(&self, sql: &str) -> String {
        let analysis = rows(&self.ours, &format!("EXPLAIN ANALYZE {sql}")).await;
        let analysis = analysis.expect(sql).concat();
        let (_, stages) = analysis.split_once("─ Stage ").expect(&analysis);
        stages.into()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn tpch_agrees_with_our_operators_on_the_workers() {
    let twins = Twins::with_workers().await;
    for (name, reader) in tpch::tables(0.01) {
        let schema = reader.schema();
        let batches: Vec<_> = reader.map(Result::unwrap).collect();
        let table = concat_batches(&schema, &batches).unwrap();
        twins.add(name, &[table]).await;
    }
    for number in 1..=22 {
        let sql = tpch::query(number);
        assert!(twins.plan(&sql).await.contains("DistributedExec"), "{sql}");
        twins.agree(&sql).await;
    }
    let analysis = twins.analysis_of_workers(&tpch::query(1)).await;
    assert!(analysis.contains("dense_rows_aggregated=59."), "{analysis}");
}

async fn twins_with_a_table() -> Twins {
    let twins = Twins::with_workers().await;
    let select =
        "SELECT value AS id, value * value % 97 AS k, 'n' || (value * value % 9973) AS name
                  FROM range(60000) ORDER BY id";
    twins.add("t", &[twins.table(select).await]).await;
    twins
}

#[tokio::test(flavor = "multi_thread")]
async fn each_rule_runs_on_the_workers_until_it_is_switched_off() {
    let twins = twins_with_a_table().await;
    for (switch, sql, sign) in [
        (
            "encoded_aggregates",
            "SELECT sum(k), sum(id + 1) FROM t",
            "encoded_rows_aggregated=60.00 K",
        ),
        (
            "dense_grouping",
            "SELECT k, sum(id) FROM t GROUP BY k",
            "dense_rows_aggregated=60.00 K",
        ),
        // The outer grouping knows its key's bounds only from what was sent with the inner one's rows.
        (
            "dense_grouping",
            "SELECT k, sum(m) FROM (SELECT k, name, median(id) AS m FROM t GROUP BY k, name) GROUP BY k",
            "dense_rows_aggregated",
        ),
        (
            "narrowing",
            "SELECT name, median(k) FROM t GROUP BY name",
            "gby=[narrow(",
        ),
        (
            "narrowing",
            "SELECT * FROM t ORDER BY name, k DESC, id",
            "narrow(",
        ),
    ] {
        for is_on in [false, true] {
            twins.set(&format!("vortex.{switch} = {is_on}")).await;
            twins.agree(sql).await;
            let analysis = twins.analysis_of_workers(sql).await;
            assert_eq!(analysis.contains(sign), is_on, "{sql}: {analysis}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_caller_applies_the_rules_to_what_it_keeps() {
    let twins = twins_with_a_table().await;
    twins.set("distributed.max_tasks_per_stage = 1").await;
    let sql = "SELECT k, sum(id) FROM t GROUP BY k";
    let plan = twins.plan(sql).await;
    assert!(plan.contains("DenseGroupingExec"), "{plan}");
    assert!(!plan.contains("DistributedExec"), "{plan}");
    twins.agree(sql).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scan_in_order_is_not_shared_out_under_a_window() {
    let twins = twins_with_a_table().await;
    let numbered = "SELECT k, row_number() OVER (ORDER BY id) AS n FROM t";
    let sql = format!("SELECT k, sum(n) FROM ({numbered}) GROUP BY k ORDER BY k");
    twins.agree(&sql).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_join_filters_the_scan_of_its_stage() {
    let twins = twins_with_a_table().await;
    let few = twins
        .table("SELECT value + 50000 AS id FROM range(9)")
        .await;
    twins.add("few", &[few]).await;
    let sql = "SELECT name FROM few JOIN t USING (id)";
    assert_eq!(twins.agree(sql).await.len(), 9);
    let analysis = twins.analysis_of_workers(sql).await;
    let mut counts = analysis.split("rows_pruned=").skip(1);
    assert!(counts.any(|count| !count.starts_with('0')), "{analysis}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_window_sees_all_rows_of_a_key_that_spans_small_files() {
    let twins = twins_with_a_table().await;
    let select = "SELECT value AS id, value / 3000 AS g, md5(value::text) AS text FROM range(8000)";
    let small = twins.table(&format!("{select} ORDER BY id")).await;
    let halves = [small.slice(0, 4000), small.slice(4000, 4000)];
    twins.add("small", &halves).await;
    twins
        .set("datafusion.optimizer.repartition_file_scans = false")
        .await;
    let counted = "SELECT id, count(*) OVER (PARTITION BY g) AS n FROM small";
    let sql = format!("SELECT n, name FROM ({counted}) JOIN t USING (id)");
    assert_eq!(twins.agree(&sql).await.len(), 8000);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fold_is_sent_to_a_worker_and_may_fall_back_there() {
    let twins = twins_with_a_table().await;
    // Both sides of the last join are then shared out, and so are stages of their own.
    for limit in ["threshold", "threshold_rows"] {
        let setting = format!("datafusion.optimizer.hash_join_single_partition_{limit} = 0");
        twins.set(&setting).await;
    }
    twins.set("distributed.broadcast_joins = false").await;
    let matrix = "SELECT value / 40 AS i, value % 40 AS j, value % 7 / 4.0 AS x FROM range(1600)";
    let diagonal = "SELECT value AS i, value AS j, value / 2.0 AS x FROM range(2000)";
    for (name, select, path) in [
        ("matrix", matrix, "folded=1"),
        ("diagonal", diagonal, "fallback_sparse=1"),
    ] {
        twins.add(name, &[twins.table(select).await]).await;
        let product = format!(
            "SELECT a.i, b.j, sum(a.x * b.x) AS x FROM {name} a JOIN {name} b ON a.j = b.i
             WHERE a.i >= b.j GROUP BY a.i, b.j"
        );
        let sql = format!("SELECT p.x, p.j, t.name FROM ({product}) p JOIN t ON t.id = p.i");
        twins.agree(&sql).await;
        let analysis = twins.analysis_of_workers(&sql).await;
        assert!(analysis.contains(path), "{analysis}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn joins_run_dense_on_the_workers() {
    let twins = twins_with_a_table().await;
    let sql = "SELECT a.k, max(b.name) FROM t a JOIN t b ON a.id = b.k GROUP BY 1";
    twins.agree(sql).await;
    let analysis = twins.analysis_of_workers(sql).await;
    assert!(analysis.contains("dense_indexes="), "{analysis}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_recursive_query_stays_with_the_caller() {
    let twins = twins_with_a_table().await;
    let step = "SELECT n + 1 FROM walk JOIN t ON id = n WHERE n < 4";
    let sql = format!("WITH RECURSIVE walk(n) AS (SELECT 1 UNION ALL {step}) SELECT * FROM walk");
    assert_eq!(twins.agree(&sql).await.len(), 4);
}
