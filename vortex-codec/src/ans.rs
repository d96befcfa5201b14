//! Pages of pco that have one stream: integers as they are, or their differences.
//!
//! Each number is a bin and an offset in that bin. The bins are coded by tANS: a *state* names a bin, and with a few
//! more bits of the page it gives the next state. Four states take turns, so that their lookups overlap.
//!
//! A page has its first value if it stores differences, then the four first states, and then batches. A batch has the
//! bits of its bins, and then those of its offsets.
//!
//! The `pco` crate writes and reads all other pages, but picks no instruction set at run time.

mod bins;
mod encode;

pub use encode::{Chunk, Stream, encode};

use crate::vectorized;
use crate::word::Word;

/// The values in a batch.
pub const BATCH: usize = 256;
/// The states that take turns.
const LANES: usize = 4;
/// The format's limit: there are at most 2^14 states.
const MOST_STATE_BITS: usize = 14;
/// One load from any bit position holds this many bits.
const LOAD_BITS: u32 = 56;
/// No batch that this decoder accepts is longer.
const MOST_BATCH_BITS: usize = BATCH * (MOST_STATE_BITS + LOAD_BITS as usize);

/// Some neighbouring numbers that are about equally likely.
#[derive(Clone, Copy, Debug)]
pub struct Bin {
    /// Its number of states.
    pub weight: u32,
    /// Its least value or, wrapping, its least difference.
    pub lower: u64,
    /// The bits in an offset from that.
    pub offset_bits: u32,
}

/// How the numbers of a page become its values. All arithmetic wraps.
#[derive(Clone, Copy, Debug)]
pub struct Transform {
    /// Whether the numbers are differences, which are summed up first.
    pub has_differences: bool,
    /// Then each is multiplied by this,
    pub factor: u64,
    /// and this is added.
    pub addend: u64,
}

/// What a state leads to, in one word. From the low byte up: the number of bits that choose the next state, the number
/// of bits in the offset, and the least next state. So adding steps adds their bit counts, and a shift needs no mask.
type Step = u32;

const OFFSET_BITS_SHIFT: u32 = 8;
const NEXT_STATE_SHIFT: u32 = 16;

/// What the pages of one chunk share.
///
/// ```
/// use vortex_codec::ans::{Bin, Decoder, Transform};
///
/// // With one bin the states take no bits, and the page is only the offsets.
/// let bin = Bin { weight: 1, lower: 100, offset_bits: 4 };
/// let transform = Transform { has_differences: false, factor: 1, addend: 0 };
/// let decoder = Decoder::new(&[bin], transform).unwrap();
/// let mut values = [0u32; 3];
/// assert!(decoder.decode(&[0x21, 0x0F], 3, &mut values));
/// assert_eq!(values, [101, 102, 115]);
/// ```
#[derive(Clone, Debug)]
pub struct Decoder {
    /// For each state, its step. Their number is a power of two.
    steps: Vec<Step>,
    /// For each state, the least number of its bin.
    lowers: Vec<u64>,
    /// The bits in the longest offset.
    most_offset_bits: u32,
    transform: Transform,
}

/// More than the bytes of any batch. Reading from a copy of this size needs no check for the end.
const WINDOW: usize = 4096;
/// That copy, with room for a load from its last byte.
type Window = [u8; WINDOW + 8];

/// Copies as much of the start of `page` as fits.
#[inline(always)]
fn fill(window: &mut Window, page: &[u8]) {
    let len = page.len().min(WINDOW);
    window[..len].copy_from_slice(&page[..len]);
}

/// At least [`LOAD_BITS`] bits from bit `position` on.
#[inline(always)]
fn bits_at(window: &Window, position: usize) -> u64 {
    // `%` only shows the compiler that the load is in bounds.
    let bytes = window[position / 8 % WINDOW..].first_chunk();
    u64::from_le_bytes(bytes.copied().unwrap_or_default()) >> (position % 8)
}

/// The low `count % 64` bits of `word`. So a [`Step`] can be the count as it is.
#[inline(always)]
fn low_bits(word: u64, count: u32) -> u64 {
    word & !(u64::MAX << (count % 64))
}

/// The state after `step`. Its bits are in `word`, after those of the steps that add up to `before`.
#[inline(always)]
fn next_state(step: Step, word: u64, before: Step) -> u32 {
    (step >> NEXT_STATE_SHIFT) + low_bits(word >> (before % 64), step) as u32
}

