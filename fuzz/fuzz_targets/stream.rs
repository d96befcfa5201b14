//! Any bytes as an IPC stream.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| vortex_testkit::any_stream(bytes));
