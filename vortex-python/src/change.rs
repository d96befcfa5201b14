//! The native halves of `vtx.write_dataset`, and of a dataset's `delete`, `upsert` and `optimize`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_pyarrow::PyArrowType;
use arrow_schema::Schema;
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use vortex_dataset::{ChangeOptions, DatasetWriteOptions};
use vortex_file::{Error, ErrorKind, Result, Scannable, Session};

use crate::dataset::{Dataset, wrapped};
use crate::errors::raised;
use crate::storage::Storage;
use crate::write::write_options;
use crate::{arrow, filter, interrupt};

/// What a change did.
#[pyclass(frozen, get_all, module = "vtx")]
pub struct Changed {
    rows_added: usize,
    rows_removed: usize,
    files_added: usize,
    files_removed: usize,
}

#[pymethods]
impl Changed {
    fn __repr__(&self) -> String {
        format!(
            "Changed(rows_added={}, rows_removed={}, files_added={}, files_removed={})",
            self.rows_added, self.rows_removed, self.files_added, self.files_removed
        )
    }
}

impl From<vortex_dataset::Changed> for Changed {
    fn from(changed: vortex_dataset::Changed) -> Self {
        Self {
            rows_added: changed.rows_added,
            rows_removed: changed.rows_removed,
            files_added: changed.files_added,
            files_removed: changed.files_removed,
        }
    }
}

pub fn change_options(
    session: &Session,
    compact: bool,
    sort_by: Vec<String>,
    index: Vec<String>,
) -> ChangeOptions {
    ChangeOptions {
        writing: write_options(session, compact, sort_by, index),
        ..ChangeOptions::default()
    }
}

/// The next of some record batches, and the size of the buffers that it keeps alive. It takes the GIL.
pub fn next_batch(batches: &Py<PyIterator>) -> Result<Option<(RecordBatch, usize)>> {
    let next = Python::attach(|py| {
        let Some(batch) = batches.bind(py).clone().next().transpose()? else {
            return Ok(None);
        };
        arrow::batch_and_held_bytes(&batch).map(Some)
    });
    next.map_err(|exception: PyErr| Error::wrap(ErrorKind::External, exception))
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn write_dataset(
    py: Python<'_>,
    folder: PathBuf,
    storage: &Storage,
    schema: PyArrowType<Schema>,
    batches: Py<PyIterator>,
    partition_by: Vec<String>,
    mode: &str,
    compact: bool,
    metadata: BTreeMap<String, String>,
    sort_by: Vec<String>,
    index: Vec<String>,
) -> PyResult<Changed> {
    let options = DatasetWriteOptions {
        changing: change_options(&storage.session(), compact, sort_by, index),
        mode: mode.parse().map_err(raised)?,
        partition_by,
        metadata,
        ..DatasetWriteOptions::default()
    };
    let changed = interrupt::run(py, || {
        // Once rows are written, the change needs the store to undo itself.
        let mut writer = interrupt::waiting(|| options.create(folder, schema.0.into()))?;
        while let Some((batch, held_bytes)) = next_batch(&batches)? {
            writer.write_slice(&batch, held_bytes)?;
        }
        writer.finish()
    })?;
    Ok(changed.into())
}

/// The table after `change`, and what that did.
fn changed_by(
    py: Python<'_>,
    table: &Dataset,
    change: impl FnOnce(&mut vortex_dataset::Dataset) -> Result<vortex_dataset::Changed> + Send,
) -> PyResult<(Py<Dataset>, Changed)> {
    let mut table = table.0.clone();
    let changed = interrupt::run(py, || change(&mut table))?;
    Ok((Py::new(py, wrapped(table))?, changed.into()))
}

#[pyfunction]
pub fn delete(
    py: Python<'_>,
    table: &Dataset,
    condition: &Bound<'_, PyAny>,
) -> PyResult<(Py<Dataset>, Changed)> {
    let condition = filter::expression(condition, 0)?;
    let options = change_options(table.0.session(), false, Vec::new(), Vec::new());
    changed_by(py, table, |table| options.delete(table, condition))
}

#[pyfunction]
pub fn upsert(
    py: Python<'_>,
    table: &Dataset,
    schema: PyArrowType<Schema>,
    batches: Py<PyIterator>,
    on: Vec<String>,
) -> PyResult<(Py<Dataset>, Changed)> {
    let batches = std::iter::from_fn(|| next_batch(&batches).transpose());
    let batches = batches.map(|next| Ok(next?.0));
    let rows = RecordBatchIterator::new(batches, schema.0.into());
    let options = change_options(table.0.session(), false, Vec::new(), Vec::new());
    changed_by(py, table, |table| options.upsert(table, rows, &on))
}

#[pyfunction]
pub fn optimize(
    py: Python<'_>,
    table: &Dataset,
    compact: bool,
    sort_by: Vec<String>,
    index: Vec<String>,
) -> PyResult<(Py<Dataset>, Changed)> {
    let options = change_options(table.0.session(), compact, sort_by, index);
    changed_by(py, table, |table| options.optimize(table))
}
