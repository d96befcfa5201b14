//! Files that differ.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::*;
use arrow_schema::{DataType, Field, Schema};
use vortex_dataset::{Dataset, DatasetOptions};
use vortex_file::{Expr, Result};
use vortex_testkit::batch;

use crate::{folder_of, texts};

fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

/// `texts` as values of the type that `data_type` names.
fn typed(data_type: &str, texts: &[Option<&str>]) -> ArrayRef {
    let texts = StringArray::from(texts.to_vec());
    arrow_cast::cast(&texts, &data_type.parse().unwrap()).unwrap()
}

/// The column `x` of a folder with these two files.
fn merged(
    first: ArrayRef,
    second: ArrayRef,
    schema: Option<Schema>,
) -> Result<(DataType, Vec<String>)> {
    let folder = folder_of([
        ("a.vortex", batch([("x", first)])),
        ("b.vortex", batch([("x", second)])),
    ]);
    let options = DatasetOptions {
        schema: schema.map(Arc::new),
        ..DatasetOptions::default()
    };
    let dataset = options.open([folder.path()])?;
    dataset.scan().into_batch()?;
    let data_type = dataset.schema()?.field(0).data_type().clone();
    Ok((data_type, texts(dataset.scan(), "x")))
}

#[test]
fn a_merge_keeps_every_value() {
    for [first_type, first, second_type, second, merged_type] in [
        ["Int32", "1", "Int64", "1099511627776", "Int64"],
        [
            "Int8",
            "-1",
            "UInt64",
            "18446744073709551615",
            "Decimal128(20, 0)",
        ],
        ["Int64", "9007199254740992", "Float64", "0.5", "Float64"],
        ["Dictionary(Int8, Utf8)", "a", "Utf8View", "b", "LargeUtf8"],
        [
            "Date32",
            "2024-01-01",
            "Timestamp(ms)",
            "2024-01-01T10:00:00",
            "Timestamp(ms)",
        ],
        [
            "Timestamp(s, \"UTC\")",
            "2024-01-01",
            "Timestamp(us, \"+00:00\")",
            "2024-01-02",
            "Timestamp(us, \"UTC\")",
        ],
    ] {
        let expected = typed(merged_type, &[Some(first), Some(second)]);
        let text = |row| arrow_cast::display::array_value_to_string(&expected, row).unwrap();
        let found = merged(
            typed(first_type, &[Some(first)]),
            typed(second_type, &[Some(second)]),
            None,
        );
        assert_eq!(
            found.unwrap(),
            (expected.data_type().clone(), vec![text(0), text(1)])
        );
    }
}

#[test]
fn durations_of_two_units_are_stored_alike_and_still_converted() {
    let seconds = batch([("x", array(DurationSecondArray::from(vec![3])))]);
    let milliseconds = batch([("x", array(DurationMillisecondArray::from(vec![3, 3000])))]);
    let folder = folder_of([("a.vortex", seconds), ("b.vortex", milliseconds)]);
    let scan = Dataset::open(folder.path()).unwrap().scan();
    let found = scan
        .filter(Expr::parse("x = INTERVAL 3 SECOND").unwrap())
        .into_batch();
    let expected = batch([("x", array(DurationMillisecondArray::from(vec![3000, 3000])))]);
    assert_eq!(found.unwrap(), expected);
}

#[test]
fn where_no_type_holds_both_the_error_names_the_files_and_the_column() {
    for [first_type, first, second_type, second] in [
        ["Int64", "1", "Utf8", "x"],
        ["Int64", "9007199254740993", "Float64", "0.5"],
        ["Timestamp(s)", "9999-12-31", "Timestamp(ns)", "2024-01-01"],
        [
            "Timestamp(s)",
            "2024-01-01",
            "Timestamp(s, \"UTC\")",
            "2024-01-01",
        ],
    ] {
        let found = merged(
            typed(first_type, &[Some(first)]),
            typed(second_type, &[Some(second)]),
            None,
        );
        let message = found.unwrap_err().to_string();
        let names = ["a.vortex", "b.vortex", "column \"x\""];
        assert!(names.iter().all(|name| message.contains(name)), "{message}");
    }
}

#[test]
fn a_column_of_only_nulls_merges_with_any_type() {
    for nothing in [typed("Utf8", &[None]), array(NullArray::new(1))] {
        let date = typed("Date32", &[Some("2024-01-01")]);
        let found = merged(nothing.clone(), date.clone(), None).unwrap();
        assert_eq!(
            found,
            (DataType::Date32, vec!["null".into(), "2024-01-01".into()])
        );
        assert_eq!(
            merged(date.clone(), nothing.slice(0, 0), None).unwrap().1,
            ["2024-01-01"]
        );
        assert_eq!(
            merged(nothing.clone(), nothing.clone(), None).unwrap().0,
            *nothing.data_type()
        );
    }
}

#[test]
fn a_schema_settles_the_rest_and_changes_no_value() {
    let as_type = |data_type| Some(Schema::new(vec![Field::new("x", data_type, true)]));
    let number = || typed("Int64", &[Some("10")]);
    let text = |text| typed("Utf8", &[Some(text)]);
    assert_eq!(
        merged(number(), text("x"), as_type(DataType::Utf8))
            .unwrap()
            .1,
        ["10", "x"]
    );
    assert_eq!(
        merged(number(), text("7"), as_type(DataType::Int8))
            .unwrap()
            .1,
        ["10", "7"]
    );
    for misfit in ["x", "1000", "1.5"] {
        let error = merged(number(), text(misfit), as_type(DataType::Int8)).unwrap_err();
        assert!(
            error.to_string().contains("b.vortex: column \"x\""),
            "{error}"
        );
    }
}

