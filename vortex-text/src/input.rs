//! Where text comes from, and how its bytes become UTF-8. An input can be read any number of times.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use flate2::bufread::MultiGzDecoder;

use crate::copies::TemporaryCopy;
use crate::decoder::Decoded;
use crate::error::{Result, bail, ensure};
use crate::format::TextFormat;

/// Enough to tell the kinds of compression, and the encodings, apart.
const MAGIC_BYTES: u64 = 6;
/// What zstd recommends as the size of its input, rounded.
const COMPRESSED_BUFFER_BYTES: usize = 128 << 10;
/// The largest window that `zstd --long` uses, as a power of two.
const LARGEST_ZSTD_WINDOW: u32 = 31;

pub type ByteStream = Box<dyn Read + Send>;

/// A file, a pipe or some bytes that hold text. Gzip and zstd are recognized by their first bytes, and streamed.
pub struct TextInput {
    pub(crate) name: Arc<str>,
    pub(crate) format: TextFormat,
    place: Mutex<Place>,
}

enum Place {
    Path(PathBuf),
    Memory(Arc<[u8]>),
    Copy(TemporaryCopy),
    Open(Arc<Mutex<Spool>>),
}

impl TextInput {
    /// A file that is open only while it is read, so a table may have thousands.
    pub fn from_path(path: impl Into<PathBuf>, format: TextFormat) -> Self {
        let path = path.into();
        Self::new(path.display().to_string(), Place::Path(path), format)
    }

    /// An open file that can seek. Messages call it `name`.
    pub fn from_file(name: impl Into<String>, file: File, format: TextFormat) -> Self {
        let spool = Spool {
            file: Some(file),
            pipe: None,
        };
        Self::new(name.into(), Place::Open(Arc::new(spool.into())), format)
    }

    /// What has been written to `copy`.
    pub fn from_copy(name: impl Into<String>, copy: TemporaryCopy, format: TextFormat) -> Self {
        Self::new(name.into(), Place::Copy(copy), format)
    }

    /// A stream. It is copied to a temporary file as it is read, in case it has to be read again.
    pub fn from_pipe(
        name: impl Into<String>,
        pipe: impl Read + Send + 'static,
        format: TextFormat,
    ) -> Self {
        Self::new(name.into(), Place::Open(Spool::of_pipe(pipe)), format)
    }

    /// Bytes in memory.
    pub fn from_bytes(
        name: impl Into<String>,
        bytes: impl Into<Arc<[u8]>>,
        format: TextFormat,
    ) -> Self {
        Self::new(name.into(), Place::Memory(bytes.into()), format)
    }

    /// Its syntax.
    pub fn format(&self) -> TextFormat {
        self.format
    }

    fn new(name: String, place: Place, format: TextFormat) -> Self {
        Self {
            name: name.into(),
            format,
            place: Mutex::new(place),
        }
    }

    /// The text from its start, without a byte-order mark. What was UTF-8 already is yet to be checked.
    pub(crate) fn open(&self, encoding: Option<&'static Encoding>) -> Result<ByteStream> {
        decoded(decompressed(self.raw_bytes()?)?, encoding)
    }

    fn raw_bytes(&self) -> Result<ByteStream> {
        let mut place = self.place.lock().unwrap_or_else(PoisonError::into_inner);
        let spool = match &*place {
            Place::Memory(bytes) => return Ok(Box::new(Cursor::new(bytes.clone()))),
            Place::Copy(copy) => return Ok(Box::new(copy.reader())),
            Place::Open(spool) => spool.clone(),
            Place::Path(path) if is_regular_file(path)? => return Ok(Box::new(File::open(path)?)),
            // A named pipe gives its bytes only once.
            Place::Path(path) => Spool::of_pipe(File::open(path)?),
        };
        *place = Place::Open(spool.clone());
        Ok(Box::new(SpoolReader { spool, position: 0 }))
    }
}

fn is_regular_file(path: &Path) -> Result<bool> {
    let metadata = path.metadata()?;
    ensure!(!metadata.is_dir(), "is a folder, not a file");
    Ok(metadata.is_file())
}

