//! The native half of `vtx.File`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;

use crate::errors::raised;
use crate::table::Table;

#[pyclass(frozen, extends = Table, module = "vtx._native")]
pub struct File(pub vortex_file::File);

#[pymethods]
impl File {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<PyClassInitializer<Self>> {
        let file = py
            .detach(|| vortex_file::File::open(path))
            .map_err(raised)?;
        Ok(PyClassInitializer::from(Table::new(file.clone())).add_subclass(Self(file)))
    }

    #[getter]
    fn rows(&self) -> usize {
        self.0.rows()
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
