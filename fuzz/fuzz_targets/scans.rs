//! Random tables, filters and takes through a file, against Arrow.
#![no_main]

use vortex_fuzz::Choices;
use vortex_testkit::files_agree_with_arrow;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| files_agree_with_arrow(&mut Choices::new(bytes)));
