//! The toolkit as a user meets it: types that differ, misuse, and what is shown. Its kernels are compared with Arrow's
//! in the tests of `vortex-file`, which has every encoding.

use std::fmt::Debug;

use vortex_array::compute::{Arithmetic, Comparison, Operand, Side};
use vortex_array::{
    Array, Builder, Context, DType, ErrorKind, Field, Kind, PType, Result, Scalar, Temporal,
    TimeUnit, Value,
};

fn cx() -> Context {
    Context::default()
}

fn text() -> DType {
    DType::new(Kind::Utf8, false)
}

fn decimal(precision: u8, scale: i8) -> DType {
    DType::new(Kind::Decimal { precision, scale }, false)
}

fn parsed(values: &[&str], dtype: &DType) -> Array {
    let values: Array = values.iter().copied().collect();
    values.cast(dtype, &mut cx()).unwrap()
}

fn built(dtype: DType, values: impl IntoIterator<Item = Value>) -> Array {
    let mut builder = Builder::new(dtype, 0);
    for value in values {
        builder.append_value(value, &mut cx()).unwrap();
    }
    builder.finish(&mut cx()).unwrap().into()
}

#[track_caller]
fn assert_shows(array: Result<Array>, expected: &str) {
    let array = array.unwrap();
    assert_eq!(format!("{array}: {}", array.dtype()), expected);
}

#[track_caller]
fn assert_invalid(result: Result<impl Debug>, part: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
    assert!(error.to_string().contains(part), "{error}");
}

#[test]
fn a_value_compares_by_what_it_is() {
    let less = |array: &Array, value: Operand| array.compare(Comparison::Less, value, &mut cx());
    let small = Array::from_iter([1i8, 2, 127]);
    assert_shows(less(&small, 1000.into()), "[true, true, true]: bool");
    assert_shows(less(&small, 1.5.into()), "[true, false, false]: bool");
    assert_shows(
        less(&small, Value::Null.into()),
        "[null, null, null]: bool?",
    );
    assert_invalid(
        less(&small, "a".into()),
        "i8 and utf8 have no type in common",
    );
    assert_invalid(
        less(&small, Array::from_iter([1i8]).into()),
        "do not pair up",
    );

    let large = Array::from_iter([1, u64::MAX]);
    assert_shows(less(&large, (-1).into()), "[false, false]: bool");
    let prices = parsed(&["1.25", "2.00"], &decimal(4, 2));
    assert_shows(less(&prices, 2.into()), "[true, false]: bool");
    assert_shows(less(&prices, 1.255.into()), "[true, false]: bool");
    assert_shows(less(&prices, 1_000_000.into()), "[true, true]: bool");

    let date = Temporal::Date(TimeUnit::Day).dtype(false);
    let days = parsed(&["2021-05-01", "2021-05-02"], &date);
    assert_shows(less(&days, "2021-05-02".into()), "[true, false]: bool");
    assert_invalid(less(&days, 18_748.into()), "no type in common");
    // Text that is finer than the column is not cut to fit it.
    assert_shows(
        less(&days, "2021-05-01 08:00:00".into()),
        "[true, false]: bool",
    );
    let seconds = Temporal::Timestamp(TimeUnit::Second, None).dtype(false);
    let moments = parsed(&["1970-01-01 00:00:00", "1970-01-01 00:00:01"], &seconds);
    let half = "1970-01-01 00:00:00.5";
    assert_shows(less(&moments, half.into()), "[true, false]: bool");
    assert_shows(less(&moments, "9999-01-01".into()), "[true, true]: bool");
}

#[test]
fn arithmetic_widens_and_checks() {
    use Arithmetic::*;
    let cx = &mut cx();
    let bytes = Array::from_iter([Some(200u8), None]);
    let signed = Array::from_iter([-1i8, 0]);
    assert_shows(
        bytes.arithmetic(Multiply, &signed, cx),
        "[-200, null]: i16?",
    );
    assert_shows(bytes.arithmetic(Divide, &signed, cx), "[-200, null]: i16?");
    assert_shows(bytes.arithmetic(Add, 1000, cx), "[1200, null]: i64?");
    assert_invalid(bytes.arithmetic(Add, 100, cx), "verflow");
    assert_invalid(bytes.arithmetic(Remainder, 0, cx), "zero");
    assert_invalid(bytes.arithmetic(Add, "a", cx), "there is no u8? + utf8");

    let prices = parsed(&["19.99"], &decimal(4, 2));
    assert_shows(prices.arithmetic(Multiply, 3, cx), "[59.97]: decimal(6, 2)");
    let wide = parsed(&["1"], &decimal(50, 0));
    assert_shows(prices.arithmetic(Add, &wide, cx), "[20.99]: decimal(53, 2)");
    let full = parsed(&[&"9".repeat(38)], &decimal(38, 0));
    assert_invalid(full.arithmetic(Add, 1, cx), "too large");

    let days = parsed(&["2024-03-01"], &Temporal::Date(TimeUnit::Day).dtype(false));
    let since = days.arithmetic(Subtract, "2024-02-28", cx).unwrap();
    assert_shows(Ok(since.clone()), "[PT172800S]: duration(s)");
    assert_shows(
        days.arithmetic(Add, since, cx),
        "[2024-03-03T00:00:00]: timestamp(s)",
    );
    assert_invalid(days.arithmetic(Add, &days, cx), "there is no date(days) +");
}

