//! Any bytes as a file. A fuzzing build takes every checksum to be right.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| vortex_testkit::any_file(bytes));
