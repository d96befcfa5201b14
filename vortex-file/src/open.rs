//! Opening files: finding their bytes, and reading their footers.

use std::path::Path;
use std::sync::Arc;

use arrow_buffer::Buffer;
use futures::{StreamExt, TryStreamExt};
use vortex_array::{Error, Registry, Result, ensure};

use crate::entry::{FileEntry, Identity};
use crate::file::File;
use crate::footer::{Footer, Parsed};
use crate::handle::{FileBytes, Handle};
use crate::names::{as_url, display_name};
use crate::registry::default_registry;
use crate::runtime::block_on::block_on;
use crate::runtime::cache::{Cache, Key};
use crate::session::Session;
use crate::source::{ByteSource, DescriptorSource};

/// The first read holds at least the fixed end of a file, and most footers.
const LEAST_TAIL_BYTES: usize = 16 << 10;
const FOOTERS_FETCHED_AT_ONCE: usize = 64;
/// About how much memory a parsed footer takes, for each of its stored bytes.
const PARSED_FOOTER_GROWTH: usize = 4;

/// How to open a [`File`].
#[derive(Clone, Debug)]
pub struct OpenOptions {
    /// The encodings and extension types that can be read.
    pub registry: Arc<Registry>,
    /// Whose threads, cache and budget the file uses.
    pub session: Session,
    /// About how much the handle may keep of what takes have read, verified and parsed, in a cache of its own. The
    /// default, `usize::MAX`, shares the session's cache instead.
    pub cache_bytes: usize,
    /// Whether to refuse a file without checksums, such as one that another implementation wrote.
    pub require_checksums: bool,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self {
            registry: default_registry(),
            session: Session::default(),
            cache_bytes: usize::MAX,
            require_checksums: false,
        }
    }
}

/// What the session keeps of a file that was opened from an entry.
struct CachedFooter {
    footer: Arc<Footer>,
    tail: Buffer,
    _anchor: Option<Arc<dyn Send + Sync>>,
}

