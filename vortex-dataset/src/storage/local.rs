//! A folder on a local or mounted file system.
//!
//! A file is written as a hidden draft beside its place, so that other tools never see half of one.

use std::collections::BTreeSet;
use std::fs::{self, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::NamedTempFile;
use vortex_array::Result;
use vortex_file::{Session, Sink};

use super::interface::{Entry, FileSink, Liveness, Storage};
use crate::errors::in_path;
use crate::names::{DRAFT_SUFFIX, draft_name};

/// Syncing is waiting, and a file system commits together what waits together.
const SYNCS_AT_ONCE: usize = 32;
/// Another change may remove an empty folder just after we made it.
const MOST_TRIES_TO_MAKE_FOLDER: usize = 8;

pub struct LocalFolder {
    root: PathBuf,
    session: Session,
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(cause) => Err(cause),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn draft_of(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(draft_name(&name))
}

/// Its names then survive a power cut. Not every system can sync a folder.
fn sync_folder(folder: &Path) {
    if let Ok(folder) = fs::File::open(folder) {
        drop(folder.sync_all());
    }
}

/// Does `work` for each path, on threads that are only there to wait for the disk.
fn wait_for_each(paths: &[&Path], work: impl Fn(&Path) -> Result<()> + Sync) -> Result<()> {
    let each = |some: &[&Path]| some.iter().try_for_each(|path| work(path));
    let mut shares = paths.chunks(paths.len().div_ceil(SYNCS_AT_ONCE).max(1));
    let own_share = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for share in shares {
            match std::thread::Builder::new().spawn_scoped(scope, move || each(share)) {
                Ok(thread) => threads.push(thread),
                Err(_) => each(share)?,
            }
        }
        each(own_share)?;
        for thread in threads {
            match thread.join() {
                Ok(outcome) => outcome?,
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
        Ok(())
    })
}

/// An empty file beside `path`, whose name starts as that of `path` does.
fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let create = |name: &Path| fs::File::create_new(name);
    tempfile::Builder::new()
        .prefix(path.file_name().unwrap_or_default())
        .suffix(DRAFT_SUFFIX)
        .make_in(folder_of(path), create)
}

/// Makes an empty file, with the access that all of `others` give, if there are any.
#[cfg(unix)]
fn create_like(path: &Path, others: &[fs::Metadata]) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};

    const OWNER: u32 = 0o600;
    const GROUP: u32 = 0o070;
    let Some(first) = others.first() else {
        return fs::File::create_new(path).map(drop);
    };
    let mut options = fs::File::options();
    let file = options
        .write(true)
        .create_new(true)
        .mode(OWNER)
        .open(path)?;
    let mut mode = others.iter().fold(0o777, |mode, other| mode & other.mode());
    let has_one_group = others.iter().all(|other| other.gid() == first.gid());
    // Only some users may give a file away. For the others it becomes their own.
    let keeps_group = fchown(&file, Some(first.uid()), Some(first.gid())).is_ok()
        || fchown(&file, None, Some(first.gid())).is_ok();
    if !has_one_group || !keeps_group {
        // Its group is then just anyone.
        mode &= !GROUP | mode << 3;
    }
    file.set_permissions(fs::Permissions::from_mode(mode | OWNER))
}

#[cfg(not(unix))]
fn create_like(path: &Path, _: &[fs::Metadata]) -> io::Result<()> {
    fs::File::create_new(path).map(drop)
}

/// Fails if the last `depth` names of `folder` lead to folders that are spelled otherwise, whose rows have other values.
/// macOS and Windows ignore case, and Windows a final dot.
fn check_spelling(folder: &Path, depth: usize) -> io::Result<()> {
    let real = match folder.canonicalize() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Err(cause),
        // Not every drive can tell.
        Err(_) => return Ok(()),
        Ok(real) => real,
    };
    for (wanted, found) in folder.iter().rev().zip(real.iter().rev()).take(depth) {
        let (wanted, found) = (wanted.to_string_lossy(), found.to_string_lossy());
        if wanted != found && wanted.trim_end_matches('.').eq_ignore_ascii_case(&found) {
            let message = format!("this file system cannot tell {wanted:?} from {found:?}");
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
    }
    Ok(())
}

/// Makes something in `folder`, and the folder first if need be.
fn make_in<T>(folder: &Path, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    for _ in 0..MOST_TRIES_TO_MAKE_FOLDER {
        match make() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                unless_missing(fs::create_dir_all(folder))?;
            }
            outcome => return outcome,
        }
    }
    make()
}

impl LocalFolder {
    pub fn new(root: &Path, session: &Session) -> Self {
        Self {
            root: root.into(),
            session: session.clone(),
        }
    }

    /// The folders from each of `paths` up to the root. Each comes after those that are in it.
    fn folders_around<'a>(&self, paths: &'a [PathBuf]) -> Vec<&'a Path> {
        let mut folders = BTreeSet::new();
        for path in paths {
            let around = path.ancestors().skip(1);
            folders.extend(around.take_while(|folder| folder.starts_with(&self.root)));
        }
        folders.into_iter().rev().collect()
    }

    fn sync_folders(folders: &[&Path]) -> Result<()> {
        wait_for_each(folders, |folder| {
            sync_folder(folder);
            Ok(())
        })
    }
}

impl Storage for LocalFolder {
    fn is_remote(&self) -> bool {
        false
    }

