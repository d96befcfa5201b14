//! Reductions of one block of numbers. Null rows are blended away, so that each loop vectorizes with or without them.

use arrow_buffer::i256;
use bytemuck::Pod;
use vortex_buffer::{Mask, Scratch, Valid};
use vortex_codec::{Integer, bits, vectorized};

/// A sum of floats is kept in this many parts, whatever the width of the CPU's vectors.
const SUM_LANES: usize = 16;

/// The least and the greatest of some values.
#[derive(Clone, Copy)]
pub(super) struct Extremes<T> {
    pub min: T,
    pub max: T,
}

impl<T> Extremes<T> {
    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Extremes<U> {
        Extremes {
            min: convert(self.min),
            max: convert(self.max),
        }
    }
}

impl<T: Ord> Extremes<T> {
    /// Those of two sets of values together. An empty set has none.
    pub fn merge(left: Option<Self>, right: Option<Self>) -> Option<Self> {
        match (left, right) {
            (Some(left), Some(right)) => Some(Self {
                min: left.min.min(right.min),
                max: left.max.max(right.max),
            }),
            (only, None) | (None, only) => only,
        }
    }
}

/// A byte for each of `len` bits, since a vector can blend by bytes.
#[inline(always)]
fn byte_mask(mask: &Mask, len: usize) -> Scratch<u8> {
    let mut bytes = Scratch::<u8>::new(len);
    bits::spread(mask.bytes(), &mut bytes);
    bytes
}

/// Folds the values, with `neutral` in place of each null.
#[inline(always)]
fn fold<T: Copy, A>(
    values: &[T],
    valid: Valid,
    neutral: T,
    start: A,
    step: impl Fn(A, T) -> A,
) -> A {
    let Some(valid) = valid else {
        let values = values.iter();
        return vectorized!(values.fold(start, |so_far, &value| step(so_far, value)));
    };
    let keep = byte_mask(&valid, values.len());
    let rows = values.iter().zip(&*keep);
    vectorized!(rows.fold(start, |so_far, (&value, &keep)| {
        step(so_far, if keep != 0 { value } else { neutral })
    }))
}

/// The least and the greatest key of the valid values.
pub(super) fn extremes<T: Copy, K: Ord + Copy>(
    values: &[T],
    valid: Valid,
    key: impl Fn(T) -> K,
) -> Option<Extremes<K>> {
    // Any valid value can stand in for the nulls.
    let first = match valid {
        Some(valid) => values[valid.ones(values.len()).next()?],
        None => *values.first()?,
    };
    let widen = |(min, max): (K, K), value| (min.min(key(value)), max.max(key(value)));
    let (min, max) = fold(values, valid, first, (key(first), key(first)), widen);
    Some(Extremes { min, max })
}

/// The exact sum of the valid values. They are at most a block, so the narrow sums here cannot overflow.
pub(super) fn integer_sum<T: Integer>(values: &[T], valid: Valid) -> i128 {
    match T::BITS {
        ..=16 => {
            let add = |sum: i32, value: T| sum.wrapping_add(value.widen() as i32);
            fold(values, valid, T::zero(), 0, add).into()
        }
        32 => {
            let add = |sum: i64, value: T| sum.wrapping_add(value.widen() as i64);
            fold(values, valid, T::zero(), 0, add).into()
        }
        _ => sum_of_64_bits(values, valid),
    }
}

/// No vector has lanes of 128 bits. So the plain sum is left to wrap, and the sum of the values' high halves tells
/// what it lost.
#[inline(always)]
fn sum_of_64_bits<T: Integer>(values: &[T], valid: Valid) -> i128 {
    // This makes every value unsigned, and is taken off at the end.
    let bias = T::min_value().widen();
    let add = |(wrapped, high): (u64, u64), value: T| {
        let value = value.widen() ^ bias;
        (wrapped.wrapping_add(value), high.wrapping_add(value >> 32))
    };
    let (wrapped, high) = fold(values, valid, T::zero(), (0, 0), add);
    let low = wrapped.wrapping_sub(high << 32);
    (i128::from(high) << 32) + i128::from(low) - i128::from(bias) * values.len() as i128
}

/// The sum of the valid values, added in an order that is the same on every CPU.
pub(super) fn float_sum<T: Pod>(values: &[T], valid: Valid, to_f64: impl Fn(T) -> f64) -> f64 {
    if let Some(valid) = valid {
        let keep = byte_mask(&valid, values.len());
        let mut zero_for_null = Scratch::<T>::new(values.len());
        let rows = zero_for_null.iter_mut().zip(values).zip(&*keep);
        vectorized!(rows.for_each(|((out, &value), &keep)| {
            *out = if keep != 0 { value } else { T::zeroed() };
        }));
        return float_sum(&zero_for_null, None, to_f64);
    }
    let (groups, rest) = values.as_chunks::<SUM_LANES>();
    let mut sums = [0.0; SUM_LANES];
    vectorized!(for group in groups {
        sums = std::array::from_fn(|lane| sums[lane] + to_f64(group[lane]));
    });
    let rest = rest.iter().map(|&value| to_f64(value));
    sums.into_iter().chain(rest).sum()
}

/// The decimals as 64-bit integers, if they all fit, as they nearly always do.
pub(super) fn narrowed(decimals: &[i128]) -> Option<Scratch<i64>> {
    let mut narrow = Scratch::<i64>::new(decimals.len());
    let halves = bytemuck::cast_slice::<_, [i64; 2]>(decimals);
    let rows = narrow.iter_mut().zip(halves);
    // A value fits if its high half only repeats the sign of its low half.
    let mut excess = 0;
    vectorized!(for (narrow, &[low, high]) in rows {
        *narrow = low;
        excess |= high ^ (low >> 63);
    });
    (excess == 0).then_some(narrow)
}

/// The value in a cell of 32 bytes.
#[inline(always)]
pub(super) fn wide_decimal([low, high]: [u128; 2]) -> i256 {
    i256::from_parts(low, high as i128)
}
