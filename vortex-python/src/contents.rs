//! Files that no path leads to: bytes in memory, and file objects. `python/vtx/_streams.py` checks and wraps those.

use std::io::{self, Write};
use std::ops::Range;

use bytes::Bytes;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use vortex_file::arrow_buffer::Buffer;
use vortex_file::{ByteSource, Cost, FileEntry, Result};

use crate::{arrow, callbacks};

/// The bytes of one file.
#[pyclass(frozen, module = "vtx._native")]
pub struct Contents(pub FileEntry);

#[pymethods]
impl Contents {
    /// Of a `pyarrow.Buffer` that never changes.
    #[staticmethod]
    fn of_buffer(buffer: &Bound<'_, PyAny>, name: &str) -> PyResult<Self> {
        Ok(Self(FileEntry::given(arrow::buffer(buffer)?, name)))
    }

    /// Of `size` bytes, of which `read(start, length)` gives any range to any thread.
    #[staticmethod]
    fn of_reader(read: Py<PyAny>, size: u64, name: &str) -> Self {
        Self(FileEntry::given(Reader { read, size }, name))
    }
}

/// The `bytes` object that a call has returned. Nothing is copied.
pub fn returned_bytes(answer: Bound<'_, PyAny>) -> PyResult<Bytes> {
    let bytes = PyBackedBytes::from(answer.cast_into::<PyBytes>()?);
    Ok(Bytes::from_owner(bytes))
}

struct Reader {
    read: Py<PyAny>,
    size: u64,
}

impl ByteSource for Reader {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> Result<Buffer> {
        let arguments = (range.start, range.end - range.start);
        let bytes = callbacks::call(|py| returned_bytes(self.read.bind(py).call1(arguments)?))?;
        Ok(bytes.into())
    }

    /// Each read waits for the GIL, and perhaps for a network. But they take turns, so asking ahead gains nothing.
    fn cost(&self) -> Cost {
        Cost {
            has_latency: false,
            ..Cost::REMOTE
        }
    }
}

/// An object whose `write` takes all the bytes that it is given.
pub struct Stream(pub Py<PyAny>);

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = callbacks::call(|py| {
            let copy = PyBytes::new(py, bytes);
            self.0.call_method1(py, intern!(py, "write"), (copy,))?;
            Ok(bytes.len())
        });
        written.map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        let flushed = callbacks::call(|py| self.0.call_method0(py, "flush").map(drop));
        flushed.map_err(io::Error::other)
    }
}
