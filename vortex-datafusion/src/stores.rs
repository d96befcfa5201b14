//! Object stores that are made when a URL first needs them.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::object_store::ObjectStoreRegistry;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use url::{Position, Url};
use vortex_file::{OpenOptions, Session};

use crate::util::engine_error;

/// The [`store_name`] of local files.
pub const LOCAL_STORE: &str = "file://";
/// All that [`OnDemand`] shows of itself, by which it is told from other registries.
const ON_DEMAND: &str = "OnDemand";

/// The part of a URL that says which store it is in.
///
/// DataFusion's own registry leaves out the user name. That is where `abfss://container@account` has its container.
pub fn store_name(url: &Url) -> &str {
    &url[..Position::AfterPort]
}

/// The store with this [`store_name`], configured from the environment.
pub fn open_store(name: &str) -> Result<Arc<dyn ObjectStore>> {
    if name == LOCAL_STORE {
        return Ok(Arc::new(LocalFileSystem::new()));
    }
    let (store, _) = vortex_file::remote::store_for(name).map_err(engine_error)?;
    Ok(store)
}

/// Whether `store` is the local disk as it is, so that we may go around it.
pub fn is_plain_disk(store: &dyn ObjectStore) -> bool {
    store.to_string() == LocalFileSystem::new().to_string()
}

/// Options with which a URL leads to the store that `runtime` has for it, and nowhere else.
pub fn open_options(runtime: &RuntimeEnv) -> OpenOptions {
    let registry = runtime.object_store_registry.clone();
    // Any other registry would answer with its store for the host, which knows nothing of the query.
    let takes_presigned = format!("{registry:?}") == ON_DEMAND;
    let find = move |url: &Url| {
        if url.query().is_some() {
            vortex_array::ensure!(
                takes_presigned,
                Unsupported,
                "URL with a query: it needs a session made with runtime_with_urls"
            );
            return Ok(vortex_file::remote::store_for(url.as_str())?.0);
        }
        let found = registry.get_store(url);
        found.map_err(|cause| vortex_array::error!(Invalid, "{}", cause.message()))
    };
    OpenOptions {
        session: Session::default().with_stores(find),
        ..OpenOptions::default()
    }
}

/// A path or URL in which DataFusion takes `#` as part of a name, and not as the start of a fragment.
///
/// It is for DataFusion's own formats. Vortex tables and `COPY` to Vortex take a location as it is written.
///
/// ```
/// use vortex_datafusion::escape_hashes;
///
/// assert_eq!(escape_hashes("s3://bucket/run#2.csv"), "s3://bucket/run%232.csv");
/// assert_eq!(escape_hashes("run#2.csv"), "run#2.csv");
/// ```
pub fn escape_hashes(location: &str) -> String {
    match vortex_file::as_url(location.as_ref()) {
        Some(url) => url.replace('#', "%23"),
        None => location.into(),
    }
}

/// The stores so far, by [`store_name`].
#[derive(Default)]
struct OnDemand(Mutex<HashMap<String, Arc<dyn ObjectStore>>>);

impl OnDemand {
    fn stores(&self) -> MutexGuard<'_, HashMap<String, Arc<dyn ObjectStore>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Without the names, which can hold passwords.
impl fmt::Debug for OnDemand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(ON_DEMAND)
    }
}

impl ObjectStoreRegistry for OnDemand {
    fn register_store(
        &self,
        url: &Url,
        store: Arc<dyn ObjectStore>,
    ) -> Option<Arc<dyn ObjectStore>> {
        self.stores().insert(store_name(url).into(), store)
    }

    fn deregister_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let removed = self.stores().remove(store_name(url));
        removed.ok_or_else(|| exec_datafusion_err!("no such store is registered"))
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let name = store_name(url);
        let mut stores = self.stores();
        if let Some(store) = stores.get(name) {
            return Ok(store.clone());
        }
        let store = open_store(name)?;
        stores.insert(name.into(), store.clone());
        Ok(store)
    }
}

/// A runtime in which S3, GCS, Azure, HTTP and presigned URLs work, configured by the usual variables and profiles.
pub fn runtime_with_urls() -> Result<Arc<RuntimeEnv>> {
    RuntimeEnvBuilder::new()
        .with_object_store_registry(Arc::new(OnDemand::default()))
        .build_arc()
}
