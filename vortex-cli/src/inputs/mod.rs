//! The files, folders, globs and pipes that a command is given, of any formats, as one table.
//!
//! `listing` finds the files, `member` reads one of them, and `merged` brings those that differ to one schema.

mod listing;
mod member;
mod merged;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use arrow_schema::SchemaRef;
use vortex_dataset::{DataFile, DatasetOptions};
use vortex_file::{StringForm, block_on};

pub use self::listing::Listed;
use self::member::Member;
use self::merged::MergedFiles;
use crate::batches::{Source, Typing};
use crate::formats::{Format, read_scan};
use crate::source::VortexSource;
use crate::text::{TextOptions, TextReader};

/// A table that has been found. Unless it is Arrow in a pipe, it can be read any number of times.
pub struct Inputs {
    contents: Contents,
    bytes: Option<u64>,
}

enum Contents {
    Vortex(VortexSource),
    Text(TextReader),
    /// A Parquet or an Arrow file.
    Single(Member),
    Merged(Arc<MergedFiles>),
}

/// How a table is to be read.
pub struct Reading {
    /// The positions of the wanted columns, rising. `None` stands for all.
    pub columns: Option<Vec<usize>>,
    pub strings: StringForm,
    pub typing: Typing,
}

impl Reading {
    pub fn all(strings: StringForm, typing: Typing) -> Self {
        Self {
            columns: None,
            strings,
            typing,
        }
    }
}

impl Inputs {
    /// The inputs of `vtx convert`. `from` is the format of all, if they are not to go by their extensions.
    pub fn list(paths: &[PathBuf], from: Option<Format>, text: &TextOptions) -> Result<Self> {
        let listed = Listed::of(paths, from)?;
        let formats = match &listed {
            Listed::One { format, .. } => std::slice::from_ref(format),
            Listed::Many { formats, .. } => formats,
        };
        text.check_serve(&Vec::from_iter(
            formats.iter().filter_map(|format| format.text_format()),
        ))?;
        let inputs = Self::new(listed, text)?;
        #[cfg(target_os = "linux")]
        inputs.limit_huge_pages();
        Ok(inputs)
    }

    pub fn new(listed: Listed, text: &TextOptions) -> Result<Self> {
        let is_vortex = listed.is_all(Format::Vortex);
        let (name, files, formats) = match listed {
            Listed::One { path, format } => {
                return Self::of_one(Member::open(&path, format)?, text);
            }
            Listed::Many {
                name,
                files,
                formats,
            } => (name, files, formats),
        };
        if let [file] = &files[..]
            && file.partition.is_empty()
        {
            return Self::of_one(Member::listed(&file.entry, formats[0])?, text);
        }
        let bytes = Some(files.iter().map(|file| file.entry.version().size).sum());
        let contents = if is_vortex && files.iter().all(can_be_read_in_place) {
            let dataset = block_on(DatasetOptions::default().open_files(&name, files))?;
            Contents::Vortex(VortexSource::Dataset(dataset))
        } else {
            Contents::Merged(Arc::new(MergedFiles::open(files, &formats, text)?))
        };
        Ok(Self { contents, bytes })
    }

    fn of_one(member: Member, text: &TextOptions) -> Result<Self> {
        let bytes = member.bytes();
        let contents = if let Some(format) = member.format.text_format() {
            Contents::Text(TextReader::new(vec![member.text_input(format)?], text)?)
        } else if member.format == Format::Vortex {
            Contents::Vortex(VortexSource::File(member.vortex_file()?))
        } else {
            Contents::Single(member)
        };
        Ok(Self { contents, bytes })
    }

    /// Huge pages speed up a short conversion, but add a fifth to the memory of a long one.
    #[cfg(target_os = "linux")]
    fn limit_huge_pages(&self) {
        const LONG_INPUT_BYTES: u64 = 128 << 20;
        if self.bytes.is_some_and(|bytes| bytes > LONG_INPUT_BYTES) {
            // A refusal costs only that memory.
            let _ = nix::sys::prctl::set_thp_disable(true);
        }
    }

    /// The size of all the files, unless one is a pipe.
    pub fn bytes(&self) -> Option<u64> {
        self.bytes
    }

    /// The columns that have an index in any of the files.
    pub fn indexed_columns(&self) -> Result<Vec<String>> {
        match &self.contents {
            Contents::Vortex(source) => source.indexed_columns(),
            Contents::Merged(files) => files.indexed_columns(),
            Contents::Text(_) | Contents::Single(_) => Ok(Vec::new()),
        }
    }

    /// The table's columns. For text, that takes a pass over all of it.
    pub fn schema(&self) -> Result<SchemaRef> {
        match &self.contents {
            Contents::Vortex(source) => Ok(source.scan().schema()?),
            Contents::Text(reader) => reader.schema(),
            Contents::Single(member) => Ok(member.summary()?.schema),
            Contents::Merged(files) => files.schema(),
        }
    }

    /// The rows. Errors name the file that they are in.
    pub fn read(&self, reading: &Reading) -> Result<Source> {
        let columns = reading.columns.as_deref();
        match &self.contents {
            Contents::Vortex(source) => {
                read_scan(source.scan(), source.metadata(), reading.strings)?.project(columns)
            }
            Contents::Text(reader) => reader.read(reading.typing)?.into_source().project(columns),
            Contents::Single(member) => member.read(columns, reading.strings),
            Contents::Merged(files) => files.read(columns, reading.strings, reading.typing),
        }
    }
}

/// A named pipe cannot.
fn can_be_read_in_place(file: &DataFile) -> bool {
    file.entry.is_remote() || file.entry.path().is_file()
}
