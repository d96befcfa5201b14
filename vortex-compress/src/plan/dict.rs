//! Dictionaries of numbers, for the whole array or for each block, and the order of any dictionary's codes.

use std::cmp::Reverse;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use vortex_array::{Array, BLOCK, PType};

use super::numbers::{Numbers, rows_where};
use super::planner::{Allowed, Candidate, Goal, PATCH_NANOSECONDS, Planner, log2, width_of};
use crate::encodings::Rle;

/// The time to look up one code: in a dictionary of the whole array, and in one of a block.
const LOOKUP_NANOSECONDS: f64 = 0.2;
const BLOCK_LOOKUP_NANOSECONDS: f64 = 0.6;
/// The time to decode one value of a dictionary.
const VALUE_NANOSECONDS: f64 = 1.0;

/// The greatest share of rows that may be distinct.
const MOST_DISTINCT_SHARE: f64 = 0.6;
/// What a stored code takes beyond its entropy.
const CODE_OVERHEAD_BITS: f64 = 0.3;

/// What the position of a rare code takes, where such codes are patches.
const POSITION_BITS: usize = 12;
/// Codes in the order of use must save this many bits each: when they are packed, and when they are entropy coded.
const MIN_PACKED_SAVING_BITS: f64 = 0.2;
const MIN_ENTROPY_SAVING_BITS: f64 = 0.3;

/// A dictionary for each block is tried from this many rows, where each costs this many bits without.
const MIN_BLOCK_DICTS_ROWS: usize = 4 * BLOCK;
const MIN_BLOCK_DICTS_BITS: f64 = 10.0;
/// One block must promise no more than this share of the cost to beat.
const BLOCK_DICTS_COST_SHARE: f64 = 0.9;

/// What the sample says of a dictionary.
struct DictEstimate {
    distinct: f64,
    code_bits: f64,
}

impl DictEstimate {
    fn of(numbers: &Numbers) -> Self {
        let len = numbers.len() as f64;
        let sample_len = numbers.sample().len() as f64;
        let counts = numbers
            .sample()
            .chunk_by(|key, next| key == next)
            .map(|equal| equal.len() as f64)
            .collect_vec();
        let seen = counts.len() as f64;
        let once = counts.iter().filter(|&&count| count == 1.0).count() as f64;
        let mut twice = counts.iter().filter(|&&count| count == 2.0).count() as f64;
        // In a small sample of nearly all distinct values, a few pairs may be chance. Staying above -1 keeps the
        // divisor below positive.
        if once > 0.9 * sample_len && len > 4.0 * sample_len {
            twice = (twice - 3.0).max(-0.99);
        }
        // Chao's estimate of how many values a sample has missed.
        let missed = once * (once - 1.0) / (2.0 * twice + 2.0);
        let distinct = (seen + missed).min(len);

        let sample_bits: f64 = counts
            .iter()
            .map(|count| count * log2(sample_len / count))
            .sum();
        // The values that were seen once stand for the missed ones too, and so are rarer than they seem.
        let missed_bits = once / sample_len * log2(distinct / seen);
        let code_bits = (sample_bits / sample_len + missed_bits).min(log2(distinct));
        Self {
            distinct,
            code_bits,
        }
    }
}

/// The distinct keys of some numbers. Each has a slot, by which its rows find their code once the order is settled.
pub(super) struct Tally {
    entries: Vec<TallyEntry>,
    /// Each row's slot. Without these, a slot is the key's distance from the least.
    slots: Option<Vec<u32>>,
}

struct TallyEntry {
    key: i64,
    slot: u32,
    uses: u32,
}

impl Tally {
    /// Counts every key. `expected` is a guess at the number of distinct ones.
    pub fn of(numbers: &Numbers, expected: usize) -> Self {
        let span = numbers.max.abs_diff(numbers.min);
        if span < 2 * numbers.len() as u64 {
            Self::by_distance(&numbers.keys, numbers.min, span as usize)
        } else {
            Self::by_hash(&numbers.keys, expected)
        }
    }

    /// Keys that lie this close index an array, and need no hashing.
    fn by_distance(keys: &[i64], min: i64, span: usize) -> Self {
        let mut uses_of = vec![0u32; span + 1];
        for key in keys {
            uses_of[key.wrapping_sub(min) as usize] += 1;
        }
        let entry = |slot: usize| TallyEntry {
            key: min + slot as i64,
            slot: slot as u32,
            uses: uses_of[slot],
        };
        let used = rows_where(&uses_of, |uses| uses > 0);
        Self {
            entries: used.into_iter().map(entry).collect(),
            slots: None,
        }
    }

