//! Reading one version of an object.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::Buffer;
use futures::future::BoxFuture;
use object_store::path::Path;
use object_store::{GetRange, ObjectStore, ObjectStoreExt};
use tokio::sync::OnceCell;
use vortex_array::Result;
use vortex_buffer::Spool;

use super::heard::listen;
use super::io::{is_final, spawn, store_error};
use super::store::Store;
use super::transfer::{Transfer, version_of};
use crate::runtime::interrupt::wait_for;
use crate::runtime::process::PerProcess;
use crate::source::{ByteSource, Cost, Version};

#[derive(Clone)]
pub struct ObjectSource {
    pub store: Arc<Store>,
    pub path: Path,
    pub version: Version,
    /// Its last bytes, if they came when it was found.
    pub tail: Buffer,
    /// All of it, once its server has turned out to have no ranges.
    copy: Arc<PerProcess<OnceCell<Buffer>>>,
}

async fn spooled(client: Arc<dyn ObjectStore>, path: Path, version: &Version) -> Result<Buffer> {
    let mut transfer = Transfer::whole_of(client, path, version).await?;
    let mut spool = Spool::new()?;
    while let Some(chunk) = transfer.next().await? {
        spool.append(&chunk)?;
    }
    Ok(spool.into_bytes()?.into())
}

impl ObjectSource {
    pub fn new(store: Arc<Store>, path: Path, version: Version) -> Self {
        Self {
            store,
            path,
            version,
            tail: Buffer::default(),
            copy: Arc::new(PerProcess::new()),
        }
    }

    /// The version that is at `path` now. The same request brings its last `tail_bytes`, if the store can do that.
    pub async fn find(store: Arc<Store>, path: Path, tail_bytes: u64) -> Result<Self> {
        spawn(Self::ask_for_version(store, path, tail_bytes))?.await
    }

    async fn ask_for_version(store: Arc<Store>, path: Path, tail_bytes: u64) -> Result<Self> {
        let client = store.client()?;
        if tail_bytes > 0 {
            let end = Some(GetRange::Suffix(tail_bytes));
            match Transfer::start(client.clone(), path.clone(), end).await {
                Ok(transfer) => {
                    let mut object = Self::new(store, path, transfer.version.clone());
                    object.tail = transfer.collect().await?;
                    return Ok(object);
                }
                Err(error) if is_final(&error) => return Err(store_error(error)),
                // Azure and some web servers cannot count from the end, and an empty object has no range at all.
                Err(_) => {}
            }
        }
        let (meta, heard) = listen(client.head(&path)).await;
        let object = Self::new(store, path, version_of(&meta.map_err(store_error)?));
        if let Some(whole) = heard.whole_object {
            object
                .copy
                .get_or_init(|| OnceCell::new_with(Some(whole.clone().into())));
        }
        Ok(object)
    }

    async fn get(self, range: Range<u64>) -> Result<Buffer> {
        if range.is_empty() {
            return Ok(Buffer::default());
        }
        let copy = self.copy.get_or_init(OnceCell::new);
        if let Some(whole) = copy.get() {
            return whole.read(range);
        }
        let _turn = self.store.turn_to_read().await;
        let client = self.store.client()?;
        let path = self.path.clone();
        let part = Transfer::part_of(client.clone(), path.clone(), &self.version, range.clone());
        if let Some(transfer) = part.await? {
            return transfer.collect().await;
        }
        // The server sends everything whatever is asked for, so it is downloaded once for all reads.
        let whole = copy
            .get_or_try_init(|| spooled(client, path, &self.version))
            .await?;
        whole.read(range)
    }
}

impl ByteSource for ObjectSource {
    fn size(&self) -> u64 {
        self.version.size
    }

    fn read(&self, range: Range<u64>) -> Result<Buffer> {
        wait_for(self.fetch(range))
    }

    fn version(&self) -> Option<&Version> {
        Some(&self.version)
    }

    fn cost(&self) -> Cost {
        Cost::REMOTE
    }

    fn fetch(&self, range: Range<u64>) -> BoxFuture<'static, Result<Buffer>> {
        let request = spawn(self.clone().get(range));
        Box::pin(async { request?.await })
    }
}
