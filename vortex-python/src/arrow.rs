//! Arrow data from Python, by the C data interface.
//!
//! There, the offset of a struct, a fixed-size list or a sparse union also counts for its children. arrow-rs follows
//! that by slicing them, but a struct that it slices applies the offset to its own children twice. So the offsets are
//! moved down to the leaves before arrow-rs makes arrays.
#![allow(unsafe_code)]

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, make_array};
use arrow_data::ArrayData;
use arrow_pyarrow::PyArrowType;
use arrow_schema::{ArrowError, DataType, Field, Schema, UnionMode};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

fn invalid(error: ArrowError) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// The array that `object` exports. Nothing is copied.
pub fn array(object: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    let method = intern!(object.py(), "__arrow_c_array__");
    if !object.hasattr(method)? {
        let found = object.get_type().name()?;
        return Err(PyTypeError::new_err(format!(
            "expected an Arrow array, not {found}"
        )));
    }
    let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) =
        object.call_method0(method)?.extract()?;
    let schema = schema.pointer_checked(Some(c"arrow_schema"))?;
    let array = array.pointer_checked(Some(c"arrow_array"))?;
    // SAFETY: capsules of these names hold these structs, and live until this function returns. The array is moved
    // out of its capsule, as the interface asks. That the two describe valid data is the exporter's promise.
    let data = unsafe {
        let array = FFI_ArrowArray::from_raw(array.cast().as_ptr());
        from_ffi(array, schema.cast::<FFI_ArrowSchema>().as_ref())
    };
    let data = data.map_err(invalid)?;
    let len = data.len();
    Ok(make_array(rows_of(data, 0, len)?))
}

/// The columns of the record batch that `object` exports. The schema's own metadata is left out.
pub fn batch(object: &Bound<'_, PyAny>) -> PyResult<RecordBatch> {
    let rows = array(object)?;
    let rows = match rows.as_struct_opt() {
        Some(rows) if rows.null_count() == 0 => rows,
        _ => return Err(PyTypeError::new_err("expected a record batch")),
    };
    let schema = Schema::new(rows.fields().clone());
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    RecordBatch::try_new_with_options(schema.into(), rows.columns().to_vec(), &options)
        .map_err(invalid)
}

/// The metadata of a field as the C interface has it, which includes its extension type.
#[pyfunction]
pub fn field_metadata(field: PyArrowType<Field>) -> HashMap<String, String> {
    field.0.metadata().clone()
}

/// `len` rows of `data` from `start`, in which no offset counts for a child.
fn rows_of(data: ArrayData, start: usize, len: usize) -> PyResult<ArrayData> {
    if start.saturating_add(len) > data.len() {
        return Err(PyValueError::new_err(
            "an Arrow array has a child that is too short",
        ));
    }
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
        .child_data(children.collect::<PyResult<_>>()?);
    // SAFETY: these are rows of valid data, within its bounds, and each is where it was.
    Ok(unsafe { builder.build_unchecked() })
}
