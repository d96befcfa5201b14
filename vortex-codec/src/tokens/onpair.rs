//! OnPair: a sorted dictionary of up to 65,536 tokens of 1 to 16 bytes, and no escapes.

use std::ops::Range;
use std::sync::OnceLock;

use super::grow::Candidates;
use super::matcher::Matcher;
use super::parser::{self, Parsed};
use super::prune::{Costs, Pruner};
use super::token::MAX_LEN;
use super::{Choice, Rows};

const MAX_TOKENS: usize = 1 << 16;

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
    let rows = Rows::new(bytes, offsets);
    encode_with(choose(&Candidates::grow(rows)), rows)
}

/// Selection the code width, and the tokens that fill it best.
pub(super) fn choose(candidates: &Candidates) -> Choice {
    let mut pruner = Pruner::new(candidates, |_| true);
    let costs = |width: u32| Costs {
        code: width.into(),
        token: OFFSET_BITS,
        token_byte: 8.0,
    };
    let width_of = |pruner: &Pruner| (256 + pruner.kept().len()).next_power_of_two().ilog2();
    let widest = costs(width_of(&pruner));
    pruner.drop_where(|pruner, id| pruner.gain(id, widest) <= 0.0);

    let (mut best_ids, mut best_bits) = (Vec::new(), f64::INFINITY);
    for width in (8..=width_of(&pruner)).rev() {
        pruner.shrink((1 << width) - 256, costs(width));
        let bits = pruner.bits(costs(width)) + 256.0 * (8.0 + OFFSET_BITS);
        if bits > best_bits * (1.0 + MIN_GAIN_PER_BIT) {
            break;
        }
        (best_ids, best_bits) = (pruner.kept().to_vec(), bits);
    }
    let tokens = (0..256)
        .chain(best_ids)
        .map(|id| pruner.token(id))
        .collect();
    Choice {
        tokens,
        size: (best_bits / 8.0) as usize,
        matcher_bits: candidates.matcher_bits,
    }
}

/// Encodes with the tokens that [`choose`] picked.
pub(super) fn encode_with(choice: Choice, rows: Rows) -> Encoded {
    let mut dictionary = choice.tokens;
    dictionary.sort_unstable();
    let mut tokens = Vec::new();
    let mut token_offsets = vec![0];
    for token in &dictionary {
        tokens.extend_from_slice(token.bytes());
        token_offsets.push(tokens.len() as u32);
    }
    tokens.resize(token_offsets[dictionary.len() - 1] as usize + MAX_LEN, 0);
    let matcher = Matcher::from_sorted(
        choice.matcher_bits,
        dictionary.into_iter().zip(0..=u16::MAX),
    );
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

/// A validated dictionary. Building one costs a copy of it.
#[derive(Debug, Clone)]
pub struct Table {
    /// Has [`MAX_LEN`] bytes from the start of every token.
    tokens: Box<[u8]>,
    /// For each token, where it starts times 256, plus its length of 1 to [`MAX_LEN`].
    entries: Box<[u32]>,
    is_searchable: OnceLock<bool>,
}

impl Table {
    /// Returns `None` unless there are 1 to 65,536 tokens of 1 to 16 bytes, starting at 0 and padded as in [`Encoded`].
    pub fn new(tokens: &[u8], token_offsets: &[u32]) -> Option<Self> {
        let &[.., last_start, _] = token_offsets else {
            return None;
        };
        let ends = token_offsets[1..].iter().zip(token_offsets);
        let length_bits = ends.fold(0, |bits, (end, &start)| {
            bits | end.wrapping_sub(start).wrapping_sub(1)
        });
        if token_offsets[0] != 0
            || token_offsets.len() > MAX_TOKENS + 1
            || length_bits >= MAX_LEN as u32
        {
            return None;
        }
        let tokens = tokens.get(..last_start as usize + MAX_LEN)?.into();
        let entries = token_offsets
            .iter()
            .zip(&token_offsets[1..])
            .map(|(start, end)| start << 8 | (end - start))
            .collect();
        Some(Self {
            tokens,
            entries,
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
        const GROUP: usize = 8;
        // One vectorized pass over the codes is cheaper than a check on each lookup.
        let greatest =
            crate::vectorized!(codes.iter().fold(0, |greatest, &code| code.max(greatest)));
        let (tokens, entries) = (&*self.tokens, self.entries.get(..=usize::from(greatest))?);
        let token = |code: u16| {
            // SAFETY: no code exceeds `greatest`, and `new` checked that every token has `MAX_LEN` bytes from its start.
            unsafe {
                let entry = *entries.get_unchecked(usize::from(code)) as usize;
                (
                    tokens.get_unchecked(entry >> 8..(entry >> 8) + MAX_LEN),
                    entry % 256,
                )
            }
        };
        let (mut rest, mut len) = (codes, 0);
        while let Some((group, after)) = rest.split_first_chunk::<GROUP>()
            && len + GROUP * MAX_LEN <= out.len()
        {
            for &code in group {
                let (bytes, own) = token(code);
                // SAFETY: there was room for `MAX_LEN` bytes per code, and none adds more than that to `len`.
                unsafe { out.get_unchecked_mut(len..len + MAX_LEN) }.copy_from_slice(bytes);
                len += own;
            }
            rest = after;
        }
        for (bytes, own) in rest.iter().copied().map(token) {
            out.get_mut(len..len + MAX_LEN)?.copy_from_slice(bytes);
            len += own;
        }
        Some(len)
    }

    /// The greedy parse of `value`, which equals a row's codes exactly if the row equals `value`.
    ///
    /// Returns `None` if the dictionary is not sorted or lacks a single byte, so that codes can't be compared.
    pub fn parse(&self, mut value: &[u8]) -> Option<Vec<u16>> {
        if !*self
            .is_searchable
            .get_or_init(|| self.is_sorted_and_complete())
        {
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
        tokens().filter(|token| token.len() == 1).count() == 256
            && tokens().is_sorted_by(|a, b| a < b)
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

    fn last_not_above(&self, value: &[u8]) -> usize {
        let mut range: Range<usize> = 0..self.len();
        while range.len() > 1 {
            let middle = range.start.midpoint(range.end);
            range = if self.bytes(middle) <= value {
                middle..range.end
            } else {
                range.start..middle
            };
        }
        range.start
    }

    fn len(&self) -> usize {
        self.entries.len()
    }

    fn bytes(&self, code: usize) -> &[u8] {
        &self.tokens[self.entries[code] as usize >> 8..][..self.entries[code] as usize % 256]
    }
}
