//! Finds the files that paths stand for, and the format of each.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use vortex_dataset::{DataFile, FileFilter, Listing};
use vortex_file::{Session, as_url, display_name};

use crate::formats::Format;
use crate::input::is_standard_stream;
use crate::report::{WrongUsage, note};

/// What was found.
pub enum Listed {
    /// A local file or a pipe.
    One { path: PathBuf, format: Format },
    Many {
        /// What errors call them all.
        name: String,
        files: Vec<DataFile>,
        /// One for each file.
        formats: Vec<Format>,
    },
}

impl Listed {
    /// A folder brings the files of the format `from`, or without that, of any format.
    pub fn of(paths: &[PathBuf], from: Option<Format>) -> Result<Self> {
        if let [path] = paths
            && is_local_file_or_pipe(path)
        {
            return Self::one(path, from);
        }
        ensure!(
            !paths.iter().any(|path| is_standard_stream(path)),
            WrongUsage("standard input cannot be one of several inputs".into())
        );
        let session = Session::default();
        let listings = session.parallel_map(paths, |path| list(path, from));
        let listings = listings.collect::<Result<_>>()?;
        let name = match paths.len() {
            1 => display_name(&paths[0]),
            count => format!("{} and {} more", display_name(&paths[0]), count - 1),
        };
        let listed = Self::many(name, Listing::into_files(listings), from)?;
        if paths.len() == 1 {
            listed.note_mixed_formats();
        }
        Ok(listed)
    }

    /// What `vtx scan` and `vtx sql` find at `path`, unless that is Vortex. A folder that has Vortex files is a
    /// dataset, whatever else lies in it.
    pub fn unless_vortex(path: &Path) -> Result<Option<Self>> {
        let format = Format::by_extension(path);
        if is_local_file_or_pipe(path) {
            return match format {
                Some(Format::Vortex) | None => Ok(None),
                other => Ok(Some(Self::one(path, other)?)),
            };
        }
        if format == Some(Format::Vortex) {
            return Ok(None);
        }
        let files = Listing::into_files(vec![list(path, None)?]);
        let formats: Vec<_> = files.iter().map(format_by_extension).collect();
        if formats.contains(&Some(Format::Vortex)) || formats.iter().all(Option::is_none) {
            return Ok(None);
        }
        let listed = Self::many(display_name(path), files, None)?;
        listed.note_mixed_formats();
        Ok(Some(listed))
    }

    fn one(path: &Path, from: Option<Format>) -> Result<Self> {
        Ok(Self::One {
            path: path.into(),
            format: format_of(path, from)?,
        })
    }

    fn many(name: String, files: Vec<DataFile>, from: Option<Format>) -> Result<Self> {
        let formats = files.iter().map(|file| format_of(file.entry.path(), from));
        Ok(Self::Many {
            formats: formats.collect::<Result<_>>()?,
            name,
            files,
        })
    }

    /// A folder may hold a file that is not of its table, such as a description in JSON.
    fn note_mixed_formats(&self) {
        if let Self::Many { files, formats, .. } = self
            && let Some(other) = formats.iter().position(|format| *format != formats[0])
        {
            note(format_args!(
                "files of several formats are read as one table, such as {} and {}; a glob picks among them",
                files[0].entry.name(),
                files[other].entry.name()
            ));
        }
    }

    /// The files, if they all have this format and no partitions.
    #[cfg(feature = "sql")]
    pub fn unpartitioned(&self, format: Format) -> Option<Vec<PathBuf>> {
        match self {
            _ if !self.is_all(format) => None,
            Self::One { path, .. } => Some(vec![path.clone()]),
            Self::Many { files, .. } if files.iter().all(|file| file.partition.is_empty()) => {
                Some(files.iter().map(|file| file.entry.path().into()).collect())
            }
            Self::Many { .. } => None,
        }
    }

    pub fn is_all(&self, wanted: Format) -> bool {
        match self {
            Self::One { format, .. } => *format == wanted,
            Self::Many { formats, .. } => formats.iter().all(|format| *format == wanted),
        }
    }
}

fn is_local_file_or_pipe(path: &Path) -> bool {
    let is_there = || path.metadata().is_ok_and(|found| !found.is_dir());
    is_standard_stream(path) || (as_url(path).is_none() && is_there())
}

fn format_by_extension(file: &DataFile) -> Option<Format> {
    Format::by_extension(file.entry.path())
}

fn format_of(path: &Path, from: Option<Format>) -> Result<Format> {
    let format = match from {
        Some(format) => format,
        None => Format::of(path, "--from")?,
    };
    ensure!(
        format != Format::Table,
        WrongUsage("a printed table cannot be read back".into())
    );
    Ok(format)
}

fn list(path: &Path, from: Option<Format>) -> Result<Listing> {
    let is_wanted = move |name: &str| match Format::by_extension(name.as_ref()) {
        Some(format) => from.is_none_or(|wanted| wanted == format),
        None => false,
    };
    let filter: FileFilter = Arc::new(is_wanted);
    let listing = Listing::filtered(path, &filter, &Session::default())?;
    if listing.is_empty() {
        let name = display_name(path);
        match from {
            Some(format) => bail!("{name}: no {format} files"),
            None => bail!("{name}: no Vortex files, nor Parquet, Arrow, CSV or JSON"),
        }
    }
    Ok(listing)
}
