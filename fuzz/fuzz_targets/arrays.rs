//! Random arrays, selections and kernels, against Arrow.
#![no_main]

use vortex_fuzz::Choices;
use vortex_testkit::{arrays_agree_with_arrow, kernels_agree_with_arrow};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    arrays_agree_with_arrow(&mut Choices::new(bytes));
    kernels_agree_with_arrow(&mut Choices::new(bytes));
});
