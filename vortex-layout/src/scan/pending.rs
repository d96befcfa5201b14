//! Rows on their way to being one batch: first filtered, then projected. Either step can stop to wait for bytes, and
//! goes on where it was.

use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::Instant;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_buffer::BooleanBuffer;
use vortex_array::{Array, Context, Error, Executed, Result, Rows, Target};
use vortex_expr::{Predicate, is_row_failure};

use super::batch::{Batch, Columns};
use super::conjunct::Conjunct;
use super::inputs::Inputs;
use super::metrics::count;
use super::plan::Plan;
use super::query::{FieldSource, Output, ProjectedField};
use super::wanted::{RowOrder, Wanted};
use crate::parallel::ParallelFor;
use crate::segments::{Segments, fetched, read_all};

/// Whole blocks compare faster than rows can be picked out of them, until only one row in this many is left.
const SPARSE_FOR_NUMBERS: usize = 32;
const SPARSE_FOR_OTHERS: usize = 4;

pub(super) struct PendingBatch {
    /// The rows that it stands for, in the caller's order.
    pub wanted: Wanted,
    /// Those that are still in the running, ascending and without repeats.
    rows: Rows,
    /// For a caller's own order, until a row is dropped: the slot in `rows` of each wanted row.
    slots: Option<Vec<u64>>,
    /// Which of `rows` have passed the conjuncts so far, if the others have not been dropped yet.
    passing: Option<BooleanBuffer>,
    /// The conjuncts still to run, the next one last.
    conjuncts: Vec<Arc<Conjunct>>,
    /// Those that have failed for some row, as by overflow. That is no error if another drops the row.
    postponed: Vec<Predicate>,
    /// In a lookup, the number of the key that each of `rows` has.
    keys: Option<Vec<u32>>,
    /// The projected columns that are done. Several threads may fill them in.
    columns: Vec<OnceLock<Result<FinishedColumn>>>,
    inputs: Inputs,
}

struct FinishedColumn {
    values: ColumnValues,
    charge: Context,
}

enum ColumnValues {
    Arrow(ArrayRef),
    Encoded(Array),
}

impl PendingBatch {
    pub fn new(plan: Arc<Plan>, wanted: Wanted, mut conjuncts: Vec<Arc<Conjunct>>) -> Self {
        let (rows, slots) = match &wanted.0 {
            RowOrder::Ascending(rows) => (rows.clone(), None),
            RowOrder::Any(list, part) => Rows::from_any_order(&list[part.clone()]),
        };
        let failing = conjuncts.extract_if(.., |conjunct| conjunct.has_failed());
        let postponed = failing.map(|conjunct| conjunct.predicate.clone()).collect();
        conjuncts.sort_by_cached_key(|conjunct| conjunct.rank());
        conjuncts.reverse();
        Self {
            inputs: Inputs::new(plan, wanted.len()),
            wanted,
            rows,
            slots,
            passing: None,
            conjuncts,
            postponed,
            keys: None,
            columns: Vec::new(),
        }
    }

    /// Leaves the rows that pass the filter and, in a lookup, have a key.
    pub fn filter(&mut self, plan: &Plan, segments: &dyn Segments) -> Result<Poll<()>> {
        while let Some(conjunct) = self.conjuncts.last().cloned() {
            if self.is_sparse_for(&conjunct) {
                self.drop_failed_rows();
            }
            match self.apply(&conjunct, segments) {
                Ok(progress) => fetched!(progress),
                Err(error) if conjunct.predicate.computes() && is_row_failure(&error) => {
                    conjunct.record_failure();
                    self.postponed.push(conjunct.predicate.clone());
                }
                Err(error) => return Err(error),
            }
            self.conjuncts.pop();
        }
        self.drop_failed_rows();
        fetched!(self.find_keys(plan, segments)?);
        if self.postponed.is_empty() {
            return Ok(Poll::Ready(()));
        }
        // All else has dropped its rows, so a failure now is an error. They run as one, since each may spare another.
        let postponed = Conjunct::new(Predicate::all(self.postponed.clone()), &plan.table)?;
        fetched!(self.apply(&postponed, segments)?);
        self.postponed.clear();
        self.drop_failed_rows();
        self.keys = None;
        self.find_keys(plan, segments)
    }

