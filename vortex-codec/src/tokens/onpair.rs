//! OnPair: a sorted dictionary of up to 65,536 tokens of 1 to 16 bytes, and no escapes.

use std::sync::OnceLock;

use super::block::Parsed;
use super::grow::Candidates;
use super::matcher::Matcher;
use super::parser;
use super::prune::{Choice, Costs, Pruner};
use super::rows::ByteRows;
use super::token::{MAX_LEN, SINGLES};
use crate::word::greatest;

const MAX_TOKENS: usize = 1 << 16;

/// The bits of a code if the dictionary has only the single bytes.
const MIN_CODE_WIDTH: u32 = 8;

/// What a token's offset takes once it is compressed.
const OFFSET_BITS: f64 = 5.0;

/// A dictionary twice as large must save this share of the size, since reading one row loads all of it.
const MIN_GAIN_PER_BIT: f64 = 0.015;

/// A column as OnPair codes. The dictionary is sorted and has every single byte, and the parse is greedy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Encoded {
    /// The tokens end to end, padded to 16 bytes from the start of the last.
    pub tokens: Vec<u8>,
    /// Where each token starts, then where the last one ends.
    pub token_offsets: Vec<u32>,
    /// The codes of all rows.
    pub codes: Vec<u16>,
    /// Where each row's codes start, then where the last row's end.
    pub row_offsets: Vec<u32>,
}

/// Trains a dictionary on the rows `bytes[offsets[i]..offsets[i + 1]]`, and encodes them.
///
/// # Panics
///
/// If `offsets` doesn't start at 0, decreases or points past `bytes`.
pub fn encode(bytes: &[u8], offsets: &[u32]) -> Encoded {
    let rows = ByteRows::new(bytes, offsets);
    encode_with(choose(&Candidates::grow(rows)), rows)
}

/// The costs with codes of `width` bits.
fn costs(width: u32) -> Costs {
    Costs {
        code: width.into(),
        token: OFFSET_BITS,
        token_byte: 8.0,
    }
}

/// The bits that a code takes with all the tokens that `pruner` has kept.
fn code_width(pruner: &Pruner) -> u32 {
    let tokens = usize::from(SINGLES) + pruner.kept().len();
    tokens.next_power_of_two().ilog2()
}

/// Picks the code width, and the tokens that fill it best.
pub(super) fn choose(candidates: &Candidates) -> Choice {
    let mut pruner = Pruner::new(candidates, |_| true);
    let widest = costs(code_width(&pruner));
    pruner.drop_where(|pruner, id| pruner.gain(id, widest) <= 0.0);

    // The dictionary is halved for as long as that costs little.
    let singles_bits = f64::from(SINGLES) * (8.0 + OFFSET_BITS);
    let mut best_ids = Vec::new();
    let mut best_bits = f64::INFINITY;
    for width in (MIN_CODE_WIDTH..=code_width(&pruner)).rev() {
        pruner.shrink((1 << width) - usize::from(SINGLES), costs(width));
        let bits = pruner.bits(costs(width)) + singles_bits;
        if bits > best_bits * (1.0 + MIN_GAIN_PER_BIT) {
            break;
        }
        best_ids = pruner.kept().to_vec();
        best_bits = bits;
    }
    pruner.choice((0..SINGLES).chain(best_ids), best_bits)
}

/// Encodes with the tokens that [`choose`] picked.
pub(super) fn encode_with(choice: Choice, rows: ByteRows) -> Encoded {
    let mut dictionary = choice.tokens;
    dictionary.sort_unstable();
    let mut tokens = Vec::new();
    let mut token_offsets = vec![0];
    for token in &dictionary {
        tokens.extend_from_slice(token.bytes());
        token_offsets.push(tokens.len() as u32);
    }
    let last_start = token_offsets[dictionary.len() - 1] as usize;
    tokens.resize(last_start + MAX_LEN, 0);

    // Here a token's id is its code.
    let with_codes = dictionary.into_iter().zip(0..=u16::MAX);
    let matcher = Matcher::from_sorted(choice.matcher_bits, with_codes);
    let append = |codes: &mut Vec<u16>, parsed: &[Parsed]| {
        codes.extend(parsed.iter().map(|token| token.id()))
    };
    let (codes, row_offsets) = parser::encode(&matcher, rows, append, |_| 1);
    Encoded {
        tokens,
        token_offsets,
        codes,
        row_offsets,
    }
}

/// Where a token is in its table, in one word: its start, above a byte with its length of 1 to [`MAX_LEN`].
#[derive(Debug, Clone, Copy)]
struct Entry(u32);

impl Entry {
    #[inline(always)]
    fn new(start: u32, end: u32) -> Self {
        Self(start << 8 | (end - start))
    }

    #[inline(always)]
    fn start(self) -> usize {
        self.0 as usize >> 8
    }

    #[inline(always)]
    fn len(self) -> usize {
        self.0 as usize % 256
    }
}

/// A validated dictionary. Building one costs a copy of it. The [parent module](super) has an example.
#[derive(Debug, Clone)]
pub struct TokenTable {
    /// Has [`MAX_LEN`] bytes from the start of every token.
    tokens: Box<[u8]>,
    entries: Box<[Entry]>,
    is_searchable: OnceLock<bool>,
}

