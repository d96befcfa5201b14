//! A part of a scan that runs on its own: it skips zones, and makes batches of the rows between them.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use vortex_array::{Context, Error, ErrorKind, Result, Rows};
use vortex_expr::{Verdict, is_row_failure};

use super::batch::Batch;
use super::conjunct::Conjunct;
use super::metrics::count;
use super::pending::PendingBatch;
use super::plan::Plan;
use super::probe::Probe;
use super::wanted::{RowOrder, Wanted};
use crate::parallel::ParallelFor;
use crate::segments::{Segments, fetched, is_not_fetched};

/// How one step of a split runs.
#[derive(Clone, Copy)]
pub struct StepOptions<'a> {
    /// Where its arrays come from.
    pub segments: &'a dyn Segments,
    /// Shares its columns among threads.
    pub parallel_for: ParallelFor<'a>,
    /// The most rows to give. Those past it are lost.
    pub limit: usize,
    /// Whether a batch that does not fit in memory is halved. If not, the step fails.
    pub may_shrink: bool,
}

/// Some rows of a scan, and how far the work on them has come.
pub struct Split {
    plan: Arc<Plan>,
    /// The rows that it has yet to look at, those of `pending` included.
    todo: Wanted,
    /// Its position among the plan's splits.
    number: usize,
    /// The most rows in one batch, before the filter.
    window: usize,
    /// The terms of the filter, dynamic ones too, that the statistics of its files leave open.
    conjuncts: Option<Vec<Arc<Conjunct>>>,
    /// An index that has yet to say which of the rows may pass.
    pub(super) probe: Option<Arc<Probe>>,
    /// Whether one has. Zone maps would then cost more than they can save.
    has_only_candidates: bool,
    /// A batch that waits for bytes.
    pending: Option<PendingBatch>,
}

impl Split {
    pub(super) fn new(plan: Arc<Plan>, todo: Wanted, number: usize) -> Self {
        Self {
            window: plan.window,
            plan,
            todo,
            number,
            conjuncts: None,
            probe: None,
            has_only_candidates: false,
            pending: None,
        }
    }

    /// A split for the rows that this one has yet to look at.
    pub fn rest(&self) -> Self {
        Self {
            probe: self.probe.clone(),
            has_only_candidates: self.has_only_candidates,
            ..Self::new(self.plan.clone(), self.todo.clone(), self.number)
        }
    }

    /// Whether it will first search an index, and so perhaps read nothing else.
    pub fn starts_with_an_index(&self) -> bool {
        self.probe.is_some()
    }

    /// The number of rows that it has yet to look at.
    pub fn rows_left(&self) -> usize {
        self.todo.len()
    }

    /// The positions of the files that those rows span.
    pub fn files_left(&self) -> Range<usize> {
        self.plan.table.files_in(self.todo.span())
    }

    /// Works until it has a batch, has no more rows, or must wait for the segments that it has asked for.
    pub fn step(&mut self, options: StepOptions<'_>) -> Result<Poll<Option<Batch>>> {
        while self.todo.len() > 0 {
            self.plan.check_interrupt()?;
            let mut pending = match self.pending.take() {
                Some(pending) => pending,
                None => fetched!(self.start_batch(options.segments)?),
            };
            let progress = match self.advance(&mut pending, options) {
                Err(error) if is_not_fetched(&error) => Ok(Poll::Pending),
                progress => progress,
            };
            match progress {
                Ok(Poll::Pending) => {
                    self.pending = Some(pending);
                    return Ok(Poll::Pending);
                }
                Ok(Poll::Ready(batch)) => {
                    self.todo = self.todo.skip(pending.wanted.len());
                    if batch.is_some() {
                        return Ok(Poll::Ready(batch));
                    }
                }
                Err(error) => self.halve_or_fail(&pending.wanted, error, options.may_shrink)?,
            }
        }
        Ok(Poll::Ready(None))
    }

    /// A batch that is too large is tried again with half its rows. So is one that fails across several files, until
    /// it is known which file is at fault, and one that fails for a row that may lie past the limit.
    fn halve_or_fail(&mut self, rows: &Wanted, error: Error, may_shrink: bool) -> Result<()> {
        let is_in_one_file = self.plan.table.only_file_in(rows.span()).is_some();
        let should_halve = match error.kind() {
            ErrorKind::Limit => may_shrink || !error.is_refusal(),
            ErrorKind::External | ErrorKind::Interrupted => false,
            _ if is_row_failure(&error) && self.plan.query.limit != usize::MAX => true,
            _ => !is_in_one_file,
        };
        if should_halve && rows.len() > 1 {
            self.window = rows.len() / 2;
            return Ok(());
        }
        Err(self.in_file(rows.span(), error))
    }

    /// Puts the name of the file that holds `rows` in front of an error.
    fn in_file(&self, rows: Range<usize>, error: Error) -> Error {
        match self.plan.table.only_file_in(rows) {
            Some(file) => error.context(&self.plan.table.file(file).name),
            None => error,
        }
    }

