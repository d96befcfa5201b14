//! Single values, and how they sort.

mod convert;
pub(crate) mod order;
mod wire;

use std::any::TypeId;
use std::cmp::Ordering;
use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, i256};
use bytemuck::Pod;
use bytes::Bytes;
use half::f16;

use crate::dtype::{DType, Form, Kind, PType};

/// The bytes in the widest decoded value, a 256-bit decimal.
pub(crate) const WIDEST_CELL: usize = size_of::<i256>();

/// One value. An extension's value is that of its storage.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// No value, in any nullable type.
    Null,
    /// A bool.
    Bool(bool),
    /// An integer of any width.
    Int(i128),
    /// A 16-bit float.
    F16(f16),
    /// A 32-bit float.
    F32(f32),
    /// A 64-bit float.
    F64(f64),
    /// A decimal's unscaled integer.
    Decimal(i256),
    /// Text or bytes.
    Bytes(Bytes),
    /// The elements of a list or map, or the fields of a struct or variant.
    Items(Arc<[Value]>),
}

/// A value with its type.
///
/// ```
/// use vortex_array::{Array, Context, PType, Scalar, Value};
///
/// let scalar = Array::from_values(vec![7i16, 8]).scalar(1, &mut Context::default())?;
/// assert_eq!(scalar, Scalar { dtype: PType::I16.into(), value: Value::Int(8) });
///
/// // A value does not know its width. Its type does.
/// assert!(!Value::Int(40_000).fits(&scalar.dtype));
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    /// The type.
    pub dtype: DType,
    /// The value.
    pub value: Value,
}

/// A Rust type that is a [`PType`]. No other type can implement it, because Arrow seals [`ArrowNativeType`].
pub trait Native: ArrowNativeType + Pod {
    /// That type.
    const PTYPE: PType;
}

macro_rules! native_types {
    ($($rust:ty => $ptype:ident),*) => {
        $(impl Native for $rust {
            const PTYPE: PType = PType::$ptype;
        })*

        /// The Rust type that holds one decoded value of `dtype`, if those are numbers.
        pub(crate) fn rust_type_of(dtype: &DType) -> Option<TypeId> {
            match (dtype.ptype(), dtype.form()) {
                $((Some(PType::$ptype), _) => Some(TypeId::of::<$rust>()),)*
                (None, Form::Fixed(WIDEST_CELL)) => Some(TypeId::of::<[u128; 2]>()),
                (None, Form::Fixed(_)) => Some(TypeId::of::<i128>()),
                (None, _) => None,
            }
        }
    };
}

native_types!(
    u8 => U8, u16 => U16, u32 => U32, u64 => U64,
    i8 => I8, i16 => I16, i32 => I32, i64 => I64,
    f16 => F16, f32 => F32, f64 => F64
);

/// Little-endian two's complement of up to 32 bytes.
pub(crate) fn sign_extended(bytes: &[u8]) -> i256 {
    let is_negative = bytes.last().is_some_and(|&top| top >= 0x80);
    let padding = if is_negative { 0xFF } else { 0 };
    let mut wide = [padding; WIDEST_CELL];
    wide[..bytes.len()].copy_from_slice(bytes);
    i256::from_le_bytes(wide)
}

/// Turns the sign-extended bits of a float of `width` bytes into its place in the IEEE total order, and back.
fn flip_negative(bits: i256, width: usize) -> i256 {
    // The other bits are a magnitude, which for a negative float must count down.
    let magnitude = (1 << (8 * width - 1)) - 1;
    let bits = bits.as_i128();
    i256::from_i128(if bits < 0 { bits ^ magnitude } else { bits })
}

