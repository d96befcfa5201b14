//! Strings that are stored in zstd frames.

use arrow_array::{RecordBatch, StringViewArray};
use rand::prelude::*;
use vortex_file::{File, column};
use vortex_testkit::batch;

use crate::{array, bytes_of};

const ROWS: usize = 20_000;

/// Lines that share a long id with their neighbours, and with no others.
fn log_lines() -> Vec<String> {
    let mut rng = StdRng::seed_from_u64(1);
    let mut lines = Vec::new();
    while lines.len() < ROWS {
        let id: u128 = rng.random();
        lines.extend((0..20).map(|step| format!("request {id:x} of {id} is at step {step}")));
    }
    lines
}

fn table_of(lines: &[String]) -> RecordBatch {
    batch([("line", array(StringViewArray::from_iter_values(lines)))])
}

#[test]
fn a_few_rows_do_not_keep_their_frames_in_memory() {
    let lines = log_lines();
    let bytes = bytes_of(&table_of(&lines));
    assert!(bytes.len() < 10 * ROWS, "{} bytes", bytes.len());
    let file = File::from_bytes(bytes).unwrap();

    let row = 12_345;
    let filtered = file.scan().filter(column("line").eq(lines[row].as_str()));
    for found in [filtered.into_batch(), file.take(&[row])] {
        let found = found.unwrap();
        assert_eq!(found, table_of(&lines[row..=row]));
        let held = found.get_array_memory_size();
        assert!(held < 8 << 10, "{held} bytes");
    }
}
