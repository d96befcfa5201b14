//! Estimating what pco would make of some numbers, without trying it.

use std::rc::Rc;

use num_integer::gcd;
use pco::{DeltaSpec, ModeSpec};
use vortex_array::BLOCK;
use vortex_codec::{Integer, log2};

use super::numbers::{Numbers, with_distances};
use super::planner::{Candidate, Goal, NODE_BITS, Planner, Prospect};
use crate::encodings::{PcoSettings, compress_pco};

/// What a page's description and starting state take.
const PAGE_HEADER_BITS: f64 = 8.0 * 28.0;
/// The time to decode: once to build the tables, then for each value, and for each stored bit.
const TABLE_NANOSECONDS: f64 = 2500.0;
const VALUE_NANOSECONDS: f64 = 3.2;
const BIT_NANOSECONDS: f64 = 0.1;
/// What a value takes beyond the estimate of its entropy.
const VALUE_OVERHEAD_BITS: f64 = 0.05;
/// The end of a run is taken to cost an eighth of the numbers' width, or of this if that is less.
const MOST_RUN_END_WIDTH: usize = 12;
/// A bin of the estimate aims at no more than one in this many of the sample's values.
const WIDEST_BIN_DIVISOR: usize = 16;

/// The bits that a value takes as a choice among bins and a place in its bin, where values are `step` apart.
fn bits_per_value(sorted: &[i64], step: u64) -> f64 {
    let total = sorted.len() as f64;
    let mut bits = 0.0;
    let mut rest = sorted;
    while !rest.is_empty() {
        let (bin, after) = rest.split_at(next_bin_len(rest, sorted.len()));
        let count = bin.len() as f64;
        let steps = bin[bin.len() - 1].abs_diff(bin[0]) / step;
        // A sample misses the ends of its bin, the more so the smaller it is.
        let places = steps as f64 * (1.0 + 2.0 / count) + 1.0;
        bits += count * (log2(total / count) + log2(places));
        rest = after;
    }
    bits / total
}

/// How many values go into the next bin, where `rest` is what is left of `total` sorted values.
fn next_bin_len(rest: &[i64], total: usize) -> usize {
    // Bins are narrower in the tails.
    let from_nearest_end = (total - rest.len()).min(rest.len());
    let wanted = (from_nearest_end / 2)
        .clamp(2, total / WIDEST_BIN_DIVISOR + 2)
        .min(rest.len());
    // Equal values stay together, and a frequent one has a bin to itself.
    let last = rest[wanted - 1];
    let before_last = rest.partition_point(|&value| value < last);
    let through_last = rest.partition_point(|&value| value <= last);
    if before_last > 0 && through_last - before_last >= wanted {
        before_last
    } else {
        through_last
    }
}

/// The greatest number that divides the distances between the integers of the sample.
fn common_step(numbers: &Numbers) -> u64 {
    if numbers.ptype.is_float() {
        return 1;
    }
    let mut step = 0;
    for key in numbers.sample().iter().chain([&numbers.max]) {
        step = gcd(key.abs_diff(numbers.min), step);
        if step == 1 {
            break;
        }
    }
    step.max(1)
}

fn divides_all(step: u64, numbers: &Numbers) -> bool {
    with_distances!(numbers, distances => distances.iter().all(|own| own.widen().is_multiple_of(step)))
}

/// The difference between each row of the sample and the row before it, sorted.
fn sample_differences(numbers: &Numbers) -> Vec<i64> {
    let mut differences: Vec<_> = numbers
        .sample_rows()
        .map(|row| {
            numbers
                .key(row)
                .wrapping_sub(numbers.key(row.saturating_sub(1)))
        })
        .collect();
    differences.sort_unstable();
    differences
}

impl Goal {
    /// The size that a page aims at. A point read decodes a page, and each page costs its header.
    fn pco_page_bits(self) -> f64 {
        match self {
            Self::Fast => 1500.0,
            Self::Compact => 20_000.0,
        }
    }

    fn pco_level(self) -> usize {
        match self {
            Self::Fast => 4,
            Self::Compact => 10,
        }
    }
}

impl Planner {
    /// The charge for decoding `len` values, whatever their size.
    fn pco_time(self, len: usize) -> f64 {
        self.time_cost(TABLE_NANOSECONDS + VALUE_NANOSECONDS * len as f64)
    }

    /// [`Planner::pco`], which costs its time at least.
    pub(super) fn pco_prospect(self, numbers: &Rc<Numbers>) -> Option<Prospect<'_>> {
        // Other readers refuse pco of 8-bit types.
        if numbers.ptype.width() == 1 {
            return None;
        }
        let time = self.pco_time(numbers.len());
        Some(Prospect::new(time, move |_| Some(self.pco(numbers))))
    }

    /// The numbers, which are wider than a byte, or their differences, entropy coded.
    pub(super) fn pco(self, numbers: &Rc<Numbers>) -> Candidate {
        let len = numbers.len();
        let mut step = common_step(numbers);
        // Remainders would need a second stream, and only chunks with one decode fast.
        if self.goal == Goal::Fast && step > 1 && !divides_all(step, numbers) {
            step = 1;
        }
        let plain_bits = bits_per_value(numbers.sorted_sample(), step);
        let difference_bits = bits_per_value(&sample_differences(numbers), step);
        // Where runs are too long for the sample to meet their ends, each still costs something.
        let unseen_runs = numbers.runs.min(len / numbers.sample().len());
        let run_ends = unseen_runs * numbers.width().min(MOST_RUN_END_WIDTH);
        let least_bits = run_ends as f64 / len as f64 / 8.0;
        let value_bits = plain_bits.min(difference_bits).max(least_bits) + VALUE_OVERHEAD_BITS;

        let page_values = ((self.goal.pco_page_bits() / value_bits) as usize)
            .clamp(BLOCK, 8 * BLOCK)
            .next_power_of_two();
        let settings = PcoSettings {
            level: self.goal.pco_level(),
            mode: if step > 1 {
                ModeSpec::TryIntMult(step)
            } else {
                ModeSpec::Classic
            },
            delta: if difference_bits < plain_bits {
                DeltaSpec::TryConsecutive(1)
            } else {
                DeltaSpec::NoOp
            },
            page_values,
        };

        let pages = len.div_ceil(page_values);
        let size = value_bits * len as f64 + PAGE_HEADER_BITS * pages as f64 + 2.0 * NODE_BITS;
        // The wider the numbers, the less a few bits matter beside the time.
        let time = self.pco_time(len) + self.time_cost(BIT_NANOSECONDS * size);
        let numbers = numbers.clone();
        Candidate::new(size + time, move || {
            compress_pco(numbers.dtype(), &numbers.cells()?, &settings)
        })
    }
}
