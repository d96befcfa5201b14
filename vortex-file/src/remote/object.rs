//! Reading one version of an object.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::Buffer;
use futures::future::BoxFuture;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt};
use vortex_array::Result;

use super::io::{io_error, spawn, store_error};
use super::store::Store;
use crate::names::since_it_was_found;
use crate::runtime::block_on::block_on;
use crate::source::{ByteSource, Cost, Version};

const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;

/// The version that a listing or an answer describes.
///
/// Listings and headers differ in how they quote a tag and how exact their times are, so that is left out.
pub fn version_of(meta: &ObjectMeta) -> Version {
    Version {
        size: meta.size,
        modified: i128::from(meta.last_modified.timestamp()) * NANOSECONDS_PER_SECOND,
        tag: meta.e_tag.as_ref().map(|tag| tag.trim_matches('"').into()),
    }
}

fn is_same(opened: &Version, now: &Version) -> bool {
    let is_unchanged = match (&opened.tag, &now.tag) {
        (Some(opened), Some(now)) => opened == now,
        _ => opened.modified == now.modified,
    };
    is_unchanged && opened.size == now.size
}

#[derive(Clone)]
pub struct ObjectSource {
    pub store: Arc<Store>,
    pub path: Path,
    pub version: Version,
}

impl ObjectSource {
    /// The version that is at `path` now.
    pub async fn find(store: Arc<Store>, path: Path) -> Result<Self> {
        let client = store.client()?;
        let request = spawn(async move {
            let meta = client.head(&path).await.map_err(store_error)?;
            Ok(Self {
                store,
                path,
                version: version_of(&meta),
            })
        })?;
        request.await
    }

    async fn get(self, range: Range<u64>) -> Result<Buffer> {
        if range.is_empty() {
            return Ok(Buffer::default());
        }
        let options = GetOptions {
            range: Some(range.clone().into()),
            ..GetOptions::default()
        };
        let client = self.store.client()?;
        let answer = client
            .get_opts(&self.path, options)
            .await
            .map_err(|cause| since_it_was_found(store_error(cause)))?;
        if !is_same(&self.version, &version_of(&answer.meta)) {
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

impl ByteSource for ObjectSource {
    fn size(&self) -> u64 {
        self.version.size
    }

    fn read(&self, range: Range<u64>) -> Result<Buffer> {
        block_on(self.fetch(range))
    }

    fn cost(&self) -> Cost {
        Cost::REMOTE
    }

    fn fetch(&self, range: Range<u64>) -> BoxFuture<'static, Result<Buffer>> {
        let request = spawn(self.clone().get(range));
        Box::pin(async { request?.await })
    }
}
