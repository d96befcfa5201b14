use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use arrow_buffer::BooleanBuffer;
use vortex_array::expr::{Bounds, FieldPath, Predicate, Verdict};
use vortex_array::{Context, Result, Rows, error};

use super::inputs::Inputs;
use crate::{Segments, Table};

/// One term of a filter's AND, with what it has cost and saved so far.
#[derive(Debug)]
pub(super) struct Conjunct {
    predicate: Predicate,
    pub columns: Vec<FieldPath>,
    /// Whether it reads only numbers, for which a row too many costs next to nothing.
    pub is_light: bool,
    nanoseconds: AtomicU64,
    rows_dropped: AtomicU64,
}

impl Conjunct {
    /// The conjuncts of `predicate` that the file's statistics leave open, or `None` if no row can pass.
    pub(super) fn all(predicate: &Predicate, table: &Table) -> Result<Option<Vec<Arc<Self>>>> {
        let mut open = Vec::new();
        for predicate in predicate.conjuncts() {
            let columns = predicate.columns();
            let dtypes = columns
                .iter()
                .map(|path| table.dtype_at(path))
                .collect::<Result<Vec<_>>>()?;
            let mut bounds = |path: &[usize]| match path {
                &[column] => table.statistics()[column].bounds.clone(),
                _ => Bounds {
                    rows: table.rows(),
                    ..Bounds::default()
                },
            };
            match predicate.verdict(&mut bounds) {
                Verdict::NoRows => return Ok(None),
                Verdict::AllRows => continue,
                Verdict::SomeRows => {}
            }
            let is_light = dtypes.iter().all(|dtype| dtype.width().is_some());
            open.push(Arc::new(Self {
                predicate,
                columns,
                is_light,
                nanoseconds: 0.into(),
                rows_dropped: 0.into(),
            }));
        }
        Ok(Some(open))
    }

    /// The time that it takes to drop a row. The lowest goes first, and one that has not run yet gets its turn.
    pub(super) fn rank(&self) -> u64 {
        self.nanoseconds.load(Relaxed).saturating_mul(1024) / (self.rows_dropped.load(Relaxed) + 1)
            + u64::from(!self.is_light)
    }

    fn position(&self, path: &[usize]) -> Option<usize> {
        self.columns.iter().position(|column| column == path)
    }

    /// What the zone maps say of `rows`, or `None` if `segments` lacks some.
    pub(super) fn verdict(
        &self,
        table: &Table,
        rows: &Rows,
        segments: &dyn Segments,
        cx: &mut Context,
    ) -> Result<Option<Verdict>> {
        let bounds = self
            .columns
            .iter()
            .map(|path| table.bounds(path, rows.selection().span(), segments, cx));
        let bounds = bounds
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .collect::<Option<Vec<_>>>();
        Ok(bounds.map(|bounds| {
            self.predicate.verdict(&mut |path| {
                self.position(path)
                    .map(|at| bounds[at].clone())
                    .unwrap_or_default()
            })
        }))
    }

    /// Which of `rows` pass, or `None` if the segments lack some.
    pub(super) fn evaluate(
        &self,
        inputs: &mut Inputs,
        rows: &Rows,
        segments: &dyn Segments,
    ) -> Result<Option<BooleanBuffer>> {
        let (started, cx) = (Instant::now(), &mut inputs.context());
        let Some(arrays) = inputs.read_tested(&self.columns, rows, segments, cx)? else {
            return Ok(None);
        };
        let mut column = |path: &[usize]| {
            self.position(path)
                .map(|at| arrays[at].clone())
                .ok_or_else(|| error!(Invalid, "an unlisted column"))
        };
        let passing = self.predicate.evaluate(rows.len(), &mut column, cx);
        let passing = match &self.columns[..] {
            [only] => passing.map_err(inputs.plan.table.in_column(only))?,
            _ => passing?,
        };
        self.nanoseconds
            .fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        self.rows_dropped
            .fetch_add((rows.len() - passing.count_set_bits()) as u64, Relaxed);
        Ok(Some(passing))
    }
}
