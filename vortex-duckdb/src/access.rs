//! We read and write with our own code, and not through DuckDB's file system. So that DuckDB's settings hold for us
//! too, each path is first shown to that.

use std::path::{Path, PathBuf};

use url::Url;
use vortex_file::array::error;
use vortex_file::{Result, as_url, display_name, without_query};

use crate::api::{Context, is_permission_error, permission_error};

/// What `text` stands for in a query, if DuckDB's settings allow access to it.
pub fn resolve(text: &str, context: &Context) -> Result<PathBuf> {
    let path = match text.split_once("://") {
        // It must be checked as the local path that it is.
        Some((scheme, _)) if scheme.eq_ignore_ascii_case("file") => {
            let local = Url::parse(text)
                .ok()
                .and_then(|url| url.to_file_path().ok());
            local.ok_or_else(|| error!(Invalid, "{text} is not the URL of a local file"))?
        }
        _ => context.expand_path(text)?.into(),
    };
    // The API asks only about files. A folder is allowed if the files in it are.
    if path.is_dir() {
        check(&path.join("*"), context)?;
    } else {
        check(&path, context)?;
    }
    Ok(path)
}

/// Fails unless DuckDB's settings allow access to the file at `path`.
pub fn check(path: &Path, context: &Context) -> Result<()> {
    // A query could end in `/../allowed/`, which DuckDB would follow and a server would not.
    match as_url(without_query(path)) {
        Some(url) => check_url(url, context),
        None => {
            context.file_exists(&path.to_string_lossy())?;
            Ok(())
        }
    }
}

fn check_url(url: &str, context: &Context) -> Result<()> {
    // To be asked about a URL makes DuckDB install and load its own client, so it is asked only if it may say no.
    if context.setting("enable_external_access")?.to_bool()? {
        return Ok(());
    }
    // DuckDB would take a scheme that it does not know for a local folder. An escape could hide a `..` from it.
    let is_allowed = context.is_remote(url)?
        && !url.contains('%')
        && !context
            .file_exists(url)
            .is_err_and(|error| is_permission_error(&error));
    if is_allowed {
        return Ok(());
    }
    let name = display_name(url.as_ref());
    Err(permission_error(format!(
        "Cannot access file \"{name}\" - file system operations are disabled by configuration"
    )))
}
