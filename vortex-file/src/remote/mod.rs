//! Files in an [`ObjectStore`](object_store::ObjectStore).
//!
//! Requests run on a Tokio runtime of our own, so both the blocking and the asynchronous calls work on such a file,
//! from any thread.

mod heard;
mod io;
mod multipart;
mod object;
mod sent;
mod store;
mod transfer;
mod upload;
#[cfg(feature = "urls")]
mod urls;

pub use io::{runtime, store_error, wait};
pub(crate) use multipart::{Existing, UploadTarget, with_uploads_aborted};
pub(crate) use object::ObjectSource;
pub use object_store;
pub(crate) use store::Store;
pub(crate) use transfer::version_of;
pub(crate) use upload::{PartSizes, Upload};
#[cfg(feature = "urls")]
pub use urls::{StorageOptions, download, download_all, split_url, store_for, store_in};
#[cfg(feature = "urls")]
pub(crate) use urls::{locate, refuse_query_in_key, upload_to_url};
