//! Sorting, against Arrow's own.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{
    ArrayRef, DictionaryArray, FixedSizeBinaryArray, Int8Array, Int64Array, RecordBatch,
    StringArray, UInt32Array,
};
use arrow_cast::cast;
use arrow_ord::sort::{SortColumn, lexsort_to_indices};
use arrow_schema::{DataType, Field, Schema, SortOptions};
use arrow_select::concat::concat_batches;
use arrow_select::take::take_record_batch;
use rand::prelude::*;
use vortex_file::array::ensure;
use vortex_file::{ErrorKind, File, Interrupt, Result, Sizes, SortKey, Sorter, WriteOptions};
use vortex_testkit::{
    CountingBudget, batch, file_bytes, for_seeds, random_array, random_type, session,
};

use crate::round_trips::every_type;
use crate::{array, counting, line_items};

fn keeping(sort_bytes: usize, threads: usize) -> WriteOptions {
    WriteOptions {
        session: session(),
        threads,
        sizes: Sizes {
            sort_bytes,
            ..Sizes::default()
        },
        ..WriteOptions::default()
    }
}

fn keys_of(texts: &[&str]) -> Vec<SortKey> {
    texts.iter().copied().map(SortKey::from).collect()
}

fn in_batches(table: &RecordBatch, batch_rows: usize) -> Vec<RecordBatch> {
    let rows = table.num_rows();
    let slice_from = |start| table.slice(start, batch_rows.min(rows - start));
    (0..rows).step_by(batch_rows).map(slice_from).collect()
}

fn try_sort(
    batches: &[RecordBatch],
    keys: &[&str],
    options: &WriteOptions,
) -> Result<Vec<RecordBatch>> {
    let mut sorter = Sorter::new(batches[0].schema(), &keys_of(keys), options)?;
    for batch in batches {
        sorter.push(batch)?;
    }
    sorter.finish()?.collect()
}

fn sort(batches: &[RecordBatch], keys: &[&str], options: &WriteOptions) -> RecordBatch {
    let sorted = try_sort(batches, keys, options).unwrap();
    concat_batches(&batches[0].schema(), &sorted).unwrap()
}

/// Arrow tells the zeros apart, and the NaNs.
fn comparable(column: &ArrayRef) -> ArrayRef {
    if !column.data_type().is_floating() {
        return column.clone();
    }
    let floats = cast(column, &DataType::Float64).unwrap();
    let plain = |value: f64| {
        if value.is_nan() {
            f64::NAN
        } else {
            value + 0.0
        }
    };
    array(
        floats
            .as_primitive::<Float64Type>()
            .unary::<_, Float64Type>(plain),
    )
}

fn sorted_by_arrow(table: &RecordBatch, keys: &[&str]) -> RecordBatch {
    let mut columns = Vec::new();
    for key in keys {
        columns.push(SortColumn {
            values: comparable(&table[key.trim_end_matches(" desc")]),
            options: Some(SortOptions::new(key.ends_with(" desc"), false)),
        });
    }
    columns.push(SortColumn {
        values: counting(table.num_rows()),
        options: None,
    });
    take_record_batch(table, &lexsort_to_indices(&columns, None).unwrap()).unwrap()
}

#[test]
fn random_tables_sort_as_in_arrow() {
    for_seeds(150, |rng| {
        let rows = *[1, 40, 700, 700, 5000].choose(rng).unwrap();
        let mut columns = vec![("row", counting(rows))];
        for (name, nesting) in [("a", 0), ("b", 0), ("payload", 2)] {
            let data_type = random_type(rng, nesting);
            columns.push((name, random_array(rng, &data_type, rows)));
        }
        let table = batch(columns);
        let choices: [&[&str]; 4] = [&["a"], &["b desc"], &["a desc", "b"], &["b", "a desc"]];
        let keys = choices.choose(rng).unwrap();
        let sort_bytes = *[rows * 20, rows * 200, 1 << 30].choose(rng).unwrap();
        let options = keeping(sort_bytes, rng.random_range(1..4));
        let batches = in_batches(&table, rng.random_range(rows.div_ceil(50)..=rows));
        assert!(sort(&batches, keys, &options) == sorted_by_arrow(&table, keys));
    });
}

