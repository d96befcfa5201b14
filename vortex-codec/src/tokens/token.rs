//! A short run of bytes, held inline.

use std::cmp::Ordering;

/// The longest token of either codec.
pub(super) const MAX_LEN: usize = 16;

/// 1 to 16 bytes, ordered as byte strings are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Token {
    padded: [u8; MAX_LEN],
    len: u8,
}

impl Token {
    pub fn single(byte: u8) -> Self {
        Self {
            padded: u128::from(byte).to_le_bytes(),
            len: 1,
        }
    }

    /// This token followed by `next`, unless that is too long.
    pub fn join(self, next: Self) -> Option<Self> {
        let len = self.len + next.len;
        (usize::from(len) <= MAX_LEN).then(|| Self {
            padded: (self.word() | next.word() << (8 * self.len)).to_le_bytes(),
            len,
        })
    }

    pub fn len(self) -> usize {
        self.len.into()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.padded[..self.len()]
    }

    /// The bytes as a little-endian integer.
    pub fn word(self) -> u128 {
        u128::from_le_bytes(self.padded)
    }

    pub fn starts_with(self, prefix: Self) -> bool {
        let shared_bits = (self.word() ^ prefix.word()).trailing_zeros();
        prefix.len <= self.len && shared_bits >= 8 * u32::from(prefix.len)
    }
}

impl Ord for Token {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.word().swap_bytes(), self.len).cmp(&(other.word().swap_bytes(), other.len))
    }
}

impl PartialOrd for Token {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
