//! The cases in which filters on columnar files keep going wrong.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::*;
use arrow_cast::cast;
use arrow_schema::{DataType, Field};
use arrow_select::take::take;
use vortex_file::array::Value;
use vortex_file::expr::Floats;
use vortex_file::{ErrorKind, Expr, File, Metrics, WriteOptions, column};
use vortex_testkit::{batch, file_bytes};

use crate::{array, counting, file_of};

fn passing(file: &File, condition: &Expr) -> Vec<i64> {
    let found = file
        .scan()
        .columns(["row"])
        .filter(condition.clone())
        .into_batch()
        .unwrap();
    found
        .column(0)
        .as_primitive::<Int64Type>()
        .values()
        .to_vec()
}

/// Checks the rows as they are, late in a long table, in runs and shuffled, which makes for different encodings.
#[track_caller]
fn check_all(columns: &[(&str, ArrayRef)], cases: &[(Expr, &[u64])]) {
    let len = columns[0].1.len() as u64;
    let is_long = columns[0].1.get_array_memory_size() > 5000;
    let arrangements: [(u64, &dyn Fn(u64) -> u64); 4] = [
        (len, &|row| row),
        (30_000, &|row| row.saturating_sub(30_000 - len)),
        (8192 * 3, &|row| row / 8192 % len),
        (3000, &|row| row * row / 7 % len),
    ];
    for (index, (rows, source)) in
        arrangements
            .into_iter()
            .enumerate()
            .take(if is_long { 2 } else { 4 })
    {
        let sources: UInt64Array = (0..rows).map(source).collect();
        let table = batch(
            columns
                .iter()
                .map(|(name, values)| (*name, take(values, &sources, None).unwrap()))
                .chain([("row", counting(rows as usize))]),
        );
        let file =
            File::from_bytes(file_bytes(&[table], WriteOptions::compact(index == 3))).unwrap();
        for (condition, expected) in cases {
            let expected: Vec<_> = (0..rows)
                .filter(|&row| expected.contains(&source(row)))
                .map(|row| row as i64)
                .collect();
            assert!(
                passing(&file, condition) == expected,
                "{condition:?} on {rows} rows"
            );
            assert_eq!(
                file.scan().filter(condition.clone()).count().unwrap(),
                expected.len()
            );
        }
    }
}

/// The column is `x`.
#[track_caller]
fn check(values: impl Array + 'static, cases: &[(&str, &[u64])]) {
    check_all(
        &[("x", array(values))],
        &cases
            .iter()
            .map(|&(sql, rows)| (Expr::parse(sql).unwrap(), rows))
            .collect::<Vec<_>>(),
    );
}

fn typed(values: Vec<i64>, data_type: &str) -> ArrayRef {
    cast(&Int64Array::from(values), &data_type.parse().unwrap()).unwrap()
}

#[test]
fn nan_and_the_zeros_stand_where_the_caller_puts_them() {
    check(
        Float64Array::from(vec![1.0, 2.0, f64::NAN]),
        &[
            ("x > 100", &[2]),
            ("NOT x < 100", &[2]),
            ("x < 'NaN'::double", &[0, 1]),
        ],
    );
    check(
        Float64Array::from(vec![Some(1.0), Some(f64::NAN), None, Some(-f64::NAN)]),
        &[("x = 'NaN'::double", &[1, 3])],
    );
    check(
        Float64Array::from(vec![-0.0, 5.0]),
        &[("x >= 0.0", &[0, 1]), ("x IN (0, 7)", &[0]), ("x < 0", &[])],
    );
    check(
        Float32Array::from(vec![0.1, 0.2]),
        &[("x = 0.1", &[0]), ("x = 1e-1", &[]), ("x < 1e300", &[0, 1])],
    );
    let above = |floats| column("x").gt(100).with_floats(floats);
    let cases: [(_, &[_]); _] = [
        (above(Floats::Sql), &[1, 2]),
        (above(Floats::Total), &[1]),
        (above(Floats::Ieee), &[]),
        (!above(Floats::Ieee), &[0, 1, 2]),
    ];
    check_all(
        &[(
            "x",
            array(Float64Array::from(vec![1.0, f64::NAN, -f64::NAN])),
        )],
        &cases,
    );
}

