//! The native half of `python/vtx/_storage.py`: how the paths of one call are reached.

use std::path::PathBuf;

use arrow_schema::SchemaRef;
use pyo3::prelude::*;
use pyo3::types::PyString;
use vortex_file::{
    Destination, OpenOptions, Result, Session, StorageOptions, WriteOptions, Writer,
};

use crate::contents::Stream;
use crate::errors::raised;
use crate::filesystem;

#[pyclass(frozen, module = "vtx._native")]
pub struct Storage(Session);

#[pymethods]
impl Storage {
    #[new]
    fn new(options: Vec<(String, String)>, files: Option<Py<PyAny>>) -> PyResult<Self> {
        let options = StorageOptions::new(options).map_err(raised)?;
        let session = Session::default().with_storage_options(options);
        Ok(Self(match files {
            Some(files) => filesystem::session_with(&session, files),
            None => session,
        }))
    }
}

impl Storage {
    pub fn session(&self) -> Session {
        self.0.clone()
    }

    pub fn open_options(&self) -> OpenOptions {
        OpenOptions {
            session: self.session(),
            ..OpenOptions::default()
        }
    }
}

/// Where one file is written.
pub enum Target {
    Path(PathBuf),
    Stream(Stream),
}

impl Target {
    /// `target` is a path as text, or else a stream.
    pub fn of(target: Bound<'_, PyAny>) -> PyResult<Self> {
        if target.is_instance_of::<PyString>() {
            return Ok(Self::Path(target.extract()?));
        }
        Ok(Self::Stream(Stream(target.unbind())))
    }

    pub fn create(self, options: WriteOptions, schema: SchemaRef) -> Result<Writer> {
        match self {
            Self::Path(path) => options.create(path, schema),
            Self::Stream(stream) => options.writer(Destination::stream(stream), schema),
        }
    }
}

/// Raises if a Vortex file with this name would be taken for something else.
#[pyfunction]
pub fn check_extension(path: PathBuf) -> PyResult<()> {
    vortex_file::check_extension(&path).map_err(raised)
}

/// A path or a URL without its secrets.
#[pyfunction]
pub fn display_name(path: PathBuf) -> String {
    vortex_file::display_name(&path)
}
