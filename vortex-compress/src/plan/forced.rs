//! Picking an encoding whatever it costs, so that a test can be run over each one.

use std::rc::Rc;

use vortex_array::PType;
use vortex_codec::alp::{AlpFloat, Exponents};

use super::alp::best_exponents;
use super::numbers::Numbers;
use super::planner::{Allowed, Candidate, Planner};
use super::tally::Tally;
use crate::encodings::FrameOfReference;

/// Every encoding that the planner picks among, by its id without the prefix.
pub(super) const FORCIBLE: &[&str] = &[
    "alp",
    "alprd",
    "bitpacked",
    "bool",
    "chunked",
    "constant",
    "datetimeparts",
    "decimal",
    "decimal_byte_parts",
    "dict",
    "for",
    "fsst",
    "masked",
    "onpair",
    "pco",
    "primitive",
    "rle",
    "runend",
    "sequence",
    "sparse",
    "varbin",
    "zigzag",
    "zstd",
];

impl Planner {
    /// `numbers` in the forced encoding, if there is one and it can hold them. Constants and sequences need no arm:
    /// they are always picked where they can be.
    pub(super) fn forced_numbers(self, numbers: &Rc<Numbers>) -> Option<Candidate> {
        let name = self.forced?;
        let usual = self.unforced();
        let ptype = numbers.ptype;
        let candidate = match (name, ptype) {
            ("primitive", _) => numbers.plain(),
            ("pco", _) if ptype.width() > 1 => usual.pco(numbers),
            ("sparse", _) => usual.sparse(numbers, Allowed::ALL)?,
            ("runend", _) => usual.runs(numbers, Allowed::ALL),
            ("dict", _) => usual.dict(numbers, &Tally::of(numbers, numbers.len())?),
            ("rle", _) => usual.block_dicts(numbers),
            ("alp", PType::F32) => usual.forced_alp::<f32>(numbers)?,
            ("alp", PType::F64) => usual.forced_alp::<f64>(numbers)?,
            ("alprd", PType::F32) => usual.alp_rd::<u32>(numbers),
            ("alprd", PType::F64) => usual.alp_rd::<u64>(numbers),
            _ if ptype.is_float() => return None,
            ("bitpacked", _) => usual.packed_over(numbers, numbers.zero()),
            ("for", _) if numbers.min == numbers.zero() => {
                // The usual plan leaves out a base of zero.
                let packed = usual.packed_over(numbers, numbers.zero());
                Candidate::over([packed], 0.0, |[packed]| FrameOfReference::of(packed, 0))
            }
            ("for", _) => usual.packed_over_min(numbers)?,
            ("zigzag", _) if ptype.is_signed() => usual.zigzagged(numbers),
            ("chunked", _) => usual.stretches(numbers)?,
            _ => return None,
        };
        // Packing costs infinity where no width suits.
        candidate.cost.is_finite().then_some(candidate)
    }

    fn forced_alp<F: AlpFloat>(self, numbers: &Numbers) -> Option<Candidate> {
        let exponents = best_exponents::<F>(numbers).unwrap_or(Exponents { up: 0, down: 0 });
        self.alp::<F>(numbers, exponents, numbers.len() - 1)
    }
}
