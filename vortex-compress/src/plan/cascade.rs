//! Comparing the candidates for numbers. Each one plans its own children here again, which makes the cascade.

use std::rc::Rc;

use arrow_buffer::NullBuffer;
use vortex_array::{Array, DType, PType, Value};

use super::numbers::Numbers;
use super::planner::{Allowed, Candidate, NODE_BITS, PATCH_NANOSECONDS, Planner};

/// Numbers that cost less than this as they are cannot pay for the nodes of a cascade.
const TOO_SMALL_BITS: f64 = 3.0 * NODE_BITS;

/// Storing only the valid rows is tried where more than one row in this many is null.
const ROWS_PER_NULL: usize = 4;

impl Planner {
    /// The cheapest cascade.
    pub(super) fn plan(self, numbers: Rc<Numbers>) -> Candidate {
        self.plan_with(numbers, Allowed::ALL)
    }

    /// The cheapest cascade without repeats or dictionaries.
    pub(super) fn plan_leaf(self, numbers: Rc<Numbers>) -> Candidate {
        self.plan_with(numbers, Allowed::LEAF)
    }

    pub(super) fn plan_with(self, numbers: Rc<Numbers>, allowed: Allowed) -> Candidate {
        if let Some(forced) = self.forced_numbers(&numbers) {
            return forced;
        }
        if numbers.min == numbers.max {
            return numbers.constant(numbers.min, numbers.len());
        }
        if let Some(sequence) = numbers.sequence() {
            return sequence;
        }
        let mut best = numbers.plain();
        if best.cost < TOO_SMALL_BITS {
            return best;
        }

        // These are priced from the statistics and the sample.
        best = match numbers.ptype {
            PType::F16 => best,
            PType::F32 => self.floats::<f32>(&numbers, best),
            PType::F64 => self.floats::<f64>(&numbers, best),
            _ => best
                .or_cheaper(self.packed(&numbers))
                .or_cheaper(self.stretches(&numbers)),
        };
        best = best.or_cheaper(self.try_pco(&numbers));

        // These take a pass over all rows, so each first asks the sample whether it could win.
        if allowed.repeats {
            let sparse = self.try_sparse(&numbers, allowed, best.cost);
            best = best.or_cheaper(sparse);
            let runs = self.try_runs(&numbers, allowed, best.cost);
            best = best.or_cheaper(runs);
        }
        if allowed.dict {
            let dict = self.try_dict(&numbers, best.cost);
            best = best.or_cheaper(dict);
            let block_dicts = self.try_block_dicts(&numbers, best.cost);
            best = best.or_cheaper(block_dicts);
        }
        best
    }

    /// The cheapest cascade for keys with nulls, of which not all are null. The keys under nulls are filled.
    pub(super) fn plan_nullable(
        self,
        dtype: &DType,
        keys: Vec<i64>,
        nulls: Option<&NullBuffer>,
    ) -> Candidate {
        let ptype = dtype.ptype().unwrap_or(PType::I64);
        let Some(nulls) = nulls else {
            return self.plan(Numbers::new(ptype, dtype.is_nullable(), keys));
        };
        if self.forces("sparse") {
            return self.valid_rows_only(dtype, &keys, nulls);
        }
        let mut sparse = None;
        if nulls.null_count() * ROWS_PER_NULL > keys.len() && !self.forces("masked") {
            sparse = Some(self.valid_rows_only(dtype, &keys, nulls));
        }
        let values = self.plan(Numbers::new(ptype, false, keys));
        let validity = self.validity(nulls);
        let masked = Candidate::over([values, validity], 0.0, |[values, validity]| {
            values.masked(validity)
        });
        masked.or_cheaper(sparse)
    }

    /// The valid rows as patches over nulls.
    fn valid_rows_only(self, dtype: &DType, keys: &[i64], nulls: &NullBuffer) -> Candidate {
        let ptype = dtype.ptype().unwrap_or(PType::I64);
        let len = keys.len();
        let valid_keys = nulls.valid_indices().map(|row| keys[row]).collect();
        let values = self.plan(Numbers::new(ptype, false, valid_keys));
        let dtype = dtype.clone();
        let all_null = Candidate::new(0.0, move || Array::constant(dtype, Value::Null, len));
        let positions = Numbers::unsigned(len, nulls.valid_indices());
        self.patched(all_null, positions, values)
    }

    /// `base` with the rows at `positions` replaced.
    pub(super) fn patched(
        self,
        base: Candidate,
        positions: Rc<Numbers>,
        values: Candidate,
    ) -> Candidate {
        let time = self.time_cost(PATCH_NANOSECONDS * positions.len() as f64);
        let children = [base, self.plan_leaf(positions), values];
        Candidate::over(children, time, |[base, positions, values]| {
            base.patched(positions, values)
        })
    }
}
