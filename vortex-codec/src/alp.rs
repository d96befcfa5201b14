//! ALP: floats that were decimals once, stored as integers and two powers of ten.
//!
//! ```
//! use vortex_codec::alp::Exponents;
//!
//! let hundredths = Exponents { up: 2, down: 0 };
//! let mut digits = [0; 3];
//! let exceptions = hundredths.encode(&[2.5, f64::NAN, 0.25], &mut digits);
//! assert_eq!([digits[0], digits[2]], [250, 25]);
//! // A value that has no digits is the caller's to store.
//! assert_eq!(exceptions, [1]);
//!
//! hundredths.decode::<f64>(&mut digits);
//! assert_eq!(f64::from_bits(digits[0] as u64), 2.5);
//! ```

use std::ops::{Add, Mul, Sub};

use bytemuck::Pod;

use crate::bits::mark;
use crate::sealed::Sealed;
use crate::vectorized;
use crate::word::Integer;

/// Values are decoded this many at a time, so that they stay in registers between their check and their conversion.
const DECODE_GROUP: usize = 32;
/// Values are encoded this many at a time.
const ENCODE_GROUP: usize = 256;

/// A float that ALP can encode: `f32` or `f64`.
pub trait AlpFloat:
    Sealed + Pod + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    /// The signed integer of the same width.
    type Int: Integer;
    /// The floats nearest to the powers of ten.
    const UP: &[Self];
    /// The floats nearest to the inverse powers of ten.
    const DOWN: &[Self];
    /// Adding this to a float of less than a third of its size rounds that, and leaves the integer in the low bits.
    const MAGIC: Self;
    /// Integers of fewer bits than this, and a sign, convert by way of [`Self::MAGIC`].
    const MAGIC_BITS: usize;

    /// The nearest float.
    fn from_int(int: Self::Int) -> Self;

    /// The integer part, saturating.
    fn to_int(self) -> Self::Int;
}

impl AlpFloat for f32 {
    type Int = i32;
    const UP: &[Self] = &[1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10];
    const DOWN: &[Self] = &[
        1e0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10,
    ];
    const MAGIC: Self = (3u32 << 22) as Self;
    const MAGIC_BITS: usize = 22;

    #[inline(always)]
    fn from_int(int: i32) -> Self {
        int as Self
    }

    #[inline(always)]
    fn to_int(self) -> i32 {
        self as i32
    }
}

impl AlpFloat for f64 {
    type Int = i64;
    const UP: &[Self] = &[
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
        1e17, 1e18,
    ];
    const DOWN: &[Self] = &[
        1e0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-11, 1e-12, 1e-13,
        1e-14, 1e-15, 1e-16, 1e-17, 1e-18,
    ];
    const MAGIC: Self = (3u64 << 51) as Self;
    const MAGIC_BITS: usize = 51;

    #[inline(always)]
    fn from_int(int: i64) -> Self {
        int as Self
    }

    #[inline(always)]
    fn to_int(self) -> i64 {
        self as i64
    }
}

/// The two powers of ten. Both are indices into [`AlpFloat::UP`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exponents {
    /// Values are multiplied by ten to this power,
    pub up: usize,
    /// and then divided by ten to this one.
    pub down: usize,
}

#[inline(always)]
fn bits<F: AlpFloat>(value: F) -> F::Int {
    bytemuck::cast(value)
}

#[inline(always)]
fn wrapping_add<T: Integer>(left: T, right: T) -> T {
    left.wrapping_add(&right)
}

/// `int` moved up so far that, if it is small enough for [`AlpFloat::MAGIC`], only its low `MAGIC_BITS + 1` bits can
/// be set.
#[inline(always)]
fn biased<F: AlpFloat>(int: F::Int) -> F::Int {
    wrapping_add(int, F::Int::truncate(1 << F::MAGIC_BITS))
}

/// Whether all the integers are small enough for [`AlpFloat::MAGIC`].
#[inline(always)]
fn all_small<F: AlpFloat>(ints: &[F::Int]) -> bool {
    let zero = F::Int::truncate(0);
    let any_bits = ints.iter().fold(zero, |any, &int| any | biased::<F>(int));
    any_bits.unsigned().widen() >> (F::MAGIC_BITS + 1) == 0
}

/// [`AlpFloat::from_int`] for a small integer, by two additions. AVX2 has no instruction that converts 64 bits.
#[inline(always)]
fn from_small_int<F: AlpFloat>(int: F::Int) -> F {
    bytemuck::cast::<_, F>(wrapping_add(int, bits(F::MAGIC))) - F::MAGIC
}

#[inline(always)]
fn decode_any_size<F: AlpFloat>(values: &mut [F::Int], up: F, down: F) {
    for value in values {
        *value = bits(F::from_int(*value) * up * down);
    }
}

impl Exponents {
    /// The float that `int` stands for. It never decreases as `int` grows.
    #[inline(always)]
    pub fn decode_one<F: AlpFloat>(self, int: F::Int) -> F {
        // The format fixes the order of these two multiplications, because each one rounds.
        F::from_int(int) * F::UP[self.down] * F::DOWN[self.up]
    }