    fn is_sparse_for(&self, conjunct: &Conjunct) -> bool {
        let Some(passing) = &self.passing else {
            return false;
        };
        let one_in = if conjunct.is_cheap {
            SPARSE_FOR_NUMBERS
        } else {
            SPARSE_FOR_OTHERS
        };
        passing.count_set_bits() <= self.rows.len() / one_in
    }

    fn drop_failed_rows(&mut self) {
        if let Some(passing) = self.passing.take() {
            self.rows = self.rows.filter(&passing);
            self.slots = None;
            let metrics = &self.inputs.plan.query.metrics;
            count(&metrics.rows_filtered, passing.len() - self.rows.len());
        }
    }

    /// Notes which of the rows pass one conjunct.
    fn apply(&mut self, conjunct: &Conjunct, segments: &dyn Segments) -> Result<Poll<()>> {
        if self.rows.is_empty() {
            return Ok(Poll::Ready(()));
        }
        let started = Instant::now();
        let cx = &mut self.inputs.context();
        let arrays =
            fetched!(
                self.inputs
                    .read_for_filter(&conjunct.columns, &self.rows, segments, cx)?
            );
        let plan = &self.inputs.plan;
        let mut column = |path: &[usize]| self.inputs.pick(&conjunct.columns, &arrays, path);
        let passing = conjunct
            .predicate
            .evaluate(self.rows.len(), &mut column, cx);
        let passing = match &conjunct.columns[..] {
            [only] => passing.map_err(plan.table.in_column(only))?,
            _ => passing?,
        };
        conjunct.record(started.elapsed(), passing.len() - passing.count_set_bits());
        self.passing = Some(match &self.passing {
            Some(so_far) => so_far & &passing,
            None => passing,
        });
        Ok(Poll::Ready(()))
    }

    fn find_keys(&mut self, plan: &Plan, segments: &dyn Segments) -> Result<Poll<()>> {
        let lookup = match &plan.query.lookup {
            Some(lookup) if self.keys.is_none() && !self.rows.is_empty() => lookup,
            _ => return Ok(Poll::Ready(())),
        };
        let cx = &mut self.inputs.context();
        let columns =
            fetched!(
                self.inputs
                    .read_for_filter(&lookup.columns, &self.rows, segments, cx)?
            );
        let found = lookup.keys.find(&columns, cx)?;
        self.passing = Some(found.iter().map(Option::is_some).collect());
        let mut keys = cx.vec(found.len())?;
        keys.extend(found.into_iter().flatten());
        self.keys = Some(keys);
        self.drop_failed_rows();
        Ok(Poll::Ready(()))
    }

    /// For a caller's own order: the slot in `rows` of each of the first `limit` wanted rows that has passed.
    fn slots_in_callers_order(&self, limit: usize) -> Option<Vec<u64>> {
        let RowOrder::Any(list, part) = &self.wanted.0 else {
            return None;
        };
        if let Some(slots) = &self.slots {
            return Some(slots[..slots.len().min(limit)].to_vec());
        }
        let passed = self.rows.selection();
        let slot_of = |&row: &usize| {
            let slot = passed.count_below(row);
            (slot < passed.len() && passed.get(slot) == row).then_some(slot as u64)
        };
        let slots = list[part.clone()].iter().filter_map(slot_of);
        Some(slots.take(limit).collect())
    }

