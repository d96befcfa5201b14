//! A short run of bytes, held inline.

use std::cmp::Ordering;

/// The longest token of either codec.
pub(super) const MAX_LEN: usize = 16;

/// The number of tokens of one byte. In training they have their values as ids.
pub(super) const SINGLES: u16 = 256;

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
        if usize::from(len) > MAX_LEN {
            return None;
        }
        let padded = (self.word() | next.word() << (8 * self.len)).to_le_bytes();
        Some(Self { padded, len })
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
        // Big-endian words compare as their bytes do. The length tells a zero byte from padding.
        let key = |token: &Self| (token.word().swap_bytes(), token.len);
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for Token {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
