//! The integer types that the kernels are generic over.

use std::fmt::Debug;
use std::hash::Hash;

use bytemuck::Pod;
use num_traits::{AsPrimitive, PrimInt, WrappingAdd, WrappingSub};

use crate::sealed::Sealed;
use crate::vectorized;

/// An integer of 8 to 64 bits, signed or not.
///
/// It is sealed, like [`Word`] and [`Packable`]: lookups trust its comparisons, and skip their bounds checks.
pub trait Integer:
    Sealed
    + PrimInt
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

/// An unsigned integer that can be [bit-packed](crate::bitpack). `width` is at most the type's, and `packed` has
/// [`block_bytes`](crate::bitpack::block_bytes) bytes at any alignment.
///
/// Only the built-in integers have it:
///
/// ```compile_fail,E0277
/// struct Mine;
///
/// impl vortex_codec::bitpack::Packable for Mine {
///     fn pack(_: &[Self; 1024], _: Self, _: usize, _: &mut [u8]) {}
///     fn unpack(_: &[u8], _: usize, _: Self, _: &mut [Self; 1024]) {}
/// }
/// ```
pub trait Packable: Sealed + Sized {
    /// Packs the low `width` bits of each value less `base`.
    fn pack(values: &[Self; 1024], base: Self, width: usize, packed: &mut [u8]);

    /// Unpacks a block and adds `base` to each value.
    fn unpack(packed: &[u8], width: usize, base: Self, out: &mut [Self; 1024]);
}

macro_rules! integers {
    ($($integer:ty => $unsigned:ty),*) => {$(
        impl Integer for $integer {
            type Unsigned = $unsigned;

            #[inline(always)]
            fn truncate(value: u64) -> Self {
                value as Self
            }
        }
    )*};
}

integers!(i8 => u8, i16 => u16, i32 => u32, i64 => u64);
integers!(u8 => u8, u16 => u16, u32 => u32, u64 => u64);

impl Word for u8 {}
impl Word for u16 {}
impl Word for u32 {}
impl Word for u64 {}

/// The least and the greatest value. For no values the least is above the greatest.
///
/// ```
/// assert_eq!(vortex_codec::min_max(&[4, -2, 9]), (-2, 9));
/// ```
pub fn min_max<T: Integer>(values: &[T]) -> (T, T) {
    vectorized!({
        let mut min = T::max_value();
        let mut max = T::min_value();
        for &value in values {
            min = min.min(value);
            max = max.max(value);
        }
        (min, max)
    })
}

/// The greatest value, or zero for no values.
#[inline]
pub(crate) fn greatest<T: Word>(values: &[T]) -> T {
    vectorized!(values.iter().fold(T::zero(), |max, &value| max.max(value)))
}
