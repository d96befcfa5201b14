//! A local file that is written beside its place, and then renamed into it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use tempfile::NamedTempFile;
use vortex_array::Result;

use crate::runtime::process::{PerProcess, lock};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;
/// Until it has the permissions of the file that it replaces, only its owner may open it.
#[cfg(unix)]
const OWNER_ONLY: u32 = 0o600;

/// The temporary files of this process's unfinished writes.
fn unfinished() -> &'static Mutex<BTreeSet<PathBuf>> {
    static UNFINISHED: PerProcess<Mutex<BTreeSet<PathBuf>>> = PerProcess::new();
    UNFINISHED.get_or_init(Mutex::default)
}

/// Removes the temporary files of all unfinished writes, and the parts of unfinished uploads, and then calls `exit`
/// before any more can be made. It is for a program's handler of Ctrl-C.
pub fn remove_temporary_files(exit: impl FnOnce()) {
    let paths = lock(unfinished());
    for path in paths.iter() {
        drop(fs::remove_file(path));
    }
    #[cfg(feature = "object_store")]
    crate::remote::with_uploads_aborted(exit);
    #[cfg(not(feature = "object_store"))]
    exit();
}

/// Dropping it removes the file.
pub struct TemporaryFile {
    file: NamedTempFile,
    _listed: Listed,
    target: PathBuf,
    replace: bool,
}

/// An entry among the [`unfinished`] files.
struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        lock(unfinished()).remove(&self.0);
    }
}

/// The file that writing to `path` would change, even through a link to one that is not there yet.
fn through_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else {
            return Ok(path);
        };
        path = path.with_file_name("").join(target);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

fn take_over_access(file: &fs::File, old: &fs::Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only some users may give a file away. For the others it becomes their own.
        if fchown(file, Some(old.uid()), Some(old.gid())).is_err() {
            drop(fchown(file, None, Some(old.gid())));
        }
    }
    file.set_permissions(old.permissions())
}

impl TemporaryFile {
    /// For the file at `path`, which now has the metadata `old` if it is there.
    pub fn new(path: &Path, old: Option<fs::Metadata>, replace: bool) -> Result<Self> {
        let target = through_links(path)?;
        let mut options = fs::File::options();
        options.write(true).create_new(true);
        #[cfg(unix)]
        if old.is_some() {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, OWNER_ONLY);
        }
        let mut paths = lock(unfinished());
        let file = tempfile::Builder::new()
            .prefix(".vtx-")
            .make_in(target.with_file_name(""), |name| options.open(name))?;
        paths.insert(file.path().into());
        drop(paths);
        let temporary = Self {
            _listed: Listed(file.path().into()),
            file,
            target,
            replace,
        };
        if let Some(old) = old {
            take_over_access(temporary.file.as_file(), &old)?;
        }
        Ok(temporary)
    }

    pub fn file(&mut self) -> &mut fs::File {
        self.file.as_file_mut()
    }

    /// Syncs the file, and gives it its name.
    pub fn commit(mut self) -> Result<()> {
        self.file.as_file().sync_all()?;
        if self.replace {
            // Unlike `persist`, this replaces a file that is open on Windows too.
            fs::rename(self.file.path(), &self.target)?;
            self.file.disable_cleanup(true);
        } else {
            let renamed = self.file.persist_noclobber(&self.target);
            renamed.map_err(|failure| failure.error)?;
        }
        // The new name then survives a power cut. Not every system can sync a folder.
        if let Ok(folder) = fs::File::open(self.target.with_file_name("")) {
            drop(folder.sync_all());
        }
        Ok(())
    }
}
