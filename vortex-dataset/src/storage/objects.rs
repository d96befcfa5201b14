//! A prefix in an object store. An object appears whole, so there are no drafts, and there are no locks.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use vortex_array::{Result, error};
use vortex_file::remote::object_store::path::Path;
use vortex_file::remote::object_store::{
    Error as StoreError, ObjectStore, ObjectStoreExt, PutMode, PutPayload,
};
use vortex_file::remote::{store_error, store_in, wait};
use vortex_file::{Destination, Session, url_has_escapes};

use super::interface::{Entry, FileSink, Liveness, Storage};

const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'=')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_');

/// The store does the work of a copy, and we only wait.
const COPIES_AT_ONCE: usize = 32;

pub struct ObjectFolder {
    /// Without a closing `/`.
    url: String,
    store: Arc<dyn ObjectStore>,
    root: Path,
}

impl ObjectFolder {
    pub fn new(url: &str, session: &Session) -> Result<Self> {
        let (store, root) = store_in(url, session)?;
        Ok(Self {
            url: url.strip_suffix('/').unwrap_or(url).into(),
            store,
            root,
        })
    }

    /// The key is taken as it is, and not escaped again.
    fn location(&self, key: &str) -> Result<Path> {
        Path::parse(format!("{}/{key}", self.root)).map_err(|cause| error!(Invalid, "{cause}"))
    }
}

impl Storage for ObjectFolder {
    fn is_remote(&self) -> bool {
        true
    }

    fn path_of(&self, key: &str) -> PathBuf {
        if url_has_escapes(&self.url) {
            let escaped = utf8_percent_encode(key, ESCAPED_IN_URLS);
            return format!("{}/{escaped}", self.url).into();
        }
        format!("{}/{key}", self.url).into()
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let store = self.store.clone();
        let folder = self.location(folder)?;
        wait(async move {
            let entries = store.list(Some(&folder)).map_ok(|object| Entry {
                name: object.location.filename().unwrap_or_default().into(),
                modified: object.last_modified.into(),
            });
            entries.try_collect().await.map_err(store_error)
        })
    }

    fn read(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let store = self.store.clone();
        let location = self.location(key)?;
        wait(async move {
            match store.get(&location).await {
                Ok(answer) => Ok(Some(answer.bytes().await.map_err(store_error)?.into())),
                Err(StoreError::NotFound { .. }) => Ok(None),
                Err(cause) => Err(store_error(cause)),
            }
        })
    }

    fn create(&self, key: &str, bytes: Vec<u8>) -> Result<bool> {
        let store = self.store.clone();
        let location = self.location(key)?;
        wait(async move {
            let only_if_absent = PutMode::Create.into();
            match store
                .put_opts(&location, bytes.into(), only_if_absent)
                .await
            {
                Ok(_) => Ok(true),
                Err(StoreError::AlreadyExists { .. } | StoreError::Precondition { .. }) => {
                    Ok(false)
                }
                Err(StoreError::NotImplemented { .. }) => Err(error!(
                    Unsupported,
                    "store: changing a table needs one that can create an object only if it is absent"
                )),
                Err(cause) => Err(store_error(cause)),
            }
        })
    }

    fn claim(&self, key: &str) -> Result<Option<fs::File>> {
        // If it is there already, that is from an earlier try of this very request.
        self.create(key, Vec::new())?;
        Ok(None)
    }

    fn renew(&self, key: &str) -> Result<bool> {
        if self.read(key)?.is_none() {
            return Ok(false);
        }
        let store = self.store.clone();
        let location = self.location(key)?;
        wait(async move {
            let put = store.put(&location, PutPayload::new()).await;
            put.map_err(store_error)?;
            Ok(true)
        })
    }

    fn liveness(&self, _: &str) -> Liveness {
        Liveness::Unknown
    }

    fn start_file(&self, key: &str, _: &[String]) -> Result<FileSink> {
        let upload = Destination::object(self.store.clone(), self.location(key)?);
        Ok(FileSink::new(upload))
    }

    fn adopt(&self, moves: &[(String, String)]) -> Result<()> {
        let mut copies = Vec::new();
        for (from, to) in moves {
            let store = self.store.clone();
            let from = self.location(from)?;
            let to = self.location(to)?;
            copies.push(async move { store.copy(&from, &to).await });
        }
        wait(async move {
            // All of them end before an error is told, so that none arrives after the change is undone.
            let copying = futures::stream::iter(copies).buffer_unordered(COPIES_AT_ONCE);
            let outcomes: Vec<_> = copying.collect().await;
            outcomes
                .into_iter()
                .try_for_each(|outcome| outcome.map_err(store_error))
        })
    }

    fn path_of_unpublished(&self, key: &str) -> PathBuf {
        self.path_of(key)
    }

    fn publish(&self, _: &[String]) -> Result<()> {
        Ok(())
    }

    fn remove(&self, keys: &[String]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let store = self.store.clone();
        let locations = keys.iter().map(|key| self.location(key));
        let locations: Vec<_> = locations.collect::<Result<_>>()?;
        wait(async move {
            let locations = futures::stream::iter(locations).map(Ok);
            let mut outcomes = store.delete_stream(locations.boxed());
            while let Some(outcome) = outcomes.next().await {
                match outcome {
                    Ok(_) | Err(StoreError::NotFound { .. }) => {}
                    Err(cause) => return Err(store_error(cause)),
                }
            }
            Ok(())
        })
    }
}