/// For each state, the index of its bin. The format deals the states out in strides of about three fifths of them all.
fn deal_states(bins: &[Bin], states: usize) -> Vec<u32> {
    let stride = (3 * states / 5) | 1;
    let mut bin_of = vec![0; states];
    let mut turn = 0;
    for (index, bin) in bins.iter().enumerate() {
        for _ in 0..bin.weight {
            bin_of[(turn * stride) & (states - 1)] = index as u32;
            turn += 1;
        }
    }
    bin_of
}

/// The step of each state.
fn steps_of(bins: &[Bin], bin_of: &[u32]) -> Vec<Step> {
    let states = bin_of.len() as u32;
    // The states of a bin are ranked from its weight up to twice that. The next state is the rank, with as many bits
    // of the page appended as bring it to between `states` and twice that, less `states`.
    let mut ranks: Vec<u32> = bins.iter().map(|bin| bin.weight).collect();
    let mut steps = vec![0; bin_of.len()];
    vectorized!(for (step, &bin) in steps.iter_mut().zip(bin_of) {
        let rank = ranks[bin as usize];
        let offset_bits = bins[bin as usize].offset_bits;
        ranks[bin as usize] += 1;
        let state_bits = rank.leading_zeros() - states.leading_zeros();
        let least_next = (rank << state_bits) - states;
        *step = state_bits | offset_bits << OFFSET_BITS_SHIFT | least_next << NEXT_STATE_SHIFT;
    });
    steps
}

impl Decoder {
    /// There is none unless the weights add up to a power of two of at most 2^14, and the offsets are narrow enough.
    pub fn new(bins: &[Bin], transform: Transform) -> Option<Self> {
        let states: usize = bins.iter().map(|bin| bin.weight as usize).sum();
        let most_offset_bits = bins.iter().map(|bin| bin.offset_bits).max()?;
        if !states.is_power_of_two()
            || states > 1 << MOST_STATE_BITS
            || most_offset_bits > LOAD_BITS
        {
            return None;
        }
        let bin_of = deal_states(bins, states);
        Some(Self {
            steps: steps_of(bins, &bin_of),
            lowers: bin_of.iter().map(|&bin| bins[bin as usize].lower).collect(),
            most_offset_bits,
            transform,
        })
    }

    /// Decodes the start of a page of `len` values. Returns false if its bytes end too soon.
    #[must_use]
    pub fn decode<T: Word>(&self, page: &[u8], len: usize, out: &mut [T]) -> bool {
        vectorized!(self.decode_inline(page, len, out))
    }

    #[inline(always)]
    fn decode_inline<T: Word>(&self, mut page: &[u8], len: usize, out: &mut [T]) -> bool {
        let Transform {
            has_differences,
            factor,
            addend,
        } = self.transform;
        let state_mask = self.steps.len() - 1;
        let state_bits = self.steps.len().ilog2() as usize;
        let mut window = [0; WINDOW + 8];
        let mut batch_states = [0; BATCH];
        fill(&mut window, page);

        // The header. `sum` starts as the first value, and is not used unless there are differences.
        let mut sum = bits_at(&window, 0);
        let states_start = if has_differences { T::BITS } else { 0 };
        let mut states = [0, 1, 2, 3].map(|lane| {
            bits_at(&window, states_start + lane * state_bits) as u32 & state_mask as u32
        });
        let mut position = (states_start + LANES * state_bits).next_multiple_of(8);

        // There is one difference fewer than there are values.
        let mut numbers_left = len - usize::from(has_differences);
        for out in out.chunks_mut(BATCH) {
            // The window moves on when the next batch might not end in it.
            if position > 8 * WINDOW - MOST_BATCH_BITS {
                let Some(rest) = page.get(position / 8..) else {
                    return false;
                };
                page = rest;
                position %= 8;
                fill(&mut window, page);
            }
            let batch = &mut batch_states[..numbers_left.min(BATCH)];
            numbers_left -= batch.len();
            // If there is only one state, it is 0 and takes no bits.
            if state_mask > 0 {
                position = self.read_states(&window, position, &mut states, batch);
            }

            if has_differences {
                let sum_before = |difference: u64| {
                    let before = sum;
                    sum = sum.wrapping_add(difference);
                    T::truncate(before)
                };
                position = self.read_numbers(&window, position, batch, out, sum_before);
                // The last value of the page has no difference after it.
                for last in out.iter_mut().skip(batch.len()) {
                    *last = T::truncate(sum);
                }
            } else {
                position = self.read_numbers(&window, position, batch, out, T::truncate);
            }

            if factor != 1 {
                for value in out.iter_mut() {
                    *value = T::truncate(value.widen().wrapping_mul(factor));
                }
            }
            for value in out.iter_mut() {
                *value = value.wrapping_add(&T::truncate(addend));
            }
        }
        // Reading past the end of the page only gave stale bytes of the window, so one check at the end is enough.
        position <= 8 * page.len()
    }

