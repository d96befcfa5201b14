//! Arrays that go into a file, and come out of one, still encoded.

use arrow_array::{FixedSizeBinaryArray, RecordBatch};
use arrow_schema::SchemaRef;
use vortex_file::array::encodings::Struct;
use vortex_file::array::{Array, Context, DType, Field, PType, Result, Value};
use vortex_file::{Compressor, ErrorKind, File, WriteOptions, column};
use vortex_testkit::{batch, for_seeds, random_batch};

use crate::copying::{assert_is_as_if_written, cascades, compact_in_small_stripes, small_stripes};
use crate::fixtures::{folder, read};
use crate::{array, counting, line_items};

fn structs<const N: usize>(columns: [(&str, Array); N]) -> Array {
    let fields = columns
        .iter()
        .map(|(name, column)| Field::new(*name, column.dtype().clone()));
    let dtype = DType::structure(fields, false);
    let len = columns[0].1.len();
    Struct::of(dtype, len, columns.map(|(_, column)| column).into()).unwrap()
}

fn file_with(schema: SchemaRef, arrays: &[Array], options: WriteOptions) -> Result<File> {
    let mut writer = options.writer(Vec::new(), schema)?;
    for array in arrays {
        writer.write_array(array)?;
    }
    File::from_bytes(writer.finish()?)
}

/// Through a file, with the one call for each way.
fn stored(rows: &Array) -> Result<Array> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.vortex");
    vortex_file::write_array(&path, rows)?;
    let back = vortex_file::read_array(&path)?;
    let cx = &mut Context::default();
    assert_eq!(&back.to_arrow(cx)?, &rows.to_arrow(cx)?);
    Ok(back)
}

fn first_encoding(rows: &Array) -> &'static str {
    rows.child(0).encoding().id()
}

#[test]
fn a_file_goes_through_an_array_with_its_chunks_and_encodings() {
    let table = line_items(10_000);
    let compact = compact_in_small_stripes(&table);
    let rows = compact.scan().into_array().unwrap();
    let file = file_with(table.schema(), &[rows], small_stripes()).unwrap();
    for column in 0..table.num_columns() {
        assert_eq!(cascades(&file, column), cascades(&compact, column));
    }
    assert_is_as_if_written(&file, &table, small_stripes());
}

#[test]
fn random_tables_come_back_from_slices_of_their_arrays() {
    for_seeds(40, |rng| {
        let table = random_batch(rng, 2);
        let table = table.slice(0, table.num_rows().min(3500));
        let rows = compact_in_small_stripes(&table)
            .scan()
            .into_array()
            .unwrap();
        let cut = rows.len() / 3;
        let slices = [0..cut, cut..rows.len()].map(|range| rows.slice(range).unwrap());
        let file = file_with(table.schema(), &slices, small_stripes()).unwrap();
        assert_is_as_if_written(&file, &table, small_stripes());
    });
}

