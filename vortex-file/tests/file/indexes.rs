//! Key indexes change no answer, and spare most reads.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::{
    ArrayRef, FixedSizeBinaryArray, Float64Array, Int64Array, RecordBatch, StringArray, UInt64Array,
};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema};
use arrow_select::take::{take, take_record_batch};
use rand::prelude::*;
use vortex_file::{
    Expr, File, IndexShape, Metrics, OpenOptions, Scan, Scannable, WriteOptions, column,
};
use vortex_testkit::{
    CountingBudget, Mode, SlowSource, batch, file_bytes, files_agree_in_mode, for_seeds,
    index_all_columns,
};

use crate::fixtures::folder;
use crate::{array, file_of};

fn indexing(table: &RecordBatch, shape: IndexShape) -> WriteOptions {
    let mut options = WriteOptions::default();
    options.sizes.index = shape;
    index_all_columns(&mut options, table.schema_ref()).unwrap();
    options
}

fn in_parts_of(part_rows: usize) -> IndexShape {
    IndexShape {
        part_rows,
        ..IndexShape::USUAL
    }
}

fn indexed_bytes(table: &RecordBatch, shape: IndexShape) -> Vec<u8> {
    file_bytes(std::slice::from_ref(table), indexing(table, shape))
}

fn indexed(table: &RecordBatch) -> File {
    let file = File::from_bytes(indexed_bytes(table, IndexShape::USUAL)).unwrap();
    file.verify().unwrap();
    file
}

/// Distinct numbers in no order, below a million.
fn scattered(rows: usize) -> Int64Array {
    Int64Array::from_iter_values((0..rows as i64).map(|row| row * 618_041 % 1_000_003))
}

fn uuids_of(numbers: &Int64Array) -> (Field, ArrayRef) {
    let bytes = numbers
        .iter()
        .map(|number| Some(i128::from(number?).to_be_bytes()));
    let uuids = FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes, 16).unwrap();
    let extension = [("ARROW:extension:name".into(), "arrow.uuid".into())];
    let field = Field::new("uuid", DataType::FixedSizeBinary(16), true);
    (field.with_metadata(extension.into()), array(uuids))
}

fn table_of(columns: Vec<(Field, ArrayRef)>) -> RecordBatch {
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    RecordBatch::try_new(Schema::new(fields).into(), arrays).unwrap()
}

/// The result, and the number of rows that were compared in vain.
fn run(scan: Scan) -> (RecordBatch, u64) {
    let metrics = Arc::<Metrics>::default();
    let found = scan.metrics(metrics.clone()).into_batch().unwrap();
    (found, metrics.rows_filtered.load(Relaxed))
}

#[test]
fn random_questions_have_the_same_answers_with_indexes() {
    for_seeds(60, |rng| {
        let mode = Mode {
            threads: *[1, 3].choose(rng).unwrap(),
            has_latency: rng.random_ratio(1, 4),
            ..Mode::random(rng).with_indexes(rng)
        };
        files_agree_in_mode(rng, &mode);
    });
}

#[test]
fn each_type_of_key_is_found_among_nulls_and_repeats() {
    let rng = &mut StdRng::seed_from_u64(2);
    let numbers = (0..12_000).map(|_| {
        rng.random_ratio(9, 10)
            .then(|| rng.random_range(-3000..3000))
    });
    let numbers = Int64Array::from_iter(numbers);
    let mut columns = vec![uuids_of(&numbers)];
    for route in [
        "Int8",
        "Int16",
        "Int32",
        "Int64",
        "UInt8",
        "UInt16",
        "UInt32",
        "UInt64",
        "Utf8",
        "Utf8View",
        "Utf8;Binary",
        "Int32;Date32",
        "Timestamp(ms)",
        "Duration(s)",
        "Time64(ns)",
        "Utf8;Dictionary(Int16, Utf8)",
    ] {
        // Numbers that do not fit become nulls.
        let mut values = array(numbers.clone());
        for data_type in route.split(';') {
            values = cast(&values, &data_type.parse().unwrap()).unwrap();
        }
        columns.push((Field::new(route, values.data_type().clone(), true), values));
    }
    let table = table_of(columns);
    let plain = file_of(&table);
    let file = indexed(&table);
    for (field, values) in table.schema_ref().fields().iter().zip(table.columns()) {
        let name = field.name();
        let valid = (0..values.len() as u64).filter(|&row| values.is_valid(row as usize));
        let keys = take(values, &UInt64Array::from_iter_values(valid.take(5)), None).unwrap();
        let ask = |file: &File| run(file.scan().columns([name]).lookup([(name, keys.clone())]));
        let (found, rows_compared) = ask(&file);
        assert!(found.num_rows() >= 5 && found == ask(&plain).0, "{name}");
        assert!(rows_compared <= 16 * found.num_rows() as u64, "{name}");
    }
}

