//! Dictionaries of numbers, and the order of any dictionary's codes.

use std::cmp::Reverse;

use itertools::Itertools;
use vortex_array::{Array, PType, with_word};
use vortex_codec::{Integer, log2, mapped};

use super::numbers::{Numbers, with_distances};
use super::planner::{Allowed, Candidate, Goal, PATCH_NANOSECONDS, Planner, Prospect, width_of};
use super::tally::Tally;

/// The time to look up one code.
const LOOKUP_NANOSECONDS: f64 = 0.2;
/// The time to decode one value of a dictionary.
const VALUE_NANOSECONDS: f64 = 1.0;

/// The greatest share of rows that may be distinct.
const MOST_DISTINCT_SHARE: f64 = 0.6;
/// What a stored code takes beyond its entropy.
const CODE_OVERHEAD_BITS: f64 = 0.3;

/// A sample may make packed codes seem this much wider than they are.
const ESTIMATE_ERROR_BITS: f64 = 0.6;

/// What the position of a rare code takes, where such codes are patches.
const POSITION_BITS: usize = 12;
/// Codes in the order of use must save this many bits each: when they are packed, and when they are entropy coded.
const MIN_PACKED_SAVING_BITS: f64 = 0.2;
const MIN_ENTROPY_SAVING_BITS: f64 = 0.3;

/// What the sample says of a dictionary.
struct DictEstimate {
    distinct: f64,
    /// The entropy of a code.
    code_bits: f64,
    /// For each value that the sample has more than once, the share of the rows that have it, from the greatest down.
    frequent: Vec<f64>,
}

impl DictEstimate {
    fn of(numbers: &Numbers) -> Self {
        let len = numbers.len() as f64;
        let sample_len = numbers.sample().len() as f64;
        let counts = numbers
            .sorted_sample()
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
        let repeated = counts.iter().filter(|&&count| count > 1.0);
        let mut frequent = repeated.map(|count| count / sample_len).collect_vec();
        frequent.sort_unstable_by(|left, right| right.total_cmp(left));
        Self {
            distinct,
            code_bits,
            frequent,
        }
    }

    /// The share of the rows that the `kept` most frequent values have, if all the rare ones are equally likely.
    fn share_of(&self, kept: usize) -> f64 {
        let frequent_share: f64 = self.frequent.iter().take(kept).sum();
        if kept <= self.frequent.len() {
            return frequent_share;
        }
        let frequent = self.frequent.len() as f64;
        let rare_kept = (kept as f64 - frequent) / (self.distinct - frequent);
        frequent_share + (1.0 - frequent_share) * rare_kept
    }

    /// What a code costs when the frequent ones are packed, and the others are patches.
    fn packed_code_cost(&self, least_patch_cost: f64) -> f64 {
        let full_width = width_of(self.distinct as u64 - 1);
        let patch_cost = least_patch_cost + full_width as f64;
        let mut best = full_width as f64;
        for width in 0..full_width {
            best = best.min(width as f64 + (1.0 - self.share_of(1 << width)) * patch_cost);
        }
        best
    }
}

/// Ranks a dictionary's values: from the most used down, and those that are used equally by their places.
fn rank_of(uses: u32, place: usize) -> u64 {
    u64::from(!uses) << 32 | place as u64
}

