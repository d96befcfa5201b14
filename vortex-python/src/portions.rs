//! Reading for the tasks of Dask and Spark: what there is to share out, and one task's share.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions, UInt64Array};
use arrow_data::ArrayData;
use arrow_pyarrow::PyArrowType;
use arrow_schema::Schema;
use pyo3::prelude::*;
use vortex_file::array::arrow::{Conform, conform};
use vortex_file::{Expr, Result, Scan, wait_for};

use crate::batches::Batches;
use crate::dataset::Dataset;
use crate::errors::raised;
use crate::file::File;
use crate::{arrow, filter, interrupt};

fn condition(tree: Option<Bound<'_, PyAny>>) -> PyResult<Option<Expr>> {
    tree.map(|tree| filter::expression(&tree, 0)).transpose()
}

/// The position, the rows and the bytes of each file whose folders and statistics don't rule out `filter`.
#[pyfunction]
pub fn files_to_read(
    table: &Bound<'_, PyAny>,
    filter: Option<Bound<'_, PyAny>>,
) -> PyResult<Vec<(usize, usize, u64)>> {
    if let Ok(file) = table.cast::<File>() {
        let file = &file.get().0;
        return Ok(vec![(0, file.rows(), file.size())]);
    }
    let dataset = &table.cast::<Dataset>()?.get().0;
    let filter = condition(filter)?;
    interrupt::run_waiting(table.py(), || {
        let positions = match &filter {
            Some(filter) => dataset.files_passing(filter)?,
            None => (0..dataset.data_files().len()).collect(),
        };
        let passing = dataset.subset(&positions)?;
        let mut wanted = Vec::new();
        for (index, file) in wait_for(passing.open_files())?.into_iter().enumerate() {
            if let Some(filter) = &filter {
                let scan = passing.subset(&[index])?.scan().filter(filter.clone());
                if scan.fields(Vec::new()).tasks()?.next().is_none() {
                    continue;
                }
            }
            wanted.push((positions[index], file.rows(), file.size()));
        }
        Ok(wanted)
    })
}

/// The rows of a range that pass a filter, on no more threads than an engine has given its task.
#[pyclass(frozen, module = "vtx._native")]
pub struct PortionScan(Scan);

#[pymethods]
impl PortionScan {
    #[new]
    fn new(
        table: &Bound<'_, PyAny>,
        rows: (usize, usize),
        filter: Option<Bound<'_, PyAny>>,
        threads: usize,
    ) -> PyResult<Self> {
        let scan = match table.cast::<File>() {
            Ok(file) => file.get().0.scan(),
            Err(_) => table.cast::<Dataset>()?.get().0.scan(),
        };
        let mut scan = scan.range(rows.0..rows.1).threads(threads);
        if let Some(filter) = condition(filter)? {
            scan = scan.filter(filter);
        }
        Ok(Self(scan))
    }

    fn batches(&self, py: Python<'_>, columns: Vec<String>) -> PyResult<Batches> {
        let scan = interrupt::interruptible(self.0.clone().columns(columns));
        let batches = interrupt::run(py, || scan.batches())?;
        let schema = arrow::pyarrow_schema(py, &batches.schema())?;
        Ok(Batches::new(batches, schema))
    }

    /// The numbers that the rows have in the table.
    fn row_numbers(&self, py: Python<'_>) -> PyResult<PyArrowType<ArrayData>> {
        let scan = interrupt::interruptible(self.0.clone());
        let numbers = interrupt::run(py, || {
            let mut numbers = Vec::new();
            for rows in scan.positions()? {
                numbers.extend(rows?.selection().iter().map(|row| row as u64));
            }
            Ok(numbers)
        })?;
        Ok(PyArrowType(UInt64Array::from(numbers).into()))
    }
}

fn conformed(batch: &RecordBatch, schema: Schema) -> Result<RecordBatch> {
    let fields = batch.schema_ref().fields().iter().zip(schema.fields());
    let mut columns = Vec::new();
    for (column, (from, to)) in batch.columns().iter().zip(fields) {
        columns.push(conform(column, from, to, Conform::Strict)?);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        Arc::new(schema),
        columns,
        &options,
    )?)
}

/// The batch with the fields of `schema`, in their order. A value that would change is an error that names its field.
#[pyfunction]
pub fn conform_rows(
    batch: &Bound<'_, PyAny>,
    schema: PyArrowType<Schema>,
) -> PyResult<PyArrowType<RecordBatch>> {
    let rows = arrow::batch(batch)?;
    let rows = batch.py().detach(|| conformed(&rows, schema.0));
    Ok(PyArrowType(rows.map_err(raised)?))
}
