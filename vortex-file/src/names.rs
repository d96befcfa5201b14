//! Telling URLs from local paths, and naming either in messages.

use std::io;
use std::path::Path;

use vortex_array::{Error, ErrorKind};

/// The path as text, if it names an object in a store and not a local file.
pub fn as_url(path: &Path) -> Option<&str> {
    let text = path.to_str()?;
    let (scheme, _) = text.split_once("://")?;
    // One letter is a Windows drive.
    let is_scheme = scheme.len() > 1 && scheme.bytes().all(|letter| letter.is_ascii_alphanumeric());
    is_scheme.then_some(text)
}

/// Whether the path in `url` has percent escapes, as on the web. In a bucket's URL it is the object's key as it is
/// written, just as a local path is the file's name.
pub fn url_has_escapes(url: &str) -> bool {
    let scheme = url.split_once(':').map_or("", |(scheme, _)| scheme);
    ["http", "https", "file"]
        .iter()
        .any(|known| scheme.eq_ignore_ascii_case(known))
}

/// A URL up to the end of its authority, and the rest, which is empty or starts with `/`.
///
/// ```
/// let parts = vortex_file::split_after_authority("s3://bucket/a/b.vortex");
/// assert_eq!(parts, ("s3://bucket", "/a/b.vortex"));
/// ```
pub fn split_after_authority(url: &str) -> (&str, &str) {
    let authority = url.find("://").map_or(0, |scheme| scheme + "://".len());
    let end = url[authority..].find('/');
    url.split_at(end.map_or(url.len(), |len| authority + len))
}

/// What errors call `path`. A URL loses what may be secret in it: its user, password and query.
pub fn display_name(path: &Path) -> String {
    let Some((scheme, rest)) = as_url(path).and_then(|url| url.split_once("://")) else {
        return path.display().to_string();
    };
    let rest = rest.split_once('?').map_or(rest, |(before, _)| before);
    let authority = rest.split_once('/').map_or(rest, |(before, _)| before);
    let host_start = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host_start..])
}

/// Says what it means if a file that was found earlier is not found any more.
pub(crate) fn since_it_was_found(error: Error) -> Error {
    if error.kind() != ErrorKind::Io(io::ErrorKind::NotFound) {
        return error;
    }
    let message = "the file was removed after it was found, as when its table is changed; open the table again";
    Error::new(error.kind(), message)
}

pub(crate) fn already_exists() -> Error {
    io::Error::new(io::ErrorKind::AlreadyExists, "already exists").into()
}

#[cfg(not(feature = "urls"))]
pub(crate) fn needs_urls() -> Error {
    vortex_array::error!(Unsupported, "URL: build with the feature `urls`")
}
