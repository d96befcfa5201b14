//! The limits on a query's size and nesting.

use crate::{Folder, Outcome, finish};

const FROM: &str = "FROM (SELECT value AS x FROM range(1, 2))";

fn ask(sql: &str) -> Outcome {
    finish(
        Folder::new()
            .command("sql --format csv --threads 2")
            .arg(sql),
        b"",
    )
}

fn nested(before: &str, core: &str, after: &str, levels: usize) -> String {
    format!("{}{core}{}", before.repeat(levels), after.repeat(levels))
}

fn listed(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// `WITH` queries, each of which is `step` with the one before in the place of `@`.
fn steps(count: usize, step: &str) -> String {
    let steps = listed(count, ", ", |n| {
        format!("c{} AS ({})", n + 1, step.replace('@', &format!("c{n}")))
    });
    format!("WITH c0 AS (SELECT x {FROM}), {steps} SELECT x AS n FROM c{count} WHERE x > 0")
}

#[test]
fn a_mistake_deep_inside_is_not_tried_for_ever() {
    for (before, after) in [
        ("CAST(", " AS INT)"),
        ("TRY_CAST(", " AS INT)"),
        ("SUBSTRING(", " FROM 1)"),
        ("POSITION(", " IN 'a')"),
        ("CEIL(", ")"),
        ("NOT (", ")"),
        ("CASE WHEN true THEN ", " END"),
        ("ARRAY[", "]"),
    ] {
        for levels in [24, 60] {
            let outcome = ask(&format!("SELECT {}", nested(before, "1 +", after, levels)));
            outcome.fails(&["error"]);
        }
    }
    ask(&format!(
        "SELECT {}",
        nested("CAST(", "1 +", " AS INT)", 24)
    ))
    .fails(&["limit of retries", "Line: 1"]);
    ask("SELECT CAST(CAST(1 + AS INT) AS INT)").fails(&["Expected"]);
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let sum = |terms| listed(terms, "+", |_| "x".into());
    let views = listed(30, "; ", |n| {
        format!(
            "CREATE VIEW v{} AS SELECT * FROM v{n} UNION ALL SELECT * FROM v{n}",
            n + 1
        )
    });
    let cases = [
        (
            format!(
                "SELECT {} {FROM}",
                nested("CASE WHEN ", "x", " > 1 THEN x ELSE 0 END", 22)
            ),
            "parts",
        ),
        (
            steps(40, "SELECT {a: x, b: x} AS x FROM @").replace("WHERE x > 0", ""),
            "written out",
        ),
        (format!("SELECT {} {FROM}", sum(8000)), "1000 levels"),
        (
            format!("EXPLAIN COPY (SELECT {} {FROM}) TO 'x.csv'", sum(8000)),
            "1000 levels",
        ),
        (format!("SELECT 1{}", "::INT".repeat(8000)), "1000 levels"),
        (
            format!(
                "SELECT {} {FROM}",
                listed(50, ",", |n| format!("{} AS c{n}", sum(999)))
            ),
            "parts",
        ),
        (
            format!(
                "SELECT {} {FROM}",
                nested("(", "x", " BETWEEN true AND true)", 30)
            ),
            "parts",
        ),
        (
            format!(
                "SELECT 1 {FROM} WHERE {}",
                listed(12_000, " OR ", |_| "x=1".into())
            ),
            "10000 terms",
        ),
        (
            format!("SELECT {}", nested("[", "1", "]", 10_000)),
            "limit of 64",
        ),
        (
            format!("SELECT 1::INT{}", "[]".repeat(10_000)),
            "limit of 64",
        ),
        (
            format!("SELECT 1::{}", nested("ARRAY<", "INT", ">", 10_000)),
            "limit of 64",
        ),
        (
            format!("SELECT 1::{}", nested("STRUCT<a ", "INT", "[][]>", 30)),
            "limit of 64",
        ),
        (
            format!("SELECT 1::{}", "TABLE(a ".repeat(3000)),
            "limit of 64",
        ),
        (
            format!(
                "SELECT arrow_cast(1, '{}')",
                nested("List(", "Int8", ")", 10_000)
            ),
            "64 levels",
        ),
        (
            nested("SELECT * FROM (", "SELECT 1", ")", 60),
            "limit of 50",
        ),
        (nested("SELECT (", "SELECT 1", ")", 13), "12 levels"),
        (
            listed(5000, " UNION ", |n| format!("SELECT {n}")),
            "1000 SELECTs",
        ),
        (steps(30, "SELECT a.x FROM @ a, @ b"), "1000 SELECTs"),
        (
            format!("CREATE VIEW v0 AS SELECT 1; {views}"),
            "1000 SELECTs",
        ),
        (steps(40, "SELECT x + x AS x FROM @"), "written out"),
        (
            format!(
                "SELECT 1 FROM {}",
                listed(2000, ",", |n| format!("range(1) t{n}"))
            ),
            "128 tables",
        ),
        (
            format!(
                "SELECT 1 {FROM} GROUP BY CUBE({})",
                listed(30, ",", |n| format!("x+{n}"))
            ),
            "CUBE",
        ),
    ];
    for (sql, limit) in cases {
        println!("{sql:.100}");
        ask(&sql).fails(&[limit]);
    }
}

#[test]
fn long_and_deep_queries_within_the_limits_work() {
    let cases = [
        (
            format!("SELECT {} AS n {FROM}", listed(200, "+", |_| "x".into())),
            "200",
        ),
        (
            format!("SELECT {} AS n", nested("CAST(", "1", " AS INT)", 24)),
            "1",
        ),
        (
            format!(
                "SELECT {} AS n",
                nested("CASE WHEN false THEN 0 ELSE ", "1", " END", 20)
            ),
            "1",
        ),
        (
            format!(
                "SELECT {} AS n {FROM}",
                nested("coalesce(NULL, ", "x", ")", 20)
            ),
            "1",
        ),
        (
            format!(
                "SELECT x AS n {FROM} WHERE x IN ({})",
                listed(10_000, ",", |n| n.to_string())
            ),
            "1",
        ),
        (
            format!(
                "SELECT count(*) AS n FROM (VALUES {})",
                listed(5000, ",", |n| format!("({n})"))
            ),
            "5000",
        ),
        (
            format!("SELECT {} AS n", listed(1100, " OR ", |_| "false".into())),
            "false",
        ),
        (
            format!("SELECT {} AS n", listed(1100, " AND ", |_| "true".into())),
            "true",
        ),
        (
            format!(
                "SELECT count(*) AS n FROM ({})",
                listed(100, " UNION ", |n| format!("SELECT {n}"))
            ),
            "100",
        ),
        (steps(50, "SELECT x + 1 AS x FROM @"), "51"),
        (format!("SELECT 1::INT{} AS n", "[]".repeat(3)), "[[[1]]]"),
        // These need features of DataFusion's dialect.
        (
            format!(
                "SELECT * EXCLUDE (y) FROM (SELECT count(*) FILTER (WHERE x > 0) AS n, {{a: 1}} AS y {FROM})"
            ),
            "1",
        ),
    ];
    for (sql, value) in cases {
        assert_eq!(ask(&sql).ok().stdout, format!("n\n{value}\n"), "{sql:.100}");
    }
}
