//! Casting and filtering batches. pyarrow can do neither for all of Arrow's layouts.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, RecordBatchOptions};
use arrow_pyarrow::PyArrowType;
use arrow_schema::{ArrowError, Schema};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::arrow;

fn cast(batch: &RecordBatch, schema: Schema) -> Result<RecordBatch, ArrowError> {
    let mut columns = Vec::with_capacity(batch.num_columns());
    for (column, field) in batch.columns().iter().zip(schema.fields()) {
        columns.push(arrow_cast::cast(column, field.data_type())?);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.into(), columns, &options)
}

/// The batch with the types of `schema`, which has the same columns.
#[pyfunction]
pub fn cast_rows(
    batch: &Bound<'_, PyAny>,
    schema: PyArrowType<Schema>,
) -> PyResult<PyArrowType<RecordBatch>> {
    let rows = arrow::batch(batch)?;
    let cast_rows = batch.py().detach(|| cast(&rows, schema.0));
    Ok(PyArrowType(cast_rows.map_err(arrow::invalid)?))
}

/// The rows for which `keep` is true, without the metadata of the schema.
#[pyfunction]
pub fn filter_rows(
    batch: &Bound<'_, PyAny>,
    keep: &Bound<'_, PyAny>,
) -> PyResult<PyArrowType<RecordBatch>> {
    let rows = arrow::batch(batch)?;
    let keep = arrow::array(keep)?;
    let Some(keep) = keep.as_boolean_opt() else {
        let found = keep.data_type();
        return Err(PyTypeError::new_err(format!(
            "a filter must give booleans, not {found}"
        )));
    };
    let kept = batch
        .py()
        .detach(|| arrow_select::filter::filter_record_batch(&rows, keep))
        .map_err(arrow::invalid)?;
    Ok(PyArrowType(kept))
}