/// Columns of numbers, text and UUIDs with a few nulls, and one whose only key is frequent.
fn keys_table(rows: usize) -> RecordBatch {
    let ids = scattered(rows);
    let ids = Int64Array::from_iter(ids.iter().map(|id| id.filter(|id| id % 11 != 5)));
    let plain =
        |name: &str, values: ArrayRef| (Field::new(name, values.data_type().clone(), true), values);
    table_of(vec![
        plain("id", array(ids.clone())),
        plain("text", cast(&ids, &DataType::Utf8).unwrap()),
        uuids_of(&ids),
        plain("same", array(Int64Array::from_value(7, rows))),
    ])
}

#[test]
fn filters_that_list_values_use_the_index_and_others_stay_right() {
    let table = keys_table(20_000);
    let plain = file_of(&table);
    let file = File::from_bytes(indexed_bytes(&table, in_parts_of(7000))).unwrap();
    for (filter, lists_values) in [
        ("id = 618041", true),
        ("id IN (618041, 236079, 236080, 236081, NULL)", true),
        ("id BETWEEN 618000 AND 618041", true),
        ("text = '618041' OR text = '236079'", true),
        ("uuid = '00000000-0000-0000-0000-000000096e39'", true),
        ("same = 7 AND text IN ('618041', '')", true),
        (
            "(id = 618041 AND text = '618041') OR (id = 236079 AND text = '1')",
            true,
        ),
        ("id = 618041 OR id IS NULL", false),
        ("id = 618041 OR text = '236079'", false),
        ("id NOT IN (618041, 236079)", false),
        ("text BETWEEN '618041' AND '618141'", false),
        ("text LIKE '6180%'", false),
        ("id >= 618041", false),
        ("same = 7", false),
    ] {
        let ask = |file: &File| run(file.scan().filter(Expr::parse(filter).unwrap()));
        let (found, rows_compared) = ask(&file);
        assert!(found.num_rows() > 0 && found == ask(&plain).0, "{filter}");
        assert!(!lists_values || rows_compared < 100, "{filter}");
    }

    let of_a_join = file.bind(&column("id").eq(618_041)).unwrap();
    let (found, rows_compared) = run(file.scan().dynamic_filter(move || Some(of_a_join.clone())));
    assert!(found == table.slice(1, 1) && rows_compared < 100);
}

/// The upper half of MurmurHash3's `fmix64`.
fn documented_hash(key: i64) -> u64 {
    let mix = |bits: u64| bits ^ bits >> 33;
    let once = mix(key as u64).wrapping_mul(0xff51_afd7_ed55_8ccd);
    mix(mix(once).wrapping_mul(0xc4ce_b9fe_1a85_ec53)) >> 32
}

