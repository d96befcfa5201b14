//! Local files. They are read by position and never mapped, so one that shrinks gives an error and not a signal.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use arrow_buffer::Buffer;
use vortex_array::{Error, ErrorKind, Result, error};
use vortex_buffer::BufferMut;

use super::bytes::ByteSource;
use super::version::Version;
use crate::names::since_it_was_found;
use crate::runtime::cache::{Key, unique_id};
use crate::session::Session;

/// A file that stays open, and so stays readable when it is replaced or removed.
pub struct DescriptorSource {
    file: fs::File,
    version: Version,
}

impl DescriptorSource {
    pub fn new(file: fs::File) -> Result<Self> {
        let version = Version::of_file(&file.metadata()?);
        Ok(Self { file, version })
    }
}

impl ByteSource for DescriptorSource {
    fn size(&self) -> u64 {
        self.version.size
    }

    fn read(&self, range: Range<u64>) -> Result<Buffer> {
        read_range(&self.file, range)
    }

    fn version(&self) -> Option<&Version> {
        Some(&self.version)
    }

    fn check_unchanged(&self) -> Result<()> {
        check_version(&self.file, &self.version)
    }
}

/// One version of a file, which is opened when it is read, and closed when the session needs the descriptor.
pub struct PathSource {
    path: PathBuf,
    version: Version,
    session: Session,
    key: Key,
}

impl PathSource {
    pub fn new(path: PathBuf, version: Version, session: Session) -> Self {
        Self {
            path,
            version,
            session,
            key: Key::Descriptor(unique_id()),
        }
    }

    fn descriptor(&self) -> Result<Arc<fs::File>> {
        let descriptors = self.session.descriptors();
        if let Some(file) = descriptors.get(&self.key) {
            return Ok(file);
        }
        let file = fs::File::open(&self.path).map_err(|cause| since_it_was_found(cause.into()));
        let file = Arc::new(file?);
        check_version(&file, &self.version)?;
        descriptors.insert(self.key.clone(), file.clone(), 1);
        Ok(file)
    }
}

impl ByteSource for PathSource {
    fn size(&self) -> u64 {
        self.version.size
    }

    fn read(&self, range: Range<u64>) -> Result<Buffer> {
        read_range(&*self.descriptor()?, range)
    }

    fn version(&self) -> Option<&Version> {
        Some(&self.version)
    }

    fn check_unchanged(&self) -> Result<()> {
        check_version(&*self.descriptor()?, &self.version)
    }
}

impl Drop for PathSource {
    fn drop(&mut self) {
        self.session.descriptors().remove_all([self.key.clone()]);
    }
}

/// Checksums do not show that a whole file was copied over another of its size, as they come with it.
fn check_version(file: &fs::File, version: &Version) -> Result<()> {
    if Version::of_file(&file.metadata()?) != *version {
        return Err(Error::new(
            ErrorKind::Io(io::ErrorKind::Other),
            "the file was replaced or changed after it was found",
        ));
    }
    Ok(())
}

fn read_range(file: &fs::File, range: Range<u64>) -> Result<Buffer> {
    let mut bytes = BufferMut::<u8>::new((range.end - range.start) as usize)?;
    match read_at(file, &mut bytes, range.start) {
        Ok(()) => Ok(bytes.freeze()),
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
            Err(error!(Corrupt, "the file was cut short while it was open"))
        }
        Err(cause) => Err(cause.into()),
    }
}

#[cfg(unix)]
fn read_at(file: &fs::File, out: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, offset)
}

#[cfg(windows)]
fn read_at(file: &fs::File, out: &mut [u8], offset: u64) -> io::Result<()> {
    use std::os::windows::fs::FileExt;

    let mut done = 0;
    while done < out.len() {
        match file.seek_read(&mut out[done..], offset + done as u64)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            read => done += read,
        }
    }
    Ok(())
}
