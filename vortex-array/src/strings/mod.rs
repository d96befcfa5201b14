//! Decoded text and bytes.
//!
//! Everything that builds a [`Strings`] is in this module, because Arrow is handed them without a second check.
#![allow(unsafe_code)]

mod arrow;
mod builder;
mod check;

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
pub(crate) use builder::StringsBuilder;
use vortex_buffer::{Result, Selection, ensure};
pub(crate) use vortex_codec::views::VIEW_BYTES;
use vortex_codec::{vectorized, views};

use crate::bitmap::check_nulls;
use crate::context::Context;

/// Picked strings get bytes of their own if they are fewer than one in this many.
const SPARSE_RATIO: usize = 4;

/// Strings in one of Arrow's two layouts. Every row is in bounds, null or not, and is UTF-8 if it claims to be.
#[derive(Clone, Debug)]
pub struct Strings {
    layout: Layout,
    utf8: bool,
}

#[derive(Clone, Debug)]
enum Layout {
    /// A view for each row, and the buffers that hold the long strings.
    Views(ScalarBuffer<u128>, Arc<[Buffer]>),
    /// The offsets of strings that lie end to end, and their bytes.
    Packed(OffsetBuffer<i32>, Buffer),
}

/// A view starts with the length of its string.
#[inline(always)]
fn len_of(view: u128) -> u32 {
    view as u32
}

#[inline]
fn total_len(views: &[u128]) -> usize {
    vectorized!(views.iter().map(|&view| len_of(view) as usize).sum())
}

impl Strings {
    /// The most bytes that strings can take end to end, and so the longest that one can be.
    pub const MAX_PACKED_BYTES: usize = i32::MAX as usize;

    /// Fails if so many `bytes` are more than [`Self::MAX_PACKED_BYTES`].
    #[inline]
    pub fn check_can_pack(bytes: usize) -> Result<()> {
        ensure!(
            bytes <= Self::MAX_PACKED_BYTES,
            Limit,
            "{bytes} bytes of strings do not fit 32-bit offsets"
        );
        Ok(())
    }

    /// The bytes of the length before each string, for [`Strings::after_lengths`].
    pub const HEADER_BYTES: usize = size_of::<u32>();

    /// The offsets and the bytes, if the strings lie end to end.
    pub fn as_packed(&self) -> Option<(&[i32], &[u8])> {
        match &self.layout {
            Layout::Packed(offsets, bytes) => Some((offsets, bytes)),
            Layout::Views(..) => None,
        }
    }

