//! Parquet and Arrow IPC.

use std::collections::HashMap;
use std::fs::{self, File};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::*;
use arrow_buffer::{IntervalDayTime, OffsetBuffer};
use arrow_ipc::reader::FileReader;
use arrow_schema::{DataType, Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::{FileReader as _, SerializedFileReader};

use crate::{Folder, batch, show};

fn sample() -> RecordBatch {
    let table = batch([
        (
            "text",
            Arc::new(StringArray::from(vec![Some("a"), None, Some("")])),
        ),
        (
            "large",
            Arc::new(LargeBinaryArray::from(vec![
                Some(&b"\xff"[..]),
                None,
                Some(b""),
            ])),
        ),
        (
            "view",
            Arc::new(StringViewArray::from(vec![
                Some("longer than twelve bytes"),
                None,
                Some(""),
            ])),
        ),
        (
            "time",
            Arc::new(
                TimestampSecondArray::from(vec![Some(1), None, Some(3)]).with_timezone("+05:30"),
            ),
        ),
        (
            "list",
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([
                Some(vec![None]),
                None,
                Some(vec![]),
            ])),
        ),
    ]);
    let metadata = HashMap::from([("origin".to_owned(), "test".to_owned())]);
    let fields = table
        .schema_ref()
        .fields()
        .iter()
        .map(|field| field.as_ref().clone().with_metadata(metadata.clone()));
    let schema = Schema::new_with_metadata(fields.collect::<Vec<_>>(), metadata);
    RecordBatch::try_new(Arc::new(schema), table.columns().to_vec()).unwrap()
}

#[test]
fn schema_and_metadata_survive() {
    for table in [sample(), sample().slice(0, 0)] {
        let folder = Folder::with_batches(std::slice::from_ref(&table));
        assert_eq!(folder.read("in.arrow"), table);
        folder.run("convert in.arrow out.parquet").ok();
        assert_eq!(folder.read("out.parquet"), table);
    }
}

#[test]
fn parquet_is_cut_into_zstd_row_groups() {
    let table = batch([(
        "n",
        Arc::new(Int32Array::from_iter_values(
            (0..140_000).map(|row| row / 1000),
        )),
    )]);
    let folder = Folder::with_batches(std::slice::from_ref(&table));
    folder.run("convert in.arrow out.parquet").ok();
    let file = SerializedFileReader::new(File::open(folder.path("out.parquet")).unwrap()).unwrap();
    assert_eq!(file.num_row_groups(), 2);
    assert!(matches!(
        file.metadata().row_group(0).column(0).compression(),
        parquet::basic::Compression::ZSTD(_)
    ));
    assert_eq!(folder.read("out.parquet"), table);
}

#[test]
fn long_strings_that_the_footer_hides_are_cut_into_batches_by_bytes() {
    let table = batch([("s", Arc::new(StringArray::from(vec!["x".repeat(200_000)])))]);
    let folder = Folder::new();
    let properties = WriterProperties::builder()
        .set_statistics_enabled(EnabledStatistics::None)
        .build();
    let file = File::create(folder.path("in.parquet")).unwrap();
    let mut writer = ArrowWriter::try_new(file, table.schema(), Some(properties)).unwrap();
    for _ in 0..200 {
        writer.write(&table).unwrap();
    }
    writer.close().unwrap();

    folder
        .run("convert in.parquet out.arrow")
        .ok()
        .says(&["200 rows"]);
    let reader = FileReader::try_new(File::open(folder.path("out.arrow")).unwrap(), None).unwrap();
    assert!(reader.num_batches() > 1);
    for part in reader {
        let part = part.unwrap();
        assert_eq!(part.slice(part.num_rows() - 1, 1), table);
    }
}

#[test]
fn types_beyond_parquet_are_refused_by_name() {
    let no_bytes = DataType::FixedSizeBinary(0);
    let folder = Folder::with_batches(&[batch([(
        "odd",
        new_null_array(&DataType::new_list(no_bytes, true), 1),
    )])]);
    folder.run("convert in.arrow out.parquet").fails(&[
        "out.parquet",
        "\"odd\"",
        "FixedSizeBinary(0)",
        "unsupported",
    ]);
}