/// A file that several readers share, and the pipe that continues it.
struct Spool {
    /// `None` until a pipe is first read.
    file: Option<File>,
    pipe: Option<ByteStream>,
}

impl Spool {
    fn of_pipe(pipe: impl Read + Send + 'static) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self {
            file: None,
            pipe: Some(Box::new(pipe)),
        }))
    }

    fn read_at(&mut self, position: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile().map_err(copy_error)?),
        };
        file.seek(SeekFrom::Start(position))?;
        let mut count = file.read(buffer)?;
        // The reader that is furthest ahead extends the file for the others.
        if count == 0
            && !buffer.is_empty()
            && let Some(pipe) = &mut self.pipe
        {
            count = pipe.read(buffer)?;
            if let Err(error) = file.write_all(&buffer[..count]) {
                // These bytes are lost, so no reader may go on past them.
                self.pipe = Some(Box::new(BrokenCopy(error.kind())));
                return Err(copy_error(error));
            }
            if count == 0 {
                self.pipe = None;
            }
        }
        Ok(count)
    }
}

fn copy_error(error: io::Error) -> io::Error {
    let message = format!("copying the pipe to a temporary file (see TMPDIR): {error}");
    io::Error::new(error.kind(), message)
}

/// Stands in for a pipe of which some bytes could not be kept.
struct BrokenCopy(io::ErrorKind);

impl Read for BrokenCopy {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(copy_error(self.0.into()))
    }
}

struct SpoolReader {
    spool: Arc<Mutex<Spool>>,
    position: u64,
}

impl Read for SpoolReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut spool = self.spool.lock().unwrap_or_else(PoisonError::into_inner);
        let count = spool.read_at(self.position, buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

fn read_magic(stream: &mut ByteStream) -> io::Result<Vec<u8>> {
    let mut magic = Vec::new();
    stream.take(MAGIC_BYTES).read_to_end(&mut magic)?;
    Ok(magic)
}

fn decompressed(mut stream: ByteStream) -> Result<ByteStream> {
    let magic = read_magic(&mut stream)?;
    let stream = Cursor::new(magic.clone()).chain(stream);
    let buffered = |stream| BufReader::with_capacity(COMPRESSED_BUFFER_BYTES, stream);
    match magic[..] {
        [0x1f, 0x8b, ..] => Ok(Box::new(MultiGzDecoder::new(buffered(stream)))),
        // A frame of data, or one to be skipped, with which `pzstd` starts.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(buffered(stream))?;
            decoder.window_log_max(LARGEST_ZSTD_WINDOW)?;
            Ok(Box::new(decoder))
        }
        [b'P', b'K', 3, 4, ..] => {
            bail!("is a zip archive or a workbook, not text; unpack it, or save it as CSV")
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0] | [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A'] => {
            bail!("xz and bzip2 are unsupported; decompress it into a pipe")
        }
        _ => Ok(Box::new(stream)),
    }
}

fn decoded(mut stream: ByteStream, given: Option<&'static Encoding>) -> Result<ByteStream> {
    let mut magic = read_magic(&mut stream)?;
    ensure!(
        !matches!(magic[..], [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..]),
        "UTF-32 is unsupported; save it as UTF-8"
    );
    let encoding = match (Encoding::for_bom(&magic), given, &magic[..]) {
        (Some((marked, mark_bytes)), ..) => {
            // A program that knows nothing of the mark may have added a second.
            let mark: Vec<u8> = magic.drain(..mark_bytes).collect();
            if magic.starts_with(&mark) {
                magic.drain(..mark_bytes);
            }
            marked
        }
        (None, Some(given), _) => given,
        // ASCII in UTF-16 has a zero beside each letter.
        (None, None, [1..=0x7f, 0, ..]) => UTF_16LE,
        (None, None, [0, 1..=0x7f, ..]) => UTF_16BE,
        (None, None, _) => UTF_8,
    };
    let stream = Cursor::new(magic).chain(stream);
    // Blocks are checked to be UTF-8 on the threads that read them.
    if encoding == UTF_8 {
        return Ok(Box::new(stream));
    }
    Ok(Box::new(Decoded::new(
        std::io::BufReader::new(stream),
        encoding,
    )))
}
