//! ALP, for floats that were decimals: the search for its exponents, and its exceptions as patches.

use std::cmp::Reverse;

use bytemuck::cast_slice;
use itertools::Itertools;
use vortex_array::PType;
use vortex_codec::alp::{AlpFloat, Exponents};
use vortex_codec::{Integer, min_max};

use super::numbers::{Numbers, flip_if_negative};
use super::planner::{Candidate, Planner, Prospect, width_of};
use crate::encodings::Alp;

/// What an exception's position and its decoding cost.
const POSITION_BITS: usize = 16;
/// Exponents are first tried on up to this many distinct values,
const FIRST_ROUND_VALUES: usize = 16;
/// and then this many of the pairs on the whole sample.
const FINALISTS: usize = 6;
/// Most pairs that keep enough decimal places suit most values. So if the first this many fail, the places are too few.
const MOST_FAILURES: usize = 3;
/// One row in this many of the sample is compared with its neighbour.
const SAMPLE_ROWS_PER_PAIR: usize = 4;
/// The time to turn digits into a float.
const VALUE_NANOSECONDS: f64 = 0.2;

fn float_of<F: AlpFloat>(numbers: &Numbers, key: i64) -> F {
    bytemuck::cast(numbers.cell::<F::Int>(key))
}

/// What a pair of exponents makes of some values.
#[derive(Clone, Copy)]
struct Trial {
    exponents: Exponents,
    exceptions: usize,
    /// What the values take as packed digits and exceptions.
    bits: usize,
}

impl Trial {
    fn new<F: AlpFloat>(exponents: Exponents, len: usize, exceptions: usize, span: u64) -> Self {
        Self {
            exponents,
            exceptions,
            bits: len * width_of(span) + exceptions * (F::Int::BITS + POSITION_BITS),
        }
    }

    fn on_few<F: AlpFloat>(exponents: Exponents, values: &[F]) -> Self {
        let mut exceptions = 0;
        let mut min = i64::MAX;
        let mut max = i64::MIN;
        for &value in values {
            match exponents.encode_one(value) {
                Some(digits) => {
                    min = min.min(digits.widen() as i64);
                    max = max.max(digits.widen() as i64);
                }
                None => exceptions += 1,
            }
        }
        Self::new::<F>(exponents, values.len(), exceptions, max.abs_diff(min))
    }

    /// The same by the kernel, which is slower to start.
    fn on_many<F: AlpFloat>(exponents: Exponents, values: &[F]) -> Self {
        let mut digits = vec![F::Int::truncate(0); values.len()];
        let exceptions = exponents.encode(values, &mut digits);
        if exceptions.len() < values.len() {
            fill_exceptions(&mut digits, &exceptions);
        }
        let (min, max) = min_max(&digits);
        let span = (max.widen() as i64).abs_diff(min.widen() as i64);
        Self::new::<F>(exponents, values.len(), exceptions.len(), span)
    }
}

/// Tries the pairs that keep ever more decimal places, until one suits all the values. The best come first, and among
/// equals those with higher exponents.
fn first_round<F: AlpFloat>(values: &[F]) -> Vec<Trial> {
    let mut trials = Vec::new();
    for places in 0..F::UP.len() {
        let earlier_trials = trials.len();
        let mut suits_all = false;
        for down in 0..F::UP.len() - places {
            let up = places + down;
            let trial = Trial::on_few(Exponents { up, down }, values);
            if 2 * trial.exceptions <= values.len() {
                suits_all |= trial.exceptions == 0;
                trials.push(trial);
            } else if down + 1 == MOST_FAILURES && trials.len() == earlier_trials {
                break;
            }
        }
        if suits_all {
            break;
        }
    }
    trials.sort_unstable_by_key(|trial| {
        let Exponents { up, down } = trial.exponents;
        (trial.bits, Reverse(up), Reverse(down))
    });
    trials
}

