//! Compressing strings, and giving up early where the result would be too large.

use std::cell::RefCell;
use std::ops::Range;

use itertools::{Itertools, MinMaxResult};
use vortex_array::{Array, DType, Result, Strings};
use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

use super::frames::{FrameMessage, ZstdFrames};
use super::strings::ZstdStrings;

/// Each frame is a buffer, and a stored array has room for 65,535 of those, in all its columns together.
const MOST_FRAMES: usize = 512;

/// One frame does not show how much the frames differ, so the others may be this much smaller.
const FIRST_FRAME_LEEWAY: f64 = 0.45;

thread_local! {
    /// A new one gets fresh memory for its tables, which takes longer than a small frame.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
}

/// How strings are cut into frames, and how hard zstd tries.
pub(crate) struct ZstdSettings {
    pub level: i32,
    /// The shortest match. Zero leaves it to the level, here and in the next field.
    pub min_match: u32,
    /// The logarithm of the number of slots in the table of earlier positions.
    pub hash_log: u32,
    /// A frame has about this many rows, as far as the bounds on its bytes allow.
    pub frame_rows: usize,
    pub least_frame_bytes: usize,
    pub most_frame_bytes: usize,
}

/// Strings that lie end to end.
#[derive(Clone, Copy)]
struct PackedStrings<'a> {
    bytes: &'a [u8],
    offsets: &'a [u32],
}

impl PackedStrings<'_> {
    fn len(self) -> usize {
        self.offsets.len() - 1
    }

    /// The size of `rows` with their lengths.
    fn plain_bytes(self, rows: Range<usize>) -> usize {
        Strings::HEADER_BYTES * rows.len()
            + (self.offsets[rows.end] - self.offsets[rows.start]) as usize
    }

    /// The rows of each frame. Frames are of about equal size, and none is empty.
    fn cut(self, settings: &ZstdSettings) -> Vec<Range<usize>> {
        let total = self.plain_bytes(0..self.len());
        let by_rows = (total / self.len().max(1)).saturating_mul(settings.frame_rows);
        let wanted_bytes = by_rows.clamp(settings.least_frame_bytes, settings.most_frame_bytes);
        let frame_bytes = total.div_ceil(total.div_ceil(wanted_bytes).clamp(1, MOST_FRAMES));

        let mut frames = Vec::new();
        let mut start = 0;
        while start < self.len() {
            // A binary search for the first row that fills the frame.
            let mut ends = start + 1..self.len();
            while !ends.is_empty() {
                let middle = ends.start.midpoint(ends.end);
                if self.plain_bytes(start..middle) < frame_bytes {
                    ends.start = middle + 1;
                } else {
                    ends.end = middle;
                }
            }
            frames.push(start..ends.start);
            start = ends.start;
        }
        frames
    }

    /// Replaces `plain` with the content of a frame of `rows`.
    fn write_frame(self, rows: Range<usize>, plain: &mut Vec<u8>) {
        plain.clear();
        plain.reserve(self.plain_bytes(rows.clone()));
        for &[start, end] in self.offsets[rows.start..=rows.end].array_windows() {
            plain.extend((end - start).to_le_bytes());
            plain.extend_from_slice(&self.bytes[start as usize..end as usize]);
        }
    }
}

/// One frame that holds `plain`.
fn compress_frame(plain: &[u8], settings: &ZstdSettings) -> Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.set_parameter(CParameter::CompressionLevel(settings.level))?;
        compressor.set_parameter(CParameter::MinMatch(settings.min_match))?;
        compressor.set_parameter(CParameter::HashLog(settings.hash_log))?;
        let mut compressed = compressor.compress(plain)?;
        compressed.shrink_to_fit();
        Ok(compressed)
    })
}

/// Strings on their way into frames. It stops when they turn out too large, and can go on if more is allowed.
pub(crate) struct ZstdAttempt<'a> {
    strings: PackedStrings<'a>,
    settings: &'a ZstdSettings,
    /// The frames still to do, the next one last. They come from all over, so that those which are done are a sample
    /// of the rest. A column that loses mostly costs a frame or two, and for one that wins no work is wasted.
    pending: Vec<Range<usize>>,
    done: Vec<CompressedFrame>,
    /// The size of the frames that are done, before and after.
    plain_bytes: usize,
    compressed_bytes: usize,
}

struct CompressedFrame {
    rows: Range<usize>,
    bytes: Vec<u8>,
    /// Its size over that of its content.
    share: f64,
}

impl<'a> ZstdAttempt<'a> {
    /// For the strings between neighbouring `offsets` of `bytes`.
    pub fn new(bytes: &'a [u8], offsets: &'a [u32], settings: &'a ZstdSettings) -> Self {
        let strings = PackedStrings { bytes, offsets };
        let numbered = strings.cut(settings).into_iter().enumerate();
        let spread_out = numbered.sorted_by_key(|(index, _)| index.reverse_bits());
        Self {
            strings,
            settings,
            pending: spread_out.rev().map(|(_, rows)| rows).collect(),
            done: Vec::new(),
            plain_bytes: 0,
            compressed_bytes: 0,
        }
    }

    /// Whether all frames take at most `most_bytes`. It compresses only for as long as that seems possible.
    pub fn fits(&mut self, most_bytes: f64) -> Result<bool> {
        let mut plain = Vec::new();
        while self.is_promising(most_bytes)
            && let Some(rows) = self.pending.pop()
        {
            self.strings.write_frame(rows.clone(), &mut plain);
            let bytes = compress_frame(&plain, self.settings)?;
            self.plain_bytes += plain.len();
            self.compressed_bytes += bytes.len();
            let share = bytes.len() as f64 / plain.len() as f64;
            self.done.push(CompressedFrame { rows, bytes, share });
        }
        Ok(self.pending.is_empty() && self.compressed_bytes as f64 <= most_bytes)
    }

    /// The more the frames so far differ, and the fewer they are, the more the others may fall below their mean.
    fn is_promising(&self, most_bytes: f64) -> bool {
        let mean = self.compressed_bytes as f64 / self.plain_bytes as f64;
        let leeway = match self.done.iter().map(|frame| frame.share).minmax() {
            MinMaxResult::NoElements => return true,
            MinMaxResult::OneElement(only) => FIRST_FRAME_LEEWAY * only,
            MinMaxResult::MinMax(best, worst) => (worst - best) / (self.done.len() as f64).sqrt(),
        };
        let total = self.strings.plain_bytes(0..self.strings.len());
        (mean - leeway) * total as f64 <= most_bytes
    }

    /// The array, whatever its size.
    pub fn finish(mut self, dtype: DType) -> Result<Array> {
        self.fits(f64::INFINITY)?;
        self.done.sort_unstable_by_key(|frame| frame.rows.start);
        let mut frames = ZstdFrames::default();
        for CompressedFrame { rows, bytes, .. } in self.done {
            let listed = FrameMessage {
                values: rows.len() as u64,
                bytes: self.strings.plain_bytes(rows) as u64,
            };
            frames.push(listed, bytes);
        }
        Ok(ZstdStrings::of(dtype, frames))
    }
}
