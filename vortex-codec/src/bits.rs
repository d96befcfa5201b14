//! Bitmaps from comparisons. Comparing into bytes and then packing those is the shape that vectorizes.
#![allow(unsafe_code)]

use crate::{Word, vectorized};

/// The top bit of each byte.
#[inline(always)]
fn top_bits(bytes: &[u8; 64]) -> u64 {
    #[cfg(target_arch = "x86_64")]
    return bytemuck::cast::<_, [std::arch::x86_64::__m128i; 4]>(*bytes)
        .iter()
        .rev()
        .fold(0, |word, &part| {
            // SAFETY: SSE2 is part of x86-64.
            word << 16 | unsafe { std::arch::x86_64::_mm_movemask_epi8(part) } as u64
        });
    #[cfg(not(target_arch = "x86_64"))]
    bytemuck::cast::<_, [u64; 8]>(*bytes)
        .iter()
        .rev()
        .fold(0, |word, part| {
            word << 8 | (part & 0x8080_8080_8080_8080).wrapping_mul(0x0002_0408_1020_4081) >> 56
        })
}

/// Sets bit `i` of `out` where `values[i]` passes `test`, and leaves the other bits alone.
#[inline(always)]
pub fn mark<T: Copy>(values: &[T], out: &mut [u64], test: impl Fn(T) -> bool) {
    vectorized!({
        let (whole, rest) = values.as_chunks::<64>();
        for (word, values) in out.iter_mut().zip(whole) {
            let mut bytes = [0; 64];
            for (byte, &value) in bytes.iter_mut().zip(values) {
                *byte = u8::from(test(value)).wrapping_neg();
            }
            *word |= top_bits(&bytes);
        }
        for (bit, &value) in rest.iter().enumerate() {
            out[whole.len()] |= u64::from(test(value)) << bit;
        }
    })
}

/// [`mark`]s the values in `low ..= low + span`, wrapping, so that the one kernel serves signed integers too.
pub fn mark_range<T: Word>(values: &[T], low: T, span: T, out: &mut [u64]) {
    mark(values, out, move |value| value.wrapping_sub(&low) <= span);
}

/// Writes each bit of `bits` as a byte, 0 or 1, for as many bytes as `out` has.
pub fn spread(bits: &[u8], out: &mut [u8]) {
    let eight = |byte: u8| {
        let one_bit_each =
            u64::from(byte).wrapping_mul(0x0101_0101_0101_0101) & 0x8040_2010_0804_0201;
        ((one_bit_each + 0x7F7F_7F7F_7F7F_7F7F) >> 7 & 0x0101_0101_0101_0101).to_le_bytes()
    };
    let (whole, rest) = out.as_chunks_mut::<8>();
    whole
        .iter_mut()
        .zip(bits)
        .for_each(|(out, &byte)| *out = eight(byte));
    if !rest.is_empty() {
        rest.copy_from_slice(&eight(bits[whole.len()])[..rest.len()]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marking_and_spreading_agree_with_a_plain_loop() {
        for len in [0, 1, 63, 64, 65, 1000] {
            let values: Vec<i16> = (0..len).map(|i| (i * 37 % 101 - 50) as i16).collect();
            let (mut words, mut bytes) = ([0; 16], vec![9; values.len()]);
            mark_range::<u16>(bytemuck::cast_slice(&values), -7i16 as u16, 20, &mut words);
            spread(bytemuck::bytes_of(&words), &mut bytes);
            assert_eq!(
                bytes,
                values
                    .iter()
                    .map(|v| u8::from((-7..=13).contains(v)))
                    .collect::<Vec<_>>()
            );
        }
    }
}
