//! Files that every later version must open: our own, and the reference's in each of its wire forms.

use std::path::{Path, PathBuf};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::FileReader;
use vortex_file::{File, WriteOptions};
use vortex_testkit::file_bytes;

pub fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

/// The name and the bytes of each file in a folder, which must have some.
pub fn read(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let paths = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths
        .map(|path| {
            (
                path.file_name().unwrap().display().to_string(),
                std::fs::read(path).unwrap(),
            )
        })
        .collect();
    files.sort();
    assert!(!files.is_empty());
    files
}

/// The table for a file whose name starts with that of its case.
fn expected(name: &str) -> RecordBatch {
    let path = folder("expected")
        .join(name.split('.').next().unwrap())
        .with_extension("arrow");
    let reader = FileReader::try_new(std::fs::File::open(path).unwrap(), None).unwrap();
    arrow_select::concat::concat_batches(
        &RecordBatchReader::schema(&reader),
        &reader.map(Result::unwrap).collect::<Vec<_>>(),
    )
    .unwrap()
}

#[test]
fn our_own_files_open_as_they_were_written() {
    for (name, bytes) in read(&folder("version-1")) {
        let file = File::from_bytes(bytes).unwrap();
        file.verify().unwrap();
        assert!(
            file.has_checksums() && file.scan().into_batch().unwrap() == expected(&name),
            "{name}"
        );
    }
}

#[test]
fn the_reference_files_give_their_values() {
    for (name, bytes) in read(&folder("reference")) {
        let (file, expected) = (File::from_bytes(bytes).unwrap(), expected(&name));
        let found = file.scan().into_batch().unwrap();
        assert_eq!(found.num_columns(), expected.num_columns());
        for (found, expected) in found.columns().iter().zip(expected.columns()) {
            assert!(
                arrow_cast::cast(found, expected.data_type()).unwrap() == expected.clone(),
                "{name}"
            );
        }
        for row in (0..file.rows()).step_by(file.rows() / 3 + 1) {
            assert!(
                file.take(&[row]).unwrap() == found.slice(row, 1),
                "row {row} of {name}"
            );
        }
    }
}

#[test]
#[ignore = "adds fixtures; run it when a new version of the format is made"]
fn write_fixtures() {
    for (case, table) in [
        ("every_type", crate::round_trips::every_type()),
        ("line_items", crate::line_items(1500)),
    ] {
        let mut writer =
            arrow_ipc::writer::FileWriter::try_new(Vec::new(), &table.schema()).unwrap();
        writer.write(&table).unwrap();
        std::fs::write(
            folder("expected").join(format!("{case}.arrow")),
            writer.into_inner().unwrap(),
        )
        .unwrap();
        for (mode, compact) in [("default", false), ("compact", true)] {
            let bytes = file_bytes(std::slice::from_ref(&table), WriteOptions::compact(compact));
            std::fs::write(
                folder("version-1").join(format!("{case}.{mode}.vortex")),
                bytes,
            )
            .unwrap();
        }
    }
}