#[test]
fn nulls_follow_three_valued_logic() {
    check(
        Int32Array::from(vec![Some(5), None, Some(5)]),
        &[
            ("x = 5", &[0, 2]),
            ("x IS NULL", &[1]),
            ("x IS NOT NULL", &[0, 2]),
        ],
    );
    let cases: [(_, &[_]); _] = [
        ("(x > 0) IS NULL", &[0]),
        ("NOT (x > 0)", &[]),
        ("x IS DISTINCT FROM 1", &[0]),
        ("x NOT IN (2, NULL)", &[]),
        ("x IS DISTINCT FROM 1 OR x = 1", &[0, 1]),
    ];
    check(Int32Array::from(vec![None, Some(1)]), &cases);
    let columns = [
        ("a", array(Int32Array::from(vec![Some(1), None, None]))),
        ("b", array(Int32Array::from(vec![None, Some(2), Some(3)]))),
    ];
    check_all(
        &columns,
        &[(Expr::parse("a = 1 OR b = 2").unwrap(), &[0, 1])],
    );
}

#[test]
fn a_field_is_null_where_its_struct_is() {
    let field = array(Int32Array::from(vec![Some(1), Some(99), None]));
    let structs = StructArray::new(
        vec![Field::new("a", DataType::Int32, true)].into(),
        vec![field],
        Some(vec![true, false, true].into()),
    );
    let projected = file_of(&batch([("x", array(structs.clone()))]))
        .scan()
        .columns(["x.a"])
        .into_batch()
        .unwrap();
    assert_eq!(
        projected,
        batch([("x.a", array(Int32Array::from(vec![Some(1), None, None])))])
    );
    check(
        structs,
        &[
            ("x.a = 99", &[]),
            ("x.a IS NULL", &[1, 2]),
            ("x IS NULL", &[1]),
        ],
    );
}

#[test]
fn shortened_bounds_lose_no_row_and_pose_as_no_value() {
    let long = ["1", "2"].map(|last| "k".repeat(300) + last);
    check(
        StringArray::from_iter_values(&long),
        &[(&format!("x = '{}'", long[1]), &[1])],
    );
    let statistics = file_of(&batch([("x", array(StringArray::from_iter_values(&long)))]))
        .statistics()[0]
        .clone();
    assert!(!statistics.min_is_exact && !statistics.max_is_exact);
    check(
        StringArray::from(vec!["a".into(), "c".into(), "z".repeat(10_000)]),
        &[("x > 'd'", &[2])],
    );
    check(
        BinaryArray::from_iter_values([&[1][..], &[0xFF; 100]]),
        &[("x > X'F0'", &[1])],
    );
    for padding in 0..4 {
        let value = "x".repeat(padding) + &"€".repeat(40);
        check(
            StringArray::from(vec!["a", &value]),
            &[(&format!("x = '{value}'"), &[1])],
        );
        let bounds = file_of(&batch([("x", array(StringArray::from(vec![value])))])).statistics()
            [0]
        .bounds
        .clone();
        assert!(
            [bounds.min, bounds.max]
                .iter()
                .all(|it| matches!(it, Some(Value::Bytes(bytes)) if str::from_utf8(bytes).is_ok()))
        );
    }
}

#[test]
fn strings_compare_as_bytes_and_match_by_characters() {
    check(StringArray::from(vec!["Z", "a", "é"]), &[("x > 'z'", &[2])]);
    check(
        StringArray::from(vec!["50%", "50x", "50%!"]),
        &[
            (r"x LIKE '50\%' ESCAPE '\'", &[0]),
            (r"x LIKE '50\%'", &[]),
            ("x LIKE '50%'", &[0, 1, 2]),
            ("x LIKE '50#%_' ESCAPE '#'", &[2]),
        ],
    );
    check(
        StringArray::from(vec!["É\nx", "Éx"]),
        &[
            ("x LIKE 'É_x'", &[0]),
            ("x LIKE '_x'", &[1]),
            ("x ILIKE 'éX'", &[1]),
        ],
    );
    check(
        StringArray::from(vec![Some("ab1"), Some("ac"), None]),
        &[
            ("x NOT LIKE 'ab%'", &[1]),
            ("x ILIKE 'AB%'", &[0]),
            ("x LIKE 'ac%c'", &[]),
        ],
    );
}

