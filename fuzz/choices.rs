//! Lets the fuzzer make the choices of a property test.

use rand::rngs::StdRng;
use rand::{RngCore, SeedableRng};

/// Each of the first choices is one byte of the input, so a small change to the input is a small change to the case.
pub struct Choices<'a> {
    input: std::slice::Iter<'a, u8>,
    /// Takes over when the input is used up.
    fallback: StdRng,
}

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            input: bytes.iter(),
            fallback: StdRng::seed_from_u64(bytes.len() as u64),
        }
    }
}

impl RngCore for Choices<'_> {
    fn next_u32(&mut self) -> u32 {
        self.next_u64() as u32
    }

    fn next_u64(&mut self) -> u64 {
        match self.input.next() {
            // The byte is repeated, so that it decides a choice whichever bits that looks at.
            Some(&byte) => u64::from_le_bytes([byte; 8]),
            None => self.fallback.next_u64(),
        }
    }

    fn fill_bytes(&mut self, out: &mut [u8]) {
        self.fallback.fill_bytes(out);
    }
}
