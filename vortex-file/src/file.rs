use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_schema::SchemaRef;
use vortex_array::{DType, Error, Registry, Result, ensure};

use crate::cache::Cache;
use crate::footer::{Footer, Opening};
use crate::segments::Source;
use crate::storage::Storage;
use crate::{ColumnStatistics, Matches, Metrics, Scan};

/// The footer of most files fits, and a local read of more costs little.
const LOCAL_TAIL_BYTES: u64 = 16 << 10;

pub(crate) fn default_registry() -> Arc<Registry> {
    static REGISTRY: LazyLock<Arc<Registry>> = LazyLock::new(|| vortex_compress::registry().into());
    REGISTRY.clone()
}

/// How to open a [`File`].
#[derive(Clone, Debug)]
pub struct OpenOptions {
    /// The encodings and extension types that can be read.
    pub registry: Arc<Registry>,
    /// About how much the handle may keep of what takes have read, verified and parsed. The default is 256 MiB.
    pub cache_bytes: usize,
    /// Whether to refuse a file without checksums, such as one that another implementation wrote.
    pub require_checksums: bool,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self {
            registry: default_registry(),
            cache_bytes: 256 << 20,
            require_checksums: false,
        }
    }
}

impl OpenOptions {
    /// Opens a local file or, with the feature `urls`, an object.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<File> {
        let (path, name) = (path.as_ref(), crate::display_name(path.as_ref()));
        #[cfg(feature = "urls")]
        let open_url = |url| crate::remote::open_url(url, self);
        #[cfg(not(feature = "urls"))]
        let open_url = crate::needs_urls;
        match crate::as_url(path) {
            Some(url) => open_url(url),
            None => self.open_handle(
                std::fs::File::open(path).map_err(|it| Error::from(it).context(&name))?,
                name,
            ),
        }
    }

    /// Reads from a file that is open already. Errors call it `name`.
    pub fn open_handle(&self, file: std::fs::File, name: String) -> Result<File> {
        let size = file
            .metadata()
            .map_err(|cause| Error::from(cause).context(&name))?
            .len();
        self.open_storage(Storage::Local(file), size, name)
    }

    /// Reads from a file's bytes.
    pub fn open_bytes(&self, bytes: impl Into<bytes::Bytes>) -> Result<File> {
        let bytes = Buffer::from(bytes.into());
        let size = bytes.len() as u64;
        self.open_storage(Storage::Memory(bytes), size, "the bytes".into())
    }

    fn open_storage(&self, storage: Storage, size: u64, name: String) -> Result<File> {
        let (mut start, metrics) = (size.saturating_sub(LOCAL_TAIL_BYTES), Metrics::default());
        loop {
            let tail = storage.read(start..size);
            match tail
                .and_then(|tail| self.parse(&tail, size, &metrics))
                .map_err(|error| error.context(&name))?
            {
                Opening::From(earlier) => start = earlier,
                Opening::Done(footer) => {
                    return Ok(self.assemble(*footer, storage, size, name, metrics));
                }
            }
        }
    }

    pub(crate) fn parse(&self, tail: &Buffer, size: u64, metrics: &Metrics) -> Result<Opening> {
        metrics.count_read(tail.len() as u64);
        let opening = Footer::parse(tail, size, &self.registry)?;
        let lacks_checksums =
            matches!(&opening, Opening::Done(footer) if footer.data_end.is_none());
        ensure!(
            !(self.require_checksums && lacks_checksums),
            Invalid,
            "the file has no checksums"
        );
        Ok(opening)
    }

    pub(crate) fn assemble(
        &self,
        footer: Footer,
        storage: Storage,
        size: u64,
        name: String,
        metrics: Metrics,
    ) -> File {
        let source = Arc::new(Source {
            storage,
            size,
            tail: footer.tail.clone(),
            metrics,
        });
        File(Arc::new(Inner {
            name,
            source,
            footer,
            cache: Cache::new(self.cache_bytes),
        }))
    }
}

/// An open file. Clones share one handle, and any number of threads may read at once.
#[derive(Clone)]
pub struct File(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub name: String,
    pub source: Arc<Source>,
    pub footer: Footer,
    pub cache: Cache,
}

impl File {
    /// Opens a local file or, with the feature `urls`, an object. [`OpenOptions`] has other ways.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::default().open(path)
    }

    /// Reads from a file's bytes.
    pub fn from_bytes(bytes: impl Into<bytes::Bytes>) -> Result<Self> {
        OpenOptions::default().open_bytes(bytes)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.footer.table.rows()
    }

    /// The number of bytes.
    pub fn size(&self) -> u64 {
        self.0.source.size
    }

    /// The stored type of a row, which is a struct.
    pub fn dtype(&self) -> &DType {
        self.0.footer.table.dtype()
    }

    /// The Arrow schema. For our own files it is the one that was written.
    pub fn schema(&self) -> Result<SchemaRef> {
        self.0.footer.shapes.schema().map_err(self.named())
    }

    /// What the writer was given by [`Writer::set_metadata`](crate::Writer::set_metadata).
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.0.footer.metadata
    }

    /// What the footer says of each column.
    pub fn statistics(&self) -> &[ColumnStatistics] {
        self.0.footer.table.statistics()
    }

    /// Whether reads are verified. Files from other implementations have no checksums.
    pub fn has_checksums(&self) -> bool {
        self.0.footer.data_end.is_some()
    }

    /// What has been read through this handle, opening included.
    pub fn metrics(&self) -> &Metrics {
        &self.0.source.metrics
    }

    /// Starts a query for all rows and columns, which the builder then narrows.
    pub fn scan(&self) -> Scan {
        Scan::new(self.clone())
    }

    /// The rows at `indices`, in that order. Indices may repeat.
    pub fn take(&self, indices: &[usize]) -> Result<RecordBatch> {
        self.scan().take(indices).into_batch()
    }

    /// The rows whose `column` is one of `keys`. [`Scan::lookup`] takes keys of several columns.
    pub fn lookup(&self, column: &str, keys: ArrayRef) -> Result<Vec<Matches>> {
        self.scan().lookup([(column, keys)]).matches()?.collect()
    }

    pub(crate) fn named(&self) -> impl Fn(Error) -> Error {
        |error| error.context(&self.0.name)
    }

    /// Whether it is in an object store.
    pub fn is_remote(&self) -> bool {
        !matches!(
            self.0.source.storage,
            Storage::Local(_) | Storage::Memory(_)
        )
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "File({:?}, {} rows)", self.0.name, self.rows())
    }
}
