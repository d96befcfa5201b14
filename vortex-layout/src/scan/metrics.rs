//! Counting what scans do.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Counts of what scans have read and skipped.
#[derive(Debug, Default)]
pub struct Metrics {
    /// Bytes read from files.
    pub bytes_read: AtomicU64,
    /// Calls to the operating system or requests to the object store.
    pub reads: AtomicU64,
    /// Zones that their statistics ruled out.
    pub zones_pruned: AtomicU64,
    /// Rows that the statistics of their zone or of their file, or an index, ruled out.
    pub rows_pruned: AtomicU64,
    /// Rows that were looked at and did not pass.
    pub rows_filtered: AtomicU64,
    /// Rows times columns in the result.
    pub values_scanned: AtomicU64,
}

impl Metrics {
    /// Notes one read of this many bytes.
    pub fn count_read(&self, bytes: u64) {
        self.reads.fetch_add(1, Relaxed);
        self.bytes_read.fetch_add(bytes, Relaxed);
    }
}

pub(super) fn count(counter: &AtomicU64, amount: usize) {
    counter.fetch_add(amount as u64, Relaxed);
}