    /// The first `limit` rows that have passed, if any have. Work starts at `first_column` of the plan's order.
    pub fn project(
        &mut self,
        segments: &dyn Segments,
        parallel_for: ParallelFor<'_>,
        first_column: usize,
        limit: usize,
    ) -> Result<Poll<Option<Batch>>> {
        let slots = self.slots_in_callers_order(limit);
        let (rows, len) = match &slots {
            Some(slots) => (self.rows.clone(), slots.len()),
            None => {
                let len = self.rows.len().min(limit);
                (self.rows.slice(0..len), len)
            }
        };
        if len == 0 {
            return Ok(Poll::Ready(None));
        }
        let order = slots.clone().map(Array::from_values);
        let projection = &self.inputs.plan.query.projection;
        let column_order = &self.inputs.plan.column_order;
        self.columns.resize_with(projection.len(), OnceLock::new);
        parallel_for(projection.len(), &|turn| {
            let index = column_order[(first_column + turn) % projection.len()];
            if self.columns[index].get().is_some() {
                return;
            }
            let finished = match self.read_column(&projection[index], &rows, &order, segments) {
                Ok(Poll::Pending) => return,
                Ok(Poll::Ready(column)) => Ok(column),
                Err(error) => Err(error),
            };
            self.columns[index].get_or_init(|| finished);
        });

        let has_failed = |column: &OnceLock<Result<_>>| matches!(column.get(), Some(Err(_)));
        let is_waiting = self.columns.iter().any(|column| column.get().is_none());
        if is_waiting && !self.columns.iter().any(has_failed) {
            return Ok(Poll::Pending);
        }
        Ok(Poll::Ready(Some(self.assemble(len, slots)?)))
    }

    fn read_column(
        &self,
        field: &ProjectedField,
        rows: &Rows,
        order: &Option<Array>,
        segments: &dyn Segments,
    ) -> Result<Poll<FinishedColumn>> {
        let plan = &self.inputs.plan;
        let mut cx = self.inputs.context();
        let mut array = match &field.source {
            FieldSource::Stored(path) => fetched!(self.inputs.read(path, rows, segments, &mut cx)?),
            FieldSource::Computed(expr, columns) => {
                let reads = columns
                    .iter()
                    .map(|path| self.inputs.read(path, rows, segments, &mut cx));
                let arrays = fetched!(read_all(reads)?);
                let mut column = |path: &[usize]| self.inputs.pick(columns, &arrays, path);
                expr.evaluate(rows.len(), &mut column, &mut cx)?
            }
        };
        let in_column =
            |error: Error| error.context(format_args!("column {:?}", field.shape.field().name()));
        // Each row is decoded once, and then put in all the places where the caller wants it.
        if let Some(order) = order {
            // The elements of lists would else be decoded list by list, each with the blocks that it lies in.
            if plan.query.output == Output::Arrow
                && array.dtype().is_nested()
                && let Executed::Canonical(flat) = array
                    .execute_until(Target::Flat, &mut cx)
                    .map_err(in_column)?
            {
                array = flat.into();
            }
            array = Array::dict(order.clone(), array)?;
        }
        // Up to here a stored array only describes the rows. Exporting it is what decodes them.
        let values = match plan.query.output {
            Output::Encoded => ColumnValues::Encoded(array),
            Output::Arrow => {
                let exported = field.shape.export(&array, &mut cx);
                ColumnValues::Arrow(exported.map_err(in_column)?)
            }
        };
        Ok(Poll::Ready(FinishedColumn { values, charge: cx }))
    }

    /// Makes the finished columns a batch of `len` rows, or gives the first column's error.
    fn assemble(&mut self, len: usize, slots: Option<Vec<u64>>) -> Result<Batch> {
        let query = &self.inputs.plan.query;
        let mut decoded = Vec::new();
        let mut encoded = Vec::new();
        let mut charges = Vec::with_capacity(self.columns.len());
        for column in self.columns.drain(..).filter_map(OnceLock::into_inner) {
            let column = column?;
            charges.push(column.charge);
            match column.values {
                ColumnValues::Arrow(array) => decoded.push(array),
                ColumnValues::Encoded(array) => encoded.push(array),
            }
        }
        let columns = match query.output {
            Output::Encoded => Columns::Encoded(encoded),
            Output::Arrow => {
                let options = RecordBatchOptions::new().with_row_count(Some(len));
                let schema = query.schema.clone();
                Columns::Arrow(RecordBatch::try_new_with_options(
                    schema, decoded, &options,
                )?)
            }
        };
        count(&query.metrics.values_scanned, len * charges.len());

        let keys = match (self.keys.take(), slots) {
            (None, _) => Vec::new(),
            (Some(keys), Some(slots)) => slots.iter().map(|&slot| keys[slot as usize]).collect(),
            (Some(mut keys), None) => {
                keys.truncate(len);
                keys
            }
        };
        Ok(Batch {
            rows: len,
            columns,
            positions: self.rows.slice(0..len.min(self.rows.len())),
            keys,
            _charges: charges,
        })
    }
}