    fn path_of(&self, key: &str) -> PathBuf {
        self.root.join(key)
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let folder = self.path_of(folder);
        let read = || {
            let Some(names) = unless_missing(fs::read_dir(&folder))? else {
                return Ok(Vec::new());
            };
            // All the names come first, so that they are as nearly of one moment as can be.
            let names: Vec<_> = names.collect::<io::Result<_>>()?;
            let mut entries = Vec::new();
            for name in names {
                let modified = match unless_missing(name.metadata())? {
                    Some(metadata) => metadata.modified()?,
                    None => SystemTime::now(),
                };
                entries.push(Entry {
                    name: name.file_name().to_string_lossy().into_owned(),
                    modified,
                });
            }
            Ok(entries)
        };
        read().map_err(in_path(&folder))
    }

    fn read(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let path = self.path_of(key);
        unless_missing(fs::read(&path)).map_err(in_path(&path))
    }

    fn create(&self, key: &str, bytes: Vec<u8>) -> Result<bool> {
        let path = self.path_of(key);
        let create = || {
            if path.try_exists()? {
                return Ok(false);
            }
            let mut draft = temporary_beside(&path)?;
            draft.write_all(&bytes)?;
            draft.as_file().sync_all()?;
            match draft.persist_noclobber(&path) {
                Ok(_) => sync_folder(folder_of(&path)),
                Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => {
                    return Ok(false);
                }
                Err(failure) => return Err(failure.error),
            }
            Ok(true)
        };
        create().map_err(in_path(&path))
    }

    fn claim(&self, key: &str) -> Result<Option<fs::File>> {
        let path = self.path_of(key);
        let folder = folder_of(&path);
        let claim = || {
            let draft = make_in(folder, || temporary_beside(&path))?;
            // It is locked before it has its name, or it could be seen as dead. Where there are no locks, others
            // cannot take one either, and go by its age.
            drop(draft.as_file().lock());
            draft.persist(&path).map_err(|failure| failure.error)
        };
        let claim = claim().map_err(in_path(&self.root))?;
        // No file of the change may outlast a power cut that this does not.
        sync_folder(folder);
        Ok(Some(claim))
    }

    fn renew(&self, key: &str) -> Result<bool> {
        let path = self.path_of(key);
        let touch = || {
            let claim = fs::File::options().write(true).open(&path)?;
            claim.set_modified(SystemTime::now())
        };
        let touched = unless_missing(touch()).map_err(in_path(&path))?;
        Ok(touched.is_some())
    }

    fn liveness(&self, key: &str) -> Liveness {
        let Ok(claim) = fs::File::open(self.path_of(key)) else {
            return Liveness::Unknown;
        };
        match claim.try_lock_shared() {
            Ok(()) => Liveness::Dead,
            Err(TryLockError::WouldBlock) => Liveness::Alive,
            Err(TryLockError::Error(_)) => Liveness::Unknown,
        }
    }

    fn start_file(&self, key: &str, replaces: &[String]) -> Result<FileSink> {
        let draft = self.path_of_unpublished(key);
        let folder = folder_of(&draft);
        let mut replaced = Vec::new();
        for path in replaces.iter().map(|key| self.path_of(key)) {
            replaced.push(fs::metadata(&path).map_err(in_path(&path))?);
        }
        let create = || {
            check_spelling(folder, key.matches('/').count())?;
            create_like(&draft, &replaced)
        };
        make_in(folder, create).map_err(in_path(folder))?;
        Ok(FileSink::new(Draft(draft)))
    }

    fn adopt(&self, moves: &[(String, String)]) -> Result<()> {
        for (from, to) in moves {
            let from = self.path_of(from);
            fs::rename(&from, self.path_of_unpublished(to)).map_err(in_path(&from))?;
        }
        Ok(())
    }

    fn path_of_unpublished(&self, key: &str) -> PathBuf {
        draft_of(&self.path_of(key))
    }

    fn publish(&self, keys: &[String]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let paths: Vec<_> = keys.iter().map(|key| self.path_of(key)).collect();
        let borrowed: Vec<_> = paths.iter().map(PathBuf::as_path).collect();
        wait_for_each(&borrowed, |path| {
            let draft = fs::File::options().write(true).open(draft_of(path));
            draft
                .and_then(|draft| draft.sync_all())
                .map_err(in_path(path))
        })?;
        for path in &paths {
            fs::rename(draft_of(path), path).map_err(in_path(path))?;
        }
        let mut folders = self.folders_around(&paths);
        // The root may be new too.
        folders.extend(self.root.parent());
        Self::sync_folders(&folders)
    }

    fn remove(&self, keys: &[String]) -> Result<()> {
        let paths: Vec<_> = keys.iter().map(|key| self.path_of(key)).collect();
        let remove = |path: &PathBuf| {
            if unless_missing(fs::remove_file(path))?.is_none() {
                unless_missing(fs::remove_file(draft_of(path)))?;
            }
            Ok(())
        };
        let outcomes = self.session.parallel_map(&paths, remove);
        for (outcome, path) in outcomes.zip(&paths) {
            outcome.map_err(in_path(path))?;
        }
        let mut folders = self.folders_around(&paths);
        // Only an empty folder goes.
        folders.retain(|&folder| folder == self.root || fs::remove_dir(folder).is_err());
        Self::sync_folders(&folders)
    }
}

/// A data file that is open only while bytes are added, so that many partitions need no more descriptors than one.
struct Draft(PathBuf);

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut file = fs::File::options().append(true).open(&self.0)?;
        file.write_all(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for Draft {}
