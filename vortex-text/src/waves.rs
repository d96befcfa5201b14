//! Shares work out to the threads in waves, which bounds what waits in memory.

use std::io::Write;

use arrow_array::RecordBatch;
use rayon::prelude::*;

use crate::error::Result;

/// The rows that one thread encodes at a time.
const SLICE_ROWS: usize = 2048;
/// Several tasks each keep the threads busy.
const TASKS_PER_THREAD: usize = 4;

fn tasks_per_wave() -> usize {
    TASKS_PER_THREAD * rayon::current_num_threads()
}

/// Encodes slices of `batch` in parallel, and writes them in order.
pub fn write_rows(
    output: &mut impl Write,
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
