//! Arrays one after the other.

use std::ops::Range;

use vortex_buffer::{Mask, Result, Rows, Selection, Valid, ensure};

use crate::array::canonical::Canonical;
use crate::array::encoding::{Encoding, Frame, Step};
use crate::array::filter::ValuePredicate;
use crate::array::stored::Stored;
use crate::array::wire::Wire;
use crate::array::{Array, check_len};
use crate::context::Context;
use crate::dtype::{DType, PType};

/// Arrays one after the other. They are the children.
#[derive(Clone, Debug)]
pub struct Chunked {
    /// The row at which each chunk starts, and the length.
    offsets: Vec<usize>,
}

impl Array {
    /// The rows of `chunks` in order. Each chunk is of `dtype`, though it need not be nullable where that is. A single
    /// chunk of just that type is returned as it is.
    pub fn chunked(dtype: DType, mut chunks: Vec<Self>) -> Result<Self> {
        dtype.check_nesting()?;
        if chunks.len() == 1 && *chunks[0].dtype() == dtype {
            return Ok(chunks.remove(0));
        }
        let mut offsets = vec![0; chunks.len() + 1];
        let mut len = 0usize;
        for (end, chunk) in offsets[1..].iter_mut().zip(&chunks) {
            ensure!(
                dtype.admits(chunk.dtype()),
                Invalid,
                "a chunk of {} among {dtype}",
                chunk.dtype()
            );
            len = len.saturating_add(chunk.len());
            *end = len;
        }
        check_len(len)?;
        Ok(Self::new(Chunked { offsets }, dtype, len, chunks))
    }
}

impl Chunked {
    /// The first stored child holds the offsets, and the others are the chunks.
    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let count = node.child_count();
        let offsets = node.child(0, PType::U64, count)?;
        let offsets = offsets.integers::<u64>((0..count).into(), &mut Context::default())?;
        node.check(
            offsets[0] == 0 && offsets.is_sorted() && offsets[count - 1] == node.len as u64,
            "has bad offsets",
        )?;
        let mut chunks = Vec::with_capacity(count - 1);
        for index in 1..count {
            let len = offsets[index] - offsets[index - 1];
            chunks.push(node.child(index, node.dtype.clone(), len as usize)?);
        }
        Array::chunked(node.dtype.clone(), chunks)
    }

    fn rows_of(&self, chunk: usize) -> Range<usize> {
        self.offsets[chunk]..self.offsets[chunk + 1]
    }

    /// The chunk that holds `row`, or the number of chunks for the row after the last.
    fn chunk_of(&self, row: usize) -> usize {
        self.offsets.partition_point(|&offset| offset <= row) - 1
    }

    /// [`Chunked::chunk_of`] without a search, if `guess` is right.
    fn chunk_near(&self, guess: usize, row: usize) -> usize {
        if guess + 1 < self.offsets.len() && self.rows_of(guess).contains(&row) {
            guess
        } else {
            self.chunk_of(row)
        }
    }

    /// Appends the decoded chunks from `first` on that are wanted whole, and says whether there were any.
    fn append_whole_chunks(&self, first: usize, frame: &mut Frame<'_>) -> Result<bool> {
        let Some(wanted) = frame.rows.selection().as_range() else {
            return Ok(false);
        };
        let chunk = self.rows_of(first);
        // A chunk that holds all the wanted rows may be adopted instead, which spares its copy.
        if chunk.start != wanted.start + *frame.cursor || chunk.end >= wanted.end {
            return Ok(false);
        }
        let chunks = &frame.array.children()[first..self.chunk_of(wanted.end)];
        let appended = frame.out.append_decoded(chunks, frame.cx)?;
        *frame.cursor = self.offsets[first + appended] - wanted.start;
        Ok(appended > 0)
    }

    /// Each chunk that has wanted rows, by its index, with the slots of those rows.
    fn slots_by_chunk(&self, rows: Selection<'_>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let groups = rows.groups(|rest| {
            let chunk = self.chunk_of(rest.get(0));
            rest.count_below(self.rows_of(chunk).end)
        });
        groups.map(|(slots, group)| (self.chunk_of(group.get(0)), slots))
    }

    /// Each chunk that has wanted rows, by its index, with those rows counted from its start.
    pub(crate) fn split(&self, rows: &Rows) -> impl Iterator<Item = (usize, Rows)> {
        self.slots_by_chunk(rows.selection())
            .map(|(chunk, slots)| (chunk, rows.slice(slots).counted_from(self.offsets[chunk])))
    }
}

impl Encoding for Chunked {
    fn id(&self) -> &'static str {
        "vortex.chunked"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let offsets = self.offsets.iter().map(|&offset| offset as u64).collect();
        let mut wire = Wire::of(array);
        wire.children.insert(0, Array::from_values(offsets));
        Ok(Some(wire))
    }

    /// The cursor counts the wanted rows that are appended.
    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let rows = frame.rows.selection();
        if *frame.cursor == 0 {
            let span = rows.span();
            let first = self.chunk_near(0, span.start);
            let last = self.chunk_near(frame.array.children().len() - 1, span.end - 1);
            frame.out.expect_pieces((last + 1 - first).min(rows.len()));
        }
        // Decoded chunks are appended here, one after the other. Any other is handed to the execution loop.
        let mut guess = 0;
        while *frame.cursor < rows.len() {
            let index = self.chunk_near(guess, rows.get(*frame.cursor));
            guess = index + 1;
            let chunk = frame.array.child(index);
            let decoded = chunk.encoded_as::<Canonical>();
            if decoded.is_some() && self.append_whole_chunks(index, frame)? {
                continue;
            }
            let chunk_rows = self.rows_of(index);
            let slots = *frame.cursor..rows.count_below(chunk_rows.end);
            *frame.cursor = slots.end;

            if let Some(decoded) = decoded
                && let Some(range) = rows
                    .slice(slots.clone())
                    .counted_from(chunk_rows.start)
                    .as_range()
            {
                frame.out.append_range(decoded, range, frame.cx)?;
                continue;
            }
            let is_last = slots.end == rows.len();
            let wanted = frame.rows.slice(slots).counted_from(chunk_rows.start);
            return Ok(if is_last {
                Step::Become(chunk.clone(), wanted)
            } else {
                Step::Append(chunk.clone(), wanted)
            });
        }
        Ok(Step::Done)
    }

    fn read(
        &self,
        array: &Array,
        rows: Selection<'_>,
        out: &mut [u8],
        cx: &mut Context,
    ) -> Result<Valid> {
        let width = out.len() / rows.len();
        let mut valid = None;
        for (chunk, slots) in self.slots_by_chunk(rows) {
            let wanted = rows.slice(slots.clone()).counted_from(self.offsets[chunk]);
            let out = &mut out[slots.start * width..slots.end * width];
            let chunk_valid = array.child(chunk).read(wanted, out, cx)?;
            if slots.len() == rows.len() {
                return Ok(chunk_valid);
            }
            if let Some(chunk_valid) = chunk_valid {
                valid.get_or_insert(Mask::ALL).put(slots, &chunk_valid);
            }
        }
        Ok(valid)
    }

    fn matches(
        &self,
        array: &Array,
        predicate: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        let mut verdicts = Vec::with_capacity(array.children().len());
        for chunk in array.children() {
            verdicts.push(chunk.matches(predicate, cx)?);
        }
        Ok(Some(Array::chunked(
            DType::BOOL.with_nullable(true),
            verdicts,
        )?))
    }
}
