//! DataFusion's memory pool as our memory budget.

use std::sync::Arc;

use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use vortex_array::{MemoryBudget, error};

#[derive(Debug)]
struct Pooled(MemoryReservation);

pub fn budget(name: &str, pool: &Arc<dyn MemoryPool>) -> Arc<dyn MemoryBudget> {
    Arc::new(Pooled(MemoryConsumer::new(name).register(pool)))
}

impl MemoryBudget for Pooled {
    fn reserve(&self, bytes: usize) -> vortex_array::Result<()> {
        self.0
            .try_grow(bytes)
            .map_err(|cause| error!(Limit, "{}", cause.message()))
    }

    fn release(&self, bytes: usize) {
        self.0.shrink(bytes);
    }
}
