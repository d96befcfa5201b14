//! Which names below a folder belong to a table. Local paths and URLs both go by this.

use std::path::Path;
use std::sync::Arc;

use vortex_array::{Result, error};
use vortex_file::as_url;

use crate::names::EXTENSION;

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// The part of a glob below the last folder that it names outright. An empty one stands for the whole folder.
///
/// `*`, `?` and `[a-z]` match within one name, and `**` matches any number of folders. A folder that matches brings
/// all the files under it that pass the filter, which is usually for `.vortex`.
pub struct Pattern {
    steps: Vec<Step>,
    in_folders: FileFilter,
}

/// Says by its name whether a folder brings a file.
pub type FileFilter = Arc<dyn Fn(&str) -> bool + Send + Sync>;

enum Step {
    AnyFolders,
    Name(glob::Pattern),
}

/// The places in a [`Pattern`] that the names so far may have led to.
#[derive(Clone)]
pub struct Progress(Vec<usize>);

/// Cuts `source` before the first name that has a wildcard. The first part is empty or ends with a separator.
pub fn split_at_wildcard(source: &str) -> Option<(&str, &str)> {
    let wildcard = source.find(WILDCARDS)?;
    let name_start = source[..wildcard].rfind(std::path::is_separator);
    Some(source.split_at(name_start.map_or(0, |separator| separator + 1)))
}

/// What `part` of `source` says, once the escapes are undone that the source may have as a URL.
pub fn without_escapes(part: &str, source: &Path) -> String {
    if as_url(source).is_some_and(vortex_file::url_has_escapes) {
        let plain = percent_encoding::percent_decode_str(part);
        return plain.decode_utf8_lossy().into_owned();
    }
    part.into()
}

/// The last name in a path or a URL.
pub fn last_name(path: &Path) -> String {
    without_escapes(
        &path.file_name().unwrap_or_default().to_string_lossy(),
        path,
    )
}

pub fn has_extension(name: &str) -> bool {
    name.ends_with(EXTENSION)
}

/// Tools keep their marks and unfinished work under such names.
fn looks_private(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

impl Pattern {
    pub fn new(glob: &str) -> Result<Self> {
        let mut steps = Vec::new();
        for name in glob.split(std::path::is_separator) {
            match name {
                "" => {}
                "**" => steps.push(Step::AnyFolders),
                _ => match glob::Pattern::new(name) {
                    Ok(pattern) => steps.push(Step::Name(pattern)),
                    Err(cause) => return Err(error!(Invalid, "the glob {name:?}: {}", cause.msg)),
                },
            }
        }
        Ok(Self {
            steps,
            in_folders: Arc::new(has_extension),
        })
    }

    pub fn with_filter(mut self, in_folders: &FileFilter) -> Self {
        self.in_folders = in_folders.clone();
        self
    }

    /// Before any name.
    pub fn start(&self) -> Progress {
        let mut places = Vec::new();
        self.arrive(0, &mut places);
        Progress(places)
    }

    /// Adds `place`, and those that follow it where `**` matches no folder.
    fn arrive(&self, place: usize, places: &mut Vec<usize>) {
        if !places.contains(&place) {
            places.push(place);
        }
        if let Some(Step::AnyFolders) = self.steps.get(place) {
            self.arrive(place + 1, places);
        }
    }

    /// A private name matches only a step that starts as it does.
    fn step_matches(&self, place: usize, name: &str, is_private: bool) -> bool {
        match self.steps.get(place) {
            Some(Step::Name(pattern)) => {
                (!is_private || looks_private(pattern.as_str())) && pattern.matches(name)
            }
            Some(Step::AnyFolders) | None => false,
        }
    }

    /// After the folder `name`, if anything in it can match.
    pub fn enter(&self, progress: &Progress, name: &str) -> Option<Progress> {
        let is_private = looks_private(name) && !name.contains('=');
        let mut places = Vec::new();
        for &place in &progress.0 {
            let takes_any_folder = !matches!(self.steps.get(place), Some(Step::Name(_)));
            if takes_any_folder && !is_private {
                self.arrive(place, &mut places);
            } else if self.step_matches(place, name, is_private) {
                self.arrive(place + 1, &mut places);
            }
        }
        (!places.is_empty()).then_some(Progress(places))
    }

    /// Whether the file `name` belongs.
    pub fn admits(&self, progress: &Progress, name: &str) -> bool {
        let is_private = looks_private(name);
        let end = self.steps.len();
        progress.0.iter().any(|&place| {
            if place == end {
                (self.in_folders)(name) && !is_private
            } else {
                place + 1 == end && self.step_matches(place, name, is_private)
            }
        })
    }

    /// Whether the object with this key below the folder belongs.
    pub fn admits_key(&self, key: &str) -> bool {
        let mut names = key.split('/');
        let file = names.next_back().unwrap_or_default();
        names
            .try_fold(self.start(), |progress, name| self.enter(&progress, name))
            .is_some_and(|progress| self.admits(&progress, file))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_and_folders_admit_what_they_should() {
        for (glob, key, expected) in [
            ("", "a.vortex", true),
            ("", "x/y=1/a.vortex", true),
            ("", "a.parquet", false),
            ("", "_a.vortex", false),
            ("", ".a=1.vortex", false),
            ("", "y=1/_temporary/0/a.vortex", false),
            ("", ".hidden/a.vortex", false),
            ("", "_id=1/a.vortex", true),
            ("*.vortex", "a.vortex", true),
            ("*.vortex", "x/a.vortex", false),
            ("*.vortex", "_a.vortex", false),
            ("_*.vortex", "_a.vortex", true),
            ("*.bin", "a.bin", true),
            ("*/a?.vortex", "my dir/a1.vortex", true),
            ("y=[12]", "y=2/deep/a.vortex", true),
            ("y=[12]", "y=3/a.vortex", false),
            ("**/a.vortex", "a.vortex", true),
            ("**/a.vortex", "x/y/a.vortex", true),
            ("**/a.vortex", "x/y/b.vortex", false),
            ("**/a.vortex", "_x/a.vortex", false),
            ("**", "x/a.vortex", true),
            ("**", "x/README.md", false),
        ] {
            let found = Pattern::new(glob).unwrap().admits_key(key);
            assert_eq!(found, expected, "{glob} and {key}");
        }
    }
}