#[test]
fn a_pattern_does_not_match_across_rows() {
    check(
        StringArray::from(vec!["xa", "bc", "", "abcabc", "ab", "cab", "zabc"]),
        &[
            ("x LIKE '%abc%'", &[3, 6]),
            ("x NOT LIKE '%abc%'", &[0, 1, 2, 4, 5]),
            ("x LIKE '%c%ab%'", &[3, 5]),
        ],
    );
}

#[test]
fn a_column_that_a_filter_has_decoded_gives_the_right_rows() {
    let table = crate::line_items(40_000).project(&[0, 1, 4]).unwrap();
    let file = File::from_bytes(file_bytes(
        std::slice::from_ref(&table),
        WriteOptions::compact(true),
    ))
    .unwrap();
    assert!(file.segments(0).unwrap()[0].cascade.starts_with("pco"));
    let numbers = |index: usize| table.column(index).as_primitive::<Int64Type>().values();
    let passes = |&row: &usize| (3000..7000).contains(&numbers(0)[row]) && numbers(2)[row] == 3;
    let condition = Expr::parse("key >= 3000 AND key < 7000 AND n1 = 3").unwrap();
    for rows in [
        (0..40_000).collect::<Vec<_>>(),
        (13_001..29_000).rev().collect(),
    ] {
        let expected: UInt64Array = rows
            .iter()
            .copied()
            .filter(passes)
            .map(|row| row as u64)
            .collect();
        let found = file
            .scan()
            .take(&rows)
            .filter(condition.clone())
            .into_batch()
            .unwrap();
        assert_eq!(
            found,
            arrow_select::take::take_record_batch(&table, &expected).unwrap()
        );
    }
}

#[test]
fn a_literal_compares_by_its_exact_value() {
    check(
        Int8Array::from(vec![1, 2, 127]),
        &[
            ("x < 1000", &[0, 1, 2]),
            ("x > 1.5", &[1, 2]),
            ("x = 1.5", &[]),
            ("-1.5 < x", &[0, 1, 2]),
        ],
    );
    check(
        UInt64Array::from(vec![1, (1 << 63) + 5]),
        &[
            ("x > 10", &[1]),
            ("x > -1", &[0, 1]),
            ("x = 9223372036854775813", &[1]),
        ],
    );
    let decimals = |values, precision, scale| {
        Decimal128Array::from(values)
            .with_precision_and_scale(precision, scale)
            .unwrap()
    };
    check(
        decimals(vec![125, 126], 4, 2),
        &[
            ("x > 1.255", &[1]),
            ("x = 1.255", &[]),
            ("x = 1.250", &[0]),
            ("x < 1e99", &[0, 1]),
        ],
    );
    check(
        decimals(vec![10i128.pow(38) - 1; 2], 38, 0),
        &[(&format!("x = {}", "9".repeat(38)), &[0, 1])],
    );
}

#[test]
fn times_compare_across_units_and_zones() {
    let half = "TIMESTAMP '1970-01-01 00:00:00.5'";
    check(
        typed(vec![0, 1], "Timestamp(s, \"UTC\")"),
        &[
            (&format!("x > {half}"), &[1]),
            (&format!("x = {half}"), &[]),
        ],
    );
    check(
        Date32Array::from(vec![18_748, 18_749]),
        &[
            ("CAST(x AS TIMESTAMP) >= '2021-05-01 08:00'", &[1]),
            ("x = DATE '2021-05-01'", &[0]),
        ],
    );
    check(
        typed(vec![-1, 0], "Timestamp(ms)"),
        &[("CAST(x AS DATE) = '1969-12-31'", &[0])],
    );
    let zoned = TimestampMicrosecondArray::from(vec![0, 1]).with_timezone("+05:30");
    check(
        zoned,
        &[
            ("x = '1970-01-01 05:30+05:30'", &[0]),
            ("x = '1970-01-01 05:30:00'", &[0]),
        ],
    );
}

