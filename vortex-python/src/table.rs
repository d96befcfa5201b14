//! What a file and a dataset both answer.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::{Array, downcast_integer_array};
use arrow_pyarrow::ToPyArrow;
use pyo3::exceptions::{PyIndexError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyInt, PyList, PyMapping};
use vortex_file::arrow_buffer::ArrowNativeType;
use vortex_file::{Expr, Scan, Scannable, StringForm};

use crate::batches::Batches;
use crate::errors::raised;
use crate::frames::Frames;
use crate::summary::ColumnSummary;
use crate::{arrow, filter, interrupt, shuffle};

#[pyclass(frozen, subclass, module = "vtx._native")]
pub struct Table {
    table: Arc<dyn Scannable>,
    schema: PyOnceLock<Py<PyAny>>,
}

fn string_form(name: Option<&str>) -> PyResult<StringForm> {
    match name {
        None => Ok(StringForm::AsWritten),
        Some("view") => Ok(StringForm::Views),
        Some("dictionary") => Ok(StringForm::Dictionaries),
        Some(other) => Err(PyValueError::new_err(format!(
            "strings is 'view' or 'dictionary', not {other:?}"
        ))),
    }
}

fn row_number(index: &Bound<'_, PyAny>) -> PyResult<usize> {
    // Python's and NumPy's booleans pass for 0 and 1.
    if !index.is_exact_instance_of::<PyInt>()
        && index.get_type().name()?.to_cow()?.starts_with("bool")
    {
        return Err(PyTypeError::new_err(
            "take needs row numbers, not a mask; numpy.flatnonzero(mask) gives them",
        ));
    }
    match index.extract() {
        Ok(row) => Ok(row),
        Err(_) if index.hasattr("__index__")? => Err(out_of_bounds(index)),
        Err(not_an_integer) => Err(not_an_integer),
    }
}

fn out_of_bounds(row: impl Display) -> PyErr {
    PyIndexError::new_err(format!("row {row} is out of bounds"))
}

/// `indices` is a list, or an Arrow array of integers without nulls.
fn row_numbers(indices: &Bound<'_, PyAny>) -> PyResult<Vec<usize>> {
    if let Ok(list) = indices.cast::<PyList>() {
        return list.iter().map(|index| row_number(&index)).collect();
    }
    let array = arrow::array(indices)?;
    let array = array.as_ref();
    downcast_integer_array!(
        array => {
            let rows = array.values().iter();
            rows.map(|&row| row.to_usize().ok_or_else(|| out_of_bounds(row))).collect()
        }
        other => Err(PyTypeError::new_err(format!("take needs row numbers, not {other}")))
    )
}

/// `columns` is a sequence of names, or a dict from names to SQL expressions.
fn projected(scan: Scan, columns: &Bound<'_, PyAny>) -> PyResult<Scan> {
    let Ok(computed) = columns.cast::<PyMapping>() else {
        return Ok(scan.columns(columns.extract::<Vec<String>>()?));
    };
    let mut items = Vec::new();
    for item in computed.items()? {
        let (name, text): (String, Bound<'_, PyAny>) = item.extract()?;
        let Ok(text) = text.extract::<String>() else {
            return Err(PyTypeError::new_err(format!(
                "column {name:?} needs a SQL expression as a string, not {}",
                text.get_type().name()?
            )));
        };
        items.push((name, Expr::parse(&text).map_err(raised)?));
    }
    Ok(scan.select(items))
}

/// The value of a SQL expression in each row of a batch.
#[pyfunction]
pub fn evaluate<'py>(text: &str, batch: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = batch.py();
    let batch = arrow::batch(batch)?;
    let values = py.detach(|| Expr::parse(text)?.evaluate(&batch));
    values.map_err(raised)?.to_data().to_pyarrow(py)
}

impl Table {
    pub fn new(table: impl Scannable + 'static) -> Self {
        Self {
            table: Arc::new(table),
            schema: PyOnceLock::new(),
        }
    }

    fn filtered(&self, filter: Option<Bound<'_, PyAny>>) -> PyResult<Scan> {
        let scan = interrupt::interruptible(Scan::new(self.table.clone()));
        Ok(match filter {
            Some(tree) => scan.filter(filter::expression(&tree, 0)?),
            None => scan,
        })
    }
}

