//! Guessing which bytes of a segment some rows will be decoded from.
//!
//! A decoder asks for one part after the other, and over a network each would take a round trip. But rows are stored
//! in order, so a row that is a third of the way through a segment is about a third of the way through the bytes of
//! each node of its cascade. That is exact for packed numbers, and close for strings and for compressed pages.

use std::ops::Range;

use vortex_array::{BLOCK, Form};
use vortex_layout::SegmentRequest;

/// Tables that all of a node's rows need come first in it. This reaches into the last of them.
const TABLE_BYTES: usize = 2560;
/// A row is decoded with its block, which takes at most this much when it is packed.
const MOST_BLOCK_BYTES: usize = BLOCK * size_of::<u64>();
/// A larger buffer is more likely a packed chunk, which can be read in part, than a compressed page or frame.
const MOST_FRAME_BYTES: usize = 64 << 10;
/// Rows stray from their share of the bytes where values vary in size. A lone one can afford a wide margin for that.
const DRIFT_BYTES: usize = 2 << 10;
const LONE_DRIFT_BYTES: usize = 24 << 10;
/// The nodes beside the largest, such as tables and offsets of strings, seldom take more than this part of a segment.
const SEGMENT_BYTES_PER_SIDE_BYTE: usize = 8;
const MOST_SIDE_BYTES: usize = 96 << 10;

/// The places in a segment of the buffers of one node, in order. There is at least one.
type NodeBuffers = [Range<usize>];

fn span(node: &NodeBuffers) -> Range<usize> {
    node[0].start..node[node.len() - 1].end
}

/// The bytes of the node that has the most.
pub(super) fn largest_node(nodes: &[Vec<Range<usize>>]) -> Range<usize> {
    let spans = nodes.iter().map(|node| span(node));
    spans.max_by_key(Range::len).unwrap_or_default()
}

/// The part of `range` that lies in `node`. Where a node is many small buffers, each is a page or a frame that is only read
/// whole, and so the range grows to their ends.
fn fitted(range: Range<usize>, node: &NodeBuffers) -> Range<usize> {
    let whole = span(node);
    let mut start = range.start.max(whole.start);
    let mut end = range.end.min(whole.end);
    let small_buffer_at = |place: usize| {
        let buffer = node.get(node.partition_point(|buffer| buffer.end <= place))?;
        (buffer.len() < MOST_FRAME_BYTES.min(whole.len() / 2)).then_some(buffer)
    };
    if let Some(buffer) = small_buffer_at(start) {
        start = start.min(buffer.start);
    }
    if let Some(buffer) = small_buffer_at(end.saturating_sub(1)) {
        end = end.max(buffer.end);
    }
    start..end
}

/// The bytes that `request` probably needs. Nodes of up to `small_bytes` are not worth a guess, unless they are the
/// largest. If its rows are not known, all but the largest node are taken.
pub(super) fn likely_ranges(
    nodes: &[Vec<Range<usize>>],
    request: &SegmentRequest<'_>,
    small_bytes: usize,
) -> Vec<Range<usize>> {
    let SegmentRequest { rows, len, .. } = *request;
    let drift = if request.place_count == 1 && request.dtype.width().is_none() {
        LONE_DRIFT_BYTES
    } else {
        DRIFT_BYTES
    };
    let largest = largest_node(nodes);
    let mut ranges = Vec::new();
    for node in nodes {
        let whole = span(node);
        if whole != largest && (whole.len() <= small_bytes || rows.is_none()) {
            ranges.push(whole);
            continue;
        }
        if node.len() > 1 {
            ranges.push(fitted(whole.start..whole.start + TABLE_BYTES, node));
        }
        let Some(rows) = rows else {
            continue;
        };
        let row_bytes = whole.len() as f64 / len as f64;
        let place_of = |row: usize| whole.start + (row as f64 * row_bytes) as usize;
        let block_bytes = (BLOCK as f64 * row_bytes) as usize;
        let margin = block_bytes.min(MOST_BLOCK_BYTES) + drift;
        let rows_in_margin = (margin as f64 / row_bytes) as usize;
        for (_, near) in rows
            .selection()
            .clusters(rows_in_margin.clamp(1, len.max(1)))
        {
            let start = place_of(near.span().start).saturating_sub(margin);
            let end = place_of(near.span().end) + margin;
            ranges.push(fitted(start..end, node));
        }
    }
    ranges
}

/// [`likely_ranges`] for a segment of `bytes` whose nodes are not known yet, if that has a fair chance.
pub(super) fn blind_ranges(
    bytes: usize,
    request: &SegmentRequest<'_>,
) -> Option<Vec<Range<usize>>> {
    request.rows?;
    let as_one_node = [vec![0..bytes; 1]];
    let mut ranges = likely_ranges(&as_one_node, request, 0);
    match request.dtype.form() {
        Form::List(_) | Form::Struct(_) => return None,
        // These have small nodes on either side of their bytes, which shift the rows' places.
        Form::Strings => {
            let side = MOST_SIDE_BYTES.min(bytes / SEGMENT_BYTES_PER_SIDE_BYTE);
            for range in &mut ranges {
                *range = range.start.saturating_sub(side / 2)..bytes.min(range.end + side / 4);
            }
            ranges.extend([0..side / 2, bytes - side..bytes]);
        }
        Form::Null | Form::Bool | Form::Fixed(_) | Form::FixedList(..) => {}
    }
    Some(ranges)
}

#[cfg(test)]
#[allow(clippy::single_range_in_vec_init)]
mod tests {
    use vortex_array::{PType, Rows};

    use super::*;

    #[test]
    fn a_row_gets_the_small_nodes_and_its_own_part_of_the_large_ones() {
        // A table, then one byte for each of 100,000 rows, then a description and ten pages.
        let mut pages = vec![101_000..104_000];
        pages.extend((104_000..304_000).step_by(20_000).map(|at| at..at + 20_000));
        let nodes = [vec![0..1000], vec![1000..101_000], pages];
        let row = Rows::from(55_000..55_001);
        let mut request = SegmentRequest {
            file: 0,
            segment: 0,
            layout_id: 0,
            dtype: &PType::U8.into(),
            len: 100_000,
            place_count: 1,
            rows: Some(&row),
        };
        assert_eq!(
            likely_ranges(&nodes, &request, 5000),
            [0..1000, 52_928..59_073, 101_000..104_000, 204_000..224_000]
        );
        request.rows = None;
        assert_eq!(
            likely_ranges(&nodes, &request, 5000),
            [0..1000, 1000..101_000, 101_000..104_000]
        );
    }
}
