//! Bit-packing, over a base or zigzagged, for the whole array or stretch by stretch.

use std::rc::Rc;

use vortex_array::{Array, BLOCK, PType, Result};
use vortex_codec::bits;

use super::numbers::{KeyBounds, Numbers, key_of, marked_rows};
use super::planner::{Candidate, NODE_BITS, PATCH_NANOSECONDS, Planner, width_of};
use crate::encodings::{BitPacked, FrameOfReference, ZigZag};

/// A patch's position is priced at no more than this, because positions are compressed too.
const MOST_POSITION_BITS: usize = 14;
/// The descriptions of the patches and of their two children.
const PATCHES_OVERHEAD_BITS: f64 = 4.0 * NODE_BITS;
/// The time to undo the zigzag of a value.
const ZIGZAG_NANOSECONDS: f64 = 0.1;

/// A stretch has two nodes and an offset, which a reader parses even for one row.
const STRETCH_BITS: f64 = 2.5 * NODE_BITS;
const STRETCH_NANOSECONDS: f64 = 600.0;
/// The lengths that a stretch may have, in blocks.
const STRETCH_BLOCKS: [usize; 8] = [1, 2, 4, 8, 16, 32, 64, 128];

/// A width to pack in, and what the packed bits and the patches then cost.
struct Packing {
    width: usize,
    cost: f64,
}

/// The place of `key` in the order 0, -1, 1, -2.
fn zigzag(key: i64) -> u64 {
    (key << 1 ^ key >> 63) as u64
}

impl Numbers {
    /// Other readers filter wrongly on a negative number among packed bits or over a base, so the sign bit stays clear.
    fn usable_bits(&self) -> usize {
        self.type_bits() - usize::from(self.ptype.is_signed())
    }

    /// `distances` plus the number whose key is `base`.
    fn over_base(&self, distances: Array, base: i64) -> Result<Array> {
        if base == self.zero() {
            Ok(distances)
        } else {
            FrameOfReference::of(distances, self.integer(base))
        }
    }

    /// The rows whose distance from `base` takes more than `width` bits.
    fn rows_wider_than(&self, base: i64, width: usize) -> Vec<usize> {
        let is_wide = move |key: i64| key.wrapping_sub(base) as u64 >> width != 0;
        let mut marks = vec![0; self.len().div_ceil(64)];
        let blocks = self.keys.chunks(BLOCK).zip(&self.blocks);
        for ((keys, bounds), marks) in blocks.zip(marks.chunks_mut(BLOCK / 64)) {
            if is_wide(bounds.min) || is_wide(bounds.max) {
                bits::mark(keys, marks, is_wide);
            }
        }
        marked_rows(&marks)
    }

    /// Stretches of `blocks` blocks, each packed over its own least number.
    fn in_stretches(&self, blocks: usize) -> Result<Array> {
        let mut chunks = Vec::with_capacity(self.blocks.len().div_ceil(blocks));
        let stretches = self.keys.chunks(blocks * BLOCK);
        for (keys, block_bounds) in stretches.zip(self.blocks.chunks(blocks)) {
            let bounds = KeyBounds::around(block_bounds);
            if bounds.width() == 0 {
                chunks.push(self.constant(bounds.min, keys.len()).build()?);
            } else {
                let packed = BitPacked::of(self.dtype(), keys, bounds.min, bounds.width())?;
                chunks.push(self.over_base(packed, bounds.min)?);
            }
        }
        Array::chunked(self.dtype(), chunks)
    }
}

impl Planner {
    /// The cheapest way to pack all the integers in one width.
    pub(super) fn packed(self, numbers: &Rc<Numbers>) -> Candidate {
        let over_zero = self.packed_over(numbers, numbers.zero());
        let best = over_zero.or_cheaper(self.packed_over_min(numbers));
        if numbers.ptype.is_signed() && numbers.min < 0 {
            best.or_cheaper(self.zigzagged(numbers))
        } else {
            best
        }
    }

    pub(super) fn packed_over_min(self, numbers: &Rc<Numbers>) -> Option<Candidate> {
        if numbers.width() > numbers.usable_bits() {
            return None;
        }
        Some(self.packed_over(numbers, numbers.min))
    }

    /// The distances from the key `base`, packed.
    pub(super) fn packed_over(self, numbers: &Rc<Numbers>, base: i64) -> Candidate {
        let packing = self.best_packing(numbers, |key| key.wrapping_sub(base) as u64);
        let base_bits = if base == numbers.zero() {
            0.0
        } else {
            NODE_BITS
        };
        let numbers = numbers.clone();
        Candidate::new(packing.cost + base_bits, move || {
            self.pack(&numbers, base, packing.width)
        })
    }

