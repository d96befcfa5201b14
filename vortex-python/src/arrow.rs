//! Arrow data from and to Python, by the C data interface.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_pyarrow::PyArrowType;
use arrow_schema::{ArrowError, DataType, Field, Schema};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyCapsule, PyType};
use vortex_file::array::arrow::{from_c_array, to_c_schema};
use vortex_file::arrow_buffer::Buffer;

use crate::errors::raised;

pub fn invalid(error: ArrowError) -> PyErr {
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
    unsafe {
        let data_type =
            DataType::try_from(schema.cast::<FFI_ArrowSchema>().as_ref()).map_err(invalid)?;
        let array = FFI_ArrowArray::from_raw(array.cast().as_ptr());
        from_c_array(array, data_type).map_err(raised)
    }
}

/// [`batch`], and the size of the buffers that it keeps alive, which the C interface does not show for a slice.
pub fn batch_and_held_bytes(object: &Bound<'_, PyAny>) -> PyResult<(RecordBatch, usize)> {
    let held_bytes = object.call_method0("get_total_buffer_size")?.extract()?;
    Ok((batch(object)?, held_bytes))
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

/// The memory of a `pyarrow.Buffer`, which no one may change. Nothing is copied.
pub fn buffer(object: &Bound<'_, PyAny>) -> PyResult<Buffer> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let is_buffer = object.is_exact_instance(CLASS.import(object.py(), "pyarrow", "Buffer")?);
    if !is_buffer
        || !object.getattr("is_cpu")?.is_truthy()?
        || object.getattr("is_mutable")?.is_truthy()?
    {
        return Err(PyTypeError::new_err("expected an immutable pyarrow.Buffer"));
    }
    let address = ptr::with_exposed_provenance_mut(object.getattr("address")?.extract()?);
    let Some(start) = NonNull::new(address) else {
        return Ok(Buffer::default());
    };
    let size = object.getattr("size")?.extract()?;
    // Dropping this needs no GIL, unlike the release of what comes through the C data interface.
    let owner = Arc::new(AssertUnwindSafe(object.clone().unbind()));
    // SAFETY: an immutable buffer has `size` bytes at `start` for as long as it lives, and `owner` keeps it alive.
    Ok(unsafe { Buffer::from_custom_allocation(start, size, owner) })
}

/// `schema` as pyarrow has it.
pub fn pyarrow_schema(py: Python<'_>, schema: &Schema) -> PyResult<Py<PyAny>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let mut exported = to_c_schema(schema).map_err(raised)?;
    let address = (&raw mut exported).expose_provenance();
    let class = CLASS.import(py, "pyarrow", "Schema")?;
    Ok(class
        .call_method1(intern!(py, "_import_from_c"), (address,))?
        .unbind())
}

/// The metadata of a field as the C interface has it, which includes its extension type.
#[pyfunction]
pub fn field_metadata(field: PyArrowType<Field>) -> HashMap<String, String> {
    field.0.metadata().clone()
}
