//! What goes in comes out.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::{IntervalDayTime, IntervalMonthDayNano, NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema, UnionFields};
use vortex_file::{ErrorKind, File, StringForm, WriteOptions};
use vortex_testkit::{
    arrays_agree_with_arrow, batch, file_bytes, files_agree_with_arrow, for_seeds,
};

use crate::{array, bytes_of, counting, file_of, line_items, on_threads};

#[track_caller]
fn assert_round_trip(batch: &RecordBatch) {
    for compact in [false, true] {
        let bytes = file_bytes(std::slice::from_ref(batch), WriteOptions::compact(compact));
        let file = File::from_bytes(bytes).unwrap();
        assert_eq!(&file.scan().into_batch().unwrap(), batch);
    }
}

#[test]
fn random_arrays_agree_with_arrow() {
    for_seeds(400, arrays_agree_with_arrow);
}

#[test]
fn random_files_and_filters_agree_with_arrow() {
    for_seeds(300, files_agree_with_arrow);
}

/// A column of each Arrow type, with a null where the type has any.
pub fn every_type() -> RecordBatch {
    let columns = columns_of_every_type();
    let mut fields = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let field = Field::new(format!("c{index}"), column.data_type().clone(), true);
        fields.push(field.with_metadata([("unit".into(), "m".into())].into()));
    }
    let schema = Schema::new_with_metadata(fields, [("k".into(), "v".into())].into());
    RecordBatch::try_new(schema.into(), columns).unwrap()
}

fn columns_of_every_type() -> Vec<ArrayRef> {
    let numbers = array(Int32Array::from(vec![Some(1), None, Some(3)]));
    let wide_numbers = cast(&numbers, &DataType::Int64).unwrap();
    let text = array(StringArray::from(vec![Some("éé"), None, Some("abcd")]));
    let bytes = cast(&text, &DataType::Binary).unwrap();
    let lists = array(ListArray::from_iter_primitive::<Int32Type, _, _>([
        Some(vec![Some(1), None]),
        None,
        Some(vec![Some(3), Some(4)]),
    ]));

    // Most types can be had by a cast from one of those.
    let casts = [
        (
            &numbers,
            "Boolean;Int8;UInt64;Float16;Float64;Date32;Time32(ms)",
        ),
        (&numbers, "Interval(YearMonth);Dictionary(UInt8, Int32)"),
        (
            &numbers,
            "Decimal32(7, 2);Decimal64(15, 2);Decimal128(38, 2)",
        ),
        (&numbers, "Decimal256(20, 2);Decimal256(76, 2)"),
        (&wide_numbers, "Duration(s);Time64(ns)"),
        (&wide_numbers, "Timestamp(ns);Timestamp(s, \"+05:30\")"),
        (
            &text,
            "Utf8;LargeUtf8;Utf8View;Binary;LargeBinary;BinaryView",
        ),
        (&text, "Dictionary(Int16, Utf8)"),
        (&bytes, "FixedSizeBinary(4)"),
        (&lists, "List(Int32);LargeList(Int32);ListView(Int32)"),
        (&lists, "LargeListView(Int32);FixedSizeList(2 x Int32)"),
    ];
    let mut columns = Vec::new();
    for (values, types) in casts {
        for data_type in types.split(';') {
            columns.push(cast(values, &data_type.parse().unwrap()).unwrap());
        }
    }

    let day_times = vec![Some(IntervalDayTime::new(1, -2)), None, None];
    let month_day_nanos = vec![Some(IntervalMonthDayNano::new(1, 2, -3)), None, None];
    let runs = RunArray::<Int16Type>::from_iter([Some("a"), Some("a"), None]);
    let maps = MapArray::new_from_strings(["a", "b", "c"].into_iter(), &numbers, &[0, 2, 2, 3]);
    columns.extend([
        array(NullArray::new(3)),
        array(IntervalDayTimeArray::from(day_times)),
        array(IntervalMonthDayNanoArray::from(month_day_nanos)),
        array(runs),
        array(maps.unwrap()),
        array(StructArray::new_empty_fields(3, numbers.nulls().cloned())),
        union_of(&numbers, &text, None),
        union_of(&numbers, &text, Some(vec![0, 1, 0])),
    ]);
    columns
}

