//! A file that several threads read at once.

use std::fs::File;
use std::io::{self, BufReader, Read};
#[cfg(unix)]
use std::os::unix::fs::FileExt;
#[cfg(windows)]
use std::os::windows::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use vortex_file::ByteSource;

/// The crate streams only the header of each page, which is seldom longer than this.
const HEADER_BYTES: usize = 512;

/// A file with a position for each clone. Clones of a `File` share theirs, so threads would disturb each other.
#[derive(Clone)]
pub struct SharedFile {
    bytes: Storage,
    length: u64,
    position: u64,
}

#[derive(Clone)]
enum Storage {
    Local(Arc<File>),
    Remote(Arc<dyn ByteSource>),
}

impl SharedFile {
    pub fn local(file: File) -> io::Result<Self> {
        Ok(Self {
            length: file.metadata()?.len(),
            position: 0,
            bytes: Storage::Local(Arc::new(file)),
        })
    }

    pub fn remote(object: Arc<dyn ByteSource>) -> Self {
        Self {
            length: object.size(),
            position: 0,
            bytes: Storage::Remote(object),
        }
    }

    fn at(&self, position: u64) -> Self {
        Self {
            position,
            ..self.clone()
        }
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &self.bytes {
            #[cfg(unix)]
            Storage::Local(file) => file.read_at(buffer, self.position)?,
            #[cfg(windows)]
            Storage::Local(file) => file.seek_read(buffer, self.position)?,
            Storage::Remote(_) if self.position >= self.length => 0,
            Storage::Remote(object) => {
                let end = self.length.min(self.position + buffer.len() as u64);
                let bytes = object.read(self.position..end).map_err(io::Error::other)?;
                buffer[..bytes.len()].copy_from_slice(&bytes);
                bytes.len()
            }
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(HEADER_BYTES, self.at(position)))
    }

    fn get_bytes(&self, position: u64, length: usize) -> Result<Bytes, ParquetError> {
        if position.saturating_add(length as u64) > self.length {
            return Err(ParquetError::EOF(format!(
                "{length} bytes at {position} lie past the end of the file"
            )));
        }
        let mut bytes = vec![0; length];
        self.at(position).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
