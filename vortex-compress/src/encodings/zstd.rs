//! Zstandard frames of numbers, or of strings that each follow their length.

use std::cell::RefCell;
use std::sync::Arc;

use vortex_array::{
    Array, Buffer, Canonical, Context, DType, Encoding, Form, Frame, Result, Selection, Step,
    Stored, Strings, Values, Wire, ensure, error,
};
use zstd::bulk::{Compressor, Decompressor};

use super::paged::{PageCodec, PageStarts, Paged, wire_of};
use super::spread::over_valid_rows;

/// No frame shrinks further: a block of 128 KiB takes 4 bytes at least.
const MOST_RATIO: u64 = 1 << 15;

/// The bytes of a string's length.
const LENGTH_BYTES: usize = 4;

/// Short strings are copied as this many bytes, which takes no call.
const SHORT: usize = 32;

/// Spare room for the string that takes a frame past its size.
const OVERSHOOT_BYTES: usize = 256;

thread_local! {
    /// Setting one up takes as long as decoding a small frame.
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

#[derive(Clone, prost::Message)]
struct Message {
    #[prost(uint32, tag = "1")]
    dictionary_bytes: u32,
    #[prost(message, repeated, tag = "2")]
    frames: Vec<FrameMessage>,
}

#[derive(Clone, prost::Message)]
struct FrameMessage {
    #[prost(uint64, tag = "1")]
    bytes: u64,
    #[prost(uint64, tag = "2")]
    values: u64,
}

#[derive(Debug)]
struct ZstdFrames {
    message: Message,
    /// The dictionary, if there is one, and then each frame.
    buffers: Vec<Buffer>,
}

/// Numbers are read through [`Paged`], and strings through this.
#[derive(Clone, Debug)]
struct ZstdStrings(Arc<StringFrames>);

#[derive(Debug)]
struct StringFrames {
    frames: ZstdFrames,
    starts: PageStarts,
}

/// Where a string is in a decompressed frame.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    len: u32,
}

/// Compresses strings, none of them null, in frames of equal size and about `most_frame_bytes` or less.
pub(crate) fn compress_strings(
    dtype: DType,
    strings: &Strings,
    level: i32,
    most_frame_bytes: usize,
) -> Result<Array> {
    let total = LENGTH_BYTES * strings.len() + strings.bytes_in(0..strings.len());
    let frame_count = total.div_ceil(most_frame_bytes).max(1);
    let frame_bytes = total.div_ceil(frame_count);

    let mut compressor = Compressor::new(level)?;
    let mut frames = ZstdFrames {
        message: Message::default(),
        buffers: Vec::new(),
    };
    let mut plain = Vec::with_capacity(frame_bytes + OVERSHOOT_BYTES);
    let mut values = 0;
    for row in 0..strings.len() {
        let string = strings.get(row);
        plain.extend((string.len() as u32).to_le_bytes());
        plain.extend_from_slice(string);
        values += 1;
        if plain.len() >= frame_bytes || row + 1 == strings.len() {
            let bytes = plain.len() as u64;
            frames.buffers.push(compressor.compress(&plain)?.into());
            frames.message.frames.push(FrameMessage { bytes, values });
            plain.clear();
            values = 0;
        }
    }
    Ok(frames.into_strings(dtype))
}

pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
    let buffers = (0..node.buffer_count())
        .map(|index| node.buffer(index))
        .collect::<Result<_>>()?;
    let frames = ZstdFrames {
        message: node.message()?,
        buffers,
    };
    node.check(frames.are_plausible(), "has other frames than it lists")?;

    let dtype = node.dtype.clone();
    if dtype.form() == Form::Strings {
        return over_valid_rows(node, frames.into_strings(dtype));
    }
    let width = node.ptype(|_| true)?.width();
    let listed = frames.message.frames.iter();
    let starts = PageStarts::new(listed.map(|frame| frame.bytes as usize / width));
    over_valid_rows(node, Paged::of(dtype, starts, frames))
}

impl ZstdFrames {
    fn has_dictionary(&self) -> bool {
        self.message.dictionary_bytes > 0
    }

    /// The buffers after the dictionary.
    fn stored_frames(&self) -> &[Buffer] {
        let first = usize::from(self.has_dictionary());
        self.buffers.get(first..).unwrap_or_default()
    }

    /// Whether each listed frame is there, and could have its size. Memory is allocated by those sizes.
    fn are_plausible(&self) -> bool {
        let listed = &self.message.frames;
        let stored = self.stored_frames();
        listed.len() == stored.len()
            && listed.iter().zip(stored).all(|(listed, stored)| {
                listed.bytes <= MOST_RATIO * stored.len() as u64 && listed.values <= listed.bytes
            })
    }

