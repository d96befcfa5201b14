//! The few things that a change needs of the place where a table lies: a local folder, or a prefix in a store.

mod interface;
mod local;
#[cfg(feature = "urls")]
mod objects;

use std::path::Path;
use std::sync::Arc;

pub use interface::{Entry, FileSink, Liveness, Storage};
use vortex_array::Result;
use vortex_file::{Session, as_url};

/// The storage at `folder`, which need not be there yet.
pub fn open(folder: &Path, session: &Session) -> Result<Arc<dyn Storage>> {
    match as_url(folder) {
        Some(url) => at_url(url, session),
        None => Ok(Arc::new(local::LocalFolder::new(folder, session))),
    }
}

#[cfg(feature = "urls")]
fn at_url(url: &str, session: &Session) -> Result<Arc<dyn Storage>> {
    Ok(Arc::new(objects::ObjectFolder::new(url, session)?))
}

#[cfg(not(feature = "urls"))]
fn at_url(_: &str, _: &Session) -> Result<Arc<dyn Storage>> {
    Err(vortex_array::error!(
        Unsupported,
        "URL: build with the feature `urls`"
    ))
}
