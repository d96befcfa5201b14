//! Comparing the candidates for numbers. Each one plans its own children here again, which makes the cascade.

use std::rc::Rc;

use arrow_buffer::NullBuffer;
use vortex_array::{Array, PType, Value};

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

        let mut prospects = Vec::new();
        match numbers.ptype {
            PType::F16 => {}
            PType::F32 => {
                prospects.extend(self.alp_prospect::<f32>(&numbers));
                prospects.push(self.alp_rd_prospect::<u32>(&numbers));
            }
            PType::F64 => {
                prospects.extend(self.alp_prospect::<f64>(&numbers));
                prospects.push(self.alp_rd_prospect::<u64>(&numbers));
            }
            _ => {
                best = best.or_cheaper(self.packed(&numbers));
                best = best.or_cheaper(self.stretches(&numbers));
            }
        }
        prospects.extend(self.pco_prospect(&numbers));
        if allowed.repeats {
            prospects.extend(self.sparse_prospect(&numbers, allowed));
            prospects.extend(self.runs_prospect(&numbers, allowed));
        }
        if allowed.dict {
            prospects.extend(self.dict_prospect(&numbers));
            prospects.extend(self.block_dicts_prospect(&numbers));
        }
        best.or_cheapest(prospects)
    }

    /// The cheapest cascade for `numbers` under `nulls`, of which not all are null. Where there are nulls, the numbers
    /// are not nullable themselves, and have been filled in.
    pub(super) fn plan_nullable(
        self,
        numbers: Rc<Numbers>,
        nulls: Option<&NullBuffer>,
    ) -> Candidate {
        let Some(nulls) = nulls else {
            return self.plan(numbers);
        };
        if self.forces("sparse") {
            return self.valid_rows_only(&numbers, nulls);
        }
        let children = [self.plan(numbers.clone()), self.validity(nulls)];
        let masked = Candidate::over(children, 0.0, |[values, validity]| values.masked(validity));
        if nulls.null_count() * ROWS_PER_NULL <= nulls.len() || self.forces("masked") {
            return masked;
        }
        let valid_rows = (nulls.len() - nulls.null_count()) as f64;
        if valid_rows * self.least_patch_cost() > masked.cost {
            return masked;
        }
        masked.or_cheaper(self.valid_rows_only(&numbers, nulls))
    }

    /// The valid rows as patches over nulls.
    fn valid_rows_only(self, numbers: &Numbers, nulls: &NullBuffer) -> Candidate {
        let len = numbers.len();
        let rows: Vec<u32> = nulls.inner().set_indices_u32().collect();
        let values = self.plan(numbers.at(&rows));
        let dtype = numbers.dtype().with_nullable(true);
        let all_null = Candidate::new(0.0, move || Array::constant(dtype, Value::Null, len));
        self.patched(all_null, Numbers::unsigned(len, &rows), values)
    }

    /// What a patch costs without its value.
    pub(super) fn least_patch_cost(self) -> f64 {
        self.least_position_bits() + self.time_cost(PATCH_NANOSECONDS)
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
