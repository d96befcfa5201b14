//! A running scan, as an iterator of pyarrow's batches.

use std::sync::{Mutex, PoisonError};

use arrow_array::ffi::FFI_ArrowArray;
use arrow_array::{Array, RecordBatch, StructArray};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use vortex_file::{ProcessBound, Result};

use crate::interrupt;

type BatchIterator = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

#[pyclass(frozen, module = "vtx._native")]
pub struct Batches {
    /// Threads may share it. A forked child must not wait for a lock that one of them held.
    batches: ProcessBound<Mutex<BatchIterator>>,
    #[pyo3(get)]
    schema: Py<PyAny>,
}

impl Batches {
    /// `schema` is that of `batches`, as pyarrow has it.
    pub fn new(
        batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
        schema: Py<PyAny>,
    ) -> Self {
        Self {
            batches: ProcessBound::new(Mutex::new(Box::new(batches))),
            schema,
        }
    }

    fn export_next(&self) -> Result<Option<FFI_ArrowArray>> {
        let batches = self.batches.get()?;
        let next = batches
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .next();
        let export = |batch| FFI_ArrowArray::new(&StructArray::from(batch).into_data());
        Ok(next.transpose()?.map(export))
    }

    /// The capsule interface would convert the schema again for each batch, which takes longer than decoding it.
    fn import<'py>(
        &self,
        py: Python<'py>,
        mut array: FFI_ArrowArray,
    ) -> PyResult<Bound<'py, PyAny>> {
        static IMPORT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let import = IMPORT.get_or_try_init(py, || {
            let class = py.import("pyarrow")?.getattr("RecordBatch")?;
            class.getattr("_import_from_c").map(Bound::unbind)
        })?;
        let address = (&raw mut array).expose_provenance();
        import.bind(py).call1((address, &self.schema))
    }
}

#[pymethods]
impl Batches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    /// It takes a reference of its own to `this`, because pyarrow's reader drops its one when any thread reaches the
    /// end, though others may still be in here.
    fn __next__(this: Py<Self>, py: Python<'_>) -> PyResult<Option<Bound<'_, PyAny>>> {
        let this = this.get();
        let next = interrupt::run(py, || this.export_next())?;
        next.map(|array| this.import(py, array)).transpose()
    }

    /// All the batches that are left, for which the GIL is released only once.
    fn collect<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let export_all = || std::iter::from_fn(|| self.export_next().transpose()).collect();
        let arrays: Vec<_> = interrupt::run(py, export_all)?;
        let batches = arrays.into_iter().map(|array| self.import(py, array));
        batches.collect()
    }
}
