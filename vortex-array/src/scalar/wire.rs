//! A value's stored form: the protobuf message `ScalarValue`, which does not say its type.

use bytes::Bytes;
use half::f16;
use prost::Message;
use vortex_buffer::{Result, ensure, error};

use super::{Value, WIDEST_CELL, sign_extended};
use crate::dtype::{DType, Form, Kind, PType};
use crate::flat;

impl Value {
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
    /// It calls itself for each level of `dtype`. Whether the value fits that is checked afterwards.
    fn into_value(self, dtype: &DType) -> Result<Value> {
        let Some(member) = self.member else {
            return Err(error!(Corrupt, "an empty scalar"));
        };
        Ok(match member {
            Member::Null(_) => Value::Null,
            Member::Bool(value) => Value::Bool(value),
            Member::Signed(value) => Value::Int(value.into()),
            Member::Unsigned(bits) => from_unsigned(bits, dtype),
            Member::F16(bits) => Value::F16(f16::from_bits(bits as u16)),
            Member::F32(bits) => Value::F32(f32::from_bits(bits)),
            Member::F64(bits) => Value::F64(f64::from_bits(bits)),
            Member::Bytes(bytes)
                if matches!(dtype.storage_kind(), Kind::Decimal { .. })
                    && bytes.len() <= WIDEST_CELL =>
            {
                Value::Decimal(sign_extended(&bytes))
            }
            Member::Text(bytes) | Member::Bytes(bytes) => Value::Bytes(bytes),
            Member::Items(Items { items }) => {
                let mut values = Vec::with_capacity(items.len());
                for (index, item) in items.into_iter().enumerate() {
                    let Some(item_dtype) = item_dtype(dtype, index) else {
                        return Err(error!(Corrupt, "a scalar that is no {dtype}"));
                    };
                    values.push(item.into_value(item_dtype)?);
                }
                Value::Items(values.into())
            }
            Member::Variant(_) => return Err(error!(Unsupported, "vortex.constant of a variant")),
        })
    }

    fn of(value: &Value, dtype: &DType) -> Self {
        let member = match value {
            Value::Null => Member::Null(0),
            Value::Bool(value) => Member::Bool(*value),
            Value::Int(value) if dtype.ptype().is_some_and(PType::is_signed) => {
                Member::Signed(*value as i64)
            }
            Value::Int(value) => Member::Unsigned(*value as u64),
            // Every release reads a half float from this field.
            Value::F16(value) => Member::Unsigned(value.to_bits().into()),
            Value::F32(value) => Member::F32(value.to_bits()),
            Value::F64(value) => Member::F64(value.to_bits()),
            Value::Decimal(value) => Member::Bytes(Bytes::copy_from_slice(
                &value.to_le_bytes()[..decimal_width(dtype)],
            )),
            Value::Bytes(bytes) if dtype.is_utf8() => Member::Text(bytes.clone()),
            Value::Bytes(bytes) => Member::Bytes(bytes.clone()),
            Value::Items(values) => {
                let mut items = Vec::with_capacity(values.len());
                for (index, item) in values.iter().enumerate() {
                    items.push(Self::of(item, item_dtype(dtype, index).unwrap_or(dtype)));
                }
                Member::Items(Items { items })
            }
        };
        Self {
            member: Some(member),
        }
    }
}

/// The unsigned member also holds half floats. And old writers stored what lies under a signed frame of reference as
/// the unsigned integer of the same bits.
fn from_unsigned(bits: u64, dtype: &DType) -> Value {
    match dtype.ptype() {
        Some(PType::F16) => Value::F16(f16::from_bits(bits as u16)),
        Some(ptype) if bits.unbounded_shr(8 * ptype.width() as u32) == 0 => {
            let integer = PType::integer(ptype.width(), ptype.is_signed());
            Value::from_cell(&integer.into(), &bits.to_le_bytes()[..ptype.width()])
        }
        _ => Value::Int(bits.into()),
    }
}

/// The type of the field or element at `index` of a nested value.
fn item_dtype(dtype: &DType, index: usize) -> Option<&DType> {
    match dtype.form() {
        Form::Struct(fields) => Some(&fields.get(index)?.dtype),
        Form::List(element) | Form::FixedList(element, _) => Some(element),
        _ => None,
    }
}

/// The bytes in the narrowest integer that holds every decimal of `dtype`.
fn decimal_width(dtype: &DType) -> usize {
    let Kind::Decimal { precision, .. } = *dtype.storage_kind() else {
        return WIDEST_CELL;
    };
    match precision {
        ..=2 => 1,
        3..=4 => 2,
        5..=9 => 4,
        10..=18 => 8,
        19..=38 => 16,
        _ => WIDEST_CELL,
    }
}
