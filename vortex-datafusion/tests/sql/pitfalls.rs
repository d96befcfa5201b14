//! The cases in which pushdown keeps going wrong.

use std::sync::Arc;

use datafusion::arrow::array::{Int32Array, StructArray, UInt64Array};
use datafusion::arrow::compute::take_record_batch;
use datafusion::arrow::datatypes::{DataType, Field};
use vortex_testkit::batch;

use crate::{Twins, rows};

/// The type of `x`, its values, and conditions with the rows that pass.
type Case = (
    &'static str,
    &'static str,
    &'static [(&'static str, &'static str)],
);

const CASES: &[Case] = &[
    (
        "Float64",
        "1.0, 2.0, 'NaN'",
        &[("x > 100", "2"), ("x = 'NaN'::double", "2")],
    ),
    (
        "Float64",
        "1.0, '-NaN', NULL",
        &[("x < -100", "1"), ("x > 100", "")],
    ),
    (
        "Float64",
        "'-0.0', 5.0",
        &[("x >= 0.0", "0 1"), ("x = 0.0", "0")],
    ),
    (
        "Int32",
        "5, NULL, 5",
        &[
            ("x = 5", "0 2"),
            ("x IS NULL", "1"),
            ("x IS NOT NULL", "0 2"),
        ],
    ),
    (
        "Int32",
        "NULL, 1",
        &[
            ("(x > 0) IS NULL", "0"),
            ("NOT (x > 0)", ""),
            ("x IS DISTINCT FROM 1", "0"),
            ("x = 1 OR n = 0", "0 1"),
        ],
    ),
    ("Utf8", "'a', 'c', repeat('z', 10000)", &[("x > 'd'", "2")]),
    (
        "Utf8",
        "'a', 'x' || repeat('€', 40)",
        &[("x = 'x' || repeat('€', 40)", "1")],
    ),
    ("Utf8", "'Z', 'a', 'é'", &[("x > 'z'", "2")]),
    (
        "Utf8",
        "'50%', '50x', '50%!'",
        &[(r"x LIKE '50\%'", "0"), ("x LIKE '50%'", "0 1 2")],
    ),
    (
        "Utf8",
        "'É' || chr(10) || 'x', 'Éx'",
        &[("x LIKE 'É_x'", "0"), ("x LIKE '_x'", "1")],
    ),
    (
        "Utf8",
        "'ab1', 'ac', NULL",
        &[("x NOT LIKE 'ab%'", "1"), ("x ILIKE 'AB%'", "0")],
    ),
    (
        "Int8",
        "1, 2, 127",
        &[
            ("x < 1000", "0 1 2"),
            ("x > 1.5", "1 2"),
            ("x = 1.5", ""),
            ("x + x > 0", "0 1"),
        ],
    ),
    (
        "UInt64",
        "1, '9223372036854775813'",
        &[("x > 10", "1"), ("x > -1", "0 1")],
    ),
    (
        "Decimal128(4, 2)",
        "1.25, 1.26",
        &[("x > 1.255", "1"), ("x = 1.255", "")],
    ),
    (
        "Decimal128(38, 0)",
        "repeat('9', 38), repeat('9', 38)",
        &[("x > 0", "0 1")],
    ),
    (
        "Timestamp(s, \"UTC\")",
        "0, 1",
        &[("x > arrow_cast(500000, 'Timestamp(us, \"UTC\")')", "1")],
    ),
    (
        "Date32",
        "'2021-05-01', '2021-05-02'",
        &[("CAST(x AS TIMESTAMP) >= '2021-05-01 08:00:00'", "1")],
    ),
    (
        "Timestamp(ms)",
        "-1, 0",
        &[("CAST(x AS DATE) = '1969-12-31'", "0")],
    ),
    (
        "Timestamp(us, \"+05:30\")",
        "0, 1",
        &[("x = '1970-01-01T05:30:00+05:30'", "0")],
    ),
    (
        "Int32",
        "0, 2",
        &[("CASE WHEN x <> 0 THEN 10 / x ELSE 0 END > 1", "1")],
    ),
];

