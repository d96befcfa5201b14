//! Open files, kept for as long as they stay the same.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::common::{Result, exec_err};
use object_store::path::Path;
use object_store::{GetResultPayload, ObjectMeta, ObjectStore, ObjectStoreExt};
use vortex_file::{File, OpenOptions};

use crate::util::engine_error;

/// A local file holds a descriptor, of which a process may have as few as 256.
pub const MOST_FILES: usize = 128;

/// A file, with the store and the version that it was opened from.
type Opened = (Arc<dyn ObjectStore>, ObjectMeta, File);

#[derive(Default)]
pub struct Footers(Mutex<HashMap<Path, Opened>>);

impl std::fmt::Debug for Footers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Footers")
    }
}

/// A plan that has been sent to a worker has no more than the size and the time.
fn is_same(left: &ObjectMeta, right: &ObjectMeta) -> bool {
    let tags = left.e_tag.as_ref().zip(right.e_tag.as_ref());
    left.size == right.size
        && tags.map_or(
            left.last_modified == right.last_modified,
            |(left, right)| left == right,
        )
}

impl Footers {
    pub async fn open(&self, store: &Arc<dyn ObjectStore>, listed: &ObjectMeta) -> Result<File> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = known().get(&listed.location).cloned();
        if let Some((_, _, file)) =
            cached.filter(|(own, meta, _)| Arc::ptr_eq(own, store) && is_same(meta, listed))
        {
            return Ok(file);
        }
        let options = OpenOptions {
            cache_bytes: 1 << 20,
            ..OpenOptions::default()
        };
        // A local file is read by position, which spares a copy and a change of thread for each read.
        let local = if store.to_string().starts_with("LocalFileSystem") {
            Some(store.get(&listed.location).await?)
        } else {
            None
        };
        let file = match local.map(|found| (is_same(&found.meta, listed), found.payload)) {
            Some((false, _)) => {
                return exec_err!(
                    "{}: the file changed after the query was planned",
                    listed.location
                );
            }
            Some((_, GetResultPayload::File(file, path))) => {
                options.open_handle(file, path.display().to_string())
            }
            _ => options.open_listed(store.clone(), listed.clone()).await,
        };
        let (file, mut known) = (file.map_err(engine_error)?, known());
        if known.len() >= MOST_FILES {
            known.clear();
        }
        known.insert(
            listed.location.clone(),
            (store.clone(), listed.clone(), file.clone()),
        );
        Ok(file)
    }
}
