//! The result of a scan, with the place of each row in the table.

use std::ops::Range;

use arrow_array::RecordBatch;
use futures::StreamExt;
use futures::stream::BoxStream;
use vortex_array::{Result, Rows};
use vortex_layout::scan::Batch;

use super::batches::OrderedBatches;
use super::scan::Scan;

impl Scan {
    /// [`Scan::stream`] for this [`Scan::range`] of the table. Each batch comes with the numbers of its rows, by
    /// which [`Scan::take`] finds them again.
    pub fn numbered_stream(
        self,
        rows: Range<usize>,
    ) -> Result<BoxStream<'static, Result<(Rows, RecordBatch)>>> {
        // With a range, no file is left out of the numbering.
        let mut batches = OrderedBatches::new(self.range(rows).tasks()?);
        let stream = futures::stream::poll_fn(move |cx| batches.poll_next(cx));
        let numbered = |batch: Batch| Ok((batch.positions.clone(), batch.into_arrow()?));
        Ok(stream.map(move |batch| numbered(batch?)).boxed())
    }
}
