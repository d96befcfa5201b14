//! Reads digits eight at a time, with no branch on how many there are.

const WORD_BYTES: usize = 8;
const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
const POWERS_OF_TEN: [u64; WORD_BYTES + 1] = [
    1,
    10,
    100,
    1_000,
    10_000,
    100_000,
    1_000_000,
    10_000_000,
    100_000_000,
];

/// The bytes of a value and of whatever follows it, so that a whole word can be loaded from a short one.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    onwards: &'a [u8],
    length: usize,
}

impl<'a> Window<'a> {
    /// The first `length` bytes of `onwards`.
    #[inline(always)]
    pub fn new(onwards: &'a [u8], length: usize) -> Self {
        Self { onwards, length }
    }

    /// A value with nothing behind it.
    #[inline(always)]
    pub fn of(value: &'a [u8]) -> Self {
        Self::new(value, value.len())
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.onwards[..self.length]
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.length == 0
    }

    #[inline(always)]
    pub fn first(self) -> Option<u8> {
        if self.is_empty() {
            return None;
        }
        self.onwards.first().copied()
    }

    #[inline(always)]
    pub fn skip(&mut self, count: usize) {
        self.onwards = &self.onwards[count..];
        self.length -= count;
    }

    /// Skips a minus sign, and says whether there was one.
    #[inline(always)]
    pub fn take_minus(&mut self) -> bool {
        let is_negative = self.first() == Some(b'-');
        self.skip(usize::from(is_negative));
        is_negative
    }

    /// Skips the digits at the start, appends them to `number`, which may wrap, and counts them.
    #[inline(always)]
    pub fn take_digits(&mut self, number: &mut u64) -> usize {
        let length = self.length;
        while let Some(&word) = self.onwards.first_chunk::<WORD_BYTES>() {
            // A digit's byte becomes its value. Any other is then above 9, so that adding 0x76 reaches its top bit.
            let values = u64::from_le_bytes(word) ^ (EACH_BYTE * u64::from(b'0'));
            let others = (values.wrapping_add(EACH_BYTE * 0x76) | values) & (EACH_BYTE * 0x80);
            let count = self.length.min(others.trailing_zeros() as usize / 8);
            // The shift drops what follows the digits, and puts zeros before them.
            let digits = values.unbounded_shl(8 * (WORD_BYTES - count) as u32);
            let shifted = number.wrapping_mul(POWERS_OF_TEN[count]);
            *number = shifted.wrapping_add(eight_digits(digits));
            self.skip(count);
            if count < WORD_BYTES {
                return length - self.length;
            }
        }
        while let Some(digit @ b'0'..=b'9') = self.first() {
            *number = number.wrapping_mul(10).wrapping_add((digit - b'0').into());
            self.skip(1);
        }
        length - self.length
    }
}

/// The number whose digits are the bytes of `digits`, from the lowest up. Each step joins neighbouring groups.
#[inline(always)]
fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}
