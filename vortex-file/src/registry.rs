//! The encodings that are known unless the caller says otherwise.

use std::sync::Arc;

use once_cell::race::OnceBox;
use vortex_array::Registry;

pub fn default_registry() -> Arc<Registry> {
    static REGISTRY: OnceBox<Arc<Registry>> = OnceBox::new();
    let make = || Box::new(Arc::new(vortex_compress::registry()));
    REGISTRY.get_or_init(make).clone()
}
