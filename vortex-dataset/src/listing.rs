//! Finding the files that a path, a folder, a glob or a URL stands for.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use vortex_array::{Error, ErrorKind, Result};
use vortex_file::{
    File, FileEntry, OpenOptions, Session, as_url, display_name, is_presigned,
    split_after_authority, without_query,
};

use crate::data_file::DataFile;
use crate::errors::{in_path, is_not_found};
use crate::journal::committed_files;
use crate::pattern::{FileFilter, Pattern, has_extension, split_at_wildcard, without_escapes};
use crate::walk::KeyedFile;

/// The files of one source, in the order of their paths. Of a change that is under way, it has all or nothing.
pub struct Listing {
    /// The names of the folders that lead to the source's own, which are not partitions.
    base: Vec<String>,
    whole_folder: Option<PathBuf>,
    files: Vec<KeyedFile>,
}

/// Whether `source` is one file, as far as that shows without a request to a store. It can then be opened as a
/// [`File`], which is quicker than a dataset of one. A URL that this does not find may be a folder.
pub fn is_one_file(source: &Path) -> bool {
    match as_url(source) {
        Some(url) if is_presigned(url) => true,
        Some(url) => has_extension(url) && split_url_glob(url).is_none(),
        None => fs::metadata(source).is_ok_and(|found| !found.is_dir()),
    }
}

/// The file that `source` is, or `None` if it has to be listed: it is a folder or a glob, or nothing has its name.
pub fn open_if_one_file(source: &Path, options: &OpenOptions) -> Result<Option<File>> {
    if !is_one_file(source) {
        return Ok(None);
    }
    match options.open(source) {
        // In a store, a name like a file's may be that of a folder.
        Err(error) if is_not_found(&error) => Ok(None),
        opened => opened.map(Some),
    }
}

/// Cuts a URL before the first name that has a wildcard. Its host has none.
fn split_url_glob(url: &str) -> Option<(&str, &str)> {
    let (root, path) = split_after_authority(url);
    let (folder, glob) = split_at_wildcard(path)?;
    Some((&url[..root.len() + folder.len()], glob))
}

pub fn no_files(source: &Path) -> Error {
    let message = "no Vortex files (`vtx convert` makes them of Parquet, Arrow, CSV and JSON)";
    Error::new(ErrorKind::Io(io::ErrorKind::NotFound), message).context(display_name(source))
}

fn names_in(folder: &Path) -> Vec<String> {
    let plain = |name: &std::ffi::OsStr| without_escapes(&name.to_string_lossy(), folder);
    folder.iter().map(plain).collect()
}

impl Listing {
    /// Lists a file, a folder or a glob, local or at a URL. It is an error if that finds no file.
    pub fn of(source: &Path, session: &Session) -> Result<Self> {
        Self::possibly_empty(source, session)?.unless_empty(source)
    }

    /// [`Listing::of`] for a folder or a glob that may have no files yet.
    pub fn possibly_empty(source: &Path, session: &Session) -> Result<Self> {
        let is_vortex: FileFilter = Arc::new(has_extension);
        Self::filtered(source, &is_vortex, session)
    }

    /// [`Listing::possibly_empty`] for any format: a folder brings the files whose names pass `filter`.
    pub fn filtered(source: &Path, filter: &FileFilter, session: &Session) -> Result<Self> {
        match as_url(source) {
            Some(url) => Self::of_url(url, filter, session),
            None => Self::of_path(source, filter, session),
        }
    }

    /// Whether it has no files.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Just this file.
    pub fn of_file(entry: FileEntry) -> Self {
        let path = without_query(entry.path());
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Self {
            base: names_in(path.parent().unwrap_or(path)),
            whole_folder: None,
            files: vec![(name.into_owned(), entry)],
        }
    }

    fn of_folder(
        folder: &Path,
        glob: &str,
        filter: &FileFilter,
        session: &Session,
    ) -> Result<Self> {
        let pattern = Pattern::new(glob)?.with_filter(filter);
        let mut files = committed_files(folder, &pattern, session)?.files;
        files.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
        Ok(Self {
            base: names_in(folder),
            whole_folder: glob.is_empty().then(|| folder.into()),
            files,
        })
    }

    /// The folder, if this is all of one.
    pub(crate) fn whole_folder(&self) -> Option<&Path> {
        self.whole_folder.as_deref()
    }

    fn unless_empty(self, source: &Path) -> Result<Self> {
        if self.files.is_empty() {
            return Err(no_files(source));
        }
        Ok(self)
    }

    fn of_path(source: &Path, filter: &FileFilter, session: &Session) -> Result<Self> {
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
        Self::of_folder(&absolute(folder)?, glob, filter, session)
    }

    fn of_url(url: &str, filter: &FileFilter, session: &Session) -> Result<Self> {
        let as_folder = |folder: &str, glob: &str| {
            let glob = without_escapes(glob, url.as_ref());
            Self::of_folder(folder.as_ref(), &glob, filter, session)
        };
        let as_file = || FileEntry::find_to_open(url, session).map(Self::of_file);
        if is_presigned(url) {
            return as_file();
        }
        if let Some((folder, glob)) = split_url_glob(url) {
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
        if filter(url) {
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
