//! Finding the object at a URL, and uploading to it.

use std::io::ErrorKind as IoErrorKind;
use std::sync::Arc;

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
use crate::remote::io::store_error;
use crate::remote::multipart::{Existing, UploadTarget};
use crate::remote::object::ObjectSource;
use crate::remote::store::Store;
use crate::remote::upload::{PartSizes, Upload};
use crate::runtime::cache::Key;
use crate::runtime::interrupt::wait_for;
use crate::session::Session;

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
