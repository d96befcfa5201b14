//! Object stores that are made when a URL first needs them.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use object_store::ObjectStore;
use url::{Position, Url};

#[derive(Debug, Default)]
struct OnDemand(DefaultObjectStoreRegistry);

impl ObjectStoreRegistry for OnDemand {
    fn register_store(
        &self,
        url: &Url,
        store: Arc<dyn ObjectStore>,
    ) -> Option<Arc<dyn ObjectStore>> {
        self.0.register_store(url, store)
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        self.0.get_store(url).or_else(|_| {
            let (store, _) = vortex_file::remote::store_for(&url[..Position::AfterPort])
                .map_err(crate::engine_error)?;
            self.0.register_store(url, store.clone());
            Ok(store)
        })
    }
}

/// A runtime in which S3, GCS, Azure and HTTP URLs work, configured by the usual environment variables.
pub fn runtime_with_urls() -> Result<Arc<RuntimeEnv>> {
    RuntimeEnvBuilder::new()
        .with_object_store_registry(Arc::new(OnDemand::default()))
        .build_arc()
}
