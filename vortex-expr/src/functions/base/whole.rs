//! Checked arithmetic on the integers of every width, written so that loops over it vectorise.

use std::fmt::Display;

use arrow_array::ArrowNativeTypeOp;
use arrow_buffer::i256;

use super::operands::Number;

use crate::number::scientific_float;

/// An integer, or the digits of a decimal. Each operation gives `None` where the result does not fit.
pub trait Whole: Number + ArrowNativeTypeOp + Ord + Display {
    fn plus(self, other: Self) -> Option<Self>;
    fn minus(self, other: Self) -> Option<Self>;
    fn times(self, other: Self) -> Option<Self>;
    fn from_i128(value: i128) -> Option<Self>;
    fn to_i128(self) -> Option<i128>;
    /// The same number as a float that has no fraction.
    fn from_f64(value: f64) -> Option<Self>;
    fn to_f64(self) -> f64;
    fn to_f32(self) -> f32;

    /// The same number in another type.
    #[inline(always)]
    fn convert<T: Whole>(self) -> Option<T> {
        T::from_i128(self.to_i128()?)
    }

    #[inline(always)]
    fn negated(self) -> Option<Self> {
        Self::ZERO.minus(self)
    }

    fn power_of_ten(exponent: u32) -> Option<Self> {
        Self::from_i128(10)?.pow_checked(exponent).ok()
    }

    /// Itself, if it lies strictly between `-limit` and `limit`.
    #[inline(always)]
    fn below(self, limit: Self) -> Option<Self> {
        (self < limit && self > limit.neg_wrapping()).then_some(self)
    }
}