#[test]
fn keys_with_one_hash_are_told_apart() {
    let mut by_hash = HashMap::new();
    let mut pairs = (0i64..).filter_map(|key| {
        let earlier = by_hash.insert(documented_hash(key), key)?;
        Some([earlier, key])
    });
    let [[first, second], [present, absent], [frequent, rare]] =
        [(); 3].map(|()| pairs.next().unwrap());
    let mut keys: Vec<_> = scattered(9000)
        .values()
        .iter()
        .map(|key| -key - 1)
        .collect();
    keys[6000..].fill(frequent);
    for (row, key) in [
        (10, first),
        (11, second),
        (3000, second),
        (4000, present),
        (5000, rare),
    ] {
        keys[row] = key;
    }
    let file = indexed(&batch([("key", array(Int64Array::from(keys)))]));
    for (key, count) in [
        (first, 1),
        (second, 2),
        (present, 1),
        (absent, 0),
        (frequent, 3000),
        (rare, 1),
    ] {
        let (found, rows_compared) = run(file.scan().filter(column("key").eq(key)));
        assert_eq!(**found.column(0), Int64Array::from_value(key, count));
        // Even the absent key has a hit, which only its value refutes.
        assert!(rows_compared > 0);
    }
}

#[test]
fn every_key_is_found_whatever_the_shape_and_the_number_of_keys() {
    let table = batch([("key", array(scattered(300_000)))]);
    let without_fingerprints = IndexShape {
        field_bits: 0,
        ..in_parts_of(140_001)
    };
    let rng = &mut StdRng::seed_from_u64(3);
    for shape in [IndexShape::USUAL, without_fingerprints] {
        let file = File::from_bytes(indexed_bytes(&table, shape)).unwrap();
        assert!(file.index_bytes(0).unwrap() <= 4 * 300_000);
        for count in [1, 700, 1500, 4000, 20_000] {
            let mut rows = (0..300_000).choose_multiple(rng, count);
            rows.sort_unstable();
            let expected = take_record_batch(&table, &UInt64Array::from(rows)).unwrap();
            let scan = file.scan().lookup([("key", expected.column(0).clone())]);
            assert!(
                scan.into_batch().unwrap() == expected,
                "{count} keys, {shape:?}"
            );
        }
    }
}

#[test]
fn frequent_keys_and_nulls_take_no_room() {
    let rows = 100_000;
    let few = Int64Array::from_iter_values((0..rows as i64).map(|row| row % 5));
    let table = batch([
        ("same", array(StringArray::from(vec!["a"; rows]))),
        ("few", array(few)),
        ("null", array(Int64Array::new_null(rows))),
    ]);
    let file = indexed(&table);
    for column in 0..3 {
        assert!(file.index_bytes(column).unwrap() < rows as u64 / 32);
    }
    let count = |filter: &str| {
        file.scan()
            .filter(Expr::parse(filter).unwrap())
            .count()
            .unwrap()
    };
    assert_eq!(count("same = 'a'"), rows);
    assert_eq!(count("few IN (1, 3, 9)"), 2 * rows / 5);
    assert_eq!(count("\"null\" = 0"), 0);
}

#[test]
fn an_absent_key_costs_a_few_small_requests() {
    let table = keys_table(200_000).project(&[0]).unwrap();
    let source = SlowSource(indexed_bytes(&table, IndexShape::USUAL).into());
    let file = OpenOptions::default().open_source(source, "slow").unwrap();
    let metrics = Arc::<Metrics>::default();
    let scan = file
        .scan()
        .filter(column("id").eq(5))
        .metrics(metrics.clone());
    assert_eq!(scan.count().unwrap(), 0);
    assert_eq!(metrics.rows_pruned.load(Relaxed), 200_000);
    assert!(metrics.reads.load(Relaxed) <= 4 && metrics.bytes_read.load(Relaxed) < 32 << 10);
}

#[test]
fn copied_chunks_get_an_index() {
    let table = keys_table(6000);
    let mut options = indexing(&table, in_parts_of(5000));
    options.sizes.stripe_rows = 1024;
    let original =
        File::from_bytes(file_bytes(std::slice::from_ref(&table), options.clone())).unwrap();
    let mut writer = options.writer(Vec::new(), table.schema()).unwrap();
    writer.write_file(&original, &[0, 1999]).unwrap();
    writer.write_file(&original, &[]).unwrap();
    let file = File::from_bytes(writer.finish().unwrap()).unwrap();
    file.verify().unwrap();
    let (found, rows_compared) = run(file
        .scan()
        .lookup([("text", table.column(1).slice(1999, 3))]));
    assert!(found.num_rows() == 3 && rows_compared < 100);
}

