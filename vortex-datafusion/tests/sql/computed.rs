//! Filters that compute: they keep the engine's meaning, and skip zones.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Float32Array, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray,
    UInt64Array,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::physical_plan::collect;
use datafusion::prelude::SessionContext;
use rand::prelude::*;

use crate::{Twins, metric, rows};

const ROWS: usize = 200;
const NUMBERS: [&str; 7] = ["i8", "u8", "i32", "i64", "u64", "f32", "f64"];
const TIMES: [&str; 6] = ["day", "s", "us", "ns", "utc", "oslo"];
const COMPARISONS: [&str; 7] = ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM"];

/// Values from `usual`, some from `extreme`, and some nulls.
fn drawn<T: Copy>(rng: &mut StdRng, usual: &[T], extreme: &[T]) -> Vec<Option<T>> {
    let value = |_| match rng.random_range(0..10) {
        0 => None,
        1 if !extreme.is_empty() => extreme.choose(rng).copied(),
        _ => usual.choose(rng).copied(),
    };
    (0..ROWS).map(value).collect()
}

/// The engine fails for most functions of an extreme time, so only some tables have those.
fn random_table(rng: &mut StdRng) -> RecordBatch {
    let small: Vec<i64> = (-9..=9).collect();
    let mut columns: Vec<(&str, ArrayRef)> = Vec::new();
    columns.push((
        "row",
        Arc::new(Int32Array::from_iter_values(0..ROWS as i32)),
    ));
    for (name, data_type, extreme) in [
        ("i8", DataType::Int8, [-128, 127]),
        ("u8", DataType::UInt8, [128, 255]),
        ("i32", DataType::Int32, [i32::MIN.into(), i32::MAX.into()]),
        ("i64", DataType::Int64, [i64::MIN, i64::MAX]),
    ] {
        let values = Int64Array::from(drawn(rng, &small, &extreme));
        columns.push((name, cast(&values, &data_type).unwrap()));
    }
    let unsigned = UInt64Array::from(drawn(rng, &[0, 1, 2, 5, 6], &[1 << 63, u64::MAX]));
    let usual = [-2.5, -0.0, 0.0, 0.1, 0.5, 1.0, 4.0, 5.5];
    let extreme = [f64::NAN, -f64::NAN, f64::INFINITY, f64::MIN, 1e-320];
    let doubles = Float64Array::from(drawn(rng, &usual, &extreme));
    let floats = drawn(
        rng,
        &[-0.0, 0.1, 2.5, 5.0],
        &[f32::NAN, -f32::NAN, f32::MAX],
    );
    let text = StringArray::from(drawn(rng, &["", "ab", "abc", "cab", "a%b", "é_"], &[]));
    columns.push(("u64", Arc::new(unsigned)));
    columns.push(("f64", Arc::new(doubles)));
    columns.push(("f32", Arc::new(Float32Array::from(floats))));
    columns.push(("txt", Arc::new(text)));

    // Around 1970, the new year and the leap day of 2024, a change of Oslo's clocks, and the summers of 1750 and 2150.
    let mut seconds = Vec::new();
    for moment in [
        0,
        1_704_067_200,
        1_709_251_200,
        1_729_990_800,
        -6_926_860_800,
        5_695_920_000,
    ] {
        seconds.extend([-86_400, -3_601, -1, 0, 1, 3_600, 81_000].map(|offset| moment + offset));
    }
    let has_extremes = rng.random_ratio(1, 3);
    let timestamp = |unit, zone: Option<&str>| DataType::Timestamp(unit, zone.map(Into::into));
    for (name, data_type, ticks_in_second) in [
        ("s", timestamp(TimeUnit::Second, None), 1),
        ("us", timestamp(TimeUnit::Microsecond, None), 1_000_000),
        ("ns", timestamp(TimeUnit::Nanosecond, None), 1_000_000_000),
        ("utc", timestamp(TimeUnit::Millisecond, Some("UTC")), 1_000),
        (
            "oslo",
            timestamp(TimeUnit::Microsecond, Some("Europe/Oslo")),
            1_000_000,
        ),
    ] {
        let ticks = |second: &i64| second * ticks_in_second - rng.random_range(0..2);
        let usual: Vec<i64> = seconds.iter().map(ticks).collect();
        let extreme: &[i64] = if has_extremes {
            &[i64::MIN / 2, i64::MAX / 2]
        } else {
            &[]
        };
        let values = Int64Array::from(drawn(rng, &usual, extreme));
        columns.push((name, cast(&values, &data_type).unwrap()));
    }
    let days = Int32Array::from(drawn(
        rng,
        &[-1, 0, 19_722, 19_723, 19_782, 19_783],
        &[60_000],
    ));
    columns.push(("day", cast(&days, &DataType::Date32).unwrap()));
    RecordBatch::try_from_iter(columns).unwrap()
}

