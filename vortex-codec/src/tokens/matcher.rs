//! Greedy longest-match parsing.
//!
//! The first byte always matches, so a match has 0 to 15 further bytes. A binary search finds how many: try to extend
//! by 8 bytes, then by 4, 2 and 1. Each try is one probe of a hash table, keyed by the node reached so far and the next
//! bytes. A token leaves a node at each step of its own search, and each node knows the longest token that it starts
//! with, so the search never backs up.
//!
//! The four probes depend on each other, but hardly ever branch. Many stretches of rows (lanes) take each step
//! together, which hides the wait for memory.

use std::hint::select_unpredictable;

use super::Rows;
use super::token::{MAX_LEN, Token};

/// Stretches that are parsed side by side.
const LANES: usize = 32;

/// Bytes that are parsed at a time, so that the scratch buffers stay in cache.
pub(super) const BLOCK_BYTES: usize = 40_000;

/// A sparse table keeps chains, and so mispredicted branches, rare.
const SLOTS_PER_TOKEN: usize = 16;

/// The longest token at some position. Ids 0 to 255 are the single bytes; the others count up as they are inserted.
#[derive(Clone, Copy, Default)]
#[repr(C, align(4))]
pub(super) struct Match {
    pub id: u16,
    len: u8,
    pub ends_row: bool,
}

#[derive(Clone, Copy)]
struct Node {
    bytes: u64,
    /// The parent node and the number of `bytes`; see [`link`].
    link: u32,
    /// The next node of the same slot, or 0.
    next: u32,
}

fn link(parent: u32, stride: usize) -> u32 {
    parent * 4 + stride.trailing_zeros()
}

/// A set of tokens that always holds the 256 single bytes.
pub(super) struct Matcher {
    /// The first node of each chain, or 0. Its length is `1 << (64 - shift)`.
    slots: Vec<u32>,
    shift: u32,
    /// Nodes 0 to 255 are the single bytes, which no probe matches.
    nodes: Vec<Node>,
    /// For each node, the longest token that it starts with.
    matches: Vec<Match>,
    /// For each token, its length and a shorter token that it starts with.
    prefixes: Vec<(u8, u16)>,
}

#[derive(Clone, Copy, Default)]
struct Lane {
    /// Where the current token starts, where its search has got to, and how far it may go.
    start: usize,
    reached: usize,
    limit: usize,
    node: u32,
    /// Where the lane ends, and where its next match goes.
    stop: usize,
    out: usize,
    index: usize,
}

/// Buffers that [`Matcher::parse`] reuses.
#[derive(Default)]
pub(super) struct Scratch {
    /// The block, then padding.
    text: Vec<u8>,
    /// [`MAX_LEN`] spare entries, then for each byte of the block how many its row has left, capped just above that.
    room: Vec<u8>,
    matches: Vec<Match>,
}

impl Scratch {
    fn load(&mut self, bytes: &[u8], offsets: &[u32]) {
        const COUNTDOWN: [u8; MAX_LEN] = [16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1];
        self.text.clear();
        self.text.extend_from_slice(bytes);
        self.text.extend_from_slice(&[0; MAX_LEN]);
        self.room.clear();
        self.room.resize(MAX_LEN + bytes.len(), MAX_LEN as u8 + 1);
        // Backwards, so that each row overwrites what spilled from a short row after it.
        for &end in offsets.iter().rev() {
            self.room[(end - offsets[0]) as usize..][..MAX_LEN].copy_from_slice(&COUNTDOWN);
        }
        if self.matches.len() < bytes.len() {
            self.matches.resize(bytes.len(), Match::default());
        }
    }
}

impl Matcher {
    /// The single bytes, with room for about `capacity` more tokens.
    pub fn new(capacity: usize) -> Self {
        let slots = (capacity.max(16) * SLOTS_PER_TOKEN).next_power_of_two();
        let mut nodes = Vec::with_capacity(256 + 2 * capacity);
        nodes.resize(256, Node { bytes: 0, link: u32::MAX, next: 0 });
        Self {
            slots: vec![0; slots],
            shift: 64 - slots.trailing_zeros(),
            nodes,
            matches: (0..256).map(|id| Match { id, len: 1, ends_row: false }).collect(),
            prefixes: vec![(1, 0); 256],
        }
    }

