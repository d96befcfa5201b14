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

/// From the low byte up: the bits that choose the next state, the bits of the offset, and the least next state. So
/// adding steps adds their bit counts, and a shift needs no mask.
type Step = u32;

/// What the pages of one chunk share.
#[derive(Clone, Debug)]
pub struct Decoder {
    /// For each state, its step and the least value of its bin.
    steps: Vec<Step>,
    lowers: Vec<u64>,
    /// The bits in the longest offset.
    offset_bits: u32,
    has_differences: bool,
    /// Each decoded number is multiplied by the first, and the second is added.
    scale: (u64, u64),
}

/// More than the bytes of any batch. Reading from a copy of this size needs no check for the end.
const WINDOW: usize = 4096;
type Window = [u8; WINDOW + 8];

/// The bits from `position` on.
#[inline(always)]
fn bits_at(window: &Window, position: usize) -> u64 {
    u64::from_le_bytes(
        window[position / 8 % WINDOW..]
            .first_chunk()
            .copied()
            .unwrap_or_default(),
    ) >> (position % 8)
}

#[inline(always)]
fn low(word: u64, bits: u32) -> u64 {
    word & !(u64::MAX << (bits % 64))
}

impl Decoder {
    /// There is none unless the weights add up to a power of two of at most 2^14, and the offsets are narrow enough.
    pub fn new(bins: &[Bin], has_differences: bool, scale: (u64, u64)) -> Option<Self> {
        let size = bins.iter().map(|bin| bin.weight as usize).sum::<usize>();
        let offset_bits = bins.iter().map(|bin| bin.offset_bits).max()?;
        if !size.is_power_of_two() || size > 1 << 14 || offset_bits > MOST_BITS {
            return None;
        }
        // The format deals the states out to the bins in strides of about three fifths of them all.
        let (mut owners, stride) = (vec![0; size], (3 * size / 5) | 1);
        let turns = bins
            .iter()
            .zip(0u32..)
            .flat_map(|(bin, index)| std::iter::repeat_n(index, bin.weight as usize));
        turns
            .enumerate()
            .for_each(|(turn, bin)| owners[(turn * stride) & (size - 1)] = bin);
        let mut ranks: Vec<u32> = bins.iter().map(|bin| bin.weight).collect();
        let step = |&bin: &u32| {
            let (rank, offset_bits) = (ranks[bin as usize], bins[bin as usize].offset_bits);
            let next_bits = rank.leading_zeros() - (size as u32).leading_zeros();
            ranks[bin as usize] += 1;
            next_bits | offset_bits << 8 | ((rank << next_bits) - size as u32) << 16
        };
        let mut steps = vec![0; size];
        vectorized!(
            steps
                .iter_mut()
                .zip(owners.iter().map(step))
                .for_each(|(out, step)| *out = step)
        );
        let lowers = owners.iter().map(|&bin| bins[bin as usize].lower).collect();
        Some(Self {
            steps,
            lowers,
            offset_bits,
            has_differences,
            scale,
        })
    }

    /// Decodes the start of a page of `len` values. Returns false if its bytes end too soon.
    #[must_use]
    pub fn decode<T: Word>(&self, page: &[u8], len: usize, out: &mut [T]) -> bool {
        vectorized!(self.decode_inline(page, len, out))
    }

