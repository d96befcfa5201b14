//! Safe calls check what they assume.

use arrow_array::Array as _;
use arrow_array::cast::AsArray;
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::DataType;
use vortex_array::encodings::{Decimal, FixedList, List, Struct, VarBin, Wrapper, bounds_at};
use vortex_array::serde::MAX_ROWS;
use vortex_array::{
    Array, Builder, Canonical, Context, DType, ErrorKind, Field, Kind, PType, Result, Rows,
    Strings, Temporal, TimeUnit, Value, Values,
};

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind) {
    assert_eq!(result.err().map(|error| error.kind()), Some(kind));
}

fn integers() -> Array {
    Array::from_values(vec![1i32, 2, 3])
}

fn with_a_null() -> Array {
    let nulls = NullBuffer::from(vec![true, false, true]);
    integers().with_nulls(Some(&nulls)).unwrap()
}

fn decoded(array: &Array) -> Canonical {
    array.execute(&mut Context::default()).unwrap()
}

#[test]
fn chunks_and_children_have_the_declared_type() {
    let element = DType::from(PType::I32);
    let structure = DType::structure([Field::new("x", element.clone())], false);
    let list = DType::list(element.clone(), false);
    let fixed_list = DType::new(Kind::FixedList(element.clone().into(), 1), false);
    let date = Temporal::Date(TimeUnit::Day).dtype(false);
    for child in [with_a_null(), Array::from_values(vec![1f32; 3])] {
        let offsets = Array::from_values(vec![0u8, 3]);
        for result in [
            Array::chunked(element.clone(), vec![integers(), child.clone()]),
            Array::chunked(element.clone(), vec![child.clone()]),
            Struct::of(structure.clone(), 3, vec![child.clone()]),
            List::of(list.clone(), child.clone(), offsets),
            FixedList::of(fixed_list.clone(), 3, child.clone()),
            Wrapper::of(date.clone(), child.clone()),
        ] {
            assert_fails(result, ErrorKind::Invalid);
        }
        let fields = Values::Struct(vec![child.clone()]);
        assert!(Canonical::new(structure.clone(), 3, None, fields).is_err());
        assert!(Canonical::new(fixed_list.clone(), 3, None, Values::FixedList(child)).is_err());
    }
}

#[test]
fn offsets_ends_and_positions_are_never_null() {
    let list = DType::list(PType::I32.into(), false);
    let binary = DType::new(Kind::Binary, false);
    for result in [
        List::of(list, integers(), with_a_null()),
        VarBin::of(binary, vec![0u8; 3].into(), with_a_null()),
        Array::run_end(with_a_null(), integers(), 3),
        Array::from_values(vec![0i32; 9]).patched(with_a_null(), integers()),
    ] {
        assert_fails(result, ErrorKind::Invalid);
    }
}

#[test]
fn patches_lie_inside_the_array() {
    let patch = || Array::from_values(vec![9i32]);
    for position in [3, -1] {
        let positions = Array::from_values(vec![position as i8]);
        assert_fails(integers().patched(positions, patch()), ErrorKind::Invalid);
    }
}

#[test]
fn a_negative_code_names_no_value() {
    let values = Array::counting(PType::U32, 300).unwrap();
    let dict = Array::dict(Array::from_values(vec![-1i8]), values).unwrap();
    assert_fails(dict.execute(&mut Context::default()), ErrorKind::Corrupt);
}

#[test]
fn validity_has_the_length_of_its_rows() {
    let cx = &mut Context::default();
    let decimal = Kind::Decimal {
        precision: 2,
        scale: 0,
    };
    for len in [2, 4] {
        let nulls = NullBuffer::new_null(len);
        assert_fails(integers().blanked(Some(&nulls)), ErrorKind::Invalid);

        let dtype = DType::new(decimal.clone(), true);
        let validity = Some(Array::all(true, len));
        let decimals = Decimal::from_cells(dtype, vec![0u8; 3].into(), 1, validity);
        assert_fails(decimals, ErrorKind::Invalid);

        let mut pack = |nulls| {
            let bytes = Buffer::from(b"abc");
            Strings::packed(vec![0, 1, 2, 3].into(), bytes, true, nulls, cx)
        };
        assert_fails(pack(Some(&nulls)), ErrorKind::Invalid);
        let strings = pack(None).unwrap();
        assert_fails(strings.end_to_end(Some(&nulls), cx), ErrorKind::Invalid);
        assert_fails(strings.emptied(Some(&nulls), cx), ErrorKind::Invalid);
    }
}

