//! The toolkit's kernels give on encoded arrays what Arrow's give on plain ones.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_arith::{boolean, numeric};
use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{Array as _, ArrayRef, BooleanArray, UInt64Array, new_empty_array};
use arrow_cast::{CastOptions, can_cast_types, cast_with_options};
use arrow_ord::cmp;
use arrow_schema::{ArrowError, DataType};
use arrow_select::concat::concat;
use arrow_select::take::take;
use arrow_select::zip::zip;
use rand::prelude::*;
use vortex_file::array::compute::{Arithmetic, Comparison, Side};
use vortex_file::array::{Array, Builder, Context, Value};
use vortex_file::{Compressor, Result};

use crate::properties::{assert_same, cuts};
use crate::tables::{random_array, random_type};

/// How many random columns may be drawn before one is found that a forced encoding can hold.
const MOST_DRAWS: usize = 3000;

/// The same rows twice.
struct Twins {
    ours: Array,
    /// In the type that [`Array::to_arrow`] gives.
    arrow: ArrayRef,
}

impl Twins {
    /// `plain`, compressed in a few chunks.
    fn encoded(rng: &mut impl Rng, plain: &ArrayRef, compressor: &Compressor) -> Self {
        let cx = &mut Context::default();
        let whole = Array::from_arrow(plain, cx).unwrap();
        let mut chunks = Vec::new();
        for rows in cuts(rng, whole.len()) {
            // Chunks are plain, compressed, or slices of something compressed.
            chunks.push(if rng.random_ratio(1, 8) {
                whole.slice(rows).unwrap()
            } else if rng.random() {
                compressor
                    .compress(&whole.slice(rows).unwrap(), cx)
                    .unwrap()
            } else {
                compressor
                    .compress(&whole, cx)
                    .unwrap()
                    .slice(rows)
                    .unwrap()
            });
        }
        Self {
            ours: Array::chunked(whole.dtype().clone(), chunks).unwrap(),
            arrow: whole.to_arrow(cx).unwrap(),
        }
    }

    /// One of the rows, repeated as a constant.
    fn one_row_repeated(&self, rng: &mut impl Rng) -> Self {
        let len = self.ours.len();
        let row = rng.random_range(0..len);
        let value = self.ours.value(row, &mut Context::default()).unwrap();
        Self {
            ours: Array::constant(self.ours.dtype().clone(), value, len).unwrap(),
            arrow: take(&self.arrow, &UInt64Array::from_value(row as u64, len), None).unwrap(),
        }
    }

    fn values(&self) -> Vec<Value> {
        let cx = &mut Context::default();
        let decoded = Array::from_arrow(&self.arrow, cx).unwrap();
        let decoded = decoded.execute(cx).unwrap();
        let rows = 0..decoded.len();
        rows.map(|row| decoded.value(row, cx).unwrap()).collect()
    }

    /// Checks that both failed, or that both gave the same.
    #[track_caller]
    fn check(&self, call: &str, found: Result<Array>, expected: Result<ArrayRef, ArrowError>) {
        let what = format!("{call} of {:?}", self.ours);
        match (found, expected) {
            (Ok(found), Ok(expected)) => {
                let found = found.to_arrow(&mut Context::default()).unwrap();
                assert_same(&found, &expected, &what);
            }
            (Err(_), Err(_)) => {}
            (found, expected) => panic!("{what} gave {found:?}, and Arrow {expected:?}"),
        }
    }
}

/// Every kernel on a random column, in a random encoding.
pub fn kernels_agree_with_arrow(rng: &mut impl Rng) {
    let compressor = match rng.random_range(0..3) {
        0 => Compressor::default(),
        _ => Compressor::forcing(Compressor::FORCIBLE.choose(rng).unwrap()),
    };
    let plain = random_column(rng);
    check_kernels(rng, &plain, &compressor);
}

/// Every kernel on a random column that has this encoding, which is one of [`Compressor::FORCIBLE`].
pub fn kernels_agree_when_forcing(rng: &mut impl Rng, encoding: &str) {
    let cx = &mut Context::default();
    let compressor = Compressor::forcing(encoding);
    for _ in 0..MOST_DRAWS {
        let plain = random_column(rng);
        let compressed = compressor.compress(&Array::from_arrow(&plain, cx).unwrap(), cx);
        if compressed
            .unwrap()
            .tree()
            .contains(&format!(".{encoding}:"))
        {
            return check_kernels(rng, &plain, &compressor);
        }
    }
    panic!("no column came out as {encoding}");
}

fn random_column(rng: &mut impl Rng) -> ArrayRef {
    let nesting = *[0, 0, 2].choose(rng).unwrap();
    let data_type = random_type(rng, nesting);
    let most_rows = if data_type.is_nested() {
        100
    } else {
        *[4, 300, 2500].choose(rng).unwrap()
    };
    let len = rng.random_range(most_rows / 2..most_rows);
    random_array(rng, &data_type, len)
}

