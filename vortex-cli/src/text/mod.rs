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

/// The rows that one thread encodes at a time.
const SLICE_ROWS: usize = 2048;
/// Work is shared out in waves, which bounds what waits in memory. Several tasks each keep the threads busy.
const TASKS_PER_THREAD: usize = 4;
const EXCERPT_BYTES: usize = 40;

fn tasks_per_wave() -> usize {
    TASKS_PER_THREAD * rayon::current_num_threads()
}

/// Encodes slices of `batch` in parallel, and writes them in order.
fn write_rows(
    output: &mut Output,
    batch: &RecordBatch,
    encode: impl Fn(&RecordBatch) -> Result<Vec<u8>> + Sync,
) -> Result<()> {
    let rows = batch.num_rows();
    let encode_from = |&start: &usize| encode(&batch.slice(start, SLICE_ROWS.min(rows - start)));
    let starts: Vec<usize> = (0..rows).step_by(SLICE_ROWS).collect();
    for wave in starts.chunks(tasks_per_wave()) {
        let texts: Vec<_> = wave.par_iter().map(encode_from).collect();
        for text in texts {
            output.write_all(&text?)?;
        }
    }
    Ok(())
}

/// A value as a message shows it: quoted, and cut if it is long.
fn excerpt(text: &str) -> String {
    let end = text.floor_char_boundary(EXCERPT_BYTES);
    let ellipsis = if end < text.len() { "…" } else { "" };
    format!("{:?}{ellipsis}", &text[..end])
}
