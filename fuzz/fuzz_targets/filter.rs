//! Any text as a filter.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| vortex_testkit::any_filter(text));
