//! The native part of the `vtx` Python module. `python/vtx` has the public interface.

mod arrow;
mod filter;
#[cfg(feature = "sql")]
mod provider;
mod read;
mod write;

use pyo3::exceptions::{PyIndexError, PyNotImplementedError, PyValueError};
use pyo3::prelude::*;
use vortex_file::{Error, ErrorKind};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The ordinary Python exception for an error.
fn raised(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::Io(kind) => std::io::Error::new(kind, error.to_string()).into(),
        ErrorKind::OutOfBounds => PyIndexError::new_err(error.to_string()),
        ErrorKind::Unsupported => PyNotImplementedError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// The URLs of the objects under a folder in a store.
#[pyfunction]
fn list_objects(py: Python<'_>, url: &str) -> PyResult<Vec<String>> {
    let found = py
        .detach(|| vortex_file::FileEntry::list(url, &Default::default()))
        .map_err(raised)?;
    Ok(found
        .iter()
        .map(|(_, entry)| entry.path().display().to_string())
        .collect())
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<read::File>()?;
    module.add_class::<read::Batches>()?;
    module.add_class::<write::Writer>()?;
    module.add_function(wrap_pyfunction!(arrow::field_metadata, module)?)?;
    #[cfg(feature = "sql")]
    module.add_function(wrap_pyfunction!(provider::table_provider, module)?)?;
    module.add_function(wrap_pyfunction!(filter::metadata_pairs, module)?)?;
    module.add_function(wrap_pyfunction!(list_objects, module)?)
}
