//! Arrow's C data interface, where arrow-rs alone gets it wrong.
#![allow(unsafe_code)]

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::{ArrayRef, make_array};
use arrow_data::ArrayData;
use arrow_schema::ffi::Flags;
use arrow_schema::{DataType, Schema, UnionMode};
use vortex_buffer::{Result, ensure};

use super::types::physical_children;

/// The array that another library has exported. Buffers that are aligned are not copied.
///
/// # Safety
///
/// `array` must be of this type, and valid by the rules of the interface.
pub unsafe fn from_c_array(array: FFI_ArrowArray, data_type: DataType) -> Result<ArrayRef> {
    // SAFETY: the caller promises just this.
    let data = unsafe { from_ffi_and_data_type(array, data_type) }?;
    let len = data.len();
    Ok(make_array(rows_of(data, 0, len)?))
}

/// `len` rows of `data` from `start`, in which no offset counts for a child.
///
/// In the interface, the offset of a struct, a fixed-size list or a sparse union also counts for its children. arrow-rs
/// follows that by slicing them, but a struct that it slices applies the offset to its own children twice. So the
/// offsets are moved down to the leaves before arrow-rs makes arrays.
fn rows_of(data: ArrayData, start: usize, len: usize) -> Result<ArrayData> {
    ensure!(
        start.saturating_add(len) <= data.len(),
        Invalid,
        "an Arrow array has a child that is too short"
    );
    let (data_type, _, nulls, offset, mut buffers, children) = data.into_parts();
    let offset = offset + start;
    // Where the children's rows follow from the parent's: how many there are for each.
    let child_rows_per_row = match data_type {
        DataType::Struct(_) => Some(1),
        DataType::FixedSizeList(_, size) => Some(size as usize),
        DataType::Union(_, UnionMode::Sparse) => {
            // The type ids, of one byte each.
            buffers[0] = buffers[0].slice(offset);
            Some(1)
        }
        _ => None,
    };
    let children = children.into_iter().map(|child| match child_rows_per_row {
        Some(count) => rows_of(
            child,
            offset.saturating_mul(count),
            len.saturating_mul(count),
        ),
        None => {
            let len = child.len();
            rows_of(child, 0, len)
        }
    });
    let own_offset = if child_rows_per_row.is_some() {
        0
    } else {
        offset
    };
    let nulls = match nulls {
        // Slicing counts the nulls again.
        Some(nulls) if nulls.len() != len => Some(nulls.slice(start, len)),
        whole => whole,
    };
    let builder = ArrayData::builder(data_type)
        .len(len)
        .offset(own_offset)
        .nulls(nulls)
        .buffers(buffers)
        .child_data(children.collect::<Result<_>>()?);
    // SAFETY: these are rows of valid data, within its bounds, and each is where it was.
    Ok(unsafe { builder.build_unchecked() })
}

/// A schema for another library to import.
pub fn to_c_schema(schema: &Schema) -> Result<FFI_ArrowSchema> {
    let mut exported = FFI_ArrowSchema::try_from(schema)?;
    // SAFETY: arrow-rs has just made it, of these fields.
    unsafe { mark_sorted_maps(&mut exported, &DataType::Struct(schema.fields().clone())) };
    Ok(exported)
}

/// Restores the flag of each map whose keys are sorted, which arrow-rs overwrites with those of its field.
///
/// # Safety
///
/// `exported` is arrow-rs's export of `data_type`, so it owns its dictionary, and a child for each field in order.
unsafe fn mark_sorted_maps(exported: &mut FFI_ArrowSchema, data_type: &DataType) {
    if let DataType::Map(_, true) = data_type {
        exported.flags |= Flags::MAP_KEYS_SORTED.bits();
    }
    if let DataType::Dictionary(_, values) = data_type {
        // SAFETY: the dictionary is the export of its values.
        unsafe { mark_sorted_maps(&mut *exported.dictionary, values) };
    }
    for (position, field) in physical_children(data_type).into_iter().enumerate() {
        // SAFETY: the child at this position is the export of this field.
        unsafe { mark_sorted_maps(&mut **exported.children.add(position), field.data_type()) };
    }
}