    #[inline(always)]
    fn decode_inline<T: Word>(&self, mut page: &[u8], len: usize, out: &mut [T]) -> bool {
        let (mask, state_bits) = (self.steps.len() - 1, self.steps.len().ilog2() as usize);
        let (mut window, mut chosen, (factor, addend)) = ([0; WINDOW + 8], [0; BATCH], self.scale);
        let fill = |window: &mut [u8], page: &[u8]| {
            window[..page.len().min(WINDOW)].copy_from_slice(&page[..page.len().min(WINDOW)])
        };
        fill(&mut window, page);
        let start = if self.has_differences { T::BITS } else { 0 };
        let mut states = [0, 1, 2, 3]
            .map(|lane| bits_at(&window, start + lane * state_bits) as u32 & mask as u32);
        let (mut position, mut sum) = (
            (start + 4 * state_bits).next_multiple_of(8),
            bits_at(&window, 0),
        );
        // There is one difference fewer than there are values.
        let mut left = len - usize::from(self.has_differences);
        for out in out.chunks_mut(BATCH) {
            if position > 8 * WINDOW - BATCH * (14 + MOST_BITS as usize) {
                let Some(rest) = page.get(position / 8..) else {
                    return false;
                };
                (page, position) = (rest, position % 8);
                fill(&mut window, page);
            }
            let chosen = &mut chosen[..left.min(BATCH)];
            left -= chosen.len();
            if mask > 0 {
                position = self.choose(&window, position, &mut states, chosen);
            }
            if self.has_differences {
                let add = |difference: u64| {
                    let next = sum.wrapping_add(difference);
                    T::truncate(std::mem::replace(&mut sum, next))
                };
                position = self.numbers(&window, position, chosen, out, add);
                out.iter_mut()
                    .skip(chosen.len())
                    .for_each(|last| *last = T::truncate(sum));
            } else {
                position = self.numbers(&window, position, chosen, out, T::truncate);
            }
            if factor != 1 {
                out.iter_mut()
                    .for_each(|out| *out = T::truncate(out.widen().wrapping_mul(factor)));
            }
            out.iter_mut()
                .for_each(|out| *out = out.wrapping_add(&T::truncate(addend)));
        }
        position <= 8 * page.len()
    }

    /// Notes the state of each value of a batch, and returns the position after their bits.
    #[inline(always)]
    fn choose(
        &self,
        window: &Window,
        mut position: usize,
        states: &mut [u32; 4],
        chosen: &mut [u32],
    ) -> usize {
        let (mask, (whole, rest)) = (self.steps.len() - 1, chosen.as_chunks_mut::<4>());
        let steps = &self.steps[..=mask];
        let (step, [mut a, mut b, mut c, mut d]) =
            (|state: u32| steps[state as usize & mask], *states);
        for four in whole {
            let (word, [p, q, r, s]) = (
                bits_at(window, position),
                [step(a), step(b), step(c), step(d)],
            );
            let next =
                |step: Step, before: Step| (step >> 16) + low(word >> (before % 64), step) as u32;
            let pair = p.wrapping_add(q);
            *four = [a, b, c, d];
            (a, b, c, d) = (
                next(p, 0),
                next(q, p),
                next(r, pair),
                next(s, pair.wrapping_add(r)),
            );
            position += usize::from(pair.wrapping_add(r.wrapping_add(s)) as u8);
        }
        for (chosen, state) in rest.iter_mut().zip([a, b, c]) {
            (*chosen, position) = (state, position + usize::from(step(state) as u8));
        }
        *states = [a, b, c, d];
        position
    }

    /// Writes what `convert` makes of each number of a batch, and returns the position after their offsets.
    #[inline(always)]
    fn numbers<T>(
        &self,
        window: &Window,
        mut position: usize,
        chosen: &[u32],
        out: &mut [T],
        mut convert: impl FnMut(u64) -> T,
    ) -> usize {
        let mask = self.steps.len() - 1;
        let (steps, lowers) = (&self.steps[..=mask], &self.lowers[..=mask]);
        if self.offset_bits == 0 {
            out.iter_mut()
                .zip(chosen)
                .for_each(|(out, &state)| *out = convert(lowers[state as usize & mask]));
            return position;
        }
        let mut number = |state: u32, word: u64| {
            let bits = u32::from((steps[state as usize & mask] >> 8) as u8);
            (
                convert(lowers[state as usize & mask].wrapping_add(low(word, bits))),
                bits,
            )
        };
        // One load serves four offsets where they are short.
        let together = if 4 * self.offset_bits <= MOST_BITS {
            chosen.len().min(out.len()) / 4 * 4
        } else {
            0
        };
        for (out, chosen) in out[..together]
            .as_chunks_mut::<4>()
            .0
            .iter_mut()
            .zip(chosen.as_chunks::<4>().0)
        {
            let (word, mut used) = (bits_at(window, position), 0);
            for (out, &state) in out.iter_mut().zip(chosen) {
                let (value, bits) = number(state, word >> (used % 64));
                (*out, used) = (value, used + bits);
            }
            position += used as usize;
        }
        for (out, &state) in out[together..].iter_mut().zip(&chosen[together..]) {
            let (value, bits) = number(state, bits_at(window, position));
            (*out, position) = (value, position + bits as usize);
        }
        position
    }
}
