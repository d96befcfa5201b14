//! CSV, TSV and JSON files, as an iterator of pyarrow's batches.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use arrow_schema::{DataType, Schema, SchemaRef};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use vortex_dataset::{DataFile, FileFilter, FileSummary, Listing, is_one_file, merge_schemas};
use vortex_file::remote::download_all;
use vortex_file::{ProcessBound, Session, as_url, display_name, without_query};
use vortex_text::{
    DecimalMark, Error, GivenType, ReadOptions, TemporaryCopy, TextFormat, TextInput,
    parse_delimiter, parse_encoding,
};

use crate::errors::raised;
use crate::interrupt;
use crate::storage::Storage;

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
    fn into_options(self, session: &Session) -> vortex_text::Result<ReadOptions> {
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
            threads: session.threads().try_into().ok(),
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

/// The files that paths, folders, globs and URLs stand for, as for a dataset.
fn list(sources: &[PathBuf], session: &Session) -> vortex_file::Result<Vec<DataFile>> {
    let is_text: FileFilter = Arc::new(|name| TextFormat::of_path(name.as_ref()).is_some());
    let mut listings = Vec::new();
    for source in sources {
        let listing = Listing::filtered(source, &is_text, session)?;
        if listing.is_empty() {
            let missing = io::Error::new(io::ErrorKind::NotFound, "no text files");
            return Err(vortex_file::Error::from(missing).context(display_name(source)));
        }
        listings.push(listing);
    }
    Ok(Listing::into_files(listings))
}

/// Adds the columns that folders stand for.
struct Partitions {
    /// One for each input, unless none has any such folder.
    files: Vec<DataFile>,
    schema: SchemaRef,
}

impl Partitions {
    fn new(files: &[DataFile], schema: SchemaRef) -> vortex_file::Result<Self> {
        if files.iter().all(|file| file.partition.is_empty()) {
            return Ok(Self {
                files: Vec::new(),
                schema,
            });
        }
        let summaries = vec![FileSummary::of_schema(schema); files.len()];
        Ok(Self {
            schema: merge_schemas(&mut files.to_vec(), &summaries)?.into(),
            files: files.to_vec(),
        })
    }

    fn add_to(&self, batch: RecordBatch, input: usize) -> vortex_file::Result<RecordBatch> {
        let Some(file) = self.files.get(input) else {
            return Ok(batch);
        };
        let mut columns = Vec::new();
        for field in self.schema.fields() {
            columns.push(match batch.column_by_name(field.name()) {
                Some(own) => file.fill_from_partition(field, own.clone())?,
                None => file.partition_column(field, batch.num_rows())?,
            });
        }
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}

/// The format that is `given`, or else that of the file's extension.
fn format_of(path: &Path, given: Option<&str>) -> PyResult<TextFormat> {
    let format = match given {
        Some(format) => TextFormat::of_extension(format),
        None => TextFormat::of_path(without_query(path)),
    };
    format.ok_or_else(|| {
        PyValueError::new_err(format!(
            "{}: no known format; give format=\"csv\", \"tsv\", \"jsonl\" or \"json\"",
            display_name(path)
        ))
    })
}

/// The inputs at `paths`. Objects are downloaded, since each is read twice.
fn inputs_at(
    py: Python<'_>,
    paths: &[PathBuf],
    format: Option<&str>,
    session: &Session,
) -> PyResult<Vec<TextInput>> {
    let formats = paths.iter().map(|path| format_of(path, format));
    let formats = formats.collect::<PyResult<Vec<_>>>()?;
    let urls: Vec<&str> = paths.iter().filter_map(|path| as_url(path)).collect();
    let mut copies = TemporaryCopy::several(urls.len())?;
    interrupt::run_waiting(py, || {
        download_all(urls.into_iter().zip(&mut copies), session)
    })?;

    let mut copies = copies.into_iter();
    let mut inputs = Vec::new();
    for (path, format) in paths.iter().zip(formats) {
        inputs.push(match as_url(path).and_then(|_| copies.next()) {
            Some(copy) => TextInput::from_copy(display_name(path), copy, format),
            None => TextInput::from_path(path, format),
        });
    }
    Ok(inputs)
}

#[pyclass(frozen, module = "vtx._native")]
pub struct TextTable {
    table: vortex_text::TextTable,
    files: Vec<DataFile>,
}

#[pymethods]
impl TextTable {
    #[new]
    fn new(
        py: Python<'_>,
        sources: Vec<(PathBuf, Option<Bound<'_, PyBytes>>)>,
        storage: &Storage,
        format: Option<&str>,
        keywords: Keywords,
    ) -> PyResult<Self> {
        let session = &storage.session();
        let options = keywords.into_options(session).map_err(text_error)?;
        let mut inputs = Vec::new();
        let mut paths = Vec::new();
        for (path, content) in sources {
            match content {
                Some(content) => {
                    let format = format_of(&path, format)?;
                    inputs.push(TextInput::from_bytes(
                        display_name(&path),
                        content.as_bytes(),
                        format,
                    ));
                }
                None => paths.push(path),
            }
        }
        let files = interrupt::run_waiting(py, || list(&paths, session))?;
        // A file that the caller has named keeps that name in messages.
        let are_named = files.len() == paths.len() && paths.iter().all(|path| is_one_file(path));
        if !are_named {
            paths = files.iter().map(|file| file.entry.path().into()).collect();
        }
        inputs.extend(inputs_at(py, &paths, format, session)?);
        let formats: Vec<_> = inputs.iter().map(TextInput::format).collect();
        options.check_serve(&formats).map_err(text_error)?;
        let table = vortex_text::TextTable::new(inputs, options).map_err(text_error)?;
        Ok(Self { table, files })
    }

    /// Checks every value, which Ctrl-C can stop.
    fn schema(&self, py: Python<'_>) -> PyResult<PyArrowType<Schema>> {
        let stop_if_signalled = || {
            if interrupt::is_signalled() {
                return Err(Error::Io(io::ErrorKind::Interrupted.into()));
            }
            Ok(())
        };
        let schema = interrupt::run(py, || {
            Ok(self.table.schema_with_progress(stop_if_signalled))
        })?;
        let partitions =
            Partitions::new(&self.files, schema.map_err(text_error)?).map_err(raised)?;
        Ok(PyArrowType(partitions.schema.as_ref().clone()))
    }

    fn take_notes(&self) -> Vec<String> {
        self.table.take_notes()
    }

    fn read(&self, py: Python<'_>) -> PyResult<TextBatches> {
        let batches = py.detach(|| self.table.read()).map_err(text_error)?;
        Ok(TextBatches {
            partitions: Partitions::new(&self.files, batches.schema()).map_err(raised)?,
            batches: ProcessBound::new(Mutex::new(batches)),
        })
    }
}

/// A forked child has none of the threads that read ahead, and must not wait for them.
#[pyclass(frozen, module = "vtx._native")]
pub struct TextBatches {
    batches: ProcessBound<Mutex<vortex_text::Batches>>,
    partitions: Partitions,
}

#[pymethods]
impl TextBatches {
    fn next(&self, py: Python<'_>) -> PyResult<Option<PyArrowType<RecordBatch>>> {
        let batches = self.batches.get().map_err(raised)?;
        let next = interrupt::run(py, || {
            let mut batches = batches.lock().unwrap_or_else(PoisonError::into_inner);
            match batches.next() {
                Some(Ok(batch)) => Ok(Some(Ok(self.partitions.add_to(batch, batches.input())?))),
                other => Ok(other),
            }
        })?;
        Ok(next.transpose().map_err(text_error)?.map(PyArrowType))
    }
}
