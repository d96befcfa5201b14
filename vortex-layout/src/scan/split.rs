use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_buffer::BooleanBuffer;
use vortex_array::expr::Verdict;
use vortex_array::{Array, Context, ErrorKind, Result, Rows};

use super::conjunct::Conjunct;
use super::inputs::Inputs;
use super::{Plan, Wanted};
use crate::{Segments, ZONE_ROWS};

/// Calls a function once with each number below a count, perhaps on several threads.
pub type Spread<'a> = &'a dyn Fn(usize, &(dyn Fn(usize) + Sync));

/// The projected columns of a [`Batch`].
#[derive(Debug)]
pub enum Columns {
    /// Decoded.
    Arrow(RecordBatch),
    /// Still encoded.
    Encoded(Vec<Array>),
}

/// Some rows of a scan's result. Their memory stays charged until this is dropped.
#[derive(Debug)]
pub struct Batch {
    /// The number of rows, which is not zero.
    pub rows: usize,
    /// Their values.
    pub columns: Columns,
    /// In a lookup, the number of each row's key.
    pub keys: Vec<u32>,
    _charges: Vec<Context>,
}

impl Batch {
    /// At most the first `rows` rows.
    pub fn truncated(mut self, rows: usize) -> Result<Self> {
        if rows < self.rows {
            self.rows = rows;
            self.keys.truncate(rows);
            self.columns = match self.columns {
                Columns::Arrow(batch) => Columns::Arrow(batch.slice(0, rows)),
                Columns::Encoded(arrays) => Columns::Encoded(
                    arrays
                        .iter()
                        .map(|it| it.slice(0..rows))
                        .collect::<Result<_>>()?,
                ),
            };
        }
        Ok(self)
    }
}

/// What came of a step.
pub enum Stepped {
    /// More rows.
    Batch(Batch),
    /// Nothing, until the segments that were asked for are there.
    Lacking,
    /// The split has no more rows.
    Done,
}

/// A part of a scan that can run on its own.
pub struct Split {
    plan: Arc<Plan>,
    todo: Wanted,
    number: usize,
    is_last: bool,
    window: usize,
    /// The plan's conjuncts and the dynamic ones, once they have been asked for.
    conjuncts: Option<Vec<Arc<Conjunct>>>,
    piece: Option<Piece>,
}

/// The rows that are on their way to being one batch.
struct Piece {
    /// How many of the split's rows it stands for.
    taken: usize,
    /// The rows that are left, apart from `keep`.
    rows: Rows,
    keep: Option<BooleanBuffer>,
    /// The conjuncts still to run, the next one last.
    conjuncts: Vec<Arc<Conjunct>>,
    keys: Option<Vec<u32>>,
    columns: Vec<OnceLock<Result<(Output, Context)>>>,
    inputs: Inputs,
}

enum Output {
    Arrow(ArrayRef),
    Encoded(Array),
}

impl Split {
    pub(super) fn new(plan: Arc<Plan>, todo: Wanted, number: usize, is_last: bool) -> Self {
        Self {
            window: plan.window,
            plan,
            todo,
            number,
            is_last,
            conjuncts: None,
            piece: None,
        }
    }

    /// The smallest range that holds the rows that it has yet to look at.
    pub fn span(&self) -> Range<usize> {
        match &self.todo {
            Wanted::Ordered(rows) => rows.selection().span(),
            Wanted::Unordered(..) => 0..self.plan.table.rows(),
        }
    }

    /// The number of rows that it has yet to look at.
    pub fn rows_left(&self) -> usize {
        self.todo.len()
    }

    /// Whether no split follows it.
    pub fn is_last(&self) -> bool {
        self.is_last
    }

    /// Works until it has a batch of at most `limit` rows, needs bytes, or is done. Rows past the limit are lost.
    pub fn step(
        &mut self,
        segments: &dyn Segments,
        spread: Spread<'_>,
        limit: usize,
    ) -> Result<Stepped> {
        while self.todo.len() > 0 {
            let Some(mut piece) = self
                .piece
                .take()
                .map_or_else(|| self.next_piece(segments), |piece| Ok(Some(piece)))?
            else {
                return Ok(Stepped::Lacking);
            };
            match self.advance(&mut piece, segments, spread, limit) {
                Err(error) if error.kind() == ErrorKind::Limit && piece.taken > 1 => {
                    self.window = piece.taken / 2
                }
                Err(error) => return Err(error),
                Ok(Stepped::Lacking) => {
                    self.piece = Some(piece);
                    return Ok(Stepped::Lacking);
                }
                Ok(stepped) => {
                    self.todo = self.todo.slice(piece.taken..self.todo.len());
                    if matches!(stepped, Stepped::Batch(_)) {
                        return Ok(stepped);
                    }
                }
            }
        }
        Ok(Stepped::Done)
    }