#[test]
fn bounds_do_not_survive_a_cast_to_text() {
    let folder = folder_of([("a.vortex", record_batch!(("x", Int64, [2, 10])).unwrap())]);
    let options = DatasetOptions {
        schema: Some(Schema::new(vec![Field::new("x", DataType::Utf8, true)]).into()),
        ..DatasetOptions::default()
    };
    let scan = options.open([folder.path()]).unwrap().scan();
    assert_eq!(
        texts(scan.filter(Expr::parse("x < '2'").unwrap()), "x"),
        ["10"]
    );
}

#[test]
fn nested_fields_match_by_name_and_can_be_filtered() {
    let place = |fields: Vec<(&str, ArrayRef)>| {
        batch([("at", array(StructArray::try_from(fields).unwrap()))])
    };
    let old = place(vec![
        ("lat", typed("Int8", &[Some("1")])),
        ("lon", typed("Int8", &[Some("2")])),
    ]);
    let new = place(vec![
        ("city", typed("Utf8", &[Some("Oslo")])),
        ("lon", typed("Int64", &[Some("4")])),
    ]);
    let folder = folder_of([
        ("a.vortex", old),
        ("b.vortex", new),
        ("c.vortex", crate::numbered(0)),
    ]);
    let dataset = Dataset::open(folder.path()).unwrap();
    assert_eq!(texts(dataset.scan(), "at.lon"), ["2", "4", "null"]);
    assert_eq!(
        texts(dataset.scan().take(&[2, 0, 1]), "at.city"),
        ["null", "null", "Oslo"]
    );
    assert_eq!(
        texts(
            dataset.scan().filter(Expr::parse("at.lon > 2").unwrap()),
            "at.lat"
        ),
        ["null"]
    );
}

fn categories(values: &[&str], used: i8) -> RecordBatch {
    let values = array(StringArray::from(values.to_vec()));
    let column = array(DictionaryArray::<Int8Type>::new(vec![used].into(), values));
    let field = Field::new("x", column.data_type().clone(), true).with_dict_is_ordered(true);
    RecordBatch::try_new(Schema::new(vec![field]).into(), vec![column]).unwrap()
}

#[test]
fn ordered_dictionaries_get_one_order_if_there_is_one() {
    let dictionary = |second: &[&str]| {
        let files = [
            ("a.vortex", categories(&["lo", "hi"], 1)),
            ("b.vortex", categories(second, 1)),
        ];
        let folder = folder_of(files);
        let dataset = Dataset::open(folder.path()).unwrap();
        assert_eq!(texts(dataset.scan(), "x"), ["hi", second[1]]);
        let first = dataset.take(&[0]).unwrap();
        let values = arrow_array::cast::AsArray::as_any_dictionary(first.column(0))
            .values()
            .clone();
        (first.schema().field(0).dict_is_ordered(), values)
    };
    let grown = ["lo", "mid", "hi"];
    assert_eq!(
        dictionary(&grown),
        (Some(true), array(StringArray::from(grown.to_vec())))
    );
    assert_eq!(dictionary(&["hi", "lo"]).0, Some(false));
}

#[test]
fn dictionaries_may_outgrow_their_keys_together() {
    let names: Vec<_> = (0..200).map(|number| number.to_string()).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let all_of = |names: &[&str]| {
        batch([(
            "x",
            array(names.iter().copied().collect::<DictionaryArray<Int8Type>>()),
        )])
    };
    let folder = folder_of([
        ("a.vortex", all_of(&names[..100])),
        ("b.vortex", all_of(&names[100..])),
    ]);
    let dataset = Dataset::open(folder.path()).unwrap();
    let backwards = Vec::from_iter((0..200).rev());
    assert!(
        texts(dataset.scan().take(&backwards), "x")
            .iter()
            .eq(names.iter().rev())
    );
}

#[test]
fn the_order_of_files_does_not_decide_whether_numbers_merge() {
    let mut types = ["Int64", "UInt64", "Float64"];
    for _ in 0..types.len() {
        types.rotate_left(1);
        let files = types.map(|data_type| batch([("x", typed(data_type, &[Some("3")]))]));
        let folder = folder_of(["a.vortex", "b.vortex", "c.vortex"].into_iter().zip(files));
        let dataset = Dataset::open(folder.path()).unwrap();
        assert_eq!(texts(dataset.scan(), "x"), ["3.0"; 3], "{types:?}");
    }
}

#[test]
fn nested_categories_that_contradict_each_other_lose_only_their_order() {
    let nested = |categories: [&str; 2]| {
        let values = array(StringArray::from(categories.to_vec()));
        let column = DictionaryArray::<Int8Type>::new(vec![0, 1].into(), values);
        let field = Field::new("c", column.data_type().clone(), true).with_dict_is_ordered(true);
        array(StructArray::from(vec![(Arc::new(field), array(column))]))
    };
    let (_, values) = merged(nested(["a", "b"]), nested(["b", "a"]), None).unwrap();
    assert_eq!(values, ["{c: a}", "{c: b}", "{c: b}", "{c: a}"]);
}

#[test]
fn a_column_of_nulls_adds_no_categories_of_another_type() {
    let numbers = array(Int64Array::from(vec![5, 6]));
    let nulls = DictionaryArray::<Int8Type>::new(vec![None].into(), numbers);
    let letters = DictionaryArray::<Int8Type>::from_iter(["a", "b"]);
    let folder = folder_of([
        ("a.vortex", batch([("x", array(nulls))])),
        ("b.vortex", batch([("x", array(letters))])),
    ]);
    let rows = Dataset::open(folder.path())
        .unwrap()
        .take(&[0, 1, 2])
        .unwrap();
    let categories = cast::AsArray::as_any_dictionary(rows.column(0)).values();
    assert_eq!(**categories, StringArray::from(vec!["a", "b"]));
}
