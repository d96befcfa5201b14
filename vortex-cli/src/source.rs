//! The Vortex data that `scan`, `inspect` and `verify` are pointed at.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use anyhow::Result;
use vortex_dataset::{Dataset, is_one_file};
use vortex_file::{Error, ErrorKind, File, Scan};

use crate::input::{is_standard_stream, open_vortex};

/// A file, a pipe, a folder, a glob or a URL, opened.
pub enum VortexSource {
    File(File),
    Dataset(Dataset),
}

/// Whether `path` needs no listing.
pub fn is_single(path: &Path) -> bool {
    is_standard_stream(path) || is_one_file(path)
}

fn is_not_found(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref::<Error>().map(Error::kind);
    kind == Some(ErrorKind::Io(io::ErrorKind::NotFound))
}

impl VortexSource {
    pub fn open(path: &Path) -> Result<Self> {
        if is_single(path) {
            match open_vortex(path) {
                Err(error) if is_not_found(&error) => {}
                opened => return Ok(Self::File(opened?)),
            }
        }
        Ok(Self::Dataset(Dataset::open(path)?))
    }

    pub fn scan(&self) -> Scan {
        match self {
            Self::File(file) => file.scan(),
            Self::Dataset(dataset) => dataset.scan(),
        }
    }

    pub fn indexed_columns(&self) -> Result<Vec<String>> {
        match self {
            Self::File(file) => Ok(file.indexed_columns()),
            Self::Dataset(dataset) => Ok(dataset.indexed_columns()?),
        }
    }

    /// The writer's own pairs. Each file has its own, so many files have none.
    pub fn metadata(&self) -> BTreeMap<String, String> {
        match self {
            Self::File(file) => file.metadata().clone(),
            Self::Dataset(_) => BTreeMap::new(),
        }
    }
}
