//! The columns and the memory that one batch is made from.

use std::ops::Range;
use std::sync::Arc;

use vortex_array::compute::Order;
use vortex_array::expr::FieldPath;
use vortex_array::{Array, Context, MAX_DECODED_BYTES, MemoryBudget, MemoryLimit, Result, Rows};

use super::Plan;
use crate::Segments;

/// A batch that would take more than this is halved, down to one row.
const MOST_BATCH_BYTES: usize = 256 << 20;

pub(super) struct Inputs {
    pub plan: Arc<Plan>,
    budget: Arc<dyn MemoryBudget>,
    /// The rows that a filter has decoded of a projected column, where picking them again would take as long.
    decoded: Vec<(FieldPath, Range<usize>, Array, Context)>,
}

/// A limit on one batch, inside the caller's budget.
#[derive(Debug)]
struct BatchBudget(Arc<MemoryLimit>, Option<Arc<dyn MemoryBudget>>);

impl MemoryBudget for BatchBudget {
    fn reserve(&self, bytes: usize) -> Result<()> {
        self.0.reserve(bytes)?;
        self.1
            .iter()
            .try_for_each(|outer| outer.reserve(bytes))
            .inspect_err(|_| self.0.release(bytes))
    }

    fn release(&self, bytes: usize) {
        self.0.release(bytes);
        self.1.iter().for_each(|outer| outer.release(bytes));
    }
}

impl Inputs {
    pub fn new(plan: Arc<Plan>, rows: usize) -> Self {
        let limit = MemoryLimit::new(if rows > 1 {
            MOST_BATCH_BYTES
        } else {
            MAX_DECODED_BYTES
        });
        Self {
            budget: Arc::new(BatchBudget(limit, plan.query.budget.clone())),
            plan,
            decoded: Vec::new(),
        }
    }

    pub fn context(&self) -> Context {
        Context::new(Some(self.budget.clone()), MAX_DECODED_BYTES)
    }

    /// The wanted rows of the field at `path`, or `None` if `segments` lacks some. Each call wants some of the rows
    /// of the one before.
    pub fn read(
        &self,
        path: &[usize],
        rows: &Rows,
        segments: &dyn Segments,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        match self.decoded.iter().find(|(own, ..)| own == path) {
            Some((_, range, array, _)) => array.select(&rows.within(range.clone())).map(Some),
            None => self.plan.table.read(path, rows, segments, cx),
        }
    }

    /// [`Inputs::read`] for the columns that a filter tests, which know their order where the file does.
    pub fn read_tested(
        &mut self,
        columns: &[FieldPath],
        rows: &Rows,
        segments: &dyn Segments,
        cx: &mut Context,
    ) -> Result<Option<Vec<Array>>> {
        let arrays = columns.iter().map(|path| {
            let Some(mut array) = self.read(path, rows, segments, cx)? else {
                return Ok(None);
            };
            let Plan { table, query, .. } = &*self.plan;
            if let Some(range) = rows.selection().as_range()
                && !array.has_random_access()
                && query.columns.iter().any(|column| column.path == *path)
            {
                let mut charge = self.context();
                array = array
                    .execute(&mut charge)
                    .map_err(table.in_column(path))?
                    .into();
                self.decoded
                    .push((path.clone(), range, array.clone(), charge));
            }
            if let &[column] = &path[..]
                && let Some(order @ (Order::Sorted | Order::Strict)) =
                    table.statistics()[column].order
            {
                array.remember_order_unchecked(order);
            }
            Ok(Some(array))
        });
        Ok(arrays.collect::<Result<Vec<_>>>()?.into_iter().collect())
    }
}
