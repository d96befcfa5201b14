//! Bools and validity: a constant, a bitmap, the rows of the rarer value, or runs.

use arrow_buffer::{BooleanBuffer, NullBuffer};
use vortex_array::encodings::Bool;
use vortex_array::{Array, DType, Result, Value};

use super::numbers::Numbers;
use super::planner::{Candidate, Planner};

/// About what the position of a rare row, or the end of a run, takes. A bitmap takes one bit for each row.
const POSITION_BITS: usize = 12;

/// What a constant's value takes.
const SCALAR_BITS: f64 = 16.0;

/// The time to expand runs, for each run and for each row.
const RUN_NANOSECONDS: f64 = 2.0;
const ROW_NANOSECONDS: f64 = 0.1;

fn constant(dtype: &DType, bit: bool, len: usize) -> Candidate {
    let dtype = dtype.clone();
    Candidate::new(SCALAR_BITS, move || {
        Array::constant(dtype, Value::Bool(bit), len)
    })
}

fn bitmap(dtype: &DType, bits: BooleanBuffer) -> Candidate {
    let dtype = dtype.clone();
    Candidate::new(bits.len() as f64, move || Bool::of(dtype, &bits))
}

/// For each row but the last, whether the next one differs.
fn changes_of(bits: &BooleanBuffer) -> BooleanBuffer {
    let pairs = bits.len() - 1;
    &bits.slice(0, pairs) ^ &bits.slice(1, pairs)
}

impl Planner {
    /// The cheapest cascade for `bits`, of which there is at least one.
    pub(super) fn bools(self, bits: &BooleanBuffer, dtype: DType) -> Candidate {
        let len = bits.len();
        let trues = bits.count_set_bits();
        let usual = trues * 2 > len;
        let rare = trues.min(len - trues);
        match self.forced {
            Some("bool") => return bitmap(&dtype, bits.clone()),
            Some("sparse") if rare > 0 => return self.sparse_bools(bits, &dtype, usual),
            Some("runend") => return self.bool_runs(bits, &dtype, &changes_of(bits)),
            _ => {}
        }
        if rare == 0 {
            return constant(&dtype, usual, len);
        }

        let mut best = bitmap(&dtype, bits.clone());
        if rare * POSITION_BITS < len {
            best = best.or_cheaper(self.sparse_bools(bits, &dtype, usual));
        }
        let changes = changes_of(bits);
        let runs = changes.count_set_bits() + 1;
        if runs * POSITION_BITS < len {
            best = best.or_cheaper(self.bool_runs(bits, &dtype, &changes));
        }
        best
    }

    /// The rows that are not `usual`, as patches over a constant.
    fn sparse_bools(self, bits: &BooleanBuffer, dtype: &DType, usual: bool) -> Candidate {
        let is_rare = if usual { !bits } else { bits.clone() };
        let rows: Vec<_> = is_rare.set_indices().map(|row| row as u64).collect();
        let positions = Numbers::unsigned(bits.len(), &rows);
        let values = constant(dtype, !usual, positions.len());
        self.patched(constant(dtype, usual, bits.len()), positions, values)
    }

    fn bool_runs(self, bits: &BooleanBuffer, dtype: &DType, changes: &BooleanBuffer) -> Candidate {
        let len = bits.len();
        let ends = changes.set_indices().map(|row| row + 1).chain([len]);
        let ends: Vec<_> = ends.map(|end| end as u64).collect();
        let ends = Numbers::unsigned(len, &ends);
        let runs = ends.len();
        // The values of the runs alternate.
        let values = BooleanBuffer::collect_bool(runs, |run| (run % 2 == 0) == bits.value(0));
        let time = self.time_cost(RUN_NANOSECONDS * runs as f64 + ROW_NANOSECONDS * len as f64);
        let children = [self.plan_leaf(ends), bitmap(dtype, values)];
        Candidate::over(children, time, move |[ends, values]| {
            Array::run_end(ends, values, len)
        })
    }

    pub(super) fn validity(self, nulls: &NullBuffer) -> Candidate {
        self.bools(nulls.inner(), DType::BOOL)
    }

    /// `array` under `nulls`, if there are any.
    pub(super) fn masked(self, array: Array, nulls: Option<&NullBuffer>) -> Result<Array> {
        match nulls {
            Some(nulls) => array.masked(self.validity(nulls).build()?),
            None => Ok(array),
        }
    }
}
