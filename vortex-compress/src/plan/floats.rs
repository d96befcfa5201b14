//! ALP for floats that were decimals, and ALP-RD for the others.

use std::rc::Rc;

use bytemuck::cast_slice;
use itertools::Itertools;
use vortex_array::{BLOCK, PType, Result};
use vortex_codec::alp::{AlpFloat, Exponents};
use vortex_codec::{Integer, vectorized};

use super::numbers::{Allowed, Numbers, flip, width_of};
use super::repeats::rows_where;
use super::{Effort, NODE_BITS, PATCH_NANOSECONDS, Plan};
use crate::encodings::{Alp, AlpRd, BitPacked};

/// What a patch's position and its decoding cost.
const POSITION_BITS: usize = 16;

fn float<F: AlpFloat>(ptype: PType, key: i64) -> F {
    bytemuck::cast(F::Int::truncate(flip(ptype, key) as u64))
}

/// The bits that these values would take.
fn alp_bits<F: AlpFloat>(exponents: Exponents, values: &[F]) -> usize {
    let ints = values
        .iter()
        .filter_map(|&value| exponents.encode_one(value))
        .map(|int| int.widen() as i64);
    let (count, min, max) = ints.fold((0, i64::MAX, i64::MIN), |(count, min, max), int| {
        (count + 1, min.min(int), max.max(int))
    });
    values.len() * width_of(max.abs_diff(min))
        + (values.len() - count) * (F::Int::BITS + POSITION_BITS)
}

/// Tries every pair on a few distinct values, and the best pairs on the whole sample.
fn best_exponents<F: AlpFloat>(numbers: &Numbers) -> (Exponents, usize) {
    let all = numbers
        .sample()
        .iter()
        .map(|&key| float::<F>(numbers.ptype, key))
        .collect_vec();
    let distinct = numbers.sample().iter().dedup().collect_vec();
    let few = distinct
        .iter()
        .step_by(distinct.len().div_ceil(24))
        .map(|&&key| float::<F>(numbers.ptype, key))
        .collect_vec();
    let pairs = (0..F::UP.len())
        .rev()
        .flat_map(|up| (0..=up).rev().map(move |down| Exponents { up, down }));
    let finalists = pairs
        .map(|pair| (alp_bits(pair, &few), pair))
        .sorted_by_key(|(bits, _)| *bits)
        .take(8);
    let scored = finalists.map(|(_, pair)| (pair, alp_bits(pair, &all)));
    scored
        .min_by_key(|(_, bits)| *bits)
        .unwrap_or((Exponents { up: 0, down: 0 }, usize::MAX))
}

impl Effort {
    pub(super) fn floats<F: AlpFloat>(self, numbers: &Rc<Numbers>, plain: Plan) -> Plan {
        let best = plain.or(Some(self.cut::<F>(numbers)));
        let (exponents, bits) = best_exponents::<F>(numbers);
        let is_promising =
            bits as f64 / numbers.sample().len() as f64 <= best.cost / numbers.len() as f64 + 16.0;
        best.or(is_promising
            .then(|| self.alp::<F>(numbers, exponents))
            .flatten())
    }

    fn alp<F: AlpFloat>(self, numbers: &Numbers, exponents: Exponents) -> Option<Plan> {
        let (cells, len) = (numbers.cells().ok()?, numbers.len());
        let mut ints = vec![F::Int::truncate(0); len];
        let exceptions = exponents.encode::<F>(cast_slice(&cells), &mut ints);
        if exceptions.len() * 2 > len {
            return None;
        }
        let mut keys = ints.iter().map(|int| int.widen() as i64).collect_vec();
        let first = keys[exceptions
            .iter()
            .zip(0..)
            .take_while(|&(&row, at)| row == at)
            .count()];
        for row in exceptions.iter().map(|&row| row as usize) {
            keys[row] = row.checked_sub(1).map_or(first, |before| keys[before]);
        }
        // Patches over a nullable array cannot be stored, so where there are any, their values are the nullable part.
        let nullable = numbers.nullable && exceptions.is_empty();
        let ints = Numbers::new(PType::integer(size_of::<F>(), true), nullable, keys);
        let time = self.time(0.2 * len as f64);
        let alp = Plan::over(
            [self.plan_with(ints, Allowed::LEAF)],
            time,
            move |[ints]| Alp::of(ints, exponents),
        );
        if exceptions.is_empty() {
            return Some(alp);
        }
        let values = numbers.like(
            exceptions
                .iter()
                .map(|&row| numbers.keys[row as usize])
                .collect(),
        );
        let positions = Numbers::unsigned(len, exceptions.iter().map(|&row| row as usize));
        Some(self.patched(alp, positions, self.plan_with(values, Allowed::LEAF)))
    }

