//! From a URL, and the usual environment variables, to a store and a path in it.

use std::collections::BTreeMap;
use std::io::{ErrorKind as IoErrorKind, Write};
use std::sync::Arc;

use object_store::http::HttpBuilder;
use object_store::path::Path;
use object_store::{ClientOptions, HeaderMap, HeaderValue, ObjectStore, ObjectStoreScheme};
use url::{Position, Url};
use vortex_array::{Error, ErrorKind, Result, ensure, error};

use super::io::store_error;
use super::object::ObjectSource;
use super::store::Store;
use super::upload::{Existing, Upload};
use crate::names::{already_exists, url_has_escapes};
use crate::runtime::block_on::block_on;
use crate::runtime::cache::Key;
use crate::session::Session;
use crate::source::ByteSource;

const VARIABLE_PREFIXES: [&str; 3] = ["AWS_", "AZURE_", "GOOGLE_"];
const DOWNLOAD_STEP_BYTES: u64 = 16 << 20;

/// A URL, taken apart.
pub struct Address {
    /// The URL of the store itself, with its bucket or container.
    root: Url,
    pub path: Path,
    /// Whether the store is a web server, and no cloud's.
    is_web_server: bool,
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    error!(Invalid, "{cause}")
}

fn parse_url(text: &str) -> Result<Url> {
    // No fragment is ever sent to a server, so a `#` can only be meant as part of the name.
    Url::parse(&text.replace('#', "%23")).map_err(invalid)
}

/// Cuts a URL of any scheme after its authority. The rest is a key, which has escapes only if [`url_has_escapes`].
pub fn split_url(text: &str) -> Result<(Url, Path)> {
    let url = parse_url(text)?;
    let root = Url::parse(&url[..Position::BeforePath]).map_err(invalid)?;
    if url_has_escapes(text) {
        ensure!(url.query().is_none(), Unsupported, "URL with a query");
        return Ok((root, Path::from_url_path(url.path()).map_err(invalid)?));
    }
    let after_scheme = text.split_once("://").map_or("", |(_, rest)| rest);
    let key = after_scheme.split_once('/').map_or("", |(_, key)| key);
    Ok((root, Path::parse(key).map_err(invalid)?))
}

impl Address {
    /// With all that follows the authority as the path.
    fn in_bucket(text: &str) -> Result<Self> {
        let (root, path) = split_url(text)?;
        Ok(Self {
            root,
            path,
            is_web_server: false,
        })
    }

    fn parse(text: &str) -> Result<Self> {
        if !url_has_escapes(text) {
            let address = Self::in_bucket(text)?;
            ObjectStoreScheme::parse(&address.root).map_err(invalid)?;
            return Ok(address);
        }
        let url = parse_url(text)?;
        ensure!(url.query().is_none(), Unsupported, "URL with a query");
        let (scheme, path) = ObjectStoreScheme::parse(&url).map_err(invalid)?;
        // Some clouds have the bucket as the first segment, which is then not part of the path.
        let segments: Vec<_> = url
            .path()
            .split('/')
            .filter(|segment| !segment.is_empty())
            .collect();
        let bucket = &segments[..segments.len().saturating_sub(path.parts().count())];
        let mut root = url.clone();
        root.set_path(&bucket.join("/"));
        Ok(Self {
            root,
            path,
            is_web_server: scheme == ObjectStoreScheme::Http,
        })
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

    /// The session's client for the store, as the environment now configures it.
    fn store(&self, session: &Session) -> Arc<Store> {
        let mut options = BTreeMap::new();
        for (key, value) in std::env::vars_os() {
            if let (Some(key), Some(value)) = (key.to_str(), value.to_str())
                && VARIABLE_PREFIXES
                    .iter()
                    .any(|prefix| key.starts_with(prefix))
            {
                options.insert(key.to_lowercase(), value.to_owned());
            }
        }
        if self.root.scheme() == "http" {
            options.insert("allow_http".into(), "true".into());
        }
        let key = Key::Store(format!("{} {options:?}", self.root));
        let stores = session.stores();
        if let Some(known) = stores.get(&key) {
            return known;
        }
        let root = self.root.clone();
        let store = Arc::new(Store::new(move || {
            let (client, _) = object_store::parse_url_opts(&root, &options).map_err(store_error)?;
            Ok(client.into())
        }));
        stores.insert(key, store.clone(), 1);
        store
    }
}

/// For a URL that a user gives. What follows a `?` might be a secret, which must not become part of a key.
pub fn refuse_query(url: &str) -> Result<()> {
    ensure!(!url.contains('?'), Unsupported, "URL with a query");
    Ok(())
}

/// The store that `url` is in, and its address.
pub fn locate(url: &str, session: &Session) -> Result<(Arc<Store>, Address)> {
    if let Some(find) = session.store_finder() {
        let address = Address::in_bucket(url)?;
        return Ok((Store::given(find(&address.root)?), address));
    }
    let address = Address::parse(url)?;
    Ok((address.store(session), address))
}

/// The store that `url` is in, and its path there. Variables such as `AWS_ENDPOINT_URL` configure the store.
pub fn store_for(url: &str) -> Result<(Arc<dyn ObjectStore>, Path)> {
    store_in(url, &Session::default())
}

/// [`store_for`] with the clients of `session`.
pub fn store_in(url: &str, session: &Session) -> Result<(Arc<dyn ObjectStore>, Path)> {
    let (store, address) = locate(url, session)?;
    Ok((store.client()?, address.path))
}

/// Copies the object at `url`, of any format, to `out`.
pub fn download(url: &str, out: &mut impl Write) -> Result<()> {
    refuse_query(url)?;
    let (store, address) = locate(url, &Session::default())?;
    let object = block_on(ObjectSource::find(store, address.path))?;
    let size = object.size();
    for start in (0..size).step_by(DOWNLOAD_STEP_BYTES as usize) {
        out.write_all(&object.read(start..size.min(start + DOWNLOAD_STEP_BYTES))?)?;
    }
    Ok(())
}

/// The crate's HTTP store has no conditional put, so this client sends the condition with every request.
fn http_client_that_only_creates(root: &Url) -> Result<Arc<dyn ObjectStore>> {
    let mut headers = HeaderMap::new();
    headers.insert("if-none-match", HeaderValue::from_static("*"));
    let options = ClientOptions::new()
        .with_allow_http(root.scheme() == "http")
        .with_default_headers(headers);
    let builder = HttpBuilder::new()
        .with_url(root.as_str())
        .with_client_options(options);
    Ok(Arc::new(builder.build().map_err(store_error)?))
}

/// Starts an upload. Only with `replace` may an object be there, now or when the upload ends.
pub fn upload_to_url(url: &str, replace: bool, session: &Session) -> Result<Upload> {
    refuse_query(url)?;
    let (store, address) = locate(url, session)?;
    if replace {
        return Ok(Upload::new(
            store.client()?,
            address.path,
            Existing::Replace,
        ));
    }
    // Looking first only spares the work of a write that is bound to fail.
    match block_on(ObjectSource::find(store.clone(), address.path.clone())) {
        Ok(_) => return Err(already_exists()),
        Err(error) if error.kind() == ErrorKind::Io(IoErrorKind::NotFound) => {}
        Err(error) => return Err(error),
    }
    Ok(if address.is_web_server {
        let client = http_client_that_only_creates(&address.root)?;
        Upload::new(client, address.path, Existing::KeepByHeader)
    } else {
        Upload::new(store.client()?, address.path, Existing::Keep)
    })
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
                "https://a.blob.core.windows.net/c",
                "d/f",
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
