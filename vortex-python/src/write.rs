//! The native half of `vtx.Writer`. It takes record batches; `python/vtx/_writer.py` makes them of anything else.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use arrow_schema::Schema;
use pyo3::prelude::*;
use vortex_file::array::error;
use vortex_file::{Error, ProcessBound, Result, Session, SortKey, WriteOptions};

use crate::errors::raised;
use crate::storage::{Storage, Target};
use crate::{arrow, interrupt};

/// Ctrl-C is noticed after at most this many rows.
const ROWS_BETWEEN_CHECKS: usize = 1 << 17;

pub fn write_options(
    session: &Session,
    compact: bool,
    sort_by: Vec<String>,
    index: Vec<String>,
) -> WriteOptions {
    WriteOptions {
        sort_by: sort_by.into_iter().map(SortKey::from).collect(),
        index,
        interrupt: interrupt::for_writes(),
        session: session.clone(),
        ..WriteOptions::compact(compact)
    }
}

#[pyclass(frozen, module = "vtx._native")]
pub struct Writer {
    /// It is gone once the file is finished or abandoned. A forked child must not wait for its lock.
    file: ProcessBound<Mutex<Option<vortex_file::Writer>>>,
}

fn closed() -> Error {
    error!(Invalid, "the writer is closed")
}

/// Never call these with the GIL held: the thread that has the lock may need that to release a buffer.
impl Writer {
    fn lock(&self) -> Result<MutexGuard<'_, Option<vortex_file::Writer>>> {
        Ok(self
            .file
            .get()?
            .lock()
            .unwrap_or_else(PoisonError::into_inner))
    }

    fn write_part(&self, part: &RecordBatch, held_bytes: usize) -> Result<()> {
        let mut file = self.lock()?;
        file.as_mut()
            .ok_or_else(closed)?
            .write_slice(part, held_bytes)
    }

    fn finish_with(&self, metadata: BTreeMap<String, String>) -> Result<()> {
        let mut file = self.lock()?.take().ok_or_else(closed)?;
        for (key, value) in metadata {
            file.set_metadata(key, value);
        }
        file.finish()?;
        Ok(())
    }
}

#[pymethods]
impl Writer {
    #[new]
    fn new(
        py: Python<'_>,
        target: Bound<'_, PyAny>,
        storage: &Storage,
        schema: PyArrowType<Schema>,
        compact: bool,
        sort_by: Vec<String>,
        index: Vec<String>,
    ) -> PyResult<Self> {
        let options = write_options(&storage.session(), compact, sort_by, index);
        let target = Target::of(target)?;
        let file = interrupt::run_waiting(py, || target.create(options, schema.0.into()))?;
        let file = ProcessBound::new(Mutex::new(Some(file)));
        Ok(Self { file })
    }

    fn write(&self, py: Python<'_>, batch: &Bound<'_, PyAny>) -> PyResult<()> {
        let (batch, held_bytes) = arrow::batch_and_held_bytes(batch)?;
        let rows = batch.num_rows();
        py.detach(|| {
            self.lock()?
                .as_ref()
                .ok_or_else(closed)?
                .check_can_take(&batch)
        })
        .map_err(raised)?;
        // A batch without rows is written too, since it may bring a dictionary.
        for start in (0..rows.max(1)).step_by(ROWS_BETWEEN_CHECKS) {
            let part = batch.slice(start, (rows - start).min(ROWS_BETWEEN_CHECKS));
            interrupt::run_waiting(py, || self.write_part(&part, held_bytes))?;
            py.check_signals()?;
        }
        Ok(())
    }

    fn finish(&self, py: Python<'_>, metadata: BTreeMap<String, String>) -> PyResult<()> {
        interrupt::run_waiting(py, || self.finish_with(metadata))
    }

    fn abort(&self, py: Python<'_>) {
        py.detach(|| {
            if let Ok(mut file) = self.lock() {
                file.take();
            }
        });
    }
}
