//! Copying the rows of files, less some.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{
    BooleanArray, DictionaryArray, Float64Array, Int8Array, Int32Array, RecordBatch, StringArray,
};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use rand::prelude::*;
use vortex_file::{Compressor, ErrorKind, File, OpenOptions, Result, Sizes, WriteOptions};
use vortex_testkit::{
    CountingBudget, Mode, SlowSource, batch, file_bytes, for_seeds, random_array, random_type,
    session,
};

use crate::fixtures::{folder, read};
use crate::round_trips::every_type;
use crate::{array, counting, file_of, line_items};

/// Stripes of 1,000 rows, in which text takes several chunks.
pub fn small_stripes() -> WriteOptions {
    WriteOptions {
        session: session(),
        sizes: Sizes {
            stripe_rows: 1000,
            job_bytes: 16_000,
            zone_rows: 100,
            least_dict_layout_rows: 1,
            ..Sizes::default()
        },
        ..WriteOptions::default()
    }
}

pub fn written(table: &RecordBatch, options: WriteOptions) -> File {
    File::from_bytes(file_bytes(std::slice::from_ref(table), options)).unwrap()
}

pub fn compact_in_small_stripes(table: &RecordBatch) -> File {
    let options = WriteOptions {
        compressor: Compressor::compact(),
        ..small_stripes()
    };
    written(table, options)
}

fn copy(file: &File, without: &[usize], options: WriteOptions) -> Result<Vec<u8>> {
    let mut writer = options.writer(Vec::new(), file.schema()?)?;
    writer.write_file(file, without)?;
    assert_eq!(writer.rows(), file.rows() - without.len());
    writer.finish()
}

fn less(table: &RecordBatch, without: &[usize]) -> RecordBatch {
    let stays = (0..table.num_rows()).map(|row| Some(without.binary_search(&row).is_err()));
    filter_record_batch(table, &BooleanArray::from_iter(stays)).unwrap()
}

/// The rows and the encodings of each segment of a column.
pub fn cascades(file: &File, column: usize) -> Vec<(Range<usize>, String)> {
    let segments = file.segments(column).unwrap().into_iter();
    segments
        .map(|segment| (segment.rows, segment.cascade))
        .collect()
}

/// Checks that `file` has the rows of `table`, and the zones and statistics of a file that is written from those.
pub fn assert_is_as_if_written(file: &File, table: &RecordBatch, options: WriteOptions) {
    let zone_rows = options.sizes.zone_rows;
    let fresh = written(table, options);
    file.verify().unwrap();
    assert!(file.scan().into_batch().unwrap() == fresh.scan().into_batch().unwrap());
    let text = |value: &dyn std::fmt::Debug| format!("{value:?}");
    for (column, expected) in fresh.statistics().iter().enumerate() {
        let mut found = file.statistics()[column].clone();
        assert!(found.longest >= expected.longest);
        found.longest = expected.longest;
        found.plain_bytes = expected.plain_bytes;
        assert_eq!(text(&found), text(expected));
        for start in (0..file.rows()).step_by(zone_rows) {
            let zone_of = |file: &File| file.zones(column, start..start + zone_rows).unwrap();
            assert_eq!(text(&zone_of(file)), text(&zone_of(&fresh)));
        }
    }
}

fn random_rows(rng: &mut StdRng, rows: usize) -> Vec<usize> {
    let start = rng.random_range(0..=rows);
    match rng.random_range(0..8) {
        0 => Vec::new(),
        1 => (0..rows).filter(|_| rng.random_ratio(1, 100)).collect(),
        2 | 3 => (start..rows.min(start + rng.random_range(1..700))).collect(),
        _ => (start / 4..rows.min(start / 4 + 3)).collect(),
    }
}

#[test]
fn random_rewrites_in_a_row_keep_rows_zones_and_statistics_exact() {
    for_seeds(60, |rng| {
        let mut options = small_stripes();
        options.threads = rng.random_range(1..4);
        options.sizes = Sizes {
            stripe_rows: rng.random_range(200..700),
            ..Mode::random(rng).sizes
        };
        options.compressor = match rng.random_range(0..4) {
            0 => Compressor::compact(),
            1 => Compressor::default(),
            _ => Compressor::forcing(Compressor::FORCIBLE.choose(rng).unwrap()),
        };
        let mut columns = vec![("row", counting(2500))];
        for (name, nesting) in [("a", 0), ("b", 0), ("c", 2)] {
            let data_type = random_type(rng, nesting);
            columns.push((name, random_array(rng, &data_type, 2500)));
        }
        let mut table = batch(columns);
        let mut file = written(&table, options.clone());
        for _ in 0..4 {
            let without = random_rows(rng, file.rows());
            let added = table.slice(0, table.num_rows().min(rng.random_range(0..3) * 70));
            let mut writer = options.clone().writer(Vec::new(), table.schema()).unwrap();
            let mut parts = [less(&table, &without), added.clone()];
            if rng.random() {
                writer.write_file(&file, &without).unwrap();
                writer.write(&added).unwrap();
            } else {
                writer.write(&added).unwrap();
                writer.write_file(&file, &without).unwrap();
                parts.reverse();
            }
            table = concat_batches(&table.schema(), &parts).unwrap();
            file = File::from_bytes(writer.finish().unwrap()).unwrap();
        }
        assert_is_as_if_written(&file, &table, options);
    });
}

