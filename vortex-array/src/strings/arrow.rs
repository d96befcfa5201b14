//! [`Strings`] to and from Arrow's six string and binary types.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, ByteViewType};
use arrow_array::{
    ArrayRef, BinaryArray, BinaryViewArray, GenericByteArray, GenericByteViewArray,
    LargeBinaryArray, LargeStringArray, StringArray, StringViewArray,
};
use arrow_buffer::{ArrowNativeType, NullBuffer, OffsetBuffer};
use arrow_schema::DataType;
use vortex_buffer::{Result, ensure, error};
use vortex_codec::views;

use super::{Layout, Strings};
use crate::bitmap::check_nulls;
use crate::context::Context;

impl Strings {
    /// The strings of any of Arrow's six string and binary types. Only the offsets of the large ones are copied.
    pub fn from_arrow(array: &dyn arrow_array::Array, cx: &mut Context) -> Result<Self> {
        let data_type = array.data_type();
        let layout = match data_type {
            DataType::Utf8 => from_packed(array.as_string::<i32>()),
            DataType::Binary => from_packed(array.as_binary::<i32>()),
            DataType::Utf8View => from_views(array.as_string_view()),
            DataType::BinaryView => from_views(array.as_binary_view()),
            DataType::LargeUtf8 => from_large(array.as_string::<i64>(), cx)?,
            DataType::LargeBinary => from_large(array.as_binary::<i64>(), cx)?,
            other => return Err(error!(Invalid, "{other} where strings belong")),
        };
        Ok(Self {
            layout,
            utf8: data_type.is_string(),
        })
    }

    /// The strings as one of Arrow's six string and binary types.
    pub fn to_arrow(
        &self,
        data_type: &DataType,
        nulls: Option<NullBuffer>,
        cx: &mut Context,
    ) -> Result<ArrayRef> {
        check_nulls(nulls.as_ref(), self.len())?;
        ensure!(
            self.utf8 || !data_type.is_string(),
            Invalid,
            "these strings do not make a {data_type}"
        );
        if matches!(data_type, DataType::Utf8View | DataType::BinaryView) {
            let (views, buffers) = self.views(cx)?;
            // SAFETY: the views are valid by this type's invariant, and text and length were checked above.
            return Ok(unsafe {
                match data_type {
                    DataType::Utf8View => {
                        Arc::new(StringViewArray::new_unchecked(views, buffers, nulls))
                    }
                    _ => Arc::new(BinaryViewArray::new_unchecked(views, buffers, nulls)),
                }
            });
        }
        let (offsets, bytes) = self.end_to_end(nulls.as_ref(), cx)?;
        // SAFETY: each pair of offsets bounds one whole string, and text and length were checked above.
        Ok(unsafe {
            match data_type {
                DataType::Utf8 => Arc::new(StringArray::new_unchecked(offsets, bytes, nulls)),
                DataType::Binary => Arc::new(BinaryArray::new_unchecked(offsets, bytes, nulls)),
                DataType::LargeUtf8 => Arc::new(LargeStringArray::new_unchecked(
                    widen(&offsets, cx)?,
                    bytes,
                    nulls,
                )),
                DataType::LargeBinary => Arc::new(LargeBinaryArray::new_unchecked(
                    widen(&offsets, cx)?,
                    bytes,
                    nulls,
                )),
                other => return Err(error!(Invalid, "strings do not make a {other}")),
            }
        })
    }
}

fn from_packed<T: ByteArrayType<Offset = i32>>(array: &GenericByteArray<T>) -> Layout {
    Layout::Packed(array.offsets().clone(), array.values().clone())
}

fn from_views<T: ByteViewType>(array: &GenericByteViewArray<T>) -> Layout {
    Layout::Views(array.views().clone(), array.data_buffers().to_vec().into())
}

/// Views of strings that have 64-bit offsets.
fn from_large<T: ByteArrayType<Offset = i64>>(
    array: &GenericByteArray<T>,
    cx: &mut Context,
) -> Result<Layout> {
    let offsets = array.offsets();
    let bytes = array.values();
    let mut views = cx.allocate::<u128>(offsets.len() - 1)?;
    // A view reaches only so far into its buffer, so the bytes are cut into as many buffers as it takes.
    let mut buffers = Vec::new();
    let mut buffer_start = offsets[0].as_usize();
    for (view, ends) in views.iter_mut().zip(offsets.windows(2)) {
        let start = ends[0].as_usize();
        let end = ends[1].as_usize();
        let len = end - start;
        ensure!(
            len <= Strings::MAX_PACKED_BYTES,
            Limit,
            "a string of {len} bytes"
        );
        if end - buffer_start > Strings::MAX_PACKED_BYTES {
            buffers.push(bytes.slice_with_length(buffer_start, start - buffer_start));
            buffer_start = start;
        }
        let buffer = buffers.len() as u32;
        *view = views::view(&bytes[buffer_start..], start - buffer_start, len, buffer);
    }
    let end = offsets[offsets.len() - 1].as_usize();
    buffers.push(bytes.slice_with_length(buffer_start, end - buffer_start));
    Ok(Layout::Views(views.into_values(), buffers.into()))
}

fn widen(offsets: &OffsetBuffer<i32>, cx: &mut Context) -> Result<OffsetBuffer<i64>> {
    let mut wide = cx.allocate::<i64>(offsets.len())?;
    for (wide, &offset) in wide.iter_mut().zip(offsets.iter()) {
        *wide = offset.into();
    }
    // SAFETY: these are the same numbers as valid offsets.
    Ok(unsafe { OffsetBuffer::new_unchecked(wide.into_values()) })
}
