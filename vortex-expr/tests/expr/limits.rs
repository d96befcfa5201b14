//! Filters at their limits of depth and size.

use vortex_array::compute::Aggregate;
use vortex_array::serde::MAX_ROWS;
use vortex_array::{Array, Context, DType, ErrorKind, Field, Kind, PType, Result, Value};
use vortex_expr::{Bounds, Expr, Floats, Keys, Literal, MAX_DEPTH, Predicate, column};

fn row() -> DType {
    let fields = [
        Field::new("a", PType::I32.into()),
        Field::new("b", PType::I32.into()),
        Field::new("s", DType::new(Kind::Utf8, true)),
    ];
    DType::structure(fields, false)
}

/// Which of the values 0, 1 and 2 pass, in every column.
fn passing(condition: Result<Expr>) -> std::result::Result<Vec<usize>, ErrorKind> {
    let run = || -> Result<_> {
        let predicate = Predicate::bind(&condition?.clone(), &row())?;
        predicate.verdict(&mut |_| Bounds::default());
        predicate.columns();
        let values = Array::from_values(vec![0, 1, 2]);
        let passing =
            predicate.evaluate(3, &mut |_| Ok(values.clone()), &mut Context::default())?;
        Ok(passing.set_indices().collect())
    };
    run().map_err(|error| error.kind())
}

/// Each of these leaves the answer of its inner condition alone, at an even number of levels.
const WRAPPERS: [fn(usize, &str) -> String; 5] = [
    |_, inner| format!("({inner})"),
    |_, inner| format!("NOT {inner}"),
    |_, inner| format!("NOT ({inner})"),
    |level, inner| match level % 2 {
        0 => format!("(a < b OR {inner})"),
        _ => format!("(a = b AND {inner})"),
    },
    |level, inner| match level % 2 {
        0 => format!("({inner}) AND b IS NOT NULL"),
        _ => format!("({inner}) OR b BETWEEN 5 AND 6"),
    },
];

#[test]
fn a_filter_may_be_just_as_deep_as_is_stated() {
    let check = || {
        for (depth, expected) in [
            (MAX_DEPTH, Ok(vec![1])),
            (MAX_DEPTH + 1, Err(ErrorKind::Limit)),
        ] {
            for innermost in ["a = 1", "a NOT IN (0, 2)", "a BETWEEN CAST(1 AS INT) AND 1"] {
                for wrap in WRAPPERS {
                    let text = (0..depth)
                        .fold(innermost.into(), |inner: String, level| wrap(level, &inner));
                    assert_eq!(passing(Expr::parse(&text)), expected, "{text}");
                }
            }
            let built = (0..depth).fold(column("a").eq(1), |inner, level| {
                let inner = inner.with_floats(Floats::Ieee);
                match level % 2 {
                    0 => column("a").lt(column("b")).or(inner),
                    _ => column("a").eq(column("b")).and(inner),
                }
            });
            assert_eq!(passing(Ok(built)), expected);
        }
    };
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    thread.spawn(check).unwrap().join().unwrap();
}

#[test]
fn computations_may_be_just_as_deep() {
    let check = || {
        let wrappers: [fn(&str) -> String; 3] = [
            |inner| format!("abs({inner})"),
            |inner| format!("{inner} + 0"),
            |inner| format!("coalesce({inner}, 0)"),
        ];
        for (depth, expected) in [
            (MAX_DEPTH, Ok(vec![1])),
            (MAX_DEPTH + 1, Err(ErrorKind::Limit)),
        ] {
            for wrap in wrappers {
                let value = (0..depth).fold("a".into(), |inner: String, _| wrap(&inner));
                assert_eq!(
                    passing(Expr::parse(&format!("{value} = 1"))),
                    expected,
                    "{value}"
                );
            }
        }
    };
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    thread.spawn(check).unwrap().join().unwrap();
}

/// Each of these uses its inner value twice.
#[test]
fn computations_that_double_at_each_level_are_refused() {
    let wrappers: [fn(&str) -> String; 3] = [
        |inner| format!("CASE {inner} WHEN 1 THEN 1 WHEN 2 THEN 2 END"),
        |inner| format!("if({inner} BETWEEN 1 AND 2, 1, 2)"),
        |inner| format!("({inner} > 1)::INT"),
    ];
    for wrap in wrappers {
        let value = (0..50).fold("a".into(), |inner: String, _| wrap(&inner));
        assert_eq!(
            passing(Expr::parse(&format!("{value} = 1"))),
            Err(ErrorKind::Limit)
        );
    }
}

