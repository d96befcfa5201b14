//! Finding, downloading and uploading the object at a URL.

use std::io::{ErrorKind as IoErrorKind, Write};
use std::sync::Arc;

use bytes::Bytes;
use object_store::ObjectStore;
use object_store::path::Path;
use vortex_array::{ErrorKind, Result};

use super::address::{Address, refuse_query};
use super::config::StoreConfig;
use crate::names::already_exists;
use crate::remote::io::{store_error, wait};
use crate::remote::multipart::{Existing, UploadTarget};
use crate::remote::object::ObjectSource;
use crate::remote::store::Store;
use crate::remote::transfer::Transfer;
use crate::remote::upload::{PartSizes, Upload};
use crate::runtime::cache::Key;
use crate::runtime::interrupt::wait_for;
use crate::session::Session;

/// A download changes threads once for about this many bytes.
const DOWNLOAD_STEP_BYTES: usize = 1 << 20;

/// The session's client for a store.
fn store_with(config: StoreConfig, session: &Session) -> Arc<Store> {
    let key = Key::Store(config.fingerprint());
    if let Some(known) = session.stores().get(&key) {
        return known;
    }
    let store = Arc::new(Store::new(move || config.connect().map_err(store_error)));
    session.stores().insert(key, store.clone(), 1);
    store
}

/// The store that `url` is in, and its address.
pub fn locate(url: &str, session: &Session) -> Result<(Arc<Store>, Address)> {
    let address = Address::parse(url)?;
    let store = match session.store_finder() {
        Some(find) => Store::given(find(&address.root)?),
        None => store_with(StoreConfig::from_environment(&address.root)?, session),
    };
    Ok((store, address))
}

/// The store that `url` is in, and its path there, which is all that follows the authority. Variables such as
/// `AWS_ENDPOINT_URL` configure the store.
pub fn store_for(url: &str) -> Result<(Arc<dyn ObjectStore>, Path)> {
    store_in(url, &Session::default())
}

/// [`store_for`] with the clients of `session`.
pub fn store_in(url: &str, session: &Session) -> Result<(Arc<dyn ObjectStore>, Path)> {
    let (store, address) = locate(url, session)?;
    Ok((store.client()?, address.path))
}

/// The next bytes of a download, and the transfer that has the rest. There are none at the end.
async fn download_step(mut transfer: Transfer) -> Result<(Vec<Bytes>, Transfer)> {
    let mut chunks = Vec::new();
    let mut len = 0;
    while len < DOWNLOAD_STEP_BYTES
        && let Some(chunk) = transfer.next().await?
    {
        len += chunk.len();
        chunks.push(chunk);
    }
    Ok((chunks, transfer))
}

/// Copies the object at `url`, of any format, to `out`. It takes one plain request, unless that is cut off.
pub fn download(url: &str, out: &mut impl Write) -> Result<()> {
    refuse_query(url)?;
    let (client, path) = store_for(url)?;
    let start = async {
        Transfer::start(client, path, None)
            .await
            .map_err(store_error)
    };
    let mut transfer = wait(start)?;
    loop {
        let (chunks, rest) = wait(download_step(transfer))?;
        if chunks.is_empty() {
            return Ok(());
        }
        for chunk in chunks {
            out.write_all(&chunk)?;
        }
        transfer = rest;
    }
}

/// Fails if an object is at `path`.
fn check_is_free(store: Arc<Store>, path: Path) -> Result<()> {
    match wait_for(ObjectSource::find(store, path, 0)) {
        Ok(_) => Err(already_exists()),
        Err(error) if error.kind() == ErrorKind::Io(IoErrorKind::NotFound) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Starts an upload. To keep an existing object, it takes the best way that the store has.
pub fn upload_to_url(url: &str, existing: Existing, session: &Session) -> Result<Upload> {
    refuse_query(url)?;
    let (store, Address { root, path }) = locate(url, session)?;
    if existing != Existing::Replace {
        // Looking first only spares the work of a write that is bound to fail.
        check_is_free(store.clone(), path.clone())?;
    }
    let config = match session.store_finder() {
        Some(_) => None,
        None => Some(StoreConfig::from_environment(&root)?),
    };
    let existing = match &config {
        Some(config) if existing != Existing::Replace => config.way_to_keep(),
        _ => existing,
    };
    let sizes = config.map_or(PartSizes::Growing, |config| config.part_sizes());
    let target = UploadTarget {
        store: store.client()?,
        path,
        existing,
    };
    Ok(Upload::new(target, sizes))
}
