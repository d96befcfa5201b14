//! Finding the distinct strings among some rows.

use std::hash::BuildHasher;

use arrow_buffer::{Buffer, NullBuffer};
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use vortex_codec::views::{INLINE, value};

use super::numbers::GOLDEN_RATIO;

/// The view that stands for null. No valid view has a length of 0 and other bits set.
const NULL: u128 = u128::MAX << 32;

/// The slots of the cache in front of the hash table, and the first size of that table.
const RECENT_SLOTS: usize = 256;

/// The distinct strings among some rows, numbered in the order in which they come. Null counts as one.
pub(super) struct DistinctStrings {
    /// For each string, the first row that has it.
    pub first_rows: Vec<usize>,
    /// For each string, the number of rows that have it.
    pub uses: Vec<u32>,
    /// For each row, the number of its string.
    pub codes: Vec<i64>,
}

/// A string that has been seen.
#[derive(Clone, Copy)]
struct Seen {
    view: u128,
    hash: u32,
    code: u32,
}

/// The table looks at both ends of a 64-bit hash, and only 32 bits are kept.
#[inline(always)]
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[inline(always)]
fn recent_slot(view: u128) -> usize {
    let folded = view as u64 ^ (view >> 64) as u64;
    (folded.wrapping_mul(GOLDEN_RATIO) >> (64 - RECENT_SLOTS.ilog2())) as usize
}

impl DistinctStrings {
    pub fn among(
        views: &[u128],
        buffers: &[Buffer],
        nulls: Option<&NullBuffer>,
        rows: impl Iterator<Item = usize>,
    ) -> Self {
        let hasher = RandomState::default();
        let mut table = HashTable::<Seen>::with_capacity(RECENT_SLOTS);
        let mut distinct = Self {
            first_rows: Vec::new(),
            uses: Vec::new(),
            codes: Vec::with_capacity(rows.size_hint().0),
        };
        // Most rows of a column with few values are found here, by one multiplication and one comparison.
        let unused = Seen {
            view: u128::MAX,
            hash: 0,
            code: 0,
        };
        let mut recent = [unused; RECENT_SLOTS];

        for row in rows {
            let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
            let view = if is_null { NULL } else { views[row] };
            let recent = &mut recent[recent_slot(view)];
            if recent.view == view {
                distinct.count(recent.code);
                continue;
            }

            // A short string is all in its view. Equal long ones may have different views.
            let hash;
            let known = if view as u32 as usize <= INLINE {
                hash = hasher.hash_one(view) as u32;
                table.find(widened(hash), |seen| seen.view == view)
            } else {
                let bytes = value(&view, buffers);
                hash = hasher.hash_one(bytes) as u32;
                table.find(widened(hash), |seen| {
                    seen.hash == hash && seen.view != NULL && value(&seen.view, buffers) == bytes
                })
            };
            let code = match known {
                Some(seen) => seen.code,
                None => {
                    let code = distinct.first_rows.len() as u32;
                    let new = Seen { view, hash, code };
                    table.insert_unique(widened(hash), new, |seen| widened(seen.hash));
                    distinct.first_rows.push(row);
                    distinct.uses.push(0);
                    code
                }
            };
            recent.view = view;
            recent.code = code;
            distinct.count(code);
        }
        distinct
    }

    /// The number of distinct strings.
    pub fn len(&self) -> usize {
        self.first_rows.len()
    }

    #[inline(always)]
    fn count(&mut self, code: u32) {
        self.uses[code as usize] += 1;
        self.codes.push(code.into());
    }
}
