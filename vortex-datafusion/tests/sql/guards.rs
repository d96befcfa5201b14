//! Queries that the engine gets wrong by itself, so that the answers are written out.

use crate::{Twins, rows};

/// `l` and `r` have the same names, and half of the keys of `l` are in `r`.
async fn with_tables(twins: Twins) -> Twins {
    let left = "SELECT value AS k, value + 100 AS j, value % 2 AS g FROM range(20000)";
    let right = "SELECT value * 2 AS k, value AS j, 9 - value % 2 AS g FROM range(30000)";
    for (name, select) in [("l", left), ("r", right)] {
        twins.add(name, &[twins.table(select).await]).await;
    }
    twins
}

async fn check(twins: &Twins, cases: &[(&str, &[&str])]) {
    for (sql, expected) in cases {
        let mut found = rows(&twins.ours, sql).await.expect(sql);
        if !sql.contains("ORDER BY") {
            found.sort();
        }
        assert_eq!(found, *expected, "{sql}: {}", twins.plan(sql).await);
    }
}

const NAMESAKES: &[(&str, &[&str])] = &[
    (
        "SELECT count(*) FROM r RIGHT JOIN l ON l.k = r.k WHERE r.g IS DISTINCT FROM l.g",
        &["20000"],
    ),
    (
        "SELECT count(*) FROM r RIGHT JOIN l ON l.k = r.k WHERE r.g > 8 OR l.g IS NULL",
        &["5000"],
    ),
    // A top-k sends its bound down, and so does a join.
    (
        "SELECT l.j, r.j FROM l JOIN r ON l.k = r.k JOIN l third ON third.k = l.k ORDER BY r.j DESC LIMIT 1",
        &["20098|9999"],
    ),
    (
        "SELECT l.j, r.j FROM l JOIN r ON l.k = r.k JOIN l third ON third.k = l.k
         JOIN (SELECT k FROM l WHERE j = 107) few ON few.k = r.j",
        &["114|7"],
    ),
    (
        "SELECT l.j, r.j FROM l JOIN r ON l.k = r.k JOIN (SELECT k FROM l WHERE k = 7) few ON few.k = r.j",
        &["114|7"],
    ),
    (
        "SELECT l.k FROM l WHERE EXISTS (SELECT * FROM r WHERE r.j = l.k AND r.k > l.j) ORDER BY l.k LIMIT 2",
        &["101", "102"],
    ),
    // The bound on a semi join's key must not reach its namesake on the other side, whichever side is held.
    (
        "SELECT l.k FROM (SELECT k FROM l WHERE j = 300) few
         JOIN (SELECT * FROM l WHERE EXISTS (SELECT * FROM r WHERE r.j = l.k AND r.k > l.j)) l ON few.k = l.k",
        &["200"],
    ),
    (
        "SELECT r.k FROM (SELECT k FROM l WHERE j = 300) few
         JOIN (SELECT * FROM r WHERE EXISTS (SELECT * FROM l WHERE l.j = r.k AND l.k <= r.j)) r ON few.k = r.k",
        &["200"],
    ),
];

const CONSTANTS: &[(&str, &[&str])] = &[
    (
        "SELECT l.k, c FROM l LEFT JOIN (SELECT k, 1 AS c FROM r) z ON l.k = z.k ORDER BY c NULLS FIRST, l.k LIMIT 2",
        &["1|", "3|"],
    ),
    (
        "SELECT r.g, count(*) FROM l LEFT JOIN r ON l.k = r.k AND r.g = 9 GROUP BY r.g",
        &["9|5000", "|15000"],
    ),
    (
        "SELECT c, count(*) FROM (SELECT k, 'a' AS c FROM l) z FULL JOIN r ON r.k = z.k GROUP BY c",
        &["a|20000", "|20000"],
    ),
    (
        "SELECT l.k, c FROM l LEFT JOIN (SELECT k, 1 AS c FROM r WHERE k = 2) z ON l.k < z.k
         ORDER BY c NULLS FIRST, l.k LIMIT 1",
        &["2|"],
    ),
];

#[tokio::test(flavor = "multi_thread")]
async fn a_filter_stays_with_its_column() {
    for partitions in [1, 2] {
        let twins = with_tables(Twins::with_partitions(partitions)).await;
        for is_on in [true, false] {
            twins.set(&format!("vortex.dense_joins = {is_on}")).await;
            check(&twins, NAMESAKES).await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_constant_may_be_null_above_an_outer_join() {
    for partitions in [1, 2] {
        let twins = with_tables(Twins::with_partitions(partitions)).await;
        check(&twins, CONSTANTS).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn workers_give_the_same_answers() {
    let twins = with_tables(Twins::with_workers().await).await;
    check(&twins, NAMESAKES).await;
    check(&twins, CONSTANTS).await;
}
