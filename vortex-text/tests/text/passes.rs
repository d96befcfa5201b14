//! Threads, blocks, guesses and shortcuts never change the result.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use rand::prelude::*;
use vortex_text::{Error, GivenType, ReadOptions};

use crate::{guessed, in_blocks, settled, show, table, whole};

const BLOCK_SIZES: [usize; 7] = [1, 7, 63, 64, 65, 500, 1 << 20];

#[test]
fn any_threads_and_blocks_give_the_values_that_were_written() {
    let pieces = [
        "\"",
        "\"\"",
        ",",
        "\n",
        "\r",
        "\r\n",
        " ",
        "é",
        "漢字",
        "🦀",
        "\\",
        "a longer word",
    ];
    for seed in 0..12 {
        let mut rng = StdRng::seed_from_u64(seed);
        let line_end = ["\n", "\r\n", "\r"][seed as usize % 3];
        let mut text = format!("before,n,after{line_end}");
        let mut columns = [Vec::new(), Vec::new()];
        for row in 0..150 {
            let mut cells = Vec::new();
            for column in &mut columns {
                let length = rng.random_range(0..9);
                let mut value: String = (0..length)
                    .map(|_| *pieces.choose(&mut rng).unwrap())
                    .collect();
                if rng.random_bool(0.2) {
                    // Within a bare cell, a quote is only a character.
                    value = format!("5{}", value.replace([',', '\n', '\r'], "\""));
                    cells.push(value.clone());
                } else {
                    cells.push(format!("\"{}\"", value.replace('"', "\"\"")));
                }
                column.push(value);
            }
            write!(text, "{},{row},{}{line_end}", cells[0], cells[1]).unwrap();
        }
        let [before, after] = columns.map(|values| Arc::new(StringArray::from(values)) as ArrayRef);
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..150));
        let columns = [
            ("before", before, true),
            ("n", numbers, true),
            ("after", after, true),
        ];
        let expected = RecordBatch::try_from_iter_with_nullable(columns).unwrap();

        for block_bytes in BLOCK_SIZES {
            for threads in [1, 2, 5] {
                let case = format!("seed {seed}, {block_bytes} bytes, {threads} threads");
                let open = || table(&text, in_blocks(block_bytes, threads));
                assert_eq!(settled(&open()).unwrap(), expected, "{case}");
                assert_eq!(guessed(&open()).unwrap(), expected, "{case}");
            }
        }
    }
}

/// Values that are alike, of which a column takes one or two sets.
const FAMILIES: [&[&str]; 20] = [
    &["0", "-0", "7", "-12", "999999999999999"],
    &["9007199254740992", "1000000000000000", "9007199254740993"],
    &[
        "9223372036854775807",
        "-9223372036854775808",
        "1234567890123456789",
    ],
    &["9223372036854775808", "18446744073709551617", "5"],
    &["0.5", "-0.0", "12.25", "0.1", "3", "123456789.012345"],
    &[
        "0.30000000000000004",
        "-73.904562011453812",
        "9007.199254740993",
        "1.0000000000000000",
    ],
    &[
        "99999999999999.99",
        "0.123456789012345678",
        "1234567890123.45670",
        "0.1234567",
    ],
    &["1.234", "12.345", "-123.456", "5", "0.123", "1234.567"],
    &["1,234", "1,5", "1.234,56", "7", "0,30000000000000004"],
    &["1.234", "1.234.567", "1.5", "1 234"],
    &["1e3", "NaN", "-inf", "1.5e-7"],
    &["007", "+5", "5.", "-", "00.5", "1-1"],
    &["", "NA", "null"],
    &["true", "FALSE"],
    &[
        "2024-02-29",
        "1678-01-01",
        "9999-12-31",
        "0001-01-01",
        "2023-02-29",
    ],
    &[
        "2024-01-31 23:59:59",
        "1969-12-31T00:00:00.5",
        "2024-01-31 10:30:00.123456",
    ],
    &[
        "2024-01-31T10:30:00Z",
        "2024-01-31 10:30:00-03:30",
        "2024-01-31 00:00:00+01",
        "2024-01-31 00:00:00 UTC",
    ],
    &[
        "2024-01-31 10:30:00.1234567",
        "2024-01-31 10:30:60",
        "2024-01-31 24:00:00",
        "2024-01-31 10:30:00+99",
    ],
    &["01/02/2024", "13/02/2024", "02/13/2024"],
    &["word", "10:30:00"],
];

