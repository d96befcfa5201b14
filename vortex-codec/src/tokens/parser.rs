//! Greedy parsing of many rows at once: each row becomes the longest token that starts it, and so on to its end.

use super::block::{Block, LANES, Lanes, Parsed, cut_into_stretches};
use super::matcher::Matcher;
use super::rows::ByteRows;
use crate::vectorized;

/// Fewer lanes are faster one by one, because a vector step has a long latency.
#[cfg(target_arch = "x86_64")]
const MIN_VECTOR_LANES: usize = 6;

/// Bytes that are parsed at a time, so that the buffers stay in cache.
pub(super) const BLOCK_BYTES: usize = 80_000;
/// Long rows make a block larger than that, so that every lane has work.
const MIN_BLOCK_ROWS: usize = 2 * LANES;

/// Parses blocks of rows, and keeps its buffers from one to the next.
#[derive(Default)]
pub(super) struct Parser {
    block: Block,
}

impl Parser {
    /// The tokens of `rows` in order, in several slices. An empty row has none.
    pub fn parse<'a>(
        &'a mut self,
        matcher: &Matcher,
        rows: ByteRows,
    ) -> impl Iterator<Item = &'a [Parsed]> + use<'a> {
        self.block.load(rows);
        let stretches = rows.len().clamp(1, LANES);
        let cuts = cut_into_stretches(rows);
        let mut lanes = Lanes::new(&cuts, stretches);
        while lanes.live > 0 {
            self.advance(matcher, &mut lanes);
            lanes.retire();
        }
        let ends = lanes.ends();
        let parsed = &self.block.parsed;
        (0..stretches).map(move |stretch| &parsed[cuts[stretch] as usize + stretch..ends[stretch]])
    }

    /// Takes tokens in every live lane until one of them is finished.
    fn advance(&mut self, matcher: &Matcher, lanes: &mut Lanes) {
        #[cfg(target_arch = "x86_64")]
        if lanes.live >= MIN_VECTOR_LANES && crate::cpu::has_avx2() {
            // SAFETY: the CPU has AVX2, and `parse` made the block and the lanes from the same checked rows.
            return unsafe { super::avx2::advance(matcher, &mut self.block, lanes) };
        }
        self.block.advance(matcher, lanes);
    }
}

/// The number of rows in the next block.
fn block_rows(rows: ByteRows) -> usize {
    let offsets = rows.offsets();
    let fitting = offsets.partition_point(|&offset| ((offset - offsets[0]) as usize) < BLOCK_BYTES);
    fitting.max(MIN_BLOCK_ROWS).min(rows.len())
}

/// Parses all rows, and returns their codes and each row's offset into them.
///
/// `append` adds the codes of some tokens. `code_count` is how many codes a token id takes.
pub(super) fn encode<Code>(
    matcher: &Matcher,
    mut rows: ByteRows,
    append: impl Fn(&mut Vec<Code>, &[Parsed]),
    code_count: impl Fn(u16) -> u32,
) -> (Vec<Code>, Vec<u32>) {
    let mut codes = Vec::with_capacity(rows.bytes().len() / 2);
    let mut row_offsets = Vec::with_capacity(rows.offsets().len());
    row_offsets.push(0);
    let mut parser = Parser::default();
    // `ends[k]` is the number of codes up to the end of the block's `k`th row that is not empty.
    let mut ends = Vec::new();
    while rows.len() > 0 {
        let (block, rest) = rows.split_at(block_rows(rows));
        rows = rest;

        // Every token writes the end of its row, and only the last one moves on, so that there is no branch.
        ends.resize(block.len() + 2, 0);
        let ends = &mut ends[..];
        let mut len = codes.len() as u32;
        ends[0] = len;
        let mut row = 1;
        for tokens in parser.parse(matcher, block) {
            vectorized!(append(&mut codes, tokens));
            for token in tokens {
                len += code_count(token.id());
                ends[row] = len;
                row += usize::from(token.ends_row());
            }
        }

        // An empty row ends where the one before it does.
        let mut row = 0;
        row_offsets.extend(block.offsets().windows(2).map(|bounds| {
            row += usize::from(bounds[0] != bounds[1]);
            ends[row]
        }));
    }
    (codes, row_offsets)
}