    /// An exact matcher of distinct tokens in ascending order. Those longer than a byte get their ids in that order.
    pub fn from_sorted(tokens: &[Token]) -> Self {
        let mut matcher = Self::new(tokens.len());
        let mut prefixes: Vec<(Token, u16)> = Vec::new();
        for &token in tokens.iter().filter(|token| token.len() > 1) {
            while prefixes.pop_if(|(prefix, _)| !token.starts_with(*prefix)).is_some() {}
            let prefix = prefixes.last().map_or(token.bytes()[0].into(), |&(_, id)| id);
            prefixes.push((token, matcher.prefixes.len() as u16));
            matcher.insert(token, prefix);
        }
        matcher
    }

    /// Adds a token that starts with the token `prefix`, or returns false if it is there already.
    ///
    /// Matches stay the longest only if `prefix` is the longest such token, and no earlier token starts with the new
    /// one. Otherwise they are merely valid, which is enough for training.
    pub fn insert(&mut self, token: Token, prefix: u16) -> bool {
        let mut node = u32::from(token.bytes()[0]);
        let mut reached = 1;
        while reached < token.len() {
            let stride = 1 << (token.len() - reached).ilog2();
            let bytes = (token.word() >> (8 * reached)) as u64 & (u64::MAX >> (64 - 8 * stride));
            let link = link(node, stride);
            reached += stride;
            let slot = self.slot(bytes, link);
            node = self.find(self.slots[slot], bytes, link);
            if node == 0 {
                node = self.nodes.len() as u32;
                self.nodes.push(Node { bytes, link, next: self.slots[slot] });
                self.matches.push(self.shorten(prefix, reached));
                self.slots[slot] = node;
            }
        }
        let found = &mut self.matches[node as usize];
        let is_new = usize::from(found.len) != token.len();
        if is_new {
            *found = Match { id: self.prefixes.len() as u16, len: token.len() as u8, ends_row: false };
            self.prefixes.push((found.len, prefix));
        }
        is_new
    }

    /// The longest known prefix of token `id` that has at most `max_len` bytes.
    fn shorten(&self, mut id: u16, max_len: usize) -> Match {
        loop {
            let (len, prefix) = self.prefixes[usize::from(id)];
            if usize::from(len) <= max_len {
                return Match { id, len, ends_row: false };
            }
            id = prefix;
        }
    }

    #[inline(always)]
    fn slot(&self, bytes: u64, link: u32) -> usize {
        ((bytes ^ u64::from(link) << 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> self.shift) as usize
    }

    /// Walks the chain that starts at `node`. Returns 0 if the key is not in it.
    #[inline(always)]
    fn find(&self, mut node: u32, bytes: u64, link: u32) -> u32 {
        while node != 0 {
            let entry = &self.nodes[node as usize];
            if entry.bytes == bytes && entry.link == link {
                break;
            }
            node = entry.next;
        }
        node
    }

    /// Extends the lane's search by `STRIDE` bytes, if a node has them and the row is long enough.
    ///
    /// # Safety
    ///
    /// `text` must have `STRIDE` bytes at `lane.reached`.
    #[inline(always)]
    unsafe fn extend<const STRIDE: usize>(&self, text: &[u8], lane: &mut Lane) {
        let mut word = [0; 8];
        // SAFETY: the caller vouches for the range.
        word[..STRIDE].copy_from_slice(unsafe { text.get_unchecked(lane.reached..lane.reached + STRIDE) });
        let (bytes, link) = (u64::from_le_bytes(word), link(lane.node, STRIDE));
        // SAFETY: the shift leaves an index of `slots`, and slots hold only indices of `nodes`.
        let (mut node, entry) = unsafe {
            let node = *self.slots.get_unchecked(self.slot(bytes, link));
            (node, self.nodes.get_unchecked(node as usize))
        };
        let mut difference = (entry.bytes ^ bytes) | u64::from(entry.link ^ link);
        // Whether there is a chain is predictable. Whether the key matches is not, so it must not be a branch.
        if entry.next != 0 {
            node = self.find(node, bytes, link);
            difference = u64::from(node == 0);
        }
        let further = select_unpredictable(difference == 0, lane.reached + STRIDE, usize::MAX);
        let found = further <= lane.limit;
        lane.node = select_unpredictable(found, node, lane.node);
        lane.reached = select_unpredictable(found, further, lane.reached);
    }

    /// Parses the rows between `offsets`, and returns their matches in order, in several slices.
    pub fn parse<'s>(
        &self,
        bytes: &[u8],
        offsets: &[u32],
        scratch: &'s mut Scratch,
    ) -> impl Iterator<Item = &'s [Match]> + use<'s> {
        let base = offsets[0] as usize;
        let block = &bytes[base..offsets[offsets.len() - 1] as usize];
        scratch.load(block, offsets);
        let (text, room, matches) = (&scratch.text[..], &scratch.room[MAX_LEN..], &mut scratch.matches[..]);

        // A lane has no more matches than bytes, so it writes them from the index of its first byte.
        let mut lanes = [Lane::default(); LANES];
        let mut outputs = [(0, 0); LANES];
        let (mut live, mut start) = (0, 0);
        for index in 0..LANES {
            let stop = offsets[(offsets.len() - 1) * (index + 1) / LANES] as usize - base;
            assert!(start <= stop && stop <= block.len());
            if start < stop {
                lanes[live] = Lane { start, stop, out: start, index, ..Lane::default() };
                outputs[index].0 = start;
                live += 1;
            }
            start = stop;
        }

        while live > 0 {
            let mut any_done = false;
            // SAFETY: a live lane has `out <= start < stop <= block.len()`, which `room` and `matches` cover. A search
            // reads less than `MAX_LEN` bytes past `start`, and `text` has that much padding. `node` is a single byte
            // or comes from `slots`, so `self.matches` has it.
            unsafe {
                for lane in &mut lanes[..live] {
                    lane.node = u32::from(*text.get_unchecked(lane.start));
                    lane.reached = lane.start + 1;
                    lane.limit = lane.start + usize::from(*room.get_unchecked(lane.start));
                    self.extend::<8>(text, lane);
                }
                lanes[..live].iter_mut().for_each(|lane| self.extend::<4>(text, lane));
                lanes[..live].iter_mut().for_each(|lane| self.extend::<2>(text, lane));
                for lane in &mut lanes[..live] {
                    self.extend::<1>(text, lane);
                    let found = *self.matches.get_unchecked(lane.node as usize);
                    lane.start += usize::from(found.len);
                    *matches.get_unchecked_mut(lane.out) = Match { ends_row: lane.start == lane.limit, ..found };
                    lane.out += 1;
                    any_done |= lane.start >= lane.stop;
                }
            }
            if any_done {
                for at in (0..live).rev() {
                    if lanes[at].start >= lanes[at].stop {
                        outputs[lanes[at].index].1 = lanes[at].out;
                        live -= 1;
                        lanes[at] = lanes[live];
                    }
                }
            }
        }
        let matches = &scratch.matches;
        outputs.into_iter().map(move |(start, end)| &matches[start..end])
    }