    /// Notes the state of each number of a batch, and returns the position after their bits.
    #[inline(always)]
    fn read_states(
        &self,
        window: &Window,
        mut position: usize,
        states: &mut [u32; LANES],
        batch: &mut [u32],
    ) -> usize {
        // Masking a state changes nothing, but spares the bounds check.
        let mask = self.steps.len() - 1;
        let (rounds, rest) = batch.as_chunks_mut::<LANES>();
        let steps = &self.steps[..=mask];
        let step_of = |state: u32| steps[state as usize & mask];

        // One load has the bits of all four lanes. Each finds its own by the sum of the steps before it.
        let [mut a, mut b, mut c, mut d] = *states;
        for round in rounds {
            let word = bits_at(window, position);
            let step_a = step_of(a);
            let step_b = step_of(b);
            let step_c = step_of(c);
            let step_d = step_of(d);
            let first_half = step_a.wrapping_add(step_b);
            *round = [a, b, c, d];
            a = next_state(step_a, word, 0);
            b = next_state(step_b, word, step_a);
            c = next_state(step_c, word, first_half);
            d = next_state(step_d, word, first_half.wrapping_add(step_c));
            position += usize::from(first_half.wrapping_add(step_c.wrapping_add(step_d)) as u8);
        }
        // Only the last batch of a page ends within a round, so these states have no next ones.
        for (noted, state) in rest.iter_mut().zip([a, b, c]) {
            *noted = state;
            position += usize::from(step_of(state) as u8);
        }
        *states = [a, b, c, d];
        position
    }

    /// Writes what `convert` makes of each number of a batch, and returns the position after their offsets.
    #[inline(always)]
    fn read_numbers<T>(
        &self,
        window: &Window,
        position: usize,
        batch: &[u32],
        out: &mut [T],
        mut convert: impl FnMut(u64) -> T,
    ) -> usize {
        let mask = self.steps.len() - 1;
        let steps = &self.steps[..=mask];
        let lowers = &self.lowers[..=mask];
        match (lowers, self.most_offset_bits) {
            (_, 0) => {
                for (out, &state) in out.iter_mut().zip(batch) {
                    *out = convert(lowers[state as usize & mask]);
                }
                position
            }
            // With one bin there is nothing to look up, and no offset waits for the length of another.
            (&[lower], bits) => {
                let bin_of = |_| (lower, bits);
                self.read_offsets(window, position, batch, out, bin_of, convert)
            }
            _ => {
                let bin_of = |state: u32| {
                    let bits = (steps[state as usize & mask] >> OFFSET_BITS_SHIFT) as u8;
                    (lowers[state as usize & mask], u32::from(bits))
                };
                self.read_offsets(window, position, batch, out, bin_of, convert)
            }
        }
    }

    /// [`Decoder::read_numbers`], given the least number of a state's bin and the bits in its offsets.
    #[inline(always)]
    fn read_offsets<T>(
        &self,
        window: &Window,
        mut position: usize,
        batch: &[u32],
        out: &mut [T],
        bin_of: impl Fn(u32) -> (u64, u32),
        mut convert: impl FnMut(u64) -> T,
    ) -> usize {
        // The value whose offset starts `word`, and the bits in that offset.
        let mut read = |state: u32, word: u64| {
            let (lower, bits) = bin_of(state);
            (convert(lower.wrapping_add(low_bits(word, bits))), bits)
        };
        // One load serves four offsets where they are short.
        let in_fours = if 4 * self.most_offset_bits <= LOAD_BITS {
            batch.len().min(out.len()) / 4 * 4
        } else {
            0
        };
        let (out_fours, _) = out[..in_fours].as_chunks_mut::<4>();
        let (state_fours, _) = batch.as_chunks::<4>();
        for (out, states) in out_fours.iter_mut().zip(state_fours) {
            let word = bits_at(window, position);
            let mut used = 0;
            for (out, &state) in out.iter_mut().zip(states) {
                let (value, bits) = read(state, word >> (used % 64));
                *out = value;
                used += bits;
            }
            position += used as usize;
        }
        for (out, &state) in out[in_fours..].iter_mut().zip(&batch[in_fours..]) {
            let (value, bits) = read(state, bits_at(window, position));
            *out = value;
            position += bits as usize;
        }
        position
    }
}