/// A space behind a value keeps it from every shortcut, and changes no number or date.
#[test]
fn shortcuts_and_guesses_agree_with_the_long_way() {
    let shown = |batch: vortex_text::Result<RecordBatch>| match batch {
        Ok(batch) => Some(show(&batch).concat().replace(' ', "")),
        Err(_) => None,
    };
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..3000 {
        let mut values = Vec::new();
        for _ in 0..rng.random_range(1..=2) {
            let family = FAMILIES.choose(&mut rng).unwrap();
            let count = rng.random_range(1..=4);
            let chosen: Vec<_> = family.choose_multiple(&mut rng, count).collect();
            values.extend((0..6).map(|_| **chosen.choose(&mut rng).unwrap()));
        }
        let delimiter = *['\t', ';'].choose(&mut rng).unwrap();
        let file = |space: &str| {
            let mut text = format!("row{delimiter}a\n");
            for value in &values {
                let space = if value.is_empty() { "" } else { space };
                writeln!(text, "x{delimiter}{value}{space}").unwrap();
            }
            text
        };
        let expected = shown(settled(&table(file(" "), in_blocks(1 << 20, 1))));
        for block_bytes in [1, 40, 1 << 20] {
            let found = shown(guessed(&table(file(""), in_blocks(block_bytes, 1))));
            assert_eq!(found, expected, "{values:?} in blocks of {block_bytes}");
        }
    }
}

#[test]
fn floats_are_the_nearest_ones() {
    let mut rng = StdRng::seed_from_u64(2);
    let mut text = String::from("a\n");
    let mut expected = Vec::new();
    for _ in 0..20_000 {
        let value = rng.random_range(-1.0..1.0) * 10f64.powi(rng.random_range(-3..9));
        let spelled = match rng.random_range(0..8) {
            decimals @ 0..6 => format!("{value:.decimals$}"),
            _ => value.to_string(),
        };
        expected.push(spelled.parse::<f64>().unwrap());
        writeln!(text, "{spelled}").unwrap();
    }
    let expected: ArrayRef = Arc::new(arrow_array::Float64Array::from(expected));
    let batch = guessed(&table(text, ReadOptions::default())).unwrap();
    assert!(batch.column(0) == &expected);
}

#[test]
fn one_start_again_learns_every_wider_type() {
    let rows = "1,1,,2024-01-31\n".repeat(100);
    let text = format!("a,b,c,d\n{rows}1.0,1,,2024-01-31\n{rows}1,x,5,2024-01-31 10:00\n");
    let table = table(text, in_blocks(100, 3));
    let outcome = whole(table.read_guessing().unwrap());
    assert!(matches!(outcome, Err(Error::StartAgain)));

    let batches = table.read_guessing().unwrap();
    assert_eq!(batches.rows(), Some(202));
    assert_eq!(
        show(&whole(batches).unwrap().slice(201, 1)),
        [
            "a Float64: 1.0",
            "b Utf8: x",
            "c Int64: 5",
            "d Timestamp(µs): 2024-01-31T10:00:00"
        ]
    );
    assert_eq!(table.take_notes().len(), 1);
}

#[test]
fn an_early_wider_value_is_no_business_of_the_callers() {
    // The first column is corrected in passing. The others would take too many corrections.
    for columns in [1, 6] {
        let mut text = String::from("Title\n\nrow,a,b,c,d,e,f\n");
        for row in 0..30 {
            let cells = (0..6).map(|column| {
                if column < columns && column + 1 == row {
                    "0.5"
                } else {
                    "1"
                }
            });
            writeln!(text, "x,{}", cells.collect::<Vec<_>>().join(",")).unwrap();
        }
        let table = table(text, in_blocks(1, 2));
        let batch = whole(table.read_guessing().unwrap()).unwrap();
        let floats = batch
            .columns()
            .iter()
            .filter(|column| column.data_type().is_floating());
        assert_eq!(floats.count(), columns);
        assert_eq!(batch.num_rows(), 30);
        assert_eq!(table.take_notes().len(), 1);
    }
}

#[test]
fn a_good_guess_needs_one_pass() {
    let table = table(format!("a,b\n{}", "1,x\n".repeat(500)), in_blocks(100, 2));
    let batches = table.read_guessing().unwrap();
    assert_eq!(batches.rows(), None);
    assert_eq!(whole(batches).unwrap().num_rows(), 500);
}

#[test]
fn an_error_names_its_line_whatever_the_blocks() {
    let rows = "1,\"é\r\nb\"\r\n".repeat(40);
    for (last, cause) in [
        (&b"1,2,3"[..], "3 cells"),
        (b"1,\"open", "never closed"),
        (b"1,\xff", "UTF-8"),
        (b"x,y", "does not fit"),
    ] {
        for block_bytes in BLOCK_SIZES {
            let options = ReadOptions {
                types: vec![GivenType::named("a", "int").unwrap()],
                ..in_blocks(block_bytes, 2)
            };
            let bytes = [b"a,b\r\n", rows.as_bytes(), last].concat();
            let message = guessed(&table(bytes, options)).unwrap_err().to_string();
            assert!(message.starts_with("in.csv: line 82"), "{message}");
            assert!(message.contains(cause), "{message}");
        }
    }
}
