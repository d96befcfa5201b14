//! Our joins give what the engine's own give.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray, UInt64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::DataFusionError;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::{ExecutionPlanProperties, collect};
use datafusion::prelude::SessionContext;
use futures::StreamExt;
use rand::prelude::*;

use crate::{Twins, metric, rows};

const KINDS: [&str; 8] = [
    "JOIN",
    "LEFT JOIN",
    "RIGHT JOIN",
    "FULL JOIN",
    "LEFT SEMI JOIN",
    "LEFT ANTI JOIN",
    "RIGHT SEMI JOIN",
    "RIGHT ANTI JOIN",
];
const COUNTERS: [&str; 5] = [
    "dense_indexes",
    "hashed_indexes",
    "key_ranges",
    "rows_filtered",
    "rows_pruned",
];

/// The columns of `a` and `b` that a join of this kind gives.
fn outputs(kind: &str) -> &'static str {
    match kind {
        "LEFT SEMI JOIN" | "LEFT ANTI JOIN" => "a.k AS ak, a.v AS av, a.s AS at",
        "RIGHT SEMI JOIN" | "RIGHT ANTI JOIN" => "b.k AS bk, b.v AS bv, b.s AS bt",
        _ => "a.k AS ak, a.v AS av, a.s AS at, b.k AS bk, b.v AS bv, b.s AS bt",
    }
}

/// A table with these keys `k`, a small second key `j`, the row's number `v`, and text `s`.
pub fn table(keys: ArrayRef, random: &mut StdRng) -> RecordBatch {
    let rows = 0..keys.len() as i64;
    let second: Int64Array = rows
        .clone()
        .map(|_| random.random_bool(0.9).then(|| random.random_range(0..3)))
        .collect();
    let text = rows
        .clone()
        .map(|row| format!("text that is not inlined {}", row % 7));
    let columns: [(&str, ArrayRef); 4] = [
        ("k", keys),
        ("j", Arc::new(second)),
        ("v", Arc::new(Int64Array::from_iter_values(rows.clone()))),
        ("s", Arc::new(StringViewArray::from_iter_values(text))),
    ];
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))
        .unwrap()
}

pub fn in_files(batch: &RecordBatch, files: usize) -> Vec<RecordBatch> {
    let start = |file: usize| batch.num_rows() * file / files;
    let file = |file| batch.slice(start(file), start(file + 1) - start(file));
    (0..files).map(file).collect()
}

/// Runs `sql`, and gives the operators' counters.
async fn counters(ctx: &SessionContext, sql: &str) -> HashMap<&'static str, usize> {
    let frame = ctx.sql(sql).await.unwrap();
    let plan = frame.create_physical_plan().await.unwrap();
    collect(plan.clone(), ctx.task_ctx()).await.unwrap();
    COUNTERS.map(|name| (name, metric(&plan, name))).into()
}

/// The values from which both sides draw their keys, and the type of each side's.
fn key_domain(random: &mut StdRng) -> (ArrayRef, [DataType; 2]) {
    use DataType::*;
    let count = *[3, 40, 400].choose(random).unwrap();
    let steps = |start: i64, step: i64| -> ArrayRef {
        let values = (0..count).map(|index| start + index * step);
        Arc::new(Int64Array::from_iter_values(values))
    };
    let same = |data_type: DataType| [data_type.clone(), data_type];
    match random.random_range(0..8) {
        0 => (steps(-20, 1), [Int16, Int64]),
        1 => (steps(5, 3), [UInt32, Int32]),
        2 => (steps(i64::MIN, i64::MAX / count), same(Int64)),
        3 => (steps(i64::MAX - count, 1), same(Int64)),
        4 => (cast(&steps(19_000, 2), &Int32).unwrap(), same(Date32)),
        5 => (
            steps(0, 1 << 40),
            same(Timestamp(TimeUnit::Microsecond, None)),
        ),
        6 => (steps(-7, 1), same(Decimal128(12, 2))),
        _ => {
            let around_the_sign = (0..count as u64).map(|index| (1 << 63) - 2 + index);
            let values = UInt64Array::from_iter_values(around_the_sign);
            (Arc::new(values), same(UInt64))
        }
    }
}

