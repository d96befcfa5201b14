//! Arrow files and streams that declare wrong sizes.

use std::fs;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{DictionaryArray, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};

use crate::{Folder, batch};

const ROWS: usize = 12_345;
const WORD_BYTES: usize = 54_321;

/// Columns that compress about as well as any can.
fn table() -> RecordBatch {
    let words = Arc::new(StringArray::from(vec!["x".repeat(WORD_BYTES)]));
    let keys = Int32Array::from(vec![0; ROWS]);
    batch([
        ("n", Arc::new(Int64Array::from(vec![0; ROWS]))),
        (
            "d",
            Arc::new(DictionaryArray::<Int32Type>::new(keys, words)),
        ),
    ])
}

/// `table` as a file and as a stream, with each codec.
fn encodings(table: &RecordBatch) -> Vec<Vec<u8>> {
    let mut encoded = Vec::new();
    for codec in [CompressionType::LZ4_FRAME, CompressionType::ZSTD] {
        let options = IpcWriteOptions::default()
            .try_with_compression(Some(codec))
            .unwrap();
        let schema = table.schema();
        let mut file = FileWriter::try_new_with_options(vec![], &schema, options.clone()).unwrap();
        file.write(table).unwrap();
        encoded.push(file.into_inner().unwrap());
        let mut stream = StreamWriter::try_new_with_options(vec![], &schema, options).unwrap();
        stream.write(table).unwrap();
        encoded.push(stream.into_inner().unwrap());
    }
    encoded
}

#[test]
fn a_wrong_decompressed_size_is_an_error() {
    for good in encodings(&table()) {
        let folder = Folder::with("in.arrow", &good);
        assert_eq!(folder.read("in.arrow").column(0), table().column(0));
        // One buffer of the batch, and one of the dictionary.
        for size in [8 * ROWS as i64, WORD_BYTES as i64] {
            let mut words = good.windows(8);
            let at = words.rposition(|word| word == size.to_le_bytes()).unwrap();
            for wrong in [1 << 40, i64::MAX, -2, size + 1] {
                let mut bad = good.clone();
                bad[at..at + 8].copy_from_slice(&wrong.to_le_bytes());
                fs::write(folder.path("in.arrow"), bad).unwrap();
                folder
                    .run("convert in.arrow out.arrow")
                    .fails(&["in.arrow", &wrong.to_string()]);
            }
        }
    }
}

#[test]
fn no_huge_number_aborts() {
    let table = batch([("n", Arc::new(Int64Array::from(vec![0; 100])))]);
    for good in encodings(&table) {
        let folder = Folder::new();
        // Sizes are aligned 64-bit numbers, and this adds 2^52 to each in turn.
        for at in (6..good.len()).step_by(8) {
            let mut bad = good.clone();
            bad[at] ^= 0x10;
            fs::write(folder.path("in.arrow"), bad).unwrap();
            let outcome = folder.run("convert in.arrow - --to csv");
            assert!(outcome.status <= 1, "at {at}: {}", outcome.stderr);
        }
    }
}
