//! ALP, for floats that were decimals: the search for its exponents, and its exceptions as patches.

use std::rc::Rc;

use bytemuck::cast_slice;
use itertools::Itertools;
use vortex_array::PType;
use vortex_codec::Integer;
use vortex_codec::alp::{AlpFloat, Exponents};

use super::numbers::{Numbers, bits_of};
use super::planner::{Candidate, Planner, width_of};
use crate::encodings::Alp;

/// What an exception's position and its decoding cost.
const POSITION_BITS: usize = 16;
/// Every pair of exponents is tried on up to this many distinct values,
const FIRST_ROUND_VALUES: usize = 24;
/// and this many of the pairs on the whole sample.
const FINALISTS: usize = 8;
/// The search prices the digits as packed bits. Their own cascade may save this much more for each value.
const CASCADE_SAVING_BITS: f64 = 16.0;
/// The time to turn digits into a float.
const VALUE_NANOSECONDS: f64 = 0.2;

fn float_of<F: AlpFloat>(ptype: PType, key: i64) -> F {
    bytemuck::cast(F::Int::truncate(bits_of(ptype, key) as u64))
}

/// The bits that these values would take as packed digits and exceptions.
fn packed_bits<F: AlpFloat>(exponents: Exponents, values: &[F]) -> usize {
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
    values.len() * width_of(max.abs_diff(min)) + exceptions * (F::Int::BITS + POSITION_BITS)
}

/// The exponents that suit the sample best, and the bits that it takes with them. Higher exponents win a tie.
pub(super) fn best_exponents<F: AlpFloat>(numbers: &Numbers) -> (Exponents, usize) {
    let float = |&key: &i64| float_of::<F>(numbers.ptype, key);
    let sample = numbers.sample().iter().map(float).collect_vec();
    let distinct = numbers.sample().iter().copied().dedup().collect_vec();
    let stride = distinct.len().div_ceil(FIRST_ROUND_VALUES);
    let few = distinct.iter().step_by(stride).map(float).collect_vec();

    let mut first_round = Vec::with_capacity(F::UP.len() * (F::UP.len() + 1) / 2);
    for up in (0..F::UP.len()).rev() {
        for down in (0..=up).rev() {
            let exponents = Exponents { up, down };
            first_round.push((exponents, packed_bits(exponents, &few)));
        }
    }
    first_round.sort_by_key(|&(_, bits)| bits);

    let mut best = first_round[0].0;
    let mut best_bits = usize::MAX;
    for &(exponents, _) in &first_round[..FINALISTS] {
        let bits = packed_bits(exponents, &sample);
        if bits < best_bits {
            best = exponents;
            best_bits = bits;
        }
    }
    (best, best_bits)
}

/// Gives each exception the digits of a neighbour, which widens no range. Some row must be no exception.
fn fill_exceptions(digits: &mut [i64], exceptions: &[u32]) {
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
    /// The cheapest of `plain`, ALP-RD and ALP.
    pub(super) fn floats<F: AlpFloat>(self, numbers: &Rc<Numbers>, plain: Candidate) -> Candidate {
        let best = plain.or_cheaper(self.alp_rd(numbers));
        // ALP is priced by encoding every value, so the sample must promise something first.
        let (exponents, sample_bits) = best_exponents::<F>(numbers);
        let value_bits = sample_bits as f64 / numbers.sample().len() as f64;
        if value_bits > best.cost / numbers.len() as f64 + CASCADE_SAVING_BITS {
            return best;
        }
        best.or_cheaper(self.alp::<F>(numbers, exponents, numbers.len() / 2))
    }

    /// The floats as digits, unless more than `most_exceptions` have none. That limit is below their number.
    pub(super) fn alp<F: AlpFloat>(
        self,
        numbers: &Numbers,
        exponents: Exponents,
        most_exceptions: usize,
    ) -> Option<Candidate> {
        let len = numbers.len();
        let cells = numbers.cells().ok()?;
        let mut digits = vec![F::Int::truncate(0); len];
        let exceptions = exponents.encode::<F>(cast_slice(&cells), &mut digits);
        if exceptions.len() > most_exceptions {
            return None;
        }
        let mut keys = digits.iter().map(|own| own.widen() as i64).collect_vec();
        fill_exceptions(&mut keys, &exceptions);

        // Patches over a nullable ALP cannot be stored, so where there are any, their values are the nullable part.
        let nullable = numbers.nullable && exceptions.is_empty();
        let digits = Numbers::new(PType::integer(size_of::<F>(), true), nullable, keys);
        let time = self.time_cost(VALUE_NANOSECONDS * len as f64);
        let alp = Candidate::over([self.plan_leaf(digits)], time, move |[digits]| {
            Alp::of(digits, exponents)
        });
        if exceptions.is_empty() {
            return Some(alp);
        }
        let rows = exceptions.iter().map(|&row| row as usize);
        let values = self.plan_leaf(numbers.at(rows.clone()));
        Some(self.patched(alp, Numbers::unsigned(len, rows), values))
    }
}
