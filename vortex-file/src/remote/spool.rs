//! Holding a body of any size, for a server that can only give or take it in one piece.

use std::fs::File;
use std::io::{self, Write};

use bytes::Bytes;

/// Bytes in a temporary file that has no name.
#[derive(Debug)]
pub struct Spool(File);

impl Spool {
    pub fn new() -> io::Result<Self> {
        tempfile::tempfile().map(Self)
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    /// All that was appended. The system keeps only as much of it in memory as it has room for.
    #[allow(unsafe_code)]
    pub fn into_bytes(self) -> io::Result<Bytes> {
        // SAFETY: the file has no name and this is its only descriptor, so nothing can change it from now on.
        let mapped = unsafe { memmap2::Mmap::map(&self.0) }?;
        Ok(Bytes::from_owner(mapped))
    }
}