fn random_keys(domain: &ArrayRef, data_type: &DataType, random: &mut StdRng) -> ArrayRef {
    let rows = *[1, 30, 300].choose(random).unwrap();
    let not_null = *[0.0, 0.8, 1.0, 1.0, 1.0].choose(random).unwrap();
    let mut pick = || {
        random
            .random_bool(not_null)
            .then(|| random.random_range(0..domain.len() as u64))
    };
    let picks: UInt64Array = (0..rows).map(|_| pick()).collect();
    let keys = datafusion::arrow::compute::take(domain, &picks, None).unwrap();
    cast(&keys, data_type).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn random_joins_agree_with_the_engines() {
    let mut totals = HashMap::<_, usize>::new();
    for seed in 0..24 {
        println!("seed {seed}");
        let random = &mut StdRng::seed_from_u64(seed);
        let twins = Twins::with_partitions(random.random_range(1..4));
        let (domain, types) = key_domain(random);
        for (name, data_type) in ["a", "b"].into_iter().zip(types) {
            let batch = table(random_keys(&domain, &data_type, random), random);
            twins
                .add(name, &in_files(&batch, random.random_range(1..4)))
                .await;
        }
        let mut settings = vec![format!(
            "execution.batch_size = {}",
            [7, 8192][seed as usize % 2]
        )];
        if seed % 3 == 0 {
            settings.push("optimizer.hash_join_single_partition_threshold = 0".into());
            settings.push("optimizer.hash_join_single_partition_threshold_rows = 0".into());
            settings.push("optimizer.enable_join_dynamic_filter_pushdown = false".into());
        }
        for setting in settings {
            rows(&twins.ours, &format!("SET datafusion.{setting}"))
                .await
                .unwrap();
        }
        for kind in KINDS {
            let more = [
                "",
                "AND a.j = b.j",
                "AND a.v + b.j < b.v",
                "AND a.j = b.j AND a.s <> b.s",
            ];
            let more = more.choose(random).unwrap();
            let sql = format!(
                "SELECT {} FROM a {kind} b ON a.k = b.k {more}",
                outputs(kind)
            );
            twins.agree(&sql).await;
            for (name, count) in counters(&twins.ours, &sql).await {
                *totals.entry(name).or_default() += count;
            }
        }
    }
    for counter in ["dense_indexes", "hashed_indexes", "rows_filtered"] {
        assert!(totals[counter] > 20, "{totals:?}");
    }
}

/// A small table `a`, and a large one `b` in more files than are usually opened at once.
async fn star(twins: &Twins) {
    let random = &mut StdRng::seed_from_u64(1);
    let small = Int64Array::from_iter_values(0..1000);
    let large = Int64Array::from_iter_values((0..60_000).map(|row| row * 7919 % 1100));
    twins.add("a", &[table(Arc::new(small), random)]).await;
    twins
        .add("b", &in_files(&table(Arc::new(large), random), 130))
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_without_a_partner_are_not_decoded() {
    let twins = Twins::new();
    star(&twins).await;
    let few = "(SELECT * FROM a WHERE v % 100 = 3) a";
    for probe in [
        "b",
        "(SELECT k, count(*) AS v FROM b GROUP BY k) b",
        "(SELECT k, v FROM b WHERE j = 0 UNION ALL SELECT k, -v FROM b WHERE j <> 0 OR j IS NULL) b",
        "(SELECT b.k, b.v FROM b LEFT JOIN a other ON b.v = other.k) b",
    ] {
        let sql = format!("SELECT a.v, b.v FROM {few} JOIN {probe} ON a.k = b.k");
        twins.agree(&sql).await;
        let counted = counters(&twins.ours, &sql).await;
        assert!(counted["rows_filtered"] > 59_000, "{sql}: {counted:?}");
    }

    // Between the least key and the greatest, only the bitmap can rule zones out.
    let sql = "SELECT b.s FROM (SELECT k * 50000 AS k FROM a WHERE k < 2) a JOIN b ON a.k = b.v";
    assert_eq!(twins.agree(sql).await.len(), 2);
    assert!(counters(&twins.ours, sql).await["rows_pruned"] > 58_000);
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_go_no_further_than_leaves_the_answer_alone() {
    let twins = Twins::new();
    star(&twins).await;
    let few = "(SELECT * FROM a WHERE v % 100 = 3) a";
    for probe in [
        "SELECT k, v FROM b ORDER BY v LIMIT 5000",
        "SELECT k, row_number() OVER (ORDER BY v) AS v FROM b",
        "SELECT k, count(*) AS v FROM b GROUP BY ROLLUP (k)",
        "SELECT coalesce(b.k, 3) AS k, other.v FROM a other LEFT JOIN b ON other.k = b.v * 2",
        "SELECT b.k, other.v FROM a other FULL JOIN b ON other.k = b.v",
        "SELECT max(k) - 96 - j * 900 AS k, j AS v FROM b GROUP BY j",
    ] {
        let sql = format!("SELECT a.v, b.v FROM {few} JOIN ({probe}) b ON a.k = b.k ORDER BY 1, 2");
        assert!(!twins.agree(&sql).await.is_empty(), "{sql}");
    }
    for sql in [
        "SELECT count(*) FROM b WHERE k NOT IN (SELECT j FROM a)",
        "SELECT count(*) FROM b WHERE j NOT IN (SELECT k FROM a WHERE k > 0)",
        "SELECT count(*) FROM b JOIN (SELECT * FROM a WHERE k < 30) a ON a.j IS NOT DISTINCT FROM b.j",
        "SELECT count(*) FROM b WHERE v < 10 OR EXISTS (SELECT * FROM a WHERE a.k = b.k AND a.j = 1)",
        "SELECT count(*) FROM (SELECT a.v FROM a JOIN b ON a.k = b.k LIMIT 12345)",
        "WITH RECURSIVE walk(at, steps) AS (
            SELECT CAST(1 AS BIGINT), 0 UNION ALL SELECT b.k, steps + 1 FROM walk JOIN b ON at = b.v WHERE steps < 5
        ) SELECT * FROM walk",
    ] {
        twins.agree(sql).await;
    }
}

#[tokio::test]
async fn a_partition_that_is_never_read_holds_up_no_other() {
    let twins = Twins::new();
    star(&twins).await;
    for setting in ["threshold", "threshold_rows"] {
        let sql = format!("SET datafusion.optimizer.hash_join_single_partition_{setting} = 0");
        rows(&twins.ours, &sql).await.unwrap();
    }
    let on_text = "SELECT b.k FROM a JOIN b ON a.s = b.s";
    let sql = format!("SELECT a.v FROM a JOIN ({on_text}) b ON a.k = b.k");
    let frame = twins.ours.sql(&sql).await.unwrap();
    let plan = frame.create_physical_plan().await.unwrap();
    let start = |partition| plan.execute(partition, twins.ours.task_ctx()).unwrap();
    let mut first = start(0);
    (1..plan.output_partitioning().partition_count()).for_each(|other| drop(start(other)));
    let next = tokio::time::timeout(Duration::from_secs(60), first.next()).await;
    next.expect("it hangs").transpose().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_filter_partitions_and_files_with_other_columns() {
    let twins = Twins::new();
    star(&twins).await;
    let root = twins.path("mixed");
    for (folder, columns) in [
        ("p=1", "CAST(k AS SMALLINT) AS k, v, s"),
        ("p=2", "k, v, s"),
        ("p=3", "v, s"),
    ] {
        let sql = format!("COPY (SELECT {columns} FROM b) TO '{root}/{folder}/t.vortex'");
        rows(&twins.ours, &sql).await.unwrap();
    }
    let few = "(SELECT * FROM a WHERE v % 100 = 3) a";
    let queries = ["k", "p"].map(|key| {
        format!(
            "SELECT m.s, m.p, m.v FROM {few} JOIN mixed m ON a.k = m.{key} ORDER BY 3, 2 LIMIT 9"
        )
    });
    vortex_datafusion::register_table(&twins.ours, "mixed", &root)
        .await
        .unwrap();
    let mut answers = Vec::new();
    for is_on in [true, false] {
        let switch = format!("SET vortex.dense_joins = {is_on}");
        rows(&twins.ours, &switch).await.unwrap();
        for sql in &queries {
            assert_eq!(twins.plan(sql).await.contains("DenseJoinExec"), is_on);
            answers.push(rows(&twins.ours, sql).await.unwrap());
        }
    }
    assert!(answers.iter().all(|rows| rows.len() == 9));
    assert_eq!(answers[..2], answers[2..]);
}

#[tokio::test]
async fn a_join_of_parquet_keeps_the_engines_filter() {
    let twins = Twins::new();
    star(&twins).await;
    let path = twins.path("b.parquet");
    rows(&twins.ours, &format!("COPY b TO '{path}'"))
        .await
        .unwrap();
    let sql = format!("SELECT count(*) FROM a JOIN '{path}' b ON a.k = b.k");
    let plan = twins.plan(&sql).await;
    assert!(
        plan.contains("DynamicFilter") && !plan.contains("DenseJoin"),
        "{plan}"
    );
}

/// Ascending keys with gaps and repeats, some of them longer than a batch.
pub fn sorted_keys(rows: usize, start: i64, step: i64, random: &mut StdRng) -> ArrayRef {
    let mut keys = Vec::with_capacity(rows);
    let mut key = start;
    while keys.len() < rows {
        key += step * random.random_range(1..4);
        let is_long = keys.len() < rows / 3 && random.random_bool(0.0001);
        let repeats = if is_long {
            9000
        } else {
            random.random_range(1..3)
        };
        keys.extend(std::iter::repeat_n(key, repeats.min(rows - keys.len())));
    }
    Arc::new(Int64Array::from(keys))
}

/// Sums of what a join of `a` and `b` gives, which tell most wrong rows from the right ones.
fn summary(kind: &str, more: &str) -> String {
    let sums = match kind {
        "LEFT SEMI JOIN" | "LEFT ANTI JOIN" => "sum(a.v)",
        "RIGHT SEMI JOIN" | "RIGHT ANTI JOIN" => "sum(b.v)",
        _ => "sum(a.v), sum(b.v), sum(a.v * b.j)",
    };
    format!("SELECT count(*), {sums} FROM a {kind} b ON a.k = b.k {more}")
}

#[tokio::test(flavor = "multi_thread")]
async fn sorted_tables_are_walked_in_step() {
    for (seed, partitions, step, files) in [(1, 3, 1, 130), (2, 2, 1 << 40, 1)] {
        let random = &mut StdRng::seed_from_u64(seed);
        let twins = Twins::with_partitions(partitions);
        let a = table(sorted_keys(100_000, -5000 * step, step, random), random);
        let b = table(sorted_keys(110_000, -9000 * step, step, random), random);
        twins.add("a", &in_files(&a, 2)).await;
        twins.add("b", &in_files(&b, files)).await;
        for kind in KINDS {
            let more = ["", "AND a.j = b.j", "AND a.j < b.j"]
                .choose(random)
                .unwrap();
            let sql = summary(kind, more);
            twins.agree(&sql).await;
            let plan = twins.plan(&sql).await;
            assert!(plan.contains("SortedJoinExec"), "{plan}");
        }
        let counted = counters(&twins.ours, &summary("JOIN", "")).await;
        assert_eq!(counted["key_ranges"], partitions);

        // Each file is in order, but together they are not.
        let mut shuffled = in_files(&a, 2);
        shuffled.reverse();
        twins.add("c", &shuffled).await;
        let sql = "SELECT count(*), sum(c.v) FROM c JOIN b ON c.k = b.k";
        twins.agree(sql).await;
        assert!(!twins.plan(sql).await.contains("SortedJoinExec"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tight_pool_is_enough_to_walk_but_not_to_hold() {
    let random = &mut StdRng::seed_from_u64(3);
    let twins = Twins::new();
    for name in ["a", "b"] {
        let keys = Int64Array::from_iter_values(0..400_000);
        twins.add(name, &[table(Arc::new(keys), random)]).await;
    }
    let runtime = RuntimeEnvBuilder::new().with_memory_limit(8 << 20, 1.0);
    let config = twins.memory.copied_config();
    let tight = SessionContext::new_with_config_rt(config, runtime.build_arc().unwrap());
    let tight = vortex_datafusion::register(tight).unwrap();
    for name in ["a", "b"] {
        let path = twins.path(&format!("{name}/"));
        vortex_datafusion::register_table(&tight, name, &path)
            .await
            .unwrap();
    }
    let sql = summary("JOIN", "");
    assert_eq!(rows(&tight, &sql).await.unwrap(), twins.agree(&sql).await);

    rows(&tight, "SET vortex.sorted_joins = false")
        .await
        .unwrap();
    let error = rows(&tight, &sql).await.unwrap_err();
    assert!(
        matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)),
        "{error}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_of_a_small_table_are_narrow_through_joins() {
    let twins = Twins::new();
    star(&twins).await;
    let names = "SELECT value AS k, nullif('a name that is long ' || (value % 4), 'a name that is long 1') AS name,
        CAST(value % 3 AS DECIMAL(10, 2)) AS price FROM range(1050)";
    twins.add("names", &[twins.table(names).await]).await;
    for (sql, expected) in [
        ("SELECT a.s, sum(b.v) FROM a JOIN b ON a.k = b.k GROUP BY 1", "to_code"),
        ("SELECT name, b.j, count(*) FROM b LEFT JOIN names ON names.k = b.k GROUP BY 1, 2", "to_code"),
        ("SELECT price, max(b.s) FROM b JOIN names ON names.k = b.k GROUP BY 1", "narrow(price"),
        (
            "SELECT name, a.s, count(DISTINCT b.v) FROM a JOIN b ON a.k = b.k JOIN names ON names.k = b.k
            GROUP BY 1, 2",
            "to_code",
        ),
    ] {
        twins.agree(sql).await;
        let plan = twins.plan(sql).await;
        let below_the_join = plan.rsplit_once("Aggregate").unwrap().1;
        assert!(below_the_join.contains(expected), "{plan}");
    }
    // The values themselves are needed on the way.
    for sql in [
        "SELECT a.s, max(a.s || b.j) FROM a JOIN b ON a.k = b.k GROUP BY 1",
        "SELECT a.s, count(*) FILTER (WHERE a.s LIKE '%3') FROM a JOIN b ON a.k = b.k GROUP BY 1",
        "SELECT a.s, count(*) FROM a JOIN b ON a.k = b.k AND a.s < b.s GROUP BY 1",
        "SELECT a.s, count(*) FROM a JOIN b ON a.k = b.k AND a.s = b.s GROUP BY 1",
        "SELECT a.s, upper(a.s), count(*) FROM a JOIN b ON a.k = b.k GROUP BY 1, 2",
        "SELECT a.s, b.j, count(*) FROM a JOIN b ON a.k = b.k GROUP BY ROLLUP (a.s, b.j)",
        // The engine keeps the first keys in their order, which is not the order in which they come.
        "SELECT DISTINCT a.s FROM a JOIN b ON a.k = b.k AND a.k > 4 ORDER BY a.s LIMIT 2",
        "SELECT DISTINCT a.s FROM a JOIN b ON a.k = b.k AND a.k > 4 ORDER BY a.s DESC LIMIT 2",
    ] {
        twins.agree(sql).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_side_is_shared_only_if_one_batch_can_hold_it() {
    let twins = Twins::new();
    for threshold in ["threshold", "threshold_rows"] {
        let setting = format!("datafusion.optimizer.hash_join_single_partition_{threshold} = 0");
        twins.set(&setting).await;
    }
    star(&twins).await;
    let lists = "SELECT value AS k, 'text' || value AS s, [value] AS list FROM range(1000)";
    twins.add("c", &[twins.table(lists).await]).await;
    for (column, is_shared) in [("s", true), ("list", false)] {
        let sql = format!("SELECT c.{column}, b.v FROM c JOIN b ON c.k = b.k");
        twins.agree(&sql).await;
        let plan = twins.plan(&sql).await;
        assert_eq!(!plan.contains("partitioning=Hash"), is_shared, "{plan}");
    }
}

#[tokio::test]
async fn each_rule_has_a_switch() {
    let twins = Twins::new();
    star(&twins).await;
    let sql = "SELECT a.s, sum(b.v) FROM a JOIN b ON a.k = b.k GROUP BY 1";
    for (switch, sign) in [
        ("narrow_joins", "to_code"),
        ("dense_joins", "DenseJoinExec"),
    ] {
        assert!(twins.plan(sql).await.contains(sign));
        rows(&twins.ours, &format!("SET vortex.{switch} = false"))
            .await
            .unwrap();
        assert!(!twins.plan(sql).await.contains(sign));
        twins.agree(sql).await;
    }
}
