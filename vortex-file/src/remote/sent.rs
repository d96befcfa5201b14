//! Telling an object that an upload has made from someone else's.

use std::sync::Arc;

use object_store::path::Path;
use object_store::{ObjectStore, PutPayload};
use vortex_array::Result;

use super::io::store_error;
use super::transfer::Transfer;

/// What is kept of an upload's bytes.
#[derive(Default)]
pub struct Sent {
    /// Of the parts before the last, which are gone.
    earlier_len: u64,
    earlier_checksum: crc32fast::Hasher,
    pub last_part: PutPayload,
}

impl Sent {
    pub fn whole(payload: PutPayload) -> Self {
        Self {
            last_part: payload,
            ..Self::default()
        }
    }

    pub fn add_earlier_part(&mut self, part: &PutPayload) {
        self.earlier_len += part.content_length() as u64;
        for bytes in part {
            self.earlier_checksum.update(bytes);
        }
    }

    /// Whether the object at `path` has these bytes. It is downloaded if it has their size.
    pub async fn is_at(&self, store: Arc<dyn ObjectStore>, path: Path) -> Result<bool> {
        let started = Transfer::start(store, path, None).await;
        let mut transfer = started.map_err(store_error)?;
        if transfer.version.size != self.earlier_len + self.last_part.content_length() as u64 {
            return Ok(false);
        }
        let mut earlier_left = self.earlier_len as usize;
        let mut checksum = crc32fast::Hasher::new();
        let mut last_part = Vec::new();
        while let Some(chunk) = transfer.next().await? {
            let (earlier, last) = chunk.split_at(earlier_left.min(chunk.len()));
            earlier_left -= earlier.len();
            checksum.update(earlier);
            last_part.extend_from_slice(last);
        }
        let earlier_parts_agree = checksum.finalize() == self.earlier_checksum.clone().finalize();
        Ok(earlier_parts_agree && last_part == bytes::Bytes::from(self.last_part.clone()))
    }
}
