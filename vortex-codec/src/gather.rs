//! Dictionary lookup, and run expansion.
#![allow(unsafe_code)]

use crate::vectorized;
use crate::word::{Word, greatest};

/// A loop over single values spends more on counting than on copying.
const GATHERED_AT_ONCE: usize = 8;

/// Writes `values[code]` for each code. Returns false, having written nothing, if a code is out of range.
///
/// ```
/// use vortex_codec::gather::gather;
///
/// let mut out = [0; 3];
/// assert!(gather(&[70, 80], &[1u8, 0, 1], &mut out));
/// assert_eq!(out, [80, 70, 80]);
/// ```
#[must_use]
pub fn gather<T: Copy, C: Word>(values: &[T], codes: &[C], out: &mut [T]) -> bool {
    // One vectorized pass over the codes is cheaper than a check on each lookup.
    if greatest(codes).widen() >= values.len() as u64 {
        return codes.is_empty();
    }
    // SAFETY: the greatest code is in range. `Word` is sealed, so its comparisons can be trusted.
    let value_of = |code: C| unsafe { *values.get_unchecked(code.widen() as usize) };
    let len = codes.len().min(out.len());
    let (code_groups, last_codes) = codes[..len].as_chunks::<GATHERED_AT_ONCE>();
    let (groups, last) = out[..len].as_chunks_mut::<GATHERED_AT_ONCE>();
    for (out, codes) in groups.iter_mut().zip(code_groups) {
        *out = std::array::from_fn(|slot| value_of(codes[slot]));
    }
    for (out, &code) in last.iter_mut().zip(last_codes) {
        *out = value_of(code);
    }
    true
}

/// Fills `out` with runs. Run `j` holds `values[j]`, and ends before row `ends[j]`, where `out` starts at row `first`.
/// The ends increase and are above `first`.
///
/// ```
/// let mut rows_10_to_15 = ['?'; 5];
/// vortex_codec::gather::expand_runs(&['a', 'b'], &[12, 99], 10, &mut rows_10_to_15);
/// assert_eq!(rows_10_to_15, ['a', 'a', 'b', 'b', 'b']);
/// ```
pub fn expand_runs<T: Copy>(values: &[T], ends: &[u64], first: u64, out: &mut [T]) {
    const SHORT_STRIDE: usize = 8;
    const LONG_STRIDE: usize = 32;
    // Most runs fit a stride that is twice their mean length.
    if 2 * out.len() <= SHORT_STRIDE * values.len() || size_of::<T>() > size_of::<u64>() {
        vectorized!(expand_in_strides::<T, SHORT_STRIDE>(
            values, ends, first, out
        ));
    } else {
        vectorized!(expand_in_strides::<T, LONG_STRIDE>(
            values, ends, first, out
        ));
    }
}

/// Writes a run of up to `STRIDE` values as that many whatever its length, which spares a mispredicted branch. The next
/// run overwrites the excess.
#[inline(always)]
fn expand_in_strides<T: Copy, const STRIDE: usize>(
    values: &[T],
    ends: &[u64],
    first: u64,
    out: &mut [T],
) {
    let mut start = 0;
    for (&value, &end) in values.iter().zip(ends) {
        let end = ((end - first) as usize).min(out.len());
        match out[start..].first_chunk_mut::<STRIDE>() {
            Some(stride) if end - start <= STRIDE => *stride = [value; STRIDE],
            _ => out[start..end].fill(value),
        }
        start = end;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_past_the_end_is_refused() {
        let mut out = [0; 3];
        assert!(gather(&[7, 8], &[1u8, 0, 1], &mut out));
        assert_eq!(out, [8, 7, 8]);
        assert!(!gather(&[7, 8], &[1u8, 2, 1], &mut out));
    }

    #[test]
    fn runs_of_any_length_are_expanded() {
        for run in [1, 4, 5, 8, 9, 31, 32, 33, 100] {
            let values: Vec<usize> = (0..20).collect();
            let ends: Vec<u64> = (1..=20).map(|count| (count * run) as u64).collect();
            let mut out = vec![99; 20 * run];
            expand_runs(&values, &ends, 0, &mut out);
            assert_eq!(out, Vec::from_iter((0..20 * run).map(|row| row / run)));
        }
    }

    #[test]
    fn runs_are_cut_to_the_output() {
        let mut out = [0; 14];
        expand_runs(&[1, 2, 3], &[7, 17, 40], 5, &mut out);
        assert_eq!(out, [1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3]);
    }
}
