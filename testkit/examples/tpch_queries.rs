//! Prints the 22 queries of TPC-H, each ended by a semicolon, for benchmarks that are not in Rust.

fn main() {
    for number in 1..=22 {
        println!("{};", vortex_testkit::tpch::query(number));
    }
}
