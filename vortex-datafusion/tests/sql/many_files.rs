//! The rules know as much about a table of many files as about one file.

use std::fs;

use crate::{Twins, rows};

const DAYS: usize = 200;
const ROWS_PER_DAY: usize = 300;

/// A table `t` with a file for each `day`. The first lacks `late`, and the second has only nulls in it.
async fn days() -> Twins {
    let twins = Twins::new();
    let select = format!(
        "SELECT value AS id, value * value % 97 AS k, 'n' || (value * value % 9973) AS name,
                CASE WHEN value >= 2 * {ROWS_PER_DAY} THEN value % 5 END AS late,
                value / {ROWS_PER_DAY} AS day, 'h' || (value / {ROWS_PER_DAY} / 100) AS half
         FROM range({DAYS} * {ROWS_PER_DAY})"
    );
    let all = twins.table(&format!("{select} ORDER BY id")).await;
    for day in 0..DAYS {
        let stored: &[usize] = if day == 0 { &[0, 1, 2] } else { &[0, 1, 2, 3] };
        let batch = all.slice(day * ROWS_PER_DAY, ROWS_PER_DAY);
        let name = format!("t/half=h{}/day={day}/0.vortex", day / 100);
        twins.write(&name, &batch.project(stored).unwrap());
    }
    twins.memory.register_batch("t", all).unwrap();
    let create = format!(
        "CREATE EXTERNAL TABLE t (id BIGINT, k BIGINT, name VARCHAR, late BIGINT, day BIGINT, half VARCHAR)
         STORED AS VORTEX LOCATION '{}'",
        twins.path("t/")
    );
    rows(&twins.ours, &create).await.unwrap();
    twins
}

#[tokio::test]
async fn every_rule_fires() {
    let twins = days().await;
    for (sql, sign) in [
        ("SELECT sum(k), sum(id) FROM t", "EncodedAggregateExec"),
        ("SELECT k, sum(id) FROM t GROUP BY k", "DenseGroupingExec"),
        ("SELECT late, sum(k) FROM t GROUP BY 1", "DenseGroupingExec"),
        ("SELECT day, sum(k) FROM t GROUP BY 1", "DenseGroupingExec"),
        ("SELECT half, sum(k) FROM t GROUP BY 1", "DenseGroupingExec"),
        ("SELECT name, median(k) FROM t GROUP BY 1", "gby=[narrow("),
        ("SELECT k, day, id FROM t ORDER BY k, id", "widen("),
        ("SELECT count(*), max(id) FROM t", "PlaceholderRowExec"),
        ("SELECT name FROM t ORDER BY k, id LIMIT 5", "LateFetchExec"),
        (
            "SELECT max(b.name) FROM t a JOIN t b ON a.id = b.k",
            "DenseJoinExec",
        ),
        (
            "SELECT a.day, sum(a.k * b.k) FROM t a JOIN t b ON a.id = b.id GROUP BY 1",
            "FoldExec",
        ),
    ] {
        let plan = twins.plan(sql).await;
        assert!(plan.contains(sign), "{sql}: {plan}");
        twins.agree(sql).await;
    }
    // These days are in the order of their paths.
    let in_order = "SELECT id FROM t WHERE day >= 10 ORDER BY id";
    let plan = twins.plan(in_order).await;
    assert!(!plan.contains("SortExec"), "{plan}");
    twins.agree(in_order).await;
}

#[tokio::test]
async fn only_the_footers_of_the_chosen_partitions_are_read() {
    let twins = days().await;
    for day in 0..100 {
        let path = twins.path(&format!("t/half=h0/day={day}/0.vortex"));
        fs::write(path, "no footer").unwrap();
    }
    let sql = "SELECT k, sum(id) FROM t WHERE day > 150 GROUP BY k";
    assert!(twins.plan(sql).await.contains("DenseGroupingExec"));
    twins.agree(sql).await;
    assert!(rows(&twins.ours, "SELECT sum(id) FROM t").await.is_err());
}
