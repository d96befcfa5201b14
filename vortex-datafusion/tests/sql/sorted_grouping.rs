//! Grouping a sorted table run by run gives what hashing gives.

use rand::prelude::*;

use crate::Twins;
use crate::joins::{in_files, sorted_keys, table};

const AGGREGATES: &str = "count(*), avg(j), sum(v), count(j), avg(CAST(v AS DECIMAL(12, 2))), min(j), max(v - j), sum(j)";

#[tokio::test(flavor = "multi_thread")]
async fn runs_are_the_groups() {
    for (seed, partitions, step, files) in [(1, 3, 2, 130), (2, 1, 1 << 40, 1)] {
        let random = &mut StdRng::seed_from_u64(seed);
        let twins = Twins::with_partitions(partitions);
        let sorted = table(sorted_keys(100_000, -5000 * step, step, random), random);
        twins.add("t", &in_files(&sorted, files)).await;
        for sql in [
            format!("SELECT k, {AGGREGATES} FROM t GROUP BY k"),
            "SELECT k, sum(v) FROM t WHERE j = 1 AND v % 3 = 0 GROUP BY k ORDER BY k".into(),
            "SELECT k, sum(v) FROM t GROUP BY k ORDER BY k DESC LIMIT 5".into(),
            "SELECT k, sum(v) FROM t WHERE v % 3 = 7 GROUP BY k".into(),
            "SELECT max(s), sum(v) FROM t WHERE k IN (SELECT k FROM t GROUP BY k HAVING sum(j) > 3)".into(),
        ] {
            twins.agree(&sql).await;
            let plan = twins.plan(&sql).await;
            assert!(plan.contains("SortedGroupingExec"), "{sql}: {plan}");
        }
        for sql in [
            "SELECT k, max(s) FROM t GROUP BY k",
            "SELECT k, j, count(*) FROM t GROUP BY k, j",
            "SELECT k, count(*) FROM t GROUP BY ROLLUP (k)",
            "SELECT k, count(*) FROM (SELECT k FROM t ORDER BY v LIMIT 77777) GROUP BY k ORDER BY k",
        ] {
            twins.agree(sql).await;
        }
        twins.set("vortex.sorted_grouping = false").await;
        let plan = twins.plan("SELECT k, sum(v) FROM t GROUP BY k").await;
        assert!(!plan.contains("SortedGroupingExec"), "{plan}");
    }
}
