//! Any text as a filter, and as a projection.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| vortex_testkit::any_filter(text));
