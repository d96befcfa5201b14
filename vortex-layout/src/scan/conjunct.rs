//! One term of a filter's AND.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::Poll;
use std::time::Duration;

use vortex_array::{Context, Result};
use vortex_expr::{FieldPath, Predicate, Verdict};

use crate::segments::{Segments, fetched, read_all};
use crate::table::{Table, TableFile};

/// Ranks are in fractions of a nanosecond, because a row often takes less than one.
const RANK_SCALE: u64 = 1024;

/// A predicate, with what it has cost and saved so far.
#[derive(Debug)]
pub(super) struct Conjunct {
    pub predicate: Predicate,
    pub columns: Vec<FieldPath>,
    /// Whether it only tests stored numbers, for which a row too many costs next to nothing.
    pub is_cheap: bool,
    nanoseconds: AtomicU64,
    rows_dropped: AtomicU64,
    has_failed: AtomicBool,
}

impl Conjunct {
    pub fn new(predicate: Predicate, table: &Table) -> Result<Arc<Self>> {
        let columns = predicate.columns();
        let mut is_cheap = !predicate.computes();
        for path in &columns {
            is_cheap &= table.projected_dtype(path)?.width().is_some();
        }
        Ok(Arc::new(Self {
            predicate,
            columns,
            is_cheap,
            nanoseconds: AtomicU64::new(0),
            rows_dropped: AtomicU64::new(0),
            has_failed: AtomicBool::new(false),
        }))
    }

    /// The terms that a row must all pass.
    pub fn all_of(filter: &Predicate, table: &Table) -> Result<Vec<Arc<Self>>> {
        let terms = filter.conjuncts().into_iter();
        terms.map(|term| Self::new(term, table)).collect()
    }

    /// The time that it takes to drop a row. The lowest goes first, and one that has not run yet gets its turn.
    pub fn rank(&self) -> u64 {
        let time = self.nanoseconds.load(Relaxed).saturating_mul(RANK_SCALE);
        time / (self.rows_dropped.load(Relaxed) + 1) + u64::from(!self.is_cheap)
    }

    /// Notes one run, for [`Conjunct::rank`].
    pub fn record(&self, time: Duration, rows_dropped: usize) {
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
        self.rows_dropped.fetch_add(rows_dropped as u64, Relaxed);
    }

    /// Whether a run has failed for some row, as by overflow.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Notes such a run.
    pub fn record_failure(&self) {
        self.has_failed.store(true, Relaxed);
    }

    /// The position of a field among its columns.
    fn position(&self, path: &[usize]) -> Option<usize> {
        self.columns.iter().position(|column| column == path)
    }

    /// What a file's statistics say of all its rows.
    pub fn verdict_on_file(&self, file: &TableFile) -> Verdict {
        self.predicate.verdict(&mut |path| file.bounds(path))
    }

    /// What the zone maps say of `rows`, which lie in one zone.
    pub fn verdict_on_zone(
        &self,
        table: &Table,
        rows: Range<usize>,
        segments: &dyn Segments,
        cx: &mut Context,
    ) -> Result<Poll<Verdict>> {
        let reads = self
            .columns
            .iter()
            .map(|path| table.bounds(path, rows.clone(), segments, cx));
        let bounds = fetched!(read_all(reads)?);
        let verdict = self
            .predicate
            .verdict(&mut |path| match self.position(path) {
                Some(position) => bounds[position].clone(),
                None => Default::default(),
            });
        Ok(Poll::Ready(verdict))
    }
}
