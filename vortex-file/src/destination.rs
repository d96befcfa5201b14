//! Where a writer's bytes go.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::NamedTempFile;
use vortex_array::{Error, ErrorKind, Result};

use crate::cache::lock;

/// Bytes that are written, and then made final.
pub trait Sink: Write {
    /// Called once, after the last byte.
    fn commit(&mut self) -> Result<()> {
        Ok(self.flush()?)
    }
}

impl Sink for Vec<u8> {}
impl Sink for fs::File {}
impl Sink for io::Stdout {}
impl Sink for Box<dyn Write + Send> {}

static TEMPORARY_FILES: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Removes the temporary files of all unfinished writes, and then calls `exit` before any more can be made.
/// It is for a program's handler of Ctrl-C.
pub fn remove_temporary_files(exit: impl FnOnce()) {
    let all = lock(&TEMPORARY_FILES);
    all.iter().for_each(|path| drop(fs::remove_file(path)));
    exit();
}

/// A file or object that appears when it is committed. Dropping it before that leaves any old one as it was.
pub struct Destination(State);

enum State {
    Temporary(Temporary),
    /// A device or a pipe, which cannot be replaced.
    Stream(fs::File),
    #[cfg(feature = "object_store")]
    Upload(crate::remote::Upload),
    Committed,
}

struct Temporary {
    file: NamedTempFile,
    _listed: Listed,
    path: PathBuf,
    replace: bool,
}

struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        lock(&TEMPORARY_FILES).remove(&self.0);
    }
}

/// The file that writing to `path` would change, even through a link to one that is not there yet.
fn through_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..40 {
        let Ok(target) = fs::read_link(&path) else {
            return Ok(path);
        };
        path = path.with_file_name("").join(target);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

pub(crate) fn already_exists() -> Error {
    Error::new(
        ErrorKind::Io(io::ErrorKind::AlreadyExists),
        "already exists",
    )
}

impl Destination {
    /// For a local path or, with the feature `urls`, a URL. Only with `replace` may something be there already.
    pub fn create(path: impl AsRef<Path>, replace: bool) -> Result<Self> {
        let path = path.as_ref();
        #[cfg(feature = "urls")]
        let upload = |url| crate::remote::upload_to_url(url, replace).map(State::Upload);
        #[cfg(not(feature = "urls"))]
        let upload = crate::needs_urls;
        crate::as_url(path)
            .map_or_else(|| Self::local(path, replace), upload)
            .map(Self)
            .map_err(|it| it.context(crate::display_name(path)))
    }

    /// For an object, which is replaced if it is there. Writing blocks, so keep it off asynchronous threads.
    #[cfg(feature = "object_store")]
    pub fn object(
        store: std::sync::Arc<dyn object_store::ObjectStore>,
        path: object_store::path::Path,
    ) -> Self {
        Self(State::Upload(crate::remote::Upload::new(store, path)))
    }

    fn local(path: &Path, replace: bool) -> Result<State> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|it| it.is_file() && !replace) {
            return Err(already_exists());
        }
        // Renaming would get around a file's lack of permission to write.
        let opened = existing
            .as_ref()
            .map(|_| fs::File::options().write(true).open(path))
            .transpose()?;
        if let Some(stream) = opened.filter(|_| existing.as_ref().is_some_and(|it| !it.is_file())) {
            return Ok(State::Stream(stream));
        }
        let (path, mut options) = (through_links(path)?, fs::File::options());
        #[cfg(unix)]
        if existing.is_some() {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        let (file, _listed) = {
            let (mut all, options) = (lock(&TEMPORARY_FILES), options.write(true).create_new(true));
            let file = tempfile::Builder::new()
                .prefix(".vtx-")
                .make_in(path.with_file_name(""), |name| options.open(name))?;
            all.insert(file.path().into());
            let listed = Listed(file.path().into());
            (file, listed)
        };
        if let Some(old) = existing {
            // Only some users may give a file away. For the others it becomes their own.
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                drop(
                    fchown(&file, Some(old.uid()), Some(old.gid()))
                        .or_else(|_| fchown(&file, None, Some(old.gid()))),
                );
            }
            file.as_file().set_permissions(old.permissions())?;
        }
        Ok(State::Temporary(Temporary {
            file,
            _listed,
            path,
            replace,
        }))
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            State::Temporary(temporary) => temporary.file.as_file_mut().write(bytes),
            State::Stream(stream) => stream.write(bytes),
            #[cfg(feature = "object_store")]
            State::Upload(upload) => upload
                .write(bytes)
                .map(|()| bytes.len())
                .map_err(io::Error::other),
            State::Committed => Err(io::Error::other("the file is finished")),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for Destination {
    fn commit(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.0, State::Committed) {
            State::Temporary(Temporary {
                file,
                path,
                replace,
                _listed,
            }) => {
                file.as_file().sync_all()?;
                if replace {
                    file.persist(&path)
                } else {
                    file.persist_noclobber(&path)
                }
                .map_err(|failure| failure.error)?;
                // The new name then survives a power cut. Not every system can sync a folder.
                drop(fs::File::open(path.with_file_name("")).and_then(|folder| folder.sync_all()));
                Ok(())
            }
            #[cfg(feature = "object_store")]
            State::Upload(upload) => upload.finish(),
            State::Stream(_) | State::Committed => Ok(()),
        }
    }
}
