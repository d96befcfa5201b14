//! Where a table is cut.

use vortex_array::{DType, Form};

use crate::index::IndexShape;
use crate::zone_map::ZONE_ROWS;

/// Wide tables get larger stripes, so that a segment outweighs its description.
const STRIPE_BYTES_PER_COLUMN: usize = 16 << 10;
const MOST_WIDE_STRIPE_BYTES: usize = 256 << 20;
/// A chunk that comes encoded is kept up to this many times the rows of a stripe and the bytes of a job. A scan of a few
/// rows reads a remote segment whole, and a larger one would make that slow.
const MOST_STRIPES_PER_CHUNK: usize = 16;
const MOST_JOBS_PER_CHUNK: usize = 4;

/// Lists of numbers are planned a few at a time anyway, so smaller jobs cost them no size. More of those keep all threads
/// busy while the first results are written, and leave less to parse for one row.
const NUMBER_LIST_JOBS_PER_JOB: usize = 4;

/// The sizes of a file's parts. Tests make them small, so that a small table crosses every edge.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The most rows in a stripe. Longer ones compress little better, and make a scan of a few rows read more.
    pub stripe_rows: usize,
    /// The most bytes of values in a stripe, unless the table is very wide.
    pub stripe_bytes: usize,
    /// About the most bytes of values in one job, and so in one segment.
    pub job_bytes: usize,
    /// The rows in a zone.
    pub zone_rows: usize,
    /// From this many rows on, a dictionary gets a segment of its own, which later chunks may share.
    pub least_dict_layout_rows: usize,
    /// How indexes are cut.
    pub index: IndexShape,
    /// The most bytes of values that a sort keeps in memory. It does not change the file.
    pub sort_bytes: usize,
    /// The most bytes of values in jobs that have not ended, however many threads there are. Nor does this.
    pub queued_bytes: usize,
}

impl Sizes {
    /// The most bytes of values in a stripe of this many columns.
    pub fn stripe_bytes_for(&self, columns: usize) -> usize {
        let for_columns = (columns * STRIPE_BYTES_PER_COLUMN).min(MOST_WIDE_STRIPE_BYTES);
        self.stripe_bytes.max(for_columns)
    }

    /// About the most bytes of values in a job for a column of this type.
    pub(super) fn job_bytes_for(&self, dtype: &DType) -> usize {
        match dtype.form() {
            Form::List(element) | Form::FixedList(element, _) if element.width().is_some() => {
                self.job_bytes.div_ceil(NUMBER_LIST_JOBS_PER_JOB)
            }
            _ => self.job_bytes,
        }
    }

    /// The most rows in a chunk that keeps its encodings.
    pub fn most_kept_rows(&self) -> usize {
        MOST_STRIPES_PER_CHUNK * self.stripe_rows
    }

    /// The most stored bytes in such a chunk.
    pub(super) fn most_kept_bytes(&self) -> usize {
        MOST_JOBS_PER_CHUNK * self.job_bytes
    }
}

impl Default for Sizes {
    fn default() -> Self {
        Self {
            stripe_rows: 1 << 17,
            stripe_bytes: 32 << 20,
            job_bytes: 4 << 20,
            zone_rows: ZONE_ROWS,
            least_dict_layout_rows: 1 << 16,
            index: IndexShape::USUAL,
            queued_bytes: usize::MAX,
            sort_bytes: 1 << 30,
        }
    }
}
