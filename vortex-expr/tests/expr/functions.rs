//! What calls promise beside their values, which the differential test against DuckDB covers.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int8Type};
use arrow_array::{
    Array, ArrayRef, Decimal256Array, FixedSizeListArray, Float32Array, Int8Array, Int64Array,
    ListArray, StringViewArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer, i256};
use arrow_schema::{DataType, Field};
use half::f16;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use vortex_array::{Context, DType, Kind, PType, Temporal, TimeUnit, Value};
use vortex_expr::Literal;
use vortex_expr::functions::{Argument, Call, Direction, OnFailure, arrow_type, bind, cast, names};

fn literal(value: impl Into<Literal>) -> Argument {
    Argument::Literal(value.into())
}

fn varying(dtype: &DType) -> Argument {
    Argument::Varying(dtype.with_nullable(true))
}

fn decimal(precision: u8, scale: i8) -> DType {
    DType::new(Kind::Decimal { precision, scale }, true)
}

fn timestamp(unit: TimeUnit, zone: Option<&str>) -> DType {
    Temporal::Timestamp(unit, zone).dtype(true)
}

fn text() -> DType {
    DType::new(Kind::Utf8, true)
}

fn evaluate(call: &Call, input: impl Array + 'static) -> vortex_array::Result<ArrayRef> {
    call.evaluate(&[Arc::new(input)], &mut Context::default())
}

fn ordered_types() -> Vec<DType> {
    use PType::*;
    let mut dtypes: Vec<DType> = [I8, I32, I64, U8, U64, F16, F32, F64]
        .map(DType::from)
        .into();
    dtypes.extend([
        decimal(4, 2),
        decimal(18, 3),
        decimal(38, 10),
        decimal(50, 5),
        decimal(5, -2),
    ]);
    dtypes.extend([
        Temporal::Date(TimeUnit::Day).dtype(true),
        Temporal::Time(TimeUnit::Millisecond).dtype(true),
        Temporal::Duration(TimeUnit::Second).dtype(true),
        timestamp(TimeUnit::Second, None),
        timestamp(TimeUnit::Nanosecond, None),
        timestamp(TimeUnit::Microsecond, Some("+05:30")),
        timestamp(TimeUnit::Second, Some("America/St_Johns")),
    ]);
    dtypes
}

/// Every call of one column of `dtype` and a few constants that binds.
fn calls_of(dtype: &DType) -> Vec<(String, Call)> {
    let column = varying(dtype);
    let mut argument_lists = vec![vec![column.clone()]];
    let month_and_day = Literal::Interval {
        months: 1,
        days: 1,
        nanoseconds: 0,
    };
    let constants = [
        literal(3),
        literal(-2),
        literal(0),
        literal(Literal::Number(i256::from_i128(-15), 1)),
        literal(f64::INFINITY),
        literal(Literal::Null),
        literal(Literal::Months(-1)),
        literal(Literal::Duration(3_600_000_000_000)),
        literal(month_and_day),
        literal(Literal::Moment("2001-02-03".into())),
    ];
    let parts = [
        "century", "isoyear", "month", "week", "day", "doy", "hour", "minute", "ms",
    ];
    for constant in constants.into_iter().chain(parts.map(literal)) {
        argument_lists.push(vec![column.clone(), constant.clone()]);
        argument_lists.push(vec![constant, column.clone()]);
    }
    let mut calls = Vec::new();
    for name in names() {
        for arguments in &argument_lists {
            if let Ok(call) = bind(name, arguments) {
                calls.push((format!("{name}{arguments:?}"), call));
            }
        }
    }
    for to in ordered_types().into_iter().chain([text()]) {
        for on_failure in [OnFailure::Error, OnFailure::Null] {
            if let Ok(call) = cast(&column, &to, on_failure) {
                calls.push((format!("{dtype} as {to}, {on_failure:?}"), call));
            }
        }
    }
    calls
}

