//! Bools and validity.

use arrow_buffer::{BooleanBuffer, NullBuffer};
use vortex_array::encodings::Bool;
use vortex_array::{Array, DType, Result, Value};

use super::numbers::{Allowed, Numbers};
use super::{Effort, Plan};

impl Effort {
    pub(super) fn bools(self, bits: &BooleanBuffer, nullable: bool) -> Plan {
        let (dtype, len, trues) = (
            DType::BOOL.with_nullable(nullable),
            bits.len(),
            bits.count_set_bits(),
        );
        let constant = |bit: bool, len: usize| {
            let dtype = dtype.clone();
            Plan::new(16.0, move || Array::constant(dtype, Value::Bool(bit), len))
        };
        let plain = |bits: BooleanBuffer| {
            let dtype = dtype.clone();
            Plan::new(bits.len() as f64, move || Ok(Bool::of(dtype, &bits)))
        };
        let (usual, rare) = (trues * 2 > len, trues.min(len - trues));
        if rare == 0 {
            return constant(usual, len);
        }
        let sparse = (rare * 12 < len).then(|| {
            let rows = if usual { !bits } else { bits.clone() };
            self.patched(
                constant(usual, len),
                Numbers::unsigned(len, rows.set_indices()),
                constant(!usual, rare),
            )
        });
        let changes = &bits.slice(0, len - 1) ^ &bits.slice(1, len - 1);
        let count = changes.count_set_bits() + 1;
        let runs = (count * 12 < len).then(|| {
            let ends =
                Numbers::unsigned(len, changes.set_indices().map(|row| row + 1).chain([len]));
            let values = plain(BooleanBuffer::collect_bool(count, |run| {
                (run % 2 == 0) == bits.value(0)
            }));
            let parts = [self.plan_with(ends, Allowed::LEAF), values];
            Plan::over(
                parts,
                self.time(2.0 * count as f64 + 0.1 * len as f64),
                move |[ends, values]| Array::run_end(ends, values, len),
            )
        });
        plain(bits.clone()).or(sparse).or(runs)
    }

    /// `array` under `nulls`, if there are any.
    pub(super) fn masked(self, array: Array, nulls: Option<&NullBuffer>) -> Result<Array> {
        match nulls {
            Some(nulls) => array.masked(self.bools(nulls.inner(), false).build()?),
            None => Ok(array),
        }
    }
}
