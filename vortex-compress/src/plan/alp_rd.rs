//! ALP-RD, for floats that use all their bits. Each is cut into a left part, which has the sign and the exponent and so
//! takes few values, and a right part, which is stored as it is.

use std::rc::Rc;

use bytemuck::cast_slice;
use itertools::Itertools;
use vortex_array::{Array, BLOCK, DType, PType, Result};
use vortex_codec::{Word, mapped, vectorized};

use super::numbers::Numbers;
use super::passes::rows_where;
use super::planner::{Candidate, NODE_BITS, PATCH_NANOSECONDS, Planner, Prospect, width_of};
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

/// A left part, and how many values of the sample have it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CountedPart {
    count: u16,
    part: u16,
}

/// Gives `code` to each row whose left part is `part`.
#[inline(always)]
fn set_code(lefts: &[u16], part: u16, code: u16, codes: &mut [u16]) {
    for (own, &left) in codes.iter_mut().zip(lefts) {
        // Writing every row vectorizes better than writing some.
        *own = if left == part { code } else { *own };
    }
}

/// Adds up the counts of equal parts, which are neighbours.
fn merge_equal(parts: &mut Vec<CountedPart>) {
    parts.dedup_by(|later, kept| {
        let is_equal = later.part == kept.part;
        if is_equal {
            kept.count += later.count;
        }
        is_equal
    });
}

impl Planner {
    /// [`Planner::alp_rd`], which cannot save more than the left part.
    pub(super) fn alp_rd_prospect<W: Word>(self, numbers: &Rc<Numbers>) -> Prospect<'_> {
        let least_bits = (W::BITS - MOST_LEFT_BITS) * numbers.len().next_multiple_of(BLOCK);
        Prospect::new(least_bits as f64, move |_| Some(self.alp_rd::<W>(numbers)))
    }

    /// For floats whose bits are a `W`.
    pub(super) fn alp_rd<W: Word>(self, numbers: &Rc<Numbers>) -> Candidate {
        let len = numbers.len();
        let cut = self.best_cut::<W>(numbers);
        let cost = cut.bits_per_value * len.next_multiple_of(BLOCK) as f64
            + OVERHEAD_BITS
            + self.time_cost(VALUE_NANOSECONDS * len as f64);
        let numbers = numbers.clone();
        Candidate::new(cost, move || self.build_alp_rd::<W>(&numbers, &cut))
    }

    /// Tries every place to cut, with every size of dictionary, on the sample.
    fn best_cut<W: Word>(self, numbers: &Numbers) -> Cut {
        let patch_cost = PATCH_BITS + self.time_cost(PATCH_NANOSECONDS);
        let mut best = Cut {
            right_width: 0,
            dictionary: Vec::new(),
            bits_per_value: f64::INFINITY,
        };
        let narrowest_right = W::BITS - MOST_LEFT_BITS;
        let widest_left = |&key: &i64| CountedPart {
            count: 1,
            part: (numbers.cell::<W>(key) >> narrowest_right).widen() as u16,
        };
        let mut parts = numbers
            .sorted_sample()
            .iter()
            .map(widest_left)
            .collect_vec();
        for right_width in narrowest_right..W::BITS {
            merge_equal(&mut parts);
            let frequent = parts.iter().k_largest(MOST_LEFT_PARTS).collect_vec();
            for code_bits in 0..=MOST_CODE_BITS {
                let kept = &frequent[..frequent.len().min(1 << code_bits)];
                let covered: u16 = kept.iter().map(|own| own.count).sum();
                let missed_share = 1.0 - f64::from(covered) / numbers.sample().len() as f64;
                let bits_per_value = (right_width + code_bits) as f64 + missed_share * patch_cost;
                if bits_per_value < best.bits_per_value {
                    best = Cut {
                        right_width,
                        dictionary: kept.iter().map(|own| own.part).collect(),
                        bits_per_value,
                    };
                }
            }
            for own in &mut parts {
                own.part >>= 1;
            }
        }
        best
    }

    fn build_alp_rd<W: Word>(self, numbers: &Numbers, cut: &Cut) -> Result<Array> {
        let right_width = cut.right_width;
        let cells = numbers.cells()?;
        let cells: &[W] = cast_slice(&cells);
        let lefts = mapped(cells, move |cell| (cell >> right_width).widen() as u16);
        let left = self.coded_left_parts(&lefts, &cut.dictionary, numbers.nullable)?;
        // Packing keeps only the low bits.
        let unsigned = PType::integer(size_of::<W>(), false);
        let right = BitPacked::of(unsigned.into(), cells, W::zero(), right_width)?;
        AlpRd::of(left, right, right_width)
    }

    /// `lefts` as codes into `dictionary`, and as patches where that lacks them.
    fn coded_left_parts(self, lefts: &[u16], dictionary: &[u16], nullable: bool) -> Result<Array> {
        // A pass for each entry vectorizes, and a search for each row does not.
        let mut codes = vec![MISSING; lefts.len()];
        for (lefts, codes) in lefts.chunks(BLOCK).zip(codes.chunks_mut(BLOCK)) {
            vectorized!(for (code, &part) in dictionary.iter().enumerate() {
                set_code(lefts, part, code as u16, codes);
            });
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
        let values = mapped(&missed, |row| lefts[row as usize]);
        let values = self.plan_leaf(Numbers::new(PType::U16, nullable, &values));
        let positions = self.plan_leaf(Numbers::unsigned(lefts.len(), &missed));
        left.patched(positions.build()?, values.build()?)
    }
}
