//! Writing for the tasks of Dask and Spark. The write and its parts cross to Python as bytes, which pickle.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow_pyarrow::PyArrowType;
use arrow_schema::Schema;
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use vortex_dataset::{ChangeOptions, DatasetWriteOptions, Part, SharedWrite};
use vortex_file::Result;

use crate::change::{Changed, change_options, next_batch};
use crate::errors::raised;
use crate::interrupt;
use crate::storage::Storage;

/// One process's means of working for a shared write.
#[pyclass(frozen, module = "vtx._native")]
pub struct SharedWriter(ChangeOptions);

#[pymethods]
impl SharedWriter {
    #[new]
    fn new(storage: &Storage, compact: bool, sort_by: Vec<String>, index: Vec<String>) -> Self {
        Self(change_options(&storage.session(), compact, sort_by, index))
    }

    fn begin(
        &self,
        py: Python<'_>,
        folder: PathBuf,
        schema: PyArrowType<Schema>,
        partition_by: Vec<String>,
        mode: &str,
        metadata: BTreeMap<String, String>,
    ) -> PyResult<Vec<u8>> {
        let options = DatasetWriteOptions {
            changing: self.0.clone(),
            mode: mode.parse().map_err(raised)?,
            partition_by,
            metadata,
            ..DatasetWriteOptions::default()
        };
        interrupt::run_waiting(py, || options.share(folder, schema.0.into())?.to_bytes())
    }

    fn write_part(
        &self,
        py: Python<'_>,
        write: &[u8],
        batches: Py<PyIterator>,
        threads: usize,
    ) -> PyResult<Vec<u8>> {
        let mut options = self.0.clone();
        options.writing.threads = threads;
        interrupt::run(py, || {
            let mut writer = SharedWrite::from_bytes(write)?.start_part(options)?;
            while let Some((batch, held_bytes)) = next_batch(&batches)? {
                writer.write_slice(&batch, held_bytes)?;
            }
            writer.finish()?.to_bytes()
        })
    }

    fn commit(&self, py: Python<'_>, write: &[u8], parts: Vec<Vec<u8>>) -> PyResult<Changed> {
        let changed = interrupt::run(py, || {
            let parts = parts.iter().map(|part| Part::from_bytes(part));
            let parts: Vec<_> = parts.collect::<Result<_>>()?;
            SharedWrite::from_bytes(write)?.commit(self.0.clone(), &parts)
        })?;
        Ok(changed.into())
    }

    fn abort(&self, py: Python<'_>, write: &[u8]) -> PyResult<()> {
        let session = &self.0.writing.session;
        interrupt::run_waiting(py, || SharedWrite::from_bytes(write)?.abort(session))
    }
}
