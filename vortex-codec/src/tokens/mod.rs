//! String codecs that replace runs of bytes with codes into a table: [`fsst`] and [`onpair`].
//!
//! Both are trained by one mechanism. `sample` draws rows, `grow` merges tokens that often follow each other into
//! candidates, and `prune` drops candidates while it estimates the size at each table size. `parser` does all the
//! parsing, in training and in encoding, and asks `matcher` for the longest tokens.
//!
//! ```
//! use vortex_codec::tokens::{SLACK, onpair};
//!
//! let text = "to be or not to be".repeat(100);
//! let offsets: Vec<u32> = (0..=100).map(|row| 18 * row).collect();
//! let encoded = onpair::encode(text.as_bytes(), &offsets);
//! assert!(encoded.codes.len() < text.len() / 4);
//!
//! // One row is decoded from its own codes.
//! let table = onpair::TokenTable::new(&encoded.tokens, &encoded.token_offsets).unwrap();
//! let codes = &encoded.codes[..encoded.row_offsets[1] as usize];
//! let mut row = [0; 18 + SLACK];
//! let len = table.decode(codes, &mut row).unwrap();
//! assert_eq!(&row[..len], b"to be or not to be");
//!
//! // Equal strings have equal codes, so a search need not decode.
//! assert_eq!(table.parse(b"to be or not to be").unwrap(), codes);
//! ```
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
mod block;
pub mod fsst;
mod grow;
mod matcher;
pub mod onpair;
mod parser;
mod prune;
mod rows;
mod sample;
#[cfg(test)]
mod tests;
mod token;

use grow::Candidates;
use prune::Choice;
use rows::ByteRows;
pub use sample::looks_random;

/// Spare bytes that decoding needs after its output.
pub const SLACK: usize = token::MAX_LEN;

/// Below this many bytes, a table and the arrays around it cost more than they save.
const MIN_BYTES: usize = 256;

/// A codec must save a tenth of the bytes to be worth decoding.
const MAX_SIZE_PERCENT: usize = 90;

/// Where OnPair has a use for more tokens than this, FSST's 255 symbols are too few.
const MOST_TOKENS_TO_TRY_FSST: usize = 1024;

/// A column in the codec that suits it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Coded {
    /// One-byte codes with escapes.
    Fsst(fsst::Encoded),
    /// Codes of up to 16 bits.
    OnPair(onpair::Encoded),
}

/// The table of whichever codec promises the smaller result for a column, which is not encoded yet.
pub struct Trained<'a> {
    rows: ByteRows<'a>,
    codec: Codec,
    choice: Choice,
}

enum Codec {
    Fsst,
    OnPair,
}

impl<'a> Trained<'a> {
    /// Trains on the rows `bytes[offsets[i]..offsets[i + 1]]`, or returns `None` if neither codec pays.
    ///
    /// # Panics
    ///
    /// If `offsets` doesn't start at 0, decreases or points past `bytes`.
    pub fn on(bytes: &'a [u8], offsets: &'a [u32]) -> Option<Self> {
        let rows = ByteRows::new(bytes, offsets);
        let plain_size = rows.bytes().len();
        if plain_size < MIN_BYTES || looks_random(rows.bytes()) {
            return None;
        }
        let candidates = Candidates::grow(rows);
        let mut best = Self {
            rows,
            codec: Codec::OnPair,
            choice: onpair::choose(&candidates),
        };
        if best.choice.tokens.len() <= MOST_TOKENS_TO_TRY_FSST {
            let for_fsst = fsst::choose(&candidates);
            if for_fsst.size <= best.size() {
                best.codec = Codec::Fsst;
                best.choice = for_fsst;
            }
        }
        (best.size() <= plain_size / 100 * MAX_SIZE_PERCENT).then_some(best)
    }

    /// The bytes that the table and the codes are estimated to take.
    pub fn size(&self) -> usize {
        self.choice.size
    }

    /// Encodes the rows.
    pub fn encode(self) -> Coded {
        match self.codec {
            Codec::Fsst => Coded::Fsst(fsst::encode_with(self.choice, self.rows)),
            Codec::OnPair => Coded::OnPair(onpair::encode_with(self.choice, self.rows)),
        }
    }
}
