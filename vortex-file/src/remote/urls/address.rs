//! A URL as a store and a path in it.

use object_store::path::Path;
use url::{Position, Url};
use vortex_array::{Error, Result, ensure, error};

use crate::names::{is_presigned, split_after_authority, url_has_escapes};

/// A URL, taken apart.
pub struct Address {
    /// The scheme and the authority, which name the store. A bucket that comes after them is part of the path.
    /// A presigned URL is a store of one object, and is here whole.
    pub root: Url,
    pub path: Path,
}

pub fn invalid(cause: impl std::fmt::Display) -> Error {
    error!(Invalid, "{cause}")
}

/// Cuts a URL of any scheme after its authority. The rest is a key, which has escapes only if [`url_has_escapes`].
pub fn split_url(text: &str) -> Result<(Url, Path)> {
    // No fragment is ever sent to a server, so a `#` can only be meant as part of the name.
    let url = Url::parse(&text.replace('#', "%23")).map_err(invalid)?;
    let root = Url::parse(&url[..Position::BeforePath]).map_err(invalid)?;
    if url_has_escapes(text) {
        ensure!(url.query().is_none(), Unsupported, "URL with a query");
        return Ok((root, Path::from_url_path(url.path()).map_err(invalid)?));
    }
    let (_, path) = split_after_authority(text);
    let key = path.strip_prefix('/').unwrap_or(path);
    Ok((root, Path::parse(key).map_err(invalid)?))
}

/// For a URL that a user gives. In a bucket's, what follows a `?` might be a secret, which must not become part of a key.
pub fn refuse_query_in_key(url: &str) -> Result<()> {
    ensure!(
        is_presigned(url) || !url.contains('?'),
        Unsupported,
        "URL with a query: only http:// and https:// have one"
    );
    Ok(())
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        if is_presigned(text) {
            let mut root = Url::parse(text).map_err(invalid)?;
            root.set_fragment(None);
            // Only messages have this path, so it does no harm if no key could be spelled like it.
            let path = Path::from_url_path(root.path()).unwrap_or_default();
            return Ok(Self { root, path });
        }
        let (root, path) = split_url(text)?;
        Ok(Self { root, path })
    }

    /// The URL of the object at `path` in the same store.
    pub fn url_of(&self, path: &Path) -> String {
        if !url_has_escapes(self.root.as_str()) {
            return format!("{}/{path}", &self.root[..Position::BeforePath]);
        }
        let mut url = self.root.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path.parts());
        }
        url.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_its_store_and_its_whole_path() {
        for (url, root, path) in [
            ("s3://b/run#2.vortex", "s3://b", "run#2.vortex"),
            (
                "s3://b/my dir/t=12%3A30/é.vortex",
                "s3://b",
                "my dir/t=12%3A30/é.vortex",
            ),
            ("gs://b", "gs://b", ""),
            (
                "abfss://c@a.dfs.core.windows.net/f",
                "abfss://c@a.dfs.core.windows.net",
                "f",
            ),
            (
                "http://127.0.0.1:1/a%20b/run#2.vortex",
                "http://127.0.0.1:1/",
                "a b/run#2.vortex",
            ),
            (
                "https://a.blob.core.windows.net/c/d/f",
                "https://a.blob.core.windows.net/",
                "c/d/f",
            ),
            ("file:///tmp/t=12%253A30", "file:///", "tmp/t=12%3A30"),
        ] {
            let address = Address::parse(url).unwrap();
            assert_eq!((address.root.as_str(), address.path.as_ref()), (root, path));
            let again = Address::parse(&address.url_of(&address.path)).unwrap();
            assert_eq!((again.root, again.path), (address.root, address.path));
        }
    }
}
