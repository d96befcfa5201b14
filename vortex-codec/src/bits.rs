//! Bitmaps from comparisons. Comparing into bytes and then packing those is the shape that vectorizes.
#![allow(unsafe_code)]

use crate::vectorized;
use crate::word::Word;

/// The lowest bit of each byte of a word.
const LOW_BITS: u64 = 0x0101_0101_0101_0101;

/// The top bit of each byte.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn top_bits(bytes: &[u8; 64]) -> u64 {
    use std::arch::x86_64::{__m128i, _mm_movemask_epi8};

    let quarters: [__m128i; 4] = bytemuck::cast(*bytes);
    let mut word = 0;
    for &quarter in quarters.iter().rev() {
        // SAFETY: SSE2 is part of x86-64.
        word = word << 16 | unsafe { _mm_movemask_epi8(quarter) } as u64;
    }
    word
}

/// The top bit of each byte.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn top_bits(bytes: &[u8; 64]) -> u64 {
    /// Has every seventh bit set, so that a product with it lines the eight top bits up in the highest byte.
    const LINE_UP: u64 = 0x0002_0408_1020_4081;

    let eighths: [u64; 8] = bytemuck::cast(*bytes);
    let mut word = 0;
    for &eighth in eighths.iter().rev() {
        word = word << 8 | (eighth & LOW_BITS << 7).wrapping_mul(LINE_UP) >> 56;
    }
    word
}

/// Sets bit `i` of `out` where `values[i]` passes `predicate`, and leaves the other bits alone.
///
/// ```
/// let mut bitmap = [0];
/// vortex_codec::bits::mark(&[5, 20, 7, 30], &mut bitmap, |value| value > 10);
/// assert_eq!(bitmap, [0b1010]);
/// ```
#[inline(always)]
pub fn mark<T: Copy>(values: &[T], out: &mut [u64], predicate: impl Fn(T) -> bool) {
    vectorized!({
        let (whole, rest) = values.as_chunks::<64>();
        for (word, values) in out.iter_mut().zip(whole) {
            // 0xFF for a value that passes, which is what a vector comparison gives.
            let mut bytes = [0; 64];
            for (byte, &value) in bytes.iter_mut().zip(values) {
                *byte = u8::from(predicate(value)).wrapping_neg();
            }
            *word |= top_bits(&bytes);
        }
        for (bit, &value) in rest.iter().enumerate() {
            out[whole.len()] |= u64::from(predicate(value)) << bit;
        }
    })
}

/// [`mark`]s the values in `low ..= low + span`, wrapping, so that the one kernel serves signed integers too.
pub fn mark_range<T: Word>(values: &[T], low: T, span: T, out: &mut [u64]) {
    mark(values, out, move |value| value.wrapping_sub(&low) <= span);
}

/// Writes each bit of `bits` as a byte, 0 or 1, for as many bytes as `out` has.
pub fn spread(bits: &[u8], out: &mut [u8]) {
    let (whole, rest) = out.as_chunks_mut::<8>();
    for (out, &byte) in whole.iter_mut().zip(bits) {
        *out = spread_byte(byte);
    }
    if !rest.is_empty() {
        rest.copy_from_slice(&spread_byte(bits[whole.len()])[..rest.len()]);
    }
}

#[inline(always)]
fn spread_byte(byte: u8) -> [u8; 8] {
    /// Bit `i` of byte `i`.
    const DIAGONAL: u64 = 0x8040_2010_0804_0201;

    // Each of eight copies keeps one bit. Adding 127 carries that bit, wherever it is, to the top of its byte.
    let one_bit_each = u64::from(byte).wrapping_mul(LOW_BITS) & DIAGONAL;
    let at_top = one_bit_each + 127 * LOW_BITS;
    (at_top >> 7 & LOW_BITS).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marking_and_spreading_agree_with_a_plain_loop() {
        for len in [0, 1, 63, 64, 65, 1000] {
            let values: Vec<i16> = (0..len).map(|i| (i * 37 % 101 - 50) as i16).collect();
            let mut words = [0; 16];
            mark_range::<u16>(bytemuck::cast_slice(&values), -7i16 as u16, 20, &mut words);
            let mut bytes = vec![9; values.len()];
            spread(bytemuck::bytes_of(&words), &mut bytes);
            for (byte, value) in bytes.into_iter().zip(values) {
                assert_eq!(byte, u8::from((-7..=13).contains(&value)));
            }
        }
    }
}
