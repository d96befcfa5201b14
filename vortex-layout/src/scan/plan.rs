//! What is settled before a scan reads anything: the files to skip, the conjuncts to run, and the size of a batch.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use vortex_array::{BLOCK, DType, Form, Result, ensure};
use vortex_expr::Verdict;

use super::conjunct::Conjunct;
use super::metrics::count;
use super::query::Query;
use super::wanted::{RowOrder, Wanted};
use crate::table::Table;

/// A batch of about this size is still in cache when it is used, and its fixed costs no longer show.
const BATCH_BYTES: usize = 4 << 20;
/// Each column of a batch has fixed costs too, so a batch of many columns is larger, up to a point.
const BATCH_BYTES_PER_COLUMN: usize = 128 << 10;
const MOST_WIDE_BATCH_BYTES: usize = 32 << 20;
const LEAST_BATCH_ROWS: usize = 1024;
const MOST_BATCH_ROWS: usize = 65_536;
/// A filter leaves few rows, so it is given this many batches at once.
const BATCHES_FILTERED_AT_ONCE: usize = 8;
/// Rows in the caller's own order are sorted this many at a time.
const MOST_UNORDERED_ROWS: usize = 1 << 18;
/// With more columns than this, threads always have enough to share in one batch.
const MANY_COLUMNS: usize = 32;
/// A take of up to this many rows is small: much of its time goes to loading segments, and not to its rows.
const SMALL_TAKE_ROWS: usize = 1024;
/// Threads share the columns of a small take if that gives each this many, and else its rows too.
const COLUMNS_PER_THREAD: usize = 2;
const LEAST_SHARED_ROWS: usize = 16;
/// From this many values on, a scan takes long enough to ask for other threads at once. A value on its own costs as
/// much as a block of neighbours.
const LARGE_SCAN_VALUES: usize = 64 * BLOCK;
/// Guesses, for sizing batches: the bytes in a string with its offset, and the elements in a list.
const USUAL_STRING_BYTES: usize = 24;
const USUAL_LIST_LEN: usize = 2;

/// A query on a table, ready to be cut into splits.
pub struct Plan {
    pub(super) table: Arc<Table>,
    pub(super) query: Query,
    /// The rows that are left to look at: a range for each file, or else the caller's list.
    pub(super) parts: Vec<Wanted>,
    /// The terms of the filter that the files' statistics leave open.
    pub(super) conjuncts: Vec<Arc<Conjunct>>,
    /// The rows that a split works on at once.
    pub(super) window: usize,
    /// The positions of the projected fields, in the order to work on them.
    pub(super) column_order: Vec<usize>,
    is_scattered: bool,
    is_large: bool,
    is_cancelled: AtomicBool,
}

/// The usual decoded size of a value.
fn usual_bytes(dtype: &DType) -> usize {
    match dtype.form() {
        Form::Null | Form::Bool => 1,
        Form::Fixed(width) => width,
        Form::Strings => USUAL_STRING_BYTES,
        Form::Struct(fields) => fields
            .iter()
            .map(|field| usual_bytes(&field.dtype))
            .fold(0, usize::saturating_add),
        Form::FixedList(element, size) => usual_bytes(element).saturating_mul(size),
        Form::List(element) => usual_bytes(element).saturating_mul(USUAL_LIST_LEN),
    }
}

/// The number of rows, a power of two, that makes a batch of a good size.
fn usual_batch_rows(column_bytes: &[usize]) -> usize {
    let row_bytes = column_bytes.iter().copied().fold(1, usize::saturating_add);
    let batch_bytes =
        (column_bytes.len() * BATCH_BYTES_PER_COLUMN).clamp(BATCH_BYTES, MOST_WIDE_BATCH_BYTES);
    let rows = (batch_bytes / row_bytes).clamp(LEAST_BATCH_ROWS, MOST_BATCH_ROWS);
    1 << rows.ilog2()
}

impl Plan {
    /// Checks the query, and prunes it by the statistics of the files.
    pub fn new(table: Arc<Table>, wanted: Wanted, query: Query) -> Result<Arc<Self>> {
        let mut plan = Self {
            conjuncts: Conjunct::all_of(&query.filter, &table)?,
            table,
            query,
            parts: Vec::new(),
            window: 0,
            is_scattered: wanted.as_range().is_none() || wanted.len() <= 1,
            column_order: Vec::new(),
            is_large: false,
            is_cancelled: AtomicBool::new(false),
        };
        plan.parts = plan.cut_at_files(&wanted);
        if plan.query.tuning.shortcuts && !plan.conjuncts.is_empty() {
            plan.prune_by_file_statistics();
        }
        if !plan.filters() {
            plan.apply_limit();
        }
        plan.is_large = plan.usual_values() >= LARGE_SCAN_VALUES;
        let column_bytes = plan.usual_column_bytes()?;
        plan.window = plan.choose_window(&wanted, &column_bytes);
        // Threads that share columns finish closer together if the widest go first.
        plan.column_order = (0..column_bytes.len()).collect();
        if plan.is_large {
            plan.column_order
                .sort_by_key(|&column| Reverse(column_bytes[column]));
        }
        Ok(Arc::new(plan))
    }

    /// A range is cut where a file ends. A list stays whole, since it may hold few rows of each file.
    fn cut_at_files(&self, wanted: &Wanted) -> Vec<Wanted> {
        let Some(range) = wanted.as_range() else {
            return vec![wanted.clone()];
        };
        let mut parts = Vec::new();
        for file in self.table.files_in(range.clone()) {
            let rows = self.table.rows_of(file);
            let shared = rows.start.max(range.start)..rows.end.min(range.end);
            if !shared.is_empty() {
                parts.push(Wanted::ascending(shared));
            }
        }
        parts
    }

