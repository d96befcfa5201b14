//! The random numbers behind the order. They are made here, so that no update of a crate changes what a seed gives.

/// The increment of SplitMix64, and the multipliers of its finalizer.
const GOLDEN_GAMMA: u64 = 0x9E37_79B9_7F4A_7C15;
const FIRST_MULTIPLIER: u64 = 0xBF58_476D_1CE4_E5B9;
const SECOND_MULTIPLIER: u64 = 0x94D0_49BB_1331_11EB;

/// A SplitMix64 generator.
#[derive(Clone, Copy)]
pub(super) struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// An unrelated generator for each `number`. So any part of an epoch is drawn without drawing those before it.
    pub fn child(mut self, number: usize) -> Self {
        Self(Self(self.word() ^ number as u64).word())
    }

    #[inline]
    fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GOLDEN_GAMMA);
        let mut word = self.0;
        word = (word ^ (word >> 30)).wrapping_mul(FIRST_MULTIPLIER);
        word = (word ^ (word >> 27)).wrapping_mul(SECOND_MULTIPLIER);
        word ^ (word >> 31)
    }

    /// A number from zero up to, but not including, `end`.
    #[inline]
    pub fn below(&mut self, end: usize) -> usize {
        ((u128::from(self.word()) * end as u128) >> u64::BITS) as usize
    }

    /// A number from zero up to, but not including, one.
    pub fn fraction(&mut self) -> f64 {
        let bits = f64::MANTISSA_DIGITS;
        (self.word() >> (u64::BITS - bits)) as f64 / (1u64 << bits) as f64
    }

    /// The shuffle of Fisher and Yates.
    pub fn shuffle<T>(mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}
