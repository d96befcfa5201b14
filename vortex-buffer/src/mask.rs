use std::ops::{BitAnd, BitOr, Not};

use arrow_buffer::bit_chunk_iterator::BitChunks;
use arrow_buffer::bit_iterator::BitIndexIterator;
use arrow_buffer::bit_util;

use crate::{BLOCK, Selection};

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

    /// The bits of `bitmap` at one block of `rows`.
    pub fn from_bitmap(bitmap: &[u8], rows: Selection<'_>) -> Self {
        let Some(range) = rows.as_range() else {
            let mut mask = Self::NONE;
            for (word, start) in mask.0.iter_mut().zip((0..rows.len()).step_by(64)) {
                let rows = rows.slice(start..rows.len().min(start + 64));
                *word = match rows.as_range() {
                    Some(run) => BitChunks::new(bitmap, run.start, run.len())
                        .iter_padded()
                        .next()
                        .unwrap_or(0),
                    None => rows.iter().zip(0..).fold(0, |word, (row, at)| {
                        word | u64::from(bit_util::get_bit(bitmap, row)) << at
                    }),
                };
            }
            return mask;
        };
        let mut mask = Self::NONE;
        for (word, bits) in mask
            .0
            .iter_mut()
            .zip(BitChunks::new(bitmap, range.start, range.len()).iter_padded())
        {
            *word = bits;
        }
        mask
    }

    /// The first `len` bits from `bit`.
    #[inline]
    pub fn from_fn(len: usize, mut bit: impl FnMut(usize) -> bool) -> Self {
        let mut mask = Self::NONE;
        for (word, start) in mask.0.iter_mut().zip((0..len).step_by(64)) {
            *word = (0..(len - start).min(64))
                .fold(0, |word, at| word | u64::from(bit(start + at)) << at);
        }
        mask
    }

    /// Copies the first bits of `other` to `slots`.
    pub fn put(&mut self, slots: std::ops::Range<usize>, other: &Self) {
        let unset = (!*other).0;
        (0..slots.len().div_ceil(64)).for_each(|word| {
            let (at, len) = (slots.start + 64 * word, (slots.len() - 64 * word).min(64));
            let (all, unset) = (
                u128::from(u64::MAX >> (64 - len)) << (at % 64),
                u128::from(unset[word]) << (at % 64),
            );
            for (own, shift) in self.0[at / 64..].iter_mut().zip([0, 64]) {
                *own = (*own | (all >> shift) as u64) & !((all & unset) >> shift) as u64;
            }
        });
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
        let whole: u32 = self.0[..len / 64]
            .iter()
            .map(|word| word.count_ones())
            .sum();
        let rest = self
            .0
            .get(len / 64)
            .map_or(0, |word| (word & !(u64::MAX << (len % 64))).count_ones());
        (whole + rest) as usize
    }

    /// The rows below `len` whose bit is set.
    #[inline]
    pub fn ones(&self, len: usize) -> impl Iterator<Item = usize> {
        BitIndexIterator::new(self.bytes(), 0, len)
    }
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
