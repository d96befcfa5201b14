//! Single values, and their stored form.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, i256};
use bytemuck::Pod;
use bytes::Bytes;
use half::f16;
use prost::Message;
use vortex_buffer::{Result, ensure, error};

use crate::{DType, Form, Kind, PType, flat};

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
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    /// The type.
    pub dtype: DType,
    /// The value.
    pub value: Value,
}

/// A Rust type that is a [`PType`].
pub trait Native: ArrowNativeType + Pod {
    /// That type.
    const PTYPE: PType;
}

macro_rules! native {
    ($($rust:ty => $ptype:ident),*) => {$(impl Native for $rust { const PTYPE: PType = PType::$ptype; })*};
}

native!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, i8 => I8, i16 => I16, i32 => I32, i64 => I64);
native!(f16 => F16, f32 => F32, f64 => F64);

/// Little-endian two's complement of up to 32 bytes.
pub(crate) fn sign_extended(bytes: &[u8]) -> i256 {
    let mut wide = [if bytes.last().is_some_and(|&top| top >= 0x80) {
        0xFF
    } else {
        0
    }; 32];
    wide[..bytes.len()].copy_from_slice(bytes);
    i256::from_le_bytes(wide)
}

/// Turns the sign-extended bits of a float into its place in the IEEE total order, and back.
fn flip_negative(bits: i128, width: usize) -> i128 {
    if bits < 0 {
        bits ^ ((1 << (8 * width - 1)) - 1)
    } else {
        bits
    }
}

impl Value {
    /// Whether it is [`Value::Null`].
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The value in a decoded cell of a type that has a [`DType::width`].
    pub fn from_cell(dtype: &DType, cell: &[u8]) -> Self {
        let bits = sign_extended(cell);
        let low = bits.as_i128();
        match dtype.storage_kind() {
            Kind::Bool => Self::Bool(low != 0),
            Kind::Primitive(PType::F16) => Self::F16(f16::from_bits(low as u16)),
            Kind::Primitive(PType::F32) => Self::F32(f32::from_bits(low as u32)),
            Kind::Primitive(PType::F64) => Self::F64(f64::from_bits(low as u64)),
            Kind::Primitive(ptype) if ptype.is_signed() => Self::Int(low),
            Kind::Primitive(ptype) => Self::Int(low & ptype.range().end()),
            _ => Self::Decimal(bits),
        }
    }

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
    pub fn cell(&self) -> [u8; 32] {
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
        Some(i256::from_i128(flip_negative(
            self.bits()?.as_i128(),
            width,
        )))
    }

    /// The value of `dtype` that has this order key.
    pub fn from_key(dtype: &DType, key: i256) -> Self {
        let bits = match dtype.ptype() {
            Some(ptype) if ptype.is_float() => {
                i256::from_i128(flip_negative(key.as_i128(), ptype.width()))
            }
            _ => key,
        };
        Self::from_cell(
            dtype,
            &bits.to_le_bytes()[..dtype.width().unwrap_or_default()],
        )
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
        match (self, dtype.storage_kind(), dtype.form()) {
            (Self::Null, ..) => dtype.is_nullable(),
            (Self::Int(value), Kind::Primitive(ptype), _) => {
                !ptype.is_float() && ptype.range().contains(value)
            }
            (Self::Bool(_), Kind::Bool, _)
            | (Self::F16(_), Kind::Primitive(PType::F16), _)
            | (Self::F32(_), Kind::Primitive(PType::F32), _)
            | (Self::F64(_), Kind::Primitive(PType::F64), _)
            | (Self::Decimal(_), Kind::Decimal { .. }, _)
            | (Self::Bytes(_), Kind::Binary, _) => true,
            (Self::Bytes(bytes), Kind::Utf8, _) => str::from_utf8(bytes).is_ok(),
            (Self::Items(items), _, Form::Struct(fields)) => {
                items.len() == fields.len()
                    && items
                        .iter()
                        .zip(fields)
                        .all(|(item, field)| item.fits(&field.dtype))
            }
            (Self::Items(items), _, Form::FixedList(_, size)) if items.len() != size => false,
            (Self::Items(items), _, Form::List(element) | Form::FixedList(element, _)) => {
                items.iter().all(|item| item.fits(element))
            }
            _ => false,
        }
    }

    /// Reads a stored `ScalarValue` as a value of `dtype`.
    pub fn from_wire(bytes: &[u8], dtype: &DType) -> Result<Self> {
        let value = flat::message::<ScalarValue>(bytes, "a scalar")?.into_value(dtype)?;
        ensure!(value.fits(dtype), Corrupt, "a scalar that is no {dtype}");
        Ok(value)
    }

    /// Reads a stored `ScalarValue` that is an integer, whatever its sign and size.
    pub(crate) fn integer_from_wire(bytes: &[u8]) -> Result<i128> {
        match flat::message::<ScalarValue>(bytes, "a scalar")?.member {
            Some(Member::Signed(value)) => Ok(value.into()),
            Some(Member::Unsigned(value)) => Ok(value.into()),
            _ => Err(error!(Corrupt, "a scalar that is no integer")),
        }
    }

