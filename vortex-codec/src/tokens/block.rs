//! A block of rows while it is parsed, and the lanes that walk through it.
//!
//! Within a row, each match waits for the one before. So a block is cut into stretches of whole rows, each with a lane
//! of its own, and every lane takes one token per step.

use std::array::from_fn;

use super::matcher::{Match, Matcher};
use super::rows::ByteRows;
use super::token::MAX_LEN;

pub(super) const LANES: usize = 64;

/// The bit of a [`Parsed`] that says that it ends its row.
pub(super) const ENDS_ROW_BIT: u32 = 31;

/// A token of a parsed row: its [`Match`], and [`ENDS_ROW_BIT`].
#[derive(Clone, Copy, Default)]
pub(super) struct Parsed(pub u32);

impl Parsed {
    #[inline(always)]
    fn new(found: Match, ends_row: bool) -> Self {
        Self(found.0 | u32::from(ends_row) << ENDS_ROW_BIT)
    }

    pub fn id(self) -> u16 {
        self.0 as u16
    }

    pub fn ends_row(self) -> bool {
        self.0 >> ENDS_ROW_BIT != 0
    }
}

/// Where in the block each stretch starts, and then where the last one ends. The rows are shared out evenly. If there
/// are too few, the last stretches are empty.
pub(super) fn cut_into_stretches(rows: ByteRows) -> [u32; LANES + 1] {
    let offsets = rows.offsets();
    from_fn(|stretch| {
        let first_row = if rows.len() < LANES {
            stretch.min(rows.len())
        } else {
            rows.len() * stretch / LANES
        };
        offsets[first_row] - offsets[0]
    })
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
    /// The number of lanes at work.
    pub live: usize,
}

impl Lanes {
    /// A lane at the start of each stretch, of which only the first `count` may have bytes.
    pub fn new(cuts: &[u32; LANES + 1], count: usize) -> Self {
        let mut lanes = Self {
            position: from_fn(|lane| cuts[lane]),
            stop: from_fn(|lane| cuts[lane + 1]),
            // Each stretch has one spare entry, where its lane writes once it is idle.
            out: from_fn(|lane| cuts[lane] + lane as u32),
            stretch: from_fn(|lane| lane as u32),
            live: count,
        };
        lanes.retire();
        lanes
    }

    /// Moves finished lanes behind the others.
    pub fn retire(&mut self) {
        for lane in (0..self.live).rev() {
            if self.position[lane] == self.stop[lane] {
                self.live -= 1;
                self.position.swap(lane, self.live);
                self.stop.swap(lane, self.live);
                self.out.swap(lane, self.live);
                self.stretch.swap(lane, self.live);
            }
        }
    }

    /// For each stretch, where its tokens end.
    pub fn ends(&self) -> [usize; LANES] {
        let mut ends = [0; LANES];
        for (&stretch, &end) in self.stretch.iter().zip(&self.out) {
            ends[stretch as usize] = end as usize;
        }
        ends
    }
}

/// The rows being parsed. Its buffers are reused from one block to the next.
#[derive(Default)]
pub(super) struct Block {
    /// The bytes, then [`MAX_LEN`] of padding.
    pub text: Vec<u8>,
    /// See `Block::room`, which skips [`MAX_LEN`] spare entries.
    room: Vec<u8>,
    /// An entry for each byte, and a spare for each lane.
    pub parsed: Vec<Parsed>,
}

impl Block {
    /// For each byte, how many its row has left, capped just above [`MAX_LEN`]. Then [`MAX_LEN`] of padding.
    #[cfg(target_arch = "x86_64")]
    pub fn room(&self) -> &[u8] {
        &self.room[MAX_LEN..]
    }

    pub fn load(&mut self, rows: ByteRows) {
        const COUNTDOWN: [u8; MAX_LEN] = [16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1];
        const PLENTY: u8 = MAX_LEN as u8 + 1;

        let bytes = rows.bytes();
        let offsets = rows.offsets();
        assert!(bytes.len() <= u32::MAX as usize - LANES);
        self.text.clear();
        self.text.extend_from_slice(bytes);
        self.text.extend_from_slice(&[0; MAX_LEN]);

        // A whole countdown is written before the end of each row, however short. Going backwards, each row
        // overwrites what spilled from the one after it, and the first spills into the spare entries.
        self.room.clear();
        self.room.resize(MAX_LEN + self.text.len(), PLENTY);
        let room = &mut self.room[..];
        for &end in offsets.iter().rev() {
            room[(end - offsets[0]) as usize..][..MAX_LEN].copy_from_slice(&COUNTDOWN);
        }

        if self.parsed.len() < bytes.len() + LANES {
            self.parsed.resize(bytes.len() + LANES, Parsed::default());
        }
    }

    /// Takes tokens in every live lane, one lane after the other, until one of them is finished.
    #[inline]
    pub fn advance(&mut self, matcher: &Matcher, lanes: &mut Lanes) {
        let text = &self.text[..];
        let room = &self.room[MAX_LEN..];
        let parsed = &mut self.parsed[..];
        let mut finished = false;
        while !finished {
            for lane in 0..lanes.live {
                let position = lanes.position[lane] as usize;
                let window = text[position..].first_chunk().expect("the text is padded");
                let found = matcher.longest(u128::from_le_bytes(*window), room[position].into());
                let ends_row = found.len() == room[position].into();
                parsed[lanes.out[lane] as usize] = Parsed::new(found, ends_row);
                lanes.out[lane] += 1;
                lanes.position[lane] += found.len() as u32;
                finished |= lanes.position[lane] == lanes.stop[lane];
            }
        }
    }
}
