//! Where bytes come from: a file or a pipe.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

/// An open input.
pub struct Input {
    /// The size, if this is a file and not a pipe.
    pub bytes: Option<u64>,
    name: String,
    stream: Stream,
}

enum Stream {
    File(File),
    Pipe(Box<dyn Read + Send>),
    Object(vortex_file::File),
}

impl Input {
    /// Opens `path`, which may be a URL, or standard input for `-`. Only Vortex is read in place from a store.
    pub fn open(path: &Path, is_vortex: bool) -> Result<Self> {
        let name = name_of(path, "standard input");
        let file = match vortex_file::as_url(path) {
            _ if is_standard_stream(path) => {
                return Ok(Self {
                    bytes: None,
                    name,
                    stream: Stream::Pipe(Box::new(io::stdin())),
                });
            }
            Some(url) if is_vortex => {
                let object = vortex_file::File::open(url)?;
                return Ok(Self {
                    bytes: Some(object.size()),
                    name,
                    stream: Stream::Object(object),
                });
            }
            Some(url) => {
                let mut file = tempfile::tempfile()?;
                vortex_file::remote::download(url, &mut file)?;
                file.rewind()?;
                file
            }
            None => File::open(path)?,
        };
        Self::of_file(name, file)
    }

    /// A file or a pipe that is open already.
    pub fn of_file(name: String, file: File) -> Result<Self> {
        let metadata = file.metadata()?;
        ensure!(!metadata.is_dir(), "is a folder, not a file");
        if !metadata.is_file() {
            return Ok(Self {
                bytes: None,
                name,
                stream: Stream::Pipe(Box::new(file)),
            });
        }
        Ok(Self {
            bytes: Some(metadata.len()),
            name,
            stream: Stream::File(file),
        })
    }

    /// For Vortex.
    pub fn into_vortex(self) -> Result<vortex_file::File> {
        let name = self.name.clone();
        match self.stream {
            Stream::Object(object) => Ok(object),
            _ => Ok(vortex_file::OpenOptions::default().open_handle(self.into_file()?, name)?),
        }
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
            Stream::Object(_) => {}
        }
        Ok(start)
    }

    /// For reading once, from front to back.
    pub fn into_reader(self) -> Box<dyn BufRead + Send> {
        match self.stream {
            Stream::File(file) => Box::new(BufReader::new(file)),
            Stream::Pipe(pipe) => Box::new(BufReader::new(pipe)),
            Stream::Object(_) => Box::new(io::empty()),
        }
    }

    /// For seeking. A pipe is first copied to a temporary file.
    pub fn into_file(self) -> Result<File> {
        match self.stream {
            Stream::File(file) => Ok(file),
            Stream::Pipe(mut pipe) => {
                spool(&mut pipe).context("copying the pipe to a temporary file (see TMPDIR)")
            }
            Stream::Object(_) => bail!("is in an object store"),
        }
    }
}

fn spool(pipe: &mut dyn Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut BufReader::with_capacity(1 << 16, pipe), &mut file)?;
    file.rewind()?;
    Ok(file)
}

/// Opens a Vortex file, object or pipe.
pub fn open_vortex(path: &Path) -> Result<vortex_file::File> {
    Input::open(path, true)
        .and_then(Input::into_vortex)
        .with_context(|| name_of(path, "standard input"))
}

/// What messages call `path`, or `stream` if it is `-`.
pub fn name_of(path: &Path, stream: &str) -> String {
    if is_standard_stream(path) {
        stream.into()
    } else {
        vortex_file::display_name(path)
    }
}

/// Whether `path` is `-`, which stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}
