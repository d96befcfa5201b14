//! Finding what is in a folder or under a URL, whatever changes are under way.

use std::path::{Path, PathBuf};
use std::{fs, io};

use foldhash::HashSet;
use vortex_array::Result;
use vortex_file::{FileEntry, Session, as_url};

use crate::errors::in_path;
use crate::names::JOURNAL;
use crate::pattern::{Pattern, Progress, has_extension};

/// A file, with its path below the folder that was listed.
pub type KeyedFile = (String, FileEntry);

pub struct Found {
    pub files: Vec<KeyedFile>,
    /// The folders that have a journal. Each is empty, or ends with `/`.
    pub tables: Vec<String>,
}

/// The files under `folder` that match, in no order.
pub fn find_files(folder: &Path, pattern: &Pattern, session: &Session) -> Result<Found> {
    let Some(url) = as_url(folder) else {
        return walk(folder, pattern, session);
    };
    let mut files = FileEntry::list(url, session)?;
    let tables: HashSet<_> = files.iter().filter_map(|(key, _)| table_of(key)).collect();
    let tables = tables.into_iter().map(String::from).collect();
    drop_folder_markers(&mut files);
    files.retain(|(key, _)| pattern.admits_key(key));
    Ok(Found { files, tables })
}

/// The folder of the table in whose journal `key` is, if it is in one.
fn table_of(key: &str) -> Option<&str> {
    let (folder, _name) = key.rsplit_once('/')?;
    let table = folder.strip_suffix(JOURNAL)?;
    (table.is_empty() || table.ends_with('/')).then_some(table)
}

/// Consoles and Hadoop mark a folder with an empty object, which is listed without its closing `/`.
fn drop_folder_markers(objects: &mut Vec<KeyedFile>) {
    let is_empty = |entry: &FileEntry| entry.version().size == 0;
    objects.retain(|(key, entry)| !is_empty(entry) || has_extension(key));
    if !objects.iter().any(|(_, entry)| is_empty(entry)) {
        return;
    }
    // What is named like a file and holds none is a damaged file, which must not pass unnoticed.
    let mut folders = HashSet::default();
    for (key, _) in objects.iter() {
        folders.extend(key.match_indices('/').map(|(end, _)| key[..end].to_owned()));
    }
    objects.retain(|(key, entry)| !is_empty(entry) || !folders.contains(key));
}

/// A folder that a walk has yet to read.
struct Folder {
    path: PathBuf,
    /// Its path below the walk's start, with a `/` after each name.
    below: String,
    progress: Progress,
    /// The real paths of the folders in which the walk followed a link to get here.
    links_from: Vec<PathBuf>,
}

/// What belongs to the table in one folder.
#[derive(Default)]
struct Contents {
    folders: Vec<Folder>,
    files: Vec<(String, PathBuf)>,
    has_journal: bool,
}

impl Folder {
    fn read(&self, pattern: &Pattern) -> io::Result<Contents> {
        let mut contents = Contents::default();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            let name = entry.file_name();
            let name = name.to_string_lossy();
            contents.has_journal |= name == JOURNAL;
            let kind = entry.file_type()?;
            let is_linked_folder = kind.is_symlink() && entry.path().is_dir();
            if !kind.is_dir() && !is_linked_folder {
                if pattern.admits(&self.progress, &name) {
                    let below = [&self.below, &*name].concat();
                    contents.files.push((below, entry.path()));
                }
                continue;
            }
            let Some(progress) = pattern.enter(&self.progress, &name) else {
                continue;
            };
            let mut links_from = self.links_from.clone();
            if is_linked_folder {
                links_from.push(self.path.canonicalize()?);
                let target = entry.path().canonicalize()?;
                if links_from.iter().any(|from| from.starts_with(&target)) {
                    // It leads back up, and would give the same files again for ever.
                    continue;
                }
            }
            contents.folders.push(Self {
                path: entry.path(),
                below: format!("{}{name}/", self.below),
                progress,
                links_from,
            });
        }
        Ok(contents)
    }
}

/// The files under `start` that match. All the folders of one depth are read side by side.
fn walk(start: &Path, pattern: &Pattern, session: &Session) -> Result<Found> {
    let mut files = Vec::new();
    let mut tables = Vec::new();
    let mut folders = vec![Folder {
        path: start.into(),
        below: String::new(),
        progress: pattern.start(),
        links_from: Vec::new(),
    }];
    while !folders.is_empty() {
        let read = |folder: &Folder| folder.read(pattern);
        let mut deeper = Vec::new();
        for (contents, folder) in session.parallel_map(&folders, read).zip(&folders) {
            let contents = match contents {
                Err(cause) if !folder.below.is_empty() && has_vanished(&folder.path, &cause) => {
                    continue;
                }
                contents => contents.map_err(in_path(&folder.path))?,
            };
            files.extend(contents.files);
            deeper.extend(contents.folders);
            if contents.has_journal {
                tables.push(folder.below.clone());
            }
        }
        folders = deeper;
    }
    let look_at = |(key, path): &(String, PathBuf)| match fs::metadata(path) {
        Ok(metadata) => Some(Ok((key.clone(), FileEntry::local(path.clone(), &metadata)))),
        Err(cause) if has_vanished(path, &cause) => None,
        Err(cause) => Some(Err(in_path(path)(cause))),
    };
    let files = session.parallel_map(&files, look_at).flatten();
    Ok(Found {
        files: files.collect::<Result<_>>()?,
        tables,
    })
}

/// Whether a name that was just listed has been removed. A link that leads nowhere is still there, and is an error.
fn has_vanished(path: &Path, cause: &io::Error) -> bool {
    cause.kind() == io::ErrorKind::NotFound && !path.is_symlink()
}
