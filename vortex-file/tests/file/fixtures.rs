//! Files that every later version must open: our own, and the reference's in each of its wire forms.

use std::fs;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::FileWriter;
use arrow_select::concat::concat_batches;
use vortex_file::{File, WriteOptions};
use vortex_testkit::file_bytes;

pub fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

/// The name and the bytes of each file in a folder, which must have some.
pub fn read(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().display().to_string();
        files.push((name, fs::read(entry.path()).unwrap()));
    }
    files.sort();
    assert!(!files.is_empty());
    files
}

/// The table for a file whose name starts with that of its case.
fn expected(name: &str) -> RecordBatch {
    let (case, _) = name.split_once('.').unwrap();
    let file = fs::File::open(expected_path(case)).unwrap();
    let reader = FileReader::try_new(file, None).unwrap();
    let schema = reader.schema();
    let batches: Vec<_> = reader.map(Result::unwrap).collect();
    concat_batches(&schema, &batches).unwrap()
}

fn expected_path(case: &str) -> PathBuf {
    folder("expected").join(format!("{case}.arrow"))
}

#[test]
fn our_own_files_open_as_they_were_written() {
    for (name, bytes) in read(&folder("version-1")) {
        let file = File::from_bytes(bytes).unwrap();
        file.verify().unwrap();
        assert!(file.has_checksums(), "{name}");
        let found = file.scan().into_batch().unwrap();
        assert!(found == expected(&name), "{name}");
    }
}

#[test]
fn the_reference_files_give_their_values() {
    for (name, bytes) in read(&folder("reference")) {
        let file = File::from_bytes(bytes).unwrap();
        let expected = expected(&name);
        let found = file.scan().into_batch().unwrap();
        assert_eq!(found.num_columns(), expected.num_columns());
        for (found, expected) in found.columns().iter().zip(expected.columns()) {
            // These files do not say which of Arrow's layouts a column had.
            let found = arrow_cast::cast(found, expected.data_type()).unwrap();
            assert!(&found == expected, "{name}");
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
        let mut writer = FileWriter::try_new(Vec::new(), &table.schema()).unwrap();
        writer.write(&table).unwrap();
        fs::write(expected_path(case), writer.into_inner().unwrap()).unwrap();
        for (mode, compact) in [("default", false), ("compact", true)] {
            let bytes = file_bytes(std::slice::from_ref(&table), WriteOptions::compact(compact));
            let path = folder("version-1").join(format!("{case}.{mode}.vortex"));
            fs::write(path, bytes).unwrap();
        }
    }
}
