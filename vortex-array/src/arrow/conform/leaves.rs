//! Picking the conversion for an array whose target type has no children.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use vortex_buffer::Result;

use super::rows::{cast_all, no_conversion};
use super::rule::Conform;
use super::{numbers, text, times};
use crate::arrow::types::is_bytes;
use crate::context::Context;
use crate::strings::Strings;

/// `source` as the type `to`. It is neither a dictionary nor runs, and every value that is not null counts.
pub(super) fn convert(source: &dyn Array, to: &DataType, rule: Conform) -> Result<ArrayRef> {
    let from = source.data_type();
    match (from, to) {
        (DataType::Interval(_), DataType::Interval(unit)) => {
            times::convert_intervals(source, *unit)
        }
        _ if from.is_numeric() && to.is_numeric() => numbers::convert(source, to),
        _ if from.is_temporal() && to.is_temporal() => times::convert(source, to, rule),
        _ if from.is_string() && to.is_string() => change_layout(source, to),
        _ if is_bytes(from) && is_bytes(to) => change_layout(source, to),
        _ if rule == Conform::Strict => Err(no_conversion()),
        _ if is_bytes(from) && to.is_string() => {
            let bytes = cast_all(source, &DataType::LargeBinary)?;
            change_layout(&cast_all(&bytes, &DataType::LargeUtf8)?, to)
        }
        _ if to.is_string() => change_layout(&text::format(source)?, to),
        _ if from.is_string() => {
            let text = cast_all(source, &DataType::LargeUtf8)?;
            if is_bytes(to) {
                change_layout(&cast_all(&text, &DataType::LargeBinary)?, to)
            } else {
                text::parse(text.as_string(), to)
            }
        }
        _ => Err(no_conversion()),
    }
}

/// Text as text, or bytes as bytes.
fn change_layout(source: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    match (source.data_type(), to) {
        (_, LargeUtf8 | LargeBinary) => cast_all(source, to),
        (_, FixedSizeBinary(_)) => cast_all(&cast_all(source, &LargeBinary)?, to),
        (FixedSizeBinary(_), _) => change_layout(&cast_all(source, &LargeBinary)?, to),
        // Arrow's casts panic where the bytes outgrow 32-bit offsets.
        _ => {
            let cx = &mut Context::default();
            Strings::from_arrow(source, cx)?.to_arrow(to, source.nulls().cloned(), cx)
        }
    }
}
