//! CSV, TSV and JSON Lines.
//!
//! Text is read twice, both times in parallel blocks: once to find each column's type from all of its values
//! ([`survey`]), and once to build the arrays ([`column`]).

mod blocks;
mod column;
pub mod csv;
mod dates;
pub mod json;
mod numbers;
mod options;
mod survey;

use std::io::Write;

use anyhow::Result;
use arrow_array::RecordBatch;
pub use options::TextOptions;
use rayon::prelude::*;

use crate::output::Output;

/// Encodes slices of `batch` in parallel, and writes them in order.
fn write_rows(
    output: &mut Output,
    batch: &RecordBatch,
    encode: impl Fn(&RecordBatch) -> Result<Vec<u8>> + Sync,
) -> Result<()> {
    const SLICE_ROWS: usize = 2048;
    let starts: Vec<usize> = (0..batch.num_rows()).step_by(SLICE_ROWS).collect();
    for starts in starts.chunks(4 * rayon::current_num_threads()) {
        let slices = starts
            .par_iter()
            .map(|&start| batch.slice(start, SLICE_ROWS.min(batch.num_rows() - start)));
        for text in slices.map(|slice| encode(&slice)).collect::<Vec<_>>() {
            output.write_all(&text?)?;
        }
    }
    Ok(())
}

/// A value as a message shows it: quoted, and cut if it is long.
fn excerpt(text: &str) -> String {
    let end = text.floor_char_boundary(40);
    format!(
        "{:?}{}",
        &text[..end],
        if end < text.len() { "…" } else { "" }
    )
}