    fn by_hash(keys: &[i64], expected: usize) -> Self {
        let mut entries = Vec::with_capacity(expected);
        let mut slot_of = HashMap::with_capacity_and_hasher(2 * expected, Default::default());
        let mut slots = vec![0; keys.len()];
        for (&key, row_slot) in keys.iter().zip(&mut slots) {
            *row_slot = *slot_of.entry(key).or_insert_with(|| {
                let slot = entries.len() as u32;
                entries.push(TallyEntry { key, slot, uses: 0 });
                slot
            });
        }
        for &slot in &slots {
            entries[slot as usize].uses += 1;
        }
        Self {
            entries,
            slots: Some(slots),
        }
    }

    /// The code of each of `numbers`, if the dictionary has the entries in `order`.
    fn codes(&self, numbers: &Numbers, order: &[usize]) -> Vec<i64> {
        let slots_in_order = order.iter().map(|&entry| self.entries[entry].slot as usize);
        let Some(slots) = &self.slots else {
            let min = numbers.min;
            let code_of = places(slots_in_order, numbers.max.abs_diff(min) as usize + 1);
            let code = |key: &i64| code_of[key.wrapping_sub(min) as usize].into();
            return numbers.keys.iter().map(code).collect();
        };
        renumbered(slots, &slots_in_order.collect_vec())
    }
}

/// For each number below `count`, its place in `order`.
fn places(order: impl Iterator<Item = usize>, count: usize) -> Vec<u32> {
    let mut places = vec![0; count];
    for (place, number) in order.enumerate() {
        places[number] = place as u32;
    }
    places
}

/// `codes` as they count in `order`, which lists the old codes.
pub(super) fn renumbered(codes: &[u32], order: &[usize]) -> Vec<i64> {
    let new_code = places(order.iter().copied(), order.len());
    let renumber = |&code: &u32| new_code[code as usize].into();
    codes.iter().map(renumber).collect()
}

impl Planner {
    /// The order in which to store a dictionary's values, given as their old codes. It stays `sorted`, so that a range
    /// of values is a range of codes, unless putting the frequent ones first makes the codes smaller.
    pub(super) fn dictionary_order(
        self,
        sorted: &[usize],
        uses_of: impl Fn(usize) -> u32,
    ) -> Vec<usize> {
        let uses = sorted.iter().map(|&code| uses_of(code)).collect_vec();
        let places_by_use = || {
            let mut places = (0..uses.len()).collect_vec();
            places.sort_by_key(|&place| Reverse(uses[place]));
            places
        };
        let by_use = match self.goal {
            Goal::Compact if !are_skewed(&uses) => return sorted.to_vec(),
            Goal::Compact => places_by_use(),
            Goal::Fast => {
                let Some(width) = self.width_for_frequent(&uses) else {
                    return sorted.to_vec();
                };
                // It only matters which codes fit the width, so each side is sorted again.
                let mut places = places_by_use();
                let (frequent, rare) = places.split_at_mut(1 << width);
                frequent.sort_unstable();
                rare.sort_unstable();
                places
            }
        };
        by_use.into_iter().map(|place| sorted[place]).collect()
    }

    /// A width that holds the frequent codes, if it pays to pack in it and make the others patches.
    fn width_for_frequent(self, uses: &[u32]) -> Option<usize> {
        let sum = |uses: &[u32]| uses.iter().copied().map(u64::from).sum::<u64>() as f64;
        let total = sum(uses);
        let mut from_frequent = uses.to_vec();
        from_frequent.sort_unstable_by_key(|&count| Reverse(count));
        let full_width = width_of(uses.len() as u64 - 1);
        let patch_cost = (full_width + POSITION_BITS) as f64 + self.time_cost(PATCH_NANOSECONDS);
        let mut best = None;
        let mut best_cost = total * (full_width as f64 - MIN_PACKED_SAVING_BITS);
        for width in 0..full_width {
            let patches = sum(&from_frequent[1 << width..]);
            let cost = total * width as f64 + patches * patch_cost;
            if cost < best_cost {
                best = Some(width);
                best_cost = cost;
            }
        }
        best
    }

    /// Codes below `count`, in a type that the cheapest encoding for them can hold.
    pub(super) fn codes(self, count: usize, codes: Vec<i64>, allowed: Allowed) -> Candidate {
        let narrowest = PType::holding(count as u64 - 1);
        let ptype = match self.goal {
            Goal::Fast => narrowest,
            // Pco needs two bytes.
            Goal::Compact => narrowest.max_width(2),
        };
        self.plan_with(Numbers::new(ptype, false, codes), allowed)
    }

