//! The stored frames, and decompressing one of them.

use std::cell::RefCell;

use vortex_array::{Buffer, Result, Stored, Wire, ensure, error};
use zstd::bulk::Decompressor;

use crate::encodings::paged::{PageCodec, wire_of};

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

/// What a frame decompresses to.
#[derive(Clone, prost::Message)]
pub(super) struct FrameMessage {
    #[prost(uint64, tag = "1")]
    pub bytes: u64,
    #[prost(uint64, tag = "2")]
    pub values: u64,
}

#[derive(Debug, Default)]
pub(super) struct ZstdFrames {
    message: Message,
    /// The dictionary, if there is one, and then each frame.
    buffers: Vec<Buffer>,
}

impl ZstdFrames {
    /// Adds a frame after the others.
    pub fn push(&mut self, listed: FrameMessage, compressed: Vec<u8>) {
        self.message.frames.push(listed);
        self.buffers.push(compressed.into());
    }

    pub fn load(node: &Stored<'_>) -> Result<Self> {
        let buffers = (0..node.buffer_count())
            .map(|index| node.buffer(index))
            .collect::<Result<_>>()?;
        let frames = Self {
            message: node.message()?,
            buffers,
        };
        node.check(frames.are_plausible(), "has other frames than it lists")?;
        Ok(frames)
    }

    pub fn listed(&self) -> &[FrameMessage] {
        &self.message.frames
    }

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
        let listed = self.listed();
        let stored = self.stored_frames();
        listed.len() == stored.len()
            && listed.iter().zip(stored).all(|(listed, stored)| {
                listed.bytes <= MOST_RATIO * stored.len() as u64 && listed.values <= listed.bytes
            })
    }

    /// Decompresses a frame, which must fill `out` exactly.
    pub fn decompress(&self, index: usize, out: &mut [u8]) -> Result<()> {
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
