//! The labels of rows whose pandas index is only noted as a range.

use arrow_array::Array;
use arrow_data::ArrayData;
use arrow_pyarrow::PyArrowType;
use arrow_schema::Schema;
use pyo3::prelude::*;

#[pyclass(module = "vtx._native")]
pub struct RangeLabels(vortex_dataset::RangeLabels);

#[pymethods]
impl RangeLabels {
    #[staticmethod]
    fn of(schema: PyArrowType<Schema>) -> Option<Self> {
        vortex_dataset::RangeLabels::of(&schema.0).map(Self)
    }

    #[staticmethod]
    fn dropped_from(schema: PyArrowType<Schema>) -> PyArrowType<Schema> {
        let unlabelled = vortex_dataset::RangeLabels::dropped_from(&schema.0.into());
        PyArrowType(Schema::clone(&unlabelled))
    }

    #[getter]
    fn schema(&self) -> PyArrowType<Schema> {
        PyArrowType(Schema::clone(&self.0.schema))
    }

    #[getter]
    fn rows(&self) -> u64 {
        self.0.rows
    }

    #[getter]
    fn has_name(&self) -> bool {
        self.0.has_name
    }

    fn take(&mut self, rows: usize) -> PyArrowType<ArrayData> {
        PyArrowType(self.0.take(rows).into_data())
    }
}
