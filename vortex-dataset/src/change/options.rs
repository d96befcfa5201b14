//! What every change is told, and what it tells.

use std::fmt;
use std::sync::Arc;

use vortex_file::WriteOptions;

/// Is told, on any thread, how many more rows have been written.
pub type Progress = Arc<dyn Fn(usize) + Send + Sync>;

/// How to write the files of a change.
#[derive(Clone)]
pub struct ChangeOptions {
    /// For each file. Its `sort_by` sorts the new rows of each partition, its `index` adds to the indexes that the
    /// table has, and its `interrupt` can stop the change.
    pub writing: WriteOptions,
    /// A file of about this size is followed by a new one. The default is 128 MiB, which is quick to rewrite.
    pub file_bytes: u64,
    /// So is one with this many rows. By default there is no such limit.
    pub file_rows: usize,
    /// Follows the work.
    pub progress: Option<Progress>,
    /// How much input is shared out among partitions at a time. Tests make it small.
    #[doc(hidden)]
    pub wave_bytes: usize,
}

impl Default for ChangeOptions {
    fn default() -> Self {
        Self {
            writing: WriteOptions::default(),
            file_bytes: 128 << 20,
            file_rows: usize::MAX,
            progress: None,
            wave_bytes: 64 << 20,
        }
    }
}

impl fmt::Debug for ChangeOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChangeOptions")
            .field("writing", &self.writing)
            .field("file_bytes", &self.file_bytes)
            .field("file_rows", &self.file_rows)
            .finish_non_exhaustive()
    }
}

/// What a change did. Rows that only moved to another file are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Changed {
    /// The rows that were written or upserted.
    pub rows_added: usize,
    /// The rows that were deleted or replaced.
    pub rows_removed: usize,
    /// The new files.
    pub files_added: usize,
    /// The files that are gone.
    pub files_removed: usize,
    /// The size of the new files.
    pub bytes_added: u64,
}
