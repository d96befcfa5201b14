//! A function of each value of a slice, with the best instruction set. `collect` is not inlined, so it cannot have that.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use crate::vectorized;

#[inline(always)]
fn write_each<A: Copy, B>(values: &[A], out: &mut [B], convert: impl Fn(A) -> B) {
    for (out, &value) in out.iter_mut().zip(values) {
        *out = convert(value);
    }
}

/// Writes what `convert` makes of each value, as far as `out` has room.
#[inline]
pub fn map_into<A: Copy, B>(values: &[A], out: &mut [B], convert: impl Fn(A) -> B) {
    vectorized!(write_each(values, out, convert));
}

/// What `convert` makes of each value.
///
/// ```
/// assert_eq!(vortex_codec::mapped(&[300, 301], |year| (year - 300) as u8), [0, 1]);
/// ```
#[inline]
pub fn mapped<A: Copy, B: Copy>(values: &[A], convert: impl Fn(A) -> B) -> Vec<B> {
    let mut out = Vec::with_capacity(values.len());
    let room = &mut out.spare_capacity_mut()[..values.len()];
    map_into(values, room, move |value| MaybeUninit::new(convert(value)));
    // SAFETY: one element has been written for each value.
    unsafe { out.set_len(values.len()) };
    out
}
