//! Parsed segments that are kept for later reads.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use vortex_array::{Array, Context, Result};
use vortex_layout::Want;

/// Nothing here is left half changed by a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Loaded {
    pub array: Array,
    /// Whether its bytes are fetched as they are read.
    pub is_paged: bool,
    pub _charge: Context,
}

struct Entry {
    /// Held while loading, so that a second thread waits for the result and does not load it again.
    slot: Arc<Mutex<Option<Loaded>>>,
    until: usize,
}

pub struct Cache {
    /// The entries, and their weight.
    entries: Mutex<(HashMap<usize, Entry>, usize)>,
    most_bytes: usize,
}

impl Cache {
    pub fn new(most_bytes: usize) -> Self {
        Self {
            entries: Mutex::default(),
            most_bytes,
        }
    }

    /// The array for `want`, which is loaded unless it is there in a form that will do.
    pub fn get(
        &self,
        want: &Want<'_>,
        stored_bytes: usize,
        may_be_paged: bool,
        load: impl FnOnce() -> Result<Option<Loaded>>,
    ) -> Result<Option<Array>> {
        let slot = {
            let (entries, weight) = &mut *lock(&self.entries);
            if !entries.contains_key(&want.key) {
                // An array also keeps what it decodes once for all rows: dictionaries, run ends and recent pages.
                let own = stored_bytes.saturating_mul(2).saturating_add(32 << 10);
                if weight.saturating_add(own) > self.most_bytes {
                    (*entries, *weight) = Default::default();
                }
                *weight = weight.saturating_add(own);
            }
            entries
                .entry(want.key)
                .or_insert_with(|| Entry {
                    slot: Arc::default(),
                    until: want.until,
                })
                .slot
                .clone()
        };
        let mut slot = lock(&slot);
        if slot
            .as_ref()
            .is_none_or(|loaded| loaded.is_paged && !may_be_paged)
        {
            *slot = load()?;
        }
        Ok(slot.as_ref().map(|loaded| loaded.array.clone()))
    }

    /// Drops the segments that no row from `row` on needs.
    pub fn forget_before(&self, row: usize) {
        lock(&self.entries).0.retain(|_, entry| entry.until > row);
    }
}
