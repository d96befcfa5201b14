//! Finding, downloading and uploading the object at a URL.

use std::io::{ErrorKind as IoErrorKind, Write};
use std::sync::Arc;

use bytes::Bytes;
use object_store::ObjectStore;
use object_store::path::Path;
use url::{Position, Url};
use vortex_array::{ErrorKind, Result, ensure};

use super::address::{Address, refuse_query_in_key};
use super::config::StoreConfig;
use super::options::variables;
use super::profile::versions_of_files;
use super::web::Connections;
use crate::names::{already_exists, is_presigned};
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

/// One of our own stores, and what it was made from.
struct ConfiguredStore {
    config: StoreConfig,
    store: Arc<Store>,
}

/// What the session keeps under `name`. It is made if it is not there.
fn kept_by<T: Send + Sync + 'static>(
    session: &Session,
    name: String,
    make: impl FnOnce() -> Result<T>,
) -> Result<Arc<T>> {
    let key = Key::Store(name);
    if let Some(known) = session.stores().get(&key) {
        return Ok(known);
    }
    let made = Arc::new(make()?);
    session.stores().insert(key, made.clone(), 1);
    Ok(made)
}

/// The session's store at `root`, as its options, the variables and the profiles configure that now.
fn configured_store(root: &Url, session: &Session) -> Result<Arc<ConfiguredStore>> {
    let given = session.storage_options();
    let variables = variables();
    let profiles = versions_of_files(&variables);
    let circumstances = format!("{:?} {variables:?} {profiles:?}", given.settings());
    kept_by(session, format!("{root} {circumstances}"), || {
        let mut config = StoreConfig::new(root, given, &variables)?;
        config.add_profile(&variables)?;
        let mut connections = Arc::default();
        if root.query().is_some() {
            let host = format!("to {} {circumstances}", &root[..Position::BeforePath]);
            connections = kept_by(session, host, || Ok(Connections::default()))?;
        }
        let for_clients = config.clone();
        let store = Store::new(move || for_clients.connect(&connections).map_err(store_error));
        Ok(ConfiguredStore {
            config,
            store: Arc::new(store),
        })
    })
}

/// The store that `url` is in, and its address.
pub fn locate(url: &str, session: &Session) -> Result<(Arc<Store>, Address)> {
    let address = Address::parse(url)?;
    let store = match session.store_finder() {
        Some(find) => Store::given(find(&address.root)?),
        None => configured_store(&address.root, session)?.store.clone(),
    };
    Ok((store, address))
}

/// The store that `url` is in, and its path there, which is all that follows the authority. Variables such as
/// `AWS_ENDPOINT_URL` configure the store.
pub fn store_for(url: &str) -> Result<(Arc<dyn ObjectStore>, Path)> {
    store_in(url, &Session::default())
}

/// [`store_for`] with the options and the clients of `session`.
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
    download_in(url, &Session::default(), out)
}

/// [`download`] with the options and the clients of `session`.
pub fn download_in(url: &str, session: &Session, out: &mut impl Write) -> Result<()> {
    refuse_query_in_key(url)?;
    let (client, path) = store_in(url, session)?;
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
    refuse_query_in_key(url)?;
    ensure!(
        !url.ends_with('/') || is_presigned(url),
        Invalid,
        "a URL that ends in / is a folder, and not a file"
    );
    let (store, Address { root, path }) = locate(url, session)?;
    // Looking first only spares the work of a write that is bound to fail. What is signed for a write allows no look.
    if existing != Existing::Replace && !is_presigned(url) {
        check_is_free(store.clone(), path.clone())?;
    }
    let own = match session.store_finder() {
        Some(_) => None,
        None => Some(configured_store(&root, session)?),
    };
    let config = own.as_ref().map(|own| &own.config);
    let existing = match config {
        Some(config) if existing != Existing::Replace => config.way_to_keep(),
        _ => existing,
    };
    let sizes = config.map_or(PartSizes::Growing, StoreConfig::part_sizes);
    let target = UploadTarget {
        store: store.client()?,
        path,
        existing,
    };
    Ok(Upload::new(target, sizes))
}
