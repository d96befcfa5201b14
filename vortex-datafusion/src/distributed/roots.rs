//! What a worker may read.
//!
//! Every scan and sink of DataFusion's, of any format, reaches storage through the registry of object stores. A
//! worker's registry has only stores that are confined to its roots. They cannot write or list: a plan names its files,
//! and its sink runs in the caller.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::{Result, config_datafusion_err, config_err, exec_err};
use datafusion::execution::object_store::ObjectStoreRegistry;
use futures::StreamExt;
use futures::stream::BoxStream;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult,
};
use url::Url;

use crate::stores::{LOCAL_STORE, escape_hashes, open_store, store_name};

const OUTSIDE: &str = "is outside the worker's allowed roots";

/// The confined stores, by [`store_name`].
pub(super) struct Roots(HashMap<String, Arc<dyn ObjectStore>>);

impl Roots {
    pub(super) fn new(roots: &[String]) -> Result<Self> {
        if roots.is_empty() {
            return config_err!("a worker needs at least one allowed root");
        }
        let mut folders = Vec::new();
        let mut prefixes: HashMap<String, Vec<Path>> = HashMap::new();
        for root in roots {
            let shown = vortex_file::display_name(root.as_ref());
            match Root::parse(root).map_err(|why| config_datafusion_err!("root {shown}: {why}"))? {
                Root::Folder(folder) => folders.push(folder),
                Root::Prefix { store, prefix } => prefixes.entry(store).or_default().push(prefix),
            }
        }
        let mut stores: HashMap<String, Arc<dyn ObjectStore>> = HashMap::new();
        let local = Confined::Local {
            store: LocalFileSystem::new(),
            folders,
        };
        stores.insert(LOCAL_STORE.into(), Arc::new(local));
        for (name, prefixes) in prefixes {
            let store = open_store(&name)?;
            stores.insert(name, Arc::new(Confined::Remote { store, prefixes }));
        }
        Ok(Self(stores))
    }
}

impl fmt::Debug for Roots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Roots")
    }
}

impl ObjectStoreRegistry for Roots {
    /// The stores are fixed when the worker starts.
    fn register_store(&self, _: &Url, _: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        None
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        match self.0.get(store_name(url)) {
            Some(store) => Ok(store.clone()),
            None => exec_err!(
                "{} {OUTSIDE}",
                vortex_file::display_name(url.as_str().as_ref())
            ),
        }
    }
}

enum Root {
    /// With its links resolved.
    Folder(PathBuf),
    Prefix {
        store: String,
        prefix: Path,
    },
}

impl Root {
    fn parse(root: &str) -> Result<Self, Box<dyn std::error::Error>> {
        if vortex_file::as_url(root.as_ref()).is_none() {
            return Self::folder(root.as_ref());
        }
        if root.contains('?') {
            return Err("it cannot have a query".into());
        }
        let (store, prefix) = vortex_file::remote::split_url(root)?;
        if store.scheme() == "file" {
            let url = Url::parse(&escape_hashes(root))?;
            return Self::folder(&url.to_file_path().map_err(|()| "not a local path")?);
        }
        Ok(Self::Prefix {
            store: store_name(&store).into(),
            prefix,
        })
    }

    fn folder(path: &std::path::Path) -> Result<Self, Box<dyn std::error::Error>> {
        let folder = path.canonicalize()?;
        if !folder.is_dir() {
            return Err("not a folder".into());
        }
        Ok(Self::Folder(folder))
    }
}

/// A store that reads under some roots, and does nothing else.
#[derive(Debug)]
enum Confined {
    Local {
        store: LocalFileSystem,
        folders: Vec<PathBuf>,
    },
    Remote {
        store: Arc<dyn ObjectStore>,
        prefixes: Vec<Path>,
    },
}

fn refusal(message: String) -> object_store::Error {
    object_store::Error::Generic {
        store: "worker",
        source: message.into(),
    }
}

fn only_reads<T>() -> object_store::Result<T> {
    Err(refusal(
        "a worker only reads the files that a plan names".into(),
    ))
}

