//! Arrow's 16-byte string views, to and from strings that lie end to end.
//!
//! A view is four 32-bit words. The first is the length. A string of up to [`INLINE`] bytes fills the other three,
//! padded with zeros. A longer one has there its first four bytes, the number of its buffer, and its start in that.
//!
//! ```
//! use vortex_codec::views;
//!
//! let bytes = &b"shorta string that is longer"[..];
//! let mut all = [0; 2];
//! views::from_offsets(bytes, &[0, 5, 28], 0, &mut all);
//! assert_eq!(views::value(&all[0], &[bytes]), b"short");
//! assert_eq!(views::value(&all[1], &[bytes]), b"a string that is longer");
//! ```

use std::ops::Deref;

/// The longest string that lies inside its view.
pub const INLINE: usize = 12;
/// The spare bytes that [`concatenate`] needs after its output.
pub const SLACK: usize = 32;

/// The bytes of a view.
pub const VIEW_BYTES: usize = size_of::<u128>();
/// The bytes of a view before its text.
pub const LENGTH_BYTES: usize = 4;

/// For each length up to [`INLINE`], and then for any longer one, the bits of a view that hold bytes of the string.
static TEXT_BITS: [u128; INLINE + 2] = {
    let prefix_only = 0xFFFF_FFFF << 32;
    let mut masks = [prefix_only; INLINE + 2];
    let mut len = 0;
    while len <= INLINE {
        masks[len] = ((1 << (8 * len)) - 1) << 32;
        len += 1;
    }
    masks
};

/// The view of `bytes[start..start + len]`, where `bytes` is data buffer number `buffer`.
#[inline(always)]
pub fn view(bytes: &[u8], start: usize, len: usize, buffer: u32) -> u128 {
    // Short and long strings mix unpredictably, so both forms are made, and masks keep the right one.
    let head = match bytes.get(start..start + INLINE) {
        Some(head) => <[u8; INLINE]>::try_from(head).unwrap_or_default(),
        None => padded_head(&bytes[start..]),
    };
    let [first, second, third] = bytemuck::cast::<_, [u32; 3]>(head).map(u64::from);
    let text_mask = TEXT_BITS[len.min(INLINE + 1)];
    let place_mask = u64::from(len > INLINE).wrapping_neg();
    let place = (u64::from(buffer) | (start as u64) << 32) & place_mask;

    let low = len as u64 | (first << 32 & text_mask as u64);
    let high = ((second | third << 32) & (text_mask >> 64) as u64) | place;
    u128::from(low) | u128::from(high) << 64
}

/// The last few bytes of a buffer, padded with zeros.
#[cold]
fn padded_head(rest: &[u8]) -> [u8; INLINE] {
    let mut head = [0; INLINE];
    head[..rest.len()].copy_from_slice(rest);
    head
}

/// The view of each string between neighbouring `offsets` of `bytes`, which is data buffer number `buffer`.
pub fn from_offsets(bytes: &[u8], offsets: &[i32], buffer: u32, out: &mut [u128]) {
    for (out, ends) in out.iter_mut().zip(offsets.windows(2)) {
        let start = ends[0] as u32 as usize;
        let len = (ends[1] - ends[0]) as u32 as usize;
        *out = view(bytes, start, len, buffer);
    }
}

/// What a view says of its string. `buffer` and `start` mean something only if it is longer than [`INLINE`].
pub struct ViewParts {
    /// The length.
    pub len: usize,
    /// The number of its data buffer.
    pub buffer: usize,
    /// Where it starts in that.
    pub start: usize,
}

impl ViewParts {
    /// Takes a view apart.
    #[inline(always)]
    pub fn of(view: u128) -> Self {
        let [len, _prefix, buffer, start] =
            bytemuck::cast::<_, [u32; 4]>(view).map(|word| word as usize);
        Self { len, buffer, start }
    }
}

/// The string that `view` stands for.
#[inline(always)]
pub fn value<'a>(view: &'a u128, buffers: &'a [impl Deref<Target = [u8]>]) -> &'a [u8] {
    let ViewParts { len, buffer, start } = ViewParts::of(*view);
    if len <= INLINE {
        &bytemuck::bytes_of(view)[LENGTH_BYTES..LENGTH_BYTES + len]
    } else {
        &buffers[buffer][start..start + len]
    }
}

/// Writes the strings end to end into `out`, which has room for them and [`SLACK`] more, and their ends into `ends`.
pub fn concatenate(views: &[u128], buffers: &[&[u8]], out: &mut [u8], ends: &mut [i32]) {
    let mut at = 0;
    for (view, end) in views.iter().zip(ends) {
        let ViewParts { len, buffer, start } = ViewParts::of(*view);
        // Copies of a fixed size need no call; the next string overwrites the excess.
        if len <= INLINE {
            out[at..at + INLINE].copy_from_slice(&bytemuck::bytes_of(view)[LENGTH_BYTES..]);
        } else if len <= SLACK
            && let Some(padded) = buffers[buffer].get(start..start + SLACK)
        {
            out[at..at + SLACK].copy_from_slice(padded);
        } else {
            out[at..at + len].copy_from_slice(&buffers[buffer][start..start + len]);
        }
        at += len;
        *end = at as i32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn views_have_the_layout_of_arrow_and_join_up_again() {
        let lengths = [0, 1, 4, 5, 12, 13, 40, 32, 3, 0];
        let offsets: Vec<i32> = (0..=lengths.len())
            .map(|row| lengths[..row].iter().sum())
            .collect();
        let bytes: Vec<u8> = (1..=offsets[lengths.len()] as u8).collect();
        let mut views = vec![0; lengths.len()];
        from_offsets(&bytes, &offsets, 1, &mut views);
        for (view, ends) in views.iter().zip(offsets.windows(2)) {
            let text = &bytes[ends[0] as usize..ends[1] as usize];
            let mut expected = (text.len() as u32).to_le_bytes().to_vec();
            if text.len() <= INLINE {
                expected.extend(text);
            } else {
                expected.extend([&text[..4], &1u32.to_le_bytes(), &ends[0].to_le_bytes()].concat());
            }
            expected.resize(16, 0);
            assert_eq!(view.to_le_bytes().as_slice(), expected);
        }
        let mut joined = vec![0; bytes.len() + SLACK];
        let mut ends = vec![0; views.len()];
        concatenate(&views, &[&[], &bytes], &mut joined, &mut ends);
        assert_eq!(joined[..bytes.len()], bytes);
        assert_eq!(ends, offsets[1..]);
    }
}
