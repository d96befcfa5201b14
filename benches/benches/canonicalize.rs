//! Joining chunks into one canonical array.
#![allow(missing_docs)]

use divan::{AllocProfiler, Bencher};
use vortex_array::Context;

#[global_allocator]
static ALLOCATOR: AllocProfiler<mimalloc::MiMalloc> = AllocProfiler::new(mimalloc::MiMalloc);

const ROWS_PER_CHUNK: usize = 1000;
const LIST_SIZE: usize = 1024;
const KINDS: [&str; 5] = [
    "bool",
    "varbinview",
    "struct",
    "list-view",
    "fixed-size-list",
];

#[divan::bench(consts = [2, 32, 128, 1000], args = KINDS, max_time = 0.1)]
fn chunks<const CHUNKS: usize>(bencher: Bencher, kind: &str) {
    let array = vortex_benches::chunked(kind, CHUNKS, ROWS_PER_CHUNK, LIST_SIZE);
    bencher.bench(|| array.execute(&mut Context::default()).unwrap());
}

fn main() {
    divan::main();
}
