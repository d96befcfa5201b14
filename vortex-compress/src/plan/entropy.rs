//! Estimating what pco would make of some numbers, without trying it.

use std::rc::Rc;

use num_integer::gcd;
use pco::{DeltaSpec, ModeSpec};
use vortex_array::BLOCK;

use super::numbers::Numbers;
use super::{Effort, NODE_BITS, Plan};
use crate::encodings::{PcoSettings, pco};

/// What a page's description and starting state take.
const PAGE_BITS: f64 = 8.0 * 28.0;
const TABLE_NANOSECONDS: f64 = 2500.0;
const VALUE_NANOSECONDS: f64 = 3.2;
const BIT_NANOSECONDS: f64 = 0.1;

/// Close to the logarithm. It uses no library, whose last bit may depend on the CPU.
pub(super) fn log2(value: f64) -> f64 {
    let (exponent, mantissa) = (
        value.to_bits() >> 52,
        f64::from_bits(value.to_bits() << 12 >> 12 | 1023 << 52) - 1.0,
    );
    exponent as f64 - 1023.0 + mantissa + 0.344 * mantissa * (1.0 - mantissa)
}

/// The bits that a value takes as a choice among bins and a place in its bin, where values are `step` apart.
fn bits_per_value(sorted: &[i64], step: u64) -> f64 {
    let (total, mut bits, mut rest) = (sorted.len() as f64, 0.0, sorted);
    while let Some(&first) = rest.first() {
        // Bins are narrower in the tails, and a frequent value has one to itself.
        let reach = ((sorted.len() - rest.len()).min(rest.len()) / 2)
            .clamp(2, sorted.len() / 16 + 2)
            .min(rest.len());
        let before_last = rest.partition_point(|&value| value < rest[reach - 1]);
        let through_last = rest.partition_point(|&value| value <= rest[reach - 1]);
        let count = if before_last > 0 && through_last - before_last >= reach {
            before_last
        } else {
            through_last
        };
        let places =
            (rest[count - 1].abs_diff(first) / step) as f64 * (1.0 + 2.0 / count as f64) + 1.0;
        bits += count as f64 * (log2(total / count as f64) + log2(places));
        rest = &rest[count..];
    }
    bits / total
}

impl Effort {
    pub(super) fn entropy_coded(self, numbers: &Rc<Numbers>) -> Option<Plan> {
        let (len, keys, sample) = (numbers.len(), &numbers.keys, numbers.sample());
        let time = self.time(TABLE_NANOSECONDS + VALUE_NANOSECONDS * len as f64);
        if numbers.ptype.width() == 1
            || time > (len.next_multiple_of(BLOCK) * numbers.width()) as f64
        {
            return None;
        }
        let mut deltas: Vec<_> = numbers
            .sample_rows()
            .map(|row| keys[row].wrapping_sub(keys[row.max(1) - 1]))
            .collect();
        deltas.sort_unstable();
        let divides = |step: u64, key: &i64| {
            if step == 1 {
                1
            } else {
                gcd(key.abs_diff(numbers.min), step)
            }
        };
        let step = if numbers.ptype.is_float() {
            1
        } else {
            sample.iter().chain([&numbers.max]).fold(0, divides).max(1)
        };
        // Where runs are too long for the sample to meet their ends, each still costs something.
        let least = (numbers.runs * numbers.width().min(12)) as f64 / len as f64 / 8.0;
        let (plain, differences) = (bits_per_value(sample, step), bits_per_value(&deltas, step));
        let bits = plain.min(differences).max(least) + 0.05;
        // A point read decodes a page, and each page costs its header.
        let (page_bits, level) = if self == Self::Fast {
            (1500.0, 4)
        } else {
            (20_000.0, 10)
        };
        let page_values = ((page_bits / bits) as usize)
            .clamp(BLOCK, 8 * BLOCK)
            .next_power_of_two();
        let settings = PcoSettings {
            level,
            mode: if step > 1 {
                ModeSpec::TryIntMult(step)
            } else {
                ModeSpec::Classic
            },
            delta: if differences < plain {
                DeltaSpec::TryConsecutive(1)
            } else {
                DeltaSpec::NoOp
            },
            page_values,
        };
        let size =
            bits * len as f64 + PAGE_BITS * len.div_ceil(page_values) as f64 + 2.0 * NODE_BITS;
        // The wider the numbers, the less a few bits matter beside the time.
        let (own, time) = (numbers.clone(), time + self.time(BIT_NANOSECONDS * size));
        Some(Plan::new(size + time, move || {
            pco(own.dtype(), &own.cells()?, &settings)
        }))
    }
}
