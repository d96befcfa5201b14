//! Reads one message of an Arrow file or stream, and checks the sizes that it declares.
//!
//! The `arrow-ipc` crate allocates whatever size it is told, and a failed allocation aborts the program.

use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_buffer::Buffer;
use arrow_ipc::{Block, CompressionType, Message};

/// Comes before a message's length, except in what Arrow wrote before 0.15.
pub const CONTINUATION: [u8; 4] = [0xff; 4];
/// Memory beyond this is taken only as the bytes arrive.
const MOST_BYTES_RESERVED: u64 = 256 << 20;
/// In LZ4, each further byte of a match's length stands for at most 255 bytes.
const LZ4_BEST_RATIO: u64 = 255;
/// In zstd, a block of one repeated byte takes 4 bytes and stands for at most 128 KiB.
const ZSTD_BEST_RATIO: u64 = (128 << 10) / 4;
/// Stands for the length of a buffer that was left uncompressed.
const NOT_COMPRESSED: i64 = -1;

/// A message's prefix, header and body, as they are stored.
pub struct CheckedMessage {
    pub bytes: Buffer,
    header_start: usize,
    body_start: usize,
}

impl CheckedMessage {
    /// Reads the next message, or `None` at the end of a stream.
    pub fn read(input: &mut impl Read) -> Result<Option<Self>> {
        let mut bytes = Vec::new();
        // A stream may end without its marker.
        if input.take(1).read_to_end(&mut bytes)? == 0 {
            return Ok(None);
        }
        read_more(input, 3, &mut bytes)?;
        if bytes == CONTINUATION {
            read_more(input, 4, &mut bytes)?;
        }
        let header_length = i32::from_le_bytes(*bytes.last_chunk().expect("4 bytes were read"));
        if header_length == 0 {
            return Ok(None);
        }

        let header_start = bytes.len();
        read_more(input, header_length.into(), &mut bytes)?;
        let body_start = bytes.len();
        let body_length = parse_header(&bytes[header_start..])?.bodyLength();
        read_more(input, body_length, &mut bytes)?;

        let message = Self {
            bytes: Buffer::from_vec(bytes),
            header_start,
            body_start,
        };
        message.check_compressed_sizes()?;
        Ok(Some(message))
    }

    pub fn header(&self) -> Result<Message<'_>> {
        parse_header(&self.bytes[self.header_start..self.body_start])
    }

    /// Tells the decoder where in `bytes` the body is.
    pub fn block(&self) -> Result<Block> {
        let body_length = self.bytes.len() - self.body_start;
        Ok(Block::new(
            0,
            self.body_start.try_into()?,
            body_length.try_into()?,
        ))
    }

    /// Each compressed buffer starts with its length when it is decompressed.
    fn check_compressed_sizes(&self) -> Result<()> {
        let header = self.header()?;
        let batch = match header.header_as_dictionary_batch() {
            Some(dictionary) => dictionary.data(),
            None => header.header_as_record_batch(),
        };
        let Some(batch) = batch else {
            return Ok(());
        };
        let best_ratio = match batch.compression().map(|compression| compression.codec()) {
            None => return Ok(()),
            Some(CompressionType::LZ4_FRAME) => LZ4_BEST_RATIO,
            Some(_) => ZSTD_BEST_RATIO,
        };

        let mut total = 0_u64;
        for buffer in batch.buffers().unwrap_or_default() {
            let stored = self
                .stored_bytes(buffer)
                .context("damaged: a buffer lies outside its message")?;
            let Some((declared, compressed)) = stored.split_first_chunk() else {
                continue;
            };
            let declared = i64::from_le_bytes(*declared);
            let most = compressed.len() as u64 * best_ratio;
            match u64::try_from(declared) {
                Ok(declared) if declared <= most => total = total.saturating_add(declared),
                _ if declared == NOT_COMPRESSED => {}
                _ => bail!(
                    "damaged: {} compressed bytes are said to hold {declared}",
                    compressed.len()
                ),
            }
        }
        ensure!(
            can_allocate(total),
            "a batch is said to hold {total} bytes, which is more than fits in memory"
        );
        Ok(())
    }

    fn stored_bytes(&self, buffer: &arrow_ipc::Buffer) -> Option<&[u8]> {
        let start = usize::try_from(buffer.offset()).ok()?;
        let length = usize::try_from(buffer.length()).ok()?;
        self.bytes[self.body_start..].get(start..)?.get(..length)
    }
}

fn parse_header(bytes: &[u8]) -> Result<Message<'_>> {
    arrow_ipc::root_as_message(bytes).map_err(|_| anyhow!("damaged: a message cannot be parsed"))
}

/// Appends exactly `length` bytes of `input`.
pub fn read_more(input: &mut impl Read, length: i64, bytes: &mut Vec<u8>) -> Result<()> {
    let length = u64::try_from(length).context("damaged: a length is negative")?;
    bytes.try_reserve_exact(length.min(MOST_BYTES_RESERVED) as usize)?;
    let found = input.take(length).read_to_end(bytes)?;
    ensure!(
        found as u64 == length,
        "cut short or damaged: {length} bytes are declared where {found} are left"
    );
    Ok(())
}

fn can_allocate(bytes: u64) -> bool {
    let mut probe = Vec::<u8>::new();
    let fits = usize::try_from(bytes).is_ok_and(|bytes| probe.try_reserve_exact(bytes).is_ok());
    // The compiler may otherwise leave out an allocation that is never used.
    std::hint::black_box(probe);
    fits
}
