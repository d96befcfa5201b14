//! Finds candidate tokens: two tokens that keep following each other in a sample are merged into a new one.

use std::hint::select_unpredictable;

use super::matcher::Matcher;
use super::parser::{BLOCK_BYTES, Parser};
use super::rows::ByteRows;
use super::sample::Sampler;
use super::token::{SINGLES, Token};

/// How often a pair must be seen to be merged.
const MERGE_COUNT: u16 = 3;

/// The sizes of the sample that grows the candidates, and of the one that counts them, in [`sample_unit`]s.
const GROW_UNITS: f64 = 8.0;
const COUNT_UNITS: f64 = 6.0;

/// A batch of the first sample is this fraction of all that came before it, within the limits.
const BATCH_DIVISOR: usize = 16;
const MIN_BATCH_BYTES: usize = 256;
const MAX_BATCH_BYTES: usize = 8192;

/// Each level of the matcher has a slot for this many bytes of the first sample, within the limits.
const BYTES_PER_SLOT: usize = 12;
const MIN_MATCHER_BITS: u32 = 10;
const MAX_MATCHER_BITS: u32 = 18;

/// Tokens worth considering. The first [`SINGLES`] are the single bytes. A token's index is its id.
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

/// `bytes` to the power 11/16: larger columns earn larger tables, which need larger samples, but a shrinking share.
fn sample_unit(bytes: usize) -> f64 {
    // Square roots are exact on every CPU, and `powf` is not.
    let root = (bytes as f64).sqrt();
    root * root.sqrt().sqrt().sqrt().powi(3)
}

impl Candidates {
    pub fn grow(rows: ByteRows) -> Self {
        let column_bytes = rows.bytes().len();
        let unit = sample_unit(column_bytes);
        let grow_bytes = column_bytes.min((GROW_UNITS * unit) as usize);
        let count_bytes = column_bytes.min((COUNT_UNITS * unit) as usize);
        let matcher_bits = (grow_bytes / BYTES_PER_SLOT)
            .next_power_of_two()
            .ilog2()
            .clamp(MIN_MATCHER_BITS, MAX_MATCHER_BITS);

        let mut candidates = Self {
            tokens: (0..=u8::MAX).map(Token::single).collect(),
            parts: vec![[0; 2]; SINGLES.into()],
            uses: Vec::new(),
            scale: 1.0,
            matcher_bits,
        };
        let mut sampler = Sampler::new(rows);
        let mut parser = Parser::default();
        let mut matcher = Matcher::new(matcher_bits);
        candidates.merge_frequent_pairs(&mut sampler, grow_bytes, &mut parser, &mut matcher);
        // Fresh rows show which candidates were only a local accident.
        let counted_bytes = candidates.count_uses(&mut sampler, count_bytes, &mut parser, &matcher);
        candidates.scale = column_bytes as f64 / counted_bytes.max(1) as f64;
        candidates
    }

    /// Parses about `bytes` of the sample, and adds a token for each pair of neighbours that becomes frequent.
    fn merge_frequent_pairs(
        &mut self,
        sampler: &mut Sampler,
        bytes: usize,
        parser: &mut Parser,
        matcher: &mut Matcher,
    ) {
        let mut pairs = PairCounts::new(bytes / 2);
        let mut drawn = 0;
        while drawn < bytes {
            // A batch is parsed before any of its merges, so batches are small while the tokens change fast.
            let batch_bytes = (drawn / BATCH_DIVISOR).clamp(MIN_BATCH_BYTES, MAX_BATCH_BYTES);
            let batch = sampler.draw(batch_bytes);
            drawn += batch.bytes().len();
            for tokens in parser.parse(matcher, batch) {
                let mut just_merged = false;
                for &[left, right] in tokens.array_windows() {
                    // No pair spans two rows, or starts with a token that the last merge has taken.
                    let is_pair = !(left.ends_row() | just_merged);
                    just_merged = pairs.count(left.id(), right.id(), is_pair)
                        && self.merge(left.id(), right.id(), matcher);
                }
            }
        }
    }

    /// Adds the token that is `left` and then `right`. Returns false if it is too long, or the matcher refuses it.
    fn merge(&mut self, left: u16, right: u16, matcher: &mut Matcher) -> bool {
        let token_of = |id: u16| self.tokens[usize::from(id)];
        let Some(token) = token_of(left).join(token_of(right)) else {
            return false;
        };
        let Ok(new_id) = u16::try_from(self.tokens.len()) else {
            return false;
        };
        // It starts with its left part, with the left part of that, and so on.
        let lefts = std::iter::successors(Some(left), |&id| Some(self.parts[usize::from(id)][0]));
        if !matcher.insert(token, new_id, lefts.map(|id| (token_of(id), id))) {
            return false;
        }
        self.tokens.push(token);
        self.parts.push([left, right]);
        true
    }

    /// Counts each token's uses in about `bytes` of the sample, and returns how many bytes it parsed.
    fn count_uses(
        &mut self,
        sampler: &mut Sampler,
        bytes: usize,
        parser: &mut Parser,
        matcher: &Matcher,
    ) -> usize {
        self.uses = vec![0; self.tokens.len()];
        let uses = &mut self.uses[..];
        let mut drawn = 0;
        while drawn < bytes {
            let batch = sampler.draw(BLOCK_BYTES.min(bytes - drawn));
            drawn += batch.bytes().len();
            for tokens in parser.parse(matcher, batch) {
                for token in tokens {
                    uses[usize::from(token.id())] += 1;
                }
            }
        }
        drawn
    }
}

/// Lossy counts of pairs of ids. A slot holds 12 bits of a pair's hash above a 4-bit count; a newcomer evicts it.
struct PairCounts {
    slots: Vec<u16>,
}

impl PairCounts {
    const COUNT_MASK: u16 = 0xF;
    /// 2^64 over the golden ratio.
    const HASH_FACTOR: u64 = 0x9E37_79B9_7F4A_7C15;

    fn new(slots: usize) -> Self {
        Self {
            slots: vec![0; slots.next_power_of_two()],
        }
    }

    /// Counts the two if they are a pair, and returns whether that made it frequent. The caller could test `is_pair`
    /// itself, but that branch would be unpredictable.
    fn count(&mut self, left: u16, right: u16, is_pair: bool) -> bool {
        let hash = (u64::from(left) << 16 | u64::from(right)).wrapping_mul(Self::HASH_FACTOR);
        let index = (hash >> 28) as usize & (self.slots.len() - 1);
        let slot = &mut self.slots[index];
        let tag = (hash >> 48) as u16 & !Self::COUNT_MASK;
        let is_known = *slot & !Self::COUNT_MASK == tag;
        let counted = select_unpredictable(is_known, *slot, tag).wrapping_add(1);
        *slot = select_unpredictable(is_pair, counted, *slot);
        select_unpredictable(is_pair, counted & Self::COUNT_MASK, 0) == MERGE_COUNT
    }
}
