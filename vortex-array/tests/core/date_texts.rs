//! Text columns that are known to hold dates, as partitions do.

use arrow_array::StringArray;
use vortex_array::expr::{Expr, Literal, Predicate, column};
use vortex_array::{Array, Context, DType, ErrorKind, Field, Result};

const DAYS: [Option<&str>; 6] = [
    Some("0000-01-01"),
    Some("1969-12-31"),
    Some("2024-02-29"),
    Some("2024-03-01"),
    Some("9999-12-31"),
    None,
];

/// The columns `day` and `text` both hold [`DAYS`], but only the first is known to.
fn passing(condition: &Expr) -> Result<Vec<usize>> {
    let cx = &mut Context::default();
    let days = Array::from_arrow(&StringArray::from(DAYS.to_vec()), cx)?;
    let fields = ["day", "text"].map(|name| Field::new(name, days.dtype().clone()));
    let predicate = Predicate::bind_with(condition, &DType::structure(fields, false), &[0])?;
    let passing = predicate.evaluate(DAYS.len(), &mut |_| Ok(days.clone()), cx)?;
    Ok(passing.set_indices().collect())
}

#[test]
fn they_compare_with_dates_and_stay_text_beside_text() {
    let cases: &[(&str, &[usize])] = &[
        ("day = DATE '2024-03-01'", &[3]),
        ("day <> DATE '2024-3-1'", &[0, 1, 2, 4]),
        ("DATE '2024-03-01' > day", &[0, 1, 2]),
        ("day = TIMESTAMP '2024-03-01 00:00:00'", &[3]),
        ("day = TIMESTAMP '2024-03-01 00:00:01'", &[]),
        ("day >= TIMESTAMP '2024-02-29 12:00'", &[3, 4]),
        ("day <= TIMESTAMP '1969-12-31 12:00'", &[0, 1]),
        ("day BETWEEN DATE '0000-01-01' AND '2024-03'", &[0, 1, 2]),
        ("day IN (DATE '9999-12-31', '2024-02-29')", &[2, 4]),
        ("day NOT IN (DATE '9999-12-31', NULL)", &[]),
        ("day > DATE '9999-12-31' OR day < DATE '0000-01-01'", &[]),
        (
            "day >= DATE '+10000-01-01' OR day <= DATE '-0001-12-31'",
            &[],
        ),
        ("CAST(day AS DATE) = '2024-3-1'", &[3]),
        ("CAST(day AS DATE) = day AND day LIKE '2024%'", &[2, 3]),
        ("CAST(day AS DATE) IS NULL", &[5]),
        ("day = '2024-3-1' OR day = '2024-03-01 00:00:00'", &[]),
    ];
    for (text, rows) in cases {
        let found = passing(&Expr::parse(text).unwrap()).unwrap();
        assert_eq!(found, *rows, "{text}");
    }
    for (nanoseconds, earlier_days) in [(i128::MIN, 0), (0, 2), (i128::MAX, 5)] {
        let found = passing(&column("day").lt(Literal::Nanoseconds(nanoseconds)));
        assert_eq!(found.unwrap(), Vec::from_iter(0..earlier_days));
    }
}

#[test]
fn other_text_is_no_date() {
    for text in [
        "text = DATE '2024-03-01'",
        "CAST(text AS DATE) = '2024-03-01'",
        "CAST(day AS DATE) = text",
        "CAST(day AS DATE) = 'soon'",
        "day = TIME '12:00'",
        "day = INTERVAL 1 DAY",
    ] {
        let error = passing(&Expr::parse(text).unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid, "{text}");
    }
}
