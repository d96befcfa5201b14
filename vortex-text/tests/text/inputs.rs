//! Several files, pipes and compression.

use std::io::{Cursor, Write};

use flate2::write::GzEncoder;
use vortex_text::{ReadOptions, TextFormat, TextInput, TextTable};

use crate::{csv, guessed, in_blocks, settled, show, table};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

#[test]
fn several_files_are_one_table() {
    let open = || {
        let inputs = vec![
            csv("a.csv", "id,price\n1,5\n"),
            csv("b.csv", "Report\n\nday\tprice\tid\n2024-01-31\t0.5\t2\n"),
            csv("c.csv", "id,spare\n"),
            csv("d.csv", "\"id\",\"spare\"\n\"3\",\"\"\n"),
        ];
        TextTable::new(inputs, ReadOptions::default()).unwrap()
    };
    let expected = [
        "id Int64: 1 | 2 | 3",
        "price Float64: 5.0 | 0.5 | ∅",
        "day Date32: ∅ | 2024-01-31 | ∅",
        "spare Utf8: ∅ | ∅ | ∅",
    ];
    assert_eq!(show(&settled(&open()).unwrap()), expected);
    let table = open();
    assert_eq!(show(&guessed(&table).unwrap()), expected);
    let notes = table.take_notes();
    assert!(
        matches!(&notes[..], [note] if note.starts_with("b.csv: took line 3")),
        "{notes:?}"
    );
}

#[test]
fn an_error_names_its_file() {
    for second in ["a,day\n1,2,3\n", "a,day\n1,01/02/2024\n"] {
        let inputs = vec![csv("a.csv", "a,b\n1,2\n"), csv("b.csv", second)];
        let table = TextTable::new(inputs, ReadOptions::default()).unwrap();
        let message = guessed(&table).unwrap_err().to_string();
        assert!(message.starts_with("b.csv: line 2"), "{message}");
    }
}

#[test]
fn a_pipe_can_start_again() {
    let text = format!("a\n{}0.5\n", "1000000000\n".repeat(120_000));
    let pipe = TextInput::from_pipe("-", Cursor::new(text.clone()), TextFormat::Csv);
    let piped = TextTable::new(vec![pipe], in_blocks(100_000, 2)).unwrap();
    let batch = guessed(&piped).unwrap();
    assert_eq!(batch.num_rows(), 120_001);
    assert_eq!(
        show(&batch.slice(119_999, 2)),
        ["a Float64: 1000000000.0 | 0.5"]
    );
}

#[test]
fn compressed_text_may_have_many_parts_but_not_be_cut_short() {
    let text = "\u{feff}a,b\n1,é\n2,漢\n".as_bytes();
    for compress in [gzip, zstd] {
        let parts: Vec<u8> = text.chunks(2).flat_map(compress).collect();
        let batch = guessed(&table(&parts, ReadOptions::default())).unwrap();
        assert_eq!(show(&batch), ["a Int64: 1 | 2", "b Utf8: é | 漢"]);

        let packed = compress(text);
        for length in 4..packed.len() {
            let cut = table(&packed[..length], ReadOptions::default());
            assert!(guessed(&cut).is_err(), "{length} bytes");
        }
    }
}
