//! One file of a table, in any format. It is open only while it is looked at, so a table may have thousands.

use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use vortex_dataset::{FileSummary, RangeLabels};
use vortex_file::{FileEntry, Session, StringForm};
use vortex_text::{TextFormat, TextInput};

use crate::batches::Source;
use crate::formats::{Format, ParquetFile, open_ipc, read_scan};
use crate::input::{Input, name_of};

pub struct Member {
    pub name: String,
    pub format: Format,
    bytes: Option<u64>,
    place: Place,
}

enum Place {
    Path(PathBuf),
    Object(FileEntry),
    /// A copy of an object or a pipe.
    Copy(File),
    /// It is taken when it is read.
    Pipe(Mutex<Option<Input>>),
}

impl Member {
    /// A local file, or a pipe. Only Arrow and text can be read from a pipe as they come.
    pub fn open(path: &Path, format: Format) -> Result<Self> {
        let name = name_of(path, "standard input");
        let input = Input::open(path, false).with_context(|| name.clone())?;
        let bytes = input.bytes;
        let place = if bytes.is_some() {
            Place::Path(path.into())
        } else if matches!(format, Format::Vortex | Format::Parquet) {
            Place::Copy(input.into_file().with_context(|| name.clone())?)
        } else {
            Place::Pipe(Mutex::new(Some(input)))
        };
        Ok(Self {
            name,
            format,
            bytes,
            place,
        })
    }

    /// A file that can be read twice: for its schema, and for its rows.
    pub fn listed(entry: &FileEntry, format: Format) -> Result<Self> {
        let path = entry.path();
        let has_footer = matches!(format, Format::Vortex | Format::Parquet);
        let place = if entry.is_remote() && has_footer {
            Place::Object(entry.clone())
        } else if !entry.is_remote() && path.is_file() {
            Place::Path(path.into())
        } else {
            let copy = Input::open(path, false).and_then(Input::into_file);
            Place::Copy(copy.with_context(|| entry.name())?)
        };
        Ok(Self {
            name: entry.name(),
            format,
            bytes: Some(entry.version().size),
            place,
        })
    }

    pub fn bytes(&self) -> Option<u64> {
        self.bytes
    }

    fn input(&self) -> Result<Input> {
        match &self.place {
            Place::Path(path) => Input::open(path, false),
            Place::Object(entry) => Input::open(entry.path(), self.format == Format::Vortex),
            Place::Copy(file) => {
                let mut file = file.try_clone()?;
                file.rewind()?;
                Input::of_file(self.name.clone(), file)
            }
            Place::Pipe(pipe) => {
                let mut pipe = pipe.lock().unwrap_or_else(PoisonError::into_inner);
                pipe.take().context("a pipe can be read only once")
            }
        }
    }

    pub fn text_input(&self, format: TextFormat) -> Result<TextInput> {
        let name = self.name.clone();
        Ok(match &self.place {
            Place::Path(path) => TextInput::from_path(path, format),
            Place::Pipe(_) => TextInput::from_pipe(name, self.input()?.into_reader(), format),
            _ => TextInput::from_file(name, self.input()?.into_file()?, format),
        })
    }

    pub fn vortex_file(&self) -> Result<vortex_file::File> {
        let file = self.input().and_then(Input::into_vortex);
        file.with_context(|| self.name.clone())
    }

    fn parquet_file(&self) -> Result<ParquetFile> {
        ParquetFile::open(self.input()?.into_file()?)
    }

    /// What its footer or its first message says. It is not for text, whose types depend on all the files.
    pub fn summary(&self) -> Result<FileSummary> {
        let summary = || match (self.format, &self.place) {
            (Format::Vortex, _) => Ok(FileSummary::of_vortex(&self.vortex_file()?)?),
            (Format::Parquet, Place::Object(entry)) => {
                let object = Arc::from(entry.source(&Session::default()));
                Ok(with_label_column(
                    ParquetFile::open_object(object)?.summary(),
                ))
            }
            (Format::Parquet, _) => Ok(with_label_column(self.parquet_file()?.summary())),
            _ => anyhow::Ok(FileSummary::of_schema(open_ipc(self.input()?)?.schema)),
        };
        summary().with_context(|| self.name.clone())
    }

    /// The `columns` at these rising positions, or all. It is not for text either.
    pub fn read(&self, columns: Option<&[usize]>, strings: StringForm) -> Result<Source> {
        let source = || match self.format {
            Format::Vortex => {
                let file = self.vortex_file()?;
                read_scan(file.scan(), file.metadata().clone(), strings)?.project(columns)
            }
            Format::Parquet => read_with_labels(self.parquet_file()?, columns, strings),
            _ => open_ipc(self.input()?)?.project(columns)?.read_ahead(),
        };
        Ok(source()
            .with_context(|| self.name.clone())?
            .named(&self.name))
    }
}

/// An index of pandas' that has a name is data, even where it is only noted as a range. It becomes a last column.
fn with_label_column(mut summary: FileSummary) -> FileSummary {
    let labels = RangeLabels::of(&summary.schema);
    if let Some(labels) = labels.filter(|own| own.has_name && Some(own.rows) == summary.rows) {
        summary.schema = labels.schema;
    }
    summary
}

/// `columns` are positions in the schema that [`with_label_column`] gives.
fn read_with_labels(
    file: ParquetFile,
    columns: Option<&[usize]>,
    strings: StringForm,
) -> Result<Source> {
    let is_named = |labels: &RangeLabels| labels.has_name;
    let Some(columns) = columns else {
        return Ok(file.read(None, strings)?.with_labels(is_named));
    };
    // The positions rise, so the labels can only be last.
    if let Some(stored) = columns.strip_suffix(&[file.schema().fields().len()]) {
        return Ok(file.read(Some(stored), strings)?.with_labels(is_named));
    }
    let whole = with_label_column(file.summary()).schema;
    let mut source = file.read(Some(columns), strings)?;
    // Its notes are those of the whole.
    source.schema = whole.project(columns)?.into();
    Ok(source)
}
