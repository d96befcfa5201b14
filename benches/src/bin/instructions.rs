//! Joins 32 chunks of 1,000 fixed-size lists once, for callgrind to count:
//!
//!     valgrind --tool=callgrind --toggle-collect='*counted' target/release/instructions 1024

use vortex_array::{Array, Canonical, Context};

#[inline(never)]
fn counted(array: &Array) -> Canonical {
    array.execute(&mut Context::default()).unwrap()
}

fn main() {
    let list_size = std::env::args()
        .nth(1)
        .map_or(1024, |size| size.parse().unwrap());
    println!(
        "{} rows",
        counted(&vortex_benches::chunked(
            "fixed-size-list",
            32,
            1000,
            list_size
        ))
        .len()
    );
}
