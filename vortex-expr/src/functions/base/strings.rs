//! Reading and making Arrow's string views.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, StringViewArray};
use arrow_buffer::{Buffer, ScalarBuffer};
use bytemuck::{cast_slice, cast_slice_mut};
use vortex_array::Strings;
use vortex_buffer::{Result, ensure};
use vortex_codec::{vectorized, views};

use super::operands::{Operands, Outcome, place};

/// After a filter, views share buffers of which they use little. Past this many bytes for each one that is used, a
/// pass over whole buffers is not worth trying.
const MOST_BYTES_PER_USED: usize = 4;

/// An operand that is text.
#[derive(Clone, Copy)]
pub struct Texts<'a>(&'a StringViewArray);

impl<'a> Texts<'a> {
    pub fn of(array: &'a ArrayRef) -> Self {
        Self(array.as_string_view())
    }

    #[inline(always)]
    pub fn at(self, row: usize) -> &'a str {
        self.0.value(place(row, self.0.len()))
    }

    pub fn views(self) -> &'a [u128] {
        self.0.views()
    }

    #[inline(always)]
    fn is_ascii_at(self, row: usize) -> bool {
        let view = self.views()[row];
        if view as u32 as usize <= views::INLINE {
            return view & u128::from_ne_bytes([0x80; 16]) == 0;
        }
        self.at(row).is_ascii()
    }

    /// Whether the rows use enough of their buffers for a pass over those to pay.
    pub fn is_dense(self) -> bool {
        let (used, _) = vectorized!(survey(cast_slice(self.views())));
        self.is_dense_with(used)
    }

    fn is_dense_with(self, used_bytes: usize) -> bool {
        let stored: usize = self.0.data_buffers().iter().map(Buffer::len).sum();
        stored <= used_bytes * MOST_BYTES_PER_USED
    }

    /// Whether a quick pass shows that all views and buffers are ASCII, so that bytes are characters.
    pub fn is_plainly_ascii(self) -> bool {
        let (used, high_bits) = vectorized!(survey(cast_slice(self.views())));
        let mut buffers = self.0.data_buffers().iter();
        high_bits == 0 && self.is_dense_with(used) && buffers.all(|buffer| buffer.is_ascii())
    }
}

/// The summed lengths of the strings, and the high bits of those that lie inside their views.
#[inline(always)]
fn survey(views: &[[u64; 2]]) -> (usize, u64) {
    let mut used = 0;
    let mut bits = 0;
    for &[low, high] in views {
        let len = low as u32 as usize;
        used += len;
        bits |= low >> 32 | if len <= views::INLINE { high } else { 0 };
    }
    (used, bits & u64::from_ne_bytes([0x80; 8]))
}

/// The result whose text in each row is a part of the first operand's. It shares that operand's bytes.
#[inline]
pub fn parts(operands: &mut Operands<'_>, part: impl Fn(usize, &str) -> Range<usize>) -> Outcome {
    let texts = Texts::of(&operands.arrays[0]);
    let buffers = texts.0.data_buffers();
    let mut out = operands.cx.allocate::<u128>(operands.rows)?;
    for (row, out) in out.iter_mut().enumerate() {
        let text = texts.at(row);
        let range = part(row, text);
        // This checks that the part is whole characters.
        let len = text[range.clone()].len();
        let view = texts.views()[place(row, texts.views().len())];
        *out = if text.len() <= views::INLINE {
            let bytes = (view >> 32 >> (8 * range.start)) & ((1 << (8 * len)) - 1);
            bytes << 32 | len as u128
        } else {
            let buffer = (view >> 64) as u32;
            let start = (view >> 96) as usize + range.start;
            ensure_reachable(start)?;
            views::view(&buffers[buffer as usize], start, len, buffer)
        };
    }
    // SAFETY: each view is of whole characters within a valid view of the same buffers.
    Ok(unsafe { text_array(out.into_values(), buffers.to_vec(), operands) })
}

