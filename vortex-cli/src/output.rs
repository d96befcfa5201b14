//! Where bytes go: a file that appears whole or not at all, or a pipe.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use vortex_file::{Destination, ErrorKind, Sink};

use crate::input::is_standard_stream;

/// The Parquet crate passes on 8 KiB at a time, which would each be a system call.
const BUFFER_BYTES: usize = 256 << 10;

/// An open output. Dropping it without [`Output::commit`] leaves an existing file as it was.
pub struct Output {
    writer: BufWriter<Box<dyn Sink + Send>>,
    bytes: u64,
}

impl Output {
    /// Opens `path`, which may be a URL, or standard output for `-`. Only with `force` may a file be there already.
    pub fn create(path: &Path, force: bool) -> Result<Self> {
        let sink: Box<dyn Sink + Send> = if is_standard_stream(path) {
            Box::new(StandardOutput)
        } else {
            match Destination::create(path, force) {
                Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::AlreadyExists) => {
                    bail!("already exists; use --force to replace it")
                }
                created => Box::new(created?),
            }
        };
        Ok(Self {
            writer: BufWriter::with_capacity(BUFFER_BYTES, sink),
            bytes: 0,
        })
    }

    /// Makes the file appear, and gives its size.
    pub fn commit(mut self) -> Result<u64> {
        self.writer.flush()?;
        self.writer.get_mut().commit()?;
        Ok(self.bytes)
    }
}

/// Whether what is written to `path` shows only once it is committed. A pipe or a device shows it at once.
pub fn can_be_abandoned(path: &Path) -> bool {
    let is_stream = path.metadata().is_ok_and(|found| !found.is_file());
    !is_standard_stream(path) && !is_stream
}

/// The Vortex writer only flushes it, and leaves the commit to the command.
impl Sink for Output {}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.writer.write(bytes)?;
        self.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Standard output. It remembers a closed pipe, which an error alone cannot tell from a broken connection.
pub struct StandardOutput;

static READER_LEFT: AtomicBool = AtomicBool::new(false);

impl StandardOutput {
    /// Whether a write failed because the reader had seen enough.
    pub fn is_closed() -> bool {
        READER_LEFT.load(Ordering::Relaxed)
    }

    fn remember(error: &io::Error) {
        if error.kind() == io::ErrorKind::BrokenPipe {
            READER_LEFT.store(true, Ordering::Relaxed);
        }
    }
}

impl Sink for StandardOutput {}

impl Write for StandardOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes).inspect_err(Self::remember)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().inspect_err(Self::remember)
    }
}
