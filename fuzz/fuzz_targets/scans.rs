//! Random tables, filters and takes through a file, against Arrow.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| vortex_testkit::files_agree_with_arrow(
    &mut vortex_fuzz::Choices::new(bytes)
));
