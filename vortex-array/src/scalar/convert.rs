//! From Rust's values to ours, and from ours to the values of a given type.

use arrow_buffer::i256;
use arrow_data::decimal::MAX_DECIMAL256_FOR_EACH_PRECISION;
use bytes::Bytes;
use half::f16;

use super::Value;
use crate::dtype::{DType, Form, Kind, PType};

macro_rules! values_from {
    ($variant:ident: $($rust:ty),*) => {
        $(impl From<$rust> for Value {
            fn from(value: $rust) -> Self {
                Self::$variant(value.into())
            }
        })*
    };
}

values_from!(Bool: bool);
values_from!(Int: u8, u16, u32, u64, i8, i16, i32, i64, i128);
values_from!(F16: f16);
values_from!(F32: f32);
values_from!(F64: f64);
values_from!(Bytes: String, Vec<u8>);

impl From<&[u8]> for Value {
    fn from(bytes: &[u8]) -> Self {
        Self::Bytes(Bytes::copy_from_slice(bytes))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// The elements of a list, or the fields of a struct.
impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Items(items.into_iter().map(Into::into).collect())
    }
}

impl Value {
    /// The same as a value of `dtype`, if that has room for it. Any number may round to a float, and an integer may
    /// become a decimal. A decimal is taken to have the type's scale already.
    pub(crate) fn converted(&self, dtype: &DType) -> Option<Self> {
        match (self, dtype.storage_kind()) {
            (Self::Null, _) => {}
            (Self::Items(items), _) => return converted_items(items, dtype),
            (_, &Kind::Primitive(ptype)) if ptype.is_float() => return self.rounded_to(ptype),
            (&Self::Int(integer), &Kind::Decimal { precision, scale }) => {
                return decimal(unscaled(integer, scale)?, precision);
            }
            (&Self::Decimal(digits), &Kind::Decimal { precision, .. }) => {
                return decimal(digits, precision);
            }
            _ => {}
        }
        self.fits(dtype).then(|| self.clone())
    }

    /// The nearest float of that type, unless a finite number would become infinite.
    fn rounded_to(&self, ptype: PType) -> Option<Self> {
        // A float that has the type already keeps its bits, even those of a NaN.
        if self.fits(&ptype.into()) {
            return Some(self.clone());
        }
        let wide = self.to_f64()?;
        let rounded = match ptype {
            PType::F16 => Self::F16(f16::from_f64(wide)),
            PType::F32 => Self::F32(wide as f32),
            _ => Self::F64(wide),
        };
        (rounded.to_f64()?.is_finite() == wide.is_finite()).then_some(rounded)
    }

    /// A float, or the nearest one to an integer.
    pub(crate) fn to_f64(&self) -> Option<f64> {
        match *self {
            Self::Int(value) => Some(value as f64),
            Self::F16(value) => Some(value.into()),
            Self::F32(value) => Some(value.into()),
            Self::F64(value) => Some(value),
            _ => None,
        }
    }
}

fn converted_items(items: &[Value], dtype: &DType) -> Option<Value> {
    let all_as = |element: &DType| items.iter().map(|item| item.converted(element)).collect();
    match dtype.form() {
        Form::Struct(fields) if fields.len() == items.len() => std::iter::zip(items, fields)
            .map(|(item, field)| item.converted(&field.dtype))
            .collect(),
        Form::FixedList(element, size) if size == items.len() => all_as(element),
        Form::List(element) => all_as(element),
        _ => None,
    }
}

/// The digits that `integer` has as a decimal of this scale, if none is lost.
fn unscaled(integer: i128, scale: i8) -> Option<i256> {
    let integer = i256::from_i128(integer);
    let factor = i256::from_i128(10).checked_pow(scale.unsigned_abs().into())?;
    if scale >= 0 {
        return integer.checked_mul(factor);
    }
    (integer % factor == i256::ZERO).then(|| integer / factor)
}

fn decimal(digits: i256, precision: u8) -> Option<Value> {
    let greatest = *MAX_DECIMAL256_FOR_EACH_PRECISION.get(usize::from(precision))?;
    (digits.checked_abs()? <= greatest).then_some(Value::Decimal(digits))
}
