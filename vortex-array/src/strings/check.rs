//! Making [`Strings`] from bytes that cannot be trusted.

use std::sync::Arc;

use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use vortex_buffer::{BufferMut, Error, Result, ensure, error};
use vortex_codec::{vectorized, views};

use super::{Layout, Strings, VIEW_BYTES};
use crate::bitmap::check_nulls;
use crate::context::Context;

/// Where a short string starts in its view: after the length.
const INLINE_START: usize = size_of::<u32>();

impl Strings {
    /// Checks strings that lie end to end in `bytes`, and with `utf8` that they are text. Null rows need not be.
    pub fn packed(
        offsets: ScalarBuffer<i32>,
        mut bytes: Buffer,
        utf8: bool,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Self> {
        let offsets = check_offsets(offsets, bytes.len())?;
        check_nulls(nulls, offsets.len() - 1)?;
        // Arrow takes the whole buffer to be text, and not only the strings in it. So what follows them is cut off, and
        // what comes before them is checked too.
        let end = offsets[offsets.len() - 1] as usize;
        if end < bytes.len() {
            bytes = bytes.slice_with_length(0, end);
        }
        let is_all_text = utf8 && is_text_at_every_offset(&bytes, &offsets);
        let strings = Self {
            layout: Layout::Packed(offsets, bytes),
            utf8: is_all_text,
        };
        if is_all_text || !utf8 {
            return Ok(strings);
        }
        // The bad bytes may all lie under nulls or before the first row. Views are checked one by one, and skip those.
        let (views, buffers) = strings.views(cx)?;
        Self::from_views(views.inner(), buffers, true, nulls, cx)
    }

    /// Checks Arrow views, which may be unaligned, and anything at null rows.
    pub fn from_views(
        views: &[u8],
        buffers: Arc<[Buffer]>,
        utf8: bool,
        nulls: Option<&NullBuffer>,
        cx: &mut Context,
    ) -> Result<Self> {
        let (views, rest) = views.as_chunks::<VIEW_BYTES>();
        ensure!(rest.is_empty(), Invalid, "a string view is cut short");
        check_nulls(nulls, views.len())?;
        let mut checked = cx.allocate::<u128>(views.len())?;
        let mut checker = ViewChecker {
            buffers: &buffers,
            utf8,
            texts: vec![None; buffers.len()],
        };
        for (row, (out, view)) in checked.iter_mut().zip(views).enumerate() {
            let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
            *out = if is_null { 0 } else { checker.check(view, cx)? };
        }
        Ok(Self {
            layout: Layout::Views(checked.into_values(), buffers),
            utf8,
        })
    }

    /// Checks that `bytes` is just `len` strings, each after its length as a little-endian `u32`, and with `utf8` that
    /// they are text. The result has views of them.
    pub fn after_lengths(
        mut bytes: BufferMut<u8>,
        len: usize,
        utf8: bool,
        cx: &mut Context,
    ) -> Result<Self> {
        let mismatch = || {
            error!(
                Corrupt,
                "the lengths of {len} strings do not add up to their bytes"
            )
        };
        let text = &mut bytes[..];
        Self::check_can_pack(text.len())?;
        if len > text.len() / Self::HEADER_BYTES {
            return Err(mismatch());
        }
        let mut views = cx.allocate::<u128>(len)?;
        let mut end = 0;
        for view in views.iter_mut() {
            let Some(length) = text[end..].first_chunk_mut::<{ Strings::HEADER_BYTES }>() else {
                return Err(mismatch());
            };
            // With zeros between the strings, the whole buffer is text exactly if each of them is.
            let string_len = u32::from_le_bytes(std::mem::take(length)) as usize;
            let start = end + Self::HEADER_BYTES;
            if string_len > text.len() - start {
                return Err(mismatch());
            }
            end = start + string_len;
            *view = views::view(text, start, string_len, 0);
        }
        if end != text.len() {
            return Err(mismatch());
        }
        if utf8 && !is_utf8(text) {
            return Err(not_utf8());
        }
        Ok(Self {
            layout: Layout::Views(views.into_values(), [bytes.freeze()].into()),
            utf8,
        })
    }

    /// `len` times one string.
    pub(crate) fn repeated(
        bytes: Buffer,
        len: usize,
        utf8: bool,
        cx: &mut Context,
    ) -> Result<Self> {
        ensure!(
            bytes.len() <= Self::MAX_PACKED_BYTES,
            Limit,
            "a string of {} bytes",
            bytes.len()
        );
        if utf8 && !is_utf8(&bytes) {
            return Err(not_utf8());
        }
        let view = views::view(&bytes, 0, bytes.len(), 0);
        let mut views = cx.allocate::<u128>(len)?;
        vectorized!(views.fill(view));
        Ok(Self {
            layout: Layout::Views(views.into_values(), [bytes].into()),
            utf8,
        })
    }
}

fn check_offsets(offsets: ScalarBuffer<i32>, bytes: usize) -> Result<OffsetBuffer<i32>> {
    let ends = offsets.get(1..).unwrap_or_default();
    // Without an early exit the comparisons vectorise.
    let ascending = vectorized!(
        offsets
            .iter()
            .zip(ends)
            .fold(true, |all, (start, end)| all & (start <= end))
    );
    let in_bounds = match (offsets.first(), offsets.last()) {
        (Some(&first), Some(&last)) => first >= 0 && last as usize <= bytes,
        _ => false,
    };
    ensure!(
        ascending && in_bounds,
        Corrupt,
        "string offsets out of order or out of bounds"
    );
    // SAFETY: there is one offset at least, and they rise from zero or more.
    Ok(unsafe { OffsetBuffer::new_unchecked(offsets) })
}

/// Whether `bytes` is text, and no offset falls inside a character.
fn is_text_at_every_offset(bytes: &[u8], offsets: &[i32]) -> bool {
    if is_ascii(bytes) {
        return true;
    }
    let Ok(text) = simdutf8::basic::from_utf8(bytes) else {
        return false;
    };
    offsets
        .iter()
        .all(|&offset| text.is_char_boundary(offset as usize))
}

struct ViewChecker<'a> {
    buffers: &'a [Buffer],
    utf8: bool,
    /// For each buffer that has been looked at, its text if it is all text. Views may overlap, so checking each one's
    /// bytes could take far longer than the buffers are long.
    texts: Vec<Option<Option<&'a str>>>,
}