    fn into_strings(self, dtype: DType) -> Array {
        let listed = self.message.frames.iter();
        let starts = PageStarts::new(listed.map(|frame| frame.values as usize));
        let len = starts.rows();
        let strings = StringFrames {
            frames: self,
            starts,
        };
        Array::new(ZstdStrings(Arc::new(strings)), dtype, len, Vec::new())
    }

    /// Decompresses a frame, which must fill `out` exactly.
    fn decompress(&self, index: usize, out: &mut [u8]) -> Result<()> {
        // An empty dictionary clears the one that the thread used last.
        let dictionary = if self.has_dictionary() {
            self.buffers[0].whole()?
        } else {
            arrow_buffer::Buffer::default()
        };
        let frame = self.stored_frames()[index].whole()?;
        let size = DECOMPRESSOR.with_borrow_mut(|decompressor| {
            decompressor.set_dictionary(&dictionary)?;
            decompressor.decompress_to_buffer(&frame, out)
        });
        let size = size.map_err(|cause| error!(Corrupt, "vortex.zstd: {cause}"))?;
        ensure!(
            size == out.len(),
            Corrupt,
            "a frame of vortex.zstd is too short"
        );
        Ok(())
    }

    /// The wanted strings of one frame.
    fn strings(
        &self,
        index: usize,
        rows: Selection<'_>,
        dtype: &DType,
        cx: &mut Context,
    ) -> Result<Strings> {
        let size = self.message.frames[index].bytes as usize;
        ensure!(
            size <= Strings::MAX_PACKED_BYTES,
            Limit,
            "a frame of vortex.zstd has {size} bytes"
        );
        let mut scratch = cx.sibling();
        let mut plain = scratch.allocate::<u8>(size + SHORT)?;
        self.decompress(index, &mut plain[..size])?;
        let mut spans = scratch.vec(rows.len())?;
        let total = find_strings(&plain[..size], rows, &mut spans)?;

        let mut bytes = cx.allocate::<u8>(total + SHORT)?;
        let mut offsets = cx.allocate::<i32>(rows.len() + 1)?;
        offsets[0] = 0;
        let mut at = 0;
        for (span, end) in spans.into_iter().zip(&mut offsets[1..]) {
            let start = span.start as usize;
            let len = span.len as usize;
            if len <= SHORT {
                // The next string overwrites the excess.
                bytes[at..][..SHORT].copy_from_slice(&plain[start..][..SHORT]);
            } else {
                bytes[at..][..len].copy_from_slice(&plain[start..][..len]);
            }
            at += len;
            *end = at as i32;
        }
        bytes.truncate(total);
        Strings::packed(
            offsets.into_values(),
            bytes.freeze(),
            dtype.is_utf8(),
            None,
            cx,
        )
    }
}

/// Adds the span of each wanted row of a decompressed frame, and returns their total length.
fn find_strings(plain: &[u8], rows: Selection<'_>, spans: &mut Vec<Span>) -> Result<usize> {
    let too_short = || error!(Corrupt, "a frame of vortex.zstd lacks a string");
    let mut total = 0;
    let mut next_row = 0;
    let mut end = 0;
    for row in rows.iter() {
        // Only its length says where a string ends, so the way to a row leads over all those before it.
        let mut start = 0;
        for _ in next_row..=row {
            let Some(len) = plain.get(end..).and_then(<[u8]>::first_chunk) else {
                return Err(too_short());
            };
            start = end + LENGTH_BYTES;
            end = start + u32::from_le_bytes(*len) as usize;
        }
        spans.push(Span {
            start: start as u32,
            len: (end - start) as u32,
        });
        total += end - start;
        next_row = row + 1;
    }
    if end > plain.len() {
        return Err(too_short());
    }
    Ok(total)
}

impl PageCodec for ZstdFrames {
    fn id(&self) -> &'static str {
        "vortex.zstd"
    }

    fn wire(&self) -> Wire {
        wire_of(self.id(), &self.message, &self.buffers)
    }

    fn decode(&self, page: usize, _: usize, out: &mut [u8]) -> Result<()> {
        self.decompress(page, out)
    }
}

impl Encoding for ZstdStrings {
    fn id(&self) -> &'static str {
        self.0.frames.id()
    }

    fn wire(&self, _: &Array, _: &mut Context) -> Result<Option<Wire>> {
        Ok(Some(self.0.frames.wire()))
    }

    fn has_random_access(&self) -> bool {
        false
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        let StringFrames { frames, starts } = &*self.0;
        let dtype = frame.array.dtype();
        for wanted in starts.split(frame.rows.selection()) {
            let strings = frames.strings(wanted.page, wanted.rows, dtype, frame.cx)?;
            let values = Values::Strings(strings);
            let decoded = Canonical::new(dtype.clone(), wanted.rows.len(), None, values)?;
            frame.out.append(decoded, frame.cx)?;
        }
        Ok(Step::Done)
    }
}
