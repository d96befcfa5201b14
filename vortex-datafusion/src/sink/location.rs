//! Where a statement's files go.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::common::{Result, internal_err, plan_datafusion_err, plan_err};
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::datasource::physical_plan::FileSinkConfig;
use object_store::ObjectStore;
use object_store::path::Path;
use url::Url;
use vortex_file::{Destination, Sink};

use crate::stores::is_plain_disk;
use crate::util::engine_error;

/// The file or folder that the statement names, in full.
pub fn output_url(config: &FileSinkConfig) -> Result<ListingTableUrl> {
    if !config.original_url.is_empty() {
        return exact_url(&config.original_url);
    }
    // A `ListingTable` gives only what it has parsed.
    match config.table_paths.first() {
        Some(parsed) => Ok(parsed.clone()),
        None => internal_err!("a sink has no path"),
    }
}

/// A path or URL with the meaning that it has for a dataset. DataFusion's own parser cuts it short at a `#` or a
/// wildcard, and undoes escapes in a bucket's keys.
pub fn exact_url(location: &str) -> Result<ListingTableUrl> {
    if vortex_file::as_url(location.as_ref()).is_none() {
        let path = std::path::absolute(location)?;
        let url = if path.is_dir() || location.ends_with(std::path::is_separator) {
            Url::from_directory_path(path)
        } else {
            Url::from_file_path(path)
        };
        let url = url.map_err(|()| plan_datafusion_err!("{location}: not a path"))?;
        return ListingTableUrl::parse(url);
    }
    if location.contains('?') {
        return plan_err!("cannot write to a URL with a query");
    }
    let (mut url, key) = vortex_file::remote::split_url(location).map_err(engine_error)?;
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(key.parts());
        if location.ends_with('/') {
            segments.push("");
        }
    }
    ListingTableUrl::try_new(url, None)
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
        if is_plain_disk(&*store)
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
