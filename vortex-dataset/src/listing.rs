//! Finding the files that a path, a folder, a glob or a URL stands for.

use std::path::{Path, PathBuf};
use std::{fs, io};

use foldhash::HashSet;
use vortex_array::{Error, ErrorKind, Result};
use vortex_file::{FileEntry, Session, as_url, display_name};

use crate::data_file::DataFile;
use crate::pattern::{Pattern, Progress, has_extension, split_at_wildcard};

/// The files of one source, in the order of their paths.
pub struct Listing {
    /// The names of the folders that lead to the source's own, which are not partitions.
    base: Vec<String>,
    /// Each file, with its path below that folder.
    files: Vec<(String, FileEntry)>,
}

/// Whether `source` is one file, as far as that shows without a request to a store. It can then be opened as a
/// [`File`](vortex_file::File), which is quicker than a dataset of one. A URL that this does not find may be a folder.
pub fn is_one_file(source: &Path) -> bool {
    match as_url(source) {
        Some(url) => has_extension(url) && split_url(url).is_none(),
        None => fs::metadata(source).is_ok_and(|found| !found.is_dir()),
    }
}

/// Cuts a URL before the first name that has a wildcard. Its host has none, and on the web `?` starts a query.
fn split_url(url: &str) -> Option<(&str, &str)> {
    let authority = url.find("://")? + "://".len();
    let path_start = authority + url[authority..].find('/')?;
    if url.starts_with("http") && url.contains('?') {
        return None;
    }
    let (folder, glob) = split_at_wildcard(&url[path_start..])?;
    Some((&url[..path_start + folder.len()], glob))
}

fn is_not_found(error: &Error) -> bool {
    error.kind() == ErrorKind::Io(io::ErrorKind::NotFound)
}

fn in_path(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::from(cause).context(path.display())
}

/// What `part` of `source` says, once the escapes are undone that the source may have as a URL.
fn without_escapes(part: &str, source: &Path) -> String {
    if as_url(source).is_some_and(vortex_file::url_has_escapes) {
        let plain = percent_encoding::percent_decode_str(part);
        return plain.decode_utf8_lossy().into_owned();
    }
    part.into()
}

fn names_in(folder: &Path) -> Vec<String> {
    let plain = |name: &std::ffi::OsStr| without_escapes(&name.to_string_lossy(), folder);
    folder.iter().map(plain).collect()
}

