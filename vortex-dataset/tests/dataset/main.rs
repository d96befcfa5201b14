//! Reads and changes folders as a user would.

#[cfg(feature = "urls")]
mod changes;
mod expressions;
mod listing;
mod model;
mod partitions;
mod schemas;

use std::path::Path;

use arrow_array::RecordBatch;
use arrow_cast::display::array_value_to_string;
use tempfile::TempDir;

fn write(folder: &Path, name: &str, batch: &RecordBatch) {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    vortex_file::write(path, batch.schema(), [batch.clone()]).unwrap();
}

fn folder_of<'a>(files: impl IntoIterator<Item = (&'a str, RecordBatch)>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, batch) in files {
        write(folder.path(), name, &batch);
    }
    folder
}

/// One column of a scan as text, with `null` for nulls.
fn texts(scan: vortex_file::Scan, column: &str) -> Vec<String> {
    let batch = scan.columns([column]).into_batch().unwrap();
    let values = batch.column(0);
    let nulls = values.logical_nulls();
    let text = |row| match &nulls {
        Some(nulls) if nulls.is_null(row) => "null".into(),
        _ => array_value_to_string(values, row).unwrap(),
    };
    (0..values.len()).map(text).collect()
}

fn numbered(number: i64) -> RecordBatch {
    arrow_array::record_batch!(("n", Int64, [number])).unwrap()
}