impl OpenOptions {
    /// Opens a local file or, with the feature `urls`, an object.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<File> {
        let path = path.as_ref();
        let name = display_name(path);
        if as_url(path).is_some() {
            let entry = FileEntry::find(path, &self.session)?;
            return block_on(self.open_boxed(entry.source(&self.session), name));
        }
        match std::fs::File::open(path) {
            Ok(file) => self.open_handle(file, name),
            Err(cause) => Err(Error::from(cause).context(name)),
        }
    }

    /// Reads from a file that is open already. Errors call it `name`.
    pub fn open_handle(&self, file: std::fs::File, name: String) -> Result<File> {
        let source = DescriptorSource::new(file).map_err(|error| error.context(&name))?;
        self.open_source(source, name)
    }

    /// Reads from a file's bytes.
    pub fn open_bytes(&self, bytes: impl Into<bytes::Bytes>) -> Result<File> {
        self.open_source(Buffer::from(bytes.into()), "the bytes")
    }

    /// Reads from any source of bytes. Errors call it `name`.
    pub fn open_source(&self, source: impl ByteSource, name: impl Into<String>) -> Result<File> {
        block_on(self.open_boxed(Box::new(source), name.into()))
    }

    /// Opens an object. A small file takes two requests.
    #[cfg(feature = "object_store")]
    pub async fn open_object(
        &self,
        store: Arc<dyn object_store::ObjectStore>,
        path: &object_store::path::Path,
    ) -> Result<File> {
        use crate::remote::{ObjectSource, Store};

        let found = ObjectSource::find(Store::given(store), path.clone()).await;
        let object = found.map_err(|error| error.context(path))?;
        self.open_boxed(Box::new(object), path.to_string()).await
    }

    /// Opens an object whose size and version are known. A small file takes one request.
    #[cfg(feature = "object_store")]
    pub async fn open_listed(
        &self,
        store: Arc<dyn object_store::ObjectStore>,
        meta: object_store::ObjectMeta,
    ) -> Result<File> {
        let entry = FileEntry::object(store, &meta);
        self.open_boxed(entry.source(&self.session), entry.name())
            .await
    }

    /// Opens many files at once. A footer that the session has seen before is not read again.
    pub async fn open_entries(&self, entries: &[&FileEntry]) -> Result<Vec<File>> {
        if entries.iter().any(|entry| entry.is_remote()) {
            let openings: Vec<_> = entries.iter().map(|entry| self.open_entry(entry)).collect();
            let files = futures::stream::iter(openings).buffered(FOOTERS_FETCHED_AT_ONCE);
            return files.try_collect().await;
        }
        self.session
            .parallel_map(entries, |entry| block_on(self.open_entry(entry)))
            .collect()
    }

    async fn open_entry(&self, entry: &FileEntry) -> Result<File> {
        let name = entry.name();
        let mut bytes = FileBytes::new(entry.source(&self.session));
        let identity = entry.identity().map(
            |Identity {
                 bytes: mut key,
                 anchor,
             }| {
                // A footer holds on to the registry that it was parsed with.
                key.extend(Arc::as_ptr(&self.registry).addr().to_le_bytes());
                (Key::Footer(key), anchor)
            },
        );
        let cache = self.session.cache();
        if let Some((key, _)) = &identity
            && let Some(known) = cache.get::<CachedFooter>(key)
        {
            bytes.tail = known.tail.clone();
            return self.assemble(name, bytes, known.footer.clone());
        }
        let footer = self.read_footer(&mut bytes, &name).await?;
        // The tails of many files take much memory, which pays only where reading them again is slow.
        if !bytes.cost.has_latency {
            bytes.tail = Buffer::default();
        }
        if let Some((key, anchor)) = identity {
            let weight = PARSED_FOOTER_GROWTH * footer.stored_bytes + bytes.tail.len();
            let cached = CachedFooter {
                footer: footer.clone(),
                tail: bytes.tail.clone(),
                _anchor: anchor,
            };
            cache.insert(key, Arc::new(cached), weight);
        }
        self.assemble(name, bytes, footer)
    }

    async fn open_boxed(&self, source: Box<dyn ByteSource>, name: String) -> Result<File> {
        let mut bytes = FileBytes::new(source);
        let footer = self.read_footer(&mut bytes, &name).await?;
        self.assemble(name, bytes, footer)
    }

    /// Reads more and more of the file's end, until it has the whole footer. That becomes the tail of `bytes`.
    async fn read_footer(&self, bytes: &mut FileBytes, name: &str) -> Result<Arc<Footer>> {
        let named = |error: Error| error.context(name);
        let first_read = bytes.cost.bytes_per_read.max(LEAST_TAIL_BYTES);
        let mut start = bytes.size.saturating_sub(first_read as u64);
        loop {
            let tail = bytes.fetch(start..bytes.size, None).await.map_err(named)?;
            match Footer::parse(&tail, bytes.size, &self.registry).map_err(named)? {
                Parsed::NeedsFrom(earlier) => start = earlier,
                Parsed::Done(footer) => {
                    bytes.tail = tail;
                    return Ok(footer.into());
                }
            }
        }
    }

    fn assemble(&self, name: String, bytes: FileBytes, footer: Arc<Footer>) -> Result<File> {
        ensure!(
            footer.data_end.is_some() || !self.require_checksums,
            Invalid,
            "{name}: the file has no checksums"
        );
        let own_cache = (self.cache_bytes != usize::MAX).then(|| Cache::of_bytes(self.cache_bytes));
        let handle = Handle::new(name.into(), bytes, footer, self.session.clone(), own_cache);
        Ok(File(Arc::new(handle)))
    }
}

impl File {
    /// Opens a local file or, with the feature `urls`, an object. [`OpenOptions`] has other ways.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::default().open(path)
    }

    /// Reads from a file's bytes.
    pub fn from_bytes(bytes: impl Into<bytes::Bytes>) -> Result<Self> {
        OpenOptions::default().open_bytes(bytes)
    }
}
