//! Children whose integers point into something else: offsets, sizes, run ends and the positions of patches.

use vortex_buffer::{BufferMut, Result, Rows, Selection, ensure};

use crate::array::Array;
use crate::array::access::out_of_bounds;
use crate::context::Context;

/// A caller's `indices` as integers that are not nullable, since a null points nowhere. Those of a nullable type, as
/// all that come from Arrow are, are decoded to see that they have none.
pub(super) fn checked_indices(indices: Array, what: &str) -> Result<Array> {
    indices
        .integer_type()
        .map_err(|error| error.into_invalid())?;
    if !indices.dtype().is_nullable() {
        return Ok(indices);
    }
    let decoded = indices.execute(&mut Context::default())?;
    ensure!(decoded.null_count() == 0, Invalid, "a null among {what}");
    Ok(decoded
        .with_dtype(indices.dtype().with_nullable(false))?
        .into())
}

/// Where each wanted row starts and ends, from `offsets`, which has an entry more than there are rows. The bounds are
/// checked never to go backwards, nor past `limit`.
pub fn bounds_at(
    offsets: &Array,
    rows: Selection<'_>,
    limit: usize,
    cx: &mut Context,
) -> Result<BufferMut<[usize; 2]>> {
    let len = offsets.len().saturating_sub(1);
    if let Some(last) = rows.last()
        && last >= len
    {
        return Err(out_of_bounds(last, len));
    }
    let mut bounds = cx.allocate::<[usize; 2]>(rows.len())?;
    // Both ends are read in one go, so that a block of offsets is decoded once.
    let found = offsets.integers::<u64>(with_successors(rows).selection(), cx)?;
    let sound = found.is_sorted() && found.last().is_none_or(|&last| last <= limit as u64);
    ensure!(sound, Corrupt, "offsets out of order or out of bounds");

    // A row starts at the offset where the one before it ended, unless there is a gap between them.
    let mut at = 0;
    let mut next_row = rows.span().start;
    for (bounds, row) in bounds.iter_mut().zip(rows.iter()) {
        at += usize::from(row != next_row);
        *bounds = [found[at] as usize, found[at + 1] as usize];
        at += 1;
        next_row = row + 1;
    }
    Ok(bounds)
}

/// The rows, and the row after each.
fn with_successors(rows: Selection<'_>) -> Rows {
    if let Some(range) = rows.as_range() {
        return (range.start..range.end + 1).into();
    }
    let mut list = Vec::with_capacity(2 * rows.len());
    for row in rows.iter() {
        if list.last() != Some(&row) {
            list.push(row);
        }
        list.push(row + 1);
    }
    Rows::from_sorted_unchecked(list)
}
