//! How a sort shares out its memory.
//!
//! Beside the rows that it keeps, it needs about as much again at most: for the jobs that run, and for a page of each
//! run that is being merged.

use vortex_array::MemoryBudget;

/// One column of a block this large stays in the second-level cache while its rows are moved.
const MOST_BLOCK_BYTES: usize = 16 << 20;
/// The kept rows make at least this many blocks, so that a few jobs fit beside them.
const LEAST_BLOCKS: usize = 16;
/// A page this large is worth a read.
const MOST_PAGE_BYTES: usize = 256 << 10;
/// Each cut takes a part of a page from every run, so with more runs the cuts would grow uneven.
const MOST_MERGED_RUNS: usize = 256;
/// The jobs' rows take this part of the memory, and so do the pages of the runs that are being merged.
const WORKING_SHARE: usize = 4;
/// Enough that no thread runs dry while the caller is busy.
const JOBS_PER_THREAD: usize = 2;
/// What is charged for each kept byte: itself, and the work.
pub(super) const CHARGE_PER_KEPT_BYTE: usize = 2;
/// A sort plans for at most this part of what a budget has free. Whatever reads and writes its rows needs the rest.
const BUDGET_SHARE: usize = 2;
/// No budget brings the plan lower, since a sort with less would hardly move.
const LEAST_PLANNED_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// The size of the rows that are kept in memory, and the number of their blocks, before they are spilled.
    pub kept_bytes: usize,
    pub kept_blocks: usize,
    /// The size of a block or a cut.
    pub block_bytes: usize,
    pub page_bytes: usize,
    /// How many blocks or cuts are being sorted at once.
    pub jobs: usize,
}

impl Limits {
    /// For keeping `kept_bytes` of rows, or as many as `budget` has room for.
    pub fn new(mut kept_bytes: usize, budget: Option<&dyn MemoryBudget>, threads: usize) -> Self {
        if let Some(budget) = budget {
            while kept_bytes > LEAST_PLANNED_BYTES && !has_room(budget, kept_bytes) {
                kept_bytes /= 2;
            }
        }
        let block_bytes = (kept_bytes / LEAST_BLOCKS).clamp(1, MOST_BLOCK_BYTES);
        let blocks = (kept_bytes / block_bytes).max(LEAST_BLOCKS);
        Self {
            kept_bytes,
            // Blocks are at least half full, but for those of narrow rows, which are limited by their number.
            kept_blocks: 2 * blocks,
            block_bytes,
            page_bytes: (block_bytes / LEAST_BLOCKS).min(MOST_PAGE_BYTES),
            jobs: match threads {
                1 => 1,
                _ => (JOBS_PER_THREAD * threads).min(blocks / WORKING_SHARE),
            },
        }
    }

    /// How many spilled runs are merged at once.
    pub fn merged_runs(&self, largest_page_bytes: usize) -> usize {
        (self.kept_bytes / WORKING_SHARE / largest_page_bytes.max(1)).clamp(2, MOST_MERGED_RUNS)
    }
}

/// A budget does not say what it has free, so it is asked for the memory, and gets that back at once.
fn has_room(budget: &dyn MemoryBudget, kept_bytes: usize) -> bool {
    let bytes = kept_bytes.saturating_mul(CHARGE_PER_KEPT_BYTE * BUDGET_SHARE);
    let is_granted = budget.reserve(bytes).is_ok();
    if is_granted {
        budget.release(bytes);
    }
    is_granted
}
