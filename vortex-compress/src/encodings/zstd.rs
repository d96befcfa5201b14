//! Zstandard frames of numbers, or of strings that each follow their length.

use std::cell::RefCell;
use std::sync::Arc;

use vortex_array::{
    Array, Buffer, Context, DType, Encoding, Form, Frame, Result, Step, Stored, Strings, Values,
    Wire, ensure, error,
};
use zstd::bulk::{Compressor, Decompressor};

use super::paged::{Codec, Paged, Starts};
use super::spread::over_valid_rows;

/// No frame shrinks further: a block of 128 KiB takes 4 bytes at least.
const MOST_RATIO: u64 = 1 << 15;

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
struct Frames {
    message: Message,
    /// The dictionary, if there is one, and then each frame.
    buffers: Vec<Buffer>,
}

#[derive(Clone, Debug)]
struct ZstdStrings(Arc<(Frames, Starts)>);

/// Compresses strings, none of them null, in frames of about `frame_bytes`.
pub(crate) fn compress_strings(
    dtype: DType,
    strings: &Strings,
    level: i32,
    frame_bytes: usize,
) -> Result<Array> {
    let total = 4 * strings.len() + strings.bytes_in(0..strings.len());
    let frame_bytes = total.div_ceil(total.div_ceil(frame_bytes).max(1));
    let (mut compressor, mut plain, mut values) = (
        Compressor::new(level)?,
        Vec::with_capacity(frame_bytes + 256),
        0,
    );
    let mut frames = Frames {
        message: Message::default(),
        buffers: Vec::new(),
    };
    for row in 0..strings.len() {
        plain.extend((strings.get(row).len() as u32).to_le_bytes());
        plain.extend_from_slice(strings.get(row));
        values += 1;
        if plain.len() >= frame_bytes || row + 1 == strings.len() {
            frames.buffers.push(compressor.compress(&plain)?.into());
            frames.message.frames.push(FrameMessage {
                bytes: plain.len() as u64,
                values: std::mem::take(&mut values),
            });
            plain.clear();
        }
    }
    Ok(frames.into_strings(dtype))
}

pub(super) fn load(node: &Stored<'_>) -> Result<Array> {
    let buffers = (0..node.buffer_count())
        .map(|index| node.buffer(index))
        .collect::<Result<_>>()?;
    let frames = Frames {
        message: node.message()?,
        buffers,
    };
    let (listed, stored) = (
        &frames.message.frames,
        frames.buffers.get(frames.first()..).unwrap_or_default(),
    );
    let is_plausible = |(frame, stored): (&FrameMessage, &Buffer)| {
        frame.bytes <= MOST_RATIO * stored.len() as u64 && frame.values <= frame.bytes
    };
    node.check(
        listed.len() == stored.len() && listed.iter().zip(stored).all(is_plausible),
        "has other frames than it lists",
    )?;
    if node.dtype.form() == Form::Strings {
        return over_valid_rows(node, frames.into_strings(node.dtype.clone()));
    }
    let width = node.ptype(|_| true)?.width();
    let starts = Starts::new(listed.iter().map(|frame| frame.bytes as usize / width));
    over_valid_rows(node, Paged::of(node.dtype.clone(), starts, frames))
}

impl Frames {
    fn first(&self) -> usize {
        usize::from(self.message.dictionary_bytes > 0)
    }

    fn into_strings(self, dtype: DType) -> Array {
        let starts = Starts::new(
            self.message
                .frames
                .iter()
                .map(|frame| frame.values as usize),
        );
        let len = starts.rows();
        Array::new(
            ZstdStrings(Arc::new((self, starts))),
            dtype,
            len,
            Vec::new(),
        )
    }
}

impl Codec for Frames {
    fn id(&self) -> &'static str {
        "vortex.zstd"
    }

    fn wire(&self) -> Wire {
        let buffers = self
            .buffers
            .iter()
            .map(|buffer| (buffer.clone(), 1))
            .collect();
        Wire {
            id: self.id(),
            buffers,
            ..Wire::default()
        }
        .message(&self.message)
    }

    fn decode(&self, page: usize, _: usize, out: &mut [u8]) -> Result<()> {
        let dictionary = self.buffers[..self.first()]
            .first()
            .map(Buffer::whole)
            .transpose()?
            .unwrap_or_default();
        let frame = self.buffers[self.first() + page].whole()?;
        let size = DECOMPRESSOR.with_borrow_mut(|it| {
            it.set_dictionary(&dictionary)?;
            it.decompress_to_buffer(&frame, out)
        });
        let size = size.map_err(|cause| error!(Corrupt, "vortex.zstd: {cause}"))?;
        ensure!(
            size == out.len(),
            Corrupt,
            "a frame of vortex.zstd is too short"
        );
        Ok(())
    }
}

impl Encoding for ZstdStrings {
    fn id(&self) -> &'static str {
        "vortex.zstd"
    }

    fn wire(&self, _: &Array, _: &mut Context) -> Result<Option<Wire>> {
        Ok(Some(self.0.0.wire()))
    }

    fn has_random_access(&self) -> bool {
        false
    }

    fn execute(&self, frame: &mut Frame<'_>) -> Result<Step> {
        /// Short strings are copied as this many bytes, which takes no call.
        const SHORT: usize = 32;
        let ((frames, starts), too_short) = (&*self.0, || {
            error!(Corrupt, "a frame of vortex.zstd lacks a string")
        });
        for (page, _, rows) in starts.split(frame.rows.selection()) {
            let size = frames.message.frames[page].bytes as usize;
            ensure!(
                size <= Strings::MAX_PACKED_BYTES,
                Limit,
                "a frame of vortex.zstd has {size} bytes"
            );
            let mut scratch = frame.cx.sibling();
            let mut plain = scratch.allocate::<u8>(size + SHORT)?;
            frames.decode(page, 0, &mut plain[..size])?;
            let (mut spans, mut at, mut next_row, mut total) = (scratch.vec(rows.len())?, 0, 0, 0);
            for row in rows.iter() {
                let mut start = 0;
                for _ in next_row..=row {
                    let len = plain[..size]
                        .get(at..)
                        .and_then(<[u8]>::first_chunk)
                        .ok_or_else(too_short)?;
                    (start, at) = (at + 4, at + 4 + u32::from_le_bytes(*len) as usize);
                }
                spans.push((start as u32, (at - start) as u32));
                (next_row, total) = (row + 1, total + at - start);
            }
            if at > size {
                return Err(too_short());
            }
            let (mut bytes, mut offsets) = (
                frame.cx.allocate::<u8>(total + SHORT)?,
                frame.cx.allocate::<i32>(rows.len() + 1)?,
            );
            (offsets[0], at) = (0, 0);
            for ((start, len), end) in spans
                .into_iter()
                .map(|(a, b)| (a as usize, b as usize))
                .zip(&mut offsets[1..])
            {
                match len {
                    ..=SHORT => bytes[at..][..SHORT].copy_from_slice(&plain[start..][..SHORT]),
                    _ => bytes[at..][..len].copy_from_slice(&plain[start..][..len]),
                }
                at += len;
                *end = at as i32;
            }
            bytes.truncate(total);
            let dtype = frame.array.dtype();
            let strings = Strings::packed(
                offsets.into_values(),
                bytes.freeze(),
                dtype.is_utf8(),
                None,
                frame.cx,
            )?;
            let piece = vortex_array::Canonical::new(
                dtype.clone(),
                rows.len(),
                None,
                Values::Strings(strings),
            )?;
            frame.out.append(piece, frame.cx)?;
        }
        Ok(Step::Done)
    }
}