#[test]
fn memory_for_building_does_not_grow_with_the_file() {
    let table = batch([("key", array(scattered(10_000)))]);
    let peak = |batches: usize| {
        let budget = CountingBudget::new(usize::MAX);
        let mut options = indexing(&table, in_parts_of(20_000));
        options.threads = 1;
        options.sizes.stripe_rows = 10_000;
        options.budget = Some(budget.clone());
        file_bytes(&vec![table.clone(); batches], options);
        assert_eq!(budget.used(), 0);
        budget.peak()
    };
    assert_eq!(peak(4), peak(16));
}

#[test]
fn a_column_that_cannot_be_indexed_is_named() {
    let table = batch([("fare", array(Float64Array::from(vec![1.5])))]);
    for (name, message) in [
        ("fare", "column \"fare\" is f64?; only"),
        ("id", "no column \"id\" to index"),
    ] {
        let options = WriteOptions {
            index: vec![name.into()],
            ..WriteOptions::default()
        };
        let error = options.writer(Vec::new(), table.schema()).err().unwrap();
        assert!(error.to_string().contains(message), "{error}");
    }
}

#[test]
fn every_damaged_byte_is_found() {
    let table = keys_table(40).project(&[0]).unwrap();
    let whole = indexed_bytes(&table, IndexShape::USUAL);
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << (at % 8);
        let Ok(file) = File::from_bytes(bytes) else {
            continue;
        };
        if let Ok(found) = file.scan().filter(column("id").eq(618_041)).into_batch() {
            assert!(found == table.slice(1, 1), "byte {at}");
        }
        assert!(file.verify().is_err(), "byte {at}");
    }
}

#[test]
fn verifying_finds_an_index_of_other_values() {
    let mut keys: Vec<i64> = StdRng::seed_from_u64(4).random_iter().take(100).collect();
    let bytes_of = |keys: &[i64]| {
        let table = batch([("key", array(Int64Array::from(keys.to_vec())))]);
        indexed_bytes(&table, IndexShape::USUAL)
    };
    let mut bytes = bytes_of(&keys);
    keys.reverse();
    let other = bytes_of(&keys);

    // The values are one block. The index follows them, and then comes their checksum.
    let file = File::from_bytes(bytes.clone()).unwrap();
    let values_end = file.segments(0).unwrap()[0].bytes.end as usize;
    let checksum = values_end + file.index_bytes(0).unwrap() as usize;
    for range in [0..values_end, checksum..checksum + 4] {
        bytes[range.clone()].copy_from_slice(&other[range]);
    }
    let error = File::from_bytes(bytes).unwrap().verify().unwrap_err();
    assert_eq!(
        error.to_string(),
        "the bytes: the index of column \"key\": corrupt data: it does not match the values"
    );
}

const FIXTURE_ROWS: usize = 1200;

#[test]
fn the_first_version_of_indexes_still_answers() {
    let table = keys_table(FIXTURE_ROWS);
    let file = File::open(folder("indexes").join("version-1.vortex")).unwrap();
    file.verify().unwrap();
    assert_eq!(file.scan().into_batch().unwrap(), table);
    assert_eq!(file.indexed_columns(), ["id", "text", "uuid", "same"]);
    for (position, name) in ["id", "text", "uuid"].into_iter().enumerate() {
        let keys = table.column(position);
        for row in (0..FIXTURE_ROWS)
            .step_by(7)
            .filter(|&row| keys.is_valid(row))
        {
            let (found, rows_compared) = run(file.scan().lookup([(name, keys.slice(row, 1))]));
            assert!(
                found == table.slice(row, 1) && rows_compared < 32,
                "row {row} of {name}"
            );
        }
    }
}

#[test]
#[ignore = "adds a fixture; run it when a new version of indexes is made"]
fn write_index_fixture() {
    let bytes = indexed_bytes(&keys_table(FIXTURE_ROWS), in_parts_of(1100));
    std::fs::write(folder("indexes").join("version-1.vortex"), bytes).unwrap();
}
