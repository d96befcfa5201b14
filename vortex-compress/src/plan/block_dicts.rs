//! A dictionary for each block, which suits wide values that come back soon and then never again.

use std::rc::Rc;

use vortex_array::{BLOCK, PType};
use vortex_codec::Word;

use super::numbers::{GOLDEN_RATIO, Numbers, with_distances};
use super::planner::{Candidate, Planner, Prospect, width_of};
use crate::encodings::Rle;

/// The time to look up one code.
const LOOKUP_NANOSECONDS: f64 = 0.6;

/// They are tried from this many rows.
const MIN_ROWS: usize = 4 * BLOCK;
/// One block must promise no more than this share of the cost to beat.
const COST_SHARE: f64 = 0.9;

/// The table of recent values has 16 cells for each row of a block, so few values share one.
const TABLE_BITS: u32 = 14;

/// The dictionaries of some blocks, end to end.
struct Coder<W> {
    /// For each hash, the code that it had last. That may be from an earlier block.
    recent: Vec<u16>,
    values: Vec<W>,
}

impl<W: Word> Coder<W> {
    fn new() -> Self {
        Self {
            recent: vec![0; 1 << TABLE_BITS],
            values: Vec::new(),
        }
    }

    /// Adds a block's dictionary. A value may stand in it twice, so no collision has to be resolved, and the loop needs
    /// no branch.
    fn add(&mut self, block: &[W], codes: &mut [u16]) {
        let mut dictionary = [W::zero(); BLOCK];
        let mut count = 0;
        for (&value, code) in block.iter().zip(codes) {
            let hash = value.widen().wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - TABLE_BITS);
            let recent = &mut self.recent[hash as usize];
            let is_known = (*recent < count) & (dictionary[usize::from(*recent) % BLOCK] == value);
            *code = std::hint::select_unpredictable(is_known, *recent, count);
            *recent = *code;
            dictionary[usize::from(count) % BLOCK] = value;
            count += u16::from(!is_known);
        }
        self.values.extend_from_slice(&dictionary[..count.into()]);
    }
}

/// The size of the dictionary of a block from the middle.
fn probe<W: Word>(distances: &[W]) -> usize {
    let mut coder = Coder::new();
    coder.add(&distances[distances.len() / 2..][..BLOCK], &mut [0; BLOCK]);
    coder.values.len()
}

impl Planner {
    /// [`Planner::block_dicts`], if one block says that they are worth it.
    pub(super) fn block_dicts_prospect(self, numbers: &Numbers) -> Option<Prospect<'_>> {
        /// Narrower numbers have nothing to gain.
        const LEAST_ROW_BITS: f64 = 10.0;

        if numbers.len() < MIN_ROWS {
            return None;
        }
        let len = numbers.len() as f64;
        Some(Prospect::new(LEAST_ROW_BITS * len, move |to_beat| {
            let distinct = with_distances!(numbers, distances => probe(distances));
            let distinct_share = distinct as f64 / BLOCK as f64;
            // The values will compress about as well as all the rows do.
            let value_bits = (numbers.width() as f64).min(to_beat / len + 1.0);
            let row_bits = width_of(distinct as u64) as f64 + distinct_share * value_bits;
            let cost = row_bits * len + self.time_cost(LOOKUP_NANOSECONDS * len);
            (cost <= COST_SHARE * to_beat).then(|| self.block_dicts(numbers))
        }))
    }

    pub(super) fn block_dicts(self, numbers: &Numbers) -> Candidate {
        let len = numbers.len();
        let mut codes = vec![0; len.next_multiple_of(BLOCK)];
        let mut starts = Vec::new();
        let values = with_distances!(numbers, distances => {
            let mut coder = Coder::new();
            for (block, codes) in distances.chunks(BLOCK).zip(codes.chunks_mut(BLOCK)) {
                starts.push(coder.values.len() as u32);
                coder.add(block, codes);
            }
            Rc::new(Numbers::over(numbers.ptype, false, numbers.min, &coder.values))
        });

        let starts = Numbers::unsigned(values.len(), &starts);
        let codes = Numbers::new(PType::U16, numbers.nullable, &codes);
        let children = [values, codes, starts].map(|child| self.plan_leaf(child));
        let time = self.time_cost(LOOKUP_NANOSECONDS * len as f64);
        Candidate::over(children, time, move |[values, codes, starts]| {
            Rle::of(values, codes, starts, len)
        })
    }
}
