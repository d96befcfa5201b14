//! Dates and timestamps beside zones and offsets. The answers are DuckDB's, with its `TimeZone` set to the column's.

use arrow_array::{Int32Array, StringArray};
use arrow_cast::cast;
use vortex_array::{Array, Context, DType, Field, Result};
use vortex_expr::{Expr, Predicate};

/// Whether `condition` holds in a row where each column of times has been read from `moment`.
fn holds(moment: &str, condition: &str) -> Result<bool> {
    let cx = &mut Context::default();
    let mut fields = Vec::new();
    let mut columns = Vec::new();
    for (name, data_type) in [
        ("oslo", "Timestamp(µs, \"Europe/Oslo\")"),
        ("utc", "Timestamp(µs, \"UTC\")"),
        ("naive", "Timestamp(µs)"),
        ("nanos", "Timestamp(ns)"),
        ("d", "Date32"),
    ] {
        let values = cast(&StringArray::from(vec![moment]), &data_type.parse()?)?;
        let column = Array::from_arrow(&values, cx)?;
        fields.push(Field::new(name, column.dtype().clone()));
        columns.push(column);
    }
    let one = Array::from_arrow(&Int32Array::from(vec![1]), cx)?;
    fields.push(Field::new("one", one.dtype().clone()));
    columns.push(one);

    let predicate = Predicate::bind(&Expr::parse(condition)?, &DType::structure(fields, false))?;
    let passing = predicate.evaluate(1, &mut |path| Ok(columns[path[0]].clone()), cx)?;
    Ok(passing.value(0))
}

fn assert_all(moment: &str, conditions: &[&str]) {
    for condition in conditions {
        assert!(holds(moment, condition).unwrap(), "{condition}");
        assert!(
            !holds(moment, &format!("NOT ({condition})")).unwrap(),
            "{condition}"
        );
    }
}

#[test]
fn what_has_no_zone_is_read_in_the_one_beside_it() {
    assert_all(
        "2024-03-01 00:30:00",
        &[
            "oslo >= oslo::DATE AND oslo::DATE = date_trunc('day', oslo)",
            "oslo - oslo::DATE = INTERVAL 30 MINUTE AND oslo - d = INTERVAL 30 MINUTE",
            "oslo::TIMESTAMP = oslo AND naive = oslo AND oslo = nanos AND oslo > d",
            "oslo < utc AND oslo = utc::TIMESTAMP AND oslo > utc::DATE AND oslo > naive::DATE",
            "oslo >= CASE WHEN one > 0 THEN DATE '2024-03-01' END",
            "hour(CASE WHEN one = 0 THEN oslo ELSE d END) = 0",
            "oslo IN (d, naive) AND oslo BETWEEN d AND naive AND nullif(oslo, naive) IS NULL",
            "list_contains([naive], oslo) AND greatest(d, oslo) = oslo",
        ],
    );
}

#[test]
fn computed_days_keep_the_time_on_the_clock() {
    // The clocks go forward half an hour later.
    let moment = "2024-03-31 01:30:00";
    assert_all(
        moment,
        &[
            "oslo + INTERVAL (one) DAY = '2024-04-01 01:30'",
            "INTERVAL 1 WEEK * one + oslo = '2024-04-07 01:30'",
            "oslo - INTERVAL (-one) DAY = '2024-04-01 01:30'",
            "oslo + if(one = 1, INTERVAL 1 DAY, INTERVAL 2 DAY) = '2024-04-01 01:30'",
            "oslo + (INTERVAL 1 DAY + INTERVAL 0 HOUR) = '2024-04-01 01:30'",
            "oslo + INTERVAL (24 * one) HOUR = '2024-04-01 02:30'",
            "utc + one * INTERVAL '1 day 1 hour' = '2024-04-01 02:30'",
        ],
    );
    let mixed = holds(moment, "oslo + one * INTERVAL '1 day 1 hour' IS NULL");
    assert!(mixed.unwrap_err().to_string().contains("cannot mix days"));
}

#[test]
fn a_cast_of_text_to_a_type_without_a_zone_ignores_the_offset() {
    assert_all(
        "2024-03-01 12:00:00",
        &[
            "naive = TIMESTAMP '2024-03-01 12:00:00+02:00' AND oslo = TIMESTAMP '2024-03-01 12:00:00Z'",
            "d = '2024-03-01 23:00:00-05:00'::DATE",
            "oslo = TIMESTAMPTZ '2024-03-01 13:00:00+02:00' AND oslo = '2024-03-01 13:00:00+02:00'",
            "naive = '2024/3/1 12:00' AND d < '+10000-01-01'",
        ],
    );
}

#[test]
fn nanoseconds_are_rounded_by_a_cast_in_a_filter() {
    assert_all(
        "2024-03-01 23:59:59.9999996",
        &[
            "nanos::TIMESTAMP::DATE = '2024-03-02'",
            "nanos::DATE = '2024-03-01' AND nanos::DATE::TIMESTAMP = '2024-03-01'",
        ],
    );
}
