//! Holding any number of bytes in one piece, without the memory for them.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Write};

use bytes::Bytes;

/// Bytes in a temporary file that has no name.
#[derive(Debug)]
pub struct Spool(File);

impl Spool {
    /// An empty one, in the temporary folder.
    pub fn new() -> io::Result<Self> {
        tempfile::tempfile().map(Self)
    }

    /// Adds `bytes` at the end.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    /// All that was appended. The system keeps only as much of it in memory as it has room for.
    pub fn into_bytes(self) -> io::Result<Bytes> {
        // SAFETY: the file has no name and this is its only descriptor, so nothing can change it from now on.
        let mapped = unsafe { memmap2::Mmap::map(&self.0) }?;
        Ok(Bytes::from_owner(mapped))
    }
}
