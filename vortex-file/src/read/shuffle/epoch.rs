//! An epoch as its caller sees it: batches of one size.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use vortex_array::{Context, Result};

use super::options::Shuffle;
use super::piece::{Piece, export};
use super::runner::EpochRunner;
use crate::read::scan::Scan;
use crate::runtime::process::ProcessBound;

impl Scan {
    /// Each row of the result once, in a random order in which every batch draws on the whole table.
    ///
    /// The order depends on the seed, on the files, and on which rows pass the filters. Those are run here, before
    /// the first batch. It does not depend on the columns, the size of a batch, the threads or the budget.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use vortex_file::arrow_array::{ArrayRef, Int64Array, RecordBatch};
    /// # use vortex_file::{File, Result, Shuffle, WriteOptions, column};
    /// # let delays: ArrayRef = Arc::new(Int64Array::from_iter_values(0..1000));
    /// # let batch = RecordBatch::try_from_iter([("delay", delays)])?;
    /// # let mut writer = WriteOptions::default().writer(Vec::new(), batch.schema())?;
    /// # writer.write(&batch)?;
    /// # let file = File::from_bytes(writer.finish()?)?;
    /// let late = file.scan().filter(column("delay").gt(499));
    /// let shuffle = Shuffle { shard: 1, shards: 2, ..Shuffle::new(100, 7) };
    /// let batches = late.clone().shuffled(shuffle.clone())?.collect::<Result<Vec<_>>>()?;
    /// assert!(batches.iter().map(RecordBatch::num_rows).eq([100, 100, 50]));
    ///
    /// let resumed = late.shuffled(Shuffle { start: 2, ..shuffle })?;
    /// assert_eq!(resumed.collect::<Result<Vec<_>>>()?, batches[2..]);
    /// # Ok::<(), vortex_file::Error>(())
    /// ```
    pub fn shuffled(self, shuffle: Shuffle) -> Result<ShuffledBatches> {
        let runner = EpochRunner::new(self, &shuffle)?;
        Ok(ShuffledBatches {
            schema: runner.plan().query().schema.clone(),
            rows: runner.rows(),
            batcher: Some(ProcessBound::new(Batcher {
                runner,
                batch_rows: shuffle.batch_rows,
                uncut: None,
            })),
        })
    }
}

/// The result of [`Scan::shuffled`]. It ends after its first error, and dropping it stops the work.
pub struct ShuffledBatches {
    schema: SchemaRef,
    rows: usize,
    /// It is `None` once it has ended.
    batcher: Option<ProcessBound<Batcher>>,
}

impl ShuffledBatches {
    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The number of rows in all the batches.
    pub fn rows(&self) -> usize {
        self.rows
    }
}

impl Iterator for ShuffledBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batcher = self.batcher.as_mut()?.get_mut();
        let next = batcher.and_then(Batcher::next_batch);
        if !matches!(next, Ok(Some(_))) {
            self.batcher = None;
        }
        next.transpose()
    }
}

/// Cuts and joins pieces into batches.
struct Batcher {
    runner: EpochRunner,
    batch_rows: usize,
    uncut: Option<Uncut>,
}

/// A piece of several batches, and how many of its rows have been given.
struct Uncut {
    piece: Piece,
    given: usize,
}

impl Batcher {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.runner.plan().check_interrupt()?;
        // The batch is the caller's, and so not on the budget, which the jobs ahead may have used up.
        let cx = &mut Context::default();
        let mut pieces = Vec::new();
        let mut missing = self.batch_rows;
        while missing > 0
            && let Some(piece) = self.next_piece(missing, cx)?
        {
            missing -= piece.len;
            pieces.push(piece);
        }
        if pieces.is_empty() {
            return Ok(None);
        }
        export(self.runner.plan().query(), &pieces, cx).map(Some)
    }

    /// The next rows, of which there are at most `most`.
    fn next_piece(&mut self, most: usize, cx: &mut Context) -> Result<Option<Piece>> {
        let Uncut { piece, given } = match self.uncut.take() {
            Some(uncut) => uncut,
            None => match self.runner.next_piece()? {
                Some(piece) if piece.len > most => Uncut { piece, given: 0 },
                fitting => return Ok(fitting),
            },
        };
        // A slice would keep the whole piece in memory.
        let end = given + most.min(piece.len - given);
        let part = piece.copy_of(given..end, cx)?;
        if end < piece.len {
            self.uncut = Some(Uncut { piece, given: end });
        }
        Ok(Some(part))
    }
}
