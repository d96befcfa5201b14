//! Joining strings without copying their bytes, and adding single ones.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::Buffer;
use bytemuck::{cast_slice, cast_slice_mut};
use vortex_buffer::{BufferMut, Result, ensure};
use vortex_codec::{vectorized, views};

use super::{Layout, Strings};
use crate::context::Context;

/// Joins strings as views, sharing their bytes.
pub(crate) struct StringsBuilder {
    views: BufferMut<u128>,
    len: usize,
    buffers: Vec<Buffer>,
    /// The last buffers that were added, and the number of their first. Slices of one array share them.
    last_added: Option<(Arc<[Buffer]>, u32)>,
    /// The long strings that were copied since the last buffer was added. They will be the next buffer.
    copied: Vec<u8>,
    utf8: bool,
}

impl StringsBuilder {
    pub(crate) fn new(rows: usize, cx: &mut Context) -> Result<Self> {
        Ok(Self {
            views: cx.allocate(rows)?,
            len: 0,
            buffers: Vec::new(),
            last_added: None,
            copied: Vec::new(),
            utf8: true,
        })
    }

    pub(crate) fn append(&mut self, strings: &Strings, rows: Range<usize>) {
        self.add_copied();
        let slots = self.len..self.len + rows.len();
        match &strings.layout {
            Layout::Packed(offsets, bytes) => {
                let buffer = self.buffers.len() as u32;
                self.buffers.push(bytes.clone());
                let offsets = &offsets[rows.start..=rows.end];
                views::from_offsets(bytes, offsets, buffer, &mut self.views[slots.clone()]);
            }
            Layout::Views(views, buffers) => {
                let first_buffer = self.add_buffers(buffers);
                renumber(&views[rows], first_buffer, &mut self.views[slots.clone()]);
            }
        }
        self.len = slots.end;
        self.utf8 &= strings.utf8;
    }

    /// Appends a copy of one string.
    pub(crate) fn append_copy(&mut self, string: &[u8], cx: &mut Context) -> Result<()> {
        let len = string.len();
        ensure!(
            len <= Strings::MAX_PACKED_BYTES,
            Limit,
            "a string of {len} bytes"
        );
        self.views[self.len] = if len <= views::INLINE {
            views::view(string, 0, len, 0)
        } else {
            cx.charge(len)?;
            if self.copied.len() + len > Strings::MAX_PACKED_BYTES {
                self.add_copied();
            }
            let start = self.copied.len();
            self.copied.extend_from_slice(string);
            views::view(&self.copied, start, len, self.buffers.len() as u32)
        };
        self.len += 1;
        self.utf8 = self.utf8 && str::from_utf8(string).is_ok();
        Ok(())
    }

    fn add_copied(&mut self) {
        if !self.copied.is_empty() {
            let bytes = std::mem::take(&mut self.copied);
            self.buffers.push(Buffer::from_vec(bytes));
        }
    }

    /// Adds `buffers` unless they were the last to be added, and gives the number of their first.
    fn add_buffers(&mut self, buffers: &Arc<[Buffer]>) -> u32 {
        if let Some((last, first)) = &self.last_added
            && Arc::ptr_eq(last, buffers)
        {
            return *first;
        }
        let first = self.buffers.len() as u32;
        self.buffers.extend_from_slice(buffers);
        self.last_added = Some((buffers.clone(), first));
        first
    }

    pub(crate) fn finish(mut self) -> Strings {
        self.add_copied();
        self.views.truncate(self.len);
        Strings {
            layout: Layout::Views(self.views.into_values(), self.buffers.into()),
            utf8: self.utf8,
        }
    }
}

/// Copies `views`, adding `first_buffer` to the buffer number of each long string.
fn renumber(views: &[u128], first_buffer: u32, out: &mut [u128]) {
    // As two words, which vectorise: the low one starts with the length, and the high one with the buffer's number.
    let views: &[[u64; 2]] = cast_slice(views);
    let out: &mut [[u64; 2]] = cast_slice_mut(out);
    let first_buffer = u64::from(first_buffer);
    vectorized!(for (out, &[low, high]) in out.iter_mut().zip(views) {
        let is_long = low as u32 as usize > views::INLINE;
        let added = if is_long { first_buffer } else { 0 };
        *out = [low, high.wrapping_add(added)];
    });
}