/// Two numbers and a string. The union is dense if it has `offsets`, and sparse if not.
fn union_of(numbers: &ArrayRef, text: &ArrayRef, offsets: Option<Vec<i32>>) -> ArrayRef {
    let fields = [
        Field::new("n", DataType::Int32, true),
        Field::new("s", DataType::Utf8, true),
    ];
    let members = UnionFields::try_new([3, 7], fields).unwrap();
    let type_ids = vec![3, 3, 7].into();
    let children = vec![numbers.clone(), text.clone()];
    array(UnionArray::try_new(members, type_ids, offsets.map(Into::into), children).unwrap())
}

#[test]
fn every_arrow_type_comes_back_with_its_metadata() {
    assert_round_trip(&every_type());
}

#[test]
fn extension_types_and_nested_metadata_come_back() {
    let extension =
        |name: &str| HashMap::from([("ARROW:extension:name".to_owned(), name.to_owned())]);
    let item = Arc::new(
        Field::new("x", DataType::Int64, false).with_metadata(extension("vendor.unknown")),
    );
    let tensor = FixedSizeListArray::new(item, 2, counting(6), None);
    let uuid = FixedSizeBinaryArray::try_from_iter([[1; 16], [2; 16], [3; 16]].iter()).unwrap();
    let schema = Schema::new(vec![
        Field::new("tensor", tensor.data_type().clone(), true)
            .with_metadata(extension("arrow.fixed_shape_tensor")),
        Field::new("id", uuid.data_type().clone(), false).with_metadata(extension("arrow.uuid")),
    ]);
    assert_round_trip(
        &RecordBatch::try_new(schema.into(), vec![array(tensor), array(uuid)]).unwrap(),
    );
}

#[test]
fn a_dictionary_keeps_its_order_and_its_unused_values() {
    let levels = array(StringArray::from(vec!["low", "mid", "high"]));
    let column = DictionaryArray::new(
        Int8Array::from(vec![Some(2), None, Some(0)]),
        levels.clone(),
    );
    let schema = Schema::new(vec![
        Field::new("level", column.data_type().clone(), true).with_dict_is_ordered(true),
    ]);
    let table = RecordBatch::try_new(schema.into(), vec![array(column)]).unwrap();
    let back = file_of(&table).take(&[0]).unwrap();
    assert_eq!(back.column(0).as_any_dictionary().values(), &levels);
    assert_eq!(back.schema().field(0).dict_is_ordered(), Some(true));
}

#[test]
fn dictionaries_that_outgrow_their_keys_together_come_back() {
    let piece = |from: i64| {
        let keys = Int8Array::from_iter_values(0..100);
        let values = array(Int64Array::from_iter_values(from..from + 100));
        batch([("d", array(DictionaryArray::new(keys, values)))])
    };
    let pieces = [piece(0), piece(100), piece(200)];
    let file = File::from_bytes(file_bytes(&pieces, WriteOptions::default())).unwrap();
    let mut found = Vec::new();
    for batch in file.scan().batches().unwrap() {
        let plain = cast(batch.unwrap().column(0), &DataType::Int64).unwrap();
        found.extend_from_slice(plain.as_primitive::<Int64Type>().values());
    }
    assert_eq!(found, Vec::from_iter(0..300));
}

#[test]
fn strings_come_as_views_or_dictionaries_on_request() {
    let table = line_items(3000).project(&[1, 2]).unwrap();
    for (form, name) in [
        (StringForm::Views, "Utf8View"),
        (StringForm::Dictionaries, "Dictionary(UInt32, Utf8View)"),
    ] {
        let back = file_of(&table).scan().strings(form).into_batch().unwrap();
        assert_eq!(back.num_columns(), 2);
        for (found, expected) in back.columns().iter().zip(table.columns()) {
            assert_eq!(found.data_type().to_string(), name);
            assert_eq!(&cast(found, &DataType::Utf8).unwrap(), expected);
        }
    }
}

