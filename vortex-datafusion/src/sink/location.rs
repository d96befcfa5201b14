//! Where a statement's files go.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::common::{Result, internal_err, plan_datafusion_err, plan_err};
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::datasource::physical_plan::FileSinkConfig;
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use url::Url;
use vortex_file::{Destination, Sink};

use crate::stores::escape_hashes;

/// The file or folder that the statement names, in full. DataFusion cuts it short at a `#`, a `?` or a wildcard.
pub fn output_url(config: &FileSinkConfig) -> Result<ListingTableUrl> {
    let Some(parsed) = config.table_paths.first() else {
        return internal_err!("a sink has no path");
    };
    // Only `COPY` has an original. For `INSERT`, a glob is the table's way to choose among the files of its folder.
    let original = &config.original_url;
    if parsed.get_glob().is_some() && !original.is_empty() {
        let path = std::path::absolute(original)?;
        let url = if path.is_dir() || original.ends_with(std::path::is_separator) {
            Url::from_directory_path(path)
        } else {
            Url::from_file_path(path)
        };
        return ListingTableUrl::parse(
            url.map_err(|()| plan_datafusion_err!("{original}: not a path"))?,
        );
    }
    if parsed.as_str().contains('?') {
        return plan_err!("cannot write to a URL with a query; write a ? in a name as %3F");
    }
    ListingTableUrl::parse(escape_hashes(parsed.as_str()))
}

/// A file or a folder.
#[derive(Clone)]
pub enum Location {
    Local(PathBuf),
    Object(Arc<dyn ObjectStore>, Path),
}

impl Location {
    pub fn new(url: &ListingTableUrl, store: Arc<dyn ObjectStore>) -> Self {
        // The local store neither syncs nor keeps links and permissions, so we go around it. If the host has put
        // another store in its place, that one is used.
        if store.to_string() == LocalFileSystem::new().to_string()
            && let Ok(path) = url.get_url().to_file_path()
        {
            return Self::Local(path);
        }
        Self::Object(store, url.prefix().clone())
    }

    /// The file at a relative path, which is taken as it is and not escaped again.
    pub fn join(&self, relative: &str) -> Result<Self> {
        Ok(match self {
            Self::Local(folder) => Self::Local(folder.join(relative)),
            Self::Object(store, folder) => {
                Self::Object(store.clone(), Path::parse(format!("{folder}/{relative}"))?)
            }
        })
    }

    fn create(&self) -> io::Result<Destination> {
        match self {
            Self::Local(path) => {
                if let Some(folder) = path.parent() {
                    std::fs::create_dir_all(folder).map_err(|cause| {
                        io::Error::new(cause.kind(), format!("{}: {cause}", folder.display()))
                    })?;
                }
                Destination::create(path, true).map_err(io::Error::other)
            }
            Self::Object(store, path) => Ok(Destination::object(store.clone(), path.clone())),
        }
    }
}

/// A destination that is opened for its first bytes.
///
/// A writer has none until its first stripe is full, so thousands of small partitions need not hold a descriptor each.
pub struct LazyDestination {
    location: Location,
    opened: Option<Destination>,
}

impl LazyDestination {
    pub fn new(location: Location) -> Self {
        Self {
            location,
            opened: None,
        }
    }

    fn open(&mut self) -> io::Result<&mut Destination> {
        let destination = match self.opened.take() {
            Some(destination) => destination,
            None => self.location.create()?,
        };
        Ok(self.opened.insert(destination))
    }
}

impl Write for LazyDestination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.open()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.open()?.flush()
    }
}

impl Sink for LazyDestination {
    fn commit(&mut self) -> vortex_file::Result<()> {
        self.open()?.commit()
    }
}