    /// Cuts each float into a left part, of which there are few, and a right part.
    fn cut<F: AlpFloat>(self, numbers: &Rc<Numbers>) -> Plan {
        let (ptype, sample, len) = (numbers.ptype, numbers.sample(), numbers.len());
        let mut best = (f64::INFINITY, 0, Vec::new());
        for right in F::Int::BITS - 16..F::Int::BITS {
            let lefts = sample
                .iter()
                .map(|&key| left_part(ptype, key, right))
                .dedup_with_count();
            let lefts = lefts.sorted_unstable().rev().take(8).collect_vec();
            for code_bits in 0..=3 {
                let kept = &lefts[..lefts.len().min(1 << code_bits)];
                let missed = 1.0
                    - kept.iter().map(|(count, _)| *count as f64).sum::<f64>()
                        / sample.len() as f64;
                let bits = (right + code_bits) as f64
                    + missed * ((POSITION_BITS + 12) as f64 + self.time(PATCH_NANOSECONDS));
                if bits < best.0 {
                    best = (bits, right, kept.iter().map(|&(_, left)| left).collect());
                }
            }
        }
        let (own, (bits, right, dictionary)) = (numbers.clone(), best);
        let cost = bits * len.next_multiple_of(BLOCK) as f64
            + 6.0 * NODE_BITS
            + self.time(0.4 * len as f64);
        Plan::new(cost, move || self.build_cut(&own, right, &dictionary))
    }

    fn build_cut(
        self,
        numbers: &Numbers,
        right: usize,
        dictionary: &[u16],
    ) -> Result<vortex_array::Array> {
        let (ptype, len) = (numbers.ptype, numbers.len());
        let bits: Vec<i64> =
            vectorized!(numbers.keys.iter().map(|&key| flip(ptype, key)).collect());
        let lefts: Vec<u16> = vectorized!(
            numbers
                .keys
                .iter()
                .map(|&key| left_part(ptype, key, right))
                .collect()
        );
        let mut codes = vec![8u16; len];
        for (code, &part) in dictionary.iter().enumerate() {
            vectorized!(
                codes
                    .iter_mut()
                    .zip(&lefts)
                    .for_each(|(out, &left)| *out = if left == part { code as u16 } else { *out })
            );
        }
        let missed = rows_where(len, |row| codes[row] == 8);
        let code_dtype =
            vortex_array::DType::primitive(PType::U16, numbers.nullable && missed.is_empty());
        let codes = BitPacked::of(
            code_dtype,
            &codes,
            0,
            width_of(dictionary.len() as u64 - 1).max(1),
        )?;
        let mut left =
            AlpRd::left_parts(codes, dictionary.iter().map(|&part| part.into()).collect())?;
        if !missed.is_empty() {
            let values = self.plan_with(
                Numbers::new(
                    PType::U16,
                    numbers.nullable,
                    missed.iter().map(|&row| lefts[row].into()).collect(),
                ),
                Allowed::LEAF,
            );
            left = self
                .patched(
                    Plan::new(0.0, || Ok(left)),
                    Numbers::unsigned(len, missed.into_iter()),
                    values,
                )
                .build()?;
        }
        AlpRd::of(
            left,
            BitPacked::of(PType::integer(ptype.width(), false).into(), &bits, 0, right)?,
            right,
        )
    }
}

#[inline(always)]
fn left_part(ptype: PType, key: i64, right: usize) -> u16 {
    ((flip(ptype, key) as u64 & u64::MAX >> (64 - 8 * ptype.width())) >> right) as u16
}