#[test]
fn floats_come_back_bit_for_bit() {
    let odd = [
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
        f64::from_bits(f64::NAN.to_bits() | 1 << 63 | 5),
    ];
    let zeros = [0.0, -0.0].repeat(5000);
    let zeros_and_odd = [zeros.as_slice(), &odd].concat();
    for values in [zeros, zeros_and_odd] {
        assert_round_trip(&batch([("x", array(Float64Array::from(values)))]));
    }
}

#[test]
fn null_and_empty_lists_stay_apart_and_what_a_null_hides_is_not_stored() {
    let secret = Some("not to be stored");
    let lists = |validity: Vec<bool>| {
        let item = Arc::new(Field::new("item", DataType::Utf8, true));
        let offsets = OffsetBuffer::from_lengths([1, 0, 1, 1]);
        let elements = array(StringArray::from(vec![secret, None, Some("x")]));
        array(ListArray::new(
            item,
            offsets,
            elements,
            Some(validity.into()),
        ))
    };
    let fields = vec![Field::new("s", DataType::Utf8, false)].into();
    let hidden = array(StringArray::from(vec![secret; 4]));
    let all_null = Some(NullBuffer::new_null(4));
    let structs = array(StructArray::new(fields, vec![hidden], all_null));
    let table = batch([
        ("some", lists(vec![false, true, true, true])),
        ("none", lists(vec![false; 4])),
        ("struct", structs),
    ]);
    assert_round_trip(&table);
    assert!(!bytes_of(&table).windows(6).any(|bytes| bytes == b"not to"));
}

#[test]
fn the_bytes_depend_on_neither_batching_nor_threads() {
    let lists = |values: ArrayRef, size| {
        let item = Arc::new(Field::new("item", values.data_type().clone(), true));
        let offsets = OffsetBuffer::from_repeated_length(size, values.len() / size);
        array(ListArray::new(item, offsets, values, None))
    };
    let floats = (0..6_000_000).map(|index| (index % 977) as f32);
    let floats = array(Float32Array::from_iter_values(floats));
    let nested = batch([("v", lists(lists(floats, 500), 2))]);
    let flat = line_items(140_000).project(&[0, 1, 2, 9]).unwrap();
    for table in [nested, flat] {
        let rows = table.num_rows();
        let step = rows / 12 + 1;
        let pieces: Vec<_> = (0..rows)
            .step_by(step)
            .map(|start| table.slice(start, step.min(rows - start)))
            .collect();
        let whole = file_bytes(std::slice::from_ref(&table), on_threads(1));
        assert!(whole == file_bytes(&pieces, on_threads(4)));
        let file = File::from_bytes(whole).unwrap();
        assert!(file.scan().into_batch().unwrap() == table);
    }
}

#[test]
fn no_rows_and_no_columns_come_back() {
    assert_round_trip(&RecordBatch::new_empty(every_type().schema()));
    assert_round_trip(&batch([("a", counting(2))]).project(&[]).unwrap());
}

#[test]
fn what_could_not_be_read_back_is_refused() {
    fn write(table: &RecordBatch) -> vortex_file::Result<Vec<u8>> {
        let mut writer = WriteOptions::default().writer(Vec::new(), table.schema())?;
        writer.write(table)?;
        writer.finish()
    }

    let error = write(&batch([("a", counting(1)), ("a", counting(1))])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_eq!(error.to_string(), "two fields are named \"a\"; rename one");

    let too_long = Decimal128Array::from(vec![1000])
        .with_precision_and_scale(3, 0)
        .unwrap();
    let error = write(&batch([("d", array(too_long))])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_eq!(
        error.to_string(),
        "column \"d\": a value has too many digits for decimal(3, 0)?"
    );
}

#[test]
fn metadata_can_be_set_until_the_end() {
    let table = batch([("a", counting(2))]);
    let mut writer = WriteOptions::default()
        .writer(Vec::new(), table.schema())
        .unwrap();
    writer.write(&table).unwrap();
    let key = "k".repeat(100);
    writer.set_metadata(key.clone(), "v");
    let file = File::from_bytes(writer.finish().unwrap()).unwrap();
    assert_eq!(file.metadata()[&key], "v");
}
