//! Lets the fuzzer make the choices of a property test.

use rand::rngs::StdRng;
use rand::{RngCore, SeedableRng};

/// Each of the first choices is one byte of the input, so a small change to the input is a small change to the case.
pub struct Choices<'a>(std::slice::Iter<'a, u8>, StdRng);

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes.iter(), StdRng::seed_from_u64(bytes.len() as u64))
    }
}

impl RngCore for Choices<'_> {
    fn next_u32(&mut self) -> u32 {
        self.next_u64() as u32
    }

    fn next_u64(&mut self) -> u64 {
        self.0
            .next()
            .map_or_else(|| self.1.next_u64(), |&byte| u64::from_le_bytes([byte; 8]))
    }

    fn fill_bytes(&mut self, out: &mut [u8]) {
        self.1.fill_bytes(out);
    }
}
