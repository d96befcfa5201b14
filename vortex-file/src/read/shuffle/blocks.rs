//! Cutting a table into blocks, and weighing them.
//!
//! All of a file's columns count, whichever are asked for, so that the projection does not change the order. For the
//! same reason, a change to any number here changes what a seed gives.

use std::ops::Range;

use vortex_array::Result;

use super::kept::KeptRows;
use super::options::share;
use crate::handle::Handle;
use crate::read::scannable::FileSet;

/// About the weight of the blocks that are in use at one time.
pub(super) const WINDOW_BYTES: usize = 128 << 20;
/// A window has no use for more than 128 blocks, so smaller ones would only make more requests.
pub(super) const LEAST_BLOCK_BYTES: usize = WINDOW_BYTES / 128;
/// A segment that reaches across a cut is read for both sides. Its block must be this many times as large.
const BLOCK_BYTES_PER_SHARED_BYTE: usize = 4;
/// Encodings without random access are held decoded. A block weighs at least this fraction of its plain size, which
/// bounds those too.
const PLAIN_BYTES_PER_WEIGHT: usize = 4;
/// The guess for a column whose plain size the footer does not give.
const USUAL_VALUE_BYTES: usize = 16;

/// The most rows in a mix, and about its plain size. On `lineitem` and on lists of tokens, half as much was no faster.
const MIX_ROWS: usize = 1 << 17;
const MIX_BYTES: usize = 16 << 20;
/// Under a filter that keeps few rows, a mix ends once its blocks weigh this much.
const MOST_MIX_WEIGHT: usize = WINDOW_BYTES / 2;

/// Neighbouring rows of one file.
pub(super) struct Block {
    /// The position of the file in the table.
    pub file: usize,
    /// Its rows of the table.
    pub rows: Range<usize>,
    /// The ranks of those that are kept. There is at least one.
    pub ranks: Range<usize>,
    /// About the bytes that it takes while it is in use.
    pub weight: usize,
    /// How many mixes it would fill on its own.
    pub mixes: f64,
}

/// The blocks that have kept rows, in the order of the table.
pub(super) fn blocks_of(files: &FileSet, kept: &KeptRows) -> Result<Vec<Block>> {
    let mut blocks = Vec::new();
    let mut first_row = 0;
    for (position, file) in files.handles.iter().enumerate() {
        for cut in cut_file(file).map_err(file.named())? {
            let rows = first_row + cut.rows.start..first_row + cut.rows.end;
            let ranks = kept.rank(rows.start)..kept.rank(rows.end);
            if ranks.is_empty() {
                continue;
            }
            let kept_bytes = share(cut.plain_bytes, ranks.len(), rows.len());
            let by_rows = ranks.len() as f64 / MIX_ROWS as f64;
            // However wide the rows are, a mix has one.
            let by_bytes = (kept_bytes as f64 / MIX_BYTES as f64).min(ranks.len() as f64);
            let by_weight = (cut.weight() as f64 / MOST_MIX_WEIGHT as f64).min(1.0);
            blocks.push(Block {
                file: position,
                rows,
                ranks,
                weight: cut.weight(),
                mixes: by_rows.max(by_bytes).max(by_weight),
            });
        }
        first_row += file.footer.table.rows();
    }
    Ok(blocks)
}

/// Some rows of a file, and their size in all its columns.
struct Cut {
    rows: Range<usize>,
    stored_bytes: usize,
    plain_bytes: usize,
}

impl Cut {
    fn weight(&self) -> usize {
        self.stored_bytes
            .max(self.plain_bytes / PLAIN_BYTES_PER_WEIGHT)
    }
}

/// A row at which a segment starts or ends, and the segment's size.
#[derive(Clone, Copy)]
struct SegmentEdge {
    row: usize,
    bytes: usize,
}

/// Cuts a file where few of its bytes reach across. In our own files, that is at least at the end of each stripe.
fn cut_file(file: &Handle) -> Result<Vec<Cut>> {
    let table = &file.footer.table;
    let file_rows = table.rows();
    if file_rows == 0 {
        return Ok(Vec::new());
    }
    let mut segments = Vec::new();
    table.segment_uses(&[], 0..file_rows, &mut |segment| segments.push(segment));
    let mut starts = Vec::with_capacity(segments.len());
    let mut ends = Vec::with_capacity(segments.len());
    for segment in segments {
        let bytes = file.footer.place(segment.segment)?.len;
        let edge = |row| SegmentEdge { row, bytes };
        starts.push(edge(segment.rows.start));
        ends.push(edge(segment.rows.end));
    }
    starts.sort_unstable_by_key(|edge| edge.row);
    ends.sort_unstable_by_key(|edge| edge.row);

    let file_plain_bytes = plain_bytes(file);
    let cut_of = |rows: Range<usize>, stored_bytes: usize| Cut {
        plain_bytes: share(file_plain_bytes, rows.len(), file_rows).max(stored_bytes),
        rows,
        stored_bytes,
    };

    // Sweep over the rows at which segments end, with the sizes of all that have started and of all that have ended.
    let mut cuts = Vec::new();
    let mut starts = starts.into_iter().peekable();
    let mut started_bytes = 0;
    let mut ended_bytes = 0;
    let mut first_row = 0;
    let mut bytes_before = 0;
    for ending in ends.chunk_by(|left, right| left.row == right.row) {
        let row = ending[0].row;
        while let Some(start) = starts.next_if(|start| start.row < row) {
            started_bytes += start.bytes;
        }
        if row >= file_rows {
            break;
        }
        ended_bytes += ending.iter().map(|end| end.bytes).sum::<usize>();
        let shared_bytes = started_bytes.saturating_sub(ended_bytes);
        let cut = cut_of(first_row..row, started_bytes.saturating_sub(bytes_before));
        if cut.weight() >= LEAST_BLOCK_BYTES
            && cut.stored_bytes / BLOCK_BYTES_PER_SHARED_BYTE >= shared_bytes
        {
            cuts.push(cut);
            first_row = row;
            bytes_before = ended_bytes;
        }
    }
    let last_bytes = started_bytes.saturating_sub(bytes_before);
    cuts.push(cut_of(first_row..file_rows, last_bytes));
    Ok(cuts)
}

/// About the size of a whole file once it is decoded.
fn plain_bytes(file: &Handle) -> usize {
    let table = &file.footer.table;
    let mut total = 0usize;
    for (field, statistics) in table.fields().iter().zip(table.statistics()) {
        let value_bytes = field.dtype.width().unwrap_or(USUAL_VALUE_BYTES);
        let bytes = match statistics.plain_bytes {
            Some(bytes) => bytes as usize,
            None => table.rows().saturating_mul(value_bytes),
        };
        total = total.saturating_add(bytes);
    }
    total
}
