//! Files in an [`ObjectStore`].
//!
//! [`OpenOptions::open_object`] and [`Scan::stream`](crate::Scan::stream) are asynchronous, and need a Tokio runtime.
//! The blocking calls work on such a file too, on a runtime of their own.

mod stream;
mod upload;
#[cfg(feature = "urls")]
mod url;

use std::io;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow_buffer::Buffer;
pub use object_store;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
pub(crate) use stream::blocking;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;
pub(crate) use upload::Upload;
use vortex_array::{Error, ErrorKind, Result};

#[cfg(feature = "urls")]
pub use self::url::{download, list, store_for};
#[cfg(feature = "urls")]
pub(crate) use self::url::{open_url, upload_to_url};
use crate::footer::Opening;
use crate::pipeline::PerProcess;
use crate::storage::Storage;
use crate::{File, Metrics, OpenOptions};

/// It holds the longest postscript and, most often, the whole footer and the zone maps.
const TAIL_BYTES: u64 = 64 << 10;

/// One version of an object.
#[derive(Clone)]
pub(crate) struct Object(Arc<(Arc<dyn ObjectStore>, ObjectMeta)>);

fn store_error(error: object_store::Error) -> Error {
    let kind = match error {
        object_store::Error::NotFound { .. } => io::ErrorKind::NotFound,
        object_store::Error::PermissionDenied { .. }
        | object_store::Error::Unauthenticated { .. } => io::ErrorKind::PermissionDenied,
        _ => io::ErrorKind::Other,
    };
    Error::wrap(ErrorKind::Io(kind), error)
}

fn io_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Io(io::ErrorKind::Other), message)
}

impl Object {
    pub async fn read(self, range: Range<u64>) -> Result<Buffer> {
        let (store, opened) = &*self.0;
        if range.is_empty() {
            return Ok(Buffer::default());
        }
        let options = GetOptions {
            range: Some(range.clone().into()),
            ..GetOptions::default()
        };
        let answer = store
            .get_opts(&opened.location, options)
            .await
            .map_err(store_error)?;
        let is_same = match opened.e_tag.as_ref().zip(answer.meta.e_tag.as_ref()) {
            Some((opened, now)) => opened.trim_matches('"') == now.trim_matches('"'),
            None => opened.last_modified.timestamp() == answer.meta.last_modified.timestamp(),
        };
        if !is_same || answer.meta.size != opened.size {
            return Err(io_error("the object was replaced while it was open"));
        }
        let bytes = answer.bytes().await.map_err(store_error)?;
        if bytes.len() as u64 != range.end - range.start {
            return Err(io_error(format!(
                "the store sent {} bytes for bytes {range:?}",
                bytes.len()
            )));
        }
        Ok(bytes.into())
    }
}

/// A task that stops when it is dropped.
struct Task<T>(JoinHandle<T>);

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0)
            .poll(cx)
            .map_err(|failure| match failure.try_into_panic() {
                Ok(panic) => std::panic::resume_unwind(panic),
                Err(_) => io_error("the runtime has shut down"),
            })
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// The runtime behind the blocking calls.
pub fn runtime() -> Result<&'static Handle> {
    static RUNTIME: PerProcess<Runtime> = PerProcess::new();
    Ok(RUNTIME
        .get(|| {
            Builder::new_multi_thread()
                .enable_all()
                .thread_name("vortex-io")
                .build()
        })?
        .handle())
}

pub(crate) fn wait<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    futures::executor::block_on(Task(runtime()?.spawn(work)))?
}

impl OpenOptions {
    /// Opens an object. A small file takes two requests.
    pub async fn open_object(&self, store: Arc<dyn ObjectStore>, path: &Path) -> Result<File> {
        let meta = store
            .head(path)
            .await
            .map_err(|error| store_error(error).context(path))?;
        self.open_listed(store, meta).await
    }

    /// Opens an object whose size and version are known. A small file takes one request.
    pub async fn open_listed(&self, store: Arc<dyn ObjectStore>, meta: ObjectMeta) -> Result<File> {
        self.open_named(meta.location.to_string(), store, meta)
            .await
    }

    async fn open_named(
        &self,
        name: String,
        store: Arc<dyn ObjectStore>,
        meta: ObjectMeta,
    ) -> Result<File> {
        let (size, object, metrics) = (
            meta.size,
            Object(Arc::new((store, meta))),
            Metrics::default(),
        );
        let mut start = size.saturating_sub(TAIL_BYTES);
        loop {
            let tail = object.clone().read(start..size).await;
            match tail
                .and_then(|tail| self.parse(&tail, size, &metrics))
                .map_err(|error| error.context(&name))?
            {
                Opening::From(earlier) => start = earlier,
                Opening::Done(footer) => {
                    return Ok(self.assemble(
                        *footer,
                        Storage::Remote(object),
                        size,
                        name,
                        metrics,
                    ));
                }
            }
        }
    }
}
