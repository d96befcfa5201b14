//! What the builders of nested types keep of their children.

use std::ops::Range;

use vortex_buffer::{BufferMut, Result, ensure};

use super::Builder;
use crate::array::Array;
use crate::array::lists::{Lists, Ranges};
use crate::context::Context;
use crate::dtype::DType;

/// A field, or the elements of lists: chunks that stay as they came, and then rows that are built one by one.
pub(super) struct ChildBuilder {
    chunks: Vec<Array>,
    /// How many of the chunks have been counted, and their rows. Joining chunks mostly never asks.
    counted_chunks: usize,
    counted_rows: usize,
    tail: Option<Box<Builder>>,
}

impl ChildBuilder {
    pub(super) fn new(pieces: usize, cx: &mut Context) -> Result<Self> {
        Ok(Self {
            chunks: cx.vec(pieces)?,
            counted_chunks: 0,
            counted_rows: 0,
            tail: None,
        })
    }

    pub(super) fn len(&mut self) -> usize {
        for chunk in &self.chunks[self.counted_chunks..] {
            self.counted_rows = self.counted_rows.saturating_add(chunk.len());
        }
        self.counted_chunks = self.chunks.len();
        let tail_rows = self.tail.as_ref().map_or(0, |tail| tail.len());
        self.counted_rows.saturating_add(tail_rows)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, chunk: Array, cx: &mut Context) -> Result<()> {
        if self.tail.is_some() {
            self.finish_tail(cx)?;
        }
        self.chunks.push(chunk);
        Ok(())
    }

    /// The builder of the next rows, which are of `dtype`.
    pub(super) fn tail(&mut self, dtype: &DType) -> &mut Builder {
        self.tail
            .get_or_insert_with(|| Box::new(Builder::new(dtype.clone(), 0)))
    }

    #[cold]
    fn finish_tail(&mut self, cx: &mut Context) -> Result<()> {
        match self.tail.take() {
            Some(tail) => self.push(tail.finish(cx)?.into(), cx),
            None => Ok(()),
        }
    }

    pub(super) fn finish(mut self, dtype: &DType, cx: &mut Context) -> Result<Array> {
        if self.tail.is_some() {
            self.finish_tail(cx)?;
        }
        Array::chunked(dtype.clone(), self.chunks)
    }
}

/// Joins lists as views. Their elements become chunks, and are not copied.
pub(super) struct ListsBuilder {
    starts: BufferMut<i64>,
    sizes: BufferMut<i64>,
    len: usize,
    pub(super) elements: ChildBuilder,
    /// The elements that were there when the last row ended. Any after them are for the next row.
    settled: usize,
}

impl ListsBuilder {
    pub(super) fn new(rows: usize, pieces: usize, cx: &mut Context) -> Result<Self> {
        Ok(Self {
            starts: cx.allocate(rows)?,
            sizes: cx.allocate(rows)?,
            len: 0,
            elements: ChildBuilder::new(pieces, cx)?,
            settled: 0,
        })
    }

    pub(super) fn has_open_row(&mut self) -> bool {
        self.elements.len() > self.settled
    }

    /// Counts all elements so far as settled, and gives the place of those that were not.
    fn settle(&mut self) -> Result<Range<i64>> {
        let start = self.settled;
        let end = self.elements.len();
        ensure!(
            end <= i64::MAX as usize,
            Limit,
            "more list elements than 64-bit offsets hold"
        );
        self.settled = end;
        Ok(start as i64..end as i64)
    }

    /// Makes a row of the elements since the last one.
    pub(super) fn finish_row(&mut self) -> Result<()> {
        let elements = self.settle()?;
        self.starts[self.len] = elements.start;
        self.sizes[self.len] = elements.end - elements.start;
        self.len += 1;
        Ok(())
    }

    pub(super) fn append(
        &mut self,
        lists: &Lists,
        rows: Range<usize>,
        cx: &mut Context,
    ) -> Result<()> {
        self.elements.push(lists.elements().clone(), cx)?;
        // The new ranges count from the end of the chunks before.
        let base = self.settle()?.start;
        let slots = self.len..self.len + rows.len();
        let out = self.starts[slots.clone()]
            .iter_mut()
            .zip(&mut self.sizes[slots.clone()]);
        match lists.ranges() {
            Ranges::Offsets(offsets) => {
                for ((start, size), ends) in out.zip(offsets[rows.start..].windows(2)) {
                    *start = base + i64::from(ends[0]);
                    *size = i64::from(ends[1] - ends[0]);
                }
            }
            Ranges::Views { starts, sizes } => {
                let views = starts[rows.clone()].iter().zip(&sizes[rows]);
                for ((start, size), (own_start, own_size)) in out.zip(views) {
                    *start = base + own_start;
                    *size = *own_size;
                }
            }
        }
        self.len = slots.end;
        Ok(())
    }

    pub(super) fn finish(mut self, element: &DType, cx: &mut Context) -> Result<Lists> {
        self.starts.truncate(self.len);
        self.sizes.truncate(self.len);
        let ranges = Ranges::Views {
            starts: self.starts.into_values(),
            sizes: self.sizes.into_values(),
        };
        Ok(Lists::new_unchecked(
            ranges,
            self.elements.finish(element, cx)?,
        ))
    }
}
