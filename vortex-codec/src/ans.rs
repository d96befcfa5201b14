//! Pages of pco that have one stream: integers as they are, or their differences.
//!
//! Each value is a bin, coded by four interleaved tANS states, and an offset in that bin. A batch has the bins of its
//! values and then their offsets. The `pco` crate decodes all other pages, but picks no instruction set at run time.

use crate::{Word, vectorized};

/// The values in a batch.
pub const BATCH: usize = 256;
/// One load from any bit position holds this many bits.
const MOST_BITS: u32 = 56;

/// Some neighbouring values that are about equally likely.
#[derive(Clone, Copy, Debug)]
pub struct Bin {
    /// Its number of states.
    pub weight: u32,
    /// Its least value or, wrapping, its least difference.
    pub lower: u64,
    /// The bits in an offset from that.
    pub offset_bits: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct State {
    lower: u64,
    /// The next state is this plus `next_bits` bits of the stream.
    next: u16,
    next_bits: u8,
    offset_bits: u8,
}

/// What the pages of one chunk share.
#[derive(Clone, Debug)]
pub struct Decoder {
    states: Vec<State>,
    has_differences: bool,
    /// Each decoded number is multiplied by the first, and the second is added.
    scale: (u64, u64),
}

/// More than the bytes of any batch. Reading from a copy of this size needs no check for the end.
const WINDOW: usize = 4096;

/// The bits from `position` on.
#[inline(always)]
fn bits_at(window: &[u8; WINDOW + 8], position: usize) -> u64 {
    u64::from_le_bytes(window[position / 8 % WINDOW..].first_chunk().copied().unwrap_or_default()) >> (position % 8)
}

#[inline(always)]
fn low(word: u64, bits: u8) -> u64 {
    word & !(u64::MAX << (bits % 64))
}

impl Decoder {
    /// There is none unless the weights add up to a power of two of at most 2^14, and the offsets are narrow enough.
    pub fn new(bins: &[Bin], has_differences: bool, scale: (u64, u64)) -> Option<Self> {
        let size = bins.iter().map(|bin| bin.weight as usize).sum::<usize>();
        if !size.is_power_of_two() || size > 1 << 14 || bins.iter().any(|bin| bin.offset_bits > MOST_BITS) {
            return None;
        }
        // The format deals the states out to the bins in strides of about three fifths of them all.
        let (mut owners, stride) = (vec![0; size], (3 * size / 5) | 1);
        let turns = bins.iter().enumerate().flat_map(|(index, bin)| std::iter::repeat_n(index, bin.weight as usize));
        turns.enumerate().for_each(|(turn, bin)| owners[turn * stride % size] = bin);
        let mut ranks: Vec<usize> = bins.iter().map(|bin| bin.weight as usize).collect();
        let state = |&bin: &usize| {
            let (rank, Bin { lower, offset_bits, .. }) = (ranks[bin], bins[bin]);
            let next_bits = size.ilog2() - rank.ilog2();
            ranks[bin] += 1;
            State {
                lower,
                next: ((rank << next_bits) - size) as u16,
                next_bits: next_bits as u8,
                offset_bits: offset_bits as u8,
            }
        };
        Some(Self { states: owners.iter().map(state).collect(), has_differences, scale })
    }

    /// Decodes the start of a page of `len` values. Returns false if its bytes end too soon.
    #[must_use]
    pub fn decode<T: Word>(&self, page: &[u8], len: usize, out: &mut [T]) -> bool {
        vectorized!(self.decode_inline(page, len, out))
    }

    #[inline(always)]
    fn decode_inline<T: Word>(&self, mut page: &[u8], len: usize, out: &mut [T]) -> bool {
        let (mask, state_bits) = (self.states.len() - 1, self.states.len().ilog2() as usize);
        let (states, (factor, addend)) = (&self.states[..=mask], self.scale);
        let (mut window, mut chosen) = ([0; WINDOW + 8], [0u16; BATCH]);
        let fill = |window: &mut [u8], page: &[u8]| {
            window[..page.len().min(WINDOW)].copy_from_slice(&page[..page.len().min(WINDOW)])
        };
        fill(&mut window, page);
        let start = if self.has_differences { T::BITS } else { 0 };
        let [mut a, mut b, mut c, mut d] =
            [0, 1, 2, 3].map(|lane| bits_at(&window, start + lane * state_bits) as usize & mask);
        let (mut position, mut sum) = ((start + 4 * state_bits).next_multiple_of(8), bits_at(&window, 0));
        // There is one difference fewer than there are values.
        let mut left = len - usize::from(self.has_differences);
        for out in out.chunks_mut(BATCH) {
            if position > 8 * WINDOW - BATCH * (14 + MOST_BITS as usize) {
                let Some(rest) = page.get(position / 8..) else { return false };
                (page, position) = (rest, position % 8);
                fill(&mut window, page);
            }
            let chosen = &mut chosen[..left.min(BATCH)];
            left -= chosen.len();
            if mask > 0 {
                let (whole, rest) = chosen.as_chunks_mut::<4>();
                for four in whole {
                    let mut word = bits_at(&window, position);
                    *four = [a as u16, b as u16, c as u16, d as u16];
                    let mut next = |current: usize| {
                        let State { next, next_bits, .. } = states[current & mask];
                        let next = usize::from(next) + low(word, next_bits) as usize;
                        (word, position) = (word >> (next_bits % 64), position + usize::from(next_bits));
                        next
                    };
                    (a, b, c, d) = (next(a), next(b), next(c), next(d));
                }
                for (chosen, current) in rest.iter_mut().zip([a, b, c]) {
                    (*chosen, position) = (current as u16, position + usize::from(states[current & mask].next_bits));
                }
            }
            let mut number = |chosen: u16| {
                let State { lower, offset_bits, .. } = states[usize::from(chosen) & mask];
                let offset = low(bits_at(&window, position), offset_bits);
                position += usize::from(offset_bits);
                lower.wrapping_add(offset)
            };
            if self.has_differences {
                for (out, &chosen) in out.iter_mut().zip(&*chosen) {
                    *out = T::truncate(sum);
                    sum = sum.wrapping_add(number(chosen));
                }
                out.iter_mut().skip(chosen.len()).for_each(|last| *last = T::truncate(sum));
            } else {
                for (out, &chosen) in out.iter_mut().zip(&*chosen) {
                    *out = T::truncate(number(chosen));
                }
            }
            if factor != 1 {
                out.iter_mut().for_each(|out| *out = T::truncate(out.widen().wrapping_mul(factor)));
            }
            out.iter_mut().for_each(|out| *out = out.wrapping_add(&T::truncate(addend)));
        }
        position <= 8 * page.len()
    }
}
