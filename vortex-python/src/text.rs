//! CSV, TSV and JSON files, as an iterator of pyarrow's batches.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use arrow_schema::{DataType, Schema};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use vortex_file::ProcessBound;
use vortex_text::{
    DecimalMark, Error, GivenType, ReadOptions, TextFormat, TextInput, parse_delimiter,
    parse_encoding,
};

use crate::errors::raised;
use crate::interrupt;

/// The keyword arguments of `read_text`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Keywords {
    types: Vec<(String, TypeArgument)>,
    nulls: Vec<String>,
    date_format: Option<String>,
    skip_rows: Option<usize>,
    ignore_lines: Vec<usize>,
    encoding: Option<String>,
    delimiter: Option<String>,
    decimal: Option<String>,
    header: bool,
    keep_empty_rows: bool,
    fill_short_rows: bool,
    formula_guard: bool,
    json_key: Option<String>,
}

#[derive(FromPyObject)]
enum TypeArgument {
    Name(String),
    Arrow(PyArrowType<DataType>),
}

impl Keywords {
    fn into_options(self) -> vortex_text::Result<ReadOptions> {
        let mut types = Vec::new();
        for (column, given) in self.types {
            types.push(match given {
                TypeArgument::Name(name) => GivenType::named(column, &name)?,
                TypeArgument::Arrow(data_type) => GivenType::try_new(column, data_type.0)?,
            });
        }
        let decimal = match self.decimal.as_deref() {
            None => None,
            Some("point") => Some(DecimalMark::Point),
            Some("comma") => Some(DecimalMark::Comma),
            Some(other) => {
                let message = format!("decimal is \"point\" or \"comma\", not {other:?}");
                return Err(Error::WrongOption(message));
            }
        };
        Ok(ReadOptions {
            delimiter: self.delimiter.as_deref().map(parse_delimiter).transpose()?,
            nulls: self.nulls,
            types,
            date_format: self.date_format,
            decimal,
            skip_rows: self.skip_rows,
            ignored_lines: self.ignore_lines,
            no_header: !self.header,
            keep_empty_rows: self.keep_empty_rows,
            fill_short_rows: self.fill_short_rows,
            encoding: self.encoding.as_deref().map(parse_encoding).transpose()?,
            no_formula_guard: !self.formula_guard,
            json_key: self.json_key,
            ..ReadOptions::default()
        })
    }
}

fn text_error(error: Error) -> PyErr {
    match error {
        Error::Io(error) => error.into(),
        other => PyValueError::new_err(other.to_string()),
    }
}

/// Whether the extension of `path` names a format of text.
#[pyfunction]
pub fn is_text_file(path: PathBuf) -> bool {
    TextFormat::of_path(&path).is_some()
}

/// The input at `path`, or with that name if its `content` is given.
fn input(
    py: Python<'_>,
    path: PathBuf,
    content: Option<&[u8]>,
    format: Option<&str>,
) -> PyResult<TextInput> {
    let name = vortex_file::display_name(&path);
    let format = match format {
        Some(format) => TextFormat::of_extension(format),
        None => TextFormat::of_path(&path),
    };
    let Some(format) = format else {
        return Err(PyValueError::new_err(format!(
            "{name}: no known format; give format=\"csv\", \"tsv\", \"jsonl\" or \"json\""
        )));
    };
    if let Some(content) = content {
        return Ok(TextInput::from_bytes(name, content, format));
    }
    let Some(url) = vortex_file::as_url(&path) else {
        return Ok(TextInput::from_path(path, format));
    };
    let mut copy: File = tempfile::tempfile()?;
    interrupt::run(py, || vortex_file::remote::download(url, &mut copy))?;
    Ok(TextInput::from_file(name, copy, format))
}

#[pyclass(frozen, module = "vtx._native")]
pub struct TextTable(vortex_text::TextTable);

#[pymethods]
impl TextTable {
    #[new]
    fn new(
        py: Python<'_>,
        sources: Vec<(PathBuf, Option<Bound<'_, PyBytes>>)>,
        format: Option<&str>,
        keywords: Keywords,
    ) -> PyResult<Self> {
        let options = keywords.into_options().map_err(text_error)?;
        let mut inputs = Vec::new();
        for (path, content) in sources {
            let content = content.as_ref().map(|content| content.as_bytes());
            inputs.push(input(py, path, content, format)?);
        }
        let table = vortex_text::TextTable::new(inputs, options).map_err(text_error)?;
        Ok(Self(table))
    }

    /// Checks every value, which Ctrl-C can stop.
    fn schema(&self, py: Python<'_>) -> PyResult<PyArrowType<Schema>> {
        let stop_if_signalled = || {
            if interrupt::is_signalled() {
                return Err(Error::Io(io::ErrorKind::Interrupted.into()));
            }
            Ok(())
        };
        let schema = interrupt::run(py, || Ok(self.0.schema_with_progress(stop_if_signalled)))?;
        Ok(PyArrowType(schema.map_err(text_error)?.as_ref().clone()))
    }

    fn take_notes(&self) -> Vec<String> {
        self.0.take_notes()
    }

    fn read(&self, py: Python<'_>) -> PyResult<TextBatches> {
        let batches = py.detach(|| self.0.read()).map_err(text_error)?;
        Ok(TextBatches(ProcessBound::new(Mutex::new(batches))))
    }
}

/// A forked child has none of the threads that read ahead, and must not wait for them.
#[pyclass(frozen, module = "vtx._native")]
pub struct TextBatches(ProcessBound<Mutex<vortex_text::Batches>>);

#[pymethods]
impl TextBatches {
    fn next(&self, py: Python<'_>) -> PyResult<Option<PyArrowType<RecordBatch>>> {
        let batches = self.0.get().map_err(raised)?;
        let next = interrupt::run(py, || {
            let mut batches = batches.lock().unwrap_or_else(PoisonError::into_inner);
            Ok(batches.next())
        })?;
        Ok(next.transpose().map_err(text_error)?.map(PyArrowType))
    }
}
