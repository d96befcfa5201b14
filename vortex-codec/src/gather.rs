//! Dictionary lookup, and run expansion.
#![allow(unsafe_code)]

use crate::vectorized;
use crate::word::{Word, greatest};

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
    for (out, code) in out.iter_mut().zip(codes) {
        // SAFETY: the greatest code is in range. `Word` is sealed, so its comparisons can be trusted.
        *out = unsafe { *values.get_unchecked(code.widen() as usize) };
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
    /// Short runs are written as this many values whatever their length, which spares a mispredicted branch each.
    /// The next run overwrites the excess.
    const STRIDE: usize = 8;
    vectorized!({
        let mut start = 0;
        for (&value, &end) in values.iter().zip(ends) {
            let end = ((end - first) as usize).min(out.len());
            match out[start..].first_chunk_mut::<STRIDE>() {
                Some(stride) if end - start <= STRIDE => *stride = [value; STRIDE],
                _ => out[start..end].fill(value),
            }
            start = end;
        }
    })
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
    fn runs_are_cut_to_the_output() {
        let mut out = [0; 14];
        expand_runs(&[1, 2, 3], &[7, 17, 40], 5, &mut out);
        assert_eq!(out, [1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3]);
    }
}