fn check_kernels(rng: &mut impl Rng, plain: &ArrayRef, compressor: &Compressor) {
    let column = Twins::encoded(rng, plain, compressor);
    let other = random_array(rng, plain.data_type(), plain.len());
    let other = Twins::encoded(rng, &other, compressor);
    let constant = [&column, &other].choose(rng).unwrap().one_row_repeated(rng);
    let condition = random_array(rng, &DataType::Boolean, plain.len());
    let condition = Twins::encoded(rng, &condition, compressor);

    for (left, right) in [
        (&column, &other),
        (&column, &constant),
        (&constant, &column),
    ] {
        check_compare(rng, left, right);
        check_arithmetic(left, right);
        check_logic(left, right);
        check_choices(&condition, left, right);
    }
    check_cast(rng, &column);
    check_builder(rng, &column);
    check_search(rng, &column, &other, compressor);
}

/// SQL's order, with nulls last. Arrow has no kernel for it among floats and nested values.
fn sql_order(left: &Value, right: &Value) -> Ordering {
    let floats = |left: f64, right: f64| {
        let by_nan = left.is_nan().cmp(&right.is_nan());
        left.partial_cmp(&right).unwrap_or(by_nan)
    };
    match (left, right) {
        (Value::Null, _) | (_, Value::Null) => left.is_null().cmp(&right.is_null()),
        (&Value::F16(left), &Value::F16(right)) => floats(left.into(), right.into()),
        (&Value::F32(left), &Value::F32(right)) => floats(left.into(), right.into()),
        (&Value::F64(left), &Value::F64(right)) => floats(left, right),
        (Value::Items(left), Value::Items(right)) => std::iter::zip(&**left, &**right)
            .map(|(left, right)| sql_order(left, right))
            .find(|order| order.is_ne())
            .unwrap_or(left.len().cmp(&right.len())),
        _ => left.compare(right).unwrap(),
    }
}

fn shared(bools: Result<BooleanArray, ArrowError>) -> Result<ArrayRef, ArrowError> {
    Ok(Arc::new(bools?))
}

fn check_compare(rng: &mut impl Rng, left: &Twins, right: &Twins) {
    use Comparison::*;
    let cx = &mut Context::default();
    let all = [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual];
    let comparison = *all.choose(rng).unwrap();
    let pairs: Vec<_> = std::iter::zip(left.values(), right.values()).collect();

    let data_type = left.arrow.data_type();
    let expected = if data_type.is_floating() || data_type.is_nested() {
        let verdict = |(left, right): &(Value, Value)| {
            let is_known = !left.is_null() && !right.is_null();
            is_known.then(|| comparison.holds(sql_order(left, right)))
        };
        Ok(pairs.iter().map(verdict).collect())
    } else {
        match comparison {
            Equal => cmp::eq(&left.arrow, &right.arrow),
            NotEqual => cmp::neq(&left.arrow, &right.arrow),
            Less => cmp::lt(&left.arrow, &right.arrow),
            LessOrEqual => cmp::lt_eq(&left.arrow, &right.arrow),
            Greater => cmp::gt(&left.arrow, &right.arrow),
            GreaterOrEqual => cmp::gt_eq(&left.arrow, &right.arrow),
        }
    };
    let found = left.ours.compare(comparison, &right.ours, cx);
    left.check(&format!("{comparison:?}"), found, shared(expected));

    let are_equal = pairs
        .iter()
        .all(|(left, right)| sql_order(left, right).is_eq());
    assert_eq!(left.ours.equals(&right.ours, cx).unwrap(), are_equal);
    assert_eq!(left.ours, Array::from_arrow(&left.arrow, cx).unwrap());
}

fn check_arithmetic(left: &Twins, right: &Twins) {
    use Arithmetic::*;
    let cx = &mut Context::default();
    for operation in [Add, Subtract, Multiply, Divide, Remainder] {
        let mut expected = match operation {
            Add => numeric::add(&left.arrow, &right.arrow),
            Subtract => numeric::sub(&left.arrow, &right.arrow),
            Multiply => numeric::mul(&left.arrow, &right.arrow),
            Divide => numeric::div(&left.arrow, &right.arrow),
            Remainder => numeric::rem(&left.arrow, &right.arrow),
        };
        let found = left.ours.arithmetic(operation, &right.ours, cx);
        // Which NaN comes of two depends on the instructions that the compiler picked.
        if let (Ok(found), Ok(floats)) = (&found, &expected)
            && floats.data_type().is_floating()
        {
            assert_eq!(
                *found,
                Array::from_arrow(floats, cx).unwrap(),
                "{operation}"
            );
            continue;
        }
        // Arrow lets a decimal have too many digits.
        if let Ok(decimals) = &expected
            && let DataType::Decimal128(precision, _) = *decimals.data_type()
        {
            let typed = decimals.as_primitive::<Decimal128Type>();
            if let Err(error) = typed.validate_decimal_precision(precision) {
                expected = Err(error);
            }
        }
        left.check(&operation.to_string(), found, expected);
    }
}