    fn conjuncts(&mut self) -> Result<Vec<Arc<Conjunct>>> {
        if self.conjuncts.is_none() {
            let Plan {
                table,
                query,
                conjuncts,
                ..
            } = &*self.plan;
            let dynamic = query.dynamic.as_ref().and_then(|dynamic| dynamic());
            let dynamic = dynamic.map_or(Ok(Some(Vec::new())), |predicate| {
                Conjunct::all(&predicate, table)
            })?;
            if dynamic.is_none() {
                query
                    .metrics
                    .rows_pruned
                    .fetch_add(self.todo.len() as u64, Relaxed);
                self.todo = self.todo.slice(0..0);
            }
            self.conjuncts = Some([conjuncts.clone(), dynamic.unwrap_or_default()].concat());
        }
        Ok(self.conjuncts.clone().unwrap_or_default())
    }

    /// Skips the zones that cannot match, and takes those that follow up to the next such one.
    fn next_piece(&mut self, segments: &dyn Segments) -> Result<Option<Piece>> {
        let (mut conjuncts, plan) = (self.conjuncts()?, &*self.plan);
        let (mut taken, metrics) = (self.todo.len().min(self.window), &plan.query.metrics);
        let rows = match &self.todo.clone() {
            Wanted::Unordered(all, part) => Rows::from_any_order(&all[part.start..][..taken]).0,
            Wanted::Ordered(rows) if conjuncts.is_empty() => rows.slice(0..taken),
            Wanted::Ordered(rows) => {
                let (mut run, mut needed, cx) =
                    (0..0, vec![false; conjuncts.len()], &mut Context::default());
                for (slots, _) in rows
                    .selection()
                    .groups(|rest| rest.count_below((rest.get(0) / ZONE_ROWS + 1) * ZONE_ROWS))
                {
                    let zone = rows.slice(slots.clone());
                    let verdicts = conjuncts
                        .iter()
                        .map(|conjunct| conjunct.verdict(&plan.table, &zone, segments, cx));
                    let verdicts = verdicts
                        .collect::<Result<Vec<_>>>()?
                        .into_iter()
                        .collect::<Option<Vec<_>>>();
                    let Some(verdicts) = verdicts else {
                        return Ok(None);
                    };
                    if !verdicts.contains(&Verdict::NoRows) {
                        run.end = slots.end.min(run.start + self.window);
                        needed
                            .iter_mut()
                            .zip(verdicts)
                            .for_each(|(needed, it)| *needed |= it == Verdict::SomeRows);
                    } else if run.is_empty() {
                        metrics.zones_pruned.fetch_add(1, Relaxed);
                        metrics.rows_pruned.fetch_add(slots.len() as u64, Relaxed);
                        run = slots.end..slots.end;
                        self.todo = Wanted::Ordered(rows.slice(run.start..rows.len()));
                    }
                    if run.end < slots.end || run.len() == self.window {
                        break;
                    }
                }
                let mut needed = needed.into_iter();
                conjuncts.retain(|_| needed.next() == Some(true));
                taken = run.len();
                rows.slice(run)
            }
        };
        conjuncts.sort_by_cached_key(|conjunct| conjunct.rank());
        conjuncts.reverse();
        let inputs = Inputs::new(self.plan.clone(), taken);
        Ok(Some(Piece {
            taken,
            rows,
            keep: None,
            conjuncts,
            keys: None,
            columns: Vec::new(),
            inputs,
        }))
    }

