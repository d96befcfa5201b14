//! Working with the bounds of a stretch of values.

use std::cmp::Ordering;

use vortex_array::{DType, Form, Value};
use vortex_expr::Bounds;

/// Whether values of this type have bounds that are worth keeping.
pub(crate) fn has_bounds(dtype: &DType) -> bool {
    dtype.width().is_some() || dtype.form() == Form::Strings
}

/// Bounds that say nothing of this many rows.
pub(crate) fn unknown(rows: usize) -> Bounds {
    Bounds {
        rows,
        ..Bounds::default()
    }
}

/// Whether any row is neither null nor NaN. Only such rows count for the minimum and the maximum.
pub(crate) fn has_values(bounds: &Bounds) -> bool {
    bounds.nulls.unwrap_or(0) + bounds.nans.unwrap_or(0) < bounds.rows
}

/// Whichever bound lies further to that `side`, if both are known.
fn outer(left: Option<Value>, right: Option<Value>, side: Ordering) -> Option<Value> {
    let left = left?;
    let right = right?;
    if left.compare(&right) == Some(side) {
        Some(left)
    } else {
        Some(right)
    }
}

/// The bounds of the rows of both.
pub(crate) fn merge(left: Bounds, right: Bounds) -> Bounds {
    let (min, max) = match (has_values(&left), has_values(&right)) {
        (true, true) => (
            outer(left.min, right.min, Ordering::Less),
            outer(left.max, right.max, Ordering::Greater),
        ),
        (true, false) => (left.min, left.max),
        (false, _) => (right.min, right.max),
    };
    let add = |left: Option<usize>, right: Option<usize>| Some(left? + right?);
    Bounds {
        rows: left.rows + right.rows,
        min,
        max,
        nulls: add(left.nulls, right.nulls),
        nans: add(left.nans, right.nans),
    }
}
