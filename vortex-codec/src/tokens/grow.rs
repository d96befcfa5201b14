//! Finds candidate tokens: two tokens that keep following each other in a sample are merged into a new one.

use std::hint::select_unpredictable;

use super::Rows;
use super::matcher::Matcher;
use super::parser::{BLOCK_BYTES, Block};
use super::sample::Sampler;
use super::token::Token;

/// How often a pair must be seen to be merged.
const MERGE_COUNT: u16 = 3;

const GROW_FACTOR: f64 = 8.0;
const COUNT_FACTOR: f64 = 6.0;
const BATCH_DIVISOR: usize = 16;
const MIN_BATCH: usize = 256;
const MAX_BATCH: usize = 8192;
const CAPACITY_DIVISOR: usize = 12;

/// Tokens worth considering. The first 256 are the single bytes.
pub(super) struct Candidates {
    pub tokens: Vec<Token>,
    /// The two earlier tokens that each was merged from.
    pub parts: Vec<[u16; 2]>,
    /// How often each occurs in the greedy parse of a sample.
    pub uses: Vec<u32>,
    /// The size of the column over the size of that sample.
    pub scale: f64,
    /// The size of the matcher that accepted the tokens.
    pub matcher_bits: u32,
}

impl Candidates {
    pub fn grow(rows: Rows) -> Self {
        // Larger columns earn larger tables, which need larger samples, but a shrinking share.
        let root = (rows.bytes.len() as f64).sqrt();
        let unit = root * root.sqrt().sqrt().sqrt().powi(3);
        let grow_bytes = rows.bytes.len().min((GROW_FACTOR * unit) as usize);
        let count_bytes = rows.bytes.len().min((COUNT_FACTOR * unit) as usize);

        let matcher_bits = (grow_bytes / CAPACITY_DIVISOR)
            .next_power_of_two()
            .ilog2()
            .clamp(10, 18);
        let tokens = (0..=255).map(Token::single).collect();
        let mut candidates = Self {
            tokens,
            parts: vec![[0; 2]; 256],
            uses: Vec::new(),
            scale: 1.0,
            matcher_bits,
        };
        let mut sampler = Sampler::new(rows);
        let mut block = Block::default();
        let mut matcher = Matcher::new(matcher_bits);
        let mut pairs = PairCounts::new(grow_bytes / 2);
        let mut drawn = 0;
        while drawn < grow_bytes {
            // A batch is parsed before any of its merges, so batches are small while the tokens change fast.
            let batch = sampler.draw((drawn / BATCH_DIVISOR).clamp(MIN_BATCH, MAX_BATCH));
            drawn += batch.bytes.len();
            for matches in block.parse(&matcher, batch.bytes, batch.offsets) {
                let mut merged = false;
                for &[left, right] in matches.array_windows() {
                    merged = pairs.count(left.id(), right.id(), !(left.ends_row() | merged))
                        && candidates.merge(left.id(), right.id(), &mut matcher);
                }
            }
        }

        // Fresh rows show which candidates were only a local accident.
        candidates.uses = vec![0; candidates.tokens.len()];
        let mut drawn = 0;
        while drawn < count_bytes {
            let batch = sampler.draw(BLOCK_BYTES.min(count_bytes - drawn));
            drawn += batch.bytes.len();
            for matches in block.parse(&matcher, batch.bytes, batch.offsets) {
                matches
                    .iter()
                    .for_each(|found| candidates.uses[usize::from(found.id())] += 1);
            }
        }
        candidates.scale = rows.bytes.len() as f64 / drawn.max(1) as f64;
        candidates
    }

    fn merge(&mut self, left: u16, right: u16, matcher: &mut Matcher) -> bool {
        let Some(token) = self.tokens[usize::from(left)].join(self.tokens[usize::from(right)])
        else {
            return false;
        };
        let lefts = std::iter::successors(Some(left), |&id| Some(self.parts[usize::from(id)][0]));
        let prefixes = lefts.map(|id| (self.tokens[usize::from(id)], id));
        let is_new =
            u16::try_from(self.tokens.len()).is_ok_and(|id| matcher.insert(token, id, prefixes));
        if is_new {
            self.tokens.push(token);
            self.parts.push([left, right]);
        }
        is_new
    }
}

/// Lossy counts of pairs of ids. A slot holds 12 bits of a pair's hash above a 4-bit count; a newcomer evicts it.
struct PairCounts {
    slots: Vec<u16>,
}

impl PairCounts {
    fn new(slots: usize) -> Self {
        Self {
            slots: vec![0; slots.next_power_of_two()],
        }
    }

    /// Counts the pair if `wanted`, and returns whether that made it frequent.
    fn count(&mut self, left: u16, right: u16, wanted: bool) -> bool {
        let hash = (u64::from(left) << 16 | u64::from(right)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let index = (hash >> 28) as usize & (self.slots.len() - 1);
        let slot = &mut self.slots[index];
        let tag = (hash >> 48) as u16 & !15;
        let counted = select_unpredictable(*slot & !15 == tag, *slot, tag).wrapping_add(1);
        *slot = select_unpredictable(wanted, counted, *slot);
        select_unpredictable(wanted, counted & 15, 0) == MERGE_COUNT
    }
}
