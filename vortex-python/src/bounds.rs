//! What the footers say of a column, for engines that plan their joins by it.

use arrow_data::ArrayData;
use arrow_pyarrow::PyArrowType;
use pyo3::prelude::*;
use vortex_file::array::{Array, Context, DType, Value, error};
use vortex_file::{Result, Scannable};

/// Each bound is an array of one value, which is null where no bound is known. It need not be one of the column's.
#[pyclass(frozen, module = "vtx._native")]
pub struct ColumnBounds {
    #[pyo3(get)]
    nulls: Option<usize>,
    min: ArrayData,
    max: ArrayData,
}

fn one_value(dtype: &DType, value: Option<Value>) -> Result<ArrayData> {
    let array = Array::constant(dtype.with_nullable(true), value.unwrap_or(Value::Null), 1)?;
    Ok(array.to_arrow(&mut Context::default())?.to_data())
}

impl ColumnBounds {
    /// Those of the column at this position. It opens all the table's files.
    pub fn of(table: &dyn Scannable, column: usize) -> Result<Self> {
        let Some(field) = table.dtype().fields().unwrap_or_default().get(column) else {
            return Err(error!(OutOfBounds, "there is no column {column}"));
        };
        let bounds = table.files(None)?.bounds(column);
        Ok(Self {
            nulls: bounds.nulls,
            min: one_value(&field.dtype, bounds.min)?,
            max: one_value(&field.dtype, bounds.max)?,
        })
    }
}

#[pymethods]
impl ColumnBounds {
    #[getter]
    fn min(&self) -> PyArrowType<ArrayData> {
        PyArrowType(self.min.clone())
    }

    #[getter]
    fn max(&self) -> PyArrowType<ArrayData> {
        PyArrowType(self.max.clone())
    }
}
