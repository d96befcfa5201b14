//! Files that have been found, and are not open.

use std::fmt;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arrow_buffer::Buffer;
use vortex_array::{Error, Result};

use crate::names::{as_url, display_name};
#[cfg(feature = "object_store")]
use crate::remote::{self, ObjectSource, Store};
use crate::session::Session;
use crate::source::{ByteSource, PathSource, Version};

/// A file that changes twice within one tick of the file system's clock looks unchanged. These outlast the tick of
/// a clock that shows fractions of a second, and of one that does not.
const FINE_TICK: Duration = Duration::from_millis(50);
const COARSE_TICK: Duration = Duration::from_secs(2);

/// The request that finds an object brings this much of its end. That holds the footer of a file of a few hundred
/// megabytes, and takes a small part of the request's time.
#[cfg(feature = "object_store")]
pub(crate) const FIRST_TAIL_BYTES: u64 = 128 << 10;
/// Where the footer is likely to be cached, it only has to show that the file is the same.
#[cfg(feature = "urls")]
const KNOWN_TAIL_BYTES: u64 = 16 << 10;

/// One version of a local file or of an object, as a listing gives it.
///
/// A file that is [opened from one](crate::OpenOptions::open_entries) holds no descriptor of its own, and shares its
/// footer through the session's cache. If it is replaced or removed, reading it gives an error.
#[derive(Clone)]
pub struct FileEntry {
    /// The local path, or the URL.
    path: PathBuf,
    location: Location,
}

#[derive(Clone)]
enum Location {
    Local {
        version: Version,
        /// When anything about the file last changed, if that was long enough ago to tell it from a later change.
        settled_at: Option<SystemTime>,
    },
    #[cfg(feature = "object_store")]
    Object(ObjectSource),
    /// Bytes of the caller's own, which no path leads to.
    Given {
        source: Arc<dyn ByteSource>,
        version: Version,
    },
}

/// Stands for the contents of one file.
pub(crate) struct Identity {
    pub bytes: Vec<u8>,
    /// The bytes are unique only for as long as this is kept.
    pub anchor: Option<Arc<dyn Send + Sync>>,
}

#[cfg(unix)]
fn changed_at(metadata: &Metadata) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    let since_1970 = Duration::new(
        metadata.ctime().try_into().ok()?,
        metadata.ctime_nsec() as u32,
    );
    SystemTime::UNIX_EPOCH.checked_add(since_1970)
}

#[cfg(not(unix))]
fn changed_at(metadata: &Metadata) -> Option<SystemTime> {
    metadata.modified().ok()
}

fn settled_at(metadata: &Metadata) -> Option<SystemTime> {
    let changed = changed_at(metadata)?;
    let since_1970 = changed.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    let tick = match since_1970.subsec_nanos() {
        0 => COARSE_TICK,
        _ => FINE_TICK,
    };
    (changed.elapsed().ok()? > tick).then_some(changed)
}

impl FileEntry {
    /// The file or, with the feature `urls`, the object that is at `path` now.
    pub fn find(path: impl AsRef<Path>, session: &Session) -> Result<Self> {
        let path = path.as_ref();
        let found = match as_url(path) {
            Some(url) => Self::at_url(url, 0, session),
            None => match fs::metadata(path) {
                Ok(metadata) => Ok(Self::local(path.into(), &metadata)),
                Err(cause) => Err(Error::from(cause)),
            },
        };
        found.map_err(|error| error.context(display_name(path)))
    }

    /// [`FileEntry::find`] for an object that is about to be opened. The same request brings its footer.
    #[cfg(feature = "urls")]
    pub fn find_to_open(url: &str, session: &Session) -> Result<Self> {
        let mark = crate::runtime::cache::Key::Opened(url.into());
        let tail_bytes = match session.cache().get::<()>(&mark) {
            Some(_) => KNOWN_TAIL_BYTES,
            None => FIRST_TAIL_BYTES,
        };
        let found = Self::at_url(url, tail_bytes, session);
        let entry = found.map_err(|error| error.context(display_name(url.as_ref())))?;
        if entry.version().has_strong_tag() && entry.version().size > FIRST_TAIL_BYTES {
            // It weighs what a footer does, so that it does not outlive that by much.
            let weight = FIRST_TAIL_BYTES as usize;
            session.cache().insert(mark, Arc::new(()), weight);
        }
        Ok(entry)
    }