/// Values in ascending order, which lie close together or far apart.
fn ascending_values(dtype: &DType, random: &mut StdRng) -> Vec<Value> {
    /// The clocks of St John's went back from 00:01 to 23:01 at this second.
    const BACK_OVER_MIDNIGHT: i128 = 1_162_089_060;
    let (least, greatest) = match (dtype.kind(), dtype.temporal()) {
        (&Kind::Decimal { precision, .. }, _) => {
            let greatest = 10i128.pow(precision.min(37).into()) - 1;
            (-greatest, greatest)
        }
        (_, Some(Temporal::Time(_))) => (0, 86_399_999),
        _ => dtype.ptype().unwrap().range().into_inner(),
    };
    let mut any =
        || random.random_range(least..=greatest) >> random.random_range(0..=greatest.ilog2());
    let centres = [least, greatest, any(), any(), BACK_OVER_MIDNIGHT];
    let centre = centres[random.random_range(0..centres.len())];
    let spread = 1i128 << random.random_range(0..=greatest.ilog2());
    let mut keys: Vec<i128> = (0..6)
        .map(|_| (centre + random.random_range(-spread..=spread)).clamp(least, greatest))
        .collect();
    keys.sort();
    let values = keys
        .into_iter()
        .map(|key| Value::from_key(dtype, i256::from_i128(key)));
    values
        .filter(|value| !as_float(value).is_some_and(f64::is_nan))
        .collect()
}

fn as_float(value: &Value) -> Option<f64> {
    match *value {
        Value::F16(value) => Some(f16::to_f64(value)),
        Value::F32(value) => Some(value.into()),
        Value::F64(value) => Some(value),
        _ => None,
    }
}

fn order(left: &Value, right: &Value) -> Ordering {
    match (as_float(left), as_float(right)) {
        (Some(left), Some(right)) => left.partial_cmp(&right).unwrap(),
        _ => left.compare(right).unwrap(),
    }
}

fn check_promises(name: &str, call: &Call, values: &[Value]) -> bool {
    let results: Vec<Option<Value>> = values.iter().map(|value| call.apply(value).ok()).collect();
    let context = || format!("{name} of {values:?} gives {results:?}");
    assert!(
        call.can_fail() || results.iter().all(Option::is_some),
        "{}",
        context()
    );

    if let Some(direction) = call.monotonic() {
        let successes: Vec<&Value> = results
            .iter()
            .skip_while(|result| result.is_none())
            .map_while(Option::as_ref)
            .collect();
        assert_eq!(
            successes.len(),
            results.iter().flatten().count(),
            "{}",
            context()
        );
        let wrong = match direction {
            Direction::Increasing => Ordering::Greater,
            Direction::Decreasing => Ordering::Less,
        };
        assert!(
            successes
                .windows(2)
                .all(|pair| order(pair[0], pair[1]) != wrong),
            "{}",
            context()
        );
    }

    let Some((min, max)) = call.image(&values[0], &values[values.len() - 1]) else {
        return false;
    };
    for result in &results {
        let is_inside = |result: &Value| order(&min, result).is_le() && order(result, &max).is_le();
        assert!(result.as_ref().is_some_and(is_inside), "{}", context());
    }
    true
}

#[test]
fn promises_of_order_and_of_success_hold() {
    let random = &mut StdRng::seed_from_u64(16);
    let mut bounded = 0;
    for dtype in ordered_types() {
        for (name, call) in calls_of(&dtype) {
            for _ in 0..12 {
                let values = ascending_values(&dtype, random);
                if !values.is_empty() {
                    bounded += usize::from(check_promises(&name, &call, &values));
                }
            }
            if call.is_strict() {
                assert_eq!(call.apply(&Value::Null).unwrap(), Value::Null, "{name}");
            }
        }
    }
    assert!(bounded > 5000, "only {bounded} ranges had bounds");
}