async fn get_local(
    store: &LocalFileSystem,
    folders: &[PathBuf],
    location: &Path,
    options: GetOptions,
) -> object_store::Result<GetResult> {
    // One answer for both cases, so that a caller cannot learn what exists elsewhere.
    let outside = || refusal(format!("/{location} {OUTSIDE}, or does not exist"));
    let is_allowed = |real: &std::path::Path| folders.iter().any(|folder| real.starts_with(folder));

    let real = match tokio::fs::canonicalize(store.path_to_filesystem(location)?).await {
        Ok(real) if is_allowed(&real) => real,
        _ => return Err(outside()),
    };
    let mut found = store
        .get_opts(&Path::from_absolute_path(real)?, options)
        .await?;
    // A link may have been put in the way since the check. Linux can tell which file was really opened.
    #[cfg(target_os = "linux")]
    if let object_store::GetResultPayload::File(file, _) = &found.payload {
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
        let opened = std::fs::read_link(format!("/proc/self/fd/{descriptor}"));
        if opened.is_ok_and(|opened| !is_allowed(&opened)) {
            return Err(outside());
        }
    }
    found.meta.location = location.clone();
    Ok(found)
}

/// Under the name of the store within, by which a scan knows a local file.
impl fmt::Display for Confined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local { store, .. } => write!(f, "{store}"),
            Self::Remote { store, .. } => write!(f, "{store}"),
        }
    }
}

/// The methods that are left out are built on these.
#[async_trait]
impl ObjectStore for Confined {
    async fn get_opts(
        &self,
        location: &Path,
        options: GetOptions,
    ) -> object_store::Result<GetResult> {
        match self {
            Self::Local { store, folders } => get_local(store, folders, location, options).await,
            Self::Remote { store, prefixes } => {
                // A `Path` has no `..`, and a prefix matches by whole segments. But some servers take `\` for `/`.
                let is_allowed = prefixes
                    .iter()
                    .any(|prefix| location.prefix_matches(prefix));
                if !is_allowed
                    || location
                        .as_ref()
                        .split(['/', '\\'])
                        .any(|part| part == "..")
                {
                    return Err(refusal(format!("{location} {OUTSIDE}")));
                }
                store.get_opts(location, options).await
            }
        }
    }

    async fn put_opts(
        &self,
        _: &Path,
        _: PutPayload,
        _: PutOptions,
    ) -> object_store::Result<PutResult> {
        only_reads()
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> object_store::Result<Box<dyn MultipartUpload>> {
        only_reads()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> object_store::Result<()> {
        only_reads()
    }

    fn delete_stream(
        &self,
        locations: BoxStream<'static, object_store::Result<Path>>,
    ) -> BoxStream<'static, object_store::Result<Path>> {
        locations.map(|_| only_reads()).boxed()
    }

    fn list(&self, _: Option<&Path>) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
        futures::stream::iter([only_reads()]).boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> object_store::Result<ListResult> {
        only_reads()
    }
}

#[cfg(test)]
mod tests {
    use object_store::ObjectStoreExt;

    use super::*;

    #[tokio::test]
    async fn a_store_is_read_only_under_its_prefix() {
        let roots = Roots::new(&["memory:///data/a#1".into()]).unwrap();
        let store = |url: &str| roots.get_store(&url.parse().unwrap());
        assert!(
            store("memory://other/")
                .unwrap_err()
                .to_string()
                .contains(OUTSIDE)
        );

        let store = store("memory:///").unwrap();
        let get = async |path| store.get(&Path::parse(path).unwrap()).await.unwrap_err();
        assert!(matches!(
            get("data/a#1/x").await,
            object_store::Error::NotFound { .. }
        ));
        for path in ["data/a/x", "data/a#12/x", "data/x", "data/a#1/..\\x"] {
            assert!(get(path).await.to_string().contains(OUTSIDE), "{path}");
        }
    }

    #[tokio::test]
    async fn nothing_is_written_or_listed_even_under_a_root() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("old"), "kept").unwrap();
        let roots = Roots::new(&[folder.path().display().to_string()]).unwrap();
        let store = roots.get_store(&"file:///".parse().unwrap()).unwrap();
        let old = Path::from_absolute_path(folder.path().join("old")).unwrap();
        let new = Path::from_absolute_path(folder.path().join("new")).unwrap();

        assert!(store.put(&new, "x".into()).await.is_err());
        assert!(store.put_multipart(&new).await.is_err());
        assert!(store.copy(&old, &new).await.is_err());
        assert!(store.rename(&old, &new).await.is_err());
        assert!(store.delete(&old).await.is_err());
        assert!(store.list(None).next().await.unwrap().is_err());
        assert_eq!(
            store.get(&old).await.unwrap().bytes().await.unwrap(),
            "kept"
        );
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
