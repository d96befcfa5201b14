//! Batches of other types than the writer's: what is converted, and what is refused.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field, FieldRef, Schema, UnionFields, UnionMode};
use rand::prelude::*;
use vortex_file::array::arrow::Conform::{Lenient, Strict};
use vortex_file::array::arrow::{Conform, conform, merge_field_metadata};
use vortex_file::{File, Result, WriteOptions};
use vortex_testkit::{batch, file_bytes, for_seeds, random_array, random_type};

use crate::array;
use crate::round_trips::every_type;

fn field(data_type: &DataType) -> Field {
    Field::new("x", data_type.clone(), true)
}

fn convert(array: &ArrayRef, to: &DataType, rule: Conform) -> Result<ArrayRef> {
    let converted = conform(array, &field(array.data_type()), &field(to), rule)?;
    assert_eq!(converted.data_type(), to);
    converted.to_data().validate_full().unwrap();
    Ok(converted)
}

fn shown(array: &dyn Array) -> Vec<String> {
    let options = FormatOptions::new().with_null("null");
    let formatter = ArrayFormatter::try_new(array, &options).unwrap();
    let rows = (0..array.len()).map(|row| formatter.value(row).to_string());
    rows.collect()
}

/// One value of the type `data_type`, parsed by Arrow.
fn value(text: &str, data_type: &str) -> ArrayRef {
    let data_type = data_type.parse().unwrap();
    let mut source = array(StringArray::from(vec![text]));
    if matches!(data_type, DataType::Duration(_)) {
        source = cast(&source, &DataType::Int64).unwrap();
    }
    let value = cast(&source, &data_type).unwrap();
    assert_eq!(value.null_count(), 0, "{text} as {data_type}");
    value
}

/// Each line is a value, its type, a target type, and the result or `!` for a refusal.
fn check_cases(rule: Conform, cases: &str) {
    for case in cases.trim().lines() {
        let parts: Vec<_> = case.split('|').map(str::trim).collect();
        let converted = convert(&value(parts[0], parts[1]), &parts[2].parse().unwrap(), rule);
        let found = converted.map_or("!".into(), |converted| shown(&converted).remove(0));
        assert_eq!(found, parts[3], "{case}");
    }
}

