//! From a URL, and the usual environment variables, to a store.

use std::io::Write;
use std::sync::Arc;

use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use url::Url;
use vortex_array::{Result, ensure, error};

use super::{Object, Upload, store_error, wait};
use crate::{File, OpenOptions};

/// The store that `url` is in, and its path there. Variables such as `AWS_ENDPOINT_URL` configure the store.
pub fn store_for(url: &str) -> Result<(Arc<dyn ObjectStore>, Path)> {
    let url = Url::parse(url).map_err(|cause| error!(Invalid, "{cause}"))?;
    ensure!(url.query().is_none(), Unsupported, "URL with a query");
    let variables = std::env::vars_os()
        .filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?)));
    let is_for_a_store = |key: &str| {
        ["AWS_", "AZURE_", "GOOGLE_"]
            .iter()
            .any(|prefix| key.starts_with(prefix))
    };
    let options = variables
        .filter(|(key, _)| is_for_a_store(key))
        .map(|(key, value)| (key.to_lowercase(), value));
    let plain_http = (url.scheme() == "http").then(|| ("allow_http".into(), "true".into()));
    let (store, path) =
        object_store::parse_url_opts(&url, options.chain(plain_http)).map_err(store_error)?;
    Ok((store.into(), path))
}

/// The URLs of the objects under the folder at `url`, at any depth.
pub fn list(url: &str) -> Result<Vec<String>> {
    let (store, folder) = store_for(url)?;
    let (base, prefix) = (
        Url::parse(url).map_err(|cause| error!(Invalid, "{cause}"))?,
        folder.clone(),
    );
    let found: Vec<_> = wait(async move {
        store
            .list(Some(&prefix))
            .try_collect()
            .await
            .map_err(store_error)
    })?;
    let urls = found.iter().filter_map(|meta| {
        let mut url = base.clone();
        url.path_segments_mut()
            .ok()?
            .pop_if_empty()
            .extend(meta.location.prefix_match(&folder)?);
        Some(url.into())
    });
    Ok(urls.collect())
}

/// Copies the object at `url`, of any format, to `out`.
pub fn download(url: &str, out: &mut impl Write) -> Result<()> {
    const STEP: u64 = 16 << 20;
    let (store, path) = store_for(url)?;
    let object = wait(async move {
        Ok(Object(Arc::new((
            store.clone(),
            store.head(&path).await.map_err(store_error)?,
        ))))
    })?;
    let size = object.0.1.size;
    let mut starts = (0..size).step_by(STEP as usize);
    starts.try_for_each(|start| {
        Ok(out.write_all(&wait(object.clone().read(start..size.min(start + STEP)))?)?)
    })
}

pub(crate) fn open_url(url: &str, options: &OpenOptions) -> Result<File> {
    let (name, options) = (crate::display_name(url.as_ref()), options.clone());
    let (store, path) = store_for(url).map_err(|error| error.context(&name))?;
    wait(async move {
        let meta = store
            .head(&path)
            .await
            .map_err(|error| store_error(error).context(&name))?;
        options.open_named(name, store, meta).await
    })
}

pub(crate) fn upload_to_url(url: &str, replace: bool) -> Result<Upload> {
    let (store, path) = store_for(url)?;
    let upload = Upload::new(store.clone(), path.clone());
    if replace {
        return Ok(upload);
    }
    wait(async move {
        match store.head(&path).await {
            Ok(_) => Err(crate::destination::already_exists()),
            Err(object_store::Error::NotFound { .. }) => Ok(upload),
            Err(error) => Err(store_error(error)),
        }
    })
}
