//! Where bytes go: a file that appears whole or not at all, or a pipe.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use crate::input::is_standard_stream;

/// An open output. Dropping it without [`Output::commit`] leaves an existing file as it was.
pub struct Output {
    writer: BufWriter<Box<dyn Write + Send>>,
    bytes: u64,
    pending: Option<PendingFile>,
}

struct PendingFile {
    temporary: NamedTempFile,
    path: PathBuf,
    replace: bool,
}

impl Output {
    /// Opens `path`, or standard output for `-`. Only with `force` may a file be there already.
    pub fn create(path: &Path, force: bool) -> Result<Self> {
        let new = |writer: Box<dyn Write + Send>, pending| Self { writer: BufWriter::new(writer), bytes: 0, pending };
        if is_standard_stream(path) {
            return Ok(new(Box::new(io::stdout()), None));
        }
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            // A device or a named pipe is written to, never replaced.
            return Ok(new(Box::new(File::options().write(true).open(path)?), None));
        }
        ensure!(force || existing.is_none(), "already exists; use --force to replace it");

        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        let temporary = tempfile::Builder::new().prefix(".vtx-").make_in(folder, |name| File::create_new(name))?;
        if let Some(metadata) = existing {
            temporary.as_file().set_permissions(metadata.permissions())?;
        }
        Ok(new(Box::new(temporary.as_file().try_clone()?), Some(PendingFile { temporary, path, replace: force })))
    }

    /// Makes the file appear, and gives its size.
    pub fn commit(mut self) -> Result<u64> {
        self.writer.flush()?;
        if let Some(PendingFile { temporary, path, replace }) = self.pending {
            temporary.as_file().sync_all()?;
            let persisted = if replace { temporary.persist(path) } else { temporary.persist_noclobber(path) };
            persisted.map_err(|failure| failure.error)?;
        }
        Ok(self.bytes)
    }
}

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
