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

use crate::{array, counting, file_of, line_items};

#[track_caller]
fn assert_round_trip(batch: &RecordBatch) {
    for compact in [false, true] {
        let file = File::from_bytes(file_bytes(
            std::slice::from_ref(batch),
            WriteOptions::compact(compact),
        ))
        .unwrap();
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
    let (numbers, text) = (
        array(Int32Array::from(vec![Some(1), None, Some(3)])),
        array(StringArray::from(vec![Some("éé"), None, Some("abcd")])),
    );
    let lists = array(ListArray::from_iter_primitive::<Int32Type, _, _>([
        Some(vec![Some(1), None]),
        None,
        Some(vec![Some(3), Some(4)]),
    ]));
    let casts = |from: &ArrayRef, types: &str| {
        types
            .split(';')
            .map(|to| cast(from, &to.parse().unwrap()).unwrap())
            .collect::<Vec<_>>()
    };
    let members = UnionFields::try_new(
        [3, 7],
        [
            Field::new("n", DataType::Int32, true),
            Field::new("s", DataType::Utf8, true),
        ],
    )
    .unwrap();
    let union = |offsets: Option<Vec<i32>>| {
        array(
            UnionArray::try_new(
                members.clone(),
                vec![3, 3, 7].into(),
                offsets.map(Into::into),
                vec![numbers.clone(), text.clone()],
            )
            .unwrap(),
        )
    };
    let columns = [
        casts(
            &numbers,
            "Boolean;Int8;UInt64;Float16;Float64;Date32;Time32(ms);Interval(YearMonth);Dictionary(UInt8, Int32)",
        ),
        casts(
            &numbers,
            "Decimal32(7, 2);Decimal64(15, 2);Decimal128(38, 2);Decimal256(20, 2);Decimal256(76, 2)",
        ),
        casts(
            &cast(&numbers, &DataType::Int64).unwrap(),
            "Duration(s);Time64(ns);Timestamp(ns);Timestamp(s, \"+05:30\")",
        ),
        casts(
            &text,
            "Utf8;LargeUtf8;Utf8View;Binary;LargeBinary;BinaryView;Dictionary(Int16, Utf8)",
        ),
        casts(
            &cast(&text, &DataType::Binary).unwrap(),
            "FixedSizeBinary(4)",
        ),
        casts(
            &lists,
            "List(Int32);LargeList(Int32);ListView(Int32);LargeListView(Int32);FixedSizeList(2 x Int32)",
        ),
        vec![
            array(NullArray::new(3)),
            array(IntervalDayTimeArray::from(vec![
                Some(IntervalDayTime::new(1, -2)),
                None,
                None,
            ])),
            array(IntervalMonthDayNanoArray::from(vec![
                Some(IntervalMonthDayNano::new(1, 2, -3)),
                None,
                None,
            ])),
            array(RunArray::<Int16Type>::from_iter([
                Some("a"),
                Some("a"),
                None,
            ])),
            array(
                MapArray::new_from_strings(["a", "b", "c"].into_iter(), &numbers, &[0, 2, 2, 3])
                    .unwrap(),
            ),
            array(StructArray::new_empty_fields(3, numbers.nulls().cloned())),
            union(None),
            union(Some(vec![0, 1, 0])),
        ],
    ];
    let columns = columns.concat();
    let field = |(index, column): (usize, &ArrayRef)| {
        Field::new(format!("c{index}"), column.data_type().clone(), true)
            .with_metadata([("unit".into(), "m".into())].into())
    };
    let schema = Schema::new_with_metadata(
        columns.iter().enumerate().map(field).collect::<Vec<_>>(),
        [("k".into(), "v".into())].into(),
    );
    RecordBatch::try_new(schema.into(), columns).unwrap()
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
    let back = file_of(&RecordBatch::try_new(schema.into(), vec![array(column)]).unwrap())
        .take(&[0])
        .unwrap();
    assert_eq!(back.column(0).as_any_dictionary().values(), &levels);
    assert_eq!(back.schema().field(0).dict_is_ordered(), Some(true));
}

#[test]
fn dictionaries_that_outgrow_their_keys_together_come_back() {
    let piece = |from: i64| {
        batch([(
            "d",
            array(DictionaryArray::new(
                Int8Array::from_iter_values(0..100),
                array(Int64Array::from_iter_values(from..from + 100)),
            )),
        )])
    };
    let file = File::from_bytes(file_bytes(
        &[piece(0), piece(100), piece(200)],
        WriteOptions::default(),
    ))
    .unwrap();
    let plain = file
        .scan()
        .batches()
        .unwrap()
        .map(|batch| cast(batch.unwrap().column(0), &DataType::Int64).unwrap());
    assert!(
        plain
            .flat_map(|it| it.as_primitive::<Int64Type>().values().to_vec())
            .eq(0..300)
    );
}

#[test]
fn strings_come_as_views_or_dictionaries_on_request() {
    let table = line_items(3000).project(&[1, 2]).unwrap();
    for (form, name) in [
        (StringForm::Views, "Utf8View"),
        (StringForm::Dictionaries, "Dictionary(UInt32, Utf8View)"),
    ] {
        for (found, expected) in file_of(&table)
            .scan()
            .strings(form)
            .into_batch()
            .unwrap()
            .columns()
            .iter()
            .zip(table.columns())
        {
            assert_eq!(
                (
                    found.data_type().to_string(),
                    &cast(found, &DataType::Utf8).unwrap()
                ),
                (name.into(), expected)
            );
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
    assert_round_trip(&batch([("x", array(Float64Array::from(zeros.clone())))]));
    assert_round_trip(&batch([(
        "x",
        array(Float64Array::from([&zeros[..], &odd].concat())),
    )]));
}

#[test]
fn null_and_empty_lists_stay_apart_and_what_a_null_hides_is_not_stored() {
    let (item, secret) = (
        Arc::new(Field::new("item", DataType::Utf8, true)),
        Some("not to be stored"),
    );
    let lists = |nulls: Vec<bool>| {
        let elements = array(StringArray::from(vec![secret, None, Some("x")]));
        array(ListArray::new(
            item.clone(),
            OffsetBuffer::from_lengths([1, 0, 1, 1]),
            elements,
            Some(nulls.into()),
        ))
    };
    let (field, hidden) = (
        Field::new("s", DataType::Utf8, false),
        array(StringArray::from(vec![secret; 4])),
    );
    let structs = array(StructArray::new(
        [field].into_iter().collect(),
        vec![hidden],
        Some(NullBuffer::new_null(4)),
    ));
    let table = batch([
        ("some", lists(vec![false, true, true, true])),
        ("none", lists(vec![false; 4])),
        ("struct", structs),
    ]);
    assert_round_trip(&table);
    assert!(
        !file_bytes(&[table], WriteOptions::default())
            .windows(6)
            .any(|bytes| bytes == b"not to")
    );
}

#[test]
fn the_bytes_depend_on_neither_batching_nor_threads() {
    let item = |values: &ArrayRef| Arc::new(Field::new("item", values.data_type().clone(), true));
    let lists = |values: ArrayRef, size| {
        array(ListArray::new(
            item(&values),
            OffsetBuffer::from_repeated_length(size, values.len() / size),
            values,
            None,
        ))
    };
    let nested = batch([(
        "v",
        lists(
            lists(
                array(Float32Array::from_iter_values(
                    (0..6_000_000).map(|it| (it % 977) as f32),
                )),
                500,
            ),
            2,
        ),
    )]);
    for table in [nested, line_items(140_000).project(&[0, 1, 2, 9]).unwrap()] {
        let (rows, step) = (table.num_rows(), table.num_rows() / 12 + 1);
        let pieces: Vec<_> = (0..rows)
            .step_by(step)
            .map(|start| table.slice(start, step.min(rows - start)))
            .collect();
        let whole = file_bytes(
            std::slice::from_ref(&table),
            WriteOptions {
                threads: 1,
                ..Default::default()
            },
        );
        assert!(
            whole
                == file_bytes(
                    &pieces,
                    WriteOptions {
                        threads: 4,
                        ..Default::default()
                    }
                )
        );
        assert!(
            File::from_bytes(whole)
                .unwrap()
                .scan()
                .into_batch()
                .unwrap()
                == table
        );
    }
}

#[test]
fn no_rows_and_no_columns_come_back() {
    assert_round_trip(&RecordBatch::new_empty(every_type().schema()));
    assert_round_trip(&batch([("a", counting(2))]).project(&[]).unwrap());
}

#[test]
fn what_could_not_be_read_back_is_refused() {
    let refusal = |table: RecordBatch| {
        let written = WriteOptions::default()
            .writer(Vec::new(), table.schema())
            .and_then(|mut it| it.write(&table).and_then(|()| it.finish()));
        written
            .map(drop)
            .map_err(|error| (error.kind(), error.to_string()))
            .unwrap_err()
    };
    assert_eq!(
        refusal(batch([("a", counting(1)), ("a", counting(1))])),
        (
            ErrorKind::Invalid,
            "two fields are named \"a\"; rename one".into()
        )
    );
    let too_long = Decimal128Array::from(vec![1000])
        .with_precision_and_scale(3, 0)
        .unwrap();
    assert_eq!(
        refusal(batch([("d", array(too_long))])),
        (
            ErrorKind::Invalid,
            "column \"d\": a value has too many digits for decimal(3, 0)?".into()
        )
    );
}

#[test]
fn metadata_can_be_set_until_the_end() {
    let table = batch([("a", counting(2))]);
    let mut writer = WriteOptions::default()
        .writer(Vec::new(), table.schema())
        .unwrap();
    writer.write(&table).unwrap();
    writer.set_metadata("k".repeat(100), "v");
    assert_eq!(
        File::from_bytes(writer.finish().unwrap())
            .unwrap()
            .metadata()[&"k".repeat(100)],
        "v"
    );
}
