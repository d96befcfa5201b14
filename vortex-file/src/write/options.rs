//! The choices that a caller has in writing and sorting.

use std::fmt;
use std::sync::Arc;

use vortex_array::{Context, MAX_DECODED_BYTES, MemoryBudget, Registry, Result};
use vortex_compress::Compressor;
use vortex_layout::scan::InterruptCheck;
use vortex_layout::write::Sizes;

use super::sort_key::SortKey;
use crate::registry::default_registry;
use crate::session::Session;

/// How to write a file. Only the compressor, the registry, the sort keys and the indexes change its bytes.
#[derive(Clone, Debug)]
pub struct WriteOptions {
    /// [`Compressor::compact`] gives the smallest file.
    pub compressor: Compressor,
    /// The order of the file's rows, as a [`Sorter`](crate::Sorter) gives it. Without keys they stay as they come.
    pub sort_by: Vec<SortKey>,
    /// The columns that get an [index](crate::File::indexed_columns): integers, strings, binaries, UUIDs or times.
    pub index: Vec<String>,
    /// The extension types that get a dtype of their own.
    pub registry: Arc<Registry>,
    /// Whose threads, budget and clients the writer uses.
    pub session: Session,
    /// The most threads, the caller's included. The default is all of the session's.
    pub threads: usize,
    /// Where memory is reserved before it is allocated, if not in the session's budget. When it refuses, fewer jobs
    /// run at once, and a sort keeps fewer rows in memory.
    pub budget: Option<Arc<dyn MemoryBudget>>,
    /// Stops the calls that may take long: those that sort, copy a file or write an array.
    pub interrupt: Interrupt,
    #[doc(hidden)]
    pub sizes: Sizes,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            compressor: Compressor::default(),
            sort_by: Vec::new(),
            index: Vec::new(),
            registry: default_registry(),
            session: Session::default(),
            threads: usize::MAX,
            budget: None,
            interrupt: Interrupt::default(),
            sizes: Sizes::default(),
        }
    }
}

impl WriteOptions {
    /// The options for the smallest file, or else the default ones.
    pub fn compact(compact: bool) -> Self {
        let mut options = Self::default();
        if compact {
            options.compressor = Compressor::compact();
        }
        options
    }

    pub(super) fn thread_count(&self) -> usize {
        self.threads.clamp(1, self.session.threads())
    }

    pub(super) fn parallel_for(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        let pool = self.session.pool();
        pool.parallel_for(self.thread_count(), count, work);
    }

    pub(super) fn budget_in_force(&self) -> Option<Arc<dyn MemoryBudget>> {
        self.budget.clone().or(self.session.budget())
    }

    pub(super) fn context(&self) -> Context {
        Context::new(self.budget_in_force(), MAX_DECODED_BYTES)
    }
}

/// Asks whether long work is to go on. The default one never stops it.
#[derive(Clone, Default)]
pub struct Interrupt(Option<InterruptCheck>);

impl Interrupt {
    /// `check` is called often, on the thread that called for the work. An error from it ends the work.
    pub fn new(check: impl Fn() -> Result<()> + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(check)))
    }

    /// Fails if the work is to stop.
    pub fn check(&self) -> Result<()> {
        match &self.0 {
            Some(check) => check(),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Interrupt")
    }
}
