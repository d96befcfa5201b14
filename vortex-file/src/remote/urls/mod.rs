//! From a URL, and the usual environment variables, to a store and a path in it.

mod address;
mod buckets;
mod config;
mod locate;
mod sending;
mod transport;
mod web;

pub use address::{refuse_query, split_url};
pub use locate::{download, locate, store_for, store_in, upload_to_url};