#[test]
fn arrow_gets_no_bytes_that_are_not_text() {
    let cx = &mut Context::default();
    for (offsets, bytes) in [(vec![1, 3], b"\xFFok"), (vec![0, 2], b"ok\xFF")] {
        let strings = Strings::packed(offsets.into(), Buffer::from(bytes), true, None, cx).unwrap();
        let exported = strings.to_arrow(&DataType::Utf8, None, cx).unwrap();
        let (offsets, bytes, nulls) = exported.as_string::<i32>().clone().into_parts();
        let checked = arrow_array::StringArray::try_new(offsets, bytes, nulls).unwrap();
        assert_eq!(checked.len(), 1);
        assert_eq!(checked.value(0), "ok");
    }
}

#[test]
fn bad_string_offsets_are_refused() {
    let cx = &mut Context::default();
    for offsets in [vec![], vec![-1, 0], vec![2, 0], vec![0, 3], vec![0, 1, 2]] {
        let strings = Strings::packed(offsets.into(), Buffer::from("é".as_bytes()), true, None, cx);
        assert_fails(strings, ErrorKind::Corrupt);
    }
}

#[test]
#[should_panic(expected = "values of i32 cannot be read as f32")]
fn numbers_are_not_read_as_another_type() {
    decoded(&integers()).fixed::<f32>();
}

#[test]
fn a_builder_takes_only_rows_that_exist_and_are_of_its_type() {
    let cx = &mut Context::default();
    let floats = decoded(&Array::from_values(vec![1f32; 3]));
    for rows in [3, 6] {
        let mut builder = Builder::new(PType::I32.into(), rows);
        assert_fails(builder.append(floats.clone(), cx), ErrorKind::Invalid);
    }
    let bools = decoded(&Array::all(true, 3));
    let mut builder = Builder::new(DType::BOOL, 9);
    assert_fails(
        builder.append_range(&bools, 1..5, cx),
        ErrorKind::OutOfBounds,
    );
}

#[test]
fn rows_past_the_end_are_refused() {
    let cx = &mut Context::default();
    let array = integers();
    for row in [3, usize::MAX - 1, usize::MAX] {
        let (rows, _) = Rows::from_any_order(&[1, row]);
        assert_fails(array.select(&rows), ErrorKind::OutOfBounds);
        assert_fails(array.take(&[1, row]), ErrorKind::OutOfBounds);
        assert_fails(array.slice(1..row.max(4)), ErrorKind::OutOfBounds);
        assert_fails(array.value(row, cx), ErrorKind::OutOfBounds);
        assert_fails(decoded(&array).value(row, cx), ErrorKind::OutOfBounds);
        let read = array.read(rows.selection(), &mut [0i32; 2], cx);
        assert_fails(read, ErrorKind::OutOfBounds);
        let bounds = bounds_at(&array, rows.selection(), 9, cx);
        assert_fails(bounds, ErrorKind::OutOfBounds);
        assert_fails(array.execute_rows(rows, cx), ErrorKind::OutOfBounds);
    }
    let converted = array.read_as((0..3).into(), &mut [0u64; 2], cx);
    assert_fails(converted, ErrorKind::Invalid);
}

#[test]
fn lengths_have_a_limit() {
    for len in [MAX_ROWS + 1, usize::MAX] {
        let ends = Array::from_values(vec![len as u64]);
        for result in [
            Array::constant(DType::BOOL, Value::Bool(true), len),
            Array::sequence(PType::U8.into(), 0, 0, len),
            Array::run_end(ends, Array::from_values(vec![1u8]), len),
            Struct::of(DType::structure([], false), len, Vec::new()),
            Array::chunked(DType::BOOL, vec![Array::all(true, len); 2]),
        ] {
            assert_fails(result, ErrorKind::Limit);
        }
        let all = Array::all(true, len);
        let cx = &mut Context::default();
        assert_fails(all.execute(cx), ErrorKind::Limit);
        assert_eq!(all.value(len - 1, cx).unwrap(), Value::Bool(true));
    }
}

#[test]
fn a_type_that_could_not_be_read_back_is_not_stored() {
    let zone = "x".repeat(1 << 16);
    let decimal = Kind::Decimal {
        precision: 77,
        scale: 0,
    };
    for dtype in [
        DType::new(decimal, false),
        Temporal::Time(TimeUnit::Day).dtype(false),
        Temporal::Timestamp(TimeUnit::Second, Some(&zone)).dtype(false),
    ] {
        assert_fails(dtype.to_flatbuffer(), ErrorKind::Invalid);
    }
}
