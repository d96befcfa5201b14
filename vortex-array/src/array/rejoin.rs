//! Finding the chunks that an array was put together from.

use vortex_buffer::{Result, Rows};

use super::Array;
use super::encodings::{Chunked, Dict, Masked, Select, Struct};

/// A scan puts a slice under two nodes for each level of its type, and a type has at most 64.
const MOST_LEVELS: usize = 130;

impl Array {
    /// The same rows as arrays that are not chunked, and not empty. Nothing is decoded.
    ///
    /// Neighbours that are slices of one array become one again. So the batches that a scan cut from a stored chunk
    /// give back that chunk.
    ///
    /// ```
    /// use vortex_array::Array;
    ///
    /// let first = Array::from_values(vec![1, 2, 3]);
    /// let parts = vec![first.slice(0..1)?, first.slice(1..3)?, Array::from_values(vec![4])];
    /// let chunks = Array::chunked(first.dtype().clone(), parts)?.whole_chunks()?;
    /// assert!(chunks.len() == 2 && chunks[0].is(&first));
    /// # Ok::<(), vortex_array::Error>(())
    /// ```
    pub fn whole_chunks(&self) -> Result<Vec<Self>> {
        let mut chunks: Vec<Self> = Vec::new();
        // Chunks are unwrapped on a stack of our own, whose top has the earliest rows.
        let mut unvisited = vec![self.clone()];
        while let Some(array) = unvisited.pop() {
            let (source, rows) = selection_of(&array);
            if let Some(chunked) = source.encoded_as::<Chunked>() {
                let first = unvisited.len();
                for (chunk, rows) in chunked.split(&rows) {
                    unvisited.push(source.child(chunk).select(&rows)?);
                }
                unvisited[first..].reverse();
            } else if let Some(last) = chunks.last_mut()
                && let Some(joined) = rejoin(last, &array, MOST_LEVELS)
            {
                *last = joined;
            } else if !array.is_empty() {
                chunks.push(array);
            }
        }
        Ok(chunks)
    }
}

/// The array that `array` has some or all of the rows of, and those rows.
fn selection_of(array: &Array) -> (&Array, Rows) {
    match array.encoded_as::<Select>() {
        Some(Select(rows)) => (array.child(0), rows.clone()),
        None => (array, (0..array.len()).into()),
    }
}

fn are_both<E: super::Encoding>(left: &Array, right: &Array) -> bool {
    left.encoded_as::<E>().is_some() && right.encoded_as::<E>().is_some()
}

/// The rows of both, if they were cut apart no more than `levels` nodes down.
fn rejoin(left: &Array, right: &Array, levels: usize) -> Option<Array> {
    let levels = levels.checked_sub(1)?;
    if left.dtype() != right.dtype() {
        return None;
    }
    if are_both::<Select>(left, right) {
        let (source, left_rows) = selection_of(left);
        let left_rows = left_rows.selection().as_range()?;
        let (right_source, right_rows) = selection_of(right);
        let right_rows = right_rows.selection().as_range()?;
        if !source.is(right_source) || left_rows.end != right_rows.start {
            return None;
        }
        return source.slice(left_rows.start..right_rows.end).ok();
    }
    let rejoin_child = |index| rejoin(left.child(index), right.child(index), levels);
    if are_both::<Dict>(left, right) && left.child(1).is(right.child(1)) {
        Array::dict(rejoin_child(0)?, left.child(1).clone()).ok()
    } else if are_both::<Masked>(left, right) {
        rejoin_child(0)?.masked(rejoin_child(1)?).ok()
    } else if are_both::<Struct>(left, right) {
        let fields = (0..left.children().len()).map(rejoin_child);
        let fields = fields.collect::<Option<_>>()?;
        Struct::of(left.dtype().clone(), left.len() + right.len(), fields).ok()
    } else {
        None
    }
}
