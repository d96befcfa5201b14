//! What a writer needs of the place that its bytes go to.

use std::fs;
use std::io::{self, Write};

use vortex_array::Result;

/// Bytes that are written, and then made final.
pub trait Sink: Write {
    /// Called once, after the last byte.
    fn commit(&mut self) -> Result<()> {
        Ok(self.flush()?)
    }
}

impl Sink for Vec<u8> {}
impl Sink for fs::File {}
impl Sink for io::Stdout {}
impl Sink for Box<dyn Write + Send> {}
