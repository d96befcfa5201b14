//! A filesystem of pyarrow or fsspec as an object store. `python/vtx/_filesystem.py` has the object that this calls.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, UNIX_EPOCH};
use std::{fmt, io};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use vortex_file::remote::object_store::path::Path;
use vortex_file::remote::object_store::{
    CopyMode, CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult,
    MultipartUpload, ObjectMeta, ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload,
    PutResult, Result,
};
use vortex_file::{ErrorKind, Session};

use crate::callbacks;
use crate::contents::returned_bytes;

const NAME: &str = "filesystem";
/// A whole file goes to or from Python in pieces of this size.
const PIECE_BYTES: usize = 16 << 20;
const DELETES_AT_ONCE: usize = 10;

/// The same session, in which `fs:///a` is the filesystem's `/a`, and `fs://./a` is its `a`.
pub fn session_with(session: &Session, files: Py<PyAny>) -> Session {
    let files = Arc::new(files);
    let [absolute, relative] = ["/", ""].map(|start| -> Arc<dyn ObjectStore> {
        let files = files.clone();
        Arc::new(Filesystem { files, start })
    });
    session.with_stores(move |root| match root.host_str() {
        Some(".") => Ok(relative.clone()),
        _ => Ok(absolute.clone()),
    })
}

#[derive(Clone)]
struct Filesystem {
    files: Arc<Py<PyAny>>,
    /// What comes before a key in a path.
    start: &'static str,
}

fn generic(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::Generic {
        store: NAME,
        source: cause.into(),
    }
}

fn lacking<T>(operation: &str) -> Result<T> {
    Err(Error::NotImplemented {
        operation: operation.into(),
        implementer: NAME.into(),
    })
}

fn meta(location: Path, size: u64, seconds_since_1970: u64) -> ObjectMeta {
    ObjectMeta {
        location,
        last_modified: (UNIX_EPOCH + Duration::from_secs(seconds_since_1970)).into(),
        size,
        e_tag: None,
        version: None,
    }
}

impl Filesystem {
    /// Does `work` with the filesystem and the path of `key`, on a thread that may block.
    async fn call<T: Send + 'static>(
        &self,
        key: &Path,
        work: impl FnOnce(&Bound<'_, PyAny>, String) -> PyResult<T> + Send + 'static,
    ) -> Result<T> {
        let files = self.files.clone();
        let path = format!("{}{key}", self.start);
        let runtime = vortex_file::remote::runtime().map_err(generic)?;
        let calling =
            runtime.spawn_blocking(move || callbacks::call(|py| work(files.bind(py), path)));
        calling.await.map_err(generic)?.map_err(|error| {
            let path = key.to_string();
            match error.kind() {
                ErrorKind::Io(io::ErrorKind::NotFound) => Error::NotFound {
                    path,
                    source: error.into(),
                },
                ErrorKind::Io(io::ErrorKind::PermissionDenied) => Error::PermissionDenied {
                    path,
                    source: error.into(),
                },
                _ => generic(error),
            }
        })
    }

    async fn read(self, key: Path, range: Range<u64>) -> Result<Bytes> {
        let reading = self.call(&key, move |files, path| {
            let arguments = (path, range.start, range.end - range.start);
            returned_bytes(files.call_method1("read", arguments)?)
        });
        reading.await
    }

    async fn listing(self, folder: Path) -> Result<Vec<ObjectMeta>> {
        let listing = self.call(&folder, |files, path| {
            let found = files.call_method1("list", (path,))?;
            found.extract::<Vec<(String, u64, u64)>>()
        });
        let mut objects = Vec::new();
        for (below, size, modified) in listing.await? {
            objects.push(meta(
                Path::parse(format!("{folder}/{below}"))?,
                size,
                modified,
            ));
        }
        Ok(objects)
    }

    async fn delete_one(self, key: Result<Path>) -> Result<Path> {
        let key = key?;
        let deleting = self.call(&key, |files, path| {
            files.call_method1("delete", (path,)).map(drop)
        });
        deleting.await?;
        Ok(key)
    }
}

/// A file that is to be written, as an iterator of `bytes`.
#[pyclass(frozen, module = "vtx._native")]
struct Pieces(Mutex<Bytes>);

#[pymethods]
impl Pieces {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyBytes>> {
        let mut rest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let len = rest.len().min(PIECE_BYTES);
        (len > 0).then(|| PyBytes::new(py, &rest.split_to(len)))
    }
}

#[async_trait::async_trait]
impl ObjectStore for Filesystem {
    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        let finding = self.call(key, |files, path| {
            files.call_method1("stat", (path,))?.extract::<(u64, u64)>()
        });
        let (size, modified) = finding.await?;
        let range = match &options.range {
            Some(range) => range.as_range(size).map_err(generic)?,
            None => 0..size,
        };
        let body = if options.head || range.is_empty() {
            stream::empty().boxed()
        } else if options.range.is_some() {
            // An error in the body would pass for a lost connection, and be tried again.
            let bytes = self.clone().read(key.clone(), range.clone()).await?;
            stream::iter([Ok(bytes)]).boxed()
        } else {
            let files = self.clone();
            let key = key.clone();
            let piece_at = move |start: u64| {
                let end = size.min(start + PIECE_BYTES as u64);
                files.clone().read(key.clone(), start..end)
            };
            stream::iter((0..size).step_by(PIECE_BYTES))
                .then(piece_at)
                .boxed()
        };
        Ok(GetResult {
            payload: GetResultPayload::Stream(body),
            meta: meta(key.clone(), size, modified),
            range,
            attributes: Default::default(),
        })
    }

    async fn put_opts(
        &self,
        key: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        let method = match options.mode {
            PutMode::Overwrite => "replace",
            PutMode::Create => "create",
            PutMode::Update(_) => return lacking("an update"),
        };
        let pieces = Pieces(Mutex::new(payload.into()));
        let writing = self.call(key, move |files, path| {
            files.call_method1(method, (path, pieces))?.is_truthy()
        });
        if !writing.await? {
            return Err(Error::AlreadyExists {
                path: key.to_string(),
                source: "the filesystem has it".into(),
            });
        }
        Ok(PutResult {
            e_tag: None,
            version: None,
        })
    }

    /// A filesystem's stream cannot be aborted. Without parts, a file waits on the local disk until it is whole.
    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        lacking("an upload in parts")
    }

    fn delete_stream(
        &self,
        keys: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let files = self.clone();
        let deletes = keys.map(move |key| files.clone().delete_one(key));
        deletes.buffered(DELETES_AT_ONCE).boxed()
    }

    fn list(&self, folder: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let listing = self.clone().listing(folder.cloned().unwrap_or_default());
        let objects = stream::once(listing).map_ok(|objects| stream::iter(objects).map(Ok));
        objects.try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        lacking("a listing of one level")
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        if options.mode == CopyMode::Create {
            return lacking("a copy that keeps what is there");
        }
        let target = format!("{}{to}", self.start);
        let copying = self.call(from, |files, source| {
            files.call_method1("copy", (source, target)).map(drop)
        });
        copying.await
    }
}

impl fmt::Display for Filesystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAME)
    }
}

impl fmt::Debug for Filesystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAME)
    }
}
