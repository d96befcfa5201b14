use std::fmt::Debug;
use std::hash::Hash;

use bytemuck::Pod;
use num_traits::{AsPrimitive, PrimInt, WrappingAdd, WrappingSub};

use crate::bitpack::Packable;
use crate::vectorized;

/// An integer of 8 to 64 bits, signed or not.
pub trait Integer:
    PrimInt
    + WrappingAdd
    + WrappingSub
    + Pod
    + Hash
    + Debug
    + Send
    + Sync
    + AsPrimitive<u64>
    + Into<i128>
{
    /// The unsigned integer of the same width.
    type Unsigned: Word;
    /// The width in bits.
    const BITS: usize = 8 * size_of::<Self>();

    /// The low bits of `value`.
    fn truncate(value: u64) -> Self;

    /// The value in 64 bits, sign-extended if the type is signed.
    #[inline(always)]
    fn widen(self) -> u64 {
        self.as_()
    }

    /// The same bits, unsigned.
    #[inline(always)]
    fn unsigned(self) -> Self::Unsigned {
        bytemuck::cast(self)
    }
}

/// An unsigned [`Integer`].
pub trait Word: Integer<Unsigned = Self> + Packable {}

macro_rules! integers {
    ($($signed:ty, $unsigned:ty);*) => {$(
        integers!(@one $signed, $unsigned);
        integers!(@one $unsigned, $unsigned);
        impl Word for $unsigned {}
    )*};
    (@one $integer:ty, $unsigned:ty) => {
        impl Integer for $integer {
            type Unsigned = $unsigned;

            #[inline(always)]
            fn truncate(value: u64) -> Self {
                value as Self
            }
        }
    };
}

integers!(i8, u8; i16, u16; i32, u32; i64, u64);

/// The least and the greatest value. For no values the least is above the greatest.
pub fn min_max<T: Integer>(values: &[T]) -> (T, T) {
    vectorized!(
        values
            .iter()
            .fold((T::max_value(), T::min_value()), |(min, max), &v| (
                min.min(v),
                max.max(v)
            ))
    )
}
