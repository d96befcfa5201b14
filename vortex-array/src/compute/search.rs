//! Binary search in a sorted array.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_ord::ord::{DynComparator, make_comparator};
use vortex_buffer::{Result, ensure};

use super::common_type::common_type;
use super::compare_arrow::{NULLS_LAST, with_sql_floats};
use super::operand::Operand;
use crate::array::Array;
use crate::array::canonical::{Canonical, Values};
use crate::context::Context;
use crate::dtype::{Kind, PType};

/// A search decodes some twenty single rows, each of which takes as long as a block of a thousand. With fewer rows than
/// this for each value that is sought, the whole array is decoded instead.
const ROWS_PER_SEARCH: usize = 20_000;

/// Where a value goes among those that equal it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Before them.
    Left,
    /// After them.
    Right,
}

impl Array {
    /// The row at which `value` would be inserted to keep the array sorted. Only the rows on the way are decoded.
    ///
    /// The array is assumed to ascend as [`Array::compare`] has it, with any nulls all first or all last. A null goes
    /// among the nulls, and last if there are none.
    ///
    /// ```
    /// use vortex_array::{Array, Context, compute::Side};
    ///
    /// let cx = &mut Context::default();
    /// let days = Array::from_iter([1, 3, 3, 7]);
    /// assert_eq!(days.search_sorted(3, Side::Left, cx)?, 1);
    /// assert_eq!(days.search_sorted(3, Side::Right, cx)?, 3);
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn search_sorted(
        &self,
        value: impl Into<Operand>,
        side: Side,
        cx: &mut Context,
    ) -> Result<usize> {
        let sought = value.into().into_array(self.dtype(), 1, cx)?;
        ensure!(
            sought.len() == 1,
            Invalid,
            "{} values where one is sought",
            sought.len()
        );
        let rows = self.search_sorted_each(&sought, side, cx)?;
        Ok(rows.execute(cx)?.fixed::<u64>()[0] as usize)
    }

    /// [`Array::search_sorted`] for each of `values`, as an array of `u64`.
    pub fn search_sorted_each(&self, values: &Self, side: Side, cx: &mut Context) -> Result<Self> {
        let common = common_type(self.dtype(), values.dtype())?;
        let has_nulls_first = !self.is_empty() && self.slice(0..1)?.null_count(cx)? == 1;
        let search = Search {
            sorted: self,
            sought: comparable(values, common.kind(), cx)?,
            kind: common.kind(),
            has_nulls_first,
            side,
        };
        let mut found = cx.allocate::<u64>(values.len())?;
        if values.len().saturating_mul(ROWS_PER_SEARCH) < self.len() {
            for (index, row) in found.iter_mut().enumerate() {
                *row = search.find(|row| Ok(search.decode(row..row + 1, cx)?(0, index)))?;
            }
        } else {
            let order = search.decode(0..self.len(), cx)?;
            for (index, row) in found.iter_mut().enumerate() {
                *row = search.find(|row| Ok(order(row, index)))?;
            }
        }
        let found = Values::Fixed(found.freeze());
        Ok(Canonical::new(PType::U64.into(), values.len(), None, found)?.into())
    }
}

fn comparable(array: &Array, kind: &Kind, cx: &mut Context) -> Result<ArrayRef> {
    with_sql_floats(&array.cast_to_kind(kind, cx)?.to_arrow(cx)?)
}

struct Search<'a> {
    sorted: &'a Array,
    sought: ArrayRef,
    /// The type in which they are compared.
    kind: &'a Kind,
    has_nulls_first: bool,
    side: Side,
}

impl Search<'_> {
    /// Decodes `rows`, and gives what orders each of them, counted from the first, against each sought value.
    fn decode(&self, rows: Range<usize>, cx: &mut Context) -> Result<DynComparator> {
        let decoded = comparable(&self.sorted.slice(rows)?, self.kind, cx)?;
        let order = make_comparator(&decoded, &self.sought, NULLS_LAST)?;
        if !self.has_nulls_first {
            return Ok(order);
        }
        // Arrow's option would move the nulls inside lists and structs too.
        let our_nulls = decoded.logical_nulls();
        let their_nulls = self.sought.logical_nulls();
        Ok(Box::new(move |row, index| {
            let has_null = our_nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
                || their_nulls
                    .as_ref()
                    .is_some_and(|nulls| nulls.is_null(index));
            if has_null {
                order(row, index).reverse()
            } else {
                order(row, index)
            }
        }))
    }

    /// The first row that belongs after a value, given how each row is ordered against that.
    fn find(&self, mut order_at: impl FnMut(usize) -> Result<Ordering>) -> Result<u64> {
        let mut candidates = 0..self.sorted.len();
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            match (order_at(middle)?, self.side) {
                (Ordering::Less, _) | (Ordering::Equal, Side::Right) => {
                    candidates.start = middle + 1;
                }
                _ => candidates.end = middle,
            }
        }
        Ok(candidates.start as u64)
    }
}
