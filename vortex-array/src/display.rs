//! Values as text, for people.

use std::fmt::{self, Display, Formatter};

use arrow_cast::display::{ArrayFormatter, FormatOptions};
use vortex_buffer::Result;

use crate::array::Array;
use crate::context::Context;
use crate::dtype::{DType, Form, Kind};
use crate::scalar::{Scalar, Value};

/// Of a long array or list, this many values are shown at each end.
const SHOWN_AT_EACH_END: usize = 10;

/// The values, as in `[1, null, 3]`. Of more than 20, only the first and the last 10 are decoded and shown; `{:#}`
/// shows all. [`Array::tree`] shows the encodings.
impl Display for Array {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let cx = &mut Context::default();
        write_items(f, "[", "]", self.len(), |f, row| {
            match self.value(row, cx) {
                Ok(value) => write_value(f, &value, self.dtype()),
                Err(error) => write!(f, "<{error}>"),
            }
        })
    }
}

/// The value, as an array would show it.
impl Display for Scalar {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_value(f, &self.value, &self.dtype)
    }
}

/// Writes `len` items between brackets, and leaves out the middle of many.
fn write_items(
    f: &mut Formatter<'_>,
    open: &str,
    close: &str,
    len: usize,
    mut write_item: impl FnMut(&mut Formatter<'_>, usize) -> fmt::Result,
) -> fmt::Result {
    let is_shortened = len > 2 * SHOWN_AT_EACH_END && !f.alternate();
    f.write_str(open)?;
    let mut index = 0;
    while index < len {
        if index > 0 {
            f.write_str(", ")?;
        }
        if is_shortened && index == SHOWN_AT_EACH_END {
            f.write_str("..., ")?;
            index = len - SHOWN_AT_EACH_END;
        }
        write_item(f, index)?;
        index += 1;
    }
    f.write_str(close)
}

fn write_value(f: &mut Formatter<'_>, value: &Value, dtype: &DType) -> fmt::Result {
    match value {
        Value::Null => f.write_str("null"),
        Value::Bool(bit) => write!(f, "{bit}"),
        Value::F16(float) => write!(f, "{float:?}"),
        Value::F32(float) => write!(f, "{float:?}"),
        Value::F64(float) => write!(f, "{float:?}"),
        Value::Int(integer) if dtype.temporal().is_none() => write!(f, "{integer}"),
        Value::Int(_) | Value::Decimal(_) => match spelled_by_arrow(value, dtype) {
            Ok(text) => f.write_str(&text),
            // A time that no calendar has.
            Err(_) => write!(f, "{}", value.key().unwrap_or_default()),
        },
        Value::Bytes(text) if dtype.is_utf8() => write!(f, "{:?}", String::from_utf8_lossy(text)),
        Value::Bytes(bytes) => write!(f, "b\"{}\"", bytes.escape_ascii()),
        Value::Items(items) => write_nested(f, items, dtype),
    }
}

fn spelled_by_arrow(value: &Value, dtype: &DType) -> Result<String> {
    let one_row = Array::constant(dtype.clone(), value.clone(), 1)?;
    let one_row = one_row.to_arrow(&mut Context::default())?;
    let formatter = ArrayFormatter::try_new(&one_row, &FormatOptions::new())?;
    Ok(formatter.value(0).try_to_string()?)
}

fn write_nested(f: &mut Formatter<'_>, items: &[Value], dtype: &DType) -> fmt::Result {
    match (dtype.storage_kind(), dtype.form()) {
        (Kind::Map { entry, .. }, _) => write_items(f, "{", "}", items.len(), |f, index| {
            write_entry(f, &items[index], entry)
        }),
        (_, Form::Struct(fields)) if fields.len() == items.len() => {
            write_items(f, "{", "}", items.len(), |f, index| {
                write!(f, "{}: ", fields[index].name)?;
                write_value(f, &items[index], &fields[index].dtype)
            })
        }
        (_, Form::List(element) | Form::FixedList(element, _)) => {
            write_items(f, "[", "]", items.len(), |f, index| {
                write_value(f, &items[index], element)
            })
        }
        // A scalar whose value is not of its type.
        _ => write!(f, "{items:?}"),
    }
}

fn write_entry(f: &mut Formatter<'_>, entry: &Value, dtype: &DType) -> fmt::Result {
    if let (Value::Items(pair), Some([key_field, value_field])) = (entry, dtype.fields())
        && let [key, value] = &pair[..]
    {
        write_value(f, key, &key_field.dtype)?;
        f.write_str(": ")?;
        return write_value(f, value, &value_field.dtype);
    }
    write_value(f, entry, dtype)
}