#[test]
fn a_cast_is_made_only_where_the_value_is_kept() {
    check_cases(
        Strict,
        r#"
        127 | Int64 | Int8 | 127
        128 | Int64 | Int8 | !
        -1 | Int8 | UInt64 | !
        18446744073709551615 | UInt64 | Int64 | !
        9007199254740992 | Int64 | Float64 | 9007199254740992.0
        9007199254740993 | Int64 | Float64 | !
        9223372036854775807 | Int64 | Float64 | !
        16777217 | Int32 | Float32 | !
        2049 | Int16 | Float16 | !
        70000 | Int32 | Float16 | !
        3 | Float64 | Int8 | 3
        3.5 | Float64 | Int8 | !
        NaN | Float64 | Int64 | !
        NaN | Float64 | Float32 | NaN
        0.5 | Float64 | Float32 | 0.5
        0.1 | Float64 | Float32 | !
        1e50 | Float64 | Float32 | !
        1.50 | Decimal128(5, 2) | Decimal32(2, 1) | 1.5
        1.55 | Decimal128(5, 2) | Decimal32(2, 1) | !
        10.5 | Decimal128(5, 2) | Decimal128(3, 2) | !
        -1.5 | Decimal64(5, 2) | Decimal256(70, 4) | -1.5000
        2.00 | Decimal128(5, 2) | UInt8 | 2
        2.01 | Decimal128(5, 2) | UInt8 | !
        1000 | Int32 | Decimal128(5, 2) | !
        -0.25 | Float32 | Decimal128(5, 2) | -0.25
        0.1 | Float64 | Decimal128(5, 2) | !
        inf | Float64 | Decimal128(5, 2) | !
        -0.25 | Decimal128(5, 2) | Float32 | -0.25
        0.10 | Decimal128(5, 2) | Float64 | !
        3000 | Duration(ms) | Duration(s) | PT3S
        3001 | Duration(ms) | Duration(s) | !
        3 | Duration(s) | Int64 | !
        2020-01-02 | Date32 | Timestamp(ns) | 2020-01-02T00:00:00
        9999-01-02 | Date32 | Timestamp(ns) | !
        2020-01-02 | Date32 | Timestamp(s, "UTC") | !
        2020-01-02T00:00:00 | Timestamp(s) | Date32 | 2020-01-02
        2020-01-02T00:00:01 | Timestamp(s) | Date64 | !
        2020-01-02T00:00:01 | Timestamp(s) | Timestamp(s, "UTC") | !
        2020-01-02T00:00:01Z | Timestamp(s, "UTC") | Timestamp(s) | !
        2020-01-02T00:00:01Z | Timestamp(s, "UTC") | Timestamp(ms, "+00:00") | 2020-01-02T00:00:01Z
        2020-01-02T00:00:00Z | Timestamp(s, "Asia/Calcutta") | Timestamp(s, "+0530") | 2020-01-02T05:30:00+05:30
        2020-01-02T00:00:00Z | Timestamp(s, "UTC") | Timestamp(s, "Europe/Oslo") | !
        01:02:03 | Time64(ns) | Time32(s) | 01:02:03
        01:02:03.5 | Time64(ns) | Time32(s) | !
        2 days | Interval(MonthDayNano) | Interval(DayTime) | 2 days
        1 month | Interval(YearMonth) | Interval(DayTime) | !
        7 | Utf8 | Int8 | !
        7 | Int8 | Utf8 | !
        true | Boolean | Int8 | !
        ab | Utf8 | Binary | !
        ab | LargeUtf8 | Dictionary(Int8, Utf8View) | ab
        ab | Binary | FixedSizeBinary(2) | 6162
        ab | Binary | FixedSizeBinary(3) | !
        "#,
    );
}

#[test]
fn text_converts_leniently_where_it_spells_the_value_exactly() {
    check_cases(
        Lenient,
        r#"
        7 | Int8 | Utf8View | 7
        2020-01-02 | Date32 | Utf8 | 2020-01-02
        ab | Binary | Utf8 | ab
        -7.0 | Utf8 | Int8 | -7
        1e2 | Utf8 | Int8 | 100
        7.5 | Utf8 | Int8 | !
        seven | Utf8 | Int8 | !
        0.1 | Utf8 | Float32 | 0.1
        0.10000000000000001 | Utf8 | Float64 | 0.1
        -inf | Utf8 | Float64 | -inf
        1e50 | Utf8 | Float32 | !
        1e-50 | Utf8 | Float32 | !
        9007199254740993 | Utf8 | Float64 | !
        1.250 | Utf8 | Decimal128(5, 2) | 1.25
        1.255 | Utf8 | Decimal128(5, 2) | !
        TRUE | Utf8 | Boolean | true
        t | Utf8 | Boolean | !
        2020-01-02 | Utf8 | Date32 | 2020-01-02
        2020-01-02 03:00:00 | Utf8 | Date32 | !
        2020-01-02 03:00:00.5 | Utf8 | Timestamp(s) | !
        2020-01-02 03:00:00.0000000001 | Utf8 | Timestamp(ns) | !
        2020-01-02 03:00:00 | Utf8 | Timestamp(s, "UTC") | !
        2020-01-02 03:00:00+01:00 | Utf8 | Timestamp(s) | !
        2020-01-02 03:00:00+01:00 | Utf8 | Timestamp(s, "UTC") | 2020-01-02T02:00:00Z
        03:00:01 | Utf8 | Time32(s) | 03:00:01
        2020-01-02T00:00:00Z | Timestamp(s, "UTC") | Timestamp(s, "+01:00") | 2020-01-02T01:00:00+01:00
        3.5 | Float64 | Int8 | !
        "#,
    );
}

fn structs(fields: &[(&str, ArrayRef)]) -> ArrayRef {
    array(StructArray::from(batch(fields.iter().cloned())))
}

