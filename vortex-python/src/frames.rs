//! A running scan, as an iterator of batches that Polars makes its frames of without copying, and without pyarrow.

use std::sync::{Mutex, PoisonError};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{Array, StructArray};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use vortex_file::array::ensure;
use vortex_file::{Batches, ProcessBound, Result, Scan, StringForm};

use crate::{arrow, interrupt};

/// A whole stripe, which is close to the 100,000 rows that Polars likes to work on at once.
const MOST_FRAME_ROWS: usize = 1 << 17;
/// Beyond 32 columns, frames have fewer rows, so that those in flight take no more memory.
const MOST_FRAME_VALUES: usize = 32 * MOST_FRAME_ROWS;
const LEAST_FRAME_ROWS: usize = 1024;

#[pyclass(frozen, module = "vtx._native")]
pub struct Frames(ProcessBound<Mutex<Batches>>);

/// The rows of one frame, as an array of structs.
#[pyclass(frozen, module = "vtx._native")]
pub struct Frame(ArrayData);

impl Frames {
    /// Starts `scan`. Polars keeps all text as views.
    pub fn of(scan: Scan) -> Result<Self> {
        let scan = scan.strings(StringForm::NestedViews);
        let schema = scan.schema()?;
        let fields = schema.flattened_fields();
        for field in &fields {
            // Polars takes these in a schema, and then panics at their values.
            ensure!(
                !matches!(field.data_type(), DataType::Decimal256(..)),
                Unsupported,
                "field {:?} is a decimal of 256 bits, which Polars cannot read",
                field.name()
            );
        }
        let rows =
            (MOST_FRAME_VALUES / fields.len().max(1)).clamp(LEAST_FRAME_ROWS, MOST_FRAME_ROWS);
        let batches = scan.batch_rows(rows).batches()?;
        Ok(Self(ProcessBound::new(Mutex::new(batches))))
    }

    fn next(&self) -> Result<Option<Frame>> {
        let mut batches = self.0.get()?.lock().unwrap_or_else(PoisonError::into_inner);
        let batch = batches.next().transpose()?;
        Ok(batch.map(|batch| Frame(StructArray::from(batch).into_data())))
    }
}

#[pymethods]
impl Frames {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Frame>> {
        interrupt::run(py, || self.next())
    }
}

#[pymethods]
impl Frame {
    /// The interface lets a producer keep to its own schema.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        let schema = FFI_ArrowSchema::try_from(self.0.data_type()).map_err(arrow::invalid)?;
        Ok((
            PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
            PyCapsule::new_with_value(py, FFI_ArrowArray::new(&self.0), c"arrow_array")?,
        ))
    }
}