impl ViewChecker<'_> {
    /// The view made afresh from its string, so that its prefix and its padding are right.
    #[inline]
    fn check(&mut self, view: &[u8; VIEW_BYTES], cx: &mut Context) -> Result<u128> {
        let [len, _prefix, buffer, start] =
            bytemuck::cast::<_, [u32; 4]>(*view).map(|part| part as usize);
        if len <= views::INLINE {
            let string = &view[INLINE_START..INLINE_START + len];
            if self.utf8 && !string.is_ascii() && !is_utf8(string) {
                return Err(not_utf8());
            }
            return Ok(views::view(view, INLINE_START, len, 0));
        }
        let end = start + len;
        let bytes = match self.buffers.get(buffer) {
            Some(bytes) if end <= bytes.len().min(Strings::MAX_PACKED_BYTES) => bytes,
            _ => return Err(error!(Corrupt, "a string view out of bounds")),
        };
        if self.utf8 {
            match self.texts[buffer].get_or_insert_with(|| simdutf8::basic::from_utf8(bytes).ok()) {
                Some(text) if text.is_char_boundary(start) && text.is_char_boundary(end) => {}
                // The charge stands for time here: it bounds the bytes that are checked again and again.
                None if is_utf8(&bytes[start..end]) => cx.charge(len)?,
                _ => return Err(not_utf8()),
            }
        }
        Ok(views::view(bytes, start, len, buffer as u32))
    }
}

fn not_utf8() -> Error {
    error!(Corrupt, "text that is not UTF-8")
}

fn is_utf8(bytes: &[u8]) -> bool {
    simdutf8::basic::from_utf8(bytes).is_ok()
}

fn is_ascii(bytes: &[u8]) -> bool {
    /// The loop over a chunk has no exit, so that it vectorises. Other text is noticed at the chunk's end.
    const CHUNK: usize = 4096;
    vectorized!(
        bytes
            .chunks(CHUNK)
            .all(|chunk| chunk.iter().fold(0u8, |any, byte| any | byte).is_ascii())
    )
}