impl TokenTable {
    /// Returns `None` unless there are 1 to 65,536 tokens of 1 to 16 bytes, starting at 0 and padded as in [`Encoded`].
    pub fn new(tokens: &[u8], token_offsets: &[u32]) -> Option<Self> {
        let &[.., last_start, _] = token_offsets else {
            return None;
        };
        let bounds = token_offsets.iter().zip(&token_offsets[1..]);
        // One less than a valid length has only the low four bits, so one test serves for all of them together.
        let length_bits = bounds.clone().fold(0, |bits, (&start, end)| {
            bits | end.wrapping_sub(start).wrapping_sub(1)
        });
        if token_offsets[0] != 0
            || token_offsets.len() > MAX_TOKENS + 1
            || length_bits >= MAX_LEN as u32
        {
            return None;
        }
        Some(Self {
            tokens: tokens.get(..last_start as usize + MAX_LEN)?.into(),
            entries: bounds
                .map(|(&start, &end)| Entry::new(start, end))
                .collect(),
            is_searchable: OnceLock::new(),
        })
    }

    /// The bytes of a code, if it names a token.
    pub fn token(&self, code: u16) -> Option<&[u8]> {
        (usize::from(code) < self.len()).then(|| self.bytes(code.into()))
    }

    /// Decodes into `out` and returns the size. Bytes of `out` past that size may be overwritten.
    ///
    /// Returns `None` if a code names no token, or if `out` is too short. The size plus [`SLACK`](super::SLACK) is
    /// always enough.
    pub fn decode(&self, codes: &[u16], out: &mut [u8]) -> Option<usize> {
        /// The codes that share one check for room.
        const GROUP: usize = 8;

        // One vectorized pass over the codes is cheaper than a check on each lookup.
        let entries = self.entries.get(..=usize::from(greatest(codes)))?;
        let tokens = &*self.tokens;
        let padded_token = |code: u16| {
            // SAFETY: `entries` reaches the greatest of the codes.
            let entry = unsafe { *entries.get_unchecked(usize::from(code)) };
            // SAFETY: `new` checked that every token has `MAX_LEN` bytes from its start.
            let padded = unsafe { tokens.get_unchecked(entry.start()..entry.start() + MAX_LEN) };
            (padded, entry.len())
        };

        // Every code writes `MAX_LEN` bytes, and the next one overwrites those past its token.
        let mut rest = codes;
        let mut len = 0;
        while let Some((group, after)) = rest.split_first_chunk::<GROUP>()
            && len + GROUP * MAX_LEN <= out.len()
        {
            for &code in group {
                let (padded, token_len) = padded_token(code);
                // SAFETY: there was room for `MAX_LEN` bytes per code, and none adds more than that to `len`.
                unsafe { out.get_unchecked_mut(len..len + MAX_LEN) }.copy_from_slice(padded);
                len += token_len;
            }
            rest = after;
        }
        for &code in rest {
            let (padded, token_len) = padded_token(code);
            out.get_mut(len..len + MAX_LEN)?.copy_from_slice(padded);
            len += token_len;
        }
        Some(len)
    }

    /// The greedy parse of `value`, which equals a row's codes exactly if the row equals `value`.
    ///
    /// Returns `None` if the dictionary is not sorted or lacks a single byte, so that codes can't be compared.
    pub fn parse(&self, mut value: &[u8]) -> Option<Vec<u16>> {
        let is_searchable = self
            .is_searchable
            .get_or_init(|| self.is_sorted_and_complete());
        if !is_searchable {
            return None;
        }
        let mut codes = Vec::new();
        while !value.is_empty() {
            let code = self.longest_match(value);
            codes.push(code as u16);
            value = &value[self.bytes(code).len()..];
        }
        Some(codes)
    }

    fn is_sorted_and_complete(&self) -> bool {
        let tokens = || (0..self.len()).map(|code| self.bytes(code));
        let singles = tokens().filter(|token| token.len() == 1).count();
        singles == SINGLES.into() && tokens().is_sorted_by(|token, next| token < next)
    }

    /// The last token that is not above `value` either starts it, or shares with it every token that does.
    fn longest_match(&self, mut value: &[u8]) -> usize {
        loop {
            let code = self.last_not_above(value);
            let token = self.bytes(code);
            let shared = token.iter().zip(value).take_while(|(a, b)| a == b).count();
            if shared == token.len() {
                return code;
            }
            value = &value[..shared];
        }
    }

    /// A binary search. The first token is the zero byte, which is above no value.
    fn last_not_above(&self, value: &[u8]) -> usize {
        let mut range = 0..self.len();
        while range.len() > 1 {
            let middle = range.start.midpoint(range.end);
            if self.bytes(middle) <= value {
                range.start = middle;
            } else {
                range.end = middle;
            }
        }
        range.start
    }

    fn len(&self) -> usize {
        self.entries.len()
    }

    fn bytes(&self, code: usize) -> &[u8] {
        let entry = self.entries[code];
        &self.tokens[entry.start()..][..entry.len()]
    }
}