    /// The integer for `value`, if that decodes to the same bits.
    #[inline(always)]
    pub fn encode_one<F: AlpFloat>(self, value: F) -> Option<F::Int> {
        let int = self.nearest(value);
        (bits::<F>(self.decode_one(int)) == bits(value)).then_some(int)
    }

    #[inline(always)]
    fn nearest<F: AlpFloat>(self, value: F) -> F::Int {
        let scaled = value * F::UP[self.up] * F::DOWN[self.down];
        (scaled + F::MAGIC - F::MAGIC).to_int()
    }

    /// Replaces each integer by the bits of its float.
    pub fn decode<F: AlpFloat>(self, values: &mut [F::Int]) {
        let up = F::UP[self.down];
        let down = F::DOWN[self.up];
        let (groups, rest) = values.as_chunks_mut::<DECODE_GROUP>();
        vectorized!(for group in groups {
            if F::Int::BITS == 64 && all_small::<F>(group) {
                for value in group {
                    *value = bits(from_small_int::<F>(*value) * up * down);
                }
            } else {
                decode_any_size(group, up, down);
            }
        });
        decode_any_size(rest, up, down);
    }

    /// Writes the integer of each value, and returns the positions of the values that have none.
    pub fn encode<F: AlpFloat>(self, values: &[F], out: &mut [F::Int]) -> Vec<u32> {
        let zero = F::Int::truncate(0);
        let mut exceptions = Vec::new();
        let mut doubts = [zero; ENCODE_GROUP];
        let groups = values
            .chunks(ENCODE_GROUP)
            .zip(out.chunks_mut(ENCODE_GROUP));
        for (group, (values, out)) in groups.enumerate() {
            vectorized!(self.encode_as_small(values, out, &mut doubts));
            let mut marks = [0; ENCODE_GROUP / 64];
            mark(&doubts[..values.len()], &mut marks, |doubt| doubt != zero);
            for (word, mut rest) in marks.into_iter().enumerate() {
                while rest != 0 {
                    let slot = 64 * word + rest.trailing_zeros() as usize;
                    rest &= rest - 1;
                    match self.encode_one(values[slot]) {
                        Some(int) => out[slot] = int,
                        None => exceptions.push((ENCODE_GROUP * group + slot) as u32),
                    }
                }
            }
        }
        exceptions
    }

    /// Encodes without a branch, as if all the integers were small and exact. One that is not leaves bits in `doubts`.
    #[inline(always)]
    fn encode_as_small<F: AlpFloat>(self, values: &[F], out: &mut [F::Int], doubts: &mut [F::Int]) {
        let up = F::UP[self.up];
        let down = F::DOWN[self.down];
        let back_up = F::UP[self.down];
        let back_down = F::DOWN[self.up];
        let minus_magic = F::Int::truncate(bits(F::MAGIC).widen().wrapping_neg());
        let too_large = F::Int::truncate(u64::MAX << (F::MAGIC_BITS + 1));
        for ((&value, out), doubt) in values.iter().zip(out).zip(doubts) {
            let with_magic = value * up * down + F::MAGIC;
            *out = wrapping_add(bits(with_magic), minus_magic);
            let decoded = (with_magic - F::MAGIC) * back_up * back_down;
            *doubt = (bits(decoded) ^ bits(value)) | (biased::<F>(*out) & too_large);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn agrees<F: AlpFloat>(values: &[F], exponents: Exponents) {
        let mut ints = vec![F::Int::truncate(0); values.len()];
        let exceptions = exponents.encode(values, &mut ints);
        for (at, &value) in values.iter().enumerate() {
            assert_eq!(
                exponents.encode_one(value),
                (!exceptions.contains(&(at as u32))).then_some(ints[at])
            );
        }
        for part in ints.chunks(50) {
            let mut decoded = part.to_vec();
            exponents.decode::<F>(&mut decoded);
            assert_eq!(
                decoded,
                part.iter()
                    .map(|&int| bits::<F>(exponents.decode_one(int)))
                    .collect::<Vec<_>>()
            );
        }
    }

    #[test]
    fn the_vector_paths_agree_with_the_formula() {
        let mut rng = StdRng::seed_from_u64(2);
        let mut values: Vec<f64> = (0..900)
            .map(|_| f64::from(rng.random_range(-99_999..99_999)) / 100.0)
            .collect();
        values.extend([
            f64::NAN,
            f64::INFINITY,
            -0.0,
            1e15,
            -3e16,
            1e300,
            std::f64::consts::PI,
        ]);
        values.extend((40..64).flat_map(|bits| [2f64.powi(bits), -(2f64.powi(bits))]));
        for (up, down) in [(0, 0), (2, 0), (10, 8)] {
            agrees(&values, Exponents { up, down });
            agrees(
                &values.iter().map(|&value| value as f32).collect::<Vec<_>>(),
                Exponents { up, down },
            );
        }
        assert_eq!(Exponents { up: 14, down: 12 }.decode_one::<f64>(35), 0.35);
    }
}