#[test]
fn a_cast_ignores_what_lies_under_a_null() {
    let cx = &mut cx();
    let nulls = vec![true, false].into();
    let rows = Array::from_fields([("n", Array::from_iter(["1", "junk"]))]).unwrap();
    let numbers = DType::structure([Field::new("n", PType::U8.into())], true);
    assert_invalid(rows.cast(&numbers, cx), "junk");
    let rows = rows.with_nulls(Some(&nulls)).unwrap();
    assert_shows(rows.cast(&numbers, cx), "[{n: 1}, null]: {n: u8}?");
    assert_invalid(rows.cast(&numbers.with_nullable(false), cx), "a null");
    let renamed = DType::structure([Field::new("m", PType::U8.into())], true);
    assert_invalid(rows.cast(&renamed, cx), "there is no cast");

    let lists = [Value::from_iter(["1", "2"]), Value::from_iter(["x", "y"])];
    for kind in [Kind::List(text().into()), Kind::FixedList(text().into(), 2)] {
        let lists = built(DType::new(kind, false), lists.clone());
        let lists = lists.with_nulls(Some(&nulls)).unwrap();
        let numbers = DType::list(PType::U8.into(), true);
        assert_shows(lists.cast(&numbers, cx), "[[1, 2], null]: list(u8)?");
    }

    let far = built(
        Temporal::Date(TimeUnit::Day).dtype(false),
        [i32::MAX.into()],
    );
    let nanoseconds = Temporal::Timestamp(TimeUnit::Nanosecond, None).dtype(false);
    assert_invalid(far.cast(&nanoseconds, cx), "verflow");
    let time = Temporal::Time(TimeUnit::Second).dtype(false);
    assert_invalid(Array::from_iter([86_400]).cast(&time, cx), "no time(s)");
}

#[test]
fn choices_take_the_common_type() {
    let cx = &mut cx();
    let counts = Array::from_iter([Some(1u8), None]);
    assert_shows(counts.fill_null(0, cx), "[1, 0]: u8");
    assert_shows(counts.fill_null(0.5, cx), "[1.0, 0.5]: f64");
    let is_missing = counts.is_null(cx).unwrap();
    assert_shows(
        is_missing.if_else("no", "yes", cx),
        r#"["yes", "no"]: utf8"#,
    );
    assert_shows(is_missing.if_else(1, 2.5, cx), "[2.5, 1.0]: f64");
    assert_shows(is_missing.if_else(Value::Null, 2, cx), "[2, null]: i64?");
    assert_shows(is_missing.or(Value::Null, cx), "[null, true]: bool?");
    assert_invalid(counts.if_else(1, 2, cx), "where bools belong");
    assert_invalid(counts.not(cx), "where bools belong");
    let joined = Array::concat(&[counts, Array::from_iter([-1i8])], cx);
    assert_shows(joined, "[1, null, -1]: i16?");
    assert_invalid(Array::concat(&[], cx), "no arrays");
}

#[test]
fn rows_are_taken_by_an_array() {
    let cx = &mut cx();
    let letters = Array::from_iter(["a", "b"]);
    let taken = letters.take_by(&Array::from_iter([Some(1), None, Some(0)]), cx);
    assert_shows(taken, r#"["b", null, "a"]: utf8?"#);
    for wrong in [-1, 2] {
        let error = letters
            .take_by(&Array::from_iter([0, wrong]), cx)
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("row {wrong} is out of bounds for 2 rows")
        );
    }
    assert_invalid(letters.take_by(&letters, cx), "where indices belong");
}

#[test]
fn a_search_decodes_only_the_rows_on_its_way() {
    let cx = &mut Context::new(None, 10_000);
    let evens = Array::sequence(PType::I64.into(), 0, 2, 1 << 40).unwrap();
    assert_eq!(evens.search_sorted(1000, Side::Left, cx).unwrap(), 500);
    assert_eq!(evens.search_sorted(1000, Side::Right, cx).unwrap(), 501);
    assert_eq!(evens.search_sorted(0.5, Side::Left, cx).unwrap(), 1);

    let nulls_first = Array::from_iter([None, None, Some(1), Some(3)]);
    let sought = Array::from_iter([None, Some(0), Some(3)]);
    let found = nulls_first.search_sorted_each(&sought, Side::Right, cx);
    assert_shows(found, "[2, 2, 4]: u64");
}