#[tokio::test]
async fn odd_values_pass_as_in_memory_also_late_in_a_long_table() {
    for (data_type, values, conditions) in CASES {
        let twins = Twins::new();
        let values = values
            .replace("', 10", "',10")
            .replace("', 40", "',40")
            .replace("', 38", "',38");
        let listed: Vec<_> = values
            .split(", ")
            .zip(0..)
            .map(|(value, n)| format!("({n}, arrow_cast({value}, '{data_type}'))"))
            .collect();
        let short = twins
            .table(&format!(
                "SELECT * FROM (VALUES {}) AS t(n, x)",
                listed.join(", ")
            ))
            .await;
        let padding: UInt64Array = (0..30_000u64)
            .map(|row| row.saturating_sub(30_000 - listed.len() as u64))
            .collect();
        twins
            .add("long", &[take_record_batch(&short, &padding).unwrap()])
            .await;
        twins.add("short", &[short]).await;
        for (condition, expected) in *conditions {
            for table in ["short", "long"] {
                let found = twins
                    .agree(&format!("SELECT DISTINCT n FROM {table} WHERE {condition}"))
                    .await;
                assert_eq!(found.join(" "), *expected, "{condition}");
                twins
                    .agree(&format!("SELECT count(*) FROM {table} WHERE {condition}"))
                    .await;
            }
        }
        twins
            .agree("SELECT count(x), min(x), max(x) FROM long")
            .await;
    }
}

#[tokio::test]
async fn a_field_under_a_null_struct_is_null() {
    let twins = Twins::new();
    let field = Arc::new(Int32Array::from(vec![Some(1), Some(99), None]));
    let structs = StructArray::new(
        vec![Field::new("a", DataType::Int32, true)].into(),
        vec![field],
        Some(vec![true, false, true].into()),
    );
    twins
        .add("t", &[batch([("s", Arc::new(structs) as _)])])
        .await;
    assert_eq!(
        rows(&twins.ours, "SELECT count(*) FROM t WHERE s.a = 99")
            .await
            .unwrap(),
        ["0"]
    );
    assert_eq!(
        rows(&twins.ours, "SELECT count(*) FROM t WHERE s.a IS NULL")
            .await
            .unwrap(),
        ["2"]
    );
    assert_eq!(
        rows(&twins.ours, "SELECT s.a FROM t").await.unwrap(),
        ["1", "", ""]
    );
}

#[tokio::test]
async fn shortened_bounds_do_not_answer_min_and_max() {
    let twins = Twins::new();
    twins
        .add(
            "t",
            &[twins
                .table("SELECT repeat('k', 300) || value AS s FROM range(1, 3)")
                .await],
        )
        .await;
    assert_eq!(
        twins
            .agree("SELECT length(min(s)), right(max(s), 1) FROM t")
            .await,
        ["301|2"]
    );
}

#[tokio::test]
async fn limits_come_after_filters_and_counts_are_of_passing_rows() {
    let twins = Twins::new();
    let mut files = Vec::new();
    for index in 0..50 {
        files.push(
            twins
                .table(&format!(
                    "SELECT value AS v FROM range({}, {})",
                    2 * index,
                    2 * index + 2
                ))
                .await,
        );
    }
    twins.add("t", &files).await;
    assert_eq!(
        twins.agree("SELECT v FROM t WHERE v = 99 LIMIT 1").await,
        ["99"]
    );
    assert_eq!(
        twins
            .agree("SELECT v FROM t WHERE v % 100 = 99 AND v > 3 LIMIT 1")
            .await,
        ["99"]
    );
    assert_eq!(twins.agree("SELECT count(*) FROM t").await, ["100"]);
    assert_eq!(
        twins.agree("SELECT count(*) FROM t WHERE v < 10").await,
        ["10"]
    );
}

#[tokio::test]
async fn long_lists_and_chains_are_pushed_down() {
    let twins = Twins::new();
    twins
        .add(
            "t",
            &[twins
                .table("SELECT * FROM (VALUES (5, '49999'), (-1, 'x')) AS t(v, s)")
                .await],
        )
        .await;
    let list: Vec<_> = (0..50_000).map(|item| format!("'{item}'")).collect();
    assert_eq!(
        rows(
            &twins.ours,
            &format!("SELECT v FROM t WHERE s IN ({})", list.join(","))
        )
        .await
        .unwrap(),
        ["5"]
    );
    // The engine's own planner takes quadratic time on a chain.
    let chain: Vec<_> = (0..200).map(|value| format!("v = {value}")).collect();
    assert_eq!(
        twins
            .agree(&format!("SELECT v FROM t WHERE {}", chain.join(" OR ")))
            .await,
        ["5"]
    );
}
