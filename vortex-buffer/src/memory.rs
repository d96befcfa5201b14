//! Budgets, through which a host limits the memory that decoding and writing take.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::error;
use crate::error::Result;

/// A host's account of memory. It is charged before each allocation, and may refuse.
pub trait MemoryBudget: Debug + Send + Sync {
    /// Grants `bytes` more, or says why not.
    fn reserve(&self, bytes: usize) -> Result<()>;

    /// Takes back bytes granted earlier.
    fn release(&self, bytes: usize);
}

/// A budget of a fixed number of bytes, which any number of scans and writers may share.
///
/// ```
/// use vortex_buffer::{ErrorKind, MemoryBudget, MemoryLimit};
///
/// let budget = MemoryLimit::new(1000);
/// budget.reserve(600)?;
/// assert_eq!(budget.reserve(600).unwrap_err().kind(), ErrorKind::Limit);
/// budget.release(600);
/// assert_eq!(budget.used(), 0);
/// # Ok::<(), vortex_buffer::Error>(())
/// ```
#[derive(Debug)]
pub struct MemoryLimit {
    limit: usize,
    used: AtomicUsize,
}

impl MemoryLimit {
    /// A budget of `limit` bytes, all free.
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            limit,
            used: AtomicUsize::new(0),
        })
    }

    /// The bytes now reserved.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }
}

impl MemoryBudget for MemoryLimit {
    fn reserve(&self, bytes: usize) -> Result<()> {
        let limit = self.limit;
        let add_if_it_fits = |used: usize| used.checked_add(bytes).filter(|&total| total <= limit);
        match self.used.fetch_update(Relaxed, Relaxed, add_if_it_fits) {
            Ok(_) => Ok(()),
            Err(used) => Err(error!(
                Limit,
                "{bytes} more bytes do not fit the memory budget of {limit}, with {used} in use"
            )),
        }
    }

    fn release(&self, bytes: usize) {
        // Releasing too much must not wrap around to a full budget. The update cannot fail.
        let subtract = |used: usize| Some(used.saturating_sub(bytes));
        let _ = self.used.fetch_update(Relaxed, Relaxed, subtract);
    }
}

/// Travels with a buffer that a budget was charged for, and adds its size to `freed` when it is dropped.
pub(crate) struct Receipt {
    pub(crate) bytes: usize,
    pub(crate) freed: Arc<AtomicUsize>,
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.freed.fetch_add(self.bytes, Relaxed);
    }
}
