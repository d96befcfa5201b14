//! A CRC-32 for each small block of each segment, so that one row is verified by reading little more than itself.
//!
//! A segment's blocks start at its first byte and run up to the next segment, so no block is shared by two columns.

use std::ops::Range;

use vortex_array::{Result, ensure};

/// The bytes that one checksum covers.
pub const BLOCK_BYTES: usize = 2048;

/// The bytes that the checksums of `len` bytes take.
pub fn table_bytes(len: u64) -> u64 {
    4 * len.div_ceil(BLOCK_BYTES as u64)
}

/// The whole blocks that hold `range`, in a segment that covers `len` bytes.
pub fn blocks_around(range: Range<usize>, len: usize) -> Range<usize> {
    range.start / BLOCK_BYTES * BLOCK_BYTES..range.end.next_multiple_of(BLOCK_BYTES).min(len)
}

/// Checks whole blocks, which start at `offset` in the file, against `table`, which starts with their checksums.
pub fn verify(bytes: &[u8], table: &[u8], offset: u64) -> Result<()> {
    let (fresh, mut stored) = (crc32fast::Hasher::new(), table.as_chunks().0.iter());
    for (block, start) in bytes
        .chunks(BLOCK_BYTES)
        .zip((offset..).step_by(BLOCK_BYTES))
    {
        let (mut hasher, end) = (fresh.clone(), start + block.len() as u64);
        hasher.update(block);
        let matches = stored.next() == Some(&hasher.finalize().to_le_bytes());
        ensure!(
            matches || cfg!(fuzzing),
            Corrupt,
            "bytes {start}..{end} do not match their checksum"
        );
    }
    Ok(())
}

/// Collects the checksums of bytes as they are written.
#[derive(Default)]
pub struct Table {
    pub bytes: Vec<u8>,
    hasher: crc32fast::Hasher,
    filled: usize,
}

impl Table {
    pub fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (head, rest) = bytes.split_at(bytes.len().min(BLOCK_BYTES - self.filled));
            self.hasher.update(head);
            (self.filled, bytes) = (self.filled + head.len(), rest);
            if self.filled == BLOCK_BYTES {
                self.end_block();
            }
        }
    }

    pub fn end_block(&mut self) {
        if std::mem::take(&mut self.filled) > 0 {
            self.bytes
                .extend(self.hasher.clone().finalize().to_le_bytes());
            self.hasher.reset();
        }
    }
}
