//! The text of filters.

use vortex_array::{DType, ErrorKind, Field, Kind, PType, Result};
use vortex_expr::{Bounds, Expr, Literal, Predicate, Verdict, column, nested};

fn bound(text: &str) -> Result<Predicate> {
    let fields = [
        Field::new("a", DType::primitive(PType::I32, true)),
        Field::new("s", DType::new(Kind::Utf8, true)),
    ];
    Predicate::bind(&Expr::parse(text)?, &DType::structure(fields, false))
}

#[test]
fn text_means_what_is_built() {
    let [a, b, c] = ["a", "b", "c"].map(|name| move || column(name));
    let cases = [
        ("a OR b AND NOT c = 1", a().or(b().and(!c().eq(1)))),
        ("(a OR b) and not (c) == +1", a().or(b()).and(!c().eq(1))),
        (
            "a < b IS NULL OR c != -2",
            a().lt(b()).is_null().or(c().not_eq(-2)),
        ),
        (
            "a NOT BETWEEN 1 AND 2 AND b <= c",
            (!a().between(1, 2)).and(b().lt_eq(c())),
        ),
        (
            "a IS NOT DISTINCT FROM b OR c >= 1",
            (!a().is_distinct_from(b())).or(c().gt_eq(1)),
        ),
        (
            "a IS TRUE AND b IS NOT FALSE",
            (!a().is_distinct_from(true)).and(b().is_distinct_from(false)),
        ),
        (
            "a IS NOT UNKNOWN AND b NOT NULL",
            (!a().is_null()).and(!b().is_null()),
        ),
        ("a NOT IN (b, (c)) -- a comment", !a().is_in([b(), c()])),
        (
            "a NOT LIKE 'it''s%' OR b ILIKE '_'",
            (!a().like("it's%")).or(b().ilike("_")),
        ),
        ("a > -'inf'::DOUBLE PRECISION", a().gt(f64::NEG_INFINITY)),
        (
            "a = CAST(-1 AS BIGINT) OR a = X'00ff'",
            a().eq(-1).or(a().eq(vec![0_u8, 255])),
        ),
        (
            "a = CAST(DATE '2026-01-01' AS DATE)",
            a().eq(Literal::Moment("2026-01-01".into())),
        ),
        ("a.\"b c\".null = 1", nested(["a", "b c", "null"]).eq(1)),
        (
            "date > time AND cast = interval",
            column("date")
                .gt(column("time"))
                .and(column("cast").eq(column("interval"))),
        ),
    ];
    for (text, built) in cases {
        assert_eq!(
            format!("{:?}", Expr::parse(text).unwrap()),
            format!("{built:?}"),
            "{text}"
        );
    }
}

#[test]
fn other_sql_is_named() {
    for (text, cause) in [
        ("lower(s) = 'a'", "cannot have the function lower"),
        ("a IN (SELECT 1)", "cannot have a subquery"),
        ("a * 2 > 1", "cannot have the operator *"),
        ("-a > 1", "cannot have the operator -"),
        ("a = '1'::UUID", "cannot have a cast to UUID"),
        ("s LIKE s", "must be a string"),
        ("s LIKE 'a' ESCAPE 'ab'", "must be one character"),
        (
            "s > DATE '2026-01-01'",
            "cannot be compared with the date or time 2026-01-01",
        ),
        ("a = 1 a", "found: a at Line: 1, Column: 7"),
        ("a IN ()", "found: )"),
        ("", "found: EOF"),
    ] {
        let message = bound(text).unwrap_err().to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
}

#[test]
fn literals_compare_by_their_exact_values() {
    for text in [
        "9007199254740993 > 9007199254740992",
        "'9007199254740992' < 9007199254740993",
        "0.10000000000000000001 > 0.1 AND -0.10000000000000000001 < -0.1",
        "1.50 = 1.5 AND 2 > 1.5 AND -2 < -1.5 AND 1e2 = 100",
        "DATE '2026-01-01' = TIMESTAMP '2026-01-01 00:00:00'",
        "TIMESTAMP '2026-01-01T10:00:00+02:00' < '2026-01-01 09:00'",
        "'2026-01-01' < '2026-01-01 00:00:00' AND '10' < '9'",
        "TIME '9:00' < TIME '10:00'",
    ] {
        let verdict = |text: &str| bound(text).unwrap().verdict(&mut |_| Bounds::default());
        assert_eq!(
            [verdict(text), verdict(&format!("NOT ({text})"))],
            [Verdict::AllRows, Verdict::NoRows],
            "{text}"
        );
    }
}

/// Such text makes a parser of all SQL backtrack, or overflow its stack.
#[test]
fn malformed_text_is_read_once() {
    let long = format!("{}'{}' &", " ".repeat(200_000), "x".repeat(200_000));
    for start in [
        "a.",
        "CAST(",
        "NOT(",
        "POSITION(",
        "a IN (",
        "(SELECT ",
        "a[",
        "DATE(",
    ] {
        assert_eq!(
            bound(&(start.repeat(50) + &long)).unwrap_err().kind(),
            ErrorKind::Invalid,
            "{start}"
        );
    }
    for start in ["a::", "CAST(a AS ", "", "a IN (WITH t("] {
        assert_eq!(
            bound(&(start.to_owned() + &"TABLE(a ".repeat(20_000)))
                .unwrap_err()
                .kind(),
            ErrorKind::Invalid
        );
    }
}

#[test]
fn conditions_used_as_values_grow_within_bounds() {
    let list = (0..5_000)
        .map(|it| it.to_string())
        .collect::<Vec<_>>()
        .join(",");
    for inner in [
        format!("a IN ({list})"),
        format!("s = '{list}'"),
        format!("s LIKE '%a%{list}%'"),
    ] {
        assert!(bound(&format!("({inner}) IS TRUE IS NOT NULL")).is_ok());
        for outer in [
            " IS NULL".repeat(30),
            " <= TRUE".repeat(30),
            format!(" IN ({}TRUE)", "TRUE,".repeat(5_000)),
        ] {
            assert_eq!(
                bound(&format!("({inner}){outer}")).unwrap_err().kind(),
                ErrorKind::Limit
            );
        }
    }
}
