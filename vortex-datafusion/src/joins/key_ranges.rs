//! Sharing sorted scans out among partitions by ranges of the key. The two of a join have the same ranges.

use std::ops::RangeInclusive;

use datafusion::arrow::datatypes::i256;
use datafusion::common::Result;
use futures::TryStreamExt;
use tokio::sync::OnceCell;
use vortex_array::DType;
use vortex_array::filter::IntervalSet;
use vortex_dataset::Dataset;
use vortex_expr::{BoundExpr, Predicate};
use vortex_file::StringForm;

use super::keys::widened;
use crate::util::engine_error;

/// Ranges that have equal shares of a sorted table's rows, however its keys are spread.
#[derive(Debug)]
pub struct KeyRanges {
    table: Dataset,
    column: usize,
    rows: usize,
    partitions: usize,
    /// The keys that matter. Those outside are in no range.
    wanted: RangeInclusive<i64>,
    /// The key at which each range but the first starts. They are read when a scan first asks.
    cuts: OnceCell<Vec<i64>>,
}

impl KeyRanges {
    /// For a `table` of this many `rows`, which is sorted by the column at this position.
    pub fn new(
        table: Dataset,
        column: usize,
        rows: usize,
        partitions: usize,
        wanted: RangeInclusive<i64>,
    ) -> Self {
        Self {
            table,
            column,
            rows,
            partitions,
            wanted,
            cuts: OnceCell::new(),
        }
    }

    pub fn partitions(&self) -> usize {
        self.partitions
    }

    async fn read_cuts(&self) -> Result<Vec<i64>> {
        let rows = (1..self.partitions).map(|partition| self.rows / self.partitions * partition);
        let scan = self.table.scan().take(&rows.collect::<Vec<_>>()).threads(1);
        let scan = scan.fields(vec![(vec![self.column], StringForm::AsWritten)]);
        let mut batches = scan.stream().map_err(engine_error)?;
        let mut cuts = Vec::new();
        while let Some(batch) = batches.try_next().await.map_err(engine_error)? {
            cuts.extend(widened(batch.column(0))?.iter());
        }
        Ok(cuts)
    }

    /// The test that keeps one partition's share of a table, whose rows have the type `row` and the key at `column`.
    pub async fn share(&self, partition: usize, row: &DType, column: usize) -> Result<Predicate> {
        let cuts = self.cuts.get_or_try_init(|| self.read_cuts()).await?;
        let wide = |key: i64| i256::from_i128(key.into());
        let start = match partition {
            0 => wide(*self.wanted.start()),
            _ => wide(cuts[partition - 1]),
        };
        let end = match cuts.get(partition) {
            Some(&cut) => wide(cut),
            None => wide(*self.wanted.end()) + i256::ONE,
        };
        let subject = BoundExpr::field(row, vec![column]).map_err(engine_error)?;
        let keys = IntervalSet::from_ranges(vec![start..end]);
        Ok(Predicate::test(subject, keys.into()))
    }
}