impl Value {
    /// Whether it is [`Value::Null`].
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The value in a decoded cell of a type that has a [`DType::width`]. The cell has that many bytes.
    pub fn from_cell(dtype: &DType, cell: &[u8]) -> Self {
        let bits = sign_extended(cell);
        let low = bits.as_i128();
        match dtype.storage_kind() {
            Kind::Bool => Self::Bool(low != 0),
            Kind::Primitive(PType::F16) => Self::F16(f16::from_bits(low as u16)),
            Kind::Primitive(PType::F32) => Self::F32(f32::from_bits(low as u32)),
            Kind::Primitive(PType::F64) => Self::F64(f64::from_bits(low as u64)),
            Kind::Primitive(ptype) if ptype.is_signed() => Self::Int(low),
            // An unsigned integer had no sign to extend.
            Kind::Primitive(ptype) => Self::Int(low & ptype.range().end()),
            _ => Self::Decimal(bits),
        }
    }

    /// The sign-extended bits of a bool or a number.
    fn bits(&self) -> Option<i256> {
        Some(i256::from_i128(match *self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value,
            Self::F16(value) => (value.to_bits() as i16).into(),
            Self::F32(value) => (value.to_bits() as i32).into(),
            Self::F64(value) => (value.to_bits() as i64).into(),
            Self::Decimal(value) => return Some(value),
            _ => return None,
        }))
    }

    /// Bytes that start with the decoded cell of this value. They are zero for a value that has none.
    pub fn cell(&self) -> [u8; WIDEST_CELL] {
        self.bits().unwrap_or_default().to_le_bytes()
    }

    /// The *order key* of a bool or a number: an integer that sorts as the value does. An integer or a decimal is its
    /// own key. Floats have the IEEE total order, in which -0.0 is -1 and 0.0 is 0.
    pub fn key(&self) -> Option<i256> {
        let width = match self {
            Self::F16(_) => 2,
            Self::F32(_) => 4,
            Self::F64(_) => 8,
            _ => return self.bits(),
        };
        Some(flip_negative(self.bits()?, width))
    }

    /// The value of `dtype` that has this order key.
    pub fn from_key(dtype: &DType, key: i256) -> Self {
        let bits = match dtype.ptype() {
            Some(ptype) if ptype.is_float() => flip_negative(key, ptype.width()),
            _ => key,
        };
        let width = dtype.width().unwrap_or_default();
        Self::from_cell(dtype, &bits.to_le_bytes()[..width])
    }

    /// Compares two numbers by their order keys, or two strings as unsigned bytes.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Bytes(left), Self::Bytes(right)) => Some(left.cmp(right)),
            _ => Some(self.key()?.cmp(&other.key()?)),
        }
    }

    /// Whether this is a value of `dtype`. A decimal's digits are not counted.
    pub fn fits(&self, dtype: &DType) -> bool {
        match (self, dtype.storage_kind()) {
            (Self::Null, _) => dtype.is_nullable(),
            (Self::Int(value), Kind::Primitive(ptype)) => {
                !ptype.is_float() && ptype.range().contains(value)
            }
            (Self::Bool(_), Kind::Bool)
            | (Self::F16(_), Kind::Primitive(PType::F16))
            | (Self::F32(_), Kind::Primitive(PType::F32))
            | (Self::F64(_), Kind::Primitive(PType::F64))
            | (Self::Decimal(_), Kind::Decimal { .. })
            | (Self::Bytes(_), Kind::Binary) => true,
            (Self::Bytes(bytes), Kind::Utf8) => str::from_utf8(bytes).is_ok(),
            (Self::Items(items), _) => items_fit(items, dtype),
            _ => false,
        }
    }
}

fn items_fit(items: &[Value], dtype: &DType) -> bool {
    let all_fit = |element: &DType| items.iter().all(|item| item.fits(element));
    match dtype.form() {
        Form::Struct(fields) => {
            let mut pairs = items.iter().zip(fields);
            items.len() == fields.len() && pairs.all(|(item, field)| item.fits(&field.dtype))
        }
        Form::FixedList(element, size) => items.len() == size && all_fit(element),
        Form::List(element) => all_fit(element),
        _ => false,
    }
}
