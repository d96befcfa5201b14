//! Numbers that are mostly one value, or that come in runs.

use std::rc::Rc;

use vortex_array::Array;

use super::numbers::{Numbers, rows_before_change, rows_where};
use super::planner::{Allowed, Candidate, PATCH_NANOSECONDS, Planner};

/// The least that a patch or a run is taken to need, before its children are planned.
const LEAST_ENTRY_BITS: f64 = 3.0;
/// The greatest share of rows that may differ from the usual value.
const MOST_PATCHED_SHARE: f64 = 0.4;
/// The time to expand one run.
const RUN_NANOSECONDS: f64 = 1.5;

/// If most of the sample is one key, that is its median.
fn usual_key(numbers: &Numbers) -> i64 {
    let sample = numbers.sample();
    sample[sample.len() / 2]
}

impl Planner {
    /// [`Planner::sparse`], if the sample says that it could cost less than `to_beat`.
    pub(super) fn try_sparse(
        self,
        numbers: &Rc<Numbers>,
        allowed: Allowed,
        to_beat: f64,
    ) -> Option<Candidate> {
        let sample = numbers.sample();
        let usual = usual_key(numbers);
        let others = sample.iter().filter(|&&key| key != usual).count();
        let share = others as f64 / sample.len() as f64;
        let patch_cost = LEAST_ENTRY_BITS + self.time_cost(PATCH_NANOSECONDS);
        if share > MOST_PATCHED_SHARE || share * numbers.len() as f64 * patch_cost > to_beat {
            return None;
        }
        self.sparse(numbers, allowed)
    }

    /// The usual value as a constant, and the others as patches. The format needs at least one of those.
    pub(super) fn sparse(self, numbers: &Numbers, allowed: Allowed) -> Option<Candidate> {
        let keys = &numbers.keys;
        let usual = usual_key(numbers);
        let rows = rows_where(keys, move |key| key != usual);
        if rows.is_empty() {
            return None;
        }
        let values = self.plan_with(numbers.at(rows.iter().copied()), allowed.without_repeats());
        let positions = Numbers::unsigned(keys.len(), rows.into_iter());
        Some(self.patched(numbers.constant(usual, keys.len()), positions, values))
    }

    fn runs_time(self, numbers: &Numbers) -> f64 {
        self.time_cost(RUN_NANOSECONDS * numbers.runs as f64)
    }

    /// [`Planner::runs`], if they average a row and a half, and could cost less than `to_beat`.
    pub(super) fn try_runs(
        self,
        numbers: &Rc<Numbers>,
        allowed: Allowed,
        to_beat: f64,
    ) -> Option<Candidate> {
        let least_cost = self.runs_time(numbers) + LEAST_ENTRY_BITS * numbers.runs as f64;
        if numbers.runs * 3 > numbers.len() * 2 || least_cost > to_beat {
            return None;
        }
        Some(self.runs(numbers, allowed))
    }

    /// The end and the value of each run.
    pub(super) fn runs(self, numbers: &Numbers, allowed: Allowed) -> Candidate {
        let keys = &numbers.keys;
        let len = keys.len();
        let mut last_rows = rows_before_change(keys);
        last_rows.push(len - 1);
        let values = numbers.at(last_rows.iter().copied());
        let values = self.plan_with(values, allowed.without_repeats());
        let ends = self.plan_leaf(Numbers::unsigned(len, last_rows.iter().map(|row| row + 1)));
        let time = self.runs_time(numbers);
        Candidate::over([ends, values], time, move |[ends, values]| {
            Array::run_end(ends, values, len)
        })
    }
}