    /// The number of strings.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.layout {
            Layout::Views(views, _) => views.len(),
            Layout::Packed(offsets, _) => offsets.len() - 1,
        }
    }

    /// Whether there are no strings.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether they are known to be UTF-8.
    pub fn is_utf8(&self) -> bool {
        self.utf8
    }

    /// Whether they are laid out as views.
    pub(crate) fn has_views(&self) -> bool {
        matches!(self.layout, Layout::Views(..))
    }

    /// The string in `row`. It panics if there is none.
    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        match &self.layout {
            Layout::Views(views, buffers) => views::value(&views[row], buffers),
            Layout::Packed(offsets, bytes) => {
                &bytes[offsets[row] as usize..offsets[row + 1] as usize]
            }
        }
    }

    /// The bytes of memory that they hold, with any between the strings of views.
    pub(crate) fn nbytes(&self) -> usize {
        match &self.layout {
            Layout::Views(views, buffers) => {
                views.inner().len() + buffers.iter().map(Buffer::len).sum::<usize>()
            }
            Layout::Packed(offsets, _) => size_of_val(&offsets[..]) + self.bytes_in(0..self.len()),
        }
    }

    /// The summed lengths of the strings in `rows`. It panics if they are out of bounds.
    pub fn bytes_in(&self, rows: Range<usize>) -> usize {
        match &self.layout {
            Layout::Views(views, _) => total_len(&views[rows]),
            Layout::Packed(offsets, _) => {
                let offsets = &offsets[rows.start..=rows.end];
                (offsets[offsets.len() - 1] - offsets[0]) as usize
            }
        }
    }

    /// The bytes in the longest string that `nulls` does not mark. It panics unless `nulls` has a bit for each.
    pub fn longest(&self, nulls: Option<&NullBuffer>) -> usize {
        let Some(nulls) = nulls else {
            return self.longest_in(0..self.len());
        };
        assert_eq!(nulls.len(), self.len(), "one bit for each string");
        let runs = nulls.valid_slices();
        let longest = runs.map(|(start, end)| self.longest_in(start..end));
        longest.max().unwrap_or(0)
    }

    fn longest_in(&self, rows: Range<usize>) -> usize {
        match &self.layout {
            Layout::Views(views, _) => {
                let views = &views[rows];
                vectorized!(views.iter().fold(0, |most, &view| most.max(len_of(view)))) as usize
            }
            Layout::Packed(offsets, _) => {
                let starts = &offsets[rows.clone()];
                let bounds = starts.iter().zip(&offsets[rows.start + 1..=rows.end]);
                vectorized!(bounds.fold(0, |most, (start, end)| most.max(end - start))) as usize
            }
        }
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let layout = match &self.layout {
            Layout::Views(views, buffers) => {
                Layout::Views(views.slice(rows.start, rows.len()), buffers.clone())
            }
            Layout::Packed(offsets, bytes) => {
                Layout::Packed(offsets.slice(rows.start, rows.len()), bytes.clone())
            }
        };
        Self {
            layout,
            utf8: self.utf8,
        }
    }

    /// The strings in `rows`, as views of the same bytes. It panics if they are out of bounds.
    pub fn pick(&self, rows: Selection<'_>, cx: &mut Context) -> Result<Self> {
        let mut picked = cx.allocate::<u128>(rows.len())?;
        match &self.layout {
            Layout::Views(views, _) => rows.copy(views, &mut picked),
            Layout::Packed(offsets, bytes) => {
                for (view, row) in picked.iter_mut().zip(rows.iter()) {
                    let start = offsets[row] as usize;
                    let end = offsets[row + 1] as usize;
                    *view = views::view(bytes, start, end - start, 0);
                }
            }
        }
        Ok(self.with_views_unchecked(picked.into_values()))
    }

    /// Views that were picked from `all_rows` strings. If they are few, they are copied, so that they don't keep the bytes
    /// of all in memory.
    pub fn copied_if_few_of(&self, all_rows: usize, cx: &mut Context) -> Result<Self> {
        if self.len() * SPARSE_RATIO >= all_rows {
            return Ok(self.clone());
        }
        let (offsets, bytes) = self.end_to_end(None, cx)?;
        Ok(Self {
            layout: Layout::Packed(offsets, bytes),
            utf8: self.utf8,
        })
    }

    /// Other rows over the same bytes. Each of `views` is assumed to be empty, or one that [`Strings::views`] gives.
    pub(crate) fn with_views_unchecked(&self, views: ScalarBuffer<u128>) -> Self {
        Self {
            layout: Layout::Views(views, self.buffers()),
            utf8: self.utf8,
        }
    }

    fn buffers(&self) -> Arc<[Buffer]> {
        match &self.layout {
            Layout::Views(_, buffers) => buffers.clone(),
            Layout::Packed(_, bytes) => [bytes.clone()].into(),
        }
    }

    /// The strings as Arrow views and their buffers.
    pub fn views(&self, cx: &mut Context) -> Result<(ScalarBuffer<u128>, Arc<[Buffer]>)> {
        let views = match &self.layout {
            Layout::Views(views, _) => views.clone(),
            Layout::Packed(offsets, bytes) => {
                let mut views = cx.allocate(self.len())?;
                views::from_offsets(bytes, offsets, 0, &mut views);
                views.into_values()
            }
        };
        Ok((views, self.buffers()))
    }

    pub(crate) fn to_views(&self, cx: &mut Context) -> Result<Self> {
        let (views, buffers) = self.views(cx)?;
        Ok(Self {
            layout: Layout::Views(views, buffers),
            utf8: self.utf8,
        })
    }

    /// The same strings, laid out so that [`Strings::end_to_end`] leaves out whatever lies under `nulls`.
    pub fn emptied(&self, nulls: Option<&NullBuffer>, cx: &mut Context) -> Result<Self> {
        check_nulls(nulls, self.len())?;
        if let Some(nulls) = nulls {
            let is_null = !nulls.inner();
            let mut null_runs = is_null.set_slices();
            if null_runs.any(|(start, end)| self.bytes_in(start..end) > 0) {
                return self.to_views(cx);
            }
        }
        Ok(self.clone())
    }

    /// The strings end to end, with their offsets, which need not start at zero. Views are copied, but for null rows.
    pub fn end_to_end(
        &self,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<(OffsetBuffer<i32>, Buffer)> {
        check_nulls(nulls, self.len())?;
        match (&self.layout, nulls) {
            (Layout::Packed(offsets, bytes), _) => Ok((offsets.clone(), bytes.clone())),
            (Layout::Views(views, buffers), None) => concatenate(views, buffers, cx),
            (Layout::Views(views, buffers), Some(nulls)) => {
                let mut kept = cx.allocate::<u128>(views.len())?;
                kept.copy_from_slice(views);
                for row in (!nulls.inner()).set_indices() {
                    kept[row] = 0;
                }
                concatenate(&kept, buffers, cx)
            }
        }
    }
}

/// Copies the strings of valid `views` end to end.
fn concatenate(
    views: &[u128],
    buffers: &[Buffer],
    cx: &mut Context,
) -> Result<(OffsetBuffer<i32>, Buffer)> {
    let total = total_len(views);
    Strings::check_can_pack(total)?;
    let buffers: Vec<&[u8]> = buffers.iter().map(Buffer::as_slice).collect();
    let mut bytes = cx.allocate::<u8>(total + views::SLACK)?;
    let mut offsets = cx.allocate::<i32>(views.len() + 1)?;
    offsets[0] = 0;
    views::concatenate(views, &buffers, &mut bytes, &mut offsets[1..]);
    bytes.truncate(total);
    // SAFETY: the offsets are the running sum of the lengths, which does not overflow.
    let offsets = unsafe { OffsetBuffer::new_unchecked(offsets.into_values()) };
    Ok((offsets, bytes.freeze()))
}