#[test]
fn every_type_is_carried_along_and_is_a_key_or_is_refused() {
    let table = every_type();
    let in_order = |rows: [usize; 3]| rows.map(|row| table.slice(row, 1));
    let mut refused = 0;
    for (index, field) in table.schema().fields().iter().enumerate() {
        let sort_bytes = if index % 2 == 0 { 0 } else { 1 << 30 };
        let key = format!("{} desc", field.name());
        let sorted = match try_sort(&in_order([0, 1, 2]), &[&key], &keeping(sort_bytes, 2)) {
            Ok(sorted) => sorted,
            Err(error) => {
                assert!(error.to_string().contains("have no order"), "{error}");
                refused += 1;
                continue;
            }
        };
        let expected = match field.data_type() {
            DataType::Null | DataType::RunEndEncoded(..) => [0, 1, 2],
            _ => {
                let key = batch([("k", table.column(index).clone()), ("row", counting(3))]);
                let rows = sorted_by_arrow(&key, &["k desc"]);
                let rows = rows["row"].as_primitive::<Int64Type>();
                [0, 1, 2].map(|slot| rows.value(slot) as usize)
            }
        };
        // Arrow cannot compare slices of runs, so the files of the rows are compared.
        assert_eq!(sorted[0].schema(), table.schema());
        let found = file_bytes(&sorted, WriteOptions::default());
        assert!(
            found == file_bytes(&in_order(expected), WriteOptions::default()),
            "{field}"
        );
    }
    // Five kinds of list, two intervals, a map, a struct and two unions.
    assert_eq!(refused, 11);
}

#[test]
fn strings_that_differ_late_or_only_in_length_are_told_apart() {
    let mut texts = Vec::new();
    for len in (0..24).rev() {
        for last in ["", "\0", "\u{7f}", "é"] {
            texts.push("\0".repeat(len) + last);
        }
    }
    let table = batch([
        ("row", counting(texts.len())),
        ("s", array(StringArray::from(texts))),
    ]);
    for key in ["s", "s desc"] {
        let sorted = sort(&in_batches(&table, 7), &[key], &keeping(1000, 1));
        assert_eq!(sorted, sorted_by_arrow(&table, &[key]));
    }
}

#[test]
fn uuids_sort_by_their_bytes() {
    let rng = &mut StdRng::seed_from_u64(1);
    let uuids = (0..500).map(|_| (rng.random::<u128>() >> rng.random_range(0..128)).to_be_bytes());
    let uuids = array(FixedSizeBinaryArray::try_from_iter(uuids).unwrap());
    let field = Field::new("id", uuids.data_type().clone(), false)
        .with_metadata([("ARROW:extension:name".into(), "arrow.uuid".into())].into());
    let table = RecordBatch::try_new(Schema::new(vec![field]).into(), vec![uuids]).unwrap();
    let sorted = sort(&in_batches(&table, 99), &["id"], &keeping(4000, 2));
    assert_eq!(sorted, sorted_by_arrow(&table, &["id"]));
}

#[test]
fn dictionaries_that_outgrow_their_keys_together_sort_by_value() {
    let piece = |first: i64| {
        let values = Int64Array::from_iter_values((0..100).rev().map(|code| first + 3 * code));
        let keys = Int8Array::from_iter_values(0..100);
        batch([("d", array(DictionaryArray::new(keys, array(values))))])
    };
    let mut found = Vec::new();
    for sorted in try_sort(&[1, 0, 2].map(piece), &["d"], &WriteOptions::default()).unwrap() {
        let plain = cast(&sorted["d"], &DataType::Int64).unwrap();
        found.extend_from_slice(plain.as_primitive::<Int64Type>().values());
    }
    assert_eq!(found, Vec::from_iter(0..300));
}

