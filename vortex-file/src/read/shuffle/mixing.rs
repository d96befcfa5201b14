//! The work on one mix: decoding its runs, permuting them, and cutting them into batches.
//!
//! A column goes through all three steps before the next starts, so that it stays in the processor's cache.

use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use vortex_array::{Context, Error, MAX_DECODED_BYTES, Result, Rows, error};
use vortex_layout::scan::{FieldSource, ProjectedField};

use super::flat::{EncodedRun, FlatColumn, joined};
use super::loading::{EpochInput, LoadedBlock};
use super::piece::{Piece, in_column};
use super::window::{BLOCKS_FETCHED_AT_ONCE, BlockRead};

/// A job that takes more than this has rows far wider than the footer suggests. It fails, and is done in parts.
const MOST_JOB_BYTES: usize = 512 << 20;
/// Each column of each batch takes some hundred bytes of bookkeeping. A job that would make more of those leaves its
/// rows in one piece, to be cut as the batches are asked for.
const MOST_ARRAYS_PER_JOB: usize = 1 << 14;

/// Some places of one mix, to be made on any thread.
pub(super) struct MixJob {
    pub input: Arc<EpochInput>,
    pub mix: usize,
    pub blocks: Vec<BlockRuns>,
    /// The wanted places, counted from the mix's first.
    pub places: Range<usize>,
    pub batch_rows: usize,
    /// The number of rows of the first batch that earlier jobs make.
    pub rows_before: usize,
}

/// What one block gives to a mix.
pub(super) struct BlockRuns {
    /// The position of its file in the table.
    pub file: usize,
    pub read: BlockRead,
    /// Counted from the block's first row.
    pub runs: Vec<Rows>,
}

/// The result of a job. Its memory stays charged until this is dropped.
pub(super) struct Mixed {
    pub pieces: std::vec::IntoIter<Piece>,
    _charge: Context,
}

impl MixJob {
    pub async fn run(mut self) -> Result<Mixed> {
        let indices = self.permute();
        let reads: Vec<_> = self.blocks.iter().map(|block| block.read.clone()).collect();
        let loaded: Vec<_> = futures::stream::iter(reads)
            .buffered(BLOCKS_FETCHED_AT_ONCE)
            .try_collect()
            .await
            .map_err(|cause: Arc<Error>| Error::wrap(cause.kind(), cause))?;
        let mut charge = self.context();
        let pieces = charge.as_one_call(|cx| self.make_pieces(&loaded, &indices, cx));
        // Paged blocks have been read only now. A changed file may also be the cause of an error.
        for block in &self.blocks {
            let file = &self.input.files.handles[block.file];
            file.bytes.check_unchanged().map_err(file.named())?;
        }
        let pieces = pieces.map_err(|error| error.context(self.input.table.name()))?;
        Ok(Mixed {
            pieces: pieces.into_iter(),
            _charge: charge,
        })
    }

    fn context(&self) -> Context {
        let can_be_split = self.places.len() > 1;
        self.input.context(if can_be_split {
            MOST_JOB_BYTES
        } else {
            MAX_DECODED_BYTES
        })
    }

    /// For each wanted place, the index of its row among those of the runs. Rows that no place wants leave the runs.
    fn permute(&mut self) -> Vec<u32> {
        let runs = self.blocks.iter().flat_map(|block| &block.runs);
        let len = runs.map(Rows::len).sum();
        let permutation = self.input.order.permutation(self.mix, len);
        if self.places.len() == len {
            return permutation;
        }
        let wanted = permutation[self.places.clone()].iter();
        let wanted: Vec<_> = wanted.map(|&row| row as usize).collect();
        let (rows, indices) = Rows::from_any_order(&wanted);
        let mut first = 0;
        for block in &mut self.blocks {
            for run in &mut block.runs {
                let end = first + run.len();
                *run = run.select(&rows.within(first..end));
                first = end;
            }
            block.runs.retain(|run| !run.is_empty());
        }
        self.blocks.retain(|block| !block.runs.is_empty());
        match indices {
            Some(indices) => indices.into_iter().map(|index| index as u32).collect(),
            None => (0..rows.len() as u32).collect(),
        }
    }

    /// Cuts `indices` where batches end.
    fn cut<'a>(&self, indices: &'a [u32], columns: usize) -> Vec<&'a [u32]> {
        let batches = indices.len() / self.batch_rows;
        if batches > 1 && batches * columns.max(1) > MOST_ARRAYS_PER_JOB {
            return vec![indices];
        }
        let (first, rest) = indices.split_at(indices.len().min(self.batch_rows - self.rows_before));
        let mut cuts = vec![first];
        cuts.extend(rest.chunks(self.batch_rows));
        cuts
    }

    fn make_pieces(
        &self,
        loaded: &[Arc<LoadedBlock>],
        indices: &[u32],
        cx: &mut Context,
    ) -> Result<Vec<Piece>> {
        let fields = &self.input.plan.query().projection;
        let cuts = self.cut(indices, fields.len());
        let empty_piece = |cut: &&[u32]| Piece {
            len: cut.len(),
            columns: Vec::with_capacity(fields.len()),
        };
        let mut pieces: Vec<_> = cuts.iter().map(empty_piece).collect();
        for field in fields {
            self.input.plan.check_interrupt()?;
            let mut scratch = self.context();
            let flat = scratch.as_one_call(|cx| self.decode(field, loaded, cx));
            let flat = flat.map_err(in_column(field))?;
            for (piece, cut) in pieces.iter_mut().zip(&cuts) {
                let gathered = flat.gather(cut, cx).map_err(in_column(field))?;
                piece.columns.push(gathered);
            }
        }
        Ok(pieces)
    }

    /// The runs of one field of the result.
    fn decode(
        &self,
        field: &ProjectedField,
        loaded: &[Arc<LoadedBlock>],
        cx: &mut Context,
    ) -> Result<FlatColumn> {
        let table = &self.input.files.table;
        match &field.source {
            FieldSource::Stored(path) => {
                let runs = self.runs_of(path, loaded)?;
                FlatColumn::of_runs(table.projected_dtype(path)?, &runs, cx)
            }
            FieldSource::Computed(expr, _) => {
                let mut column = |path: &[usize]| {
                    self.input.plan.check_interrupt()?;
                    joined(table.projected_dtype(path)?, &self.runs_of(path, loaded)?)
                };
                FlatColumn::of(&expr.evaluate(self.places.len(), &mut column, cx)?, cx)
            }
        }
    }

    /// The runs of the table's field at `path`.
    fn runs_of<'a>(
        &'a self,
        path: &[usize],
        loaded: &'a [Arc<LoadedBlock>],
    ) -> Result<Vec<EncodedRun<'a>>> {
        let paths = &self.input.paths;
        let Ok(column) = paths.binary_search_by(|listed| listed[..].cmp(path)) else {
            return Err(error!(Invalid, "an unlisted column"));
        };
        let mut runs = Vec::new();
        for (block, loaded) in self.blocks.iter().zip(loaded) {
            let array = &loaded.columns[column];
            runs.extend(block.runs.iter().map(|rows| EncodedRun { array, rows }));
        }
        Ok(runs)
    }
}
