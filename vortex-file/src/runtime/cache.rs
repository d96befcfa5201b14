//! The one kind of cache: values of any type, each with a weight, of which the least useful are evicted.

use std::any::Any;
use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use foldhash::fast::RandomState;
use quick_cache::sync::DefaultLifecycle;
use quick_cache::{OptionsBuilder, Weighter};

use super::process::PerProcess;

/// Threads seldom meet in one shard, and a shard of the usual cache still has room for the largest segments.
const SHARDS: usize = 8;
/// The cache remembers about this many keys that it has evicted, to know the ones that come back.
const USUAL_ENTRIES: usize = 4096;
/// More than any memory, and little enough that sums of weights don't overflow.
const MOST_CAPACITY: usize = 1 << 56;

/// What an entry is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// A segment of the open file with this [id](unique_id).
    Segment(u64, u32),
    /// Fetched bytes of the version of a remote file that has this id.
    Bytes(u64, Range<u64>),
    /// The descriptor of the source with this id.
    Descriptor(u64),
    /// The footer of the version of a file that this describes.
    Footer(Vec<u8>),
    /// The client of the store that this describes.
    #[cfg(feature = "urls")]
    Store(String),
    /// A sign that some version of the object at this URL has been opened.
    #[cfg(feature = "urls")]
    Opened(String),
}

/// A number that no other call gives.
pub fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

#[derive(Clone)]
struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    weight: u64,
}

impl Entry {
    fn new(value: Arc<dyn Any + Send + Sync>, weight: usize) -> Self {
        let weight = weight.min(MOST_CAPACITY) as u64;
        Self { value, weight }
    }
}

#[derive(Clone)]
struct ByWeight;

impl Weighter<Key, Entry> for ByWeight {
    fn weight(&self, _: &Key, entry: &Entry) -> u64 {
        entry.weight
    }
}

type Entries = quick_cache::sync::Cache<Key, Entry, ByWeight, RandomState>;

/// A cache that starts empty in a forked child.
pub struct Cache {
    capacity: AtomicUsize,
    shards: usize,
    entries: PerProcess<Entries>,
}

impl Cache {
    /// For entries whose weights, in bytes, add up to at most `capacity`.
    pub fn of_bytes(capacity: usize) -> Self {
        Self {
            capacity: AtomicUsize::new(capacity.min(MOST_CAPACITY)),
            shards: SHARDS,
            entries: PerProcess::new(),
        }
    }

    /// For at most `capacity` entries that each weigh 1.
    pub fn of_entries(capacity: usize) -> Self {
        Self {
            shards: 1,
            ..Self::of_bytes(capacity)
        }
    }

    fn entries(&self) -> &Entries {
        self.entries.get_or_init(|| {
            let capacity = self.capacity.load(Ordering::Relaxed);
            let options = OptionsBuilder::new()
                .shards(self.shards)
                .estimated_items_capacity(USUAL_ENTRIES.min(capacity))
                .weight_capacity(capacity as u64)
                .build()
                .expect("both capacities are given");
            let lifecycle = DefaultLifecycle::default();
            Entries::with_options(options, ByWeight, RandomState::default(), lifecycle)
        })
    }

    /// Evicts what no longer fits.
    pub fn set_capacity(&self, capacity: usize) {
        let capacity = capacity.min(MOST_CAPACITY);
        if self.capacity.swap(capacity, Ordering::Relaxed) != capacity {
            self.entries().set_capacity(capacity as u64);
        }
    }

    pub fn get<T: Any + Send + Sync>(&self, key: &Key) -> Option<Arc<T>> {
        self.entries().get(key)?.value.downcast().ok()
    }

    pub fn insert<T: Any + Send + Sync>(&self, key: Key, value: Arc<T>, weight: usize) {
        self.entries().insert(key, Entry::new(value, weight));
    }

    /// The entry, which is added if it is not there. Threads that race all get the same one.
    pub fn get_or_insert<T: Any + Send + Sync>(
        &self,
        key: &Key,
        weight: usize,
        make: impl FnOnce() -> T,
    ) -> Option<Arc<T>> {
        let make = || Ok::<_, Infallible>(Entry::new(Arc::new(make()), weight));
        let Ok(entry) = self.entries().get_or_insert_with(key, make);
        entry.value.downcast().ok()
    }

    pub fn remove_all(&self, keys: impl IntoIterator<Item = Key>) {
        let entries = self.entries();
        for key in keys {
            entries.remove(&key);
        }
    }

    /// The sum of the weights.
    pub fn weight(&self) -> usize {
        self.entries().weight() as usize
    }
}
