//! Bit-packing, over a base or zigzagged, for the whole array or stretch by stretch.

use std::ops::Range;
use std::rc::Rc;

use vortex_array::{Array, BLOCK, PType, Result, with_word};
use vortex_codec::{Integer, Word, bits};

use super::numbers::{KeyBounds, Numbers, with_distances};
use super::passes::marked_rows;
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

    /// The low `width` bits of how far `rows` are above the key `base`.
    fn bit_packed(&self, rows: Range<usize>, base: i64, width: usize) -> Result<Array> {
        let base_distance = base.wrapping_sub(self.min) as u64;
        with_distances!(self, distances => {
            BitPacked::of_any_base(self.dtype(), &distances[rows], base_distance, width)
        })
    }

    /// The rows that are below the key `base`, or more than `width` bits above it. Some row is neither.
    fn rows_wider_than(&self, base: i64, width: usize) -> Vec<u32> {
        let fitting = KeyBounds {
            min: base.max(self.min),
            max: base.saturating_add_unsigned((1 << width) - 1).min(self.max),
        };
        with_distances!(self, distances => self.rows_outside(distances, fitting))
    }

    fn rows_outside<W: Word>(&self, distances: &[W], fitting: KeyBounds) -> Vec<u32> {
        let low = W::truncate(fitting.min.abs_diff(self.min));
        let span = W::truncate(fitting.max.abs_diff(fitting.min));
        let mut marks = vec![0; self.len().div_ceil(64)];
        let blocks = distances.chunks(BLOCK).zip(&self.blocks);
        for ((distances, bounds), marks) in blocks.zip(marks.chunks_mut(BLOCK / 64)) {
            if bounds.min < fitting.min || bounds.max > fitting.max {
                bits::mark(distances, marks, move |own| own.wrapping_sub(&low) > span);
            }
        }
        marked_rows(&marks)
    }

    /// Stretches of `blocks` blocks, each packed over its own least number.
    fn in_stretches(&self, blocks: usize) -> Result<Array> {
        let mut chunks = Vec::with_capacity(self.blocks.len().div_ceil(blocks));
        for (index, block_bounds) in self.blocks.chunks(blocks).enumerate() {
            let start = index * blocks * BLOCK;
            let rows = start..self.len().min(start + blocks * BLOCK);
            let bounds = KeyBounds::around(block_bounds);
            if bounds.width() == 0 {
                chunks.push(self.constant(bounds.min, rows.len()).build()?);
            } else {
                let packed = self.bit_packed(rows, bounds.min, bounds.width())?;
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
            let child = with_word!(unsigned.width(), T => {
                let values = numbers.map_keys(|key| T::truncate(zigzag(key)));
                Numbers::new(unsigned, numbers.nullable, &values)
            });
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
        let mut distances = numbers.bit_packed(0..numbers.len(), base, width)?;
        let rows = numbers.rows_wider_than(base, width);
        if !rows.is_empty() {
            let values = self.patch_values(numbers.above(base, &rows));
            let positions = self.plan_leaf(Numbers::unsigned(numbers.len(), &rows));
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
        let bits = (values.len().next_multiple_of(BLOCK) * width) as f64;
        let own = values.clone();
        let packed = Candidate::new(bits, move || self.pack(&own, own.min, width));
        packed.or_cheapest(Vec::from_iter(self.pco_prospect(&values)))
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
