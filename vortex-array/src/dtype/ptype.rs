//! The integer and float types, and the macros that pick a Rust type for one at run time.

use std::fmt;
use std::ops::RangeInclusive;

use vortex_buffer::{Result, error};

/// An integer or float type. The discriminants are the format's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum PType {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

use PType::*;

impl PType {
    const ALL: [Self; 11] = [U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64];

    /// The type that the format numbers `code`.
    pub fn from_code(code: u32) -> Result<Self> {
        match Self::ALL.get(code as usize) {
            Some(&ptype) => Ok(ptype),
            None => Err(error!(Corrupt, "no primitive type is numbered {code}")),
        }
    }

    /// The integer type of `width` bytes. It panics unless that is 1, 2, 4 or 8.
    pub fn integer(width: usize, signed: bool) -> Self {
        match (width, signed) {
            (1, false) => U8,
            (2, false) => U16,
            (4, false) => U32,
            (8, false) => U64,
            (1, true) => I8,
            (2, true) => I16,
            (4, true) => I32,
            (8, true) => I64,
            _ => panic!("no integer type has {width} bytes"),
        }
    }

    /// The narrowest unsigned type that holds `greatest`.
    pub fn holding(greatest: u64) -> Self {
        match u64::BITS - greatest.leading_zeros() {
            ..=8 => U8,
            9..=16 => U16,
            17..=32 => U32,
            _ => U64,
        }
    }

    /// This integer type, or the one of its sign that has `width` bytes if that is wider.
    pub fn max_width(self, width: usize) -> Self {
        Self::integer(self.width().max(width), self.is_signed())
    }

    /// The bytes in a value.
    #[inline]
    pub fn width(self) -> usize {
        match self {
            U8 | I8 => 1,
            U16 | I16 | F16 => 2,
            U32 | I32 | F32 => 4,
            U64 | I64 | F64 => 8,
        }
    }

    /// Whether it is a float.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, F16 | F32 | F64)
    }

    /// Whether it has negative values. Floats do.
    #[inline]
    pub fn is_signed(self) -> bool {
        !matches!(self, U8 | U16 | U32 | U64)
    }

    /// The values of an integer type, or the order keys of a float type.
    pub fn range(self) -> RangeInclusive<i128> {
        let count = 1i128 << (8 * self.width());
        if self.is_signed() {
            -count / 2..=count / 2 - 1
        } else {
            0..=count - 1
        }
    }
}

impl fmt::Display for PType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Evaluates the expression with `$T` naming the Rust type of an integer [`PType`], or for a float the signed integer
/// of its width.
#[macro_export]
macro_rules! with_integer {
    ($ptype:expr, $T:ident => $body:expr) => {
        $crate::with_integer!(@arms $ptype, $T, $body,
            U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 | F16 i16, I32 | F32 i32, I64 | F64 i64)
    };
    (@arms $ptype:expr, $T:ident, $body:expr, $($($name:ident)|+ $rust:ident),+) => {
        match $ptype {$($($crate::PType::$name)|+ => {
            type $T = $rust;
            $body
        })+}
    };
}

/// Evaluates the expression with `$T` naming the unsigned integer of a width of 1, 2, 4 or 8 bytes.
#[macro_export]
macro_rules! with_word {
    ($width:expr, $T:ident => $body:expr) => {
        $crate::with_word!(@arms $width, $T, $body, 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
    (@arms $width:expr, $T:ident, $body:expr, $($bytes:pat => $rust:ty),+) => {
        match $width {$($bytes => {
            type $T = $rust;
            $body
        })+}
    };
}

/// Evaluates the expression with `$T` naming a plain type of any width that [`DType::width`](crate::DType::width)
/// gives.
#[macro_export]
macro_rules! with_cell {
    ($width:expr, $T:ident => $body:expr) => {
        $crate::with_word!(@arms $width, $T, $body, 1 => u8, 2 => u16, 4 => u32, 8 => u64, 16 => u128, _ => [u128; 2])
    };
}
