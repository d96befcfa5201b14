//! Decoded lists: a range of still encoded elements for each row.

use std::ops::Range;

use arrow_buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use itertools::Itertools;
use vortex_buffer::{BufferMut, Result, Rows, ensure};

use crate::{Array, Context, DType};

/// Each row's elements, in one of Arrow's two layouts.
#[derive(Clone, Debug)]
pub enum Ranges {
    /// Rows lie end to end.
    Offsets(OffsetBuffer<i32>),
    /// Rows lie anywhere, and may overlap.
    Views {
        /// Where each row starts.
        starts: ScalarBuffer<i64>,
        /// How many elements it has.
        sizes: ScalarBuffer<i64>,
    },
}

impl Ranges {
    /// Views of these ranges.
    pub fn collect(
        ranges: impl ExactSizeIterator<Item = Range<usize>>,
        cx: &mut Context,
    ) -> Result<Self> {
        let (mut starts, mut sizes) = (
            cx.allocate::<i64>(ranges.len())?,
            cx.allocate::<i64>(ranges.len())?,
        );
        for ((start, size), range) in starts.iter_mut().zip(sizes.iter_mut()).zip(ranges) {
            (*start, *size) = (
                range.start as i64,
                range.end.wrapping_sub(range.start) as i64,
            );
        }
        Ok(Self::Views {
            starts: starts.into_values(),
            sizes: sizes.into_values(),
        })
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match self {
            Self::Offsets(offsets) => offsets.len() - 1,
            Self::Views { starts, .. } => starts.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements of `row`.
    #[inline]
    pub fn get(&self, row: usize) -> Range<usize> {
        match self {
            Self::Offsets(offsets) => offsets[row] as usize..offsets[row + 1] as usize,
            Self::Views { starts, sizes } => {
                starts[row] as usize..(starts[row] + sizes[row]) as usize
            }
        }
    }

    /// The elements of each row.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
        (0..self.len()).map(|row| self.get(row))
    }
}

/// Lists whose ranges all lie within their elements, at null rows too.
#[derive(Clone, Debug)]
pub struct Lists {
    ranges: Ranges,
    elements: Array,
}

impl Lists {
    /// Checks the ranges against the elements.
    pub fn new(ranges: Ranges, elements: Array) -> Result<Self> {
        let count = elements.len().min(i64::MAX as usize) as u64;
        let inside = match &ranges {
            Ranges::Offsets(offsets) => offsets[offsets.len() - 1] as u64 <= count,
            Ranges::Views { starts, sizes } => {
                let inside = |(&start, &size): (&i64, &i64)| {
                    (start | size) >= 0 && start as u64 + size as u64 <= count
                };
                starts.len() == sizes.len() && starts.iter().zip(sizes).all(inside)
            }
        };
        ensure!(
            inside,
            Corrupt,
            "a list reaches outside its {count} elements"
        );
        Ok(Self { ranges, elements })
    }

    /// Each row's elements.
    pub fn ranges(&self) -> &Ranges {
        &self.ranges
    }

    /// The elements, with any that no row uses.
    pub fn elements(&self) -> &Array {
        &self.elements
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let (start, len) = (rows.start, rows.len());
        let ranges = match &self.ranges {
            Ranges::Offsets(offsets) => Ranges::Offsets(offsets.slice(start, len)),
            Ranges::Views { starts, sizes } => Ranges::Views {
                starts: starts.slice(start, len),
                sizes: sizes.slice(start, len),
            },
        };
        Self {
            ranges,
            elements: self.elements.clone(),
        }
    }