    /// Fails, as this build has no feature `urls`.
    #[cfg(not(feature = "urls"))]
    pub fn find_to_open(url: &str, session: &Session) -> Result<Self> {
        Self::find(url, session)
    }

    /// The entry that had this [path](FileEntry::path) and [version](FileEntry::version), perhaps in another process.
    pub fn restore(path: PathBuf, version: Version, session: &Session) -> Result<Self> {
        if let Some(url) = as_url(&path) {
            return Self::restore_url(url, version, session);
        }
        let location = Location::Local {
            version,
            settled_at: None,
        };
        Ok(Self { path, location })
    }

    /// The local file at `path`, which has this metadata.
    pub fn local(path: PathBuf, metadata: &Metadata) -> Self {
        let location = Location::Local {
            version: Version::of_file(metadata),
            settled_at: settled_at(metadata),
        };
        Self { path, location }
    }

    /// Any source of bytes. Its [path](FileEntry::path) is only the `name` that errors call it.
    pub fn given(source: impl ByteSource, name: impl Into<PathBuf>) -> Self {
        let version = Version {
            size: source.size(),
            modified: 0,
            tag: None,
        };
        let source = Arc::new(source);
        Self {
            path: name.into(),
            location: Location::Given { source, version },
        }
    }

    /// An object in a store of the caller's own. Its [path](FileEntry::path) is its key.
    #[cfg(feature = "object_store")]
    pub fn object(
        store: Arc<dyn object_store::ObjectStore>,
        meta: &object_store::ObjectMeta,
    ) -> Self {
        let path = meta.location.to_string().into();
        Self::listed(path, Store::given(store), meta)
    }

    #[cfg(feature = "object_store")]
    fn listed(path: PathBuf, store: Arc<Store>, meta: &object_store::ObjectMeta) -> Self {
        let version = remote::version_of(meta);
        Self::of_object(
            path,
            ObjectSource::new(store, meta.location.clone(), version),
        )
    }

    #[cfg(feature = "object_store")]
    pub(crate) fn of_object(path: PathBuf, object: ObjectSource) -> Self {
        let location = Location::Object(object);
        Self { path, location }
    }

    #[cfg(feature = "urls")]
    fn at_url(url: &str, tail_bytes: u64, session: &Session) -> Result<Self> {
        remote::refuse_query_in_key(url)?;
        let (store, address) = remote::locate(url, session)?;
        let found = ObjectSource::find(store, address.path, tail_bytes);
        let object = crate::runtime::interrupt::wait_for(found)?;
        Ok(Self::of_object(url.into(), object))
    }

    #[cfg(feature = "urls")]
    fn restore_url(url: &str, version: Version, session: &Session) -> Result<Self> {
        let (store, address) = remote::locate(url, session)?;
        let object = ObjectSource::new(store, address.path, version);
        Ok(Self::of_object(url.into(), object))
    }

    #[cfg(not(feature = "urls"))]
    fn at_url(_: &str, _: u64, _: &Session) -> Result<Self> {
        Err(crate::names::needs_urls())
    }

    #[cfg(not(feature = "urls"))]
    fn restore_url(_: &str, _: Version, _: &Session) -> Result<Self> {
        Err(crate::names::needs_urls())
    }