/// The exponents that suit the sample best, unless no pair saves anything on a few of its values.
pub(super) fn best_exponents<F: AlpFloat>(numbers: &Numbers) -> Option<Exponents> {
    let float = |&key: &i64| float_of::<F>(numbers, key);
    let distinct = numbers
        .sorted_sample()
        .iter()
        .copied()
        .dedup()
        .collect_vec();
    let stride = distinct.len().div_ceil(FIRST_ROUND_VALUES);
    // Starting half a stride in leaves out the extremes, which may be outliers.
    let few = distinct[stride / 2..].iter().step_by(stride);
    let few = few.map(float).collect_vec();
    let trials = first_round(&few);
    if trials.first()?.bits >= few.len() * F::Int::BITS {
        return None;
    }

    let sample = numbers.sample().iter().map(float).collect_vec();
    let mut best: Option<Trial> = None;
    for finalist in trials.iter().take(FINALISTS) {
        let trial = Trial::on_many(finalist.exponents, &sample);
        if best.is_none_or(|best| trial.bits < best.bits) {
            best = Some(trial);
        }
        if trial.exceptions == 0 {
            break;
        }
    }
    best.map(|best| best.exponents)
}

/// About the least bits that a value takes with these exponents. Neighbours that lie close make digits cheap, whichever
/// encoding gains by it, and an exception is a patch on top of its row.
fn least_value_bits<F: AlpFloat>(numbers: &Numbers, exponents: Exponents) -> f64 {
    let digits_at = |row| exponents.encode_one(float_of::<F>(numbers, numbers.key(row)));
    let mut exceptions = 0;
    let mut pairs = 0;
    let mut step_bits = 0;
    let mut rows = 0;
    for row in numbers.sample_rows().step_by(SAMPLE_ROWS_PER_PAIR) {
        rows += 1;
        match (digits_at(row), digits_at(row.saturating_sub(1))) {
            (Some(own), Some(before)) => {
                pairs += 1;
                step_bits += width_of((own.widen() as i64).abs_diff(before.widen() as i64));
            }
            (None, _) => exceptions += 1,
            _ => {}
        }
    }
    // An exception may shrink to half its bits.
    let exception_bits = exceptions * (F::Int::BITS / 2 + POSITION_BITS);
    step_bits as f64 / pairs.max(1) as f64 + exception_bits as f64 / f64::from(rows)
}

/// Gives each exception the digits of a neighbour, which widens no range. Some row must be no exception.
fn fill_exceptions<T: Copy>(digits: &mut [T], exceptions: &[u32]) {
    let mut first_regular = 0;
    while exceptions.get(first_regular) == Some(&(first_regular as u32)) {
        first_regular += 1;
    }
    for &row in exceptions {
        let row = row as usize;
        let neighbour = if row == 0 { first_regular } else { row - 1 };
        digits[row] = digits[neighbour];
    }
}

impl Planner {
    /// [`Planner::alp`] with the best exponents, which is priced by encoding every value.
    pub(super) fn alp_prospect<F: AlpFloat>(self, numbers: &Numbers) -> Option<Prospect<'_>> {
        let exponents = best_exponents::<F>(numbers)?;
        let value_cost =
            least_value_bits::<F>(numbers, exponents) + self.time_cost(VALUE_NANOSECONDS);
        Some(Prospect::new(
            value_cost * numbers.len() as f64,
            move |_| self.alp::<F>(numbers, exponents, numbers.len() / 2),
        ))
    }

    /// The floats as digits, unless more than `most_exceptions` have none. That limit is below their number.
    pub(super) fn alp<F: AlpFloat>(
        self,
        numbers: &Numbers,
        exponents: Exponents,
        most_exceptions: usize,
    ) -> Option<Candidate> {
        let len = numbers.len();
        let cells = numbers.map_keys(|key| flip_if_negative(F::Int::truncate(key as u64)));
        let mut digits = vec![F::Int::truncate(0); len];
        let exceptions = exponents.encode::<F>(cast_slice(&cells), &mut digits);
        if exceptions.len() > most_exceptions {
            return None;
        }
        fill_exceptions(&mut digits, &exceptions);

        // Patches over a nullable ALP cannot be stored, so where there are any, their values are the nullable part.
        let nullable = numbers.nullable && exceptions.is_empty();
        let digits = Numbers::new(PType::integer(size_of::<F>(), true), nullable, &digits);
        let time = self.time_cost(VALUE_NANOSECONDS * len as f64);
        let alp = Candidate::over([self.plan_leaf(digits)], time, move |[digits]| {
            Alp::of(digits, exponents)
        });
        if exceptions.is_empty() {
            return Some(alp);
        }
        let values = self.plan_leaf(numbers.at(&exceptions));
        Some(self.patched(alp, Numbers::unsigned(len, &exceptions), values))
    }
}
