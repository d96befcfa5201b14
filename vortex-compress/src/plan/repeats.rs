//! Numbers that are mostly one value, or that come in runs.

use vortex_array::Array;
use vortex_codec::{Word, mapped};

use super::numbers::{Numbers, with_distances};
use super::passes::{rows_before_change, rows_where};
use super::planner::{Allowed, Candidate, Planner, Prospect};

/// The greatest share of rows that may differ from the usual value.
const MOST_PATCHED_SHARE: f64 = 0.4;
/// The value of a run is taken to need this many bits. Where much fewer would do, a dictionary is about as cheap.
const LEAST_VALUE_BITS: usize = 6;
/// The time to expand one run.
const RUN_NANOSECONDS: f64 = 1.5;

/// If most of the sample is one key, that is its median.
fn usual_key(numbers: &Numbers) -> i64 {
    let sample = numbers.sorted_sample();
    sample[sample.len() / 2]
}

fn rows_other_than<W: Word>(distances: &[W], usual: u64) -> Vec<u32> {
    let usual = W::truncate(usual);
    rows_where(distances, move |distance| distance != usual)
}

impl Planner {
    /// [`Planner::sparse`], if most of the sample is one value.
    pub(super) fn sparse_prospect(
        self,
        numbers: &Numbers,
        allowed: Allowed,
    ) -> Option<Prospect<'_>> {
        let sample = numbers.sample();
        let usual = usual_key(numbers);
        let others = sample.iter().filter(|&&key| key != usual).count();
        let share = others as f64 / sample.len() as f64;
        if share > MOST_PATCHED_SHARE {
            return None;
        }
        let least_cost = share * numbers.len() as f64 * self.least_patch_cost();
        Some(Prospect::new(least_cost, move |_| {
            self.sparse(numbers, allowed)
        }))
    }

    /// The usual value as a constant, and the others as patches. The format needs at least one of those.
    pub(super) fn sparse(self, numbers: &Numbers, allowed: Allowed) -> Option<Candidate> {
        let len = numbers.len();
        let usual = usual_key(numbers);
        let distance = usual.abs_diff(numbers.min);
        let rows = with_distances!(numbers, distances => rows_other_than(distances, distance));
        if rows.is_empty() {
            return None;
        }
        let values = self.plan_with(numbers.at(&rows), allowed.without_repeats());
        let positions = Numbers::unsigned(len, &rows);
        Some(self.patched(numbers.constant(usual, len), positions, values))
    }

    fn runs_time(self, numbers: &Numbers) -> f64 {
        self.time_cost(RUN_NANOSECONDS * numbers.runs as f64)
    }

    /// [`Planner::runs`], if they average a row and a half.
    pub(super) fn runs_prospect(self, numbers: &Numbers, allowed: Allowed) -> Option<Prospect<'_>> {
        if numbers.runs * 3 > numbers.len() * 2 {
            return None;
        }
        let mut run_bits = numbers.width().min(LEAST_VALUE_BITS) as f64;
        // The ends of runs that all have one length are a sequence, which costs nothing.
        if !numbers.len().is_multiple_of(numbers.runs) {
            run_bits += self.least_position_bits();
        }
        let least_cost = run_bits * numbers.runs as f64 + self.runs_time(numbers);
        Some(Prospect::new(least_cost, move |_| {
            Some(self.runs(numbers, allowed))
        }))
    }

    /// The end and the value of each run.
    pub(super) fn runs(self, numbers: &Numbers, allowed: Allowed) -> Candidate {
        let len = numbers.len();
        let mut last_rows = with_distances!(numbers, distances => rows_before_change(distances));
        last_rows.push(len as u32 - 1);
        let values = self.plan_with(numbers.at(&last_rows), allowed.without_repeats());
        let ends = self.plan_leaf(Numbers::unsigned(len, &mapped(&last_rows, |row| row + 1)));
        let time = self.runs_time(numbers);
        Candidate::over([ends, values], time, move |[ends, values]| {
            Array::run_end(ends, values, len)
        })
    }
}
