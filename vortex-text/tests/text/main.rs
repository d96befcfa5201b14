//! Text read through the crate's public interface.

mod forms;
mod guesses;
mod inputs;
mod json;
mod passes;
mod writing;

use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_select::concat::concat_batches;
use vortex_text::{Batches, Error, ReadOptions, Result, TextFormat, TextInput, TextTable};

fn csv(name: &str, bytes: impl AsRef<[u8]>) -> TextInput {
    TextInput::from_bytes(name, bytes.as_ref(), TextFormat::Csv)
}

fn table(bytes: impl AsRef<[u8]>, options: ReadOptions) -> TextTable {
    TextTable::new(vec![csv("in.csv", bytes)], options).unwrap()
}

fn in_blocks(block_bytes: usize, threads: usize) -> ReadOptions {
    ReadOptions {
        block_bytes: block_bytes.try_into().ok(),
        threads: threads.try_into().ok(),
        ..ReadOptions::default()
    }
}

fn whole(batches: Batches) -> Result<RecordBatch> {
    let schema = batches.schema();
    let batches: Vec<_> = batches.collect::<Result<_>>()?;
    Ok(concat_batches(&schema, &batches)?)
}

fn settled(table: &TextTable) -> Result<RecordBatch> {
    whole(table.read()?)
}

fn guessed(table: &TextTable) -> Result<RecordBatch> {
    match whole(table.read_guessing()?) {
        Err(Error::StartAgain) => settled(table),
        other => other,
    }
}

/// Each column as `name Type: value | value`.
fn show(batch: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::new().with_null("∅");
    let mut shown = Vec::new();
    for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
        let formatter = ArrayFormatter::try_new(column, &options).unwrap();
        let values = (0..column.len()).map(|row| formatter.value(row).to_string());
        let values = values.collect::<Vec<_>>().join(" | ");
        shown.push(format!("{} {}: {values}", field.name(), field.data_type()));
    }
    shown
}
