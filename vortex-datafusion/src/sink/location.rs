//! Where a statement's files go.

use std::path::PathBuf;

use datafusion::common::{Result, internal_err, plan_datafusion_err, plan_err};
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::datasource::physical_plan::FileSinkConfig;
use object_store::ObjectStore;
use url::Url;

use crate::stores::{is_plain_disk, store_name};
use crate::util::engine_error;

/// The file or folder that the statement names, in full.
pub fn output_url(config: &FileSinkConfig) -> Result<ListingTableUrl> {
    if !config.original_url.is_empty() {
        return exact_url(&config.original_url);
    }
    // A `ListingTable` gives only what it has parsed.
    match config.table_paths.first() {
        Some(parsed) => Ok(parsed.clone()),
        None => internal_err!("a sink has no path"),
    }
}

/// A path or URL with the meaning that it has for a dataset. DataFusion's own parser cuts it short at a `#` or a
/// wildcard, and undoes escapes in a bucket's keys.
pub fn exact_url(location: &str) -> Result<ListingTableUrl> {
    if vortex_file::as_url(location.as_ref()).is_none() {
        let path = std::path::absolute(location)?;
        let url = if path.is_dir() || location.ends_with(std::path::is_separator) {
            Url::from_directory_path(path)
        } else {
            Url::from_file_path(path)
        };
        let url = url.map_err(|()| plan_datafusion_err!("{location}: not a path"))?;
        return ListingTableUrl::parse(url);
    }
    if location.contains('?') {
        return plan_err!("cannot write to a URL with a query");
    }
    let (mut url, key) = vortex_file::remote::split_url(location).map_err(engine_error)?;
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(key.parts());
        if location.ends_with('/') {
            segments.push("");
        }
    }
    ListingTableUrl::try_new(url, None)
}

/// The path, or the URL with its key as it is, by which our own crates know `url`.
pub fn plain_location(url: &ListingTableUrl, store: &dyn ObjectStore) -> PathBuf {
    // The local store neither syncs nor keeps links and permissions, so we go around it. If the host has put another
    // store in its place, that one is used.
    if is_plain_disk(store)
        && let Ok(path) = url.get_url().to_file_path()
    {
        return path;
    }
    if vortex_file::url_has_escapes(url.as_str()) {
        return url.as_str().into();
    }
    format!("{}/{}", store_name(url.get_url()), url.prefix()).into()
}
