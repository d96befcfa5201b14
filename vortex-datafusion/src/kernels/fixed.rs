//! Arrow arrays of a fixed width, as plain buffers.

use datafusion::arrow::array::{Array, ArrayData, ArrayRef, make_array};
use datafusion::arrow::buffer::{Buffer, NullBuffer};
use datafusion::arrow::datatypes::DataType;
use vortex_array::PType;
use vortex_buffer::Result;

/// The integer of up to 64 bits that values of this type are stored as, and ordered by.
pub fn stored_integer(data_type: &DataType) -> Option<PType> {
    let width = data_type.primitive_width()?;
    if width > 8 || data_type.is_floating() || matches!(data_type, DataType::Interval(_)) {
        return None;
    }
    Some(PType::integer(width, !data_type.is_unsigned_integer()))
}

/// The values of an array of a primitive type.
pub fn fixed_cells(array: &dyn Array) -> Buffer {
    array.to_data().buffers()[0].clone()
}

/// The array of a primitive type with these values.
pub fn fixed_array(
    data_type: DataType,
    cells: Buffer,
    nulls: Option<&NullBuffer>,
) -> Result<ArrayRef> {
    let len = cells.len() / data_type.primitive_width().unwrap_or(1);
    let data = ArrayData::builder(data_type)
        .len(len)
        .add_buffer(cells)
        .nulls(nulls.cloned());
    Ok(make_array(data.build()?))
}
