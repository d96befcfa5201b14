//! Greedy parsing of many rows at once.
//!
//! Within a row, each match waits for the one before. So a block of rows is cut into stretches (lanes), and every lane
//! takes one token per step.

use std::array::from_fn;

use super::Rows;
use super::matcher::Matcher;
use super::token::MAX_LEN;
use crate::vectorized;

pub(super) const LANES: usize = 64;

/// Fewer lanes are faster one by one, because a vector step has a long latency.
#[cfg(target_arch = "x86_64")]
const MIN_VECTOR_LANES: usize = 6;

/// Bytes that are parsed at a time, so that the buffers stay in cache.
pub(super) const BLOCK_BYTES: usize = 40_000;

/// A token of a parsed row: its match, with the top bit set if it is the last.
#[derive(Clone, Copy, Default)]
pub(super) struct Parsed(pub u32);

impl Parsed {
    pub fn id(self) -> u16 {
        self.0 as u16
    }

    pub fn ends_row(self) -> bool {
        self.0 >> 31 != 0
    }
}

/// The lanes that are still at work come first. The others have `position == stop`, and stay where they are.
pub(super) struct Lanes {
    /// No match is longer than its room, so this never passes `stop`, which is the end of a row of the block.
    pub position: [u32; LANES],
    pub stop: [u32; LANES],
    /// Where the next token goes. A token has at least a byte, so this is at most `position + stretch`.
    pub out: [u32; LANES],
    /// Which stretch of the block the lane parses.
    stretch: [u32; LANES],
    pub live: usize,
}

impl Lanes {
    /// Moves finished lanes behind the others.
    fn retire(&mut self) {
        for lane in (0..self.live).rev() {
            if self.position[lane] == self.stop[lane] {
                self.live -= 1;
                for field in [
                    &mut self.position,
                    &mut self.stop,
                    &mut self.out,
                    &mut self.stretch,
                ] {
                    field.swap(lane, self.live);
                }
            }
        }
    }
}

/// The rows being parsed. Its buffers are reused from one block to the next.
#[derive(Default)]
pub(super) struct Block {
    /// The bytes, then [`MAX_LEN`] of padding.
    pub text: Vec<u8>,
    /// See [`Block::room`], which skips [`MAX_LEN`] spare entries.
    room: Vec<u8>,
    /// An entry for each byte, and a spare for each lane.
    pub parsed: Vec<Parsed>,
}

