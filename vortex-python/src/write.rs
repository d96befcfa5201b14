use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use arrow_schema::Schema;
use pyo3::prelude::*;
use vortex_file::array::error;
use vortex_file::{Result, WriteOptions};

use crate::raised;

/// Ctrl-C is noticed after at most this many rows.
const ROWS_BETWEEN_CHECKS: usize = 1 << 17;

#[pyclass(frozen, module = "vtx._native")]
pub struct Writer(Mutex<Option<vortex_file::Writer>>);

impl Writer {
    /// Never call it with the GIL held: the thread that has the writer may need that to release a buffer.
    fn lock(&self) -> MutexGuard<'_, Option<vortex_file::Writer>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn open<T>(writer: Option<T>) -> Result<T> {
    writer.ok_or_else(|| error!(Invalid, "the writer is closed"))
}

#[pymethods]
impl Writer {
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        schema: PyArrowType<Schema>,
        compact: bool,
    ) -> PyResult<Self> {
        let writer = py.detach(|| WriteOptions::compact(compact).create(path, schema.0.into()));
        Ok(Self(Mutex::new(Some(writer.map_err(raised)?))))
    }

    fn write(&self, py: Python<'_>, batch: PyArrowType<RecordBatch>) -> PyResult<()> {
        let (batch, rows) = (&batch.0, batch.0.num_rows());
        (0..rows.max(1))
            .step_by(ROWS_BETWEEN_CHECKS)
            .try_for_each(|start| {
                let part = batch.slice(start, (rows - start).min(ROWS_BETWEEN_CHECKS));
                py.detach(|| open(self.lock().as_mut())?.write(&part))
                    .map_err(raised)?;
                py.check_signals()
            })
    }

    fn finish(&self, py: Python<'_>, metadata: BTreeMap<String, String>) -> PyResult<()> {
        let finished = py.detach(|| {
            let mut writer = open(self.lock().take())?;
            metadata
                .into_iter()
                .for_each(|(key, value)| writer.set_metadata(key, value));
            writer.finish().map(drop)
        });
        finished.map_err(raised)
    }

    fn abort(&self, py: Python<'_>) {
        py.detach(|| drop(self.lock().take()));
    }
}
