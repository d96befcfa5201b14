//! Any bytes as CSV and as JSON. Neither the size of the blocks nor a guess at the types may change the result.
#![no_main]

use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;
use vortex_text::{Batches, Error, ReadOptions, Result, TextFormat, TextInput, TextTable};

/// Blocks are made shorter than this, so that a small input has many.
const BLOCK_BYTES: usize = 100;

fn whole(batches: Batches) -> Result<RecordBatch> {
    let schema = batches.schema();
    let batches: Vec<_> = batches.collect::<Result<_>>()?;
    Ok(concat_batches(&schema, &batches)?)
}

fn guessed(table: &TextTable) -> Result<RecordBatch> {
    match whole(table.read_guessing()?) {
        Err(Error::StartAgain) => whole(table.read()?),
        other => other,
    }
}

fn check(bytes: &[u8], format: TextFormat) {
    // The length picks the options, which leaves the seeds plain files.
    let open = |block_bytes| {
        let options = ReadOptions {
            fill_short_rows: bytes.len().is_multiple_of(2),
            no_header: bytes.len().is_multiple_of(3) && format == TextFormat::Csv,
            threads: 1.try_into().ok(),
            block_bytes,
            ..ReadOptions::default()
        };
        let input = TextInput::from_bytes("input", bytes, format);
        TextTable::new(vec![input], options).expect("the options are valid")
    };
    let at_once = open(None).read().and_then(whole);
    let in_blocks = guessed(&open((1 + bytes.len() % BLOCK_BYTES).try_into().ok()));
    match (at_once, in_blocks) {
        (Ok(at_once), Ok(in_blocks)) => {
            for column in at_once.columns() {
                column.to_data().validate_full().expect("a valid array");
            }
            assert_eq!(at_once, in_blocks);
        }
        (Err(_), Err(_)) => {}
        (at_once, in_blocks) => panic!("{at_once:?} at once, but {in_blocks:?} in blocks"),
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for format in [TextFormat::Csv, TextFormat::JsonLines, TextFormat::Json] {
        check(bytes, format);
    }
});
