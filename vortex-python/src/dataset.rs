//! The native half of `vtx.Dataset`.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use arrow_pyarrow::PyArrowType;
use arrow_schema::Schema;
use pyo3::prelude::*;
use vortex_dataset::DatasetOptions;
use vortex_file::wait_for;

use crate::contents::Contents;
use crate::errors::raised;
use crate::interrupt;
use crate::storage::Storage;
use crate::table::Table;

#[pyclass(frozen, extends = Table, module = "vtx._native")]
pub struct Dataset(pub vortex_dataset::Dataset);

pub fn wrapped(dataset: vortex_dataset::Dataset) -> PyClassInitializer<Dataset> {
    PyClassInitializer::from(Table::new(dataset.clone())).add_subclass(Dataset(dataset))
}

#[pymethods]
impl Dataset {
    #[new]
    fn new(
        py: Python<'_>,
        paths: Vec<PathBuf>,
        contents: Vec<PyRef<'_, Contents>>,
        storage: &Storage,
        schema: Option<PyArrowType<Schema>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let options = DatasetOptions {
            schema: schema.map(|schema| schema.0.into()),
            opening: storage.open_options(),
        };
        let entries: Vec<_> = contents.iter().map(|own| own.0.clone()).collect();
        let dataset = interrupt::run_waiting(py, || {
            if entries.is_empty() {
                options.open(paths)
            } else {
                options.open_entries(entries)
            }
        })?;
        Ok(wrapped(dataset))
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8], storage: &Storage) -> PyResult<Py<Self>> {
        let dataset = vortex_dataset::Dataset::from_bytes(bytes, storage.open_options());
        Py::new(py, wrapped(dataset.map_err(raised)?))
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        self.0.to_bytes().map_err(raised)
    }

    fn subset(&self, py: Python<'_>, positions: Vec<usize>) -> PyResult<Py<Self>> {
        Py::new(py, wrapped(self.0.subset(&positions).map_err(raised)?))
    }

    /// The number of rows in each file.
    fn file_rows(&self, py: Python<'_>) -> PyResult<Vec<usize>> {
        let files = interrupt::run_waiting(py, || wait_for(self.0.open_files()))?;
        Ok(files.iter().map(|file| file.rows()).collect())
    }

    /// Whether all its footers have been read.
    #[getter]
    fn is_open(&self) -> bool {
        self.0.opened_files().count() == self.0.data_files().len()
    }

    #[getter]
    fn paths(&self) -> Vec<&std::ffi::OsStr> {
        let files = self.0.data_files().iter();
        files.map(|file| file.entry.path().as_os_str()).collect()
    }

    #[getter]
    fn bytes_read(&self) -> u64 {
        let files = self.0.opened_files();
        files
            .map(|file| file.metrics().bytes_read.load(Relaxed))
            .sum()
    }
}
