//! Compresses the parts of a text separately, so that threads can share the work, and joins them into one file.
//!
//! In Zstandard each part is a frame. In gzip the parts make one member, because some readers stop after the first.

use std::io::{self, Write};

use flate2::Crc;
use flate2::write::DeflateEncoder;

use crate::format::Compression;

/// RFC 1952: the magic number, the method "deflate", no flags, no time, and an unknown operating system.
const GZIP_HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0xFF];
/// RFC 1951: a block that is marked as the last, and holds only its end code.
const LAST_DEFLATE_BLOCK: [u8; 2] = [0x03, 0x00];

/// A stretch of text, ready for the file.
pub struct Part {
    bytes: Vec<u8>,
    /// The checksum and the length of the text, if gzip needs them.
    checksum: Crc,
}

impl Part {
    pub fn compress(text: Vec<u8>, compression: Compression) -> io::Result<Self> {
        let mut checksum = Crc::new();
        let bytes = match compression {
            Compression::None => text,
            Compression::Gzip => {
                checksum.update(&text);
                let mut encoder = DeflateEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(&text)?;
                // A flush ends on a whole byte and leaves the stream open, so another part can follow.
                encoder.flush()?;
                std::mem::take(encoder.get_mut())
            }
            Compression::Zstd => {
                let mut encoder = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                encoder.compress(&text)?
            }
        };
        Ok(Self { bytes, checksum })
    }
}

/// A file that parts are appended to.
pub struct PartWriter<W> {
    output: W,
    compression: Compression,
    checksum: Crc,
}

impl<W: Write> PartWriter<W> {
    pub fn start(mut output: W, compression: Compression) -> io::Result<Self> {
        if compression == Compression::Gzip {
            output.write_all(&GZIP_HEADER)?;
        }
        Ok(Self {
            output,
            compression,
            checksum: Crc::new(),
        })
    }

    /// Gives back the part's memory, for another use.
    pub fn append(&mut self, part: Part) -> io::Result<Vec<u8>> {
        self.output.write_all(&part.bytes)?;
        self.checksum.combine(&part.checksum);
        Ok(part.bytes)
    }

    /// Compresses on this thread, which suits a short text.
    pub fn append_text(&mut self, text: Vec<u8>) -> io::Result<()> {
        self.append(Part::compress(text, self.compression)?)?;
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<W> {
        if self.compression == Compression::Gzip {
            let output = &mut self.output;
            output.write_all(&LAST_DEFLATE_BLOCK)?;
            output.write_all(&self.checksum.sum().to_le_bytes())?;
            output.write_all(&self.checksum.amount().to_le_bytes())?;
        }
        self.output.flush()?;
        Ok(self.output)
    }
}