fn written(batches: &[RecordBatch]) -> Result<RecordBatch> {
    let mut writer = WriteOptions::default().writer(Vec::new(), batches[0].schema())?;
    for batch in batches {
        writer.write(batch)?;
    }
    File::from_bytes(writer.finish()?)?.scan().into_batch()
}

#[test]
fn a_writer_matches_columns_and_fields_by_name() {
    let one = value("1", "Int64");
    let two = value("2", "Int64");
    let place = structs(&[("lat", one.clone()), ("lon", two.clone())]);
    let swapped = structs(&[("lon", two.clone()), ("lat", value("1", "Int8"))]);
    let first = batch([("id", one.clone()), ("at", place)]);
    let second = batch([("at", swapped), ("id", one.clone())]);
    let back = written(&[first.clone(), second]).unwrap();
    assert_eq!(back.slice(1, 1), first);

    let refusal = |at: ArrayRef| {
        let other = batch([("id", one.clone()), ("at", at)]);
        written(&[first.clone(), other]).unwrap_err().to_string()
    };
    assert_eq!(
        refusal(structs(&[
            ("lat", one.clone()),
            ("lon", value("2.5", "Float64"))
        ])),
        "field \"at.lon\": cannot convert Float64 to Int64: the value \"2.5\" would change"
    );
    assert!(refusal(structs(&[("lat", one.clone())])).ends_with("\"lon\" is missing"));
    let extra = structs(&[("lat", two.clone()), ("lon", two.clone()), ("z", two)]);
    assert!(refusal(extra).ends_with("\"z\" is not expected"));
}

#[test]
fn a_reader_fills_missing_fields_and_drops_extra_ones() {
    let stored = structs(&[("a", value("1", "Int8")), ("b", value("2", "Int8"))]);
    let to = r#"Struct("c": Utf8, "a": Int64)"#.parse().unwrap();
    let converted = convert(&stored, &to, Lenient).unwrap();
    assert_eq!(shown(&converted), ["{c: null, a: 1}"]);
    let required = r#"Struct("c": non-null Utf8)"#.parse().unwrap();
    assert!(convert(&stored, &required, Lenient).is_err());
}