    /// Drops the parts in which no row can pass, and then the conjuncts that all the other rows pass.
    fn prune_by_file_statistics(&mut self) {
        let mut is_open = vec![false; self.conjuncts.len()];
        let mut verdicts = Vec::with_capacity(self.conjuncts.len());
        for part in std::mem::take(&mut self.parts) {
            verdicts.clear();
            verdicts.extend(
                self.conjuncts
                    .iter()
                    .map(|conjunct| self.verdict(conjunct, &part)),
            );
            if verdicts.contains(&Verdict::NoRows) {
                count(&self.query.metrics.rows_pruned, part.len());
                continue;
            }
            for (is_open, verdict) in is_open.iter_mut().zip(&verdicts) {
                *is_open |= *verdict == Verdict::SomeRows;
            }
            self.parts.push(part);
        }
        let mut is_open = is_open.into_iter();
        self.conjuncts.retain(|_| is_open.next() == Some(true));
    }

    /// What the statistics of the files that hold `rows` all say.
    pub(super) fn verdict(&self, conjunct: &Conjunct, rows: &Wanted) -> Verdict {
        let files = self.table.files_in(rows.span());
        let mut verdicts = files.map(|file| conjunct.verdict_on_file(self.table.file(file)));
        match verdicts.next() {
            None => Verdict::NoRows,
            Some(first) if verdicts.all(|verdict| verdict == first) => first,
            Some(_) => Verdict::SomeRows,
        }
    }

    /// Without a filter, the rows past the limit need no look.
    fn apply_limit(&mut self) {
        let mut left = self.query.limit;
        self.parts.retain_mut(|part| {
            if part.len() > left {
                *part = part.slice(0..left);
            }
            left -= part.len();
            part.len() > 0
        });
    }

    /// About how many values it decodes.
    fn usual_values(&self) -> usize {
        let mut rows = self.wanted_rows();
        if self.is_scattered {
            // One row may come from the cache, and then even very many columns are quick.
            rows = rows.saturating_sub(1).saturating_mul(BLOCK);
        }
        rows.saturating_mul(self.query.projection.len())
    }

    /// For each projected field, the usual size of a row of what it reads.
    fn usual_column_bytes(&self) -> Result<Vec<usize>> {
        let mut sizes = vec![0usize; self.query.projection.len()];
        // A few rows make one batch, whatever their size.
        if !self.is_large && self.wanted_rows() <= LEAST_BATCH_ROWS {
            return Ok(sizes);
        }
        for (bytes, field) in sizes.iter_mut().zip(&self.query.projection) {
            for path in field.source.columns() {
                *bytes = bytes.saturating_add(usual_bytes(&self.table.projected_dtype(path)?));
            }
        }
        Ok(sizes)
    }

    fn choose_window(&self, wanted: &Wanted, column_bytes: &[usize]) -> usize {
        if let Some(rows) = self.query.batch_rows {
            return rows.max(1);
        }
        let window = match wanted.0 {
            RowOrder::Any(..) => MOST_UNORDERED_ROWS,
            _ if self.filters() => usual_batch_rows(column_bytes) * BATCHES_FILTERED_AT_ONCE,
            _ => usual_batch_rows(column_bytes),
        };
        let columns = self.query.projection.len();
        if wanted.as_range().is_none() {
            let share = self
                .wanted_rows()
                .div_ceil(self.splits_for_scattered_rows());
            return window.min(share.max(LEAST_SHARED_ROWS));
        }
        // A short last batch would pay for each of many columns again.
        if columns > MANY_COLUMNS && self.wanted_rows() < 2 * window {
            return 2 * window;
        }
        window
    }

    /// Scattered rows cost by the row, and often in one column, so threads share rows. But each split loads the
    /// dictionaries and the segments at its ends for itself, so a small take has as few as keep the threads busy.
    fn splits_for_scattered_rows(&self) -> usize {
        let columns = self.query.projection.len().max(1);
        let threads = self.query.threads;
        if self.is_small_take() {
            (COLUMNS_PER_THREAD * threads)
                .div_ceil(columns)
                .min(threads)
        } else if columns > MANY_COLUMNS {
            1
        } else {
            threads
        }
    }

    fn filters(&self) -> bool {
        !self.conjuncts.is_empty()
            || self.query.dynamic_filter.is_some()
            || self.query.lookup.is_some()
    }

    fn wanted_rows(&self) -> usize {
        self.parts.iter().map(Wanted::len).sum()
    }

    /// What was asked for.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// The number of rows, if it is known without reading any.
    pub fn known_rows(&self) -> Option<usize> {
        (!self.filters()).then(|| self.wanted_rows())
    }

    /// Whether it reads rows here and there, and not a range.
    pub fn is_scattered(&self) -> bool {
        self.is_scattered
    }

    /// Whether it reads several scattered rows, but not many.
    pub fn is_small_take(&self) -> bool {
        self.is_scattered && (2..=SMALL_TAKE_ROWS).contains(&self.wanted_rows())
    }

    /// Whether it is likely to take long enough for several threads.
    pub fn is_large(&self) -> bool {
        self.is_large
    }

    /// Makes the splits that are running give up soon.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Fails if the scan is to stop.
    pub fn check_interrupt(&self) -> Result<()> {
        ensure!(
            !self.is_cancelled.load(Relaxed),
            Interrupted,
            "the scan was cancelled"
        );
        match &self.query.interrupt {
            Some(check) => check(),
            None => Ok(()),
        }
    }
}
