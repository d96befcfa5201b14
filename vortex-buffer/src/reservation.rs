//! One user's share of a memory budget.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;

use crate::buffer_mut::BufferMut;
use crate::ensure;
use crate::error::{Error, Result};
use crate::memory::{MemoryBudget, Receipt};

/// The memory that one user has asked for. Dropping it gives that back to the budget.
///
/// Each request counts twice: against the limit, which is for one piece of work, and against the budget.
#[derive(Debug)]
pub struct Reservation {
    limit: usize,
    /// The bytes asked for in the present piece of work, freed or not.
    requested: usize,
    budget: Option<Arc<dyn MemoryBudget>>,
    /// The bytes that the budget has granted, and not had back.
    granted: usize,
    /// How many of those were in buffers that are gone. It is made with the first buffer that the budget pays for.
    freed: Option<Arc<AtomicUsize>>,
}

impl Reservation {
    /// An empty reservation that may grow by `limit` bytes in one piece of work, as far as the budget allows.
    pub fn new(budget: Option<Arc<dyn MemoryBudget>>, limit: usize) -> Self {
        Self {
            limit,
            requested: 0,
            budget,
            granted: 0,
            freed: None,
        }
    }

    /// An empty reservation with the same budget and limit.
    pub fn sibling(&self) -> Self {
        Self::new(self.budget.clone(), self.limit)
    }

    /// Charges for memory that the caller is about to allocate.
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        let total = self.requested.saturating_add(bytes);
        ensure!(
            total <= self.limit,
            Limit,
            "decoding needs {total} bytes at once, above the limit of {}",
            self.limit
        );
        if let Some(budget) = &self.budget {
            budget.reserve(bytes).map_err(Error::into_refusal)?;
            self.granted = self.granted.saturating_add(bytes);
        }
        self.requested = total;
        Ok(())
    }

    /// Charges for `len` values and allocates them. They hold arbitrary values.
    pub fn allocate<T: Pod>(&mut self, len: usize) -> Result<BufferMut<T>> {
        let bytes = len.saturating_mul(size_of::<T>());
        self.grow(bytes)?;
        if self.budget.is_none() {
            return BufferMut::new(len);
        }
        let freed = self.freed.get_or_insert_default().clone();
        BufferMut::with_receipt(len, Some(Receipt { bytes, freed }))
    }

    /// Lets the limit count from zero again.
    #[inline]
    pub fn reset_limit(&mut self) {
        self.requested = 0;
    }

    /// Gives the budget back what it granted for buffers that have been dropped since.
    pub fn release_freed(&mut self) {
        if let Some(budget) = &self.budget
            && let Some(freed) = &self.freed
            && freed.load(Relaxed) > 0
        {
            let bytes = freed.swap(0, Relaxed).min(self.granted);
            self.granted -= bytes;
            budget.release(bytes);
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(budget) = &self.budget {
            budget.release(self.granted);
        }
    }
}
