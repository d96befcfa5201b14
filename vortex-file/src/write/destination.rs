//! A path or a URL that is written whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use vortex_array::Result;

use super::sink::Sink;
use super::temporary::TemporaryFile;
use crate::names::{already_exists, as_url, display_name};
#[cfg(feature = "object_store")]
use crate::remote::{Existing, PartSizes, Upload, UploadTarget};
use crate::runtime::process::ProcessBound;
use crate::session::Session;

/// A file or object that appears when it is committed. Dropping it before that leaves any old one as it was, and a
/// forked child leaves it alone.
///
/// ```
/// use std::io::Write;
///
/// use vortex_file::{Destination, Sink};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("notes.txt");
/// let mut notes = Destination::create(&path, false)?;
/// notes.write_all(b"any format")?;
/// assert!(!path.exists());
/// notes.commit()?;
/// assert!(path.exists());
/// # Ok::<(), vortex_file::Error>(())
/// ```
pub struct Destination(ProcessBound<Writing>);

enum Writing {
    Temporary(TemporaryFile),
    /// A device, a pipe or the caller's own stream, which cannot be replaced.
    Stream(Box<dyn Write + Send + Sync>),
    #[cfg(feature = "object_store")]
    Upload(Upload),
    Committed,
}

impl Writing {
    fn local(path: &Path, replace: bool) -> Result<Self> {
        let old = fs::metadata(path).ok();
        if let Some(old) = &old {
            if old.is_file() && !replace {
                return Err(already_exists());
            }
            // Renaming would get around a file's lack of permission to write.
            let opened = fs::File::options().write(true).open(path)?;
            if !old.is_file() {
                return Ok(Self::Stream(Box::new(opened)));
            }
        }
        Ok(Self::Temporary(TemporaryFile::new(path, old, replace)?))
    }

    #[cfg(feature = "urls")]
    fn at_url(url: &str, replace: bool, session: &Session) -> Result<Self> {
        let existing = if replace {
            Existing::Replace
        } else {
            Existing::Keep
        };
        crate::remote::upload_to_url(url, existing, session).map(Self::Upload)
    }

    #[cfg(not(feature = "urls"))]
    fn at_url(_: &str, _: bool, _: &Session) -> Result<Self> {
        Err(crate::names::needs_urls())
    }
}

impl Destination {
    /// For a local path or, with the feature `urls`, a URL. Only with `replace` may something be there, now or when
    /// it is committed.
    pub fn create(path: impl AsRef<Path>, replace: bool) -> Result<Self> {
        Self::in_session(path.as_ref(), replace, &Session::default())
    }

    pub(super) fn in_session(path: &Path, replace: bool, session: &Session) -> Result<Self> {
        let writing = match as_url(path) {
            Some(url) => Writing::at_url(url, replace, session),
            None => Writing::local(path, replace),
        };
        let writing = writing.map_err(|error| error.context(display_name(path)))?;
        Ok(Self(ProcessBound::new(writing)))
    }

    /// For a stream, which gets the bytes as they come, and is flushed at the commit. It keeps those of a failed write.
    pub fn stream(stream: impl Write + Send + Sync + 'static) -> Self {
        Self(ProcessBound::new(Writing::Stream(Box::new(stream))))
    }

    /// For an object, which is replaced if it is there. Writing blocks, so keep it off asynchronous threads.
    #[cfg(feature = "object_store")]
    pub fn object(
        store: std::sync::Arc<dyn object_store::ObjectStore>,
        path: object_store::path::Path,
    ) -> Self {
        let target = UploadTarget {
            store,
            path,
            existing: Existing::Replace,
        };
        let upload = Upload::new(target, PartSizes::Growing);
        Self(ProcessBound::new(Writing::Upload(upload)))
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.get_mut().map_err(io::Error::other)? {
            Writing::Temporary(temporary) => temporary.file().write(bytes),
            Writing::Stream(stream) => stream.write(bytes),
            #[cfg(feature = "object_store")]
            Writing::Upload(upload) => {
                upload.write(bytes).map_err(io::Error::other)?;
                Ok(bytes.len())
            }
            Writing::Committed => Err(io::Error::other("the file is finished")),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for Destination {
    fn commit(&mut self) -> Result<()> {
        match std::mem::replace(self.0.get_mut()?, Writing::Committed) {
            Writing::Temporary(temporary) => temporary.commit(),
            #[cfg(feature = "object_store")]
            Writing::Upload(upload) => upload.finish(),
            Writing::Stream(mut stream) => Ok(stream.flush()?),
            Writing::Committed => Ok(()),
        }
    }
}
