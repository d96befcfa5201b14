//! A run, a dictionary entry and a constant are each one value with a *weight*: the number of rows that it stands for.

use std::ops::Range;

use vortex_buffer::{Mask, Result, Rows, Scratch, Valid, ensure};
use vortex_codec::{Word, bits, vectorized};

use super::morsels::with_block;
use super::numbers;
use crate::array::Array;
use crate::context::Context;

/// Neighbouring codes are counted apart, so that a repeated code does not wait for its own last increment.
pub(super) const TALLIES: usize = 4;

/// Which values of one block count, and how often.
#[derive(Clone, Copy)]
pub(super) struct Counted<'a> {
    len: usize,
    /// The values that are not null, and whose weight is not zero.
    pub valid: Valid,
    /// `None` where all are one.
    pub weights: Option<&'a [u64]>,
}

impl<'a> Counted<'a> {
    pub fn new(len: usize, mut valid: Valid, weights: Option<&'a [u64]>) -> Self {
        if let Some(weights) = weights {
            let mut used = Mask::NONE;
            bits::mark(weights, &mut used.0, |weight| weight != 0);
            valid = Mask::both(valid, Some(used));
        }
        Self {
            len,
            // The loops are faster without a mask.
            valid: valid.filter(|valid| valid.count(len) < len),
            weights,
        }
    }

    /// The same without the values outside `keep`.
    pub fn only(self, keep: Mask) -> Self {
        Self {
            valid: Mask::both(self.valid, Some(keep)),
            ..self
        }
    }

    /// The number of rows that the values stand for.
    pub fn rows(self) -> usize {
        match (self.weights, self.valid) {
            (Some(weights), _) => numbers::integer_sum(weights, self.valid) as usize,
            (None, Some(valid)) => valid.count(self.len),
            (None, None) => self.len,
        }
    }

    /// Folds the values that count with their weights, one at a time.
    #[inline(always)]
    pub fn fold<T: Copy, A>(
        self,
        values: &[T],
        start: A,
        mut step: impl FnMut(A, T, u64) -> A,
    ) -> A {
        if let (None, Some(weights)) = (self.valid, self.weights) {
            let pairs = values.iter().zip(weights);
            return pairs.fold(start, |so_far, (&value, &weight)| {
                step(so_far, value, weight)
            });
        }
        let valid = self.valid.unwrap_or(Mask::ALL);
        valid.ones(self.len).fold(start, |so_far, slot| {
            let weight = self.weights.map_or(1, |weights| weights[slot]);
            step(so_far, values[slot], weight)
        })
    }
}

/// How many of `rows` each run has. The runs have these `ends`, and the first holds `rows.start`.
pub(super) fn run_lengths(ends: &[u64], rows: Range<u64>) -> Scratch<u64> {
    let mut lengths = Scratch::<u64>::new(ends.len());
    let later_runs = lengths[1..].iter_mut().zip(ends).zip(&ends[1..]);
    vectorized!(later_runs.for_each(|((length, start), end)| *length = end - start));
    lengths[0] = ends[0] - rows.start;
    let last = ends.len() - 1;
    lengths[last] -= ends[last].saturating_sub(rows.end);
    lengths
}

/// How many of `rows` name each value of a dictionary. The rows are at most a morsel, so 32 bits hold a count.
pub(super) fn code_counts<C: Word>(
    codes: &Array,
    rows: &Rows,
    dictionary_len: usize,
    cx: &mut Context,
) -> Result<Vec<u64>> {
    let mut tallies = cx.vec::<[u32; TALLIES]>(dictionary_len)?;
    tallies.resize(dictionary_len, [0; TALLIES]);
    for (_, block) in rows.selection().blocks() {
        let counted = with_block(codes, block, cx, |codes: &[C], valid| {
            tally_block(codes, valid, &mut tallies)
        })?;
        ensure!(
            counted.is_some(),
            Corrupt,
            "a code past the end of a dictionary of {dictionary_len}"
        );
    }
    let total = |tallies: &[u32; TALLIES]| u64::from(tallies.iter().sum::<u32>());
    Ok(tallies.iter().map(total).collect())
}

/// Gives `None` at a code that has no tallies.
#[inline]
fn tally_block<C: Word>(codes: &[C], valid: Valid, tallies: &mut [[u32; TALLIES]]) -> Option<()> {
    if let Some(valid) = valid {
        for slot in valid.ones(codes.len()) {
            tallies.get_mut(codes[slot].widen() as usize)?[slot % TALLIES] += 1;
        }
        return Some(());
    }
    let (groups, rest) = codes.as_chunks::<TALLIES>();
    for group in groups {
        for (tally, code) in group.iter().enumerate() {
            tallies.get_mut(code.widen() as usize)?[tally] += 1;
        }
    }
    for code in rest {
        tallies.get_mut(code.widen() as usize)?[0] += 1;
    }
    Some(())
}
