//! Joins 32 chunks of 1,000 fixed-size lists once, for callgrind to count:
//!
//!     valgrind --tool=callgrind --toggle-collect='*counted' target/release/instructions 1024

use vortex_array::{Array, Canonical, Context};

const CHUNKS: usize = 32;
const ROWS_PER_CHUNK: usize = 1000;
const DEFAULT_LIST_SIZE: usize = 1024;

/// Callgrind finds this by its name.
#[inline(never)]
fn counted(array: &Array) -> Canonical {
    array.execute(&mut Context::default()).unwrap()
}

fn main() {
    let list_size = match std::env::args().nth(1) {
        Some(size) => size.parse().unwrap(),
        None => DEFAULT_LIST_SIZE,
    };
    let array = vortex_benches::chunked("fixed-size-list", CHUNKS, ROWS_PER_CHUNK, list_size);
    println!("{} rows", counted(&array).len());
}