/// `checked_add` reads the CPU's overflow flag, which vector instructions lack. These look at the bits instead.
macro_rules! whole {
    ($($rust:ty: $product:expr),*) => {$(
        impl Whole for $rust {
            #[inline(always)]
            fn plus(self, other: Self) -> Option<Self> {
                let sum = self.wrapping_add(other);
                let overflows = if Self::MIN == 0 {
                    sum < self
                } else {
                    ((self ^ sum) & (other ^ sum)) < Self::ZERO
                };
                (!overflows).then_some(sum)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Option<Self> {
                let difference = self.wrapping_sub(other);
                let overflows = if Self::MIN == 0 {
                    self < other
                } else {
                    ((self ^ other) & (self ^ difference)) < Self::ZERO
                };
                (!overflows).then_some(difference)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Option<Self> {
                $product(self, other)
            }

            #[inline(always)]
            fn from_i128(value: i128) -> Option<Self> {
                Self::try_from(value).ok()
            }

            #[inline(always)]
            fn to_i128(self) -> Option<i128> {
                Some(self.into())
            }

            #[inline(always)]
            fn from_f64(value: f64) -> Option<Self> {
                let fits = value >= Self::MIN as f64 && value < Self::MAX as f64 + 1.0;
                fits.then_some(value as Self)
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                // The CPU has no instruction for 128 bits.
                match self.convert::<i64>() {
                    Some(narrow) if Self::BITS == i128::BITS => narrow as f64,
                    _ => self as f64,
                }
            }

            #[inline(always)]
            fn to_f32(self) -> f32 {
                self as f32
            }
        }
    )*};
}

whole!(
    i8: product_in::<i8, i16>, i16: product_in::<i16, i32>, i32: product_in::<i32, i64>,
    u8: product_in::<u8, u16>, u16: product_in::<u16, u32>, u32: product_in::<u32, u64>,
    i64: i64::checked_mul, u64: u64::checked_mul, i128: wide_product
);

/// Multiplies in a type of twice the width.
#[inline(always)]
fn product_in<T: TryFrom<Wide>, Wide: From<T> + ArrowNativeTypeOp>(left: T, right: T) -> Option<T> {
    T::try_from(Wide::from(left).mul_wrapping(right.into())).ok()
}

/// Nearly all decimals fit 64 bits, and their product is then one instruction.
#[inline(always)]
fn wide_product(left: i128, right: i128) -> Option<i128> {
    match (i64::try_from(left), i64::try_from(right)) {
        (Ok(left), Ok(right)) => Some(i128::from(left) * i128::from(right)),
        _ => left.checked_mul(right),
    }
}

impl Whole for i256 {
    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }

    fn minus(self, other: Self) -> Option<Self> {
        self.checked_sub(other)
    }

    fn times(self, other: Self) -> Option<Self> {
        self.checked_mul(other)
    }

    fn from_i128(value: i128) -> Option<Self> {
        Some(i256::from_i128(value))
    }

    fn to_i128(self) -> Option<i128> {
        i256::to_i128(self)
    }

    fn from_f64(value: f64) -> Option<Self> {
        i256::from_f64(value)
    }

    fn to_f64(self) -> f64 {
        match i256::to_i128(self) {
            Some(narrow) => Whole::to_f64(narrow),
            None => scientific_float(self, 0),
        }
    }

    fn to_f32(self) -> f32 {
        Whole::to_f64(self) as f32
    }
}

/// Evaluates the expression with `$T` naming the Rust type of a decimal's digits.
macro_rules! with_decimal {
    ($is_wide:expr, $T:ident => $body:expr) => {
        if $is_wide {
            type $T = arrow_buffer::i256;
            $body
        } else {
            type $T = i128;
            $body
        }
    };
}

/// Evaluates the expression with `$T` naming the Rust type of an integer or a decimal type.
macro_rules! with_whole {
    ($sql_type:expr, $T:ident => $body:expr) => {
        match $sql_type {
            SqlType::Integer(ptype) => vortex_array::with_integer!(*ptype, $T => $body),
            other => {
                let is_wide = matches!(other, SqlType::Decimal(digits) if digits.is_wide());
                $crate::functions::base::whole::with_decimal!(is_wide, $T => $body)
            }
        }
    };
}

/// Evaluates the expression with `$T` naming `f64` for that type, and `f32` for any other.
macro_rules! with_float {
    ($sql_type:expr, $T:ident => $body:expr) => {
        if *$sql_type == SqlType::F64 {
            type $T = f64;
            $body
        } else {
            type $T = f32;
            $body
        }
    };
}

pub(crate) use {with_decimal, with_float, with_whole};

/// A positive number that many others are divided by.
///
/// A division instruction takes tens of cycles, so numbers of 64 bits are multiplied by the reciprocal instead. This is
/// figure 4.1 of Granlund and Montgomery, "Division by Invariant Integers using Multiplication".
#[derive(Clone, Copy, Debug)]
pub struct Divisor<T> {
    value: T,
    reciprocal: Option<Reciprocal>,
}

#[derive(Clone, Copy, Debug)]
struct Reciprocal {
    multiplier: u64,
    first_shift: u32,
    second_shift: u32,
}

impl Reciprocal {
    fn of(divisor: u64) -> Self {
        let bits = u64::BITS - (divisor - 1).leading_zeros();
        let excess = (1u128 << bits) - u128::from(divisor);
        Self {
            multiplier: ((excess << 64) / u128::from(divisor)) as u64 + 1,
            first_shift: bits.min(1),
            second_shift: bits.saturating_sub(1),
        }
    }

    #[inline(always)]
    fn divide(self, number: u64) -> u64 {
        let high = ((u128::from(self.multiplier) * u128::from(number)) >> 64) as u64;
        (high + ((number - high) >> self.first_shift)) >> self.second_shift
    }
}

impl<T: Whole> Divisor<T> {
    /// It panics unless `value` is positive.
    pub fn new(value: T) -> Self {
        assert!(value > T::ZERO);
        Self {
            value,
            reciprocal: value.convert().map(Reciprocal::of),
        }
    }

    pub fn value(self) -> T {
        self.value
    }

    /// The quotient, rounded towards zero.
    #[inline(always)]
    pub fn truncate(self, number: T) -> T {
        if let Some(reciprocal) = self.reciprocal
            && let Some(narrow) = number.convert::<i64>()
        {
            let magnitude = reciprocal.divide(narrow.unsigned_abs()) as i64;
            let quotient = if narrow < 0 {
                magnitude.wrapping_neg()
            } else {
                magnitude
            };
            return quotient.convert().unwrap_or_default();
        }
        number.div_wrapping(self.value)
    }

    /// What is left of `number` by this quotient.
    #[inline(always)]
    pub fn rest(self, number: T, quotient: T) -> T {
        number.sub_wrapping(quotient.mul_wrapping(self.value))
    }

    /// The quotient, rounded down.
    #[inline(always)]
    pub fn floor(self, number: T) -> T {
        let quotient = self.truncate(number);
        let was_raised = self.rest(number, quotient) < T::ZERO;
        quotient.sub_wrapping(T::usize_as(was_raised.into()))
    }

    /// The quotient, rounded up.
    #[inline(always)]
    pub fn ceil(self, number: T) -> T {
        let quotient = self.truncate(number);
        let was_lowered = self.rest(number, quotient) > T::ZERO;
        quotient.add_wrapping(T::usize_as(was_lowered.into()))
    }

    /// The nearest quotient. Halves go away from zero.
    #[inline(always)]
    pub fn round(self, number: T) -> T {
        let quotient = self.truncate(number);
        let rest = self.rest(number, quotient);
        if number < T::ZERO {
            let is_half = rest.neg_wrapping() >= self.value.add_wrapping(rest);
            quotient.sub_wrapping(T::usize_as(is_half.into()))
        } else {
            let is_half = rest >= self.value.sub_wrapping(rest);
            quotient.add_wrapping(T::usize_as(is_half.into()))
        }
    }

    /// The remainder that is never negative.
    #[inline(always)]
    pub fn modulo(self, number: T) -> T {
        self.rest(number, self.floor(number))
    }
}

/// A double holds the powers of ten exactly, up to this one.
pub const EXACT_POWERS: i32 = 22;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_divisor_agrees_with_the_division_instruction() {
        let mut numbers = vec![i64::MIN, i64::MAX];
        for shift in 0..63 {
            for near in [(1 << shift) - 1, 1 << shift, (i64::MAX / 3) >> shift] {
                numbers.extend([near, -near]);
            }
        }
        for &value in numbers.iter().filter(|value| **value > 0) {
            let divisor = Divisor::new(value);
            for &number in &numbers {
                assert_eq!(divisor.truncate(number), number / value);
                assert_eq!(divisor.floor(number), number.div_euclid(value));
                assert_eq!(divisor.modulo(number), number.rem_euclid(value));
                let doubled = 2 * i128::from(number) + i128::from(number.signum() * value);
                let nearest = doubled / (2 * i128::from(value));
                assert_eq!(i128::from(divisor.round(number)), nearest);
            }
        }
    }

    #[test]
    fn overflow_is_found_for_every_pair_of_bytes() {
        for left in i8::MIN..=i8::MAX {
            for right in i8::MIN..=i8::MAX {
                assert_eq!(left.plus(right), left.checked_add(right));
                assert_eq!(left.minus(right), left.checked_sub(right));
                assert_eq!(left.times(right), left.checked_mul(right));
                let [left, right] = [left as u8, right as u8];
                assert_eq!(left.plus(right), left.checked_add(right));
                assert_eq!(left.minus(right), left.checked_sub(right));
                assert_eq!(left.times(right), left.checked_mul(right));
            }
        }
    }
}
