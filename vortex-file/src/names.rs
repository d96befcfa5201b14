//! Telling URLs from local paths, naming either in messages, and checking the name of a new file.

use std::io;
use std::path::Path;

use vortex_array::{Error, ErrorKind, Result, ensure};

/// A file with one of these extensions would be taken for what it is not.
const OTHER_FORMATS: &str = "parquet parq pq arrow arrows feather ipc orc avro lance \
    csv tsv psv tab txt json jsonl ndjson xml html \
    xls xlsx ods h5 hdf5 npy npz pickle pkl duckdb sqlite \
    gz gzip bz2 xz zst zstd lz4 br snappy zip tar tgz 7z";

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

fn is_on_the_web(url: &str) -> bool {
    let scheme = url.split_once("://").map_or("", |(scheme, _)| scheme);
    scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
}

/// Whether `url` is on the web and has a query, which is most often a signature. It then stands for one object, and is
/// sent as it is written.
pub fn is_presigned(url: &str) -> bool {
    is_on_the_web(url) && url.contains('?')
}

/// `path` without the query that it has if it is [presigned](is_presigned), so that it ends with its extension.
///
/// ```
/// let path = vortex_file::without_query("https://example.com/a.csv?Signature=1".as_ref());
/// assert_eq!(path.extension().unwrap(), "csv");
/// ```
pub fn without_query(path: &Path) -> &Path {
    match as_url(path).and_then(|url| url.split_once('?')) {
        Some((before, _)) if is_on_the_web(before) => before.as_ref(),
        _ => path,
    }
}

/// The user and the password with their `@`, if `rest`, which follows a URL's scheme, starts with any.
fn login_at_start(rest: &str) -> &str {
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    // A password that should have been escaped may have a `/` in it. It then stands where a port would.
    let has_broken_port = !authority.contains(['@', '['])
        && authority
            .split_once(':')
            .is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let searched = if has_broken_port { rest } else { authority };
    searched.rfind('@').map_or("", |at| &rest[..=at])
}

/// What errors call `path`. A URL loses what may be secret in it: its user, password and query.
pub fn display_name(path: &Path) -> String {
    let Some((scheme, rest)) = as_url(path).and_then(|url| url.split_once("://")) else {
        return path.display().to_string();
    };
    let rest = &rest[login_at_start(rest).len()..];
    let rest = rest.split_once('?').map_or(rest, |(before, _)| before);
    format!("{scheme}://{rest}")
}

/// Whether `url` has a login or a query. Azure's `container@account` is no login, and a bucket's `?` is a wildcard.
pub fn url_has_secrets(url: &str) -> bool {
    let login = url
        .split_once("://")
        .map_or("", |(_, rest)| login_at_start(rest));
    is_presigned(url) || login.contains(':') || (is_on_the_web(url) && !login.is_empty())
}

/// Text that others have made, such as a message or a plan, with the [`display_name`] of each URL that has secrets.
///
/// ```
/// let text = "no table 'https://bob:pass@example.com/a.vortex?Signature=1' here";
/// assert_eq!(vortex_file::without_secrets(text), "no table 'https://example.com/a.vortex' here");
/// ```
pub fn without_secrets(mut text: &str) -> String {
    let ends_a_url = |letter: char| letter.is_whitespace() || matches!(letter, '"' | '`');
    let mut plain = String::new();
    while let Some(colon) = text.find("://") {
        let before = text[..colon].trim_end_matches(|letter: char| letter.is_ascii_alphanumeric());
        let end = text[colon..]
            .find(ends_a_url)
            .map_or(text.len(), |len| colon + len);
        // A URL may have these marks inside it, but at its end they are the sentence's.
        let url = text[before.len()..end].trim_end_matches(['\'', ',', ';', ':', ')', ']']);
        plain.push_str(before);
        if url_has_secrets(url) {
            plain.push_str(&display_name(url.as_ref()));
        } else {
            plain.push_str(url);
        }
        text = &text[before.len() + url.len()..];
    }
    plain + text
}

/// Refuses a name such as `x.parquet` or `x.csv.gz`, for a front end whose caller names no format.
pub fn check_extension(path: &Path) -> Result<()> {
    let name = match as_url(path) {
        // In a bucket's URL, a question mark is part of the key.
        Some(url) if !url_has_escapes(url) => url.to_lowercase(),
        _ => display_name(path).to_lowercase(),
    };
    let Some((_, extension)) = name.rsplit_once('.') else {
        return Ok(());
    };
    ensure!(
        !OTHER_FORMATS.split(' ').any(|other| other == extension),
        Invalid,
        "{}: this writes Vortex, and .{extension} is the extension of another format",
        display_name(path)
    );
    Ok(())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_loses_only_the_secrets_of_its_urls() {
        for (text, expected) in [
            ("http://h/a?s=1&t=*: not found", "http://h/a: not found"),
            ("é HTTPS://token@h:1/a@b, é", "é HTTPS://h:1/a@b, é"),
            ("s3://key:se/cr?et@bucket/a", "s3://bucket/a"),
            (
                "sum(http://h/a?s=1) + \"http://h?s=2\".x",
                "sum(http://h/a) + \"http://h\".x",
            ),
        ] {
            assert_eq!(without_secrets(text), expected);
        }
        for text in [
            "abfss://c@a/f s3://b/?.vortex",
            "http://[::1]:1/a@b",
            "://",
            "a://: ://]",
        ] {
            assert_eq!(without_secrets(text), text);
        }
    }

    #[test]
    fn only_the_extension_of_the_name_itself_counts() {
        let is_refused = |name: &str| check_extension(Path::new(name)).is_err();
        assert!(is_refused("https://host/x.Parquet?signature=a.b"));
        assert!(is_refused("s3://bucket/why?.csv"));
        assert!(!is_refused("https://host/x.vortex?from=x.csv"));
        assert!(!is_refused("old.csv/x"));
        assert!(!is_refused("csv"));
        assert!(!is_refused("x."));
    }
}
