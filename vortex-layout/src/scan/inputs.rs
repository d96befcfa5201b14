//! The columns and the memory that one batch is made from.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use vortex_array::{
    Array, Canonical, Context, Form, MAX_DECODED_BYTES, MemoryBudget, MemoryLimit, Result, Rows,
    Values, error,
};
use vortex_expr::FieldPath;

use super::plan::Plan;
use crate::segments::{Segments, fetched, read_all};

/// A batch that would take more than this is halved, down to one row.
const MOST_BATCH_BYTES: usize = 256 << 20;

pub(super) struct Inputs {
    pub plan: Arc<Plan>,
    budget: Arc<dyn MemoryBudget>,
    decoded: Vec<DecodedField>,
}

/// Rows that a filter has decoded of a projected field, where picking them again would take as long.
struct DecodedField {
    path: FieldPath,
    rows: Range<usize>,
    array: Array,
    _charge: Context,
}

/// A limit on one batch, inside the caller's budget.
#[derive(Debug)]
struct BatchBudget {
    own: Arc<MemoryLimit>,
    outer: Option<Arc<dyn MemoryBudget>>,
}

impl MemoryBudget for BatchBudget {
    fn reserve(&self, bytes: usize) -> Result<()> {
        self.own.reserve(bytes)?;
        if let Some(outer) = &self.outer
            && let Err(refusal) = outer.reserve(bytes)
        {
            self.own.release(bytes);
            return Err(refusal);
        }
        Ok(())
    }

    fn release(&self, bytes: usize) {
        self.own.release(bytes);
        if let Some(outer) = &self.outer {
            outer.release(bytes);
        }
    }
}

/// [`Strings::copied_if_few_of`](vortex_array::Strings::copied_if_few_of) for an array of strings.
fn copied_if_few_of(all_rows: usize, array: &Array, cx: &mut Context) -> Result<Array> {
    let (nulls, mut values) = array.execute(cx)?.into_parts();
    if let Values::Strings(strings) = &mut values {
        *strings = strings.copied_if_few_of(all_rows, cx)?;
    }
    Ok(Canonical::new(array.dtype().clone(), array.len(), nulls, values)?.into())
}

impl Inputs {
    /// For a batch of at most this many rows.
    pub fn new(plan: Arc<Plan>, rows: usize) -> Self {
        let most_bytes = if rows > 1 {
            MOST_BATCH_BYTES
        } else {
            MAX_DECODED_BYTES
        };
        let budget = BatchBudget {
            own: MemoryLimit::new(most_bytes),
            outer: plan.query.budget.clone(),
        };
        Self {
            plan,
            budget: Arc::new(budget),
            decoded: Vec::new(),
        }
    }

    pub fn context(&self) -> Context {
        Context::new(Some(self.budget.clone()), MAX_DECODED_BYTES)
    }

    /// The wanted rows of the field at `path`. Each call wants some of the rows of the one before.
    pub fn read(
        &self,
        path: &[usize],
        rows: &Rows,
        segments: &dyn Segments,
        cx: &mut Context,
    ) -> Result<Poll<Array>> {
        match self.decoded.iter().find(|field| field.path == path) {
            Some(field) => {
                let inside = rows.within(field.rows.clone());
                let picked = field.array.select(&inside)?;
                if picked.dtype().form() == Form::Strings {
                    return Ok(Poll::Ready(copied_if_few_of(
                        field.rows.len(),
                        &picked,
                        cx,
                    )?));
                }
                Ok(Poll::Ready(picked))
            }
            None => self.plan.table.read(path, rows, segments, cx),
        }
    }

    /// [`Inputs::read`] for the fields that a filter tests.
    pub fn read_for_filter(
        &mut self,
        paths: &[FieldPath],
        rows: &Rows,
        segments: &dyn Segments,
        cx: &mut Context,
    ) -> Result<Poll<Vec<Array>>> {
        read_all(paths.iter().map(|path| {
            let array = fetched!(self.read(path, rows, segments, cx)?);
            let prepared = self.prepare_for_filter(path, rows, array, cx);
            Ok(Poll::Ready(
                prepared.map_err(self.plan.table.in_column(path))?,
            ))
        }))
    }

    /// For an expression that asks for its columns: the one of `arrays` whose place `path` has among `paths`.
    pub fn pick(&self, paths: &[FieldPath], arrays: &[Array], path: &[usize]) -> Result<Array> {
        // Each term asks for its column, so even an OR of very many is interrupted soon.
        self.plan.check_interrupt()?;
        match paths.iter().position(|listed| listed == path) {
            Some(position) => Ok(arrays[position].clone()),
            None => Err(error!(Invalid, "an unlisted column")),
        }
    }

    fn prepare_for_filter(
        &mut self,
        path: &FieldPath,
        rows: &Rows,
        mut array: Array,
        cx: &mut Context,
    ) -> Result<Array> {
        let Plan { table, query, .. } = &*self.plan;
        if !query.tuning.shortcuts {
            return Ok(array.execute(cx)?.into());
        }
        // Without random access, the projection would decode all these rows again for the few that pass.
        if let Some(range) = rows.selection().as_range()
            && !array.has_random_access()
            && query.projected_columns().any(|column| column == path)
        {
            let mut charge = self.context();
            array = array.execute(&mut charge)?.into();
            self.decoded.push(DecodedField {
                path: path.clone(),
                rows: range,
                array: array.clone(),
                _charge: charge,
            });
        }
        // A sorted column is searched, and not compared row by row.
        if let Some(file) = table.only_file_in(rows.selection().span())
            && let Some(order) = table.file(file).order(path)
        {
            array.remember_order_unchecked(order);
        }
        Ok(array)
    }
}
