//! The text of expressions.

use vortex_array::{DType, ErrorKind, Field, Kind, PType, Result};
use vortex_expr::{Bounds, Expr, Literal, Predicate, Verdict, call, case, column, nested};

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
            r"a NOT LIKE 'it''s%' ESCAPE '\' OR b ILIKE '_' ESCAPE '\'",
            (!a().like("it's%")).or(b().ilike("_")),
        ),
        (
            "a > -'inf'::DOUBLE PRECISION",
            a().gt(-Expr::from("inf").cast(PType::F64)),
        ),
        (
            "a = TRY_CAST(-1 AS BIGINT) OR a = X'00ff'",
            a().eq(Expr::from(-1).try_cast(PType::I64))
                .or(a().eq(vec![0_u8, 255])),
        ),
        (
            "a-1*-b%2 < -c[1].d",
            (a() - Expr::from(1) * -b() % 2).lt(-call("[]", [c(), 1.into()]).field("d")),
        ),
        (
            "a || b // 2 IN (c)",
            call("||", [a(), call("//", [b(), 2.into()])]).is_in([c()]),
        ),
        (
            "CASE a WHEN 1 THEN b END",
            case([(a().eq(1), b())], Literal::Null),
        ),
        (
            "trim(a FROM b) = substring(c FOR 2)",
            call("trim", [b(), a()]).eq(call("substring", [c(), 1.into(), 2.into()])),
        ),
        (
            "date - 1 > interval - 1 OR case = end",
            (column("date") - 1)
                .gt(column("interval") - 1)
                .or(column("case").eq(column("end"))),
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
fn mistakes_are_named_and_placed() {
    for (text, cause) in [
        (
            "a > 1 AND\n  lowr(s) = 'é'",
            "at line 2, column 3, in `lowr(s)`: there is no function \"lowr\"; the nearest is \"lower\"",
        ),
        (
            "s = 'é' OR abs(aa) > 1",
            "at line 1, column 16, in `aa`: there is no column \"aa\"; the nearest is \"a\"",
        ),
        (
            "a > 1 OR year(a) > 1",
            "column 10, in `year(a)`: year does not take i32",
        ),
        (
            "a > 1 OR upper(s) > 1",
            "column 10, in `upper(s) > 1`: `upper(s)` is utf8?, and cannot be compared with 1",
        ),
        (
            "a::intger = 1",
            "cast to intger; the nearest is \"INTEGER\"",
        ),
        (
            "date_trunc('mnth', DATE '2026-01-01') IS NULL",
            "a time; the nearest is \"month\"",
        ),
        (
            "NULL::INT[60000][60000] IS NULL",
            "has more than 100000 elements",
        ),
        ("a + 1", "`a + 1` is i32?, and no condition"),
        ("coalesce()", "coalesce cannot take 0 arguments"),
        (
            "a IN (SELECT 1)",
            "column 7, in `SELECT`: an expression cannot have a subquery",
        ),
        ("a ^ 2 > 1", "cannot have the operator ^"),
        (
            "a = '1'::GEOMETRY",
            "column 10, in `GEOMETRY`: nothing can be cast to GEOMETRY",
        ),
        ("s LIKE s", "must be a string"),
        ("s LIKE 'a' ESCAPE 'ab'", "must be one character"),
        (
            "s > DATE '2026-01-01'",
            "cannot be compared with the date or time 2026-01-01",
        ),
        (
            "a = 1 a",
            "at line 1, column 7, in `a`: expected an operator",
        ),
        (
            "s = 'it",
            "at line 1, column 5, in `'it`: Unterminated string",
        ),
        (
            "CASE WHEN a > 1 THEN true",
            "column 26: expected END, but the text ends",
        ),
        ("a IN ()", "in `)`: expected a value"),
        (
            "",
            "at line 1, column 1: expected a value, but the text ends",
        ),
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
        "TIMESTAMPTZ '2026-01-01T10:00:00+02:00' < '2026-01-01 09:00'",
        r"'a\b' LIKE 'a\b' AND 'C:\tmp\x' LIKE 'C:\tmp\%' AND 'a%' NOT ILIKE 'a\%'",
        r"'a%' LIKE 'a\%' ESCAPE '\' AND '\xff'::BLOB = X'ff'",
        "([1, 2, 3]::DECIMAL(10, 2)[3])[2] = 2 AND NULL::INT[2][][3][][4] IS NULL",
        "'2026-01-01' < '2026-01-01 00:00:00' AND '10' < '9'",
        "TIME '9:00' < TIME '10:00'",
        "1 + 2 * 3 = 7 AND upper('a') || 'b' = 'Ab' AND 0.0::DOUBLE / 0 > 1",
        "DATE '2026-01-31' + INTERVAL 1 MONTH = '2026-02-28'",
        "CASE WHEN 1 < 2 THEN true ELSE 'x'::INT > 0 END",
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

#[test]
fn distant_names_are_not_suggested() {
    for text in ["sum(a) > 1", "random() > 1", "current_date > 1"] {
        let message = bound(text).unwrap_err().to_string();
        assert!(
            message.contains("there is no") && !message.contains("nearest"),
            "{message}"
        );
    }
}

#[test]
fn mistakes_are_placed_far_into_a_text() {
    let line = "s = 'é' OR ".repeat(100);
    let message = bound(&format!("{line}\n{line}\n{line}aa"))
        .unwrap_err()
        .to_string();
    assert!(
        message.starts_with("at line 3, column 1101, in `aa`"),
        "{message}"
    );
}
