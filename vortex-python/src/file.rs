//! The native half of `vtx.File`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use vortex_dataset::open_if_one_file;
use vortex_file::{ByteSource, OpenOptions};

use crate::contents::Contents;
use crate::errors::raised;
use crate::interrupt;
use crate::storage::Storage;
use crate::table::Table;

#[pyclass(frozen, extends = Table, module = "vtx._native")]
pub struct File(pub vortex_file::File);

fn wrapped(file: vortex_file::File) -> PyClassInitializer<File> {
    PyClassInitializer::from(Table::new(file.clone())).add_subclass(File(file))
}

#[pymethods]
impl File {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, storage: &Storage) -> PyResult<PyClassInitializer<Self>> {
        let file = interrupt::run_waiting(py, || storage.open_options().open(path))?;
        Ok(wrapped(file))
    }

    #[staticmethod]
    fn of_contents(py: Python<'_>, contents: &Contents) -> PyResult<Py<Self>> {
        let options = OpenOptions::default();
        let source: Arc<dyn ByteSource> = contents.0.source(&options.session).into();
        let file = interrupt::run(py, || options.open_source(source, contents.0.name()))?;
        Py::new(py, wrapped(file))
    }

    /// The file that `source` is, or `None` if it has to be opened as a dataset.
    #[staticmethod]
    fn if_one(py: Python<'_>, source: PathBuf, storage: &Storage) -> PyResult<Option<Py<Self>>> {
        let open = || open_if_one_file(&source, &storage.open_options());
        match interrupt::run_waiting(py, open)? {
            Some(file) => Ok(Some(Py::new(py, wrapped(file))?)),
            None => Ok(None),
        }
    }

    #[getter]
    fn rows(&self) -> usize {
        self.0.rows()
    }

    /// Text that differs for a file that has taken its place. It leaves out the inode, which other machines may not share.
    #[getter]
    fn version(&self) -> Option<String> {
        let version = self.0.version()?;
        Some(match &version.tag {
            Some(tag) if self.0.is_remote() => format!("{} {tag}", version.size),
            _ => format!("{} {}", version.size, version.modified),
        })
    }

    #[getter]
    fn bytes_read(&self) -> u64 {
        self.0.metrics().bytes_read.load(Relaxed)
    }

    #[getter]
    fn metadata(&self) -> BTreeMap<String, String> {
        self.0.metadata().clone()
    }

    fn verify(&self, py: Python<'_>) -> PyResult<bool> {
        py.detach(|| self.0.verify()).map_err(raised)?;
        Ok(self.0.has_checksums())
    }
}
