//! Bitmaps of one block, which live on the stack.

use std::ops::{BitAnd, BitOr, Not, Range};

use arrow_buffer::bit_chunk_iterator::BitChunks;
use arrow_buffer::bit_iterator::BitIndexIterator;
use arrow_buffer::bit_util;

use crate::block::BLOCK;
use crate::selection::Selection;

/// Which rows of a block hold a value. `None` means all.
pub type Valid = Option<Mask>;

/// One bit for each row of a block. Bits past the block's last row are arbitrary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mask(pub [u64; BLOCK / 64]);

impl Mask {
    /// Every bit set.
    pub const ALL: Self = Self([u64::MAX; BLOCK / 64]);
    /// No bit set.
    pub const NONE: Self = Self([0; BLOCK / 64]);

    /// The bits of `bitmap` at `rows`. It panics if they are more than a block.
    pub fn from_bitmap(bitmap: &[u8], rows: Selection<'_>) -> Self {
        assert!(rows.len() <= BLOCK, "a mask holds one block");
        let mut mask = Self::NONE;
        if let Some(range) = rows.as_range() {
            let chunks = BitChunks::new(bitmap, range.start, range.len());
            for (word, bits) in mask.0.iter_mut().zip(chunks.iter_padded()) {
                *word = bits;
            }
        } else {
            for (word, start) in mask.0.iter_mut().zip((0..rows.len()).step_by(64)) {
                *word = gather_word(bitmap, rows.slice(start..rows.len().min(start + 64)));
            }
        }
        mask
    }

    /// The first `len` bits from `bit`. It panics if they are more than a block.
    #[inline]
    pub fn from_fn(len: usize, mut bit: impl FnMut(usize) -> bool) -> Self {
        assert!(len <= BLOCK, "a mask holds one block");
        let mut mask = Self::NONE;
        for (word, start) in mask.0.iter_mut().zip((0..len).step_by(64)) {
            let mut bits = 0;
            for at in 0..(len - start).min(64) {
                bits |= u64::from(bit(start + at)) << at;
            }
            *word = bits;
        }
        mask
    }

    /// Copies the first bits of `other` to `slots`.
    pub fn put(&mut self, slots: Range<usize>, other: &Self) {
        // Each word of `other` is moved to its place in a window of two words, and replaces the bits that it covers.
        for index in 0..slots.len().div_ceil(64) {
            let start = slots.start + 64 * index;
            let len = (slots.len() - 64 * index).min(64);
            let covered = u128::from(u64::MAX >> (64 - len)) << (start % 64);
            let bits = (u128::from(other.0[index]) << (start % 64)) & covered;
            for (word, shift) in self.0[start / 64..].iter_mut().zip([0, 64]) {
                *word = (*word & !(covered >> shift) as u64) | (bits >> shift) as u64;
            }
        }
    }

    /// The rows that are valid in both.
    #[inline]
    pub fn both(left: Valid, right: Valid) -> Valid {
        match (left, right) {
            (Some(left), Some(right)) => Some(left & right),
            _ => left.or(right),
        }
    }

    /// The bit of row `slot`.
    #[inline]
    pub fn get(&self, slot: usize) -> bool {
        self.0[slot / 64] >> (slot % 64) & 1 == 1
    }

    /// Changes the bit of row `slot`.
    #[inline]
    pub fn set(&mut self, slot: usize, bit: bool) {
        let word = &mut self.0[slot / 64];
        *word = *word & !(1 << (slot % 64)) | u64::from(bit) << (slot % 64);
    }

    /// The bits as an Arrow bitmap.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(&self.0)
    }

    /// How many of the first `len` bits are set.
    #[inline]
    pub fn count(&self, len: usize) -> usize {
        let whole_words = &self.0[..len / 64];
        let mut count: u32 = whole_words.iter().map(|word| word.count_ones()).sum();
        if let Some(last) = self.0.get(len / 64) {
            count += (last & !(u64::MAX << (len % 64))).count_ones();
        }
        count as usize
    }

    /// The rows below `len` whose bit is set.
    #[inline]
    pub fn ones(&self, len: usize) -> impl Iterator<Item = usize> {
        BitIndexIterator::new(self.bytes(), 0, len)
    }
}

/// The bits of `bitmap` at up to 64 rows.
#[inline]
fn gather_word(bitmap: &[u8], rows: Selection<'_>) -> u64 {
    if let Some(run) = rows.as_range() {
        let chunks = BitChunks::new(bitmap, run.start, run.len());
        return chunks.iter_padded().next().unwrap_or(0);
    }
    let mut word = 0;
    for (at, row) in rows.iter().enumerate() {
        word |= u64::from(bit_util::get_bit(bitmap, row)) << at;
    }
    word
}

impl BitAnd for Mask {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for Mask {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl Not for Mask {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}