#[test]
fn columns_compare_with_each_other() {
    let columns = [
        ("i", typed(vec![1, 2, 3], "Int8")),
        ("d", typed(vec![2, 2, 2], "Decimal128(5, 2)")),
        ("f", typed(vec![3, 2, 1], "Float32")),
    ];
    check_all(
        &columns,
        &[
            (Expr::parse("i < d").unwrap(), &[0]),
            (Expr::parse("d >= f").unwrap(), &[1, 2]),
        ],
    );
}

#[test]
fn huge_filters_give_an_answer_or_an_error_on_a_small_stack() {
    let work = || {
        let file = file_of(&batch([
            ("v", typed(vec![5, -1], "Int32")),
            ("s", typed(vec![49_999, -1], "Utf8")),
        ]));
        let count = |condition: vortex_file::Result<Expr>| {
            condition
                .and_then(|it| file.scan().filter(it).count())
                .map_err(|it| it.kind())
        };
        let joined =
            |term: fn(i32) -> String, by| (0..20_000).map(term).collect::<Vec<_>>().join(by);
        assert_eq!(
            count(Expr::parse(&joined(|it| format!("v = {it}"), " OR "))),
            Ok(1)
        );
        assert_eq!(
            count(Expr::parse(&joined(|it| format!("v <> {it}"), " AND "))),
            Ok(1)
        );
        assert_eq!(
            count(Ok(
                (1..20_000).fold(column("v").eq(0), |all, it| all.or(column("v").eq(it)))
            )),
            Ok(1)
        );
        assert_eq!(
            count(Ok(column("s").is_in((0..50_000).map(|it| it.to_string())))),
            Ok(1)
        );
        assert_eq!(
            count(Ok((0..20_000).fold(column("v").eq(0), |inner, _| !inner))),
            Err(ErrorKind::Limit)
        );
        for text in [
            "NOT ".repeat(20_000) + "v = 1",
            "(".repeat(20_000),
            joined(|_| "v".into(), "+"),
            joined(|_| "v".into(), " OR ") + " OR",
        ] {
            assert!(count(Expr::parse(&text)).is_err());
        }
    };
    std::thread::Builder::new()
        .stack_size(1 << 20)
        .spawn(work)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn mistakes_are_named() {
    let file = file_of(&batch([
        ("delay", counting(1)),
        ("origin", typed(vec![1], "Utf8")),
    ]));
    let message = |sql| {
        Expr::parse(sql)
            .and_then(|it| file.scan().filter(it).count())
            .unwrap_err()
            .to_string()
    };
    assert!(
        message("dealy > 1").ends_with("there is no column \"dealy\"; the nearest is \"delay\"")
    );
    assert!(
        message("origin > 1")
            .ends_with("column \"origin\" is utf8?, and cannot be compared with 1")
    );
    assert_eq!(
        message("delay & delay > 0"),
        "at line 1, column 7, in `&`: an expression cannot have the operator &"
    );
}

#[test]
fn counts_limits_and_pruning_spare_reads() {
    let (file, rows) = (
        file_of(&crate::line_items(300_000).project(&[0, 12]).unwrap()),
        300_000,
    );
    let read = |scan: vortex_file::Scan, count: bool| {
        let (metrics, scan) = (Arc::new(Metrics::default()), scan);
        let scan = scan.metrics(metrics.clone());
        (
            if count {
                scan.count().unwrap()
            } else {
                scan.into_batch().unwrap().num_rows()
            },
            metrics.bytes_read.load(Relaxed),
        )
    };
    assert_eq!(read(file.scan(), true), (rows, 0));
    assert_eq!(read(file.scan().filter(column("key").lt(0)), false), (0, 0));
    let (_, all) = read(file.scan(), false);
    let keys = file.scan().columns(["key"]).into_batch().unwrap();
    let keys =
        arrow_array::cast::as_primitive_array::<arrow_array::types::Int64Type>(keys.column(0));
    let in_range = keys
        .values()
        .iter()
        .filter(|key| (50_000..=50_100).contains(*key));
    for (scan, expected) in [
        (file.scan().filter(column("n9").gt(5)).limit(7), 7),
        (
            file.scan().filter(column("key").between(50_000, 50_100)),
            in_range.count(),
        ),
    ] {
        let (found, bytes) = read(scan, false);
        assert_eq!(found, expected);
        assert!(bytes < all / 2, "{bytes} of {all} bytes");
    }
}
