//! The statistics of a chunk that is copied, from those of the file that it comes from.
//!
//! Zones have one length and count from a file's first row. So where a chunk moves, a new zone starts inside each of its
//! old ones. Only the shorter side of that seam is decoded: the longer side has the old zone's extremes, unless the
//! shorter has them too. The result is exact, so zones get no wider however often a file is copied.

use std::cmp::Ordering;
use std::ops::Range;
use std::task::Poll;

use vortex_array::{Array, Context, Result, Value};
use vortex_expr::Bounds;

use super::zone_table::{BOUND_BYTES, bounds_of};
use crate::bounds::{has_bounds, has_values};
use crate::segments::Segments;
use crate::stored_table::StoredTable;

/// One of our own files, from which chunks are copied.
#[derive(Clone, Copy)]
pub struct CopiedFile<'a> {
    /// Its footer.
    pub table: &'a StoredTable,
    /// Gives its zone tables at once.
    pub segments: &'a dyn Segments,
}

/// What a file says of one of its chunks.
pub(super) struct KnownStatistics {
    /// They cover the chunk.
    zones: Vec<OldZone>,
    /// That of the whole column.
    pub longest_string: Option<usize>,
}

struct OldZone {
    /// Counted from the start of the chunk.
    rows: Range<usize>,
    /// They are unknown where the zone reaches into another chunk.
    bounds: Option<Bounds>,
}

impl CopiedFile<'_> {
    /// The share of `rows` in the size of a column's values.
    pub(super) fn plain_bytes(self, column: usize, rows: &Range<usize>) -> Option<usize> {
        let all = u128::from(self.table.statistics()[column].plain_bytes?);
        let before = |row: usize| all * row as u128 / self.table.rows() as u128;
        Some((before(rows.end) - before(rows.start)) as usize)
    }

    /// What is known of `rows` of a column, if its zones have exact bounds.
    pub(super) fn statistics(
        self,
        column: usize,
        rows: &Range<usize>,
        zone_rows: usize,
        cx: &mut Context,
    ) -> Result<Option<KnownStatistics>> {
        let dtype = &self.table.fields()[column].dtype;
        let longest_string = self.table.statistics()[column].longest;
        let are_exact =
            dtype.width().is_some() || longest_string.is_some_and(|len| len <= BOUND_BYTES);
        if !has_bounds(dtype) || !are_exact {
            return Ok(None);
        }
        let mut zones = Vec::new();
        for zone in zones_of(rows.clone(), zone_rows) {
            let found = self
                .table
                .zone_bounds(0, &[column], zone.clone(), self.segments, cx)?;
            let Poll::Ready(Some(bounds)) = found else {
                return Ok(None);
            };
            zones.push(OldZone {
                rows: zone.start - rows.start..zone.end - rows.start,
                bounds: whole_bounds(bounds, zone.len()),
            });
        }
        Ok(Some(KnownStatistics {
            zones,
            longest_string,
        }))
    }
}

/// `rows` of a file, cut where zones end.
pub(super) fn zones_of(rows: Range<usize>, zone_rows: usize) -> impl Iterator<Item = Range<usize>> {
    let zones = rows.start / zone_rows..rows.end.div_ceil(zone_rows);
    zones.map(move |zone| rows.start.max(zone * zone_rows)..rows.end.min((zone + 1) * zone_rows))
}

/// `bounds`, if they are of just `rows` rows and say all that decoding those would.
fn whole_bounds(mut bounds: Bounds, rows: usize) -> Option<Bounds> {
    // Only floats have a count of NaNs.
    let not_values = bounds.nulls?.checked_add(*bounds.nans.get_or_insert(0))?;
    let has_extremes = bounds.min.is_some() && bounds.max.is_some();
    let is_whole = not_values == rows || not_values < rows && has_extremes;
    (bounds.rows == rows && is_whole).then_some(bounds)
}

/// The bounds of the rows that are in `whole` and not in `part`, if they follow from those two.
fn bounds_of_rest(whole: &Bounds, part: &Bounds) -> Option<Bounds> {
    let mut rest = Bounds {
        rows: whole.rows - part.rows,
        min: None,
        max: None,
        nulls: Some(whole.nulls?.checked_sub(part.nulls?)?),
        nans: Some(whole.nans?.checked_sub(part.nans?)?),
    };
    if !has_values(&rest) {
        return Some(rest);
    }
    let is_below = |low: &Option<Value>, high: &Option<Value>| match (low, high) {
        (Some(low), Some(high)) => low.compare(high) == Some(Ordering::Less),
        _ => false,
    };
    if has_values(part) && !(is_below(&whole.min, &part.min) && is_below(&part.max, &whole.max)) {
        return None;
    }
    rest.min = whole.min.clone();
    rest.max = whole.max.clone();
    Some(rest)
}

impl KnownStatistics {
    /// The bounds of `chunk`, which now starts at `first_row`, in parts that each lie inside one new zone.
    pub fn zone_bounds(
        &self,
        chunk: &Array,
        first_row: usize,
        zone_rows: usize,
        cx: &mut Context,
    ) -> Result<Vec<Bounds>> {
        let mut chunk = chunk.clone();
        let mut decode = |rows: Range<usize>| {
            if !chunk.has_random_access() {
                chunk = chunk.execute(cx)?.into();
            }
            bounds_of(chunk.slice(rows)?, cx)
        };
        let mut parts = Vec::with_capacity(2 * self.zones.len());
        for OldZone { rows, bounds } in &self.zones {
            let left_in_zone = zone_rows - (first_row + rows.start) % zone_rows;
            let seam = rows.start + left_in_zone;
            if seam >= rows.end {
                parts.push(match bounds {
                    Some(bounds) => bounds.clone(),
                    None => decode(rows.clone())?,
                });
                continue;
            }
            let mut sides = [rows.start..seam, seam..rows.end];
            let ends_short = sides[0].len() > sides[1].len();
            if ends_short {
                sides.reverse();
            }
            let [short, long] = sides;
            let short = decode(short)?;
            let long = match bounds
                .as_ref()
                .and_then(|whole| bounds_of_rest(whole, &short))
            {
                Some(rest) => rest,
                None => decode(long)?,
            };
            parts.extend(if ends_short {
                [long, short]
            } else {
                [short, long]
            });
        }
        Ok(parts)
    }
}