#[inline(always)]
fn ensure_reachable(bytes: usize) -> Result<()> {
    ensure!(
        bytes <= Strings::MAX_PACKED_BYTES,
        Limit,
        "a batch has more than 2 GiB of text"
    );
    Ok(())
}

/// The result in which the first operand's ASCII letters have the `target` case. The rows that have other characters are
/// instead what `rewrite` appends for them.
pub fn flip_case(
    operands: &mut Operands<'_>,
    target: TargetCase,
    rewrite: impl Fn(&str, &mut String),
) -> Outcome {
    let texts = Texts::of(&operands.arrays[0]);
    let first = match target {
        TargetCase::Upper => b'a',
        TargetCase::Lower => b'A',
    };
    let mut buffers = Vec::new();
    for buffer in texts.0.data_buffers() {
        let mut out = operands.cx.allocate::<u8>(buffer.len())?;
        vectorized!(flip_bytes(buffer, first, &mut out));
        buffers.push(out.freeze());
    }
    let mut out = operands.cx.allocate::<u128>(operands.rows)?;
    vectorized!({
        flip_bytes(cast_slice(texts.views()), first, cast_slice_mut(&mut out));
        restore_numbers(cast_slice(texts.views()), cast_slice_mut(&mut out));
    });
    if !texts.is_plainly_ascii() {
        let mut rows = operands.cx.vec(out.len())?;
        for row in 0..out.len() {
            if !texts.is_ascii_at(row) {
                rows.push(row);
            }
        }
        let bytes: usize = rows.iter().map(|&row| texts.at(row).len()).sum();
        // The other case takes at most half as many bytes again, as in `Ⱥ` and `ⱥ`.
        let most_bytes = bytes + bytes / 2;
        operands.cx.charge(most_bytes)?;
        let mut rewritten = String::with_capacity(most_bytes);
        for row in rows {
            let start = rewritten.len();
            rewrite(texts.at(row), &mut rewritten);
            let len = rewritten.len() - start;
            out[row] = views::view(rewritten.as_bytes(), start, len, buffers.len() as u32);
        }
        ensure_reachable(rewritten.len())?;
        buffers.push(rewritten.into_bytes().into());
    }
    // SAFETY: a view is of a whole rewritten string. Or else its length and place are as they were, and the same ASCII
    // letters changed in views and buffers alike.
    Ok(unsafe { text_array(out.into_values(), buffers, operands) })
}

/// The case that letters are changed to.
#[derive(Clone, Copy)]
pub enum TargetCase {
    Lower,
    Upper,
}

#[inline(always)]
fn flip_bytes(bytes: &[u8], first_letter: u8, out: &mut [u8]) {
    const CASE_BIT: u8 = b'a' ^ b'A';
    for (out, &byte) in out.iter_mut().zip(bytes) {
        let is_letter = byte.wrapping_sub(first_letter) <= b'z' - b'a';
        *out = if is_letter { byte ^ CASE_BIT } else { byte };
    }
}

/// Puts back what is no text in a view: its length, and where a long string lies.
#[inline(always)]
fn restore_numbers(views: &[[u64; 2]], out: &mut [[u64; 2]]) {
    const LENGTH: u64 = u32::MAX as u64;
    for (out, &[low, high]) in out.iter_mut().zip(views) {
        let is_long = low & LENGTH > views::INLINE as u64;
        *out = [
            out[0] & !LENGTH | low & LENGTH,
            if is_long { high } else { out[1] },
        ];
    }
}