    fn advance(
        &self,
        piece: &mut Piece,
        segments: &dyn Segments,
        spread: Spread<'_>,
        limit: usize,
    ) -> Result<Stepped> {
        let Plan { table, query, .. } = &*self.plan;
        if !piece.filter(&self.plan, segments)? {
            return Ok(Stepped::Lacking);
        }
        // The slots, among the rows that are left, in the order that the caller asked for.
        let order: Option<Vec<u64>> = match &self.todo {
            Wanted::Ordered(_) => None,
            Wanted::Unordered(all, part) => {
                let rows = piece.rows.selection();
                let slot = |&row: &usize| {
                    Some(rows.count_below(row)).filter(|&at| at < rows.len() && rows.get(at) == row)
                };
                Some(
                    all[part.start..][..piece.taken]
                        .iter()
                        .filter_map(slot)
                        .map(|slot| slot as u64)
                        .take(limit)
                        .collect(),
                )
            }
        };
        let len = order.as_ref().map_or(piece.rows.len().min(limit), Vec::len);
        if len == 0 {
            return Ok(Stepped::Done);
        }
        let rows = if order.is_some() {
            piece.rows.clone()
        } else {
            piece.rows.slice(0..len)
        };
        let codes = order.clone().map(Array::from_values);

        let count = query.columns.len();
        piece.columns.resize_with(count, OnceLock::new);
        // Splits that share segments start at different columns, so that none waits while another reads.
        let first = self.number % 2 * count / 2;
        spread(count, &|turn| {
            let index = (first + turn) % count;
            let (column, mut cx) = (&query.columns[index], piece.inputs.context());
            let mut produce = || {
                let Some(array) = piece.inputs.read(&column.path, &rows, segments, &mut cx)? else {
                    return Ok(None);
                };
                let array = if let Some(codes) = &codes {
                    Array::dict(codes.clone(), array)?
                } else {
                    array
                };
                if query.encoded {
                    return Ok(Some(Output::Encoded(array)));
                }
                column
                    .shape
                    .export(&array, &mut cx)
                    .map(|it| Some(Output::Arrow(it)))
                    .map_err(table.in_column(&column.path))
            };
            if piece.columns[index].get().is_none()
                && let Some(output) = produce().transpose()
            {
                piece.columns[index].get_or_init(|| output.map(|output| (output, cx)));
            }
        });
        let failed = piece
            .columns
            .iter()
            .any(|column| matches!(column.get(), Some(Err(_))));
        if !failed && piece.columns.iter().any(|column| column.get().is_none()) {
            return Ok(Stepped::Lacking);
        }

        let (mut arrow, mut encoded, mut charges) =
            (Vec::new(), Vec::new(), Vec::with_capacity(count));
        for column in piece.columns.drain(..).filter_map(OnceLock::into_inner) {
            let (output, cx) = column?;
            charges.push(cx);
            match output {
                Output::Arrow(array) => arrow.push(array),
                Output::Encoded(array) => encoded.push(array),
            }
        }
        let columns = if query.encoded {
            Columns::Encoded(encoded)
        } else {
            let options = RecordBatchOptions::new().with_row_count(Some(len));
            Columns::Arrow(RecordBatch::try_new_with_options(
                query.schema.clone(),
                arrow,
                &options,
            )?)
        };
        query
            .metrics
            .values_scanned
            .fetch_add((len * count) as u64, Relaxed);
        let mut keys = piece.keys.take().unwrap_or_default();
        match order {
            Some(order) if !keys.is_empty() => {
                keys = order.iter().map(|&slot| keys[slot as usize]).collect()
            }
            _ => keys.truncate(len),
        }
        Ok(Stepped::Batch(Batch {
            rows: len,
            columns,
            keys,
            _charges: charges,
        }))
    }
}

impl Piece {
    fn drop_unkept(&mut self, plan: &Plan) {
        if let Some(keep) = self.keep.take() {
            self.rows = self.rows.filter(&keep);
            plan.query
                .metrics
                .rows_filtered
                .fetch_add((keep.len() - self.rows.len()) as u64, Relaxed);
        }
    }

    /// Leaves the rows that pass. Returns false if `segments` lacks something first.
    fn filter(&mut self, plan: &Plan, segments: &dyn Segments) -> Result<bool> {
        while let Some(conjunct) = self.conjuncts.last().cloned() {
            // Until few rows are left, whole blocks compare faster than the rows that matter can be picked out.
            let few = self.rows.len() / if conjunct.is_light { 32 } else { 4 };
            if self
                .keep
                .as_ref()
                .is_some_and(|keep| keep.count_set_bits() <= few)
            {
                self.drop_unkept(plan);
            }
            if !self.rows.is_empty() {
                let Some(passing) = conjunct.evaluate(&mut self.inputs, &self.rows, segments)?
                else {
                    return Ok(false);
                };
                self.keep = Some(
                    self.keep
                        .take()
                        .map_or(passing.clone(), |keep| &keep & &passing),
                );
            }
            self.conjuncts.pop();
        }
        self.drop_unkept(plan);
        if let Some(lookup) = plan
            .query
            .lookup
            .as_ref()
            .filter(|_| self.keys.is_none() && !self.rows.is_empty())
        {
            let cx = &mut self.inputs.context();
            let Some(columns) =
                self.inputs
                    .read_tested(&lookup.columns, &self.rows, segments, cx)?
            else {
                return Ok(false);
            };
            let found = lookup.keys.find(&columns, cx)?;
            self.keep = Some(found.iter().map(Option::is_some).collect());
            let mut keys = cx.vec(found.len())?;
            keys.extend(found.into_iter().flatten());
            self.keys = Some(keys);
            self.drop_unkept(plan);
        }
        Ok(true)
    }
}
