//! Decoded lists: a range of still encoded elements for each row.

use std::ops::Range;

use arrow_buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use vortex_buffer::{Result, ensure};

use super::Array;
use crate::bitmap::check_nulls;
use crate::context::Context;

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
        let mut starts = cx.allocate::<i64>(ranges.len())?;
        let mut sizes = cx.allocate::<i64>(ranges.len())?;
        for ((start, size), range) in starts.iter_mut().zip(sizes.iter_mut()).zip(ranges) {
            *start = range.start as i64;
            // A range that runs backwards gets a negative size, which `Lists::new` refuses.
            *size = range.end.wrapping_sub(range.start) as i64;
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

    /// The elements of `row`. It panics if there is no such row.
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
                let is_inside = |(&start, &size): (&i64, &i64)| {
                    start >= 0 && size >= 0 && start as u64 + size as u64 <= count
                };
                starts.len() == sizes.len() && starts.iter().zip(sizes).all(is_inside)
            }
        };
        ensure!(
            inside,
            Corrupt,
            "a list reaches outside its {count} elements"
        );
        Ok(Self { ranges, elements })
    }

    /// Assumes what [`Lists::new`] checks.
    pub(super) fn new_unchecked(ranges: Ranges, elements: Array) -> Self {
        Self { ranges, elements }
    }

    /// Each row's elements.
    pub fn ranges(&self) -> &Ranges {
        &self.ranges
    }

    /// The elements, with any that no row uses.
    pub fn elements(&self) -> &Array {
        &self.elements
    }

    pub(super) fn slice(&self, rows: Range<usize>) -> Self {
        let start = rows.start;
        let len = rows.len();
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
        check_nulls(nulls, self.ranges.len())?;
        let nulls = nulls.filter(|nulls| self.has_elements_under(nulls));
        cx.as_one_call(|cx| match (&self.ranges, nulls) {
            (Ranges::Offsets(offsets), None) => self.trimmed(offsets, cx),
            _ => self.gathered(nulls, cx),
        })
    }

    fn has_elements_under(&self, nulls: &NullBuffer) -> bool {
        if let Ranges::Offsets(offsets) = &self.ranges {
            // Lists that lie end to end have none if the valid ones have them all.
            let elements_in = |(start, end): (usize, usize)| offsets[end] - offsets[start];
            let in_valid_rows: i32 = nulls.valid_slices().map(elements_in).sum();
            return in_valid_rows < elements_in((0, nulls.len()));
        }
        let is_null = !nulls.inner();
        let mut null_rows = is_null.set_indices();
        null_rows.any(|row| !self.ranges.get(row).is_empty())
    }

    /// For lists that lie end to end already: cuts off the elements before and after them.
    fn trimmed(
        &self,
        offsets: &OffsetBuffer<i32>,
        cx: &mut Context,
    ) -> Result<(OffsetBuffer<i32>, Array)> {
        let first = offsets[0];
        let last = offsets[offsets.len() - 1];
        let elements = self.elements.slice(first as usize..last as usize)?;
        if first == 0 {
            return Ok((offsets.clone(), elements));
        }
        let mut rebased = cx.allocate::<i32>(offsets.len())?;
        for (rebased, offset) in rebased.iter_mut().zip(offsets.iter()) {
            *rebased = offset - first;
        }
        Ok((OffsetBuffer::new(rebased.into_values()), elements))
    }

    /// For any lists: selects the elements of one row after the other.
    fn gathered(
        &self,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<(OffsetBuffer<i32>, Array)> {
        let ranges = (0..self.ranges.len()).map(|row| match nulls {
            Some(nulls) if nulls.is_null(row) => 0..0,
            _ => self.ranges.get(row),
        });
        let mut offsets = cx.allocate::<i32>(self.ranges.len() + 1)?;
        let mut total = 0usize;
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
        let elements = self.elements.join_ranges(ranges, cx)?;
        Ok((OffsetBuffer::new(offsets.into_values()), elements))
    }
}
