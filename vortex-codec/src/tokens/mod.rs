//! String codecs that replace runs of bytes with codes into a table: [`fsst`] and [`onpair`].
//!
//! Both are trained by one mechanism. `sample` draws rows, `grow` merges tokens that often follow each other into
//! candidates, and `prune` drops candidates while it estimates the size at each table size. `parser` does all the
//! parsing, in training and in encoding, and asks `matcher` for the longest tokens.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
pub mod fsst;
mod grow;
mod matcher;
pub mod onpair;
mod parser;
mod prune;
mod sample;
#[cfg(test)]
mod tests;
mod token;

use grow::Candidates;

/// Spare bytes that decoding needs after its output.
pub const SLACK: usize = 16;

/// Below this many bytes, a table and the arrays around it cost more than they save.
const MIN_BYTES: usize = 256;

/// A codec must save a tenth of the bytes to be worth decoding.
const MAX_SIZE_PERCENT: usize = 90;

/// A column in the codec that suits it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Coded {
    /// One-byte codes with escapes.
    Fsst(fsst::Encoded),
    /// Codes of up to 16 bits.
    OnPair(onpair::Encoded),
}

/// Encodes the rows `bytes[offsets[i]..offsets[i + 1]]` with the codec that promises the smaller result, or returns
/// `None` if neither pays.
///
/// # Panics
///
/// If `offsets` doesn't start at 0, decreases or points past `bytes`.
pub fn compress(bytes: &[u8], offsets: &[u32]) -> Option<Coded> {
    let rows = Rows::new(bytes, offsets);
    if rows.bytes.len() < MIN_BYTES || sample::looks_random(rows.bytes) {
        return None;
    }
    let candidates = Candidates::grow(rows);
    let (dictionary, symbols) = (onpair::choose(&candidates), fsst::choose(&candidates));
    if dictionary.size.min(symbols.size) > rows.bytes.len() / 100 * MAX_SIZE_PERCENT {
        None
    } else if symbols.size <= dictionary.size {
        Some(Coded::Fsst(fsst::encode_with(symbols, rows)))
    } else {
        Some(Coded::OnPair(onpair::encode_with(dictionary, rows)))
    }
}

/// A column of byte strings. Its offsets start at 0, never decrease, and end at the end of its bytes.
#[derive(Clone, Copy)]
struct Rows<'a> {
    bytes: &'a [u8],
    offsets: &'a [u32],
}

impl<'a> Rows<'a> {
    fn new(bytes: &'a [u8], offsets: &'a [u32]) -> Self {
        let ascending = offsets
            .windows(2)
            .fold(true, |ascending, row| ascending & (row[0] <= row[1]));
        assert!(
            offsets.first() == Some(&0) && ascending,
            "offsets must start at 0 and never decrease"
        );
        Self {
            bytes: &bytes[..offsets[offsets.len() - 1] as usize],
            offsets,
        }
    }
}

/// A trained table, and the bytes that it and the codes are estimated to take.
struct Choice {
    tokens: Vec<token::Token>,
    size: usize,
    /// The size of the matcher that accepted the tokens.
    matcher_bits: u32,
}