#[test]
fn values_under_nulls_and_unused_values_are_ignored() {
    let numbers = array(Int64Array::from(vec![1, 1000]));
    let item = Arc::new(Field::new("item", DataType::Int64, false));
    let nulls = Some(NullBuffer::from(vec![true, false]));
    let offsets = OffsetBuffer::from_lengths([1, 1]);
    let lists = ListArray::new(item.clone(), offsets, numbers.clone(), nulls.clone());
    let fixed = FixedSizeListArray::new(item.clone(), 1, numbers.clone(), nulls.clone());
    let fields = StructArray::new([item].into(), vec![numbers.clone()], nulls);
    let keyed = DictionaryArray::new(Int8Array::from(vec![Some(0), None]), numbers);
    for (source, to) in [
        (array(lists.clone()), "LargeList(non-null Int8)"),
        (array(lists), "FixedSizeList(1 x non-null Int8)"),
        (array(fixed), "FixedSizeList(1 x non-null Int8)"),
        (array(fields), r#"Struct("item": non-null Int8)"#),
        (array(keyed), "Dictionary(Int8, Int8)"),
    ] {
        let converted = convert(&source, &to.parse().unwrap(), Strict).unwrap();
        assert_eq!(shown(&converted), shown(&source));
    }
}

#[test]
fn a_null_key_into_runs_stays_null() {
    let runs = array(RunArray::<Int16Type>::from_iter(["a", "a"]));
    let keyed = DictionaryArray::new(Int8Array::from(vec![Some(1), None]), runs);
    let plain = convert(&array(keyed), &DataType::Utf8, Strict).unwrap();
    assert_eq!(shown(&plain), ["a", "null"]);
}

#[test]
fn a_column_of_only_nulls_converts_to_any_type() {
    for from in [DataType::Null, DataType::Float64, DataType::Utf8] {
        for to in every_type().schema().fields() {
            let converted = convert(&new_null_array(&from, 3), to.data_type(), Strict).unwrap();
            assert_eq!(converted.logical_null_count(), 3, "{to}");
        }
    }
}

#[test]
fn the_members_of_a_union_match_by_name() {
    let number = Field::new("n", DataType::Int64, true);
    let text = Field::new("s", DataType::Utf8View, true);
    let members = UnionFields::try_new([3, 1], [text, number]).unwrap();
    for source in every_type().columns() {
        if matches!(source.data_type(), DataType::Union(..)) {
            for mode in [UnionMode::Dense, UnionMode::Sparse] {
                let to = DataType::Union(members.clone(), mode);
                assert_eq!(shown(&convert(source, &to, Strict).unwrap()), shown(source));
            }
        }
    }
}

/// A type that holds every value of `data_type`, in other layouts and with its fields in another order.
fn roomier(rng: &mut StdRng, data_type: &DataType) -> DataType {
    use DataType::*;
    let mut child = |field: &FieldRef| {
        let data_type = roomier(rng, field.data_type());
        Arc::new(field.as_ref().clone().with_data_type(data_type))
    };
    let plain = match data_type {
        List(element) | FixedSizeList(element, _) => {
            let element = child(element);
            [List, LargeList, ListView, LargeListView]
                .choose(rng)
                .unwrap()(element)
        }
        Struct(fields) => Struct(fields.iter().rev().map(child).collect()),
        Map(entry, sorted) => {
            let Struct(parts) = entry.data_type() else {
                unreachable!()
            };
            let parts = [parts[0].clone(), child(&parts[1])];
            Map(Field::new_struct("pairs", parts, false).into(), *sorted)
        }
        Null => return Null,
        Int8 | UInt8 | Int16 | UInt16 | Int32 | UInt32 | Float16 | Float32 => Float64,
        Int64 | UInt64 | Decimal128(..) => Decimal256(50, 5),
        Utf8 | Utf8View | LargeUtf8 => [Utf8, Utf8View, LargeUtf8].choose(rng).unwrap().clone(),
        Binary => BinaryView,
        Date32 => Timestamp(arrow_schema::TimeUnit::Second, None),
        other => other.clone(),
    };
    match rng.random_range(0..5) {
        0 => Dictionary(Int32.into(), plain.into()),
        1 => RunEndEncoded(
            Field::new("run_ends", Int32, false).into(),
            Field::new("values", plain, true).into(),
        ),
        _ => plain,
    }
}

#[test]
fn random_arrays_survive_a_roomier_type() {
    for_seeds(400, |rng| {
        let data_type = random_type(rng, 2);
        let whole = random_array(rng, &data_type, 40);
        let source = whole.slice(rng.random_range(0..10), rng.random_range(0..30));
        let roomy = convert(&source, &roomier(rng, &data_type), Strict).unwrap();
        assert_eq!(&convert(&roomy, &data_type, Strict).unwrap(), &source);

        let table = batch([("x", source)]);
        let mixed = [table.clone(), batch([("x", roomy)])];
        let same = [table.clone(), table];
        assert_eq!(written(&mixed).unwrap(), written(&same).unwrap());
    });
}

#[test]
fn dictionaries_and_large_layouts_store_the_same_rows_as_plain_ones() {
    let plain = crate::line_items(3000).project(&[0, 1, 2]).unwrap();
    let as_types = |types: [&str; 3]| {
        let columns = ["key", "comment", "mode"].into_iter().zip(plain.columns());
        batch(
            columns
                .zip(types)
                .map(|((name, column), to)| (name, cast(column, &to.parse().unwrap()).unwrap())),
        )
    };
    let other = as_types(["Dictionary(Int16, Int64)", "LargeUtf8", "Utf8View"]);
    let bytes = |second: RecordBatch| file_bytes(&[plain.clone(), second], Default::default());
    assert!(bytes(other) == bytes(plain.clone()));
}

fn extension(name: &str, parameters: &str) -> Field {
    let metadata = [
        ("ARROW:extension:name".into(), name.into()),
        ("ARROW:extension:metadata".into(), parameters.into()),
    ];
    field(&DataType::Int64).with_metadata(metadata.into())
}

#[test]
fn extension_types_must_mean_the_same() {
    let months = extension("pandas.period", r#"{"freq": "M"}"#);
    let one = value("1", "Int64");
    for (other, fits) in [
        (extension("pandas.period", r#"{"freq":"M"}"#), true),
        (extension("pandas.period", r#"{"freq": "D"}"#), false),
        (extension("another", r#"{"freq": "M"}"#), false),
        (field(&DataType::Int64), false),
    ] {
        assert_eq!(conform(&one, &other, &months, Lenient).is_ok(), fits);
        assert_eq!(merge_field_metadata(&months, &other).is_ok(), fits);
    }
}

/// A batch of one ordered dictionary, with a row for each of `rows`.
fn ordered(categories: &[&str], rows: &[i32]) -> RecordBatch {
    let keys = if categories.len() < 128 {
        DataType::Int8
    } else {
        DataType::Int16
    };
    let column = DictionaryArray::<Int32Type>::new(
        rows.to_vec().into(),
        array(StringArray::from(categories.to_vec())),
    );
    let data_type = DataType::Dictionary(keys.into(), DataType::Utf8.into());
    let schema = Schema::new(vec![field(&data_type).with_dict_is_ordered(true)]);
    RecordBatch::try_new(schema.into(), vec![cast(&column, &data_type).unwrap()]).unwrap()
}

fn categories_of(batch: &RecordBatch) -> Vec<String> {
    shown(batch.column(0).as_any_dictionary().values())
}

#[test]
fn an_ordered_dictionary_grows_in_an_order_that_agrees_with_every_batch() {
    let mut batches = vec![
        ordered(&["a", "c"], &[1]),
        ordered(&["b", "c", "d"], &[0]),
        ordered(&["b", "a"], &[]),
    ];
    let back = written(&batches).unwrap();
    assert_eq!(categories_of(&back), ["b", "a", "c", "d"]);
    assert_eq!(shown(back.column(0)), ["c", "b"]);

    batches.push(ordered(&["d", "a"], &[]));
    let refusal = written(&batches).unwrap_err().to_string();
    assert!(refusal.contains("contradicts"), "{refusal}");
}

#[test]
fn keys_widen_when_a_dictionary_outgrows_them() {
    let names: Vec<String> = (0..300).map(|number| number.to_string()).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let back = written(&[ordered(&names[..5], &[4]), ordered(&names, &[299])]).unwrap();
    assert_eq!(categories_of(&back), names);
    assert_eq!(shown(back.column(0)), ["4", "299"]);
}

#[test]
fn the_metadata_of_a_polars_enum_grows_with_its_dictionary() {
    const KEY: &str = "_PL_ENUM_VALUES2";
    let listed = |batch: RecordBatch, listing: &str| {
        let metadata = [(KEY.into(), listing.into())].into();
        let field = batch.schema().field(0).clone().with_metadata(metadata);
        RecordBatch::try_new(Schema::new(vec![field]).into(), batch.columns().to_vec()).unwrap()
    };
    let first = listed(ordered(&["a", "é;"], &[1]), "1;a3;é;");
    let second = listed(ordered(&["a", "b", "é;"], &[1]), "1;a1;b3;é;");
    let back = written(&[first.clone(), second.clone(), ordered(&["z"], &[0])]).unwrap();
    assert_eq!(back.schema().field(0).metadata()[KEY], "1;a1;b3;é;1;z");

    let field_of = |batch: &RecordBatch| batch.schema().field(0).clone();
    let stale = conform(
        second.column(0),
        &field_of(&second),
        &field_of(&first),
        Lenient,
    );
    assert!(stale.unwrap_err().to_string().contains("lacks a category"));
    let backwards = field_of(&listed(first, "3;é;1;a"));
    assert!(merge_field_metadata(&field_of(&second), &backwards).is_err());
}
