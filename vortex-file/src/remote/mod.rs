//! Files in an [`ObjectStore`](object_store::ObjectStore).
//!
//! Requests run on a Tokio runtime of our own, so both the blocking and the asynchronous calls work on such a file,
//! from any thread.

mod io;
mod object;
mod store;
#[cfg(feature = "urls")]
mod stores;
mod upload;

pub use io::{runtime, store_error, wait};
pub(crate) use object::{ObjectSource, version_of};
pub use object_store;
pub(crate) use store::Store;
#[cfg(feature = "urls")]
pub use stores::{download, split_url, store_for, store_in};
#[cfg(feature = "urls")]
pub(crate) use stores::{locate, refuse_query, upload_to_url};
pub(crate) use upload::{Existing, Upload};
