//! Where a named table looks for its files, which it does again for each query.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use url::Url;
use vortex_dataset::{DataFile, Dataset, DatasetOptions, Listing};
use vortex_file::{as_url, block_on, display_name};

use crate::stores::{escape_hashes, is_plain_disk, open_options};
use crate::util::engine_error;

/// The one glob that is sure to match the files of an `INSERT`, unless they go into partitions.
const ALL_FILES: &str = "*.vortex";

/// Files, folders and globs, local or at URLs. Listing them blocks.
pub struct Locations {
    sources: Vec<String>,
    options: DatasetOptions,
    /// What the last listing found. Its files stay open for as long as none changes.
    latest: Mutex<Dataset>,
}

/// Without the sources, which may have passwords and signatures.
impl std::fmt::Debug for Locations {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Locations").field(&*self.latest()).finish()
    }
}

/// A location as a dataset should be given it. A local one becomes absolute, and is read straight from the disk unless
/// the host has put a store of its own in that place.
pub fn resolve(location: &str, runtime: &RuntimeEnv) -> Result<String> {
    let not_a_path = |()| plan_datafusion_err!("{location}: not a local path");
    let path = match as_url(location.as_ref()) {
        Some(url) if url.starts_with("file:") && !url.contains('?') => {
            let url = Url::parse(&escape_hashes(url)).map_err(|_| not_a_path(()))?;
            url.to_file_path().map_err(not_a_path)?
        }
        Some(url) => return Ok(url.into()),
        None => std::path::absolute(location)?,
    };
    if is_plain_disk(&*runtime.object_store(ObjectStoreUrl::local_filesystem())?) {
        return path
            .into_os_string()
            .into_string()
            .map_err(|_| not_a_path(()));
    }
    let url = if location.ends_with(std::path::is_separator) {
        Url::from_directory_path(path)
    } else {
        Url::from_file_path(path)
    };
    Ok(url.map_err(not_a_path)?.into())
}

impl Locations {
    /// With a `schema`, the `sources` are not looked at yet. They come from [`resolve`].
    pub fn open(
        sources: Vec<String>,
        schema: Option<SchemaRef>,
        runtime: &RuntimeEnv,
    ) -> Result<Self> {
        let options = DatasetOptions {
            opening: open_options(runtime),
            schema,
        };
        let dataset = match (&options.schema, sources.first()) {
            (Some(_), Some(first)) => {
                block_on(options.open_files(&display_name(first.as_ref()), Vec::new()))
            }
            _ => options.open(&sources),
        };
        Ok(Self {
            latest: Mutex::new(dataset.map_err(engine_error)?),
            sources,
            options,
        })
    }

    /// The table as it was last listed.
    pub fn latest(&self) -> MutexGuard<'_, Dataset> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The files that are there now, with the schema that the table has always had.
    pub fn refresh(&self) -> Result<Dataset> {
        let files = self.list().map_err(engine_error)?;
        let known = self.latest().clone();
        let dataset = block_on(self.options.reopen(&known, files)).map_err(engine_error)?;
        *self.latest() = dataset.clone();
        Ok(dataset)
    }

    fn list(&self) -> vortex_file::Result<Vec<DataFile>> {
        let mut listings = Vec::new();
        for source in &self.sources {
            let path = Path::new(source);
            // The first `INSERT` makes the folder.
            let is_yet_to_be_made = as_url(path).is_none()
                && names_a_folder(source)
                && path.try_exists().is_ok_and(|exists| !exists);
            if !is_yet_to_be_made {
                listings.push(Listing::possibly_empty(
                    path,
                    &self.options.opening.session,
                )?);
            }
        }
        Ok(Listing::into_files(listings))
    }

    /// Whether the table is all of `folder`, and nothing else.
    pub fn is_just(&self, folder: &str) -> bool {
        self.sources == [folder]
    }

    /// The folder for new files, in which the table will find them.
    pub fn folder_to_insert_into(&self, is_partitioned: bool) -> Result<&str> {
        let source = self.sources[0].as_str();
        let folder = match source.strip_suffix(ALL_FILES) {
            Some(folder) if !is_partitioned => folder,
            _ => source,
        };
        if names_a_folder(folder) || Path::new(folder).is_dir() {
            return Ok(folder);
        }
        plan_err!(
            "cannot insert into {}: the table must be a folder, with a / at its end",
            display_name(source.as_ref())
        )
    }
}

fn names_a_folder(source: &str) -> bool {
    source.ends_with(std::path::is_separator) && !source.contains(['*', '?', '['])
}
