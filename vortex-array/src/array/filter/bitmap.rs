//! Many integers from a small range, as a set in which one look finds a value.

use std::fmt;
use std::ops::RangeInclusive;

use vortex_buffer::Mask;
use vortex_codec::{Integer, bits};

const WORD_BITS: u64 = u64::BITS as u64;
/// A range that covers more words than this is not looked through for an answer that all its values share.
const MOST_WORDS_JUDGED: usize = 4096;

/// A set of integers with a bit for each value in a range or, where the range is too long for that, for each stretch of
/// values. It then also holds the neighbours of the values that it was given.
///
/// ```
/// use vortex_array::filter::IntegerBitmap;
///
/// let exact = IntegerBitmap::new([10, 12, 500], 10..=500, 1024);
/// assert!(exact.is_exact() && exact.contains(12) && !exact.contains(11));
/// let coarse = IntegerBitmap::new([10, 12, 500], 10..=500, 64);
/// assert!(coarse.contains(11) && !coarse.contains(250));
/// ```
pub struct IntegerBitmap {
    least: i64,
    /// A bit stands for two to this power of values.
    shift: u32,
    /// The last word is empty, and answers for all the values outside the range.
    words: Vec<u64>,
    /// How many bits are set before the first that is not.
    leading_ones: u64,
}

impl IntegerBitmap {
    /// The set of `values` in about `most_bits` bits, at most.
    ///
    /// # Panics
    ///
    /// It may, if a value lies outside `range`.
    pub fn new(
        values: impl IntoIterator<Item = i64>,
        range: RangeInclusive<i64>,
        most_bits: u64,
    ) -> Self {
        let least = *range.start();
        let span = range.end().abs_diff(least);
        let mut shift = 0;
        while span >> shift >= most_bits.max(WORD_BITS) {
            shift += 1;
        }
        let used_words = ((span >> shift) / WORD_BITS) as usize + 1;
        let mut words = vec![0u64; used_words + 1];
        let used = &mut words[..used_words];
        for value in values {
            let bit = value.wrapping_sub(least) as u64 >> shift;
            used[(bit / WORD_BITS) as usize] |= 1 << (bit % WORD_BITS);
        }
        let full_words = words.iter().take_while(|&&word| word == u64::MAX).count();
        Self {
            least,
            shift,
            leading_ones: full_words as u64 * WORD_BITS
                + u64::from(words[full_words].trailing_ones()),
            words,
        }
    }

    /// Whether it holds only the values that it was given.
    pub fn is_exact(&self) -> bool {
        self.shift == 0
    }

    /// Its bits, from those of the least value on.
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The position among [`Self::words`] of the word that answers for `value`, and of the bit in that word.
    #[inline(always)]
    pub fn position(&self, value: i64) -> (usize, u32) {
        // A value below the least wraps around, and so comes out beyond the greatest.
        let bit = value.wrapping_sub(self.least) as u64 >> self.shift;
        let word = (bit / WORD_BITS).min(self.words.len() as u64 - 1);
        (word as usize, (bit % WORD_BITS) as u32)
    }

    /// Whether it holds `value`.
    #[inline(always)]
    pub fn contains(&self, value: i128) -> bool {
        let (word, bit) = self.position(value as i64);
        (self.words[word] >> bit & 1 == 1) & (value == i128::from(value as i64))
    }

    /// Whether the values from `min` to `max` are in the set, if that is the same for them all and is quickly told.
    pub fn shared_answer(&self, min: i128, max: i128) -> Option<bool> {
        let bit_of = |value: i128| value.saturating_sub(self.least.into()) >> self.shift;
        let (first, last) = (bit_of(min), bit_of(max));
        if first >= 0 && last < self.leading_ones.into() && max <= i64::MAX.into() {
            return Some(true);
        }
        let bits = i128::from(self.words.len() as u64 * WORD_BITS);
        if last < 0 || first >= bits {
            return Some(false);
        }
        let (first, last) = (first.max(0) as u64, last.min(bits - 1) as u64);
        let words = (first / WORD_BITS) as usize..=(last / WORD_BITS) as usize;
        if words.end() - words.start() > MOST_WORDS_JUDGED {
            return None;
        }
        let has_none = words.clone().all(|index| {
            let mut word = self.words[index];
            if index == *words.start() {
                word &= u64::MAX << (first % WORD_BITS);
            }
            if index == *words.end() {
                word &= u64::MAX >> (WORD_BITS - 1 - last % WORD_BITS);
            }
            word == 0
        });
        has_none.then_some(false)
    }

    /// Which of a block of values it holds.
    pub(super) fn passing<T: Integer>(&self, values: &[T]) -> Mask {
        let mut passing = Mask::NONE;
        bits::mark(values, &mut passing.0, |value| self.contains(value.into()));
        passing
    }
}

impl fmt::Debug for IntegerBitmap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { least, shift, .. } = self;
        let words = self.words.len();
        write!(formatter, "{words} words from {least}, shifted by {shift}")
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn it_holds_its_values_and_judges_ranges_as_a_plain_loop_does() {
        let random = &mut StdRng::seed_from_u64(1);
        let mut settled = [0, 0];
        for _ in 0..500 {
            let least = *[i64::MIN, -100, 0, i64::MAX - 300].choose(random).unwrap();
            let share = *[0.01, 0.5, 1.0].choose(random).unwrap();
            let range = least..=least + 300;
            let values: Vec<i64> = range
                .clone()
                .filter(|_| random.random_bool(share))
                .collect();
            let most_bits = *[64, 1000].choose(random).unwrap();
            let set = IntegerBitmap::new(values.clone(), range, most_bits);
            assert_eq!(set.is_exact(), most_bits == 1000);

            let min = i128::from(least) + random.random_range(-50..400);
            let max = min + random.random_range(0..100);
            for value in min..=max {
                let was_given = values.iter().any(|&given| i128::from(given) == value);
                assert!(set.contains(value) == was_given || !(was_given || set.is_exact()));
            }
            if let Some(answer) = set.shared_answer(min, max) {
                assert!((min..=max).all(|value| set.contains(value) == answer));
                settled[usize::from(answer)] += 1;
            }
        }
        assert!(settled[0] > 50 && settled[1] > 50, "{settled:?}");
    }
}