#[test]
fn intervals_of_each_unit_come_back_from_parquet() {
    let months = IntervalYearMonthArray::from(vec![Some(14), None]);
    let days = IntervalDayTimeArray::from(vec![None, Some(IntervalDayTime::new(3, 4))]);
    let table = batch([("months", Arc::new(months)), ("days", Arc::new(days))]);
    let folder = Folder::with_batches(std::slice::from_ref(&table));
    folder.run("convert in.arrow out.parquet").ok();
    assert_eq!(folder.read("out.parquet"), table);
}

#[test]
fn damaged_files_give_no_panic() {
    let folder = Folder::with_batches(&[sample()]);
    for name in ["good.parquet", "good.arrow"] {
        folder.run(&format!("convert in.arrow {name}")).ok();
        let good = fs::read(folder.path(name)).unwrap();
        for at in (0..good.len()).step_by(good.len() / 40) {
            let mut bad = good.clone();
            bad[at] ^= 0x11;
            fs::write(folder.path(name), bad).unwrap();
            let outcome = folder.run(&format!("convert {name} out.arrow --force"));
            assert!(
                outcome.status <= 1 && !outcome.stderr.contains("panicked"),
                "{name} at {at}: {}",
                outcome.stderr
            );
        }
        fs::write(folder.path(name), &good[..good.len() / 2]).unwrap();
        folder
            .run(&format!("convert {name} out.arrow --force"))
            .fails(&[name]);
    }
}

fn dictionary(keys: &[Option<i8>], values: &[&str]) -> ArrayRef {
    Arc::new(DictionaryArray::<Int8Type>::new(
        keys.iter().collect(),
        Arc::new(StringArray::from(values.to_vec())),
    ))
}

fn last_dictionary(folder: &Folder) -> ArrayRef {
    let reader = FileReader::try_new(File::open(folder.path("read.arrow")).unwrap(), None).unwrap();
    reader
        .last()
        .unwrap()
        .unwrap()
        .column(0)
        .as_any_dictionary()
        .values()
        .clone()
}

#[test]
fn a_shared_dictionary_keeps_its_order_and_unused_values() {
    let part = |key| {
        batch([(
            "d",
            dictionary(&[Some(key), None], &["low", "mid", "high", "low"]),
        )])
    };
    let folder = Folder::with_batches(&[part(2), part(0)]);
    assert_eq!(
        show(&folder.read("in.arrow"), 0),
        "Dictionary(Int8, Utf8): high | ∅ | low | ∅"
    );
    assert_eq!(
        last_dictionary(&folder).as_string(),
        &StringArray::from(vec!["low", "mid", "high", "low"])
    );
}

#[test]
fn differing_dictionaries_are_merged_at_any_depth() {
    let part = |keys: &[Option<i8>], values: &[&str]| {
        let flat = dictionary(keys, values);
        let field = Arc::new(Field::new("d", flat.data_type().clone(), true));
        let structs = Arc::new(StructArray::from(vec![(field, flat.clone())]));
        let item = Arc::new(Field::new_list_field(structs.data_type().clone(), true));
        let lists = Arc::new(ListArray::new(
            item,
            OffsetBuffer::from_lengths([0, 2]),
            structs.clone(),
            None,
        ));
        let outer = DictionaryArray::<Int8Type>::new(Int8Array::from(vec![1, 0]), structs);
        batch([("flat", flat), ("lists", lists), ("outer", Arc::new(outer))])
    };
    let parts = [
        part(&[Some(1), None], &["a", "b"]),
        part(&[Some(0), Some(1)], &["c", "a"]),
        part(&[None, None], &[]),
        part(&[Some(0), Some(1)], &["a", "b"]),
    ];
    let folder = Folder::with_batches(&parts);
    let table = folder.read("in.arrow");
    for (index, part) in parts.iter().enumerate() {
        for column in 0..3 {
            assert_eq!(show(&table.slice(2 * index, 2), column), show(part, column));
        }
    }
    assert_eq!(
        last_dictionary(&folder).as_string(),
        &StringArray::from(vec!["a", "b", "c"])
    );
}

#[test]
fn dictionaries_that_outgrow_their_keys_are_refused() {
    let parts: Vec<_> = (0..129)
        .map(|n| batch([("d", dictionary(&[Some(0)], &[&n.to_string()]))]))
        .collect();
    Folder::with_batches(&parts)
        .run("convert in.arrow out.arrow")
        .fails(&["\"d\"", "129 values", "Int8"]);
}
