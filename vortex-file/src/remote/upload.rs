//! Writing an object in parts.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::executor::block_on;
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt};
use vortex_array::Result;

use super::{Task, runtime, store_error, wait};

/// Stores allow 10,000 parts, and some want them all of one size. That makes 160 GiB.
const PART_BYTES: usize = 16 << 20;
const PARTS_IN_FLIGHT: usize = 4;

/// The object appears when this is finished. Dropping it before that aborts the upload.
pub(crate) struct Upload {
    store: Arc<dyn ObjectStore>,
    path: Path,
    part: Vec<u8>,
    /// A file that fits one part is sent in one request, and never has this.
    multipart: Option<Box<dyn MultipartUpload>>,
    in_flight: VecDeque<Task<object_store::Result<()>>>,
}

impl Upload {
    pub fn new(store: Arc<dyn ObjectStore>, path: Path) -> Self {
        Self {
            store,
            path,
            part: Vec::new(),
            multipart: None,
            in_flight: VecDeque::new(),
        }
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if self.part.len() == PART_BYTES {
                self.send_part(PARTS_IN_FLIGHT)?;
            }
            let (head, rest) = bytes.split_at(bytes.len().min(PART_BYTES - self.part.len()));
            self.part.extend_from_slice(head);
            bytes = rest;
        }
        Ok(())
    }

    fn send_part(&mut self, most_in_flight: usize) -> Result<()> {
        let (store, path) = (self.store.clone(), self.path.clone());
        let start = || wait(async move { store.put_multipart(&path).await.map_err(store_error) });
        let multipart = self.multipart.take().map_or_else(start, Ok)?;
        let (runtime, multipart) = (runtime()?, self.multipart.insert(multipart));
        let _inside = runtime.enter();
        self.in_flight.push_back(Task(
            runtime.spawn(multipart.put_part(std::mem::take(&mut self.part).into())),
        ));
        let excess = self.in_flight.len().saturating_sub(most_in_flight);
        self.in_flight
            .drain(..excess)
            .try_for_each(|part| block_on(part)?.map_err(store_error))
    }

    pub fn finish(mut self) -> Result<()> {
        if self.multipart.is_some() {
            self.send_part(0)?;
        }
        let (store, path) = (self.store.clone(), self.path.clone());
        let (multipart, bytes) = (self.multipart.take(), std::mem::take(&mut self.part));
        wait(async move {
            let Some(mut multipart) = multipart else {
                return store
                    .put(&path, bytes.into())
                    .await
                    .map(drop)
                    .map_err(store_error);
            };
            let completed = multipart.complete().await.map(drop).map_err(store_error);
            if completed.is_err() {
                drop(multipart.abort().await);
            }
            completed
        })
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.in_flight.clear();
        if let Some(mut multipart) = self.multipart.take() {
            // The caller already has the error that matters.
            drop(wait(
                async move { multipart.abort().await.map_err(store_error) },
            ));
        }
    }
}
