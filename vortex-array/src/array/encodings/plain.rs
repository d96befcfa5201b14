//! The way back from decoded rows to encodings that can be stored.

use arrow_buffer::NullBuffer;
use vortex_buffer::Result;

use super::{Bool, Decimal, FixedList, List, Primitive, Struct, VarBin, Wrapper};
use crate::array::Array;
use crate::array::canonical::{Canonical, Values};
use crate::context::Context;
use crate::dtype::{DType, Kind};
use crate::scalar::Value;
use crate::strings::Strings;

/// Decoded rows in the uncompressed encoding of their type. The children of nested types stay as they are.
pub fn plain(decoded: &Canonical, cx: &mut Context) -> Result<Array> {
    let dtype = decoded.dtype().clone();
    let len = decoded.len();
    if let Some(wrapped) = dtype.wrapped() {
        return Wrapper::of(dtype, decoded.clone().with_dtype(wrapped)?.into());
    }
    let array = match decoded.values() {
        Values::Null => Array::constant(dtype, Value::Null, len)?,
        Values::Bool(bits) => Bool::of(dtype, bits)?,
        // Decimals hold their own validity.
        Values::Fixed(_) if matches!(dtype.kind(), Kind::Decimal { .. }) => {
            return Decimal::of(decoded);
        }
        Values::Fixed(bytes) => Primitive::of(dtype, bytes.clone().into())?,
        Values::Strings(strings) => plain_strings(dtype, strings, decoded.nulls(), cx)?,
        Values::Struct(fields) => Struct::of(dtype, len, fields.clone())?,
        Values::FixedList(elements) => FixedList::of(dtype, len, elements.clone())?,
        Values::List(lists) => {
            let (offsets, elements) = lists.end_to_end(decoded.nulls(), cx)?;
            List::of(dtype, elements, Array::from_values(offsets.to_vec()))?
        }
    };
    array.with_nulls(decoded.nulls())
}

/// Just the bytes of these strings, with offsets from zero.
fn plain_strings(
    dtype: DType,
    strings: &Strings,
    nulls: Option<&NullBuffer>,
    cx: &mut Context,
) -> Result<Array> {
    let (offsets, bytes) = strings.end_to_end(nulls, cx)?;
    let first = offsets[0];
    let last = offsets[strings.len()];
    let bytes = bytes.slice_with_length(first as usize, (last - first) as usize);
    let offsets = offsets.iter().map(|offset| offset - first).collect();
    VarBin::of(dtype, bytes.into(), Array::from_values(offsets))
}