    fn advance(
        &self,
        pending: &mut PendingBatch,
        options: StepOptions<'_>,
    ) -> Result<Poll<Option<Batch>>> {
        fetched!(pending.filter(&self.plan, options.segments)?);
        // Neighbours share segments. They start at different columns, so that one does not wait while the other reads.
        let first_column = self.number % 2 * self.plan.query.projection.len() / 2;
        pending.project(
            options.segments,
            options.parallel_for,
            first_column,
            options.limit,
        )
    }

    /// The conjuncts to run. The first call asks for the dynamic ones, and may find that no row is left.
    fn open_conjuncts(&mut self) -> Result<Vec<Arc<Conjunct>>> {
        if let Some(conjuncts) = &self.conjuncts {
            return Ok(conjuncts.clone());
        }
        let plan = &*self.plan;
        let mut conjuncts = plan.conjuncts.clone();
        if let Some(current) = &plan.query.dynamic_filter
            && let Some(filter) = current()
        {
            conjuncts.extend(Conjunct::all_of(&filter, &plan.table)?);
        }
        if plan.query.tuning.shortcuts {
            let mut can_pass = true;
            conjuncts.retain(|conjunct| {
                let verdict = plan.verdict(conjunct, &self.todo);
                can_pass &= verdict != Verdict::NoRows;
                verdict == Verdict::SomeRows
            });
            if !can_pass {
                count(&plan.query.metrics.rows_pruned, self.todo.len());
                self.todo = self.todo.slice(0..0);
            }
        }
        Ok(self.conjuncts.insert(conjuncts).clone())
    }

    /// Picks the rows of the next batch, which are then the first of `todo`.
    fn start_batch(&mut self, segments: &dyn Segments) -> Result<Poll<PendingBatch>> {
        let mut conjuncts = self.open_conjuncts()?;
        fetched!(self.search_index(segments)?);
        let prunes =
            !conjuncts.is_empty() && self.plan.query.tuning.shortcuts && !self.has_only_candidates;
        let len = match self.todo.0.clone() {
            RowOrder::Ascending(rows) if prunes => {
                fetched!(self.skip_zones(&rows, &mut conjuncts, segments)?)
            }
            _ => self.todo.len().min(self.window),
        };
        let wanted = self.todo.slice(0..len);
        Ok(Poll::Ready(PendingBatch::new(
            self.plan.clone(),
            wanted,
            conjuncts,
        )))
    }

    /// Drops the rows that the index rules out, the first time that it is called.
    fn search_index(&mut self, segments: &dyn Segments) -> Result<Poll<()>> {
        if let Some(probe) = &self.probe
            && self.todo.len() > 0
            && let Some(rows) =
                fetched!(probe.candidates(&self.plan, self.todo.span(), segments)?)
        {
            let metrics = &self.plan.query.metrics;
            count(&metrics.rows_pruned, self.todo.len() - rows.len());
            self.todo = Wanted::ascending(rows);
            self.has_only_candidates = true;
        }
        self.probe = None;
        Ok(Poll::Ready(()))
    }

    /// Drops the zones at the start of `rows` in which no row can pass. Then it counts the rows up to the next such
    /// zone, or until the window is full, and keeps only the conjuncts that may fail for one of those.
    fn skip_zones(
        &mut self,
        rows: &Rows,
        conjuncts: &mut Vec<Arc<Conjunct>>,
        segments: &dyn Segments,
    ) -> Result<Poll<usize>> {
        let plan = &*self.plan;
        let zones = rows
            .selection()
            .groups(|rest| rest.count_below(zone_end(plan, rest.get(0))));
        let cx = &mut Context::default();
        let mut is_open = vec![false; conjuncts.len()];
        let mut verdicts = Vec::with_capacity(conjuncts.len());
        let mut len = 0;
        for (_, zone) in zones {
            verdicts.clear();
            for conjunct in conjuncts.iter() {
                let verdict = conjunct.verdict_on_zone(&plan.table, zone.span(), segments, cx);
                verdicts.push(verdict.map_err(|error| self.in_file(zone.span(), error))?);
            }
            if verdicts.contains(&Poll::Pending) {
                return Ok(Poll::Pending);
            }
            if verdicts.contains(&Poll::Ready(Verdict::NoRows)) {
                if len > 0 {
                    break;
                }
                count(&plan.query.metrics.zones_pruned, 1);
                count(&plan.query.metrics.rows_pruned, zone.len());
                self.todo = self.todo.skip(zone.len());
                continue;
            }
            for (is_open, verdict) in is_open.iter_mut().zip(&verdicts) {
                *is_open |= *verdict == Poll::Ready(Verdict::SomeRows);
            }
            len = self.window.min(len + zone.len());
            if len == self.window {
                break;
            }
        }
        let mut is_open = is_open.into_iter();
        conjuncts.retain(|_| is_open.next() == Some(true));
        Ok(Poll::Ready(len))
    }
}

/// The row of the table at which the zone of `row` ends. Each file's zones start at its own first row.
fn zone_end(plan: &Plan, row: usize) -> usize {
    let file_rows = plan.table.rows_of(plan.table.file_of(row));
    let zone_rows = plan.query.tuning.zone_rows;
    let zone = (row - file_rows.start) / zone_rows;
    file_rows.end.min(file_rows.start + (zone + 1) * zone_rows)
}