/// Consoles and Hadoop mark a folder with an empty object, which is listed without its closing `/`.
fn drop_folder_markers(objects: &mut Vec<(String, FileEntry)>) {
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

impl Listing {
    /// Lists a file, a folder or a glob, local or at a URL. It is an error if that finds no file.
    pub fn of(source: &Path, session: &Session) -> Result<Self> {
        Self::possibly_empty(source, session)?.unless_empty(source)
    }

    /// [`Listing::of`] for a folder or a glob that may have no files yet.
    pub fn possibly_empty(source: &Path, session: &Session) -> Result<Self> {
        match as_url(source) {
            Some(url) => Self::of_url(url, session),
            None => Self::of_path(source, session),
        }
    }

    /// Just this file.
    pub fn of_file(entry: FileEntry) -> Self {
        let path = entry.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Self {
            base: names_in(path.parent().unwrap_or(path)),
            files: vec![(name.into_owned(), entry)],
        }
    }

    fn new(folder: &Path, mut files: Vec<(String, FileEntry)>) -> Self {
        files.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
        Self {
            base: names_in(folder),
            files,
        }
    }

    fn matching(folder: &Path, glob: &str, mut objects: Vec<(String, FileEntry)>) -> Result<Self> {
        let pattern = Pattern::new(glob)?;
        drop_folder_markers(&mut objects);
        objects.retain(|(key, _)| pattern.admits_key(key));
        Ok(Self::new(folder, objects))
    }

    fn unless_empty(self, source: &Path) -> Result<Self> {
        if self.files.is_empty() {
            let kind = ErrorKind::Io(io::ErrorKind::NotFound);
            return Err(Error::new(kind, "no Vortex files").context(display_name(source)));
        }
        Ok(self)
    }

    fn of_path(source: &Path, session: &Session) -> Result<Self> {
        // The table stays the same if the process changes its folder.
        let absolute = |path: &Path| std::path::absolute(path).map_err(in_path(source));
        let (folder, glob) = match fs::metadata(source) {
            Ok(found) if found.is_dir() => (source, ""),
            Ok(found) => return Ok(Self::of_file(FileEntry::local(absolute(source)?, &found))),
            // A name that exists is never a glob, whatever is in it.
            Err(cause) => match source.to_str().and_then(split_local_glob) {
                Some(parts) => parts,
                None => return Err(in_path(source)(cause)),
            },
        };
        let folder = absolute(folder)?;
        let files = walk(&folder, &Pattern::new(glob)?, session)?;
        Ok(Self::new(&folder, files))
    }

    fn of_url(url: &str, session: &Session) -> Result<Self> {
        let as_folder = |folder: &str, glob: &str| {
            let glob = without_escapes(glob, url.as_ref());
            Self::matching(folder.as_ref(), &glob, FileEntry::list(folder, session)?)
        };
        let as_file = || FileEntry::find(url, session).map(Self::of_file);
        if let Some((folder, glob)) = split_url(url) {
            // As for a local path, a name that exists is no glob. Only `[` is at all common in one.
            if !glob.contains(['*', '?']) {
                match as_file() {
                    Err(error) if is_not_found(&error) => {}
                    found => return found,
                }
                let literal = as_folder(url, "")?;
                if !literal.files.is_empty() {
                    return Ok(literal);
                }
            }
            return as_folder(folder, glob);
        }
        // A store does not say whether a name is an object or a folder, so the likelier is tried first.
        if has_extension(url) {
            return match as_file() {
                Err(error) if is_not_found(&error) => as_folder(url, "").or(Err(error)),
                found => found,
            };
        }
        match as_folder(url, "") {
            Ok(listing) if !listing.files.is_empty() => Ok(listing),
            nothing if url.ends_with('/') => nothing,
            nothing => as_file().or(nothing),
        }
    }

    /// The files of several listings in turn. The folders below the one that they all share may be partitions.
    pub fn into_files(listings: Vec<Self>) -> Vec<DataFile> {
        let first = listings.first().map_or(&[][..], |first| &first.base);
        let shared_with_first = |listing: &Self| {
            let pairs = listing.base.iter().zip(first);
            pairs.take_while(|(own, other)| own == other).count()
        };
        let shared = listings.iter().map(shared_with_first).min().unwrap_or(0);
        let mut files = Vec::new();
        for listing in listings {
            for (below, entry) in listing.files {
                let outer = listing.base[shared..].iter().map(String::as_str);
                let (inner, _name) = below.rsplit_once('/').unwrap_or_default();
                files.push(DataFile::new(entry, outer.chain(inner.split('/'))));
            }
        }
        files
    }
}

/// The folder and the glob in a local path. Names with wildcards that exist as they stand are part of the folder.
fn split_local_glob(source: &str) -> Option<(&Path, &str)> {
    let existing = Path::new(source).ancestors().find(|folder| folder.is_dir());
    let known = existing.map_or(0, |folder| folder.as_os_str().len());
    let (more, glob) = split_at_wildcard(&source[known..])?;
    match &source[..known + more.len()] {
        "" => Some((Path::new("."), glob)),
        folder => Some((Path::new(folder), glob)),
    }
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
}

impl Folder {
    fn read(&self, pattern: &Pattern) -> io::Result<Contents> {
        let mut contents = Contents::default();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            let name = entry.file_name();
            let name = name.to_string_lossy();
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
fn walk(start: &Path, pattern: &Pattern, session: &Session) -> Result<Vec<(String, FileEntry)>> {
    let mut files = Vec::new();
    let mut folders = vec![Folder {
        path: start.into(),
        below: String::new(),
        progress: pattern.start(),
        links_from: Vec::new(),
    }];
    while !folders.is_empty() {
        let read = |folder: &Folder| folder.read(pattern).map_err(in_path(&folder.path));
        let mut deeper = Vec::new();
        for contents in session.parallel_map(&folders, read) {
            let contents = contents?;
            files.extend(contents.files);
            deeper.extend(contents.folders);
        }
        folders = deeper;
    }
    let look_at = |(below, path): &(String, PathBuf)| {
        let metadata = fs::metadata(path).map_err(in_path(path))?;
        Ok((below.clone(), FileEntry::local(path.clone(), &metadata)))
    };
    session.parallel_map(&files, look_at).collect()
}