#[pymethods]
impl Table {
    #[getter]
    fn schema(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let schema = self.schema.get_or_try_init(py, || {
            let schema = Scan::new(self.table.clone()).schema().map_err(raised)?;
            arrow::pyarrow_schema(py, &schema)
        })?;
        Ok(schema.clone_ref(py))
    }

    /// What messages call it. A URL has lost its secrets.
    #[getter]
    fn name(&self) -> &str {
        self.table.name()
    }

    /// The size of its files.
    fn nbytes(&self, py: Python<'_>) -> PyResult<u64> {
        let all = interrupt::run_waiting(py, || self.table.files(None))?;
        Ok(all.files().map(|file| file.size()).sum())
    }

    /// What the footers say of the column at this position.
    fn summary(&self, py: Python<'_>, column: usize) -> PyResult<ColumnSummary> {
        let summarize = || vortex_file::ColumnSummary::of(&*self.table, column);
        interrupt::run_waiting(py, summarize).map(ColumnSummary)
    }

    /// A scan for Polars.
    fn frames(
        &self,
        py: Python<'_>,
        columns: Bound<'_, PyAny>,
        filter: Option<Bound<'_, PyAny>>,
        rows: Option<(usize, usize)>,
    ) -> PyResult<Frames> {
        let mut scan = projected(self.filtered(filter)?, &columns)?;
        if let Some((start, stop)) = rows {
            scan = scan.range(start..stop);
        }
        interrupt::run_waiting(py, || Frames::of(scan))
    }

    fn count(&self, py: Python<'_>, filter: Option<Bound<'_, PyAny>>) -> PyResult<usize> {
        let scan = self.filtered(filter)?;
        interrupt::run(py, || scan.count())
    }

    fn input_columns(&self, columns: Bound<'_, PyAny>) -> PyResult<Vec<usize>> {
        let scan = projected(Scan::new(self.table.clone()), &columns)?;
        scan.input_columns().map_err(raised)
    }

    #[pyo3(signature = (
        columns, *, filter=None, limit=None, strings=None, rows=None, indices=None, keys=None, batch_rows=None
    ))]
    #[allow(clippy::too_many_arguments)]
    fn scan(
        &self,
        py: Python<'_>,
        columns: Option<Bound<'_, PyAny>>,
        filter: Option<Bound<'_, PyAny>>,
        limit: Option<usize>,
        strings: Option<&str>,
        rows: Option<(usize, usize)>,
        indices: Option<Bound<'_, PyAny>>,
        keys: Option<Vec<(String, Bound<'_, PyAny>)>>,
        batch_rows: Option<usize>,
    ) -> PyResult<Batches> {
        let has_own_schema = columns.is_none() && strings.is_none();
        let mut scan = self.filtered(filter)?.strings(string_form(strings)?);
        if let Some(columns) = columns {
            scan = projected(scan, &columns)?;
        }
        if let Some(limit) = limit {
            scan = scan.limit(limit);
        }
        if let Some((start, stop)) = rows {
            scan = scan.range(start..stop);
        }
        if let Some(indices) = indices {
            scan = scan.take(&row_numbers(&indices)?);
        }
        if let Some(keys) = keys {
            let arrays = keys
                .into_iter()
                .map(|(name, keys)| Ok((name, arrow::array(&keys)?)));
            scan = scan.lookup(arrays.collect::<PyResult<Vec<_>>>()?);
        }
        if let Some(rows) = batch_rows {
            scan = scan.batch_rows(rows);
        }
        let batches = interrupt::run(py, || scan.batches())?;
        let schema = if has_own_schema {
            self.schema(py)?
        } else {
            arrow::pyarrow_schema(py, &batches.schema())?
        };
        Ok(Batches::new(batches, schema))
    }

    fn shuffled(
        &self,
        columns: Option<Bound<'_, PyAny>>,
        filter: Option<Bound<'_, PyAny>>,
        options: Bound<'_, PyAny>,
    ) -> PyResult<Batches> {
        let mut scan = self.filtered(filter)?;
        if let Some(columns) = columns {
            scan = projected(scan, &columns)?;
        }
        shuffle::batches(scan, &options)
    }
}