    /// Parses all rows. `emit` writes the at most two codes of a token id and returns how many there are.
    /// Returns the codes and each row's offset into them.
    pub fn encode<Code: Copy + Default>(
        &self,
        rows: Rows,
        emit: impl Fn(u16, &mut [Code]) -> usize,
    ) -> (Vec<Code>, Vec<u32>) {
        let mut codes = Vec::with_capacity(rows.bytes.len() / 3);
        let mut row_offsets = Vec::with_capacity(rows.offsets.len());
        row_offsets.push(0);
        let mut scratch = Scratch::default();
        // `ends[k]` is the number of codes up to the end of the block's `k`th row that is not empty.
        let mut ends = Vec::new();
        let mut rest = rows.offsets;
        while rest.len() > 1 {
            let block = take_block(&mut rest, BLOCK_BYTES, LANES);
            ends.resize(block.len() + 1, 0);
            ends[0] = codes.len() as u32;
            let mut row = 1;
            for matches in self.parse(rows.bytes, block, &mut scratch) {
                let mut len = codes.len();
                codes.resize(len + 2 * matches.len(), Code::default());
                let (out, ends) = (&mut codes[..], &mut ends[..]);
                for found in matches {
                    len += emit(found.id, &mut out[len..]);
                    ends[row] = len as u32;
                    row += usize::from(found.ends_row);
                }
                codes.truncate(len);
            }
            let mut row = 0;
            row_offsets.extend(block.windows(2).map(|bounds| {
                row += usize::from(bounds[0] != bounds[1]);
                ends[row]
            }));
        }
        (codes, row_offsets)
    }
}

/// Splits off the offsets of the leading rows: about `bytes` bytes of them, but at least `min_rows` if there are so many.
pub(super) fn take_block<'a>(offsets: &mut &'a [u32], bytes: usize, min_rows: usize) -> &'a [u32] {
    let rows = offsets.partition_point(|&offset| ((offset - offsets[0]) as usize) < bytes);
    let rows = rows.max(min_rows).min(offsets.len() - 1);
    let block = &offsets[..=rows];
    *offsets = &offsets[rows..];
    block
}
