//! ALP-RD, for floats that use all their bits. Each is cut into a left part, which has the sign and the exponent and so
//! takes few values, and a right part, which is stored as it is.

use std::rc::Rc;

use itertools::Itertools;
use vortex_array::{Array, BLOCK, DType, PType, Result};
use vortex_codec::vectorized;

use super::numbers::{Numbers, bits_of, rows_where};
use super::planner::{Candidate, NODE_BITS, PATCH_NANOSECONDS, Planner, width_of};
use crate::encodings::{AlpRd, BitPacked};

/// The format's limits: a left part has up to 16 bits, and the dictionary up to 8 of them.
const MOST_LEFT_BITS: usize = 16;
const MOST_CODE_BITS: usize = 3;
const MOST_LEFT_PARTS: usize = 1 << MOST_CODE_BITS;

/// The code of a left part that is not in the dictionary. Packing cuts it to 0.
const MISSING: u16 = MOST_LEFT_PARTS as u16;
/// What the position and the value of such a part take.
const PATCH_BITS: f64 = 28.0;
/// The descriptions of the children, the dictionary and the patches.
const OVERHEAD_BITS: f64 = 6.0 * NODE_BITS;
/// The time to join the two parts of a float.
const VALUE_NANOSECONDS: f64 = 0.4;

/// Where to cut, and what that costs.
struct Cut {
    right_width: usize,
    /// The most frequent left parts.
    dictionary: Vec<u16>,
    bits_per_value: f64,
}

#[inline(always)]
fn left_part(ptype: PType, key: i64, right_width: usize) -> u16 {
    let own_bits = u64::MAX >> (64 - 8 * ptype.width());
    ((bits_of(ptype, key) as u64 & own_bits) >> right_width) as u16
}

/// Gives `code` to each row whose left part is `part`.
#[inline(always)]
fn set_code(lefts: &[u16], part: u16, code: u16, codes: &mut [u16]) {
    for (own, &left) in codes.iter_mut().zip(lefts) {
        // Writing every row vectorizes better than writing some.
        *own = if left == part { code } else { *own };
    }
}

/// The sample's most frequent left parts, each after its count, from the most frequent down.
fn frequent_left_parts(numbers: &Numbers, right_width: usize) -> Vec<(usize, u16)> {
    // The sample is sorted, so equal parts are neighbours.
    let mut counted = numbers
        .sample()
        .iter()
        .map(|&key| left_part(numbers.ptype, key, right_width))
        .dedup_with_count()
        .collect_vec();
    counted.sort_unstable_by(|a, b| b.cmp(a));
    counted.truncate(MOST_LEFT_PARTS);
    counted
}

impl Planner {
    pub(super) fn alp_rd(self, numbers: &Rc<Numbers>) -> Candidate {
        let len = numbers.len();
        let cut = self.best_cut(numbers);
        let cost = cut.bits_per_value * len.next_multiple_of(BLOCK) as f64
            + OVERHEAD_BITS
            + self.time_cost(VALUE_NANOSECONDS * len as f64);
        let numbers = numbers.clone();
        Candidate::new(cost, move || self.build_alp_rd(&numbers, &cut))
    }

    /// Tries every place to cut, with every size of dictionary, on the sample.
    fn best_cut(self, numbers: &Numbers) -> Cut {
        let patch_cost = PATCH_BITS + self.time_cost(PATCH_NANOSECONDS);
        let mut best = Cut {
            right_width: 0,
            dictionary: Vec::new(),
            bits_per_value: f64::INFINITY,
        };
        for right_width in numbers.type_bits() - MOST_LEFT_BITS..numbers.type_bits() {
            let frequent = frequent_left_parts(numbers, right_width);
            for code_bits in 0..=MOST_CODE_BITS {
                let kept = &frequent[..frequent.len().min(1 << code_bits)];
                let covered: usize = kept.iter().map(|&(count, _)| count).sum();
                let missed_share = 1.0 - covered as f64 / numbers.sample().len() as f64;
                let bits_per_value = (right_width + code_bits) as f64 + missed_share * patch_cost;
                if bits_per_value < best.bits_per_value {
                    best = Cut {
                        right_width,
                        dictionary: kept.iter().map(|&(_, part)| part).collect(),
                        bits_per_value,
                    };
                }
            }
        }
        best
    }

    fn build_alp_rd(self, numbers: &Numbers, cut: &Cut) -> Result<Array> {
        let ptype = numbers.ptype;
        let keys = &numbers.keys;
        let right_width = cut.right_width;
        let bits: Vec<i64> = vectorized!(keys.iter().map(|&key| bits_of(ptype, key)).collect());
        let lefts: Vec<u16> = vectorized!(
            keys.iter()
                .map(|&key| left_part(ptype, key, right_width))
                .collect()
        );
        let left = self.coded_left_parts(&lefts, &cut.dictionary, numbers.nullable)?;
        // Packing keeps only the low bits.
        let unsigned = PType::integer(ptype.width(), false);
        let right = BitPacked::of(unsigned.into(), &bits, 0, right_width)?;
        AlpRd::of(left, right, right_width)
    }

    /// `lefts` as codes into `dictionary`, and as patches where that lacks them.
    fn coded_left_parts(self, lefts: &[u16], dictionary: &[u16], nullable: bool) -> Result<Array> {
        // A pass for each entry vectorizes, and a search for each row does not.
        let mut codes = vec![MISSING; lefts.len()];
        for (code, &part) in dictionary.iter().enumerate() {
            vectorized!(set_code(lefts, part, code as u16, &mut codes));
        }
        let missed = rows_where(&codes, |code| code == MISSING);

        // Patches over nullable codes cannot be stored, so where there are any, their values are the nullable part.
        let dtype = DType::primitive(PType::U16, nullable && missed.is_empty());
        let code_bits = width_of(dictionary.len() as u64 - 1).max(1);
        let codes = BitPacked::of(dtype, &codes, 0, code_bits)?;
        let left = AlpRd::left_parts(codes, dictionary.iter().map(|&part| part.into()).collect())?;
        if missed.is_empty() {
            return Ok(left);
        }
        let values = missed.iter().map(|&row| lefts[row].into()).collect();
        let values = self.plan_leaf(Numbers::new(PType::U16, nullable, values));
        let positions = self.plan_leaf(Numbers::unsigned(lefts.len(), missed.into_iter()));
        left.patched(positions.build()?, values.build()?)
    }
}