#[test]
fn a_copy_of_all_rows_has_the_same_bytes_whatever_the_writers_compressor() {
    for_seeds(80, |rng| {
        let data_type = random_type(rng, 1);
        let table = batch([("a", random_array(rng, &data_type, 2500))]);
        let mut options = small_stripes();
        // One chunk for each stripe.
        options.sizes.job_bytes = Sizes::default().job_bytes;
        let mut first_options = options.clone();
        first_options.compressor = match rng.random_range(0..3) {
            0 => Compressor::compact(),
            _ => Compressor::forcing(Compressor::FORCIBLE.choose(rng).unwrap()),
        };
        let bytes = file_bytes(&[table], first_options);
        let file = File::from_bytes(bytes.clone()).unwrap();
        let copied = copy(&file, &[], options).unwrap();
        // Validity is compressed anew where it is a struct's, or lies over a constant or a sequence.
        let stored = cascades(&file, 0);
        let is_masked = stored.iter().any(|(_, cascade)| cascade.contains("masked"));
        if !is_masked && !matches!(data_type, arrow_schema::DataType::Struct(_)) {
            assert_eq!(
                cascades(&File::from_bytes(copied.clone()).unwrap(), 0),
                stored
            );
            assert!(copied == bytes, "{data_type}");
        }
    });
}

#[test]
fn only_the_chunks_that_lose_rows_are_compressed_anew() {
    let table = line_items(4000);
    let compact = compact_in_small_stripes(&table);
    let file = File::from_bytes(copy(&compact, &[1298, 1299], small_stripes()).unwrap()).unwrap();
    assert_is_as_if_written(&file, &less(&table, &[1298, 1299]), small_stripes());
    let comments = cascades(&file, 1);
    assert!(comments.len() > 4, "no stripe has several chunks");
    for (rows, cascade) in comments {
        let is_rewritten = rows.contains(&1297);
        assert_eq!(
            cascade.contains("zstd"),
            !is_rewritten,
            "{rows:?}: {cascade}"
        );
    }
}

#[test]
fn a_remote_file_is_copied_as_a_local_one_is() {
    let bytes = file_bytes(&[line_items(10_000)], small_stripes());
    let local = File::from_bytes(bytes.clone()).unwrap();
    let remote = OpenOptions::default().open_source(SlowSource(bytes.into()), "remote");
    let copy_of = |file: &File| copy(file, &[7], small_stripes()).unwrap();
    assert!(copy_of(&remote.unwrap()) == copy_of(&local));
}

#[test]
fn a_budget_far_below_the_file_gives_the_same_rows() {
    let table = line_items(30_000);
    let file = written(&table, small_stripes());
    let without = [7, 20_000];
    let budget = CountingBudget::new(file.size() as usize / 2);
    let options = WriteOptions {
        budget: Some(budget.clone()),
        ..small_stripes()
    };
    let copied = File::from_bytes(copy(&file, &without, options).unwrap()).unwrap();
    assert_is_as_if_written(&copied, &less(&table, &without), small_stripes());
    assert_eq!(budget.used(), 0);
}

#[test]
fn extremes_zeros_and_nans_that_cross_into_another_zone_go_along() {
    let specials = [
        Some(f64::NAN),
        Some(-0.0),
        Some(0.0),
        None,
        Some(9.0),
        Some(-9.0),
    ];
    let value = |row: usize| match row % 100 {
        0 | 1 | 98 | 99 => specials[(row / 100 + row) % specials.len()],
        _ if row % 700 < 100 => None,
        _ => Some((row / 300 % 3) as f64 - 1.0),
    };
    let table = batch([("x", array(Float64Array::from_iter((0..5000).map(value))))]);
    let file = written(&table, small_stripes());
    for count in [1, 2, 50, 98, 99, 100] {
        let without = Vec::from_iter(0..count);
        let copied = File::from_bytes(copy(&file, &without, small_stripes()).unwrap()).unwrap();
        assert_is_as_if_written(&copied, &less(&table, &without), small_stripes());
    }
}

