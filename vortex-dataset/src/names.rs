//! The names of the files that changes make.
//!
//! A data file is `<stem>.<id>.vortex`, with the id of the change that wrote it. A new stem has the time in it, and a
//! rewritten file keeps its stem. Rows are in the order of their files' paths, so appended ones come last in their
//! folder, and rewritten ones stay in their place.

use std::time::SystemTime;

use chrono::{DateTime, Utc};
use vortex_array::{Error, ErrorKind, Result};

pub const EXTENSION: &str = ".vortex";
/// The folder in a table for all that is not data.
pub const JOURNAL: &str = "_vtx";
/// Ends the name of a local file that is still being written.
pub const DRAFT_SUFFIX: &str = ".draft";

const ID_DIGITS: usize = 16;
/// Leaves room for the id and for a draft's marks in the 255 bytes that file systems allow a name.
const MOST_STEM_BYTES: usize = 200;

/// An id that no other change has.
pub fn new_id() -> Result<String> {
    let failed = |cause: getrandom::Error| Error::new(ErrorKind::External, cause.to_string());
    Ok(format!(
        "{:0ID_DIGITS$x}",
        getrandom::u64().map_err(failed)?
    ))
}

/// The present, as text that sorts by time.
pub fn time_stamp() -> String {
    let now = DateTime::<Utc>::from(SystemTime::now());
    now.format("%Y%m%dT%H%M%S%6f").to_string()
}

/// The folder of a key, which is empty or ends with `/`, and its name.
pub fn split_key(key: &str) -> (&str, &str) {
    key.split_at(key.rfind('/').map_or(0, |slash| slash + 1))
}

/// The id of the change that wrote a data file, if one did.
pub fn id_in(key: &str) -> Option<&str> {
    let key = key.strip_suffix(DRAFT_SUFFIX).unwrap_or(key);
    let (_, id) = key.strip_suffix(EXTENSION)?.rsplit_once('.')?;
    let is_id = id.len() == ID_DIGITS && id.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_id.then_some(id)
}

/// The folder and the stem of a data file's key.
pub fn place_of(key: &str) -> &str {
    let mut place = key.strip_suffix(EXTENSION).unwrap_or(key);
    if let Some(id) = id_in(key) {
        place = &place[..place.len() - id.len() - 1];
    }
    let (folder, stem) = split_key(place);
    &place[..folder.len() + stem.floor_char_boundary(MOST_STEM_BYTES)]
}

/// Another place right beside `place`. Both go on with a dot, so no other name sorts between them.
pub fn place_beside(place: &str, number: usize) -> String {
    let plain = match place.rsplit_once(".~") {
        Some((plain, earlier)) if earlier.parse::<usize>().is_ok() => plain,
        _ => place,
    };
    format!("{plain}.~{number}")
}

/// The name under which a local data file is written.
pub fn draft_name(name: &str) -> String {
    format!(".{name}{DRAFT_SUFFIX}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_gives_its_place_and_its_change() {
        for (key, place, id) in [
            ("a.vortex", "a", None),
            ("k=1.5/a.b.vortex", "k=1.5/a.b", None),
            (
                "k=1/a.b.00ff00ff00ff00ff.vortex",
                "k=1/a.b",
                Some("00ff00ff00ff00ff"),
            ),
        ] {
            assert_eq!((place_of(key), id_in(key)), (place, id));
        }
        let long = format!("k=1/x{}.vortex", "é".repeat(120));
        assert_eq!(place_of(&long).len(), "k=1/".len() + MOST_STEM_BYTES - 1);
    }
}
