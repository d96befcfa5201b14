use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Pod;

use crate::{BufferMut, Result, ensure, error};

/// A host's account of memory. It is charged before each allocation, and may refuse.
pub trait MemoryBudget: Debug + Send + Sync {
    /// Grants `bytes` more, or says why not.
    fn reserve(&self, bytes: usize) -> Result<()>;

    /// Takes back bytes granted earlier.
    fn release(&self, bytes: usize);
}

/// A budget of a fixed number of bytes.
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
        self.used.load(Ordering::Relaxed)
    }
}

impl MemoryBudget for MemoryLimit {
    fn reserve(&self, bytes: usize) -> Result<()> {
        let grow = |used: usize| used.checked_add(bytes).filter(|&total| total <= self.limit);
        self.used
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow)
            .map(drop)
            .map_err(|used| {
                error!(
                    Limit,
                    "{bytes} more bytes do not fit the memory budget of {}, with {used} in use",
                    self.limit
                )
            })
    }

    fn release(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Ordering::Relaxed);
    }
}

/// The memory that one piece of work has asked for. Dropping it gives that back to the budget.
#[derive(Debug)]
pub struct Reservation {
    budget: Option<Arc<dyn MemoryBudget>>,
    bytes: usize,
    limit: usize,
}

impl Reservation {
    /// An empty reservation that may grow to `limit` bytes, as far as the budget allows.
    pub fn new(budget: Option<Arc<dyn MemoryBudget>>, limit: usize) -> Self {
        Self {
            budget,
            bytes: 0,
            limit,
        }
    }

    /// An empty reservation with the same budget and limit.
    pub fn sibling(&self) -> Self {
        Self::new(self.budget.clone(), self.limit)
    }

    /// Charges for memory that the caller is about to allocate.
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        let (total, limit) = (self.bytes.saturating_add(bytes), self.limit);
        ensure!(
            total <= limit,
            Limit,
            "decoding needs {total} bytes at once, above the limit of {limit}"
        );
        if let Some(budget) = &self.budget {
            budget.reserve(bytes)?;
        }
        self.bytes = total;
        Ok(())
    }

    /// Charges for `len` values and allocates them. They hold arbitrary values.
    pub fn allocate<T: Pod>(&mut self, len: usize) -> Result<BufferMut<T>> {
        self.grow(len.saturating_mul(size_of::<T>()))?;
        BufferMut::new(len)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(budget) = &self.budget {
            budget.release(self.bytes);
        }
    }
}