#[test]
fn the_subject_of_a_case_is_not_repeated_without_end() {
    let nested = |levels| {
        let wrap = |inner: String, _| format!("CASE {inner} WHEN 1 THEN 2 WHEN 2 THEN 1 END");
        Expr::parse(&format!("{} = 1", (0..levels).fold("a".into(), wrap)))
    };
    assert_eq!(passing(nested(4)), Ok(vec![1]));
    assert_eq!(passing(nested(16)), Err(ErrorKind::Limit));
}

#[test]
fn a_pattern_computes_its_subject_once() {
    let wrap = |inner: String, _| format!("CASE WHEN {inner} LIKE 'a%b' THEN 'ab' ELSE 'x' END");
    let text = (0..40).fold("a::TEXT".into(), wrap);
    assert_eq!(
        passing(Expr::parse(&format!("{text} = 'x'"))),
        Ok(vec![0, 1, 2])
    );
}

#[test]
fn large_nulls_are_charged() {
    let huge = (0..3).fold(DType::from(PType::I64), |element, _| {
        DType::new(Kind::FixedList(element.into(), 100_000), true)
    });
    let condition = Expr::from(Literal::Null).cast(huge).is_null();
    assert_eq!(passing(Ok(condition)), Err(ErrorKind::Limit));
}

#[test]
fn parsing_takes_memory_in_proportion_to_the_text() {
    const TEXT_BYTES: usize = 256 << 10;
    let long_string = format!("a IN ('{}',", "x".repeat(TEXT_BYTES / 2));
    for (start, repeated, end) in [
        ("a IN (", "1,", "1)"),
        ("a IN (", "b,", "b)"),
        ("a IN (", "a OR a,", "b)"),
        ("", "a=1OR ", "a=1"),
        ("a IN (", "a=b=1,", "b)"),
        ("a IN (", "a+1,", "b)"),
        ("a", " ", "= 1"),
        (&long_string, "1,", "1)"),
    ] {
        let repeats = (TEXT_BYTES - start.len() - end.len()) / repeated.len();
        let text = [start, &repeated.repeat(repeats), end].concat();
        let used = allocation_counter::measure(|| drop(Expr::parse(&text).unwrap()));
        // The window of tokens takes a few megabytes.
        let most = 40 * TEXT_BYTES + (6 << 20);
        assert!(used.bytes_max < most as u64, "{repeated}: {used:?}");
    }
}

#[test]
fn long_lists_and_chains_are_merged_whole() {
    let many = || (-150_000..0).chain([1]);
    let list = || column("a").is_in(many());
    assert_eq!(passing(Ok(list())), Ok(vec![1]));
    assert_eq!(passing(Ok(!list())), Ok(vec![0, 2]));
    let chain = many().map(|value| column("a").eq(value)).reduce(Expr::or);
    assert_eq!(passing(Ok(chain.unwrap())), Ok(vec![1]));
}

#[test]
fn patterns_too_large_to_compile_are_refused() {
    for pattern in ["_".repeat(1 << 20), "%a".repeat(2 << 20)] {
        let condition = column("s").like(pattern);
        assert_eq!(passing(Ok(condition)), Err(ErrorKind::Limit));
    }
}

#[test]
fn numbers_may_have_any_length() {
    let digits = "7".repeat(1 << 20);
    let text = format!("a < {digits} AND a > 0.{digits} AND a > -1e999999999999");
    assert_eq!(passing(Expr::parse(&text)), Ok(vec![1, 2]));
}

#[test]
fn columns_of_the_wrong_length_are_refused() {
    let cx = &mut Context::default();
    let columns = [vec![1, 2, 3], vec![1]].map(Array::from_values);
    let predicate = Predicate::bind(&column("a").eq(column("b")), &row()).unwrap();
    let evaluated = predicate.evaluate(3, &mut |path| Ok(columns[path[0]].clone()), cx);
    assert_eq!(evaluated.unwrap_err().kind(), ErrorKind::Invalid);

    let dtypes = [PType::I32.into(), PType::I32.into()];
    let keys = Keys::new(&dtypes, &[columns[0].clone(), columns[0].clone()], cx).unwrap();
    let found = keys.find(&columns, cx);
    assert_eq!(found.unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_sum_over_any_number_of_rows_is_exact_or_refused() {
    let sum = |rows: usize| {
        let ends = Array::from_values(vec![rows as u64]);
        let runs = Array::run_end(ends, Array::from_values(vec![u64::MAX]), rows)?;
        runs.aggregate(&[Aggregate::Sum], &mut Context::default())
    };
    let most = i128::from(u64::MAX) * MAX_ROWS as i128;
    assert_eq!(sum(MAX_ROWS).unwrap(), [Value::Int(most)]);
    assert_eq!(sum(usize::MAX).unwrap_err().kind(), ErrorKind::Limit);
}
