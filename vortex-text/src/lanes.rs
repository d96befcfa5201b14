//! Searches sixteen bytes at a time, as the lanes of one integer. Most strings in a table are so short that a call to
//! `memchr` would cost more than the search.

/// How many bytes are looked at together.
pub const LANES: usize = 16;
const ONES: u128 = u128::from_le_bytes([1; LANES]);
const HIGH_BITS: u128 = ONES << 7;

/// Some bytes, the first in the lowest lane.
#[derive(Clone, Copy)]
pub struct Lanes(u128);

impl Lanes {
    /// The first bytes of `bytes`, with zeros behind them if there are too few.
    #[inline(always)]
    pub fn load(bytes: &[u8]) -> Self {
        match bytes.first_chunk() {
            Some(chunk) => Self(u128::from_le_bytes(*chunk)),
            None => Self::load_short(bytes),
        }
    }

    #[cold]
    fn load_short(bytes: &[u8]) -> Self {
        let mut chunk = [0; LANES];
        chunk[..bytes.len()].copy_from_slice(bytes);
        Self(u128::from_le_bytes(chunk))
    }

    #[inline(always)]
    pub fn bytes(self) -> [u8; LANES] {
        self.0.to_le_bytes()
    }

    /// The bytes that are less than `limit`, which is ASCII.
    #[inline(always)]
    pub fn below(self, limit: u8) -> Matches {
        // Such a byte borrows, which sets a high bit that it did not have.
        Matches(self.0.wrapping_sub(ONES * u128::from(limit)) & !self.0 & HIGH_BITS)
    }

    #[inline(always)]
    pub fn equal_to(self, byte: u8) -> Matches {
        Self(self.0 ^ (ONES * u128::from(byte))).below(1)
    }

    /// Sets `bits` in every byte.
    #[inline(always)]
    pub fn with_bits(self, bits: u8) -> Self {
        Self(self.0 | (ONES * u128::from(bits)))
    }

    #[inline(always)]
    pub fn not_digits(self) -> Matches {
        // A digit becomes its value, and anything from ten up then reaches the high bit.
        let values = self.0 ^ (ONES * u128::from(b'0'));
        Matches((values.wrapping_add(ONES * (0x80 - 10)) | values) & HIGH_BITS)
    }

    /// The bytes that cannot stand for themselves in a JSON string.
    #[inline(always)]
    pub fn special_in_json(self) -> Matches {
        self.below(b' ') | self.equal_to(b'"') | self.equal_to(b'\\')
    }
}

/// The lanes that passed a test. Only the first can be trusted, since its borrow spills into the next.
#[derive(Clone, Copy)]
pub struct Matches(u128);

impl Matches {
    /// The position of the first, or [`LANES`] if there is none.
    #[inline(always)]
    pub fn first(self) -> usize {
        self.0.trailing_zeros() as usize / 8
    }
}

impl std::ops::BitOr for Matches {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// How many of `bytes` come before the first that `ends` the run.
#[inline(always)]
pub fn run_length(bytes: &[u8], ends: impl Fn(Lanes) -> Matches) -> usize {
    let mut length = 0;
    while let Some(chunk) = bytes[length..].first_chunk() {
        let matches = ends(Lanes(u128::from_le_bytes(*chunk)));
        if matches.0 != 0 {
            return length + matches.first();
        }
        length += LANES;
    }
    let last = ends(Lanes::load_short(&bytes[length..])).first();
    bytes.len().min(length + last)
}

/// Bytes that a text is expected to start with. Until they are set, no text does.
pub struct Prefix {
    bytes: Vec<u8>,
    /// The first of the bytes, and ones in the lanes that they fill.
    head: [u128; 2],
    mask: [u128; 2],
}

impl Default for Prefix {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            head: [1; 2],
            mask: [0; 2],
        }
    }
}

impl Prefix {
    const HEAD_BYTES: usize = 2 * LANES;

    pub fn set(&mut self, bytes: &[u8]) {
        bytes.clone_into(&mut self.bytes);
        let length = bytes.len().min(Self::HEAD_BYTES);
        let mut padded = [0; Self::HEAD_BYTES];
        padded[..length].copy_from_slice(&bytes[..length]);
        self.head = Self::halves(&padded);
        padded[..length].fill(u8::MAX);
        self.mask = Self::halves(&padded);
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline(always)]
    pub fn starts(&self, text: &[u8]) -> bool {
        let Some(head) = text.first_chunk() else {
            return !self.bytes.is_empty() && text.starts_with(&self.bytes);
        };
        let [low, high] = Self::halves(head);
        let differences =
            (low & self.mask[0]) ^ self.head[0] | (high & self.mask[1]) ^ self.head[1];
        differences == 0 && (self.len() <= Self::HEAD_BYTES || text.starts_with(&self.bytes))
    }

    #[inline(always)]
    fn halves(bytes: &[u8; Self::HEAD_BYTES]) -> [u128; 2] {
        [Lanes::load(bytes).0, Lanes::load(&bytes[LANES..]).0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_found_in_every_lane() {
        for filler in [b' ', b'#', 0x80, 0xFF] {
            for byte in 0..=u8::MAX {
                for lane in 0..LANES {
                    let mut bytes = [filler; LANES];
                    bytes[lane] = byte;
                    let is_special = byte < b' ' || byte == b'"' || byte == b'\\';
                    let expected = if is_special { lane } else { LANES };
                    assert_eq!(Lanes::load(&bytes).special_in_json().first(), expected);
                }
            }
        }
    }
}