    /// [`Planner::dict`], if first the sample and then a full count say that it could cost less than `to_beat`.
    pub(super) fn try_dict(self, numbers: &Rc<Numbers>, to_beat: f64) -> Option<Candidate> {
        let len = numbers.len() as f64;
        let time = self.time_cost(LOOKUP_NANOSECONDS * len);
        let estimate = DictEstimate::of(numbers);
        // Sorted values may shrink to half their width.
        let values_bits = estimate.distinct * numbers.width() as f64 / 2.0;
        let cost = (estimate.code_bits + CODE_OVERHEAD_BITS) * len + values_bits + time;
        if estimate.distinct > MOST_DISTINCT_SHARE * len || cost > to_beat {
            return None;
        }

        let tally = Tally::of(numbers, estimate.distinct as usize);
        let distinct = tally.entries.len() as f64;
        let values_bits = distinct * (log2(distinct) + 2.0);
        if values_bits + estimate.code_bits * len + time > to_beat {
            return None;
        }
        Some(self.dict(numbers, tally))
    }

    /// Each distinct number once, and a code for each row.
    pub(super) fn dict(self, numbers: &Numbers, mut tally: Tally) -> Candidate {
        tally.entries.sort_unstable_by_key(|entry| entry.key);
        let entries = &tally.entries;
        let sorted = (0..entries.len()).collect_vec();
        let order = self.dictionary_order(&sorted, |code| entries[code].uses);
        let codes = tally.codes(numbers, &order);
        let values = order.iter().map(|&code| entries[code].key).collect();

        let codes = self.codes(entries.len(), codes, Allowed::LEAF);
        let values = self.plan_leaf(numbers.like(values));
        let time = self.time_cost(LOOKUP_NANOSECONDS * numbers.len() as f64)
            + self.time_cost(VALUE_NANOSECONDS * entries.len() as f64);
        Candidate::over([codes, values], time, |[codes, values]| {
            Array::dict(codes, values)
        })
    }

    /// [`Planner::block_dicts`], if a block from the middle says that they could cost less than `to_beat`.
    pub(super) fn try_block_dicts(self, numbers: &Rc<Numbers>, to_beat: f64) -> Option<Candidate> {
        let len = numbers.len() as f64;
        if numbers.len() < MIN_BLOCK_DICTS_ROWS || to_beat < MIN_BLOCK_DICTS_BITS * len {
            return None;
        }
        let probe = &numbers.keys[numbers.len() / 2..][..BLOCK];
        let distinct = probe.iter().collect::<HashSet<_>>().len();
        let distinct_share = distinct as f64 / BLOCK as f64;
        // The values will compress about as well as all the rows do.
        let value_bits = (numbers.width() as f64).min(to_beat / len + 1.0);
        let row_bits = width_of(distinct as u64) as f64 + distinct_share * value_bits;
        let time = self.time_cost(BLOCK_LOOKUP_NANOSECONDS * len);
        if row_bits * len + time > BLOCK_DICTS_COST_SHARE * to_beat {
            return None;
        }
        Some(self.block_dicts(numbers))
    }

    /// A dictionary for each block, which suits wide values that come back soon and then never again.
    pub(super) fn block_dicts(self, numbers: &Numbers) -> Candidate {
        let len = numbers.len();
        let mut values = Vec::new();
        let mut codes = Vec::new();
        let mut starts = Vec::new();
        let mut code_of = HashMap::default();
        for block in numbers.keys.chunks(BLOCK) {
            let start = values.len();
            starts.push(start);
            code_of.clear();
            codes.extend(block.iter().map(|&key| {
                *code_of.entry(key).or_insert_with(|| {
                    values.push(key);
                    (values.len() - 1 - start) as i64
                })
            }));
        }
        codes.resize(len.next_multiple_of(BLOCK), 0);

        let starts = Numbers::unsigned(values.len(), starts.into_iter());
        let values = Numbers::new(numbers.ptype, false, values);
        let codes = Numbers::new(PType::U16, numbers.nullable, codes);
        let children = [values, codes, starts].map(|child| self.plan_leaf(child));
        let time = self.time_cost(BLOCK_LOOKUP_NANOSECONDS * len as f64);
        Candidate::over(children, time, move |[values, codes, starts]| {
            Rle::of(values, codes, starts, len)
        })
    }
}

/// Whether values are used so unevenly that entropy coding gains from having the frequent ones together.
fn are_skewed(uses: &[u32]) -> bool {
    let counts = uses.iter().copied().map(f64::from);
    let total: f64 = counts.clone().sum();
    let entropy: f64 = counts.map(|count| count * log2(total / count)).sum();
    // Shuffled values take more bits themselves.
    let shuffle_bits = uses.len() * width_of(uses.len() as u64 - 1);
    entropy + shuffle_bits as f64 <= total * (log2(uses.len() as f64) - MIN_ENTROPY_SAVING_BITS)
}
