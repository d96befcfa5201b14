//! Reductions of one block of numbers. Null rows are blended away, so that each loop vectorizes with or without them.

use bytemuck::Pod;
use vortex_buffer::{Scratch, Valid};
use vortex_codec::{Integer, bits, vectorized};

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
        return vectorized!(
            values
                .iter()
                .fold(start, |so_far, &value| step(so_far, value))
        );
    };
    let mut keep = Scratch::<u8>::new(values.len());
    bits::spread(valid.bytes(), &mut keep);
    let rows = values.iter().zip(&*keep);
    vectorized!(rows.fold(start, |so_far, (&value, &keep)| step(
        so_far,
        if keep != 0 { value } else { neutral }
    )))
}

/// The least and the greatest key of the valid values.
pub(super) fn extremes<T: Copy, K: Ord + Copy>(
    values: &[T],
    valid: Valid,
    key: impl Fn(T) -> K,
) -> Option<(K, K)> {
    let first = *values.get(valid.map_or(Some(0), |valid| valid.ones(values.len()).next())?)?;
    let widen = |(min, max): (K, K), value| (min.min(key(value)), max.max(key(value)));
    Some(fold(values, valid, first, (key(first), key(first)), widen))
}

/// The exact sum of the valid values.
pub(super) fn integer_sum<T: Integer>(values: &[T], valid: Valid) -> i128 {
    match T::BITS {
        ..=16 => fold(values, valid, T::zero(), 0i32, |sum, value| {
            sum.wrapping_add(value.widen() as i32)
        })
        .into(),
        32 => fold(values, valid, T::zero(), 0i64, |sum, value| {
            sum.wrapping_add(value.widen() as i64)
        })
        .into(),
        _ => {
            // The sum of the high halves tells how often the plain sum wrapped. The bias makes every value unsigned.
            let bias = T::min_value().widen();
            let (wrapped, high) = fold(
                values,
                valid,
                T::zero(),
                (0u64, 0u64),
                |(wrapped, high), value| {
                    let value = value.widen() ^ bias;
                    (wrapped.wrapping_add(value), high.wrapping_add(value >> 32))
                },
            );
            let low = wrapped.wrapping_sub(high << 32);
            (i128::from(high) << 32) + i128::from(low) - i128::from(bias) * values.len() as i128
        }
    }
}

/// The sum of the valid values, added in an order that is the same on every CPU.
pub(super) fn float_sum<T: Pod>(values: &[T], valid: Valid, to_f64: impl Fn(T) -> f64) -> f64 {
    const LANES: usize = 16;
    if let Some(valid) = valid {
        let (mut keep, mut kept) = (
            Scratch::<u8>::new(values.len()),
            Scratch::<T>::new(values.len()),
        );
        bits::spread(valid.bytes(), &mut keep);
        let rows = kept.iter_mut().zip(values).zip(&*keep);
        vectorized!(rows.for_each(
            |((kept, &value), &keep)| *kept = if keep != 0 { value } else { T::zeroed() }
        ));
        return float_sum(&kept, None, to_f64);
    }
    let (whole, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    vectorized!(for values in whole {
        sums = std::array::from_fn(|lane| sums[lane] + to_f64(values[lane]));
    });
    sums.into_iter()
        .chain(rest.iter().map(|&value| to_f64(value)))
        .sum()
}

/// The decimals as 64-bit integers, if they all fit, as they nearly always do.
pub(super) fn narrowed(decimals: &[i128]) -> Option<Scratch<i64>> {
    let (mut narrow, mut excess) = (Scratch::<i64>::new(decimals.len()), 0);
    let rows = narrow
        .iter_mut()
        .zip(bytemuck::cast_slice::<_, [i64; 2]>(decimals));
    vectorized!(for (narrow, &[low, high]) in rows {
        *narrow = low;
        excess |= high ^ low >> 63;
    });
    (excess == 0).then_some(narrow)
}
