//! Opening files: finding their bytes, and reading their footers.

use std::path::Path;
use std::sync::Arc;

use arrow_buffer::Buffer;
use futures::{StreamExt, TryStreamExt};
use vortex_array::{Error, Registry, Result, ensure};

use crate::entry::{FileEntry, Identity};
use crate::file::File;
use crate::footer::{Footer, HEAD_BYTES, Parsed, not_vortex};
use crate::handle::{FileBytes, Handle};
use crate::names::{as_url, display_name};
use crate::registry::default_registry;
use crate::runtime::block_on::block_on;
use crate::runtime::cache::{Cache, Key};
use crate::runtime::interrupt::wait_for;
use crate::session::Session;
use crate::source::{ByteSource, DescriptorSource};

/// The first read holds at least the fixed end of a file, and most footers.
const LEAST_TAIL_BYTES: usize = 16 << 10;
/// Where a second read would take long, the first grows with the file, whose footer is seldom more than this part of it.
const FILE_BYTES_PER_TAIL_BYTE: u64 = 1024;
const MOST_TAIL_BYTES: u64 = 1 << 20;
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
    contents_id: u64,
    _anchor: Option<Arc<dyn Send + Sync>>,
}

/// How much of a file's end to read for its footer.
fn tail_bytes(bytes: &FileBytes) -> u64 {
    let least = bytes.cost.bytes_per_read.max(LEAST_TAIL_BYTES) as u64;
    if !bytes.cost.has_latency {
        return least;
    }
    least.max(MOST_TAIL_BYTES.min(bytes.size / FILE_BYTES_PER_TAIL_BYTE))
}

/// Whether two tails agree as far as both reach.
fn end_alike(one: &[u8], other: &[u8]) -> bool {
    one.ends_with(other) || other.ends_with(one)
}

impl OpenOptions {
    /// Opens a local file or, with the feature `urls`, an object.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<File> {
        let path = path.as_ref();
        if let Some(url) = as_url(path) {
            let entry = FileEntry::find_to_open(url, &self.session)?;
            return wait_for(self.open_entry(&entry));
        }
        let name = display_name(path);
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
        let name = name.into();
        let mut bytes = FileBytes::new(Box::new(source));
        let footer = block_on(self.read_footer(&mut bytes, &name))?;
        self.assemble(name, bytes, footer)
    }

    /// Opens an object. A small file takes one request, or two where a store cannot count from the end.
    #[cfg(feature = "object_store")]
    pub async fn open_object(
        &self,
        store: Arc<dyn object_store::ObjectStore>,
        path: &object_store::path::Path,
    ) -> Result<File> {
        use crate::entry::FIRST_TAIL_BYTES;
        use crate::remote::{ObjectSource, Store};

        let found = ObjectSource::find(Store::given(store), path.clone(), FIRST_TAIL_BYTES).await;
        let object = found.map_err(|error| error.context(path))?;
        let entry = FileEntry::of_object(path.to_string().into(), object);
        self.open_entry(&entry).await
    }

    /// Opens an object whose size and version are known. A small file takes one request.
    #[cfg(feature = "object_store")]
    pub async fn open_listed(
        &self,
        store: Arc<dyn object_store::ObjectStore>,
        meta: object_store::ObjectMeta,
    ) -> Result<File> {
        self.open_entry(&FileEntry::object(store, &meta)).await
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
        if let Some(tail) = entry.tail() {
            bytes.metrics.count_read(tail.len() as u64);
            bytes.tail = tail.clone();
        }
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
        // Many web servers make their tags of the size and the second, which two versions may share.
        if let Some((key, _)) = &identity
            && let Some(known) = cache.get::<CachedFooter>(key)
            && end_alike(&known.tail, &bytes.tail)
        {
            bytes.contents_id = known.contents_id;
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
                contents_id: bytes.contents_id,
                _anchor: anchor,
            };
            cache.insert(key, Arc::new(cached), weight);
        }
        self.assemble(name, bytes, footer)
    }

    /// Reads more and more of the file's end, beyond any tail that `bytes` have, until that holds the whole footer.
    async fn read_footer(&self, bytes: &mut FileBytes, name: &str) -> Result<Arc<Footer>> {
        let named = |error: Error| error.context(name);
        let usual_start = bytes.size.saturating_sub(tail_bytes(bytes));
        let read_from = |start: u64, bytes: &FileBytes| bytes.fetch(start..bytes.size, None);
        if bytes.tail.is_empty() {
            bytes.tail = read_from(usual_start, bytes).await.map_err(named)?;
        }
        loop {
            match Footer::parse(&bytes.tail, bytes.size, &self.registry).map_err(named)? {
                Parsed::Done(footer) => return Ok(footer.into()),
                Parsed::NoMagic => {
                    let range = 0..bytes.size.min(HEAD_BYTES);
                    let head = match bytes.in_tail(&range) {
                        Some(head) => head,
                        None => bytes.fetch(range, None).await.map_err(named)?,
                    };
                    return Err(named(not_vortex(&head)));
                }
                Parsed::NeedsFrom(earlier) => {
                    let start = earlier.min(usual_start);
                    bytes.tail = read_from(start, bytes).await.map_err(named)?;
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
