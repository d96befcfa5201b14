//! Telling one file from another that took its name.

use std::fs::Metadata;
use std::time::UNIX_EPOCH;

/// What changes when a file or an object is replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    /// The number of bytes.
    pub size: u64,
    /// When it was last written, in nanoseconds since 1970.
    pub modified: i128,
    /// An object's ETag, or a local file's inode.
    pub tag: Option<String>,
}

/// What an ETag starts with if it does not vouch for every byte.
const WEAK_MARK: &str = "W/";

impl Version {
    /// Whether its tag alone tells it from other contents.
    pub(crate) fn has_strong_tag(&self) -> bool {
        let tag = self.tag.as_ref();
        tag.is_some_and(|tag| !tag.starts_with(WEAK_MARK))
    }

    /// Its tag, whether weak or strong.
    #[cfg(feature = "object_store")]
    pub(crate) fn bare_tag(&self) -> Option<&str> {
        Some(self.tag.as_ref()?.trim_start_matches(WEAK_MARK))
    }

    /// Of a local file.
    pub fn of_file(metadata: &Metadata) -> Self {
        let modified = match metadata
            .modified()
            .map(|time| time.duration_since(UNIX_EPOCH))
        {
            Ok(Ok(after)) => after.as_nanos() as i128,
            Ok(Err(before)) => -(before.duration().as_nanos() as i128),
            Err(_) => 0,
        };
        #[cfg(unix)]
        let tag = Some(std::os::unix::fs::MetadataExt::ino(metadata).to_string());
        #[cfg(not(unix))]
        let tag = None;
        Self {
            size: metadata.len(),
            modified,
            tag,
        }
    }
}
