//! Numbers the distinct values of a chunk, for as long as they are few enough.

use std::hash::Hash;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

/// The most slots of the cache in front of the hash table. They fit a core's own cache.
const MOST_RECENT_SLOTS: usize = 1 << 12;
/// 2^64 over the golden ratio. The top bits of a product with it spread neighbouring numbers evenly.
const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
const UNSEEN: u32 = u32::MAX;

/// Distinct values in the order in which they came, and a code for each value of the chunk.
pub struct DictionaryBuilder<T> {
    pub distinct: IndexSet<T, RandomState>,
    pub codes: Vec<u32>,
    most_distinct: usize,
}

/// What stands for a value in an array: the bits of a number, or the view of a string. Equal cells have equal values.
pub trait Cell: Copy + Default + Eq {
    fn folded(self) -> u64;
}

impl Cell for u64 {
    fn folded(self) -> u64 {
        self
    }
}

impl Cell for u128 {
    fn folded(self) -> u64 {
        self as u64 ^ (self >> 64) as u64
    }
}

/// The codes of the cells that were seen last. Most values are found here, by one multiplication and one comparison.
pub struct Recent<C> {
    slots: Vec<(C, u32)>,
    shift: u32,
}

impl<C: Cell> Recent<C> {
    /// For an array of `len` cells.
    pub fn new(len: usize) -> Self {
        let slots = len.next_power_of_two().clamp(2, MOST_RECENT_SLOTS);
        Self {
            slots: vec![(C::default(), UNSEEN); slots],
            shift: u64::BITS - slots.ilog2(),
        }
    }
}

impl<T: Hash + Eq> DictionaryBuilder<T> {
    pub fn new(len: usize, most_distinct: usize) -> Self {
        Self {
            distinct: IndexSet::default(),
            codes: Vec::with_capacity(len),
            most_distinct,
        }
    }

    /// Adds a code for each of `cells`, and asks `value_at` for the value at a position among them where it must.
    /// False if there are too many distinct values, and the dictionary is of no more use.
    pub fn extend<C: Cell>(
        &mut self,
        cells: impl ExactSizeIterator<Item = C>,
        recent: &mut Recent<C>,
        value_at: impl Fn(usize) -> T,
    ) -> bool {
        let start = self.codes.len();
        self.codes.resize(start + cells.len(), 0);
        let slots = &mut recent.slots[..];
        let shift = recent.shift;
        for (position, (cell, code)) in cells.zip(&mut self.codes[start..]).enumerate() {
            let slot = (cell.folded().wrapping_mul(GOLDEN_RATIO) >> shift) as usize;
            let (seen_cell, seen_code) = &mut slots[slot];
            if *seen_cell != cell || *seen_code == UNSEEN {
                let (index, _) = self.distinct.insert_full(value_at(position));
                if index >= self.most_distinct {
                    return false;
                }
                *seen_cell = cell;
                *seen_code = index as u32;
            }
            *code = *seen_code;
        }
        true
    }
}