/// The result whose text `write` puts into an empty string, for each row that is not null.
pub fn written(
    operands: &mut Operands<'_>,
    write: &mut dyn FnMut(usize, &mut String) -> Option<()>,
) -> Outcome {
    let mut text = String::new();
    let mut charged = 0;
    let mut offsets = operands.cx.allocate::<i32>(operands.rows + 1)?;
    let mut failed_rows = Vec::new();
    let mut scratch = String::new();
    offsets[0] = 0;
    for row in 0..operands.rows {
        if operands.is_valid(row) {
            scratch.clear();
            match write(row, &mut scratch) {
                Some(()) => text.push_str(&scratch),
                None => failed_rows.push(row),
            }
        }
        if text.capacity() > charged {
            operands.cx.charge(text.capacity() - charged)?;
            charged = text.capacity();
        }
        ensure_reachable(text.len())?;
        offsets[row + 1] = text.len() as i32;
    }
    if !failed_rows.is_empty() {
        operands.settle(&|row| failed_rows.binary_search(&row).is_err())?;
    }
    let mut out = operands.cx.allocate::<u128>(operands.rows)?;
    views::from_offsets(text.as_bytes(), &offsets, 0, &mut out);
    // SAFETY: each pair of offsets bounds one whole `String`.
    Ok(unsafe { text_array(out.into_values(), vec![text.into_bytes().into()], operands) })
}

/// The result that has, in each row, the text or bytes of all operands end to end.
pub fn joined(operands: &mut Operands<'_>) -> Outcome {
    let mut sides = Vec::new();
    let mut total = 0usize;
    for array in operands.arrays {
        let strings = Strings::from_arrow(array, operands.cx)?;
        let repeats = operands.rows / strings.len();
        let bytes = strings.bytes_in(0..strings.len());
        total = total.saturating_add(bytes.saturating_mul(repeats));
        sides.push(strings);
    }
    let longest: usize = sides.iter().map(|side| side.longest(None)).sum();
    if longest <= views::INLINE && sides.iter().all(Strings::is_utf8) {
        return joined_inline(operands);
    }
    ensure_reachable(total)?;
    let mut bytes = operands.cx.allocate::<u8>(total)?;
    let mut offsets = operands.cx.allocate::<i32>(operands.rows + 1)?;
    offsets[0] = 0;
    let mut end = 0;
    for row in 0..operands.rows {
        for side in &sides {
            let part = side.get(place(row, side.len()));
            bytes[end..end + part.len()].copy_from_slice(part);
            end += part.len();
        }
        offsets[row + 1] = end as i32;
    }
    let mut out = operands.cx.allocate::<u128>(operands.rows)?;
    views::from_offsets(&bytes, &offsets, 0, &mut out);
    let buffers = vec![bytes.freeze()];
    if sides.iter().all(Strings::is_utf8) {
        // SAFETY: each pair of offsets bounds whole strings, which are all text.
        return Ok(unsafe { text_array(out.into_values(), buffers, operands) });
    }
    let nulls = operands.nulls.take();
    let joined = BinaryViewArray::try_new(out.into_values(), buffers, nulls)?;
    Ok(Arc::new(joined))
}

/// [`joined`] for text that fits inside its views, whose bytes are then shifted into place.
fn joined_inline(operands: &mut Operands<'_>) -> Outcome {
    let mut out = operands.cx.allocate::<u128>(operands.rows)?;
    out.fill(0);
    for array in operands.arrays {
        let parts = Texts::of(array).views();
        for (row, out) in out.iter_mut().enumerate() {
            // A view is a length, and then the bytes, padded with zeros.
            let part = parts[place(row, parts.len())];
            let bytes = part >> 32 << 32;
            *out = (*out | bytes << (8 * (*out as u32))) + u128::from(part as u32);
        }
    }
    // SAFETY: each view has whole strings of text end to end, and their summed length, which is at most `INLINE`.
    Ok(unsafe { text_array(out.into_values(), Vec::new(), operands) })
}

/// # Safety
///
/// Each view must be valid for `buffers`, and stand for UTF-8.
unsafe fn text_array(
    views: ScalarBuffer<u128>,
    buffers: Vec<Buffer>,
    operands: &mut Operands<'_>,
) -> ArrayRef {
    let nulls = operands.nulls.take();
    assert!(
        nulls
            .as_ref()
            .is_none_or(|nulls| nulls.len() == views.len())
    );
    // SAFETY: the caller vouches for the views, and the length of the nulls was checked.
    Arc::new(unsafe { StringViewArray::new_unchecked(views, buffers, nulls) })
}
