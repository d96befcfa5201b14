//! The sums of one product.

use std::ops::Range;

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2};
use vortex_codec::vectorized;

use super::cost::Shape;
use super::fold::{LEFT, RIGHT};
use super::operand::{Extra, Factor, meet};
use super::product::{FactorType, Product};

/// The kernel computes blocks of 8 by 8. Where most of one would be padding, a dot product for each group is quicker.
const MIN_KERNEL_LEN: usize = 4;
/// The kernel copies so much of each line at a time.
const KERNEL_DEPTH: usize = 256;
/// Partial sums in a dot product. Their number is the same for every instruction set, and so is the result.
const LANES: usize = 16;

/// The two factors of a product.
pub struct Terms<'a> {
    pub product: Product,
    pub factors: [&'a Factor; 2],
}

/// The most that the kernel allocates for so many lines of both sides together.
pub fn kernel_bytes(lines: usize, shape: Shape) -> usize {
    (lines + 2 * LANES) * shape.summed.min(KERNEL_DEPTH) * size_of::<f64>()
}

impl Terms<'_> {
    /// Whether the matrix kernel serves. It cannot round each product to 32 bits.
    pub fn suit_kernel(&self, shape: Shape) -> bool {
        self.product.factor_type != FactorType::Single
            && shape.free.iter().all(|&len| len >= MIN_KERNEL_LEN)
    }

    /// For each of the left `lines` and each of the right ones, the unscaled sum over their cells.
    pub fn multiply(&self, lines: [Range<usize>; 2], line_len: usize, out: &mut [f64]) {
        let [left, right] = [LEFT, RIGHT].map(|side| {
            let Range { start, end } = lines[side];
            let cells = &self.factors[side].cells[start * line_len..end * line_len];
            ArrayView2::from_shape((end - start, line_len), cells).expect("whole lines")
        });
        let mut out = ArrayViewMut2::from_shape((left.nrows(), right.nrows()), out)
            .expect("a sum for each pair of lines");
        general_mat_mul(1.0, &left, &right.t(), 0.0, &mut out);
    }

    /// The scaled sum over the cells of two lines.
    #[inline]
    pub fn dot(&self, lines: [usize; 2]) -> f64 {
        let left = self.factors[LEFT].line(lines[LEFT]);
        let right = self.factors[RIGHT].line(lines[RIGHT]);
        let single = |left: f64, right: f64| (left * right) as f32;
        let unscaled = match (self.product.factor_type, self.product.scale) {
            (_, Some(scale)) if scale.is_single => {
                return vectorized!(dot(left, right, |a, b| scale
                    .of_single(single(a, b))
                    .into()));
            }
            (FactorType::Single, _) => vectorized!(dot(left, right, |a, b| single(a, b).into())),
            _ => vectorized!(dot(left, right, |a, b| a * b)),
        };
        self.product.scaled(unscaled)
    }

    /// The sum of the terms of two lines in which an extra takes part. Like the engine's sums, it is never -0.
    #[inline]
    pub fn of_extras(&self, lines: [usize; 2]) -> f64 {
        let extras = [LEFT, RIGHT].map(|side| self.factors[side].extras_of(lines[side]));
        if extras.iter().all(|extras| extras.is_empty()) {
            return 0.0;
        }
        self.with_cells(extras[LEFT], RIGHT, lines[RIGHT])
            + self.with_cells(extras[RIGHT], LEFT, lines[LEFT])
            + self.with_each_other(extras)
    }

    fn with_cells(&self, extras: &[Extra], other_side: usize, line: usize) -> f64 {
        let other = self.factors[other_side];
        let cells = other.line(line);
        let mut sum = 0.0;
        for extra in extras {
            // An infinity times the zero of an empty cell would be a NaN.
            if other.held.contains(line, extra.place) {
                sum += self.product.term(extra.value, cells[extra.place]);
            }
        }
        sum
    }

    fn with_each_other(&self, [left, mut right]: [&[Extra]; 2]) -> f64 {
        let mut sum = 0.0;
        for extra in left {
            let passed = right.iter().take_while(|other| other.place < extra.place);
            right = &right[passed.count()..];
            for other in right.iter().take_while(|other| other.place == extra.place) {
                sum += self.product.term(extra.value, other.value);
            }
        }
        sum
    }

    pub fn have_extras(&self) -> bool {
        self.factors.iter().any(|factor| !factor.extras.is_empty())
    }

    pub fn have_nulls(&self) -> bool {
        self.factors.iter().any(|factor| factor.has_nulls)
    }

    /// Whether two lines have a term that is not null.
    pub fn is_valid(&self, lines: [usize; 2]) -> bool {
        let [left, right] = [LEFT, RIGHT].map(|side| self.factors[side].valid.line(lines[side]));
        meet(left, right)
    }
}

#[inline(always)]
fn dot(left: &[f64], right: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let (left_blocks, left_rest) = left.as_chunks::<LANES>();
    let (right_blocks, right_rest) = right.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for (left, right) in left_blocks.iter().zip(right_blocks) {
        for lane in 0..LANES {
            lanes[lane] += term(left[lane], right[lane]);
        }
    }
    let rest = left_rest.iter().zip(right_rest).map(|(&a, &b)| term(a, b));
    lanes.into_iter().chain(rest).sum()
}
