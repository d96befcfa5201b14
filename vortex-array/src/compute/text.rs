//! The least and the greatest of many strings.
//!
//! Each string gets an integer *key*: its first bytes, and in the low byte its length, capped at one more than those.
//! Keys sort as their strings do, but longer strings may tie. Only those that tie for the best key are read.

use std::cmp::Ordering;
use std::ops::Range;

use bytemuck::cast_slice;
use vortex_buffer::{Mask, Result, Scratch, Selection, Valid};
use vortex_codec::{bits, vectorized};

use super::numbers::{self, Extremes};
use crate::context::Context;
use crate::strings::Strings;

/// The bytes of a string that its view holds, whatever its length.
const VIEW_PREFIX_BYTES: u32 = 4;
/// The bytes of a string that fit into a key beside the length.
const PACKED_PREFIX_BYTES: u32 = 7;

/// Compares as unsigned bytes. Most strings differ within a few words, sooner than a call to `memcmp` pays.
#[inline(always)]
pub(super) fn compare(left: &[u8], right: &[u8]) -> Ordering {
    let shared = left.len().min(right.len());
    let ours = &left[..shared];
    let theirs = &right[..shared];
    let by_bytes = match (ours.last_chunk::<8>(), theirs.last_chunk::<8>()) {
        (Some(our_end), Some(their_end)) => {
            // The last eight bytes cover whatever the whole words leave.
            let mut words = ours.as_chunks().0.iter().zip(theirs.as_chunks().0);
            let (a, b) = words.find(|(a, b)| a != b).unwrap_or((our_end, their_end));
            u64::from_be_bytes(*a).cmp(&u64::from_be_bytes(*b))
        }
        _ => ours.iter().cmp(theirs),
    };
    by_bytes.then(left.len().cmp(&right.len()))
}

/// The rows of the least and the greatest string among those that `valid` admits in each block.
pub(super) fn extremes(
    strings: &Strings,
    valid: impl Fn(Selection<'_>) -> Valid,
    cx: &mut Context,
) -> Result<Option<Extremes<usize>>> {
    if strings.has_views() {
        let (views, _) = strings.views(cx)?;
        let search = Search {
            strings,
            views: Some(&views),
            prefix_bytes: VIEW_PREFIX_BYTES,
        };
        return Ok(search.run(valid, |rows, keys| {
            view_keys(cast_slice(&views[rows]), keys);
        }));
    }
    let (offsets, bytes) = strings.end_to_end(None, cx)?;
    let search = Search {
        strings,
        views: None,
        prefix_bytes: PACKED_PREFIX_BYTES,
    };
    Ok(search.run(valid, |rows, keys| {
        packed_keys(&offsets[rows.start..=rows.end], &bytes, keys);
    }))
}

struct Search<'a> {
    strings: &'a Strings,
    views: Option<&'a [u128]>,
    /// How many bytes of each string its key has.
    prefix_bytes: u32,
}

/// The best string so far.
#[derive(Clone, Copy)]
struct Best {
    key: u64,
    row: usize,
}

/// The keys of one block of rows.
struct KeyBlock<'a> {
    first_row: usize,
    keys: &'a [u64],
    valid: Valid,
}

impl Search<'_> {
    fn run(
        &self,
        valid: impl Fn(Selection<'_>) -> Valid,
        write_keys: impl Fn(Range<usize>, &mut [u64]),
    ) -> Option<Extremes<usize>> {
        let mut least = None;
        let mut greatest = None;
        for (rows, selection) in Selection::from(0..self.strings.len()).blocks() {
            let mut keys = Scratch::<u64>::new(rows.len());
            write_keys(rows.clone(), &mut keys);
            let block = KeyBlock {
                first_row: rows.start,
                keys: &keys,
                valid: valid(selection),
            };
            if let Some(extremes) = numbers::extremes(block.keys, block.valid, |key| key) {
                least = self.improved(least, &block, extremes.min, Ordering::Less);
                greatest = self.improved(greatest, &block, extremes.max, Ordering::Greater);
            }
        }
        Some(Extremes {
            min: least?.row,
            max: greatest?.row,
        })
    }

    /// The best of `best` and the rows of `block` that have `key`. A better string compares as `better`.
    fn improved(
        &self,
        best: Option<Best>,
        block: &KeyBlock<'_>,
        key: u64,
        better: Ordering,
    ) -> Option<Best> {
        let key_is_whole_string = u32::from(key as u8) <= self.prefix_bytes;
        // The old best stays in the running only if it has the same key, and a key that does not settle the matter.
        let rival = match best {
            Some(best) if best.key == key && !key_is_whole_string => Some(best.row),
            Some(best) if key.cmp(&best.key) != better => return Some(best),
            _ => None,
        };
        let mut ties = Mask::NONE;
        bits::mark(block.keys, &mut ties.0, move |other| other == key);
        let ties = ties & block.valid.unwrap_or(Mask::ALL);
        let slots = ties.ones(block.keys.len());
        let mut tied_rows = slots.map(|slot| block.first_row + slot);
        let mut row = rival.or_else(|| tied_rows.next())?;
        if !key_is_whole_string {
            row = self.best_by_reading(row, tied_rows, better);
        }
        Some(Best { key, row })
    }

    fn best_by_reading(
        &self,
        mut best: usize,
        others: impl Iterator<Item = usize>,
        better: Ordering,
    ) -> usize {
        let mut best_text = self.strings.get(best);
        for row in others {
            // Equal views are the same string, as the repeats of a dictionary's value are.
            let is_repeat = self.views.is_some_and(|views| views[row] == views[best]);
            if !is_repeat && compare(self.strings.get(row), best_text) == better {
                best = row;
                best_text = self.strings.get(row);
            }
        }
        best
    }
}

/// The first word of a view has the length in its low half, and the prefix in its high half.
fn view_keys(views: &[[u64; 2]], keys: &mut [u64]) {
    vectorized!(for (key, &[head, _]) in keys.iter_mut().zip(views) {
        let prefix = (head >> 32).swap_bytes();
        *key = prefix | u64::from((head as u32).min(VIEW_PREFIX_BYTES + 1));
    })
}

fn packed_keys(offsets: &[i32], bytes: &[u8], keys: &mut [u64]) {
    let rows = keys.iter_mut().zip(offsets).zip(&offsets[1..]);
    vectorized!(for ((key, &start), &end) in rows {
        let len = (end - start) as u32;
        let start = start as u32 as usize;
        // A whole word is read, and what belongs to the next strings is masked off.
        let word = match bytes.get(start..start + 8).and_then(<[u8]>::first_chunk) {
            Some(word) => *word,
            None => std::array::from_fn(|at| bytes.get(start + at).copied().unwrap_or(0)),
        };
        let own_bytes = !(u64::MAX >> (8 * len.min(PACKED_PREFIX_BYTES)));
        let prefix = u64::from_be_bytes(word) & own_bytes;
        *key = prefix | u64::from(len.min(PACKED_PREFIX_BYTES + 1));
    })
}