    /// The objects at any depth under the folder at `url`, each with its key below that folder.
    #[cfg(feature = "urls")]
    pub fn list(url: &str, session: &Session) -> Result<Vec<(String, Self)>> {
        use futures::TryStreamExt;

        let named = |error: Error| error.context(display_name(url.as_ref()));
        let (store, address) = remote::locate(url, session).map_err(named)?;
        let client = store.client().map_err(named)?;
        let folder = address.path.clone();
        let listing = remote::wait(async move {
            let objects = client.list(Some(&folder)).try_collect::<Vec<_>>();
            objects.await.map_err(remote::store_error)
        });
        let mut entries = Vec::new();
        for meta in listing.map_err(named)? {
            if let Some(parts) = meta.location.prefix_match(&address.path) {
                let below = object_store::path::Path::from_iter(parts).to_string();
                let url = address.url_of(&meta.location);
                entries.push((below, Self::listed(url.into(), store.clone(), &meta)));
            }
        }
        Ok(entries)
    }

    /// Fails, as this build has no feature `urls`.
    #[cfg(not(feature = "urls"))]
    pub fn list(_: &str, _: &Session) -> Result<Vec<(String, Self)>> {
        Err(crate::names::needs_urls())
    }

    /// Its local path, or its URL.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What errors call it.
    pub fn name(&self) -> String {
        display_name(&self.path)
    }

    /// Its size, and what else tells it from a file that takes its place.
    pub fn version(&self) -> &Version {
        match &self.location {
            Location::Local { version, .. } | Location::Given { version, .. } => version,
            #[cfg(feature = "object_store")]
            Location::Object(object) => &object.version,
        }
    }

    /// Whether it is in an object store.
    pub fn is_remote(&self) -> bool {
        !matches!(
            self.location,
            Location::Local { .. } | Location::Given { .. }
        )
    }

    /// Whether its [path](FileEntry::path) leads to it, so that it can be [restored](FileEntry::restore).
    pub fn has_address(&self) -> bool {
        match self.location {
            Location::Local { .. } => true,
            #[cfg(feature = "object_store")]
            Location::Object(_) => as_url(&self.path).is_some(),
            Location::Given { .. } => false,
        }
    }

    /// Whether both are certain to be one version of one file.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self.identity(), other.identity()) {
            (Some(own), Some(other)) => own.bytes == other.bytes,
            _ => false,
        }
    }

    /// Its bytes, whatever their format.
    pub fn source(&self, session: &Session) -> Box<dyn ByteSource> {
        match &self.location {
            Location::Local { version, .. } => Box::new(PathSource::new(
                self.path.clone(),
                version.clone(),
                session.clone(),
            )),
            #[cfg(feature = "object_store")]
            Location::Object(object) => Box::new(object.clone()),
            Location::Given { source, .. } => Box::new(source.clone()),
        }
    }

    /// Its last bytes, if they came when it was found.
    pub(crate) fn tail(&self) -> Option<&Buffer> {
        match &self.location {
            Location::Local { .. } | Location::Given { .. } => None,
            #[cfg(feature = "object_store")]
            Location::Object(object) => (!object.tail.is_empty()).then_some(&object.tail),
        }
    }

    /// What no other contents of any file share, if there is such a thing.
    pub(crate) fn identity(&self) -> Option<Identity> {
        let version = self.version();
        let mut bytes = Vec::with_capacity(64 + self.path.as_os_str().len());
        bytes.extend(version.size.to_le_bytes());
        bytes.extend(version.modified.to_le_bytes());
        // An object without a strong tag has only its time, which is in whole seconds.
        if self.is_remote() && !version.has_strong_tag() {
            return None;
        }
        bytes.extend(version.tag.as_deref().unwrap_or_default().as_bytes());
        bytes.push(0);
        bytes.extend(self.path.as_os_str().as_encoded_bytes());
        match &self.location {
            Location::Local { settled_at, .. } => {
                let changed = (*settled_at)?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
                bytes.extend(changed.as_nanos().to_le_bytes());
                Some(Identity {
                    bytes,
                    anchor: None,
                })
            }
            #[cfg(feature = "object_store")]
            Location::Object(object) => {
                let store = object.store.identity.clone();
                bytes.extend(format!("\0{store}").as_bytes());
                Some(Identity {
                    bytes,
                    anchor: Some(Arc::new(store)),
                })
            }
            Location::Given { .. } => None,
        }
    }
}

impl fmt::Debug for FileEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FileEntry({:?})", self.name())
    }
}