#[test]
fn damage_is_never_given_a_fresh_checksum() {
    let bytes = file_bytes(&[line_items(3000)], small_stripes());
    let sound = File::from_bytes(bytes.clone()).unwrap();
    for column in 0..3 {
        for segment in sound.segments(column).unwrap() {
            let mut damaged = bytes.clone();
            damaged[segment.bytes.start as usize] ^= 1;
            let file = File::from_bytes(damaged).unwrap();
            let error = copy(&file, &[0], small_stripes()).unwrap_err();
            assert!(error.to_string().contains("checksum"), "{error}");
        }
    }
}

#[test]
fn small_files_are_merged_as_if_their_rows_had_been_written() {
    let table = line_items(2400);
    let mut writer = small_stripes().writer(Vec::new(), table.schema()).unwrap();
    for start in (0..2400).step_by(60) {
        let small = compact_in_small_stripes(&table.slice(start, 60));
        writer.write_file(&small, &[]).unwrap();
    }
    let bytes_so_far = writer.bytes();
    let bytes = writer.finish().unwrap();
    assert!(bytes_so_far < bytes.len() as u64);
    assert!(bytes == file_bytes(&[table], small_stripes()));
}

#[test]
fn every_type_and_every_fixture_keeps_its_schema_and_its_other_rows() {
    let mut files = vec![file_of(&every_type())];
    for writer in ["version-1", "reference"] {
        for (_, bytes) in read(&folder(writer)) {
            files.push(File::from_bytes(bytes).unwrap());
        }
    }
    for file in files {
        for first in [0, file.rows().min(1), file.rows()] {
            let without = Vec::from_iter(0..first);
            let copied = copy(&file, &without, WriteOptions::default()).unwrap();
            let copied = File::from_bytes(copied).unwrap();
            assert_eq!(copied.schema().unwrap(), file.schema().unwrap());
            let expected = file.scan().range(first..file.rows()).into_batch().unwrap();
            assert!(copied.scan().into_batch().unwrap() == expected);
        }
    }
}

#[test]
fn the_categories_of_all_files_are_kept_in_their_order() {
    let file_with = |categories: [&str; 3]| {
        let values = array(StringArray::from(categories.to_vec()));
        let sizes = DictionaryArray::new(Int8Array::from(vec![1; 1000]), values);
        written(&batch([("size", array(sizes))]), small_stripes())
    };
    let first = file_with(["s", "m", "l"]);
    let mut writer = small_stripes()
        .writer(Vec::new(), first.schema().unwrap())
        .unwrap();
    writer.write_file(&first, &[]).unwrap();
    writer
        .write_file(&file_with(["l", "xl", "xxl"]), &[])
        .unwrap();
    let file = File::from_bytes(writer.finish().unwrap()).unwrap();
    let row = file.take(&[0]).unwrap();
    let categories = row["size"].as_any_dictionary().values();
    assert_eq!(
        categories,
        &array(StringArray::from(vec!["s", "m", "l", "xl", "xxl"]))
    );
}

#[test]
fn another_type_is_cast_and_a_row_that_is_left_out_need_not_fit() {
    let file = file_of(&batch([("n", array(Int32Array::from(vec![1, 300, 3])))]));
    let narrow = batch([("n", array(Int8Array::from(vec![1, 3])))]);
    let start = || {
        WriteOptions::default()
            .writer(Vec::new(), narrow.schema())
            .unwrap()
    };
    assert_eq!(
        start().write_file(&file, &[]).unwrap_err().kind(),
        ErrorKind::Invalid
    );
    let mut writer = start();
    writer.write_file(&file, &[1]).unwrap();
    let copied = File::from_bytes(writer.finish().unwrap()).unwrap();
    assert_eq!(copied.scan().into_batch().unwrap(), narrow);
}

#[test]
fn a_writer_that_sorts_sorts_copied_rows_too() {
    let table = line_items(3000);
    let sorting = WriteOptions {
        sort_by: vec!["n9".into()],
        ..small_stripes()
    };
    let copied = copy(&written(&table, small_stripes()), &[5], sorting.clone()).unwrap();
    assert!(copied == file_bytes(&[less(&table, &[5])], sorting));
}

#[test]
fn wrong_row_numbers_are_refused() {
    let file = file_of(&batch([("n", counting(3))]));
    let kind_for = |without: &[usize]| copy(&file, without, small_stripes()).unwrap_err().kind();
    assert_eq!(kind_for(&[1, 0]), ErrorKind::Invalid);
    assert_eq!(kind_for(&[1, 1]), ErrorKind::Invalid);
    assert_eq!(kind_for(&[3]), ErrorKind::OutOfBounds);
}
