//! Where bytes come from: a file or a pipe.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// An open input.
pub struct Input {
    /// The size, if this is a file and not a pipe.
    pub bytes: Option<u64>,
    stream: Stream,
}

enum Stream {
    File(File),
    Pipe(Box<dyn Read + Send>),
}

impl Input {
    /// Opens `path`, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        if is_standard_stream(path) {
            return Ok(Self { bytes: None, stream: Stream::Pipe(Box::new(io::stdin())) });
        }
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        ensure!(!metadata.is_dir(), "is a folder, not a file");
        Ok(match metadata.is_file() {
            true => Self { bytes: Some(metadata.len()), stream: Stream::File(file) },
            false => Self { bytes: None, stream: Stream::Pipe(Box::new(file)) },
        })
    }

    /// The first `count` bytes, or fewer at the end. They will be read again.
    pub fn peek(&mut self, count: u64) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        match &mut self.stream {
            Stream::File(file) => {
                file.take(count).read_to_end(&mut start)?;
                file.rewind()?;
            }
            Stream::Pipe(pipe) => {
                pipe.take(count).read_to_end(&mut start)?;
                let rest = std::mem::replace(pipe, Box::new(io::empty()));
                *pipe = Box::new(io::Cursor::new(start.clone()).chain(rest));
            }
        }
        Ok(start)
    }

    /// For reading once, from front to back.
    pub fn into_reader(self) -> Box<dyn BufRead + Send> {
        match self.stream {
            Stream::File(file) => Box::new(BufReader::new(file)),
            Stream::Pipe(pipe) => Box::new(BufReader::new(pipe)),
        }
    }

    /// For seeking. A pipe is first copied to a temporary file.
    pub fn into_file(self) -> Result<File> {
        match self.stream {
            Stream::File(file) => Ok(file),
            Stream::Pipe(mut pipe) => spool(&mut pipe).context("copying the pipe to a temporary file (see TMPDIR)"),
        }
    }
}

fn spool(pipe: &mut dyn Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut BufReader::with_capacity(1 << 16, pipe), &mut file)?;
    file.rewind()?;
    Ok(file)
}

/// Whether `path` is `-`, which stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}
