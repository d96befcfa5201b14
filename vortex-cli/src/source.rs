//! The Vortex data that `scan`, `inspect` and `verify` are pointed at.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use vortex_dataset::{Dataset, is_one_file, open_if_one_file};
use vortex_file::{File, OpenOptions, Scan, as_url};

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

impl VortexSource {
    pub fn open(path: &Path) -> Result<Self> {
        // A local name may be a pipe's.
        if as_url(path).is_none() && is_single(path) {
            return Ok(Self::File(open_vortex(path)?));
        }
        Ok(match open_if_one_file(path, &OpenOptions::default())? {
            Some(file) => Self::File(file),
            None => Self::Dataset(Dataset::open(path)?),
        })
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