fn check_logic(left: &Twins, right: &Twins) {
    let cx = &mut Context::default();
    let expected = boolean::is_null(&left.arrow);
    left.check("is_null", left.ours.is_null(cx), shared(expected));
    let nulls = left.ours.null_count(cx).unwrap();
    assert_eq!(nulls, left.arrow.logical_null_count(), "{:?}", left.ours);

    let (Some(ours), Some(theirs)) = (left.arrow.as_boolean_opt(), right.arrow.as_boolean_opt())
    else {
        return;
    };
    let expected = boolean::and_kleene(ours, theirs);
    left.check("and", left.ours.and(&right.ours, cx), shared(expected));
    let expected = boolean::or_kleene(ours, theirs);
    left.check("or", left.ours.or(&right.ours, cx), shared(expected));
    left.check("not", left.ours.not(cx), shared(boolean::not(ours)));
}

fn check_choices(condition: &Twins, left: &Twins, right: &Twins) {
    let cx = &mut Context::default();
    let found = condition.ours.if_else(&left.ours, &right.ours, cx);
    let expected = zip(condition.arrow.as_boolean(), &left.arrow, &right.arrow);
    left.check("if_else", found, expected);

    let is_valid = boolean::is_not_null(&left.arrow).unwrap();
    let expected = zip(&is_valid, &left.arrow, &right.arrow);
    left.check("fill_null", left.ours.fill_null(&right.ours, cx), expected);

    let found = Array::concat(&[left.ours.clone(), right.ours.clone()], cx);
    left.check("concat", found, concat(&[&left.arrow, &right.arrow]));
}

fn check_cast(rng: &mut impl Rng, column: &Twins) {
    let cx = &mut Context::default();
    let source = column.arrow.data_type();
    let target = Array::from_arrow(&new_empty_array(&random_type(rng, 0)), cx);
    let target = target.unwrap();
    let found = column.ours.cast(target.dtype(), cx);
    let target = target.to_arrow(cx).unwrap().data_type().clone();
    // Arrow's own cast of a date to a timestamp may overflow unnoticed.
    if matches!(
        (source, &target),
        (DataType::Date32, DataType::Timestamp(..))
    ) {
        return;
    }
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let expected = if !source.is_nested() && can_cast_types(source, &target) {
        cast_with_options(&column.arrow, &target, &options)
    } else {
        Err(ArrowError::CastError("there is no such cast".into()))
    };
    column.check(&format!("a cast to {target}"), found, expected);
}

/// The column again, from stretches that are appended as values or as arrays.
fn check_builder(rng: &mut impl Rng, column: &Twins) {
    let cx = &mut Context::default();
    let values = column.values();
    let room = *[0, 1, values.len()].choose(rng).unwrap();
    let mut builder = Builder::new(column.ours.dtype().clone(), room);
    for rows in cuts(rng, values.len()) {
        if rng.random() {
            let stretch = column.ours.slice(rows).unwrap();
            builder.append_array(&stretch, cx).unwrap();
            continue;
        }
        for value in &values[rows] {
            builder.append_value(value.clone(), cx).unwrap();
        }
    }
    let found = builder.finish(cx).map(Array::from);
    column.check("building", found, Ok(column.arrow.clone()));
}

fn check_search(rng: &mut impl Rng, column: &Twins, sought: &Twins, compressor: &Compressor) {
    let cx = &mut Context::default();
    let values = column.values();
    let mut rows: Vec<u64> = (0..values.len() as u64).collect();
    rows.sort_by(|&left, &right| sql_order(&values[left as usize], &values[right as usize]));
    let sorted = take(&column.arrow, &UInt64Array::from(rows), None).unwrap();
    let sorted = Twins::encoded(rng, &sorted, compressor);
    let values = sorted.values();
    // With only nulls, nothing says at which end they belong.
    if values[0].is_null() {
        return;
    }
    let side = *[Side::Left, Side::Right].choose(rng).unwrap();
    let place_of = |sought: &Value| {
        values.partition_point(|value| match side {
            Side::Left => sql_order(value, sought).is_lt(),
            Side::Right => sql_order(value, sought).is_le(),
        }) as u64
    };
    let sought = [column, sought].choose(rng).copied().unwrap();
    let expected = UInt64Array::from_iter_values(sought.values().iter().map(place_of));
    let found = sorted.ours.search_sorted_each(&sought.ours, side, cx);
    sorted.check("a search", found, Ok(Arc::new(expected)));
}
