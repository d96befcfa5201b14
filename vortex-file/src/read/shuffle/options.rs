//! What a caller says about an epoch.

use std::ops::Range;

use arrow_buffer::BooleanBuffer;
use vortex_array::{Result, ensure};

/// Which epoch [`Scan::shuffled`](crate::Scan::shuffled) gives, and which part of it.
#[derive(Clone, Debug)]
pub struct Shuffle {
    /// The rows in each batch but the last.
    pub batch_rows: usize,
    /// Picks the order.
    pub seed: u64,
    /// Which of the shards to give, counted from zero.
    pub shard: usize,
    /// The number of shards. End to end they are the epoch, and their sizes differ by at most one row.
    pub shards: usize,
    /// The number of the shard's batches to skip.
    pub start: usize,
    /// For a filter that the caller has run: a bit for each row of the table. Rows whose bit is unset are left out.
    pub mask: Option<BooleanBuffer>,
}

impl Shuffle {
    /// A whole epoch.
    pub fn new(batch_rows: usize, seed: u64) -> Self {
        Self {
            batch_rows,
            seed,
            shard: 0,
            shards: 1,
            start: 0,
            mask: None,
        }
    }

    pub(super) fn check(&self, table_rows: usize) -> Result<()> {
        ensure!(
            self.batch_rows > 0,
            Invalid,
            "the batch size must be at least 1"
        );
        ensure!(
            self.shard < self.shards,
            Invalid,
            "there is no shard {} among {}; they count from 0",
            self.shard,
            self.shards
        );
        if let Some(mask) = &self.mask {
            ensure!(
                mask.len() == table_rows,
                Invalid,
                "a mask of {} bits for {table_rows} rows",
                mask.len()
            );
        }
        Ok(())
    }

    /// The places to give, in an epoch of `rows` rows.
    pub(super) fn places(&self, rows: usize) -> Range<usize> {
        let end = share(rows, self.shard + 1, self.shards);
        let skipped = self.start.saturating_mul(self.batch_rows);
        let first = share(rows, self.shard, self.shards).saturating_add(skipped);
        first.min(end)..end
    }
}

/// `total * part / whole`, rounded down, for a `part` of at most the `whole`.
pub(super) fn share(total: usize, part: usize, whole: usize) -> usize {
    (total as u128 * part as u128 / whole as u128) as usize
}