impl Block {
    /// Parses the rows between `offsets`, which ascend, and returns their tokens in order, in several slices.
    pub fn parse<'a>(
        &'a mut self,
        matcher: &Matcher,
        bytes: &[u8],
        offsets: &[u32],
    ) -> impl Iterator<Item = &'a [Parsed]> + use<'a> {
        let rows = offsets.len() - 1;
        self.load(&bytes[offsets[0] as usize..offsets[rows] as usize], offsets);
        let count = rows.clamp(1, LANES);
        let cut = |stretch: usize| {
            if rows < LANES {
                stretch.min(rows)
            } else {
                rows * stretch / LANES
            }
        };
        let cuts: [u32; LANES + 1] = from_fn(|stretch| offsets[cut(stretch)] - offsets[0]);
        let mut lanes = Lanes {
            position: from_fn(|lane| cuts[lane]),
            stop: from_fn(|lane| cuts[lane + 1]),
            out: from_fn(|lane| cuts[lane] + lane as u32),
            stretch: from_fn(|lane| lane as u32),
            live: count,
        };
        lanes.retire();
        while lanes.live > 0 {
            self.advance(matcher, &mut lanes);
            lanes.retire();
        }
        let mut ends = [0; LANES];
        lanes
            .stretch
            .iter()
            .zip(lanes.out)
            .for_each(|(&stretch, end)| ends[stretch as usize] = end as usize);
        let parsed = &self.parsed;
        (0..count).map(move |stretch| &parsed[cuts[stretch] as usize + stretch..ends[stretch]])
    }

    /// For each byte, how many its row has left, capped just above [`MAX_LEN`]. Then [`MAX_LEN`] of padding.
    pub fn room(&self) -> &[u8] {
        &self.room[MAX_LEN..]
    }

    fn load(&mut self, bytes: &[u8], offsets: &[u32]) {
        const COUNTDOWN: [u8; MAX_LEN] = [16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1];
        assert!(bytes.len() <= u32::MAX as usize - LANES);
        self.text.clear();
        self.text.extend_from_slice(bytes);
        self.text.extend_from_slice(&[0; MAX_LEN]);
        self.room.clear();
        self.room
            .resize(MAX_LEN + self.text.len(), MAX_LEN as u8 + 1);
        // Backwards, so that each row overwrites what spilled from a short row after it.
        let room = &mut self.room[..];
        for &end in offsets.iter().rev() {
            room[(end - offsets[0]) as usize..][..MAX_LEN].copy_from_slice(&COUNTDOWN);
        }
        if self.parsed.len() < bytes.len() + LANES {
            self.parsed.resize(bytes.len() + LANES, Parsed::default());
        }
    }

    /// Takes tokens in every live lane until one of them is finished.
    fn advance(&mut self, matcher: &Matcher, lanes: &mut Lanes) {
        #[cfg(target_arch = "x86_64")]
        if lanes.live >= MIN_VECTOR_LANES
            && self.text.len() <= i32::MAX as usize
            && crate::cpu::has_avx2()
        {
            // SAFETY: the CPU has AVX2, and `parse` made the lanes for this block.
            return unsafe { super::avx2::advance(matcher, self, lanes) };
        }
        let (text, room, parsed) = (&self.text[..], &self.room[MAX_LEN..], &mut self.parsed[..]);
        let mut finished = false;
        while !finished {
            for lane in 0..lanes.live {
                let position = lanes.position[lane] as usize;
                let window = u128::from_le_bytes(
                    *text[position..].first_chunk().expect("the text is padded"),
                );
                let found = matcher.longest(window, room[position].into());
                let ends_row = found.len() == room[position].into();
                parsed[lanes.out[lane] as usize] = Parsed(found.0 | u32::from(ends_row) << 31);
                lanes.out[lane] += 1;
                lanes.position[lane] += found.len() as u32;
                finished |= lanes.position[lane] == lanes.stop[lane];
            }
        }
    }
}

/// Parses all rows, and returns their codes and each row's offset into them.
///
/// `append` adds the codes of some tokens. `width` is how many codes a token id takes.
pub(super) fn encode<Code>(
    matcher: &Matcher,
    rows: Rows,
    append: impl Fn(&mut Vec<Code>, &[Parsed]),
    width: impl Fn(u16) -> u32,
) -> (Vec<Code>, Vec<u32>) {
    let mut codes = Vec::with_capacity(rows.bytes.len() / 2);
    let mut row_offsets = Vec::with_capacity(rows.offsets.len());
    row_offsets.push(0);
    let mut block = Block::default();
    // `ends[k]` is the number of codes up to the end of the block's `k`th row that is not empty.
    let mut ends = Vec::new();
    let mut rest = rows.offsets;
    while rest.len() > 1 {
        let fitting = rest.partition_point(|&offset| ((offset - rest[0]) as usize) < BLOCK_BYTES);
        let offsets = &rest[..rest.len().min(fitting.max(2 * LANES) + 1)];
        rest = &rest[offsets.len() - 1..];

        ends.resize(offsets.len() + 1, 0);
        let (ends, mut len, mut row) = (&mut ends[..], codes.len() as u32, 1);
        ends[0] = len;
        for tokens in block.parse(matcher, rows.bytes, offsets) {
            vectorized!(append(&mut codes, tokens));
            for token in tokens {
                len += width(token.id());
                ends[row] = len;
                row += usize::from(token.ends_row());
            }
        }
        let mut row = 0;
        row_offsets.extend(offsets.windows(2).map(|bounds| {
            row += usize::from(bounds[0] != bounds[1]);
            ends[row]
        }));
    }
    (codes, row_offsets)
}