#[test]
fn a_date_has_no_bounds_where_the_clocks_go_back_over_midnight() {
    let zoned = varying(&timestamp(TimeUnit::Second, Some("America/St_Johns")));
    let day = bind("day", &[zoned]).unwrap();
    let day_at = |second| day.apply(&Value::Int(second)).unwrap();
    assert_eq!(
        [1_162_088_999, 1_162_089_000, 1_162_089_060].map(day_at),
        [28, 29, 28].map(Value::Int)
    );
    assert_eq!(
        day.image(&Value::Int(1_162_088_999), &Value::Int(1_162_089_060)),
        None
    );
    let earlier = day.image(&Value::Int(1_160_000_000), &Value::Int(1_161_000_000));
    assert_eq!(earlier, Some((Value::Int(4), Value::Int(16))));
}

#[test]
fn what_lies_under_a_null_is_no_error() {
    let first_is_null = || Some(NullBuffer::from(vec![false, true]));
    let bytes = Int8Array::new(vec![127, 1].into(), first_is_null());
    let plus_one = bind("+", &[varying(&PType::I8.into()), literal(1)]).unwrap();
    let sums = evaluate(&plus_one, bytes).unwrap();
    assert_eq!(
        sums.as_primitive::<Int8Type>(),
        &Int8Array::from(vec![None, Some(2)])
    );

    let field = Arc::new(Field::new_list_field(DataType::Int64, true));
    let elements = Arc::new(Int64Array::from(vec![1000, 1]));
    let lists = ListArray::new(
        field,
        OffsetBuffer::from_lengths([1, 1]),
        elements,
        first_is_null(),
    );
    let list_of = |ptype| DType::list(DType::primitive(ptype, true), true);
    let narrowing = cast(
        &varying(&list_of(PType::I64)),
        &list_of(PType::I8),
        OnFailure::Error,
    )
    .unwrap();
    let expected = ListArray::from_iter_primitive::<Int8Type, _, _>([None, Some([Some(1)])]);
    assert_eq!(
        evaluate(&narrowing, lists).unwrap().as_list::<i32>(),
        &expected
    );
}

#[test]
fn errors_name_the_values_and_the_types() {
    let byte = varying(&PType::I8.into());
    let message = |name, arguments: &[Argument]| match bind(name, arguments) {
        Ok(call) => evaluate(&call, Int8Array::from(vec![1, 127]))
            .unwrap_err()
            .to_string(),
        Err(error) => error.to_string(),
    };
    let with = |constant| [byte.clone(), constant];
    assert_eq!(
        message("+", &with(literal(1))),
        "overflow: the result for 127 and 1 is out of range for i8"
    );
    assert_eq!(message("%", &with(literal(0))), "division by zero");
    assert_eq!(message("+", &with(literal("x"))), "cannot cast 'x' to i8");
    assert_eq!(
        message("+", &with(literal(true))),
        "+ does not take i8 and bool"
    );
    assert_eq!(
        message("lower", &with(literal(1))),
        "lower takes 1 argument, not 2"
    );
    assert_eq!(
        message("regexp_matches", &[literal("a"), literal("(")]),
        "the regular expression \"(\" is invalid: unclosed group"
    );

    let plus_one = bind("+", &with(literal(1))).unwrap();
    let wrong_input = evaluate(&plus_one, Int64Array::from(vec![1])).unwrap_err();
    assert_eq!(wrong_input.to_string(), "an input is Int64, not Int8");
}

