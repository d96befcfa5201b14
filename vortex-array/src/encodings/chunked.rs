use vortex_buffer::{Mask, Result, Rows, Selection, Valid, ensure};

use crate::filter::ValuePredicate;
use crate::serde::MAX_ROWS;
use crate::{Array, Canonical, Context, DType, Encoding, Frame, PType, Step, Stored, Wire};

/// Arrays one after the other. They are the children.
#[derive(Clone, Debug)]
pub struct Chunked {
    /// The row at which each chunk starts, and the length.
    offsets: Vec<usize>,
}

impl Array {
    /// The rows of `chunks` in order. A single chunk is returned as it is.
    pub fn chunked(dtype: DType, mut chunks: Vec<Self>) -> Result<Self> {
        if chunks.len() == 1 && *chunks[0].dtype() == dtype {
            return Ok(chunks.remove(0));
        }
        let (mut offsets, mut len) = (Vec::with_capacity(chunks.len() + 1), 0usize);
        offsets.push(0);
        for chunk in &chunks {
            ensure!(
                chunk.dtype().kind() == dtype.kind(),
                Invalid,
                "a chunk of {} among {dtype}",
                chunk.dtype()
            );
            len = len.saturating_add(chunk.len());
            offsets.push(len);
        }
        ensure!(len <= MAX_ROWS, Limit, "more than {MAX_ROWS} rows");
        Ok(Self::new(Chunked { offsets }, dtype, len, chunks))
    }
}

impl Chunked {
    pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
        let count = node.child_count();
        let offsets = node
            .child(0, PType::U64, count)?
            .integers::<u64>((0..count).into(), &mut Context::default())?;
        node.check(
            offsets[0] == 0 && offsets.is_sorted() && offsets[count - 1] == node.len as u64,
            "has bad offsets",
        )?;
        let chunks = (1..count).map(|at| {
            node.child(
                at,
                node.dtype.clone(),
                (offsets[at] - offsets[at - 1]) as usize,
            )
        });
        Array::chunked(node.dtype.clone(), chunks.collect::<Result<_>>()?)
    }

    /// Each chunk that has wanted rows, by its index, with those rows counted from its start.
    pub(crate) fn split(&self, rows: &Rows) -> impl Iterator<Item = (usize, Rows)> {
        let groups = rows
            .selection()
            .groups(|rest| rest.count_below(self.offsets[self.chunk_of(rest.get(0)) + 1]));
        groups.map(|(slots, part)| {
            let index = self.chunk_of(part.get(0));
            (
                index,
                rows.slice(slots)
                    .shifted(self.offsets[index].wrapping_neg()),
            )
        })
    }

    /// The chunk that holds `row`.
    fn chunk_of(&self, row: usize) -> usize {
        self.offsets.partition_point(|&offset| offset <= row) - 1
    }
}

impl Encoding for Chunked {
    fn id(&self) -> &'static str {
        "vortex.chunked"
    }

    fn wire(&self, array: &Array, _: &mut Context) -> Result<Option<Wire>> {
        let mut wire = Wire::of(array);
        wire.children.insert(
            0,
            Array::from_values(self.offsets.iter().map(|&offset| offset as u64).collect()),
        );
        Ok(Some(wire))
    }

    /// The cursor counts the wanted rows that are appended.
    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let rows = frame.rows.selection();
        if *frame.cursor == 0 {
            let span = rows.span();
            frame.out.expect_pieces(
                rows.len()
                    .min(self.chunk_of(span.end - 1) + 1 - self.chunk_of(span.start)),
            );
        }
        let mut index = 0;
        while *frame.cursor < rows.len() {
            let (first, row) = (*frame.cursor, rows.get(*frame.cursor));
            index = if self
                .offsets
                .get(index + 2)
                .is_some_and(|&end| (self.offsets[index + 1]..end).contains(&row))
            {
                index + 1
            } else {
                self.chunk_of(row)
            };
            let (chunk, start) = (frame.array.child(index), self.offsets[index]);
            *frame.cursor = rows.count_below(self.offsets[index + 1]);
            let wanted = rows.slice(first..*frame.cursor).counted_from(start);
            if let (Some(decoded), Some(range)) =
                (chunk.encoded_as::<Canonical>(), wanted.as_range())
            {
                frame.out.append_range(decoded, range, frame.cx)?;
                continue;
            }
            let wanted = frame
                .rows
                .slice(first..*frame.cursor)
                .shifted(start.wrapping_neg());
            let step = if *frame.cursor == rows.len() {
                Step::Become
            } else {
                Step::Append
            };
            return Ok(step(chunk.clone(), wanted));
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
        let (width, mut valid) = (out.len() / rows.len(), None);
        for (slots, part) in
            rows.groups(|rest| rest.count_below(self.offsets[self.chunk_of(rest.get(0)) + 1]))
        {
            let index = self.chunk_of(part.get(0));
            let out = &mut out[slots.start * width..slots.end * width];
            match array
                .child(index)
                .read(part.counted_from(self.offsets[index]), out, cx)?
            {
                whole if slots.len() == rows.len() => return Ok(whole),
                Some(part) => valid.get_or_insert(Mask::ALL).put(slots, &part),
                None => {}
            }
        }
        Ok(valid)
    }

    fn matches(
        &self,
        array: &Array,
        test: &ValuePredicate,
        cx: &mut Context,
    ) -> Result<Option<Array>> {
        let chunks = array
            .children()
            .iter()
            .map(|chunk| chunk.matches(test, cx))
            .collect::<Result<_>>()?;
        Array::chunked(DType::BOOL.with_nullable(true), chunks).map(Some)
    }
}