    /// Signed integers near zero, made unsigned and packed.
    pub(super) fn zigzagged(self, numbers: &Rc<Numbers>) -> Candidate {
        let packing = self.best_packing(numbers, zigzag);
        let time = self.time_cost(ZIGZAG_NANOSECONDS * numbers.len() as f64);
        let numbers = numbers.clone();
        Candidate::new(packing.cost + NODE_BITS + time, move || {
            let unsigned = PType::integer(numbers.ptype.width(), false);
            let to_unsigned = |&key: &i64| key_of(unsigned, zigzag(key) as i64);
            let keys = numbers.keys.iter().map(to_unsigned).collect();
            let child = Numbers::new(unsigned, numbers.nullable, keys);
            ZigZag::of(self.pack(&child, child.zero(), packing.width)?)
        })
    }

    /// The best width for the `distance` of each key, with the wider ones as patches. Its cost is infinite if no width
    /// below the type's own holds most of the sample.
    fn best_packing(self, numbers: &Numbers, distance: impl Fn(i64) -> u64) -> Packing {
        let len = numbers.len();
        let sample = numbers.sample();
        let mut count_by_width = [0usize; 65];
        for &key in sample {
            count_by_width[width_of(distance(key))] += 1;
        }
        let full_width = width_of(distance(numbers.min).max(distance(numbers.max)));
        let position_bits = width_of(len as u64).min(MOST_POSITION_BITS);
        let value_bits = full_width.min(numbers.type_bits());
        let patch_cost = (position_bits + value_bits) as f64 + self.time_cost(PATCH_NANOSECONDS);

        // Each step down in width turns more of the sample into patches.
        let mut best = Packing {
            width: 0,
            cost: f64::INFINITY,
        };
        let mut wider = 0;
        for width in (1..=full_width).rev() {
            let mut cost = (len.next_multiple_of(BLOCK) * width) as f64;
            if width < full_width {
                // A sample without wide values only shows that they are rare, so half of one is added.
                let patches = (wider as f64 + 0.5) * len as f64 / sample.len() as f64;
                cost += patches * patch_cost + PATCHES_OVERHEAD_BITS;
            }
            if cost < best.cost && 2 * wider < sample.len() && width < numbers.type_bits() {
                best = Packing { width, cost };
            }
            wider += count_by_width[width];
        }
        best
    }

    /// Packs the distances from `base` in `width` bits, with the wider ones as patches.
    fn pack(self, numbers: &Numbers, base: i64, width: usize) -> Result<Array> {
        let mut distances = BitPacked::of(numbers.dtype(), &numbers.keys, base, width)?;
        let rows = numbers.rows_wider_than(base, width);
        if !rows.is_empty() {
            let values = rows.iter().map(|&row| numbers.keys[row].wrapping_sub(base));
            let values = self.patch_values(Numbers::of(numbers.ptype, values));
            let positions = self.plan_leaf(Numbers::unsigned(numbers.len(), rows.into_iter()));
            distances = distances.patched(positions.build()?, values.build()?)?;
        }
        numbers.over_base(distances, base)
    }

    /// The cascade for the values of patches. A block or more of them is packed without patches of its own.
    fn patch_values(self, values: Rc<Numbers>) -> Candidate {
        let width = values.width();
        if values.len() < BLOCK || width >= values.usable_bits() || width == 0 {
            return self.plan_leaf(values);
        }
        let pco = self.try_pco(&values);
        let bits = (values.len().next_multiple_of(BLOCK) * width) as f64;
        Candidate::new(bits, move || self.pack(&values, values.min, width)).or_cheaper(pco)
    }

    /// A base and a width for each stretch, which suits numbers that drift.
    pub(super) fn stretches(self, numbers: &Rc<Numbers>) -> Option<Candidate> {
        if numbers.blocks.len() < 2 || numbers.width() >= numbers.usable_bits() {
            return None;
        }
        let mut best_blocks = 1;
        let mut best_cost = f64::INFINITY;
        for blocks in STRETCH_BLOCKS {
            if blocks >= numbers.blocks.len() {
                break;
            }
            let cost = self.stretches_cost(numbers, blocks);
            if cost < best_cost {
                best_blocks = blocks;
                best_cost = cost;
            }
        }
        let numbers = numbers.clone();
        Some(Candidate::new(best_cost + 2.0 * NODE_BITS, move || {
            numbers.in_stretches(best_blocks)
        }))
    }

    fn stretches_cost(self, numbers: &Numbers, blocks: usize) -> f64 {
        let overhead = STRETCH_BITS + self.time_cost(STRETCH_NANOSECONDS);
        let mut cost = 0.0;
        for stretch in numbers.blocks.chunks(blocks) {
            let packed_bits = stretch.len() * BLOCK * KeyBounds::around(stretch).width();
            cost += packed_bits as f64 + overhead;
        }
        cost
    }
}
