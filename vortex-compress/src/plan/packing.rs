//! Bit-packing, over a base or zigzagged, for the whole array or stretch by stretch.

use std::rc::Rc;

use vortex_array::{Array, BLOCK, PType, Result};

use super::numbers::{Allowed, Numbers, flip, width_of};
use super::{Effort, NODE_BITS, PATCH_NANOSECONDS, Plan};
use crate::encodings::{BitPacked, FrameOfReference, ZigZag};

/// A stretch has two nodes, which a reader parses even for one row.
const STRETCH_NANOSECONDS: f64 = 600.0;

impl Numbers {
    /// Other readers filter wrongly on a negative number among packed bits or over a base.
    fn usable_bits(&self) -> usize {
        8 * self.ptype.width() - usize::from(self.ptype.is_signed())
    }

    fn zero(&self) -> i64 {
        flip(self.ptype, 0)
    }

    fn over_base(&self, packed: Array, base: i64) -> Result<Array> {
        if base == self.zero() {
            Ok(packed)
        } else {
            FrameOfReference::of(packed, self.integer(base))
        }
    }
}

impl Effort {
    /// The cost and the width for distances like those in the sample, with the wider ones as patches.
    fn best_width(
        self,
        numbers: &Numbers,
        greatest: u64,
        distance: impl Fn(i64) -> u64,
    ) -> (f64, usize) {
        let (len, full, mut counts) = (numbers.len(), width_of(greatest), [0usize; 65]);
        numbers
            .sample()
            .iter()
            .for_each(|&key| counts[width_of(distance(key))] += 1);
        let patch_bits = (width_of(len as u64).min(14) + full.min(8 * numbers.ptype.width()))
            as f64
            + self.time(PATCH_NANOSECONDS);
        let (mut best, mut wider) = ((f64::INFINITY, 0), 0);
        for width in (1..=full).rev() {
            // A sample without wide values only shows that they are rare.
            let patches = (wider as f64 + 0.5) * len as f64 / numbers.sample().len() as f64;
            let patching = if width == full {
                0.0
            } else {
                patches * patch_bits + 4.0 * NODE_BITS
            };
            let cost = (len.next_multiple_of(BLOCK) * width) as f64 + patching;
            if cost < best.0
                && 2 * wider < numbers.sample().len()
                && width < 8 * numbers.ptype.width()
            {
                best = (cost, width);
            }
            wider += counts[width];
        }
        best
    }

    pub(super) fn packed(self, numbers: &Rc<Numbers>) -> Option<Plan> {
        let over = |base: i64| {
            let distance = |key: i64| key.wrapping_sub(base) as u64;
            let (bits, width) = self.best_width(
                numbers,
                distance(numbers.min).max(distance(numbers.max)),
                distance,
            );
            let own = numbers.clone();
            Plan::new(
                bits + if base == own.zero() { 0.0 } else { NODE_BITS },
                move || self.pack(&own, base, width),
            )
        };
        let plan = over(numbers.zero())
            .or((numbers.width() <= numbers.usable_bits()).then(|| over(numbers.min)));
        let zigzag = |key: i64| (key << 1 ^ key >> 63) as u64;
        let zigzagged = (numbers.ptype.is_signed() && numbers.min < 0).then(|| {
            let (bits, width) = self.best_width(
                numbers,
                zigzag(numbers.min).max(zigzag(numbers.max)),
                zigzag,
            );
            let (own, unsigned) = (
                numbers.clone(),
                PType::integer(numbers.ptype.width(), false),
            );
            Plan::new(
                bits + NODE_BITS + self.time(0.1 * own.len() as f64),
                move || {
                    let keys = own
                        .keys
                        .iter()
                        .map(|&key| flip(unsigned, zigzag(key) as i64))
                        .collect();
                    let child = Numbers::new(unsigned, own.nullable, keys);
                    ZigZag::of(self.pack(&child, child.zero(), width)?)
                },
            )
        });
        Some(plan.or(zigzagged))
    }

    fn pack(self, numbers: &Numbers, base: i64, width: usize) -> Result<Array> {
        let packed = BitPacked::of(numbers.dtype(), &numbers.keys, base, width)?;
        let is_wide = |key: i64| key.wrapping_sub(base) as u64 >> width != 0;
        let mut rows = Vec::new();
        for (block, keys) in numbers.keys.chunks(BLOCK).enumerate() {
            if is_wide(numbers.blocks[block].0) || is_wide(numbers.blocks[block].1) {
                rows.extend(
                    (0..keys.len())
                        .filter(|&at| is_wide(keys[at]))
                        .map(|at| block * BLOCK + at),
                );
            }
        }
        if rows.is_empty() {
            return numbers.over_base(packed, base);
        }
        let values = Numbers::of(
            numbers.ptype,
            rows.iter().map(|&row| numbers.keys[row].wrapping_sub(base)),
        );
        let (positions, packed) = (
            Numbers::unsigned(numbers.len(), rows.into_iter()),
            Plan::new(0.0, || Ok(packed)),
        );
        numbers.over_base(
            self.patched(packed, positions, self.exactly(values))
                .build()?,
            base,
        )
    }

    /// A plan that has no patches of its own.
    fn exactly(self, numbers: Rc<Numbers>) -> Plan {
        let (own, width) = (numbers.clone(), numbers.width());
        if numbers.len() < BLOCK || width >= numbers.usable_bits() || width == 0 {
            return self.plan_with(numbers, Allowed::LEAF);
        }
        let bits = (numbers.len().next_multiple_of(BLOCK) * width) as f64;
        Plan::new(bits, move || self.pack(&own, own.min, width)).or(self.entropy_coded(&numbers))
    }

    /// A base and a width for each stretch, which suits numbers that drift.
    pub(super) fn stretches(self, numbers: &Rc<Numbers>) -> Option<Plan> {
        let bounds = |blocks: &[(i64, i64)]| {
            blocks
                .iter()
                .fold(blocks[0], |all, it| (all.0.min(it.0), all.1.max(it.1)))
        };
        let width = |(min, max): (i64, i64)| width_of(max.abs_diff(min));
        let cost = |blocks: usize| {
            let each =
                |blocks: &[(i64, i64)]| (blocks.len() * BLOCK * width(bounds(blocks))) as f64;
            let overhead = 2.5 * NODE_BITS + self.time(STRETCH_NANOSECONDS);
            (
                numbers
                    .blocks
                    .chunks(blocks)
                    .map(|blocks| each(blocks) + overhead)
                    .sum::<f64>(),
                blocks,
            )
        };
        let sizes = (0..8)
            .map(|log| 1 << log)
            .filter(|&blocks| blocks < numbers.blocks.len());
        let (bits, blocks) = sizes.map(cost).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let own = numbers.clone();
        (numbers.width() < numbers.usable_bits()).then(|| {
            Plan::new(bits + 2.0 * NODE_BITS, move || {
                let stretches = own
                    .keys
                    .chunks(blocks * BLOCK)
                    .zip(own.blocks.chunks(blocks).map(bounds));
                let chunks = stretches.map(|(keys, bounds)| match width(bounds) {
                    0 => own.constant(bounds.0, keys.len()).build(),
                    width => {
                        own.over_base(BitPacked::of(own.dtype(), keys, bounds.0, width)?, bounds.0)
                    }
                });
                Array::chunked(own.dtype(), chunks.collect::<Result<_>>()?)
            })
        })
    }
}