    /// Offsets from zero, and just the elements that they cover, still encoded. Rows that `nulls` marks are empty.
    pub fn end_to_end(
        &self,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<(OffsetBuffer<i32>, Array)> {
        let nulls = nulls.filter(|nulls| {
            (!nulls.inner())
                .set_indices()
                .any(|row| !self.ranges.get(row).is_empty())
        });
        if let (Ranges::Offsets(offsets), None) = (&self.ranges, nulls) {
            let (first, last) = (offsets[0], offsets[offsets.len() - 1]);
            let elements = self.elements.slice(first as usize..last as usize)?;
            if first == 0 {
                return Ok((offsets.clone(), elements));
            }
            let mut rebased = cx.allocate::<i32>(offsets.len())?;
            rebased
                .iter_mut()
                .zip(offsets.iter())
                .for_each(|(out, offset)| *out = offset - first);
            return Ok((OffsetBuffer::new(rebased.into_values()), elements));
        }
        let rows = self.ranges.iter().enumerate();
        let ranges = rows.map(|(row, range)| {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                0..0
            } else {
                range
            }
        });
        let (mut offsets, mut total) = (cx.allocate::<i32>(self.ranges.len() + 1)?, 0usize);
        offsets[0] = 0;
        for (end, range) in offsets[1..].iter_mut().zip(ranges.clone()) {
            total = total.saturating_add(range.len());
            *end = total as i32;
        }
        ensure!(
            total <= i32::MAX as usize,
            Limit,
            "{total} list elements do not fit 32-bit offsets"
        );
        Ok((
            OffsetBuffer::new(offsets.into_values()),
            self.elements.join_ranges(ranges, cx)?,
        ))
    }
}

impl Array {
    /// The rows in `ranges`, one range after the other, still encoded.
    pub(crate) fn join_ranges(
        &self,
        ranges: impl Iterator<Item = Range<usize>> + Clone,
        cx: &mut Context,
    ) -> Result<Self> {
        /// From this mean length on, a node for each range is cheaper than an index for each row.
        const LONG: usize = 128;
        let ranges = ranges
            .filter(|range| !range.is_empty())
            .coalesce(|left, right| {
                if left.end == right.start {
                    Ok(left.start..right.end)
                } else {
                    Err((left, right))
                }
            });
        let (count, total) = ranges.clone().fold((0, 0usize), |(count, total), r| {
            (count + 1, total.saturating_add(r.len()))
        });
        if count <= 1 || total / count >= LONG {
            cx.charge(count * 256)?;
            return Self::chunked(
                self.dtype().clone(),
                ranges
                    .map(|range| self.slice(range))
                    .collect::<Result<_>>()?,
            );
        }
        let mut indices = cx.vec(total)?;
        ranges.for_each(|range| indices.extend(range));
        if indices.is_sorted_by(|a, b| a < b) {
            return self.select(&Rows::from_sorted(indices));
        }
        cx.charge(total * 32)?;
        self.take(&indices)
    }
}

/// Joins lists as views. Their elements become chunks, and are not copied.
pub(crate) struct ListsBuilder {
    starts: BufferMut<i64>,
    sizes: BufferMut<i64>,
    len: usize,
    chunks: Vec<Array>,
    elements: usize,
}

impl ListsBuilder {
    pub(crate) fn new(rows: usize, pieces: usize, cx: &mut Context) -> Result<Self> {
        Ok(Self {
            starts: cx.allocate(rows)?,
            sizes: cx.allocate(rows)?,
            len: 0,
            chunks: cx.vec(pieces)?,
            elements: 0,
        })
    }

    pub(crate) fn append(&mut self, lists: &Lists, rows: Range<usize>) -> Result<()> {
        let base = self.elements as i64;
        self.elements = self.elements.saturating_add(lists.elements.len());
        ensure!(
            self.elements <= i64::MAX as usize,
            Limit,
            "more list elements than 64-bit offsets hold"
        );
        let slots = self.len..self.len + rows.len();
        let out = self.starts[slots.clone()]
            .iter_mut()
            .zip(&mut self.sizes[slots.clone()]);
        match &lists.ranges {
            Ranges::Offsets(offsets) => {
                out.zip(offsets[rows.start..].windows(2))
                    .for_each(|((start, size), ends)| {
                        (*start, *size) = (base + i64::from(ends[0]), i64::from(ends[1] - ends[0]));
                    })
            }
            Ranges::Views { starts, sizes } => {
                let from = starts[rows.clone()].iter().zip(&sizes[rows]);
                out.zip(from)
                    .for_each(|((start, size), from)| (*start, *size) = (base + from.0, *from.1));
            }
        }
        self.len = slots.end;
        self.chunks.push(lists.elements.clone());
        Ok(())
    }

    pub(crate) fn finish(self, element: &DType) -> Result<Lists> {
        let ranges = Ranges::Views {
            starts: self.starts.into_values(),
            sizes: self.sizes.into_values(),
        };
        Ok(Lists {
            ranges,
            elements: Array::chunked(element.clone(), self.chunks)?,
        })
    }
}
