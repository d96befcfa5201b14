//! Where a test's table lies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;
use vortex_dataset::{ChangeOptions, Dataset, DatasetOptions};
use vortex_file::{OpenOptions, Result, Session};

use super::operations::{Row, rows_of};
use super::store::WatchedStore;

#[derive(Clone)]
pub enum Place {
    Local(Arc<TempDir>),
    Store(WatchedStore),
}

fn files_below(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files_below(&path, found);
        } else {
            found.push(path);
        }
    }
}

impl Place {
    pub fn local() -> Self {
        Self::Local(Arc::new(tempfile::tempdir().unwrap()))
    }

    pub fn both() -> [Self; 2] {
        [Self::local(), Self::Store(WatchedStore::new())]
    }

    pub fn folder(&self) -> PathBuf {
        match self {
            Self::Local(folder) => folder.path().join("table"),
            Self::Store(_) => "memory://bucket/table".into(),
        }
    }

    pub fn opening(&self) -> OpenOptions {
        let mut options = OpenOptions::default();
        if let Self::Store(store) = self.clone() {
            options.session = Session::default().with_stores(move |_| Ok(Arc::new(store.clone())));
        }
        options
    }

    pub fn changing(&self) -> ChangeOptions {
        let mut options = ChangeOptions::default();
        options.writing.session = self.opening().session;
        options
    }

    pub fn open_at(&self, source: impl AsRef<Path>) -> Result<Dataset> {
        let options = DatasetOptions {
            opening: self.opening(),
            schema: None,
        };
        options.open([source])
    }

    pub fn open(&self) -> Result<Dataset> {
        self.open_at(self.folder())
    }

    /// What a reader sees, sorted.
    pub fn rows(&self) -> Vec<Row> {
        let mut rows = rows_of(self.open().unwrap().scan()).unwrap();
        rows.sort();
        rows
    }

    /// Every file that is there, as a path or a URL.
    pub fn all_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        match self {
            Self::Local(folder) => files_below(folder.path(), &mut files),
            Self::Store(store) => {
                let url = |path| format!("memory://bucket/{path}").into();
                files.extend(store.paths().into_iter().map(url));
            }
        }
        files.sort();
        files
    }

    /// Nothing is left but records and data files, and those files, each read alone, are the table.
    pub fn assert_is_at_rest(&self) {
        let mut rows = Vec::new();
        for path in self.all_files() {
            match path.extension().unwrap().to_str().unwrap() {
                "commit" => assert!(path.parent().unwrap().ends_with("_vtx")),
                "vortex" => {
                    rows.extend(rows_of(self.opening().open(path).unwrap().scan()).unwrap())
                }
                _ => panic!("{} is left", path.display()),
            }
        }
        rows.sort();
        assert_eq!(rows, self.rows());
    }
}
