//! From a URL, the caller's options and the usual environment variables, to a store and a path in it.

mod address;
mod buckets;
mod config;
mod credentials;
mod download;
mod locate;
mod options;
mod presigned;
mod profile;
mod refusal;
mod sending;
mod service;
mod transport;
mod web;

pub use address::{refuse_query_in_key, split_url};
pub use download::{download, download_all};
pub use locate::{locate, store_for, store_in, upload_to_url};
pub use options::StorageOptions;
