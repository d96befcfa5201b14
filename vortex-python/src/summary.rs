//! What the footers say of a column, for users and for engines that plan their joins by it.

use arrow_data::ArrayData;
use arrow_pyarrow::PyArrowType;
use pyo3::prelude::*;
use vortex_file::array::Value;

use crate::errors::raised;
use crate::interrupt;

#[pyclass(frozen, module = "vtx._native")]
pub struct ColumnSummary(pub vortex_file::ColumnSummary);

impl ColumnSummary {
    fn one_value(&self, bound: Option<&Value>) -> PyResult<PyArrowType<ArrayData>> {
        let array = self.0.arrow_of(bound).map_err(raised)?;
        Ok(PyArrowType(array.to_data()))
    }
}

#[pymethods]
impl ColumnSummary {
    #[getter]
    fn bytes(&self) -> u64 {
        self.0.bytes
    }

    #[getter]
    fn ratio(&self) -> Option<f64> {
        self.0.ratio()
    }

    #[getter]
    fn nulls(&self) -> Option<usize> {
        self.0.nulls
    }

    /// An array of one value, which is null where no bound is known. It need not be one of the column's.
    #[getter]
    fn min(&self) -> PyResult<PyArrowType<ArrayData>> {
        self.one_value(self.0.min.as_ref())
    }

    #[getter]
    fn max(&self) -> PyResult<PyArrowType<ArrayData>> {
        self.one_value(self.0.max.as_ref())
    }

    #[getter]
    fn min_text(&self) -> Option<String> {
        self.0.text_of(self.0.min.as_ref())
    }

    #[getter]
    fn max_text(&self) -> Option<String> {
        self.0.text_of(self.0.max.as_ref())
    }

    #[getter]
    fn is_sorted(&self) -> bool {
        self.0.is_sorted
    }

    #[getter]
    fn index_bytes(&self) -> Option<u64> {
        self.0.index.map(|index| index.bytes)
    }

    fn encodings(&self, py: Python<'_>) -> PyResult<Vec<(String, u64)>> {
        interrupt::run_waiting(py, || self.0.encodings())
    }
}
