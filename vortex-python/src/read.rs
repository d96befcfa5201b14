use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use arrow_array::ffi::FFI_ArrowArray;
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray};
use arrow_pyarrow::ToPyArrow;
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use vortex_file::StringForm;

use crate::{filter, raised};

#[pyclass(frozen, module = "vtx._native")]
pub struct File {
    file: vortex_file::File,
    schema: PyOnceLock<Py<PyAny>>,
}

#[pymethods]
impl File {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        Ok(Self {
            file: py
                .detach(|| vortex_file::File::open(path))
                .map_err(raised)?,
            schema: PyOnceLock::new(),
        })
    }

    #[getter]
    fn rows(&self) -> usize {
        self.file.rows()
    }

    #[getter]
    fn bytes_read(&self) -> u64 {
        self.file.metrics().bytes_read.load(Relaxed)
    }

    #[getter]
    fn metadata(&self) -> BTreeMap<String, String> {
        self.file.metadata().clone()
    }

    #[getter]
    fn schema(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let convert = || {
            self.file
                .schema()
                .map_err(raised)?
                .to_pyarrow(py)
                .map(Bound::unbind)
        };
        self.schema
            .get_or_try_init(py, convert)
            .map(|schema| schema.clone_ref(py))
    }

    fn verify(&self, py: Python<'_>) -> PyResult<bool> {
        py.detach(|| self.file.verify())
            .map_err(raised)
            .map(|()| self.file.has_checksums())
    }

    #[pyo3(signature = (columns, *, filter=None, limit=None, strings=None, rows=None, indices=None, keys=None))]
    #[allow(clippy::too_many_arguments)]
    fn scan(
        &self,
        py: Python<'_>,
        columns: Option<Vec<String>>,
        filter: Option<Bound<'_, PyAny>>,
        limit: Option<usize>,
        strings: Option<&str>,
        rows: Option<(usize, usize)>,
        indices: Option<Vec<i128>>,
        keys: Option<Vec<(String, Bound<'_, PyAny>)>>,
    ) -> PyResult<Batches> {
        let is_whole = columns.is_none() && strings.is_none();
        let mut scan = self
            .file
            .scan()
            .limit(limit.unwrap_or(usize::MAX))
            .strings(match strings {
                None => StringForm::AsWritten,
                Some("view") => StringForm::Views,
                Some("dictionary") => StringForm::Dictionaries,
                Some(other) => {
                    return Err(PyValueError::new_err(format!(
                        "strings is 'view' or 'dictionary', not {other:?}"
                    )));
                }
            });
        scan = columns
            .into_iter()
            .fold(scan, |scan, names| scan.columns(names));
        scan = rows
            .into_iter()
            .fold(scan, |scan, (start, stop)| scan.range(start..stop));
        if let Some(filter) = filter {
            scan = scan.filter(filter::expression(&filter, 0)?);
        }
        if let Some(indices) = indices {
            let outside = |row| {
                PyIndexError::new_err(format!(
                    "row {row} is out of bounds for {} rows",
                    self.file.rows()
                ))
            };
            let indices = indices
                .into_iter()
                .map(|row| usize::try_from(row).map_err(|_| outside(row)));
            scan = scan.take(&indices.collect::<PyResult<Vec<_>>>()?);
        }
        if let Some(keys) = keys {
            let keys = keys
                .into_iter()
                .map(|(name, keys)| Ok((name, filter::array(&keys)?)));
            scan = scan.lookup(keys.collect::<PyResult<Vec<(String, ArrayRef)>>>()?);
        }
        let batches = py.detach(|| scan.batches()).map_err(raised)?;
        let schema = if is_whole {
            self.schema(py)?
        } else {
            batches.schema().to_pyarrow(py)?.unbind()
        };
        Ok(Batches {
            batches: Mutex::new(batches),
            schema,
        })
    }
}

#[pyclass(frozen, module = "vtx._native")]
pub struct Batches {
    batches: Mutex<vortex_file::Batches>,
    #[pyo3(get)]
    schema: Py<PyAny>,
}

#[pymethods]
impl Batches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        static IMPORT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        py.check_signals()?;
        let export =
            |batch: RecordBatch| FFI_ArrowArray::new(&StructArray::from(batch).into_data());
        let next = py.detach(|| {
            self.batches
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .next()
                .map(|it| it.map(export))
        });
        let Some(mut array) = next.transpose().map_err(raised)? else {
            return Ok(None);
        };
        // The capsule interface would convert the schema again for each batch, which takes longer than decoding it.
        let find = || {
            py.import("pyarrow")?
                .getattr("RecordBatch")?
                .getattr("_import_from_c")
                .map(Bound::unbind)
        };
        IMPORT
            .get_or_try_init(py, find)?
            .bind(py)
            .call1(((&raw mut array).expose_provenance(), &self.schema))
            .map(Some)
    }
}
