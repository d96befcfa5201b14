//! Sparse data, threads, and memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::datatypes::DataType;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::TryStreamExt;

use super::{PRODUCT, Run, agree, create, matrix, session};
use crate::Twins;

const MIB: usize = 1 << 20;

fn session_with_pool(bytes: usize, disk: DiskManagerMode) -> SessionContext {
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_limit(bytes, 1.0)
        .with_disk_manager_builder(DiskManagerBuilder::default().with_mode(disk));
    let config = SessionConfig::new().with_target_partitions(2);
    let ctx = SessionContext::new_with_config_rt(config, runtime.build_arc().unwrap());
    vortex_datafusion::register(ctx).unwrap()
}

fn reserved(ctx: &SessionContext) -> usize {
    ctx.runtime_env().memory_pool.reserved()
}

/// The files that the fold in `plan` wrote.
fn spills(plan: &Arc<dyn ExecutionPlan>) -> usize {
    match plan.name() {
        "FoldExec" => plan.metrics().unwrap().spill_count().unwrap_or(0),
        _ => spills(plan.children()[0]),
    }
}

/// Adds the volatile function `counted`, which gives its argument, and counts the rows.
fn count_rows(ctx: &SessionContext) -> Arc<AtomicUsize> {
    let rows = Arc::new(AtomicUsize::new(0));
    let counter = rows.clone();
    let body = Arc::new(move |arguments: &[ColumnarValue]| {
        counter.fetch_add(arguments[0].to_array(1)?.len(), Ordering::Relaxed);
        Ok(arguments[0].clone())
    });
    let double = DataType::Float64;
    ctx.register_udf(create_udf(
        "counted",
        vec![double.clone()],
        double,
        Volatility::Volatile,
        body,
    ));
    rows
}

#[tokio::test]
async fn sparse_data_goes_to_the_engine() {
    let ctx = session(2);
    let diagonal = "SELECT value AS i, value AS j, value / 2.0 AS x FROM range(2000)".to_string();
    let dense = matrix(30, 30);
    let disjoint = format!("SELECT i + 30 AS i, j, x FROM ({dense})");
    let null_keys = format!("SELECT nullif(i, i) AS i, j, x FROM ({dense})");
    let empty = matrix(0, 1);
    for (left, right) in [
        (&diagonal, &diagonal),
        (&dense, &disjoint),
        (&dense, &null_keys),
        (&dense, &empty),
    ] {
        create(&ctx, "a", left).await;
        create(&ctx, "b", right).await;
        agree(&ctx, PRODUCT, "fallback_sparse").await;
    }
    let total = "SELECT sum(a.x * b.x) FROM a JOIN b ON a.j = b.i";
    assert_eq!(
        agree(&ctx, total, "fallback_sparse").await.sorted_rows(),
        [[""]]
    );
}

#[tokio::test]
async fn one_group_of_very_many_pairs_goes_to_the_engine() {
    let ctx = session(2);
    create(&ctx, "a", "SELECT value % 8 / 4.0 AS x FROM range(2100)").await;
    agree(&ctx, "SELECT sum(a.x * b.x) FROM a, a b", "fallback_sparse").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_table_is_not_held_for_a_look_up() {
    let twins = Twins::new();
    let sales = "SELECT 0 AS i, value % 100 AS j, 1.0 AS x FROM range(1100000)";
    twins.add("a", &[twins.table(sales).await]).await;
    twins.add("b", &[twins.table(&matrix(2, 1)).await]).await;
    agree(&twins.ours, PRODUCT, "").await;
    // Where statistics do not tell, the rows do.
    let unknown = PRODUCT.replace("a.j = b.i", "a.j = abs(b.i)");
    agree(&twins.ours, &unknown, "fallback_sparse").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn tasks_start_at_65536_rows() {
    let ctx = session(2);
    for (height, has_tasks) in [(254, false), (255, true)] {
        create(&ctx, "a", &matrix(height, 256)).await;
        create(&ctx, "b", &matrix(256, 1)).await;
        assert_eq!(agree(&ctx, PRODUCT, "folded").await.tasks() > 0, has_tasks);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn under_any_pool_the_answer_is_right_and_each_row_is_read_once() {
    let sql = "SELECT a.i, b.j, sum(a.x * b.x), sum(a.x * b.i), sum(a.j * b.x)
               FROM (SELECT i, j, counted(x) AS x FROM a) a JOIN b ON a.j = b.i GROUP BY a.i, b.j";
    let mut expected = None;
    // The pool refuses nothing, the matrices, the last rows, and nearly all.
    for (bytes, path) in [
        (8 * MIB, "folded"),
        (4 * MIB, "fallback_memory"),
        (3 * MIB, "fallback_memory"),
        (MIB, "fallback_memory"),
    ] {
        let ctx = session_with_pool(bytes, DiskManagerMode::OsTmpDirectory);
        create(&ctx, "a", &matrix(150, 512)).await;
        create(&ctx, "b", &matrix(512, 4)).await;
        let rows_read = count_rows(&ctx);
        let run = Run::new(&ctx, sql).await;
        assert_eq!(run.paths(), path, "{bytes}");
        assert_eq!(rows_read.load(Ordering::Relaxed), 150 * 512);
        assert_eq!(reserved(&ctx), 0);
        let spills = spills(&run.plan);
        assert_eq!(spills > 0, path != "folded" && bytes > 2 * MIB, "{bytes}");
        if expected.is_none() {
            expected = Some(Run::without_folds(&ctx, sql).await.sorted_rows());
        }
        assert_eq!(Some(run.sorted_rows()), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_disk_the_engine_still_gets_the_whole_pool() {
    let ctx = session_with_pool(3 * MIB, DiskManagerMode::Disabled);
    create(&ctx, "a", &matrix(150, 512)).await;
    create(&ctx, "b", &matrix(512, 1)).await;
    agree(&ctx, PRODUCT, "fallback_memory").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_output_of_gigabytes_streams_through_a_small_pool() {
    let ctx = session_with_pool(256 * MIB, DiskManagerMode::Disabled);
    create(&ctx, "a", &matrix(32768, 1)).await;
    create(&ctx, "b", &matrix(1, 32768)).await;
    let frame = ctx.sql(PRODUCT).await.unwrap();
    let mut batches = frame.execute_stream().await.unwrap();
    // The whole has 2^30 rows. What it needs is reserved before the first, and does not grow.
    let mut reservations = Vec::new();
    for _ in 0..20 {
        let batch = batches.try_next().await.unwrap().unwrap();
        assert!(batch.get_array_memory_size() < reserved(&ctx));
        reservations.push(reserved(&ctx));
    }
    assert!(reservations.iter().all(|&bytes| bytes == reservations[0]));
    assert!(reservations[0] < 32 * MIB);
    drop(batches);

    let limited = Run::new(&ctx, &format!("{PRODUCT} LIMIT 5")).await;
    assert_eq!(
        (limited.paths().as_str(), limited.answer.num_rows()),
        ("folded", 5)
    );
}