#[test]
fn a_sorted_file_depends_on_neither_batches_nor_threads_nor_spills() {
    let table = line_items(20_000);
    let keys = ["mode desc", "n3"];
    let expected = file_bytes(&[sorted_by_arrow(&table, &keys)], WriteOptions::default());
    for (batch_rows, threads, sort_bytes) in
        [(20_000, 1, 1 << 30), (333, 8, 1 << 20), (7000, 2, 200_000)]
    {
        let options = WriteOptions {
            sort_by: keys_of(&keys),
            ..keeping(sort_bytes, threads)
        };
        assert!(file_bytes(&in_batches(&table, batch_rows), options) == expected);
    }
}

#[test]
fn no_rows_make_a_sorted_file_and_no_keys_keep_the_order() {
    let table = line_items(3000);
    let options = WriteOptions {
        sort_by: keys_of(&["key"]),
        ..WriteOptions::default()
    };
    let file = File::from_bytes(file_bytes(&[table.slice(0, 0)], options)).unwrap();
    assert_eq!(file.rows(), 0);
    assert_eq!(
        sort(&in_batches(&table, 1000), &[], &keeping(200_000, 2)),
        table
    );
}

#[test]
fn a_sort_stays_inside_a_budget_that_is_far_below_its_rows() {
    const BUDGET: usize = 2 << 20;
    let rng = &mut StdRng::seed_from_u64(1);
    let groups = UInt32Array::from_iter_values((0..400_000).map(|_| rng.random_range(0..10_000)));
    let table = batch([("group", array(groups)), ("row", counting(400_000))]);
    let batches = in_batches(&table, 10_000);
    let budget = CountingBudget::new(BUDGET);
    let options = WriteOptions {
        budget: Some(budget.clone()),
        threads: 1,
        ..WriteOptions::default()
    };
    let mut rows = 0;
    let mut last = (0, -1);
    let allocations = allocation_counter::measure(|| {
        let mut sorter = Sorter::new(table.schema(), &keys_of(&["group"]), &options).unwrap();
        for batch in &batches {
            sorter.push(batch).unwrap();
        }
        for sorted in sorter.finish().unwrap() {
            let sorted = sorted.unwrap();
            let groups: &UInt32Array = sorted["group"].as_primitive();
            let numbers = sorted["row"].as_primitive::<Int64Type>();
            for (&group, &number) in groups.values().iter().zip(numbers.values()) {
                assert!(last < (group, number));
                last = (group, number);
                rows += 1;
            }
        }
    });
    assert_eq!(rows, table.num_rows());
    assert!(allocations.bytes_max < BUDGET as u64, "{allocations:?}");
    assert_eq!(budget.used(), 0);
}

#[test]
fn an_interrupt_ends_a_sort_at_any_step() {
    let batches = in_batches(&line_items(2000), 500);
    let interrupted_after = |allowed: usize| {
        let checks = Arc::new(AtomicUsize::new(0));
        let counted = checks.clone();
        let options = WriteOptions {
            interrupt: Interrupt::new(move || {
                let may_go_on = counted.fetch_add(1, Ordering::Relaxed) < allowed;
                ensure!(may_go_on, Interrupted, "stop");
                Ok(())
            }),
            ..keeping(200_000, 2)
        };
        let result = try_sort(&batches, &["n9"], &options);
        (result, checks.load(Ordering::Relaxed))
    };
    let (_, all_checks) = interrupted_after(usize::MAX);
    for allowed in [0, all_checks / 3, all_checks - 1] {
        let (result, checks) = interrupted_after(allowed);
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Interrupted);
        assert_eq!(checks, allowed + 1);
    }
}

#[test]
fn keys_are_found_by_name_or_are_refused() {
    let numbers = |values: [i64; 2]| array(Int64Array::from(values.to_vec()));
    let table = batch([("a", numbers([1, 2])), ("a desc", numbers([3, 4]))]);
    let batches = [table.clone()];
    let options = WriteOptions::default();
    assert_eq!(sort(&batches, &["a desc"], &options), table);
    assert_eq!(
        &sort(&batches, &[" a  DESC"], &options)["a"],
        &numbers([2, 1])
    );
    assert_eq!(
        &sort(&batches, &["a desc desc"], &options)["a"],
        &numbers([2, 1])
    );

    let error = try_sort(&batches, &["b desc"], &options).unwrap_err();
    assert_eq!(error.to_string(), "there is no column \"b\" to sort by");
}
