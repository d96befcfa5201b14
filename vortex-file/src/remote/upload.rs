//! Writing an object in parts.

use std::collections::VecDeque;
use std::sync::Arc;

use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt, PutMode, PutPayload};
use vortex_array::Result;

use super::io::{Request, runtime, spawn, store_error, wait};
use crate::names::already_exists;
use crate::runtime::block_on::block_on;

/// Stores allow 10,000 parts, and some want them all of one size. That makes 160 GiB.
const PART_BYTES: usize = 16 << 20;
const PARTS_IN_FLIGHT: usize = 4;

/// What becomes of an object that is there when the upload ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "urls"), allow(dead_code))]
pub enum Existing {
    Replace,
    /// It stays, and the upload fails.
    Keep,
    /// The same, with a client that puts that condition on every request by itself.
    KeepByHeader,
}

/// The object appears when this is finished. Dropping it before that aborts the upload.
pub struct Upload {
    store: Arc<dyn ObjectStore>,
    path: Path,
    existing: Existing,
    part: Vec<u8>,
    /// A file that fits one part is sent in one request, and never has this.
    multipart: Option<Box<dyn MultipartUpload>>,
    in_flight: VecDeque<Request<()>>,
}

impl Upload {
    pub fn new(store: Arc<dyn ObjectStore>, path: Path, existing: Existing) -> Self {
        Self {
            store,
            path,
            existing,
            part: Vec::new(),
            multipart: None,
            in_flight: VecDeque::new(),
        }
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if self.part.len() == PART_BYTES {
                self.send_part()?;
                self.wait_for_parts(PARTS_IN_FLIGHT)?;
            }
            let (head, rest) = bytes.split_at(bytes.len().min(PART_BYTES - self.part.len()));
            self.part.extend_from_slice(head);
            bytes = rest;
        }
        Ok(())
    }

    fn send_part(&mut self) -> Result<()> {
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            None => {
                let store = self.store.clone();
                let path = self.path.clone();
                let start = async move { store.put_multipart(&path).await.map_err(store_error) };
                self.multipart.insert(wait(start)?)
            }
        };
        // Some stores start their work when they are called, and not when the result is awaited.
        let _inside = runtime()?.enter();
        let sent = multipart.put_part(std::mem::take(&mut self.part).into());
        self.in_flight
            .push_back(spawn(async { sent.await.map_err(store_error) })?);
        Ok(())
    }

    fn wait_for_parts(&mut self, most_in_flight: usize) -> Result<()> {
        let excess = self.in_flight.len().saturating_sub(most_in_flight);
        self.in_flight.drain(..excess).try_for_each(block_on)
    }

    /// Writes the whole object in one request.
    fn put(&self, payload: PutPayload) -> Result<()> {
        let store = self.store.clone();
        let path = self.path.clone();
        let mode = match self.existing {
            Existing::Keep => PutMode::Create,
            Existing::Replace | Existing::KeepByHeader => PutMode::Overwrite,
        };
        wait(async move {
            use object_store::Error::{AlreadyExists, Precondition};
            match store.put_opts(&path, payload, mode.into()).await {
                Ok(_) => Ok(()),
                Err(AlreadyExists { .. } | Precondition { .. }) => Err(already_exists()),
                Err(error) => Err(store_error(error)),
            }
        })
    }

    pub fn finish(mut self) -> Result<()> {
        if self.multipart.is_none() {
            let whole = std::mem::take(&mut self.part);
            return self.put(whole.into());
        }
        self.send_part()?;
        self.wait_for_parts(0)?;
        // Completing takes no condition. So the name is claimed first, with an empty object that only one writer wins.
        let has_claim = self.existing != Existing::Replace;
        if has_claim {
            self.put(PutPayload::new())?;
        }
        let store = self.store.clone();
        let path = self.path.clone();
        let Some(mut multipart) = self.multipart.take() else {
            return Ok(());
        };
        wait(async move {
            let Err(failure) = multipart.complete().await else {
                return Ok(());
            };
            // The caller gets the error that matters, whatever comes of tidying up.
            drop(multipart.abort().await);
            if has_claim && store.head(&path).await.is_ok_and(|meta| meta.size == 0) {
                drop(store.delete(&path).await);
            }
            Err(store_error(failure))
        })
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.in_flight.clear();
        if let Some(mut multipart) = self.multipart.take() {
            // The caller already has the error that matters.
            let abort = async move { multipart.abort().await.map_err(store_error) };
            drop(wait(abort));
        }
    }
}
