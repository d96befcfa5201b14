//! A top-k that fetches late gives what one that reads everything gives.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::DataType;
use datafusion::datasource::listing::ListingOptions;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_plan::collect;
use datafusion::prelude::{SessionConfig, SessionContext};
use object_store::memory::InMemory;
use rand::prelude::*;
use vortex_datafusion::VortexFormat;
use vortex_testkit::{batch, random_array, random_type};

use crate::{Twins, metric, rows};

const ROWS: usize = 20_000;
const TEXTS: &str = "SELECT value AS id, value * value % 1009 AS x, md5(value::text) AS text,
                     named_struct('a', value, 'b', [value, 1]) AS nested FROM range(20000) ORDER BY id";

/// Checks `sql` against the switch off, and gives the number of rows that it fetched late.
async fn rows_fetched(twins: &Twins, sql: &str) -> usize {
    let mut results = Vec::new();
    let mut fetched = Vec::new();
    for is_on in [false, true] {
        twins.set(&format!("vortex.late_fetch = {is_on}")).await;
        let plan = twins.physical_plan(sql).await;
        let batches = collect(plan.clone(), twins.ours.task_ctx()).await;
        let batches = batches.expect(sql);
        assert!(batches.iter().all(|batch| batch.schema() == plan.schema()));
        results.push(concat_batches(&plan.schema(), &batches).unwrap());
        fetched.push(metric(&plan, "rows_fetched_late"));
    }
    assert!(results[0] == results[1], "{sql}");
    assert_eq!(fetched[0], 0);
    fetched[1]
}

/// A unique `id` in no order, a key `x` with ties and nulls, a text, and two columns of any type.
fn random_table(rng: &mut StdRng) -> RecordBatch {
    let mut ids: Vec<i64> = (0..ROWS as i64).collect();
    ids.shuffle(rng);
    let types = [
        "Int32".parse().unwrap(),
        "Utf8".parse().unwrap(),
        random_type(rng, 2),
        random_type(rng, 0),
    ];
    let [x, text, a, b] = types.map(|data_type| random_array(rng, &data_type, ROWS));
    let id: ArrayRef = Arc::new(Int64Array::from(ids));
    batch([("a", a), ("x", x), ("text", text), ("id", id), ("b", b)])
}