fn pick(rng: &mut StdRng, choices: &[&'static str]) -> &'static str {
    choices.choose(rng).unwrap()
}

fn random_number(rng: &mut StdRng, depth: usize) -> String {
    if depth == 0 {
        return pick(rng, &NUMBERS).into();
    }
    let inner_depth = rng.random_range(0..depth);
    let inner = random_number(rng, inner_depth);
    let constant = pick(
        rng,
        &[
            "1",
            "2",
            "(-1)",
            "(-3)",
            "100",
            "0.1",
            "9223372036854775807",
            "2::TINYINT",
            "1::INT",
            "0.5::FLOAT",
            "3::BIGINT UNSIGNED",
        ],
    );
    let operator = pick(rng, &["+", "-", "*", "/", "+", "-", "%"]);
    match rng.random_range(0..10) {
        0 => format!("{}({inner})", pick(rng, &["abs", "floor", "ceil", "-"])),
        1 => {
            let to = pick(rng, &["TINYINT", "INT", "BIGINT", "INT UNSIGNED", "DOUBLE"]);
            format!("{}({inner} AS {to})", pick(rng, &["CAST", "TRY_CAST"]))
        }
        2 | 3 => format!("({constant} {operator} {inner})"),
        4 | 5 => {
            let fields = [
                "year", "quarter", "month", "week", "day", "doy", "dow", "hour", "minute", "second",
            ];
            format!("date_part('{}', {})", pick(rng, &fields), random_time(rng))
        }
        _ => format!("({inner} {operator} {constant})"),
    }
}

fn random_time(rng: &mut StdRng) -> String {
    let column = pick(rng, &TIMES);
    match rng.random_range(0..5) {
        0 => format!(
            "CAST({column} AS {})",
            pick(rng, &["DATE", "DATE", "TIMESTAMP"])
        ),
        1 => {
            let periods = [
                "year", "quarter", "month", "week", "day", "hour", "minute", "second",
            ];
            format!("date_trunc('{}', {column})", pick(rng, &periods))
        }
        2 => {
            let interval = pick(
                rng,
                &[
                    "1 day",
                    "1 month",
                    "1 year 1 day",
                    "1 hour",
                    "1 month -1 second",
                ],
            );
            format!(
                "({column} {} INTERVAL '{interval}')",
                pick(rng, &["+", "-"])
            )
        }
        _ => column.into(),
    }
}

fn random_test(rng: &mut StdRng) -> String {
    let comparison = pick(rng, &COMPARISONS);
    match rng.random_range(0..10) {
        0 => {
            let search = pick(rng, &["starts_with", "ends_with", "contains"]);
            format!("{search}(txt, '{}')", pick(rng, &["", "ab", "%", "_", "é"]))
        }
        1 => format!("{} IN (0, 1, 2, 5, 12, 2024)", random_number(rng, 2)),
        2..=4 => {
            let moment = pick(
                rng,
                &["1970-01-01", "2024-01-01", "2024-02-29", "2024-03-01"],
            );
            format!("{} {comparison} '{moment}'", random_time(rng))
        }
        _ => {
            let constant = pick(rng, &["0", "1", "5", "-2", "0.5", "23", "2024"]);
            format!("{} {comparison} {constant}", random_number(rng, 3))
        }
    }
}

#[tokio::test]
async fn random_computed_filters_agree_with_memory() {
    let mut answered = 0;
    let mut exact = 0;
    let mut hinted = 0;
    for seed in 0..6 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let twins = Twins::with_partitions(1);
        twins.add("t", &[random_table(rng)]).await;
        let parquet = twins.path("t.parquet");
        rows(&twins.memory, &format!("COPY t TO '{parquet}'"))
            .await
            .unwrap();
        for _ in 0..100 {
            let mut condition = random_test(rng);
            let is_one_test = rng.random_ratio(3, 4);
            if !is_one_test {
                let connective = pick(rng, &["AND", "OR", "AND NOT", "IS NULL OR"]);
                condition = format!("({condition}) {connective} ({})", random_test(rng));
            }
            let sql = format!("SELECT row FROM t WHERE {condition} ORDER BY row");
            let ours = rows(&twins.ours, &sql).await;
            let Ok(expected) = rows(&twins.memory, &sql).await else {
                // One test may drop the rows for which another fails.
                assert!(ours.is_err() || !is_one_test, "seed {seed}: {sql}");
                continue;
            };
            let Ok(ours) = ours else {
                // The engine's estimates can overflow at a column's least value, whichever format tells it that.
                let on_parquet = SessionContext::new();
                on_parquet
                    .register_parquet("t", &parquet, Default::default())
                    .await
                    .unwrap();
                assert!(
                    rows(&on_parquet, &sql).await.is_err(),
                    "seed {seed}: {sql}: {ours:?}"
                );
                continue;
            };
            assert_eq!(ours, expected, "seed {seed}: {sql}");
            let plan = twins.plan(&sql).await;
            answered += 1;
            exact += usize::from(plan.contains("filter="));
            hinted += usize::from(plan.contains("hint="));
        }
    }
    println!("of {answered} filters, {exact} are exact and {hinted} are hints");
    assert!(exact > answered / 5 && hinted > answered / 5);
}

#[tokio::test]
async fn monotonic_forms_skip_zones() {
    let twins = Twins::with_partitions(1);
    let columns = "value AS x, value::INT AS narrow, value * value % 1000003 AS payload,
        to_timestamp_seconds(value * 10000) AS ts,
        arrow_cast(value * 10000, 'Timestamp(s, \"Europe/Oslo\")') AS oslo,
        chr(97 + value / 20000) || 'b' || value AS s";
    let table = twins
        .table(&format!("SELECT {columns} FROM range(300000)"))
        .await;
    twins.add("t", &[table]).await;
    for condition in [
        "extract(year FROM ts) = 2024",
        "extract(year FROM oslo) IN (2024, 2025, 2026, 2027)",
        "ts::DATE = '2024-03-01'",
        "oslo::DATE = '2024-03-01'",
        "date_trunc('month', ts) = '2024-03-01'",
        "x + 1 > 299995",
        "narrow + 1 > 299995",
        "5 - x * 2 > 0",
        "starts_with(s, 'ab')",
    ] {
        let sql = format!("SELECT payload FROM t WHERE {condition}");
        assert!(!twins.agree(&sql).await.is_empty(), "{condition}");
        let plan = twins.physical_plan(&sql).await;
        collect(plan.clone(), twins.ours.task_ctx()).await.unwrap();
        let pruned = metric(&plan, "rows_pruned");
        assert!(pruned > 250_000, "{condition}: {pruned} rows");
    }
}
