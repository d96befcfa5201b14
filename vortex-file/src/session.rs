//! What scans and writes share.

use std::fmt;
use std::sync::Arc;

use arc_swap::ArcSwap;
use once_cell::race::OnceBox;
use vortex_array::{MemoryBudget, Result, error};
use vortex_layout::parallel_map;

#[cfg(feature = "urls")]
use crate::remote::StorageOptions;
use crate::runtime::cache::Cache;
use crate::runtime::interrupt::{current_check, with_check};
use crate::runtime::threads::{Pool, Threads};

/// Clients are kept for this many buckets or hosts.
const MOST_STORES: usize = 64;

/// The size of each thing that a [`Session`] shares.
#[derive(Clone, Debug)]
pub struct SessionOptions {
    /// The pool, whose size is also the most threads on one scan or write, the caller's included. The default is one
    /// for each core.
    pub threads: Threads,
    /// About how much is kept of footers, of what takes have read, and of what takes and filters have fetched from
    /// stores. The default is 256 MiB.
    pub cache_bytes: usize,
    /// Where scans and writes reserve memory, unless they are given a budget of their own.
    pub budget: Option<Arc<dyn MemoryBudget>>,
    /// How many of datasets' files stay open between reads. The default is 64, a quarter of the lowest usual limit.
    pub open_files: usize,
}

impl Default for SessionOptions {
    fn default() -> Self {
        Self {
            threads: Threads::PerCore,
            cache_bytes: 256 << 20,
            budget: None,
            open_files: 64,
        }
    }
}

/// The owner of every shared resource: threads, the cache, the memory budget, open files and stores' clients.
///
/// Calls use the default session unless their options name another. Clones share everything. A forked child starts
/// with threads, a cache and clients of its own.
///
/// ```
/// use vortex_file::{MemoryLimit, OpenOptions, Session, SessionOptions, Threads};
///
/// let session = Session::new(SessionOptions {
///     threads: Threads::Count(4),
///     budget: Some(MemoryLimit::new(512 << 20)),
///     ..SessionOptions::default()
/// });
/// let options = OpenOptions { session, ..OpenOptions::default() };
/// assert_eq!(options.session.threads(), 4);
/// ```
#[derive(Clone)]
pub struct Session {
    resources: Arc<Resources>,
    #[cfg(feature = "urls")]
    store_finder: Option<Arc<StoreFinder>>,
    #[cfg(feature = "urls")]
    storage_options: Arc<StorageOptions>,
}

/// Gives the store whose URL, without any path, this is.
#[cfg(feature = "urls")]
type StoreFinder = dyn Fn(&url::Url) -> Result<Arc<dyn object_store::ObjectStore>> + Send + Sync;

struct Resources {
    /// It has no lock, which a fork could leave held.
    allowance: ArcSwap<Allowance>,
    cache: Cache,
    descriptors: Cache,
    stores: Cache,
}

/// What a scan or a write takes when it starts.
struct Allowance {
    pool: Pool,
    budget: Option<Arc<dyn MemoryBudget>>,
}

impl Allowance {
    fn new(options: &SessionOptions) -> Arc<Self> {
        Arc::new(Self {
            pool: Pool::new(options.threads),
            budget: options.budget.clone(),
        })
    }
}

static DEFAULT: OnceBox<Session> = OnceBox::new();

impl Default for Session {
    /// The session that is used where no other is named.
    fn default() -> Self {
        let make = || Box::new(Self::new(SessionOptions::default()));
        DEFAULT.get_or_init(make).clone()
    }
}

impl Session {
    /// A session that shares nothing with any other.
    pub fn new(options: SessionOptions) -> Self {
        let resources = Resources {
            allowance: ArcSwap::new(Allowance::new(&options)),
            cache: Cache::of_bytes(options.cache_bytes),
            descriptors: Cache::of_entries(options.open_files),
            stores: Cache::of_entries(MOST_STORES),
        };
        Self {
            resources: Arc::new(resources),
            #[cfg(feature = "urls")]
            store_finder: None,
            #[cfg(feature = "urls")]
            storage_options: Arc::default(),
        }
    }

    /// The same session, in which URLs lead only to the stores of a host that has its own. `find` is given a URL's
    /// scheme and authority, and the rest is the key in that store. A [presigned](crate::is_presigned) URL is given
    /// whole: refuse it, or answer with [`store_for`](crate::remote::store_for).
    #[cfg(feature = "urls")]
    pub fn with_stores(
        &self,
        find: impl Fn(&url::Url) -> Result<Arc<dyn object_store::ObjectStore>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            store_finder: Some(Arc::new(find)),
            ..self.clone()
        }
    }

    /// The same session, in which URLs are reached with these `options`.
    #[cfg(feature = "urls")]
    pub fn with_storage_options(&self, options: StorageOptions) -> Self {
        Self {
            storage_options: Arc::new(options),
            ..self.clone()
        }
    }

    #[cfg(feature = "urls")]
    pub(crate) fn storage_options(&self) -> &StorageOptions {
        &self.storage_options
    }

    #[cfg(feature = "urls")]
    pub(crate) fn store_finder(&self) -> Option<&StoreFinder> {
        self.store_finder.as_deref()
    }

    /// Makes this the default session. That works only before the default one is first used.
    pub fn make_default(self) -> Result<()> {
        DEFAULT
            .set(Box::new(self))
            .map_err(|_| error!(Invalid, "the default session is in use already"))
    }

    /// Changes its sizes, also for its clones and for the files that are open. Work that is under way may keep its
    /// threads and its budget.
    pub fn configure(&self, options: SessionOptions) {
        let resources = &self.resources;
        resources.allowance.store(Allowance::new(&options));
        resources.cache.set_capacity(options.cache_bytes);
        resources.descriptors.set_capacity(options.open_files);
    }

    /// The number of threads that work on a scan or a write, the caller's included.
    pub fn threads(&self) -> usize {
        self.resources.allowance.load().pool.size()
    }

    /// About how many bytes the cache holds now.
    pub fn cached_bytes(&self) -> usize {
        self.resources.cache.weight()
    }

    /// The results of `work` for each of `items`, in order. Other threads join in once there is enough to do.
    pub fn parallel_map<I: Sync, T: Send + Sync>(
        &self,
        items: &[I],
        work: impl Fn(&I) -> T + Sync,
    ) -> impl Iterator<Item = T> {
        let parallel_for = |count, work: &(dyn Fn(usize) + Sync)| {
            self.pool().parallel_for(self.threads(), count, work);
        };
        let check = current_check();
        let work_on = |index: usize| with_check(check.as_ref(), || work(&items[index]));
        let results = parallel_map(&parallel_for, items.len(), work_on);
        results.collect::<Vec<_>>().into_iter()
    }

    pub(crate) fn pool(&self) -> Pool {
        self.resources.allowance.load().pool.clone()
    }

    pub(crate) fn budget(&self) -> Option<Arc<dyn MemoryBudget>> {
        self.resources.allowance.load().budget.clone()
    }

    pub(crate) fn cache(&self) -> &Cache {
        &self.resources.cache
    }

    pub(crate) fn descriptors(&self) -> &Cache {
        &self.resources.descriptors
    }

    #[cfg_attr(not(feature = "urls"), allow(dead_code))]
    pub(crate) fn stores(&self) -> &Cache {
        &self.resources.stores
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Session({} threads)", self.threads())
    }
}