#[tokio::test(flavor = "multi_thread")]
async fn random_top_ks_agree() {
    for seed in 0..16 {
        println!("seed {seed}");
        let rng = &mut StdRng::seed_from_u64(seed);
        let twins = Twins::with_partitions(rng.random_range(1..=3));
        let table = random_table(rng);
        let files = *[1, 1, 2, 5].choose(rng).unwrap();
        for file in 0..files {
            // The later files differ: they lack a column, and have the others in another order.
            let columns: &[usize] = if file < 2 {
                &[0, 1, 2, 3, 4]
            } else {
                &[3, 2, 1, 0]
            };
            let part = table.slice(file * ROWS / files, ROWS / files);
            let name = format!("t/p={}/{file}.vortex", file % 2);
            twins.write(&name, &part.project(columns).unwrap());
        }
        let from = format!("FROM '{}'", twins.path("t/"));
        for _ in 0..6 {
            let mut any = |choices: &[&'static str]| *choices.choose(rng).unwrap();
            let select = any(&[
                "*",
                "text, a",
                "b, p, text, upper(text), id + 1",
                "a, a AS c, text",
            ]);
            let filter = any(&["true", "id > 900", "id % 3 = 1", "p = 0", "id + p < 15000"]);
            let order = any(&[
                "id",
                "id DESC",
                "x, id",
                "x DESC NULLS LAST, id",
                "id % 7, -id",
            ]);
            let limit = rng.random_range(1..60);
            let offset = *[0, 0, 3, 700].choose(rng).unwrap();
            let sql = format!(
                "SELECT {select} {from} WHERE {filter} ORDER BY {order} LIMIT {limit} OFFSET {offset}"
            );
            let fetched = rows_fetched(&twins, &sql).await;
            // Above a filter of the engine's, a computed column needs its input.
            let may_need_text = select.contains("upper") && fetched == 0;
            assert!(fetched == limit || may_need_text, "{sql}: {fetched}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn ids_pass_through_joins() {
    let twins = Twins::new();
    let left = twins.table(TEXTS).await;
    let right = "SELECT value AS key, value / 2 * 3 AS id, 'r' || value AS note FROM range(9000)";
    twins.add("l", &[left]).await;
    twins.add("r", &[twins.table(right).await]).await;
    for collect_below_rows in [0, 1_000_000] {
        let threshold = "datafusion.optimizer.hash_join_single_partition_threshold";
        twins
            .set(&format!("{threshold} = {}", collect_below_rows * 100))
            .await;
        twins
            .set(&format!("{threshold}_rows = {collect_below_rows}"))
            .await;
        for join in ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"] {
            for condition in ["", "AND x < key", "AND text > note"] {
                let sql = format!(
                    "SELECT * FROM l {join} r ON l.id = r.id {condition}
                     ORDER BY x NULLS FIRST, l.id, key LIMIT 50"
                );
                let expected = twins.agree(&sql).await.len();
                assert_eq!(rows_fetched(&twins, &sql).await, expected, "{sql}");
            }
        }
        for test in ["EXISTS", "NOT EXISTS", "x = 4 OR EXISTS"] {
            let sql = format!(
                "SELECT * FROM l WHERE {test} (SELECT 1 FROM r WHERE r.id = l.id) ORDER BY x, id LIMIT 50"
            );
            assert_eq!(rows_fetched(&twins, &sql).await, 50, "{sql}");
        }
    }
}

#[tokio::test]
async fn it_applies_only_where_it_saves_work() {
    let twins = Twins::new();
    twins.add("t", &[twins.table(TEXTS).await]).await;
    for (sql, fetched) in [
        ("SELECT * FROM t ORDER BY x, id LIMIT 5", 5),
        ("SELECT nested.b, nested.a FROM t ORDER BY x, id LIMIT 5", 5),
        (
            "SELECT * FROM t WHERE x = 1008 AND id < 3 ORDER BY -id LIMIT 5",
            0,
        ),
        ("SELECT * FROM t ORDER BY x, id LIMIT 5000", 0),
        ("SELECT id FROM t ORDER BY x LIMIT 1 OFFSET 20000", 0),
        ("SELECT id, text FROM t ORDER BY text LIMIT 5", 0),
        ("SELECT * FROM t ORDER BY id LIMIT 5", 0),
    ] {
        assert_eq!(rows_fetched(&twins, sql).await, fetched, "{sql}");
    }
    let volatile = "SELECT uuid() FROM t ORDER BY x LIMIT 5";
    assert!(!twins.plan(volatile).await.contains("LateFetchExec"));
}

#[tokio::test]
async fn the_top_k_still_filters_the_scan_and_less_is_read() {
    let twins = Twins::with_partitions(1);
    let select = "SELECT value / 1000 * 1000 - value % 1000 AS x, md5(value::text) AS text FROM range(300000)";
    twins.add("t", &[twins.table(select).await]).await;
    let plan = twins
        .physical_plan("SELECT * FROM t ORDER BY x LIMIT 5")
        .await;
    collect(plan.clone(), twins.ours.task_ctx()).await.unwrap();
    assert_eq!(metric(&plan, "rows_fetched_late"), 5);
    assert!(metric(&plan, "rows_pruned") > 200_000);

    // In this order every batch has new winners.
    let sql = "SELECT * FROM t ORDER BY x DESC LIMIT 5";
    let late = twins.bytes_read(sql).await;
    twins.set("vortex.late_fetch = false").await;
    assert!(late * 5 < twins.bytes_read(sql).await);
}

#[tokio::test]
async fn stores_and_listing_tables_are_fetched_from_too() {
    let twins = Twins::new();
    let store = Arc::new(InMemory::new());
    let url = "memory://bucket".parse().unwrap();
    twins.ours.register_object_store(&url, store);
    for (number, folder) in [twins.path("t/"), "memory://bucket/t/".into()]
        .iter()
        .enumerate()
    {
        for file in 0..2 {
            let copy = format!(
                "COPY (SELECT * FROM ({TEXTS}) WHERE id % 2 = {file}) TO '{folder}{file}.vortex'"
            );
            rows(&twins.ours, &copy).await.unwrap();
        }
        let listed = format!("listed{number}");
        let options = ListingOptions::new(Arc::new(VortexFormat::new()));
        let registered = twins
            .ours
            .register_listing_table(&listed, folder, options, None, None);
        registered.await.unwrap();
        for table in [listed, format!("'{folder}'")] {
            let sql = format!("SELECT * FROM {table} ORDER BY x DESC, id LIMIT 30");
            assert_eq!(rows_fetched(&twins, &sql).await, 30);
        }
    }
}

#[tokio::test]
async fn a_file_that_is_replaced_gives_its_old_rows_or_an_error() {
    let twins = Twins::with_partitions(1);
    let old = twins.table(TEXTS).await;
    twins.add("t", std::slice::from_ref(&old)).await;
    let expected = twins
        .agree("SELECT * FROM t ORDER BY x DESC, id LIMIT 30")
        .await;

    // It takes the file's place while the top-k runs, and so before the winners are fetched.
    twins.write("new.vortex", &old.slice(7, ROWS - 7));
    let paths = ["new.vortex", "t/000.vortex"].map(|name| twins.path(name));
    let replace = Arc::new(move |arguments: &[ColumnarValue]| {
        if std::fs::exists(&paths[0])? {
            std::fs::rename(&paths[0], &paths[1])?;
        }
        Ok(arguments[0].clone())
    });
    let (integer, volatile) = (DataType::Int64, Volatility::Volatile);
    let function = create_udf(
        "replacing",
        vec![integer.clone()],
        integer,
        volatile,
        replace,
    );
    twins.ours.register_udf(function);
    let sql = "SELECT * FROM t ORDER BY replacing(x) DESC, id LIMIT 30";
    assert!(twins.plan(sql).await.contains("LateFetchExec"));
    match rows(&twins.ours, sql).await {
        Ok(found) => assert_eq!(found, expected),
        Err(error) => assert!(error.to_string().contains("changed"), "{error}"),
    }
}

#[tokio::test]
async fn the_fetched_rows_are_reserved() {
    let twins = Twins::new();
    let select = "SELECT value * value % 20011 AS x, repeat(md5(value::text), 100) AS text FROM range(20000)";
    twins.write("t.vortex", &twins.table(select).await);
    let runtime = RuntimeEnvBuilder::new().with_memory_limit(4 << 20, 1.0);
    let runtime = runtime.build_arc().unwrap();
    let config = SessionConfig::new().with_target_partitions(1);
    let ours = SessionContext::new_with_config_rt(config, runtime.clone());
    let ours = vortex_datafusion::register(ours).unwrap();
    let path = twins.path("t.vortex");
    let sql = |copies| format!("SELECT repeat(text, {copies}) FROM '{path}' ORDER BY x LIMIT 20");
    assert_eq!(rows(&ours, &sql(1)).await.unwrap().len(), 20);
    let error = rows(&ours, &sql(100)).await.unwrap_err().to_string();
    assert!(error.contains("LateFetchExec"), "{error}");
    assert_eq!(runtime.memory_pool.reserved(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn workers_fetch_their_own_winners() {
    let twins = Twins::with_workers().await;
    twins.add("t", &[twins.table(TEXTS).await]).await;
    let sql = "SELECT * FROM t ORDER BY x DESC, id LIMIT 5 OFFSET 2";
    twins.agree(sql).await;
    let analysis = twins.analysis_of_workers(sql).await;
    assert!(analysis.contains("rows_fetched_late="), "{analysis}");
}
