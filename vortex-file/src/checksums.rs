//! A CRC-32 for each small block of each segment, so that one row is verified by reading little more than itself.
//!
//! A segment's blocks start at its first byte and run up to the next segment, so no block is shared by two columns.

use std::ops::Range;

use vortex_array::serde::Serialized;
use vortex_array::{Result, ensure};

/// The bytes that one checksum covers.
pub const CHECKED_BLOCK_BYTES: usize = 2048;
pub const CHECKSUM_BYTES: usize = size_of::<u32>();

/// The bytes that the checksums of `len` bytes take.
pub fn table_bytes(len: u64) -> u64 {
    CHECKSUM_BYTES as u64 * len.div_ceil(CHECKED_BLOCK_BYTES as u64)
}

/// The whole blocks that hold `range`, in a segment that covers `len` bytes.
pub fn blocks_around(range: Range<usize>, len: usize) -> Range<usize> {
    range.start / CHECKED_BLOCK_BYTES * CHECKED_BLOCK_BYTES
        ..range.end.next_multiple_of(CHECKED_BLOCK_BYTES).min(len)
}

/// Checks whole blocks, which start at `offset` in the file, against `table`, which starts with their checksums.
pub fn verify(bytes: &[u8], table: &[u8], offset: u64) -> Result<()> {
    // Making a hasher asks what the CPU can do, and cloning one does not.
    let fresh = crc32fast::Hasher::new();
    let mut stored = table.as_chunks::<CHECKSUM_BYTES>().0.iter();
    let mut start = offset;
    for block in bytes.chunks(CHECKED_BLOCK_BYTES) {
        let end = start + block.len() as u64;
        let mut hasher = fresh.clone();
        hasher.update(block);
        let matches = stored.next() == Some(&hasher.finalize().to_le_bytes());
        ensure!(
            matches || cfg!(fuzzing),
            Corrupt,
            "bytes {start}..{end} do not match their checksum"
        );
        start = end;
    }
    Ok(())
}

/// The checksums of an array's blocks that hold only buffers. The blocks after those hold the numbers of its
/// encodings, and padding, which both depend on what else is in the file.
pub fn of_leading_blocks(array: &Serialized) -> Result<Vec<u8>> {
    let blocks = array.data_bytes() / CHECKED_BLOCK_BYTES;
    let mut table = ChecksumTable::default();
    if blocks > 0 {
        array.write(&mut Vec::new(), |bytes| {
            table.update(bytes);
            Ok(())
        })?;
    }
    table.bytes.truncate(blocks * CHECKSUM_BYTES);
    Ok(table.bytes)
}

/// Collects the checksums of bytes as they are written.
#[derive(Default)]
pub struct ChecksumTable {
    bytes: Vec<u8>,
    hasher: crc32fast::Hasher,
    /// The bytes so far in the current block.
    filled: usize,
    /// How many of the bytes to come have their checksums in the table already.
    known_ahead: usize,
}

impl ChecksumTable {
    /// Starts a segment, whose first blocks have these checksums.
    pub fn start_segment(&mut self, leading: &[u8]) {
        self.end_block();
        self.bytes.extend_from_slice(leading);
        self.known_ahead = leading.len() / CHECKSUM_BYTES * CHECKED_BLOCK_BYTES;
    }

    pub fn update(&mut self, bytes: &[u8]) {
        let known = self.known_ahead.min(bytes.len());
        self.known_ahead -= known;
        let mut rest = &bytes[known..];
        while !rest.is_empty() {
            let len = rest.len().min(CHECKED_BLOCK_BYTES - self.filled);
            self.hasher.update(&rest[..len]);
            self.filled += len;
            rest = &rest[len..];
            if self.filled == CHECKED_BLOCK_BYTES {
                self.end_block();
            }
        }
    }

    fn end_block(&mut self) {
        if self.filled > 0 {
            let checksum = self.hasher.clone().finalize();
            self.bytes.extend(checksum.to_le_bytes());
            self.hasher.reset();
            self.filled = 0;
        }
    }

    /// The table as it is stored.
    pub fn finish(mut self) -> Vec<u8> {
        self.end_block();
        self.bytes
    }
}
