//! The rows that a scan looks at.

use std::ops::Range;
use std::sync::Arc;

use vortex_array::{Result, Rows, ensure};

/// Some rows of a table, in the order in which they are to come.
#[derive(Clone, Debug)]
pub struct Wanted(pub(super) RowOrder);

#[derive(Clone, Debug)]
pub(super) enum RowOrder {
    /// Without repeats, in the order of the table.
    Ascending(Rows),
    /// This part of a list in any order, with repeats.
    Any(Arc<[usize]>, Range<usize>),
}

fn check_row(row: usize, table_rows: usize) -> Result<()> {
    ensure!(
        row < table_rows,
        OutOfBounds,
        "row {row} is out of bounds for {table_rows} rows"
    );
    Ok(())
}

impl Wanted {
    /// The rows in `range`, of a table of `table_rows` rows. A range that runs backwards is empty.
    pub fn range(range: Range<usize>, table_rows: usize) -> Result<Self> {
        if range.is_empty() {
            return Ok(Self::ascending(0..0));
        }
        check_row(range.end - 1, table_rows)?;
        Ok(Self::ascending(range))
    }

    /// The rows at `indices`, of a table of `table_rows` rows.
    pub fn at(indices: &Arc<[usize]>, table_rows: usize) -> Result<Self> {
        if let Some(&last) = indices.iter().max() {
            check_row(last, table_rows)?;
        }
        Ok(if indices.is_sorted_by(|a, b| a < b) {
            Self::ascending(Rows::from_any_order(indices).0)
        } else {
            Self(RowOrder::Any(indices.clone(), 0..indices.len()))
        })
    }

    pub(super) fn ascending(rows: impl Into<Rows>) -> Self {
        Self(RowOrder::Ascending(rows.into()))
    }

    pub(super) fn len(&self) -> usize {
        match &self.0 {
            RowOrder::Ascending(rows) => rows.len(),
            RowOrder::Any(_, part) => part.len(),
        }
    }

    /// The rows that take these places in the order.
    pub(super) fn slice(&self, slots: Range<usize>) -> Self {
        Self(match &self.0 {
            RowOrder::Ascending(rows) => RowOrder::Ascending(rows.slice(slots)),
            RowOrder::Any(list, part) => RowOrder::Any(
                list.clone(),
                part.start + slots.start..part.start + slots.end,
            ),
        })
    }

    /// All but the first `count` rows.
    pub(super) fn skip(&self, count: usize) -> Self {
        self.slice(count..self.len())
    }

    /// The rows as a range, if they ascend without gaps.
    pub(super) fn as_range(&self) -> Option<Range<usize>> {
        match &self.0 {
            RowOrder::Ascending(rows) => rows.selection().as_range(),
            RowOrder::Any(..) => None,
        }
    }

    /// The smallest range that holds the rows.
    pub(super) fn span(&self) -> Range<usize> {
        match &self.0 {
            RowOrder::Ascending(rows) => rows.selection().span(),
            RowOrder::Any(list, part) => {
                let rows = &list[part.clone()];
                match (rows.iter().min(), rows.iter().max()) {
                    (Some(&first), Some(&last)) => first..last + 1,
                    _ => 0..0,
                }
            }
        }
    }
}