fn uses_at(rank: u64) -> u32 {
    !(rank >> 32) as u32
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
        match self.goal {
            Goal::Compact if are_skewed(&uses) => {
                let mut order = sorted.to_vec();
                order.sort_by_key(|&code| Reverse(uses_of(code)));
                order
            }
            Goal::Compact => sorted.to_vec(),
            Goal::Fast => {
                let Some(first_rare) = self.first_rare_rank(&uses) else {
                    return sorted.to_vec();
                };
                // It only matters which codes fit the width, so each side stays sorted.
                let mut frequent = Vec::with_capacity(sorted.len());
                let mut rare = Vec::new();
                for (place, &code) in sorted.iter().enumerate() {
                    if rank_of(uses[place], place) < first_rare {
                        frequent.push(code);
                    } else {
                        rare.push(code);
                    }
                }
                frequent.append(&mut rare);
                frequent
            }
        }
    }

    /// The rank of the first value to leave out, if it pays to pack only the frequent codes and make the others patches.
    fn first_rare_rank(self, uses: &[u32]) -> Option<u64> {
        let sum = |ranks: &[u64]| -> u64 { ranks.iter().map(|&own| u64::from(uses_at(own))).sum() };
        let ranks = uses.iter().enumerate();
        let mut ranks = ranks.map(|(place, &own)| rank_of(own, place)).collect_vec();
        let total = sum(&ranks) as f64;
        let full_width = width_of(uses.len() as u64 - 1);
        let patch_cost = (full_width + POSITION_BITS) as f64 + self.time_cost(PATCH_NANOSECONDS);

        // Each step down in width turns the rarer half of the remaining codes into patches.
        let mut best = None;
        let mut best_cost = total * (full_width as f64 - MIN_PACKED_SAVING_BITS);
        let mut patches = 0;
        for width in (0..full_width).rev() {
            let (_, &mut first_rare, _) = ranks.select_nth_unstable(1 << width);
            patches += sum(&ranks[1 << width..]);
            ranks.truncate(1 << width);
            let cost = total * width as f64 + patches as f64 * patch_cost;
            if cost < best_cost {
                best = Some(first_rare);
                best_cost = cost;
            }
        }
        best
    }

    /// Codes below `count`, in a type that the cheapest encoding for them can hold.
    pub(super) fn codes<C: Integer>(
        self,
        count: usize,
        codes: &[C],
        allowed: Allowed,
    ) -> Candidate {
        let narrowest = PType::holding(count as u64 - 1);
        let ptype = match self.goal {
            Goal::Fast => narrowest,
            // Pco needs two bytes.
            Goal::Compact => narrowest.max_width(2),
        };
        self.plan_with(Numbers::of(ptype, codes), allowed)
    }

    /// The codes of rows that have `old_codes`, as they count in `order`, which lists the old codes that are used.
    pub(super) fn renumbered_codes<C: Integer>(
        self,
        old_codes: &[C],
        order: &[usize],
        allowed: Allowed,
    ) -> Candidate {
        let greatest_old = order.iter().copied().max().unwrap_or(0);
        with_word!(PType::holding(order.len() as u64 - 1).width(), New => {
            let mut new_code: Vec<New> = vec![0; greatest_old + 1];
            for (place, &old) in order.iter().enumerate() {
                new_code[old] = place as New;
            }
            let new_code = &new_code[..];
            let codes = mapped(old_codes, move |old| new_code[old.widen() as usize]);
            self.codes(order.len(), &codes, allowed)
        })
    }

    /// [`Planner::dict`], if first the sample and then a full count say that it could win.
    pub(super) fn dict_prospect(self, numbers: &Numbers) -> Option<Prospect<'_>> {
        let len = numbers.len() as f64;
        let mut estimate = DictEstimate::of(numbers);
        if estimate.distinct > MOST_DISTINCT_SHARE * len {
            return None;
        }
        if self.goal == Goal::Fast {
            // Entropy coding takes too long to pay for codes, so they are packed.
            let packed = estimate.packed_code_cost(self.least_patch_cost());
            estimate.code_bits = estimate.code_bits.max(packed - ESTIMATE_ERROR_BITS);
        }
        let codes_cost = estimate.code_bits * len + self.time_cost(LOOKUP_NANOSECONDS * len);
        // Sorted values may shrink to half their width.
        let values_bits = estimate.distinct * numbers.width() as f64 / 2.0;
        let least_cost = codes_cost + CODE_OVERHEAD_BITS * len + values_bits;
        Some(Prospect::new(least_cost, move |to_beat| {
            // A value takes about as many bits as a code, since it lies among as many others.
            let value_cost = log2(estimate.distinct) + 2.0 + self.time_cost(VALUE_NANOSECONDS);
            let most = ((to_beat - codes_cost) / value_cost).min(len) as usize;
            let tally = Tally::of(numbers, most)?;
            (tally.len() <= most).then(|| self.dict(numbers, &tally))
        }))
    }

    /// Each distinct number once, and a code for each row.
    pub(super) fn dict(self, numbers: &Numbers, tally: &Tally) -> Candidate {
        let sorted = (0..tally.len()).collect_vec();
        let order = self.dictionary_order(&sorted, |entry| tally.uses[entry]);
        let slots = mapped(&order, |entry| tally.slots[entry] as usize);
        let codes = match &tally.row_slots {
            Some(row_slots) => self.renumbered_codes(row_slots, &slots, Allowed::LEAF),
            None => with_distances!(numbers, distances => {
                self.renumbered_codes(distances, &slots, Allowed::LEAF)
            }),
        };
        let values = self.plan_leaf(numbers.like(&mapped(&order, |entry| tally.values[entry])));
        let time = self.time_cost(LOOKUP_NANOSECONDS * numbers.len() as f64)
            + self.time_cost(VALUE_NANOSECONDS * tally.len() as f64);
        Candidate::over([codes, values], time, |[codes, values]| {
            Array::dict(codes, values)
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
