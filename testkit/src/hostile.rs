//! Any input at all gives valid values or an error.

use std::sync::LazyLock;

use arrow_array::cast::AsArray;
use arrow_array::{Array as _, ArrayRef, RecordBatch};
use rand::SeedableRng;
use rand::rngs::StdRng;
use vortex_file::array::{Array, Context};
use vortex_file::expr::Literal;
use vortex_file::{Expr, File, MemoryLimit, Result, Scan, WriteOptions, column, ipc};

use crate::tables::{batch, random_array};
use crate::writing::file_bytes;

// A few bytes can rightly stand for any amount of data, so only this much of it is looked at.
const MOST_ROWS: usize = 20_000;
const MOST_BYTES: usize = 64 << 20;
const MOST_BATCHES: usize = 4;
const MOST_COLUMNS: usize = 8;
const MOST_KEYS: usize = 10;

/// Scans, takes from, filters and copies whatever these bytes are.
pub fn any_file(bytes: &[u8]) {
    let Ok(file) = File::from_bytes(bytes.to_vec()) else {
        return;
    };
    let rows = file.rows().min(MOST_ROWS);
    let last_row = file.rows().saturating_sub(1);
    let cx = &mut Context::default();
    let fields = file.dtype().fields().unwrap();
    for (index, field) in fields.iter().enumerate().take(MOST_COLUMNS) {
        let only_this_field = vec![(vec![index], Default::default())];
        let scan = file.scan().fields(only_this_field).range(0..rows);
        let subject = || column(&field.name);

        // An error is as good as an answer: only a panic fails.
        let _ = file.zones(index, 0..rows);
        validate_scan(scan.clone().take(&[last_row, 0, rows / 2]));
        validate_scan(scan.clone().filter(subject().is_null()));

        // Comparing with a value that the column has gets past the zone maps.
        if let Some(batch) = validate_scan(scan.clone())
            && !field.dtype.is_nested()
            && let Ok(literal) = first_value(batch.column(0), cx)
        {
            validate_scan(scan.clone().filter(subject().eq(literal.clone())));
            let keys = batch.column(0).slice(0, batch.num_rows().min(MOST_KEYS));
            validate_scan(scan.clone().lookup([(&field.name, keys)]));
            validate_scan(scan.clone().filter(subject().lt(literal)));
        }
    }
    if file.rows() <= MOST_ROWS && fields.len() <= MOST_COLUMNS {
        let _ = copy_behind_one_row(&file);
        // Verifying has no budget, and only files with indexes have more to verify than was read above.
        if !file.indexed_columns().is_empty() && is_small(&file) {
            let _ = file.verify();
        }
    }
}

fn is_small(file: &File) -> bool {
    let scan = file
        .scan()
        .batch_rows(MOST_ROWS)
        .budget(MemoryLimit::new(MOST_BYTES));
    let Ok(mut batches) = scan.batches() else {
        return false;
    };
    batches
        .by_ref()
        .take(MOST_BATCHES)
        .all(|batch| batch.is_ok())
        && batches.next().is_none()
}

/// The second copy starts inside a zone, and its statistics are worked out from those that the file claims.
fn copy_behind_one_row(file: &File) -> Result<Vec<u8>> {
    let mut options = WriteOptions {
        threads: 1,
        budget: Some(MemoryLimit::new(MOST_BYTES)),
        index: file.indexed_columns(),
        ..WriteOptions::default()
    };
    // The whole file is then too large to be decoded and merged.
    options.sizes.stripe_rows = file.rows().max(1);
    let mut writer = options.writer(Vec::new(), file.schema()?)?;
    writer.write_file(file, &Vec::from_iter(1..file.rows()))?;
    writer.write_file(file, &[])?;
    writer.finish()
}

/// Checks that the batches before the first error are valid Arrow, and gives the last of them.
fn validate_scan(scan: Scan) -> Option<RecordBatch> {
    let scan = scan.threads(1).budget(MemoryLimit::new(MOST_BYTES));
    let mut last = None;
    for batch in scan.batches().ok()?.take(MOST_BATCHES) {
        let Ok(batch) = batch else { break };
        for values in batch.columns() {
            values.to_data().validate_full().unwrap();
        }
        last = Some(batch);
    }
    last
}

fn first_value(values: &ArrayRef, cx: &mut Context) -> Result<Literal> {
    let first = Array::from_arrow(&values.slice(0, 1), cx)?;
    Literal::try_from(first.scalar(0, cx)?)
}

/// Decodes whatever IPC stream these bytes are.
pub fn any_stream(bytes: &[u8]) {
    let Ok(reader) = ipc::Reader::new(bytes) else {
        return;
    };
    for array in reader.filter_map(Result::ok) {
        if let Ok(start) = array.slice(0..array.len().min(MOST_ROWS)) {
            validate_array(&start);
        }
        if let Ok(ends) = array.take(&[array.len().saturating_sub(1), 0]) {
            validate_array(&ends);
        }
    }
}

/// Checks that `array` is valid Arrow, if it decodes at all.
fn validate_array(array: &Array) {
    let cx = &mut Context::new(Some(MemoryLimit::new(MOST_BYTES)), MOST_BYTES);
    if let Ok(decoded) = array.to_arrow(cx) {
        decoded.to_data().validate_full().unwrap();
    }
}

/// Parses this text and runs it. As a filter it must be just one of true, false and null in each row, and as a
/// projection it must agree with that.
pub fn any_filter(text: &str) {
    static FILE: LazyLock<File> = LazyLock::new(file_to_filter);
    let Ok(condition) = Expr::parse(text) else {
        return;
    };
    let count = |condition: Expr| FILE.scan().threads(1).filter(condition).count();
    let true_rows = count(condition.clone());
    let false_rows = count(!condition.clone());
    let null_rows = count(condition.clone().is_null());
    if let (Ok(true_rows), Ok(false_rows), Ok(null_rows)) = (&true_rows, false_rows, &null_rows) {
        assert_eq!(true_rows + false_rows + null_rows, FILE.rows());
    }

    // As a projection, it is computed for every row, whatever statistics say.
    let projection = FILE.scan().threads(1).select([("value", condition)]);
    let Ok(projected) = projection.into_batch() else {
        return;
    };
    let values = projected.column(0);
    values.to_data().validate_full().unwrap();
    assert_eq!(values.len(), FILE.rows());
    if let Ok(null_rows) = null_rows {
        assert_eq!(values.logical_null_count(), null_rows);
    }
    if let (Some(truths), Ok(true_rows)) = (values.as_boolean_opt(), true_rows) {
        assert_eq!(truths.true_count(), true_rows);
    }
}

/// A column of each family of types. The names are short, so that a fuzzer soon finds them.
fn file_to_filter() -> File {
    const ROWS: usize = 200;
    const COLUMNS: [(&str, &str); 10] = [
        ("i", "Int8"),
        ("u", "UInt64"),
        ("f", "Float32"),
        ("d", "Decimal128(19, 2)"),
        ("s", "Utf8"),
        ("b", "Boolean"),
        ("t", "Timestamp(s)"),
        ("day", "Date32"),
        ("z", "Timestamp(ms, \"Europe/Oslo\")"),
        ("l", "List(Int32)"),
    ];
    let rng = &mut StdRng::seed_from_u64(1);
    let mut columns = Vec::new();
    for (name, data_type) in COLUMNS {
        columns.push((name, random_array(rng, &data_type.parse().unwrap(), ROWS)));
    }
    let bytes = file_bytes(&[batch(columns)], WriteOptions::default());
    File::from_bytes(bytes).unwrap()
}