#[test]
fn the_arrays_of_every_fixture_make_a_file_with_their_values() {
    for (name, bytes) in read(&folder("reference")) {
        let theirs = File::from_bytes(bytes).unwrap();
        let rows = theirs.scan().into_array().unwrap();
        let ours = file_with(theirs.schema().unwrap(), &[rows], WriteOptions::default()).unwrap();
        let table = theirs.scan().into_batch().unwrap();
        assert!(ours.scan().into_batch().unwrap() == table, "{name}");
        for column in 0..table.num_columns() {
            for (_, cascade) in cascades(&ours, column) {
                let outside_the_core = ["delta", "widen", ".v2"];
                assert!(
                    !outside_the_core.iter().any(|id| cascade.contains(id)),
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn a_chosen_encoding_stays_and_decoded_values_are_compressed() {
    let values = Array::from_values(vec![7i64, 8]);
    let chosen = Array::dict(Array::from_values([0u8, 1].repeat(50)), values.clone()).unwrap();
    let plain = Array::from_values(vec![5i64; 100]);
    let back = stored(&structs([("chosen", chosen), ("plain", plain)])).unwrap();
    assert_eq!(first_encoding(&back), "vortex.dict");
    assert_eq!(back.child(1).encoding().id(), "vortex.constant");

    // The reference fails on signed codes, and on codes that are out of range under a null.
    let signed = Array::from_values(vec![1i8; 100]);
    let all_null = vec![false; 100].into();
    let stray = Array::from_values(vec![9u8; 100]).with_nulls(Some(&all_null));
    for codes in [signed, stray.unwrap()] {
        let column = Array::dict(codes, values.clone()).unwrap();
        let back = stored(&structs([("n", column)])).unwrap();
        assert_eq!(first_encoding(&back), "vortex.constant");
    }
}

#[test]
fn tiny_chunks_are_merged_and_huge_ones_are_cut() {
    let cx = &mut Context::default();
    let table = batch([("n", counting(20_000))]);
    let numbers = Array::from_arrow(&table["n"], cx).unwrap();
    for chunk_rows in [20, 20_000] {
        let mut chunks = Vec::new();
        for start in (0..20_000).step_by(chunk_rows) {
            let slice = numbers.slice(start..start + chunk_rows).unwrap();
            chunks.push(Compressor::default().compress(&slice, cx).unwrap());
        }
        let rows = structs([(
            "n",
            Array::chunked(numbers.dtype().clone(), chunks).unwrap(),
        )]);
        let file = file_with(table.schema(), &[rows], small_stripes()).unwrap();
        assert_eq!(cascades(&file, 0).len(), 20);
        assert_is_as_if_written(&file, &table, small_stripes());
    }
}

#[test]
fn a_scan_gives_its_own_rows_and_columns_as_an_array() {
    let cx = &mut Context::default();
    let file = compact_in_small_stripes(&line_items(3000));
    for least in [400, 10_000] {
        let scan = file
            .scan()
            .columns(["mode", "key"])
            .filter(column("key").gt(least));
        let rows = scan.clone().into_array().unwrap();
        let expected: RecordBatch = scan.into_batch().unwrap();
        assert_eq!(rows.dtype().to_string(), "{mode: utf8?, key: i64?}");
        assert_eq!(
            &rows.field(1, cx).unwrap().to_arrow(cx).unwrap(),
            &expected["key"]
        );
    }
}

#[test]
fn columns_are_matched_by_name_and_cast() {
    let table = batch([("a", counting(2500)), ("b", counting(2500))]);
    let narrow = Array::counting(PType::U16, 2500).unwrap();
    let rows = structs([("b", narrow.clone()), ("a", narrow)]);
    let file = file_with(table.schema(), &[rows], small_stripes()).unwrap();
    assert_is_as_if_written(&file, &table, small_stripes());
}

#[test]
fn what_would_not_read_back_is_refused() {
    let numbers = Array::counting(PType::U64, 2).unwrap();
    let null_row = structs([("n", numbers.clone())]).with_nulls(Some(&vec![true, false].into()));
    for wrong in [numbers.clone(), null_row.unwrap()] {
        assert_eq!(stored(&wrong).unwrap_err().kind(), ErrorKind::Invalid);
    }
    let past_the_end = Array::dict(Array::from_values(vec![0u8, 2]), numbers).unwrap();
    assert!(stored(&structs([("n", past_the_end)])).is_err());

    let pairs = FixedSizeBinaryArray::try_from_iter([b"ab"].into_iter()).unwrap();
    let schema = batch([("b", array(pairs))]).schema();
    let binary = DType::new(vortex_file::array::Kind::Binary, true);
    let triples = Array::constant(binary, Value::Bytes(b"abc".to_vec().into()), 5).unwrap();
    assert!(file_with(schema, &[structs([("b", triples)])], small_stripes()).is_err());
}