#[test]
fn decimals_that_duckdb_lacks_compute_exactly() {
    let wide = varying(&decimal(50, 5));
    let digits = i256::from_string("1234567890123456789012345678901234567890155555").unwrap();
    let as_text = |call: Call| {
        let values = Decimal256Array::from(vec![digits])
            .with_precision_and_scale(50, 5)
            .unwrap();
        let result = evaluate(&call, values).unwrap();
        assert_eq!(*result.data_type(), arrow_type(call.dtype()));
        let print = cast(&varying(call.dtype()), &text(), OnFailure::Error).unwrap();
        let printed = print.evaluate(&[result], &mut Context::default()).unwrap();
        printed.as_string_view().value(0).to_owned()
    };
    let call = |name, constant| bind(name, &[wide.clone(), literal(constant)]).unwrap();
    assert_eq!(
        as_text(call("*", -2)),
        "-24691357802469135780246913578024691357803.11110"
    );
    assert_eq!(
        as_text(call("+", 1)),
        "12345678901234567890123456789012345678902.55555"
    );
    assert_eq!(
        as_text(call("round", 2)),
        "12345678901234567890123456789012345678901.56"
    );
    assert_eq!(as_text(call("%", 10)), "1.55555");

    let hundreds = cast(&varying(&decimal(5, -2)), &text(), OnFailure::Error).unwrap();
    let printed = hundreds
        .apply(&Value::Decimal(i256::from_i128(-12)))
        .unwrap();
    assert_eq!(printed, Value::Bytes("-1200".into()));
}

#[test]
fn views_of_every_length_keep_their_text() {
    // Lengths from 65 to 122 are the codes of letters, and so are some places in the buffer.
    let alphabet = "@AZ[`az{ ".repeat(15);
    let texts: Vec<&str> = (0..alphabet.len()).map(|len| &alphabet[..len]).collect();
    let check = |name, constants: &[Argument], expected: &dyn Fn(&str) -> String| {
        let call = bind(name, &[&[varying(&text())], constants].concat()).unwrap();
        let result = evaluate(&call, StringViewArray::from(texts.clone())).unwrap();
        result.to_data().validate_full().unwrap();
        let expected = StringViewArray::from_iter_values(texts.iter().map(|text| expected(text)));
        assert_eq!(result.as_string_view(), &expected, "{name}");
    };
    check("lower", &[], &str::to_lowercase);
    check("upper", &[], &str::to_uppercase);
    check("trim", &[], &|text| text.trim().into());
    check("||", &[literal("é")], &|text| format!("{text}é"));
    for count in [0, 3, 12, 13] {
        let expected = |text: &str| text.chars().skip(2).take(count).collect();
        check("substring", &[literal(3), literal(count as i64)], &expected);
    }
}

#[test]
fn a_written_vector_takes_the_floats_of_the_column() {
    const SIZE: usize = 37;
    let ones = bind("list_value", &vec![literal(1.0); SIZE])
        .unwrap()
        .fold()
        .unwrap();
    let element = Arc::new(DType::primitive(PType::F32, false));
    let column = varying(&DType::new(Kind::FixedList(element, SIZE as u32), true));
    let distance = bind("array_distance", &[column, Argument::Constant(ones)]).unwrap();

    let mut elements = vec![1.0; 2 * SIZE];
    elements[SIZE] = 4.0;
    elements[2 * SIZE - 1] = 5.0;
    let field = Arc::new(Field::new_list_field(DataType::Float32, false));
    let vectors = FixedSizeListArray::new(
        field,
        SIZE as i32,
        Arc::new(Float32Array::from(elements)),
        None,
    );
    let distances = evaluate(&distance, vectors).unwrap();
    assert_eq!(
        distances.as_primitive::<Float32Type>().values()[..],
        [0.0, 5.0]
    );
}

#[test]
fn summer_time_goes_on_after_the_last_listed_year() {
    let zoned = timestamp(TimeUnit::Second, Some("America/New_York"));
    let noon = cast(&literal("2500-07-01 12:00:00"), &zoned, OnFailure::Error).unwrap();
    let in_utc = cast(&literal("2500-07-01 16:00:00Z"), &zoned, OnFailure::Error).unwrap();
    assert_eq!(noon.fold().unwrap(), in_utc.fold().unwrap());
}