#[test]
fn a_refused_value_leaves_the_builder_as_it_was() {
    let cx = &mut cx();
    let fields = [
        Field::new("a", PType::F32.into()),
        Field::new("b", decimal(3, 1)),
    ];
    let mut builder = Builder::new(DType::structure(fields, false), 0);
    assert_invalid(
        builder.append_value(Value::from_iter([1, 100]), cx),
        "is no",
    );
    assert_invalid(builder.append_null(cx), "is no");
    assert_invalid(
        builder.append_array(&Array::from_iter([1]), cx),
        "appended to",
    );
    builder.append_value(Value::from_iter([1, 99]), cx).unwrap();
    let rows = builder.finish(cx).map(Array::from);
    assert_shows(rows, "[{a: 1.0, b: 99.0}]: {a: f32, b: decimal(3, 1)}");

    let mut builder = Builder::new(text(), 0);
    assert_invalid(builder.append_value(&[0xFFu8][..], cx), "is no utf8");
    let with_null = Array::from_iter([Some("a"), None]);
    assert_invalid(builder.append_array(&with_null, cx), "a null");
    builder
        .append_array(&with_null.slice(0..1).unwrap(), cx)
        .unwrap();
    assert_shows(builder.finish(cx).map(Array::from), r#"["a"]: utf8"#);
}

#[test]
fn children_make_whole_rows() {
    let cx = &mut cx();
    let pairs = DType::new(Kind::FixedList(DType::from(PType::I32).into(), 2), true);
    let mut builder = Builder::new(pairs, 0);
    builder.elements(cx).unwrap().append_value(1, cx).unwrap();
    assert_invalid(builder.finish_row(cx), "exactly one row");
    assert_invalid(builder.append_null(cx), "finish_row");
    assert_invalid(builder.field(0, cx).map(|field| field.len()), "no field 0");
    builder.elements(cx).unwrap().append_value(2, cx).unwrap();
    builder.finish_row(cx).unwrap();
    builder.append_null(cx).unwrap();
    let pairs = builder.finish(cx).map(Array::from);
    assert_shows(pairs, "[[1, 2], null]: list(i32, 2)?");

    // Enough rows that the builder grows between them.
    let dtype = DType::map(&text(), PType::I32.into(), false, false);
    let mut maps = Builder::new(dtype, 0);
    for row in 0..200 {
        for key in ["a", "b"].into_iter().take(row as usize % 3) {
            let entry = maps.elements(cx).unwrap();
            entry.field(0, cx).unwrap().append_value(key, cx).unwrap();
            entry.field(1, cx).unwrap().append_value(row, cx).unwrap();
            entry.finish_row(cx).unwrap();
        }
        maps.finish_row(cx).unwrap();
    }
    let maps = Array::from(maps.finish(cx).unwrap());
    let shown = maps.take(&[0, 64, 197]).unwrap().to_string();
    assert_eq!(shown, r#"[{}, {"a": 64}, {"a": 197, "b": 197}]"#);

    let mut unfinished = Builder::new(DType::list(PType::I32.into(), false), 1);
    unfinished
        .elements(cx)
        .unwrap()
        .append_value(1, cx)
        .unwrap();
    assert_invalid(unfinished.finish(cx), "finish_row");
}

#[test]
fn iterators_go_in_and_come_out() {
    let cx = &mut cx();
    let words = [Some("a".repeat(20)), None, Some(String::new())];
    let array = Array::from_iter(words.clone());
    assert!(array.iter::<String>(cx).unwrap().eq(words));
    let bits = || (0..100).filter(|row| row % 7 != 0).map(|row| row % 2 == 0);
    let array = Array::from_iter(bits());
    assert!(array.iter::<bool>(cx).unwrap().eq(bits().map(Some)));
    assert_shows(
        Ok(Array::from_iter([vec![0u8, b'a']])),
        r#"[b"\x00a"]: binary"#,
    );
}

#[test]
fn equality_is_by_value_and_type() {
    let runs = Array::run_end(Array::from_iter([2u8]), Array::from_iter([Some(7)]), 2).unwrap();
    assert_eq!(runs, Array::from_iter([7, 7]));
    assert_ne!(runs, Array::from_iter([7i64, 7]));
    assert_ne!(runs, Array::from_iter([Some(7), None]));
    assert_ne!(runs, Array::from_iter([7]));
}

#[test]
fn a_long_array_shows_its_ends() {
    let numbers = Array::counting(PType::U64, 1 << 40).unwrap();
    assert!(numbers.to_string().contains("8, 9, ..., 1099511627766, "));
    let all = format!("{:#}", numbers.slice(0..30).unwrap());
    assert_eq!(all, format!("{:?}", Vec::from_iter(0..30)));
    let dtype = Temporal::Timestamp(TimeUnit::Second, None).dtype(false);
    let value = i64::MAX.into();
    assert_eq!(Scalar { dtype, value }.to_string(), i64::MAX.to_string());
}

#[test]
fn shared_buffers_count_once() {
    let numbers = Array::from_iter((0..16).map(|row| (row > 0).then_some(row)));
    assert_eq!(numbers.nbytes(), 16 * 4 + 2);
    let many = Array::concat(&vec![numbers.clone(); 5], &mut cx()).unwrap();
    let table = Array::from_fields([("n", many)]).unwrap();
    assert_eq!(table.nbytes(), numbers.nbytes());
    let tree = table.tree();
    assert!(
        tree.contains("\n  n = vortex.chunked: 80 x i32?, 66 bytes\n"),
        "{tree}"
    );
    assert!(tree.ends_with("\n    ... and 2 more"), "{tree}");
}
