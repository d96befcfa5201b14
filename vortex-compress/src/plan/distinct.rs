//! Finding the distinct strings among some rows.

use std::hash::BuildHasher;

use arrow_buffer::{Buffer, NullBuffer};
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use vortex_codec::views::{INLINE, value};

use super::numbers::GOLDEN_RATIO;

/// The view that stands for null. No valid view has a length of 0 and other bits set.
const NULL: u128 = u128::MAX << 32;

/// The cache in front of the hash table has a slot for this many rows, within limits that fit a core's own cache.
const ROWS_PER_RECENT_SLOT: usize = 16;
const LEAST_RECENT_SLOTS: usize = 256;
const MOST_RECENT_SLOTS: usize = 8192;

/// The distinct strings among some rows, numbered in the order in which they come. Null counts as one.
pub(super) struct DistinctStrings {
    /// For each string, the first row that has it.
    pub first_rows: Vec<usize>,
    /// For each string, the number of rows that have it.
    pub uses: Vec<u32>,
    /// For each row, the number of its string.
    pub codes: Vec<u32>,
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
fn recent_slot(view: u128, slot_bits: u32) -> usize {
    let folded = view as u64 ^ (view >> 64) as u64;
    (folded.wrapping_mul(GOLDEN_RATIO) >> (64 - slot_bits)) as usize
}

/// The code of the string that `view` stands for, which is `new_code` if the table did not have it.
#[inline(always)]
fn find_or_add(
    table: &mut HashTable<Seen>,
    hasher: &RandomState,
    view: u128,
    buffers: &[Buffer],
    new_code: u32,
) -> u32 {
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
    if let Some(seen) = known {
        return seen.code;
    }
    let new = Seen {
        view,
        hash,
        code: new_code,
    };
    table.insert_unique(widened(hash), new, |seen| widened(seen.hash));
    new_code
}

impl DistinctStrings {
    pub fn among(
        views: &[u128],
        buffers: &[Buffer],
        nulls: Option<&NullBuffer>,
        rows: impl Iterator<Item = usize>,
    ) -> Self {
        let hasher = RandomState::default();
        let mut table = HashTable::<Seen>::with_capacity(LEAST_RECENT_SLOTS);
        let mut first_rows = Vec::new();
        let mut codes = Vec::with_capacity(rows.size_hint().0);
        // Most rows of a column with few values are found here, by one multiplication and one comparison.
        let unused = Seen {
            view: u128::MAX,
            hash: 0,
            code: 0,
        };
        let slots = codes.capacity() / ROWS_PER_RECENT_SLOT;
        let slot_bits = slots.clamp(LEAST_RECENT_SLOTS, MOST_RECENT_SLOTS).ilog2();
        let mut recent = vec![unused; 1 << slot_bits];

        codes.extend(rows.map(|row| {
            let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
            let view = if is_null { NULL } else { views[row] };
            let recent = &mut recent[recent_slot(view, slot_bits)];
            if recent.view != view {
                let new_code = first_rows.len() as u32;
                recent.view = view;
                recent.code = find_or_add(&mut table, &hasher, view, buffers, new_code);
                if recent.code == new_code {
                    first_rows.push(row);
                }
            }
            recent.code
        }));

        let mut uses = vec![0; first_rows.len()];
        for &code in &codes {
            uses[code as usize] += 1;
        }
        Self {
            first_rows,
            uses,
            codes,
        }
    }

    /// The number of distinct strings.
    pub fn len(&self) -> usize {
        self.first_rows.len()
    }
}
