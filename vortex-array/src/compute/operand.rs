//! The other side of an operation on an array, and how two sides come to one type.

use vortex_buffer::{Result, error};

use super::common_type::{Digits, common_type};
use super::elementwise::common_len;
use crate::array::Array;
use crate::context::Context;
use crate::dtype::{DType, Kind, PType, Temporal, TimeUnit};
use crate::scalar::{Scalar, Value};

/// An array, or one value that stands for every row. Calls take anything that converts into this.
#[derive(Clone, Debug)]
pub enum Operand {
    /// A value for each row.
    Array(Array),
    /// One value, of its own type.
    Scalar(Scalar),
    /// One value such as `5`, `1.5` or `"text"`, which takes the type of the other side if that can hold it. Beside a
    /// date or a time, text is parsed.
    Untyped(Value),
}

impl From<Array> for Operand {
    fn from(array: Array) -> Self {
        Self::Array(array)
    }
}

impl From<&Array> for Operand {
    fn from(array: &Array) -> Self {
        Self::Array(array.clone())
    }
}

impl From<Scalar> for Operand {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl<T: Into<Value>> From<T> for Operand {
    fn from(value: T) -> Self {
        Self::Untyped(value.into())
    }
}

impl Operand {
    /// The operand as an array that pairs up with `other`.
    pub(super) fn beside(self, other: &Array, cx: &mut Context) -> Result<Array> {
        let array = self.into_array(other.dtype(), other.len(), cx)?;
        common_len(&[other.clone(), array.clone()])?;
        Ok(array)
    }

    /// The type, unless it is for the other side to say.
    pub(super) fn dtype(&self) -> Option<&DType> {
        match self {
            Self::Array(array) => Some(array.dtype()),
            Self::Scalar(scalar) => Some(&scalar.dtype),
            Self::Untyped(_) => None,
        }
    }

    /// An array as it is, or one value `len` times. `neighbour` is the type of the other side. This serves to put a
    /// value on the left of an operation.
    pub fn into_array(self, neighbour: &DType, len: usize, cx: &mut Context) -> Result<Array> {
        let value = match self {
            Self::Array(array) => return Ok(array),
            Self::Scalar(Scalar { dtype, value }) => return Array::constant(dtype, value, len),
            Self::Untyped(value) => value,
        };
        let wanted = neighbour.with_nullable(value.is_null());
        // A bare number does not say that it is a date. Beside a decimal it keeps its scale, which a product would add.
        let keeps_own_type = matches!(value, Value::Int(_))
            && (wanted.temporal().is_some() || matches!(wanted.kind(), Kind::Decimal { .. }));
        if !keeps_own_type && let Some(value) = value.converted(&wanted) {
            return Array::constant(wanted, value, len);
        }
        let typed = match own_type(&value, &wanted) {
            Some(dtype) => value.converted(&dtype).map(|value| Scalar { dtype, value }),
            None => None,
        };
        let Some(Scalar { dtype, value }) = typed else {
            return Err(error!(Invalid, "{value:?} is no {neighbour}"));
        };
        let constant = Array::constant(dtype, value, len)?;
        if constant.dtype().is_utf8() && wanted.temporal().is_some() {
            return parsed_time(&constant, &wanted, cx);
        }
        Ok(constant)
    }
}

/// A constant `text` as the date or time type `wanted`, or as a finer one if that would cut something off.
fn parsed_time(text: &Array, wanted: &DType, cx: &mut Context) -> Result<Array> {
    let finest = match wanted.temporal() {
        Some(Temporal::Date(_)) => Temporal::Timestamp(TimeUnit::Nanosecond, None),
        Some(Temporal::Timestamp(_, zone)) => Temporal::Timestamp(TimeUnit::Nanosecond, zone),
        Some(Temporal::Time(_)) => Temporal::Time(TimeUnit::Nanosecond),
        _ => return text.cast(wanted, cx),
    };
    let parsed = text.cast(wanted, cx)?;
    // Nanoseconds reach only some centuries from 1970. Beyond those, the wanted unit has to do.
    let Ok(exact) = text.cast(&finest.dtype(false), cx) else {
        return Ok(parsed);
    };
    if text.is_empty() || parsed.cast(exact.dtype(), cx)?.value(0, cx)? == exact.value(0, cx)? {
        return Ok(parsed);
    }
    Ok(exact)
}

/// The type of a value that does not take its neighbour's.
fn own_type(value: &Value, neighbour: &DType) -> Option<DType> {
    let is_beside_decimal = matches!(neighbour.kind(), Kind::Decimal { .. });
    let kind = match value {
        Value::Null => Kind::Null,
        Value::Bool(_) => Kind::Bool,
        Value::Int(_) if !is_beside_decimal && value.fits(&PType::I64.into()) => {
            Kind::Primitive(PType::I64)
        }
        Value::Int(_) if !is_beside_decimal && value.fits(&PType::U64.into()) => {
            Kind::Primitive(PType::U64)
        }
        Value::Int(integer) => Digits::of_integer(*integer).decimal()?,
        Value::F16(_) | Value::F32(_) | Value::F64(_) => Kind::Primitive(PType::F64),
        Value::Bytes(bytes) if str::from_utf8(bytes).is_ok() => Kind::Utf8,
        Value::Bytes(_) => Kind::Binary,
        Value::Decimal(_) | Value::Items(_) => return None,
    };
    Some(DType::new(kind, false))
}

/// Both arrays in their common type. Each is as nullable as it was.
pub(super) fn in_common_type(left: &Array, right: &Array, cx: &mut Context) -> Result<[Array; 2]> {
    let common = common_type(left.dtype(), right.dtype())?;
    Ok([
        left.cast_to_kind(common.kind(), cx)?,
        right.cast_to_kind(common.kind(), cx)?,
    ])
}