    /// The stored `ScalarValue`, for a value of `dtype`.
    pub fn to_wire(&self, dtype: &DType) -> Vec<u8> {
        ScalarValue::of(self, dtype).encode_to_vec()
    }
}

#[derive(Clone, PartialEq, Message)]
struct ScalarValue {
    #[prost(oneof = "Member", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11")]
    member: Option<Member>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
enum Member {
    #[prost(uint32, tag = "1")]
    Null(u32),
    #[prost(bool, tag = "2")]
    Bool(bool),
    #[prost(sint64, tag = "3")]
    Signed(i64),
    #[prost(uint64, tag = "4")]
    Unsigned(u64),
    #[prost(fixed32, tag = "5")]
    F32(u32),
    #[prost(fixed64, tag = "6")]
    F64(u64),
    #[prost(bytes = "bytes", tag = "7")]
    Text(Bytes),
    #[prost(bytes = "bytes", tag = "8")]
    Bytes(Bytes),
    #[prost(message, tag = "9")]
    Items(Items),
    #[prost(uint64, tag = "10")]
    F16(u64),
    #[prost(bytes = "bytes", tag = "11")]
    Variant(Bytes),
}

#[derive(Clone, PartialEq, Message)]
struct Items {
    #[prost(message, repeated, tag = "1")]
    items: Vec<ScalarValue>,
}

impl ScalarValue {
    fn into_value(self, dtype: &DType) -> Result<Value> {
        let member = self
            .member
            .ok_or_else(|| error!(Corrupt, "an empty scalar"))?;
        Ok(match (member, dtype.storage_kind()) {
            (Member::Null(_), _) => Value::Null,
            (Member::Bool(value), _) => Value::Bool(value),
            (Member::F16(bits), _) | (Member::Unsigned(bits), Kind::Primitive(PType::F16)) => {
                Value::F16(f16::from_bits(bits as u16))
            }
            (Member::Signed(value), _) => Value::Int(value.into()),
            // Old writers stored what lies under a signed frame of reference as the unsigned integer of the same bits.
            (Member::Unsigned(bits), &Kind::Primitive(ptype))
                if bits.unbounded_shr(8 * ptype.width() as u32) == 0 =>
            {
                Value::from_cell(
                    &PType::integer(ptype.width(), ptype.is_signed()).into(),
                    &bits.to_le_bytes()[..ptype.width()],
                )
            }
            (Member::Unsigned(value), _) => Value::Int(value.into()),
            (Member::F32(bits), _) => Value::F32(f32::from_bits(bits)),
            (Member::F64(bits), _) => Value::F64(f64::from_bits(bits)),
            (Member::Bytes(bytes), Kind::Decimal { .. }) if bytes.len() <= 32 => {
                Value::Decimal(sign_extended(&bytes))
            }
            (Member::Text(bytes) | Member::Bytes(bytes), _) => Value::Bytes(bytes),
            (Member::Items(Items { items }), _) => {
                let item_dtype = |index: usize| match dtype.form() {
                    Form::Struct(fields) if index < fields.len() => Ok(&fields[index].dtype),
                    Form::List(element) | Form::FixedList(element, _) => Ok(element),
                    _ => Err(error!(Corrupt, "a scalar that is no {dtype}")),
                };
                let items = items
                    .into_iter()
                    .enumerate()
                    .map(|(index, item)| item.into_value(item_dtype(index)?));
                Value::Items(items.collect::<Result<_>>()?)
            }
            (Member::Variant(_), _) => {
                return Err(error!(Unsupported, "vortex.constant of a variant"));
            }
        })
    }

    fn of(value: &Value, dtype: &DType) -> Self {
        let member = match (value, dtype.storage_kind()) {
            (Value::Null, _) => Member::Null(0),
            (&Value::Bool(value), _) => Member::Bool(value),
            (&Value::Int(value), Kind::Primitive(ptype)) if ptype.is_signed() => {
                Member::Signed(value as i64)
            }
            (&Value::Int(value), _) => Member::Unsigned(value as u64),
            // Every release reads a half float from this field.
            (Value::F16(value), _) => Member::Unsigned(value.to_bits().into()),
            (Value::F32(value), _) => Member::F32(value.to_bits()),
            (Value::F64(value), _) => Member::F64(value.to_bits()),
            (Value::Decimal(value), kind) => {
                let digits = if let Kind::Decimal { precision, .. } = kind {
                    *precision
                } else {
                    76
                };
                let width = 1 << [2, 4, 9, 18, 38].partition_point(|&most| most < digits);
                Member::Bytes(value.to_le_bytes()[..width].to_vec().into())
            }
            (Value::Bytes(bytes), Kind::Utf8) => Member::Text(bytes.clone()),
            (Value::Bytes(bytes), _) => Member::Bytes(bytes.clone()),
            (Value::Items(items), _) => {
                let item_dtype = |index: usize| match dtype.form() {
                    Form::Struct(fields) => &fields[index].dtype,
                    Form::List(element) | Form::FixedList(element, _) => element,
                    _ => dtype,
                };
                let items = items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| Self::of(item, item_dtype(index)))
                    .collect();
                Member::Items(Items { items })
            }
        };
        Self {
            member: Some(member),
        }
    }
}
