//! What is kept of a file while it is open.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use arrow_buffer::Buffer;
use vortex_array::{Error, Result, ensure};
use vortex_layout::scan::Metrics;

use crate::footer::Footer;
use crate::runtime::cache::{Cache, Key, unique_id};
use crate::session::Session;
use crate::source::{ByteSource, Cost, Version};

/// About what an entry takes in the cache, besides its bytes.
const CACHE_ENTRY_BYTES: usize = 256;

/// A file's bytes, with the count of what is read of them.
pub struct FileBytes {
    source: Box<dyn ByteSource>,
    /// Handles that are known to have the same bytes share this, and so what the cache has of them.
    pub contents_id: u64,
    pub size: u64,
    pub cost: Cost,
    /// The last bytes, which came with the footer. They often hold the zone maps and the checksums too.
    pub tail: Buffer,
    pub metrics: Metrics,
    /// How many reads have ended, and how many of those came before the source was last found unchanged.
    reads_done: AtomicU64,
    reads_vouched_for: AtomicU64,
}

/// A source may be the caller's own, so its answer is checked.
fn exactly(range: &Range<u64>, bytes: Buffer) -> Result<Buffer> {
    ensure!(
        bytes.len() as u64 == range.end - range.start,
        Invalid,
        "the source gave {} bytes for bytes {range:?}",
        bytes.len()
    );
    Ok(bytes)
}

impl FileBytes {
    pub fn new(source: Box<dyn ByteSource>) -> Self {
        Self {
            contents_id: unique_id(),
            size: source.size(),
            cost: source.cost(),
            source,
            tail: Buffer::default(),
            metrics: Metrics::default(),
            reads_done: AtomicU64::new(0),
            reads_vouched_for: AtomicU64::new(0),
        }
    }

    /// The bytes in `range`, if they need no read.
    pub fn in_tail(&self, range: &Range<u64>) -> Option<Buffer> {
        if range.is_empty() {
            return Some(self.tail.slice_with_length(0, 0));
        }
        let start = range
            .start
            .checked_sub(self.size - self.tail.len() as u64)?;
        let len = range.end - range.start;
        Some(self.tail.slice_with_length(start as usize, len as usize))
    }

    fn count(&self, range: &Range<u64>, scan: Option<&Metrics>) {
        self.metrics.count_read(range.end - range.start);
        if let Some(scan) = scan {
            scan.count_read(range.end - range.start);
        }
    }

    /// The bytes in `range`, waited for. They count for the file, and for `scan`.
    pub fn read(&self, range: Range<u64>, scan: Option<&Metrics>) -> Result<Buffer> {
        if let Some(bytes) = self.in_tail(&range) {
            return Ok(bytes);
        }
        self.count(&range, scan);
        let bytes = self.source.read(range.clone())?;
        self.reads_done.fetch_add(1, Ordering::Release);
        exactly(&range, bytes)
    }

    pub fn version(&self) -> Option<&Version> {
        self.source.version()
    }

    /// Fails if any read so far may have given other bytes than the file had when it was opened.
    pub fn check_unchanged(&self) -> Result<()> {
        let done = self.reads_done.load(Ordering::Acquire);
        if self.reads_vouched_for.load(Ordering::Relaxed) < done {
            self.source.check_unchanged()?;
            self.reads_vouched_for.fetch_max(done, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Starts to read `range`.
    pub fn fetch(
        &self,
        range: Range<u64>,
        scan: Option<&Metrics>,
    ) -> impl Future<Output = Result<Buffer>> + use<> {
        self.count(&range, scan);
        let request = self.source.fetch(range.clone());
        async move { exactly(&range, request.await?) }
    }
}

/// An open file.
pub struct Handle {
    pub name: Arc<str>,
    pub bytes: Arc<FileBytes>,
    pub footer: Arc<Footer>,
    pub session: Session,
    id: u64,
    /// Without one, it uses the session's.
    own_cache: Option<Cache>,
    has_cached_segments: AtomicBool,
    /// For each segment. See [`Handle::note_request`].
    was_requested: Vec<AtomicBool>,
}

impl Handle {
    pub fn new(
        name: Arc<str>,
        bytes: FileBytes,
        footer: Arc<Footer>,
        session: Session,
        own_cache: Option<Cache>,
    ) -> Self {
        Self {
            name,
            bytes: Arc::new(bytes),
            was_requested: footer
                .segments
                .iter()
                .map(|_| AtomicBool::new(false))
                .collect(),
            footer,
            session,
            id: unique_id(),
            own_cache,
            has_cached_segments: AtomicBool::new(false),
        }
    }

    /// Notes a request for a segment that the footer lists, and returns whether it is the first.
    pub fn note_request(&self, segment: u32) -> bool {
        let was_requested = &self.was_requested[segment as usize];
        // Only reading the flag leaves it in every core's cache.
        !was_requested.load(Ordering::Relaxed) && !was_requested.swap(true, Ordering::Relaxed)
    }

    /// Puts the file's name in front of an error.
    pub fn named(&self) -> impl Fn(Error) -> Error {
        |error| error.context(&self.name)
    }

    fn cache(&self) -> &Cache {
        self.own_cache.as_ref().unwrap_or(self.session.cache())
    }

    /// The bytes that were fetched as just this range, if the cache still has them.
    pub fn cached_range(&self, range: Range<u64>) -> Option<Buffer> {
        let key = Key::Bytes(self.bytes.contents_id, range);
        self.cache().get(&key).map(Arc::unwrap_or_clone)
    }

    pub fn cache_range(&self, range: Range<u64>, bytes: Buffer) {
        let key = Key::Bytes(self.bytes.contents_id, range);
        let weight = bytes.len() + CACHE_ENTRY_BYTES;
        self.cache().insert(key, Arc::new(bytes), weight);
    }

    /// What the cache keeps for a segment. It is added if it is not there.
    pub fn cached<T: Send + Sync + 'static>(
        &self,
        segment: u32,
        weight: usize,
        make: impl FnOnce() -> T,
    ) -> Option<Arc<T>> {
        if self.own_cache.is_none() && !self.has_cached_segments.load(Ordering::Relaxed) {
            self.has_cached_segments.store(true, Ordering::Relaxed);
        }
        let key = Key::Segment(self.id, segment);
        self.cache().get_or_insert(&key, weight, make)
    }
}

impl Drop for Handle {
    /// Cached segments can read more of their file, and so would keep it open.
    fn drop(&mut self) {
        if *self.has_cached_segments.get_mut() {
            let segments = 0..self.footer.segments.len() as u32;
            let keys = segments.map(|segment| Key::Segment(self.id, segment));
            self.session.cache().remove_all(keys);
        }
    }
}
