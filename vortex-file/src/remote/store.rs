//! A store, and how to get a client for it.

use std::sync::{Arc, Weak};

use object_store::ObjectStore;
use tokio::sync::{Semaphore, SemaphorePermit};
use vortex_array::Result;

use crate::runtime::cache::unique_id;
use crate::runtime::process::PerProcess;

/// Each read has a connection of its own, and a process often has only 256 descriptors.
const MOST_READS_AT_ONCE: usize = 128;

type Connect = dyn Fn() -> Result<Arc<dyn ObjectStore>> + Send + Sync;

/// Tells one store from all others, for as long as this is kept. It does not keep the store.
#[derive(Clone)]
pub enum StoreIdentity {
    Named(u64),
    Given(Weak<dyn ObjectStore>),
}

impl std::fmt::Display for StoreIdentity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Named(id) => write!(f, "{id}"),
            Self::Given(client) => write!(f, "{:#x}", client.as_ptr().addr()),
        }
    }
}

/// A store whose client is made again in a forked child, where the parent's connections are of no use.
pub struct Store {
    pub identity: StoreIdentity,
    connect: Box<Connect>,
    client: PerProcess<Arc<dyn ObjectStore>>,
    reads: PerProcess<Semaphore>,
}

impl Store {
    pub fn new(connect: impl Fn() -> Result<Arc<dyn ObjectStore>> + Send + Sync + 'static) -> Self {
        Self {
            identity: StoreIdentity::Named(unique_id()),
            connect: Box::new(connect),
            client: PerProcess::new(),
            reads: PerProcess::new(),
        }
    }

    /// For a client that the caller has made.
    pub fn given(client: Arc<dyn ObjectStore>) -> Arc<Self> {
        Arc::new(Self {
            identity: StoreIdentity::Given(Arc::downgrade(&client)),
            ..Self::new(move || Ok(client.clone()))
        })
    }

    /// Waits until few enough reads are under way. The result counts as one.
    pub async fn turn_to_read(&self) -> SemaphorePermit<'_> {
        let reads = self
            .reads
            .get_or_init(|| Semaphore::new(MOST_READS_AT_ONCE));
        reads.acquire().await.expect("nothing closes it")
    }

    pub fn client(&self) -> Result<Arc<dyn ObjectStore>> {
        self.client.get_or_try_init(&self.connect).cloned()
    }
}
