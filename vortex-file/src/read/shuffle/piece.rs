//! Rows that are in their final order, and the batches that are made of them.

use std::ops::Range;

use arrow_array::{RecordBatch, RecordBatchOptions};
use vortex_array::{Array, Context, Error, Result};
use vortex_layout::scan::{ProjectedField, Query};
use vortex_layout::write::copy;

/// Rows in their final order. Most often they are just one batch.
pub(super) struct Piece {
    pub len: usize,
    /// An array for each field of the result.
    pub columns: Vec<Array>,
}

impl Piece {
    /// Some of the rows, in memory of their own.
    pub fn copy_of(&self, rows: Range<usize>, cx: &mut Context) -> Result<Self> {
        let mut columns = Vec::with_capacity(self.columns.len());
        for column in &self.columns {
            columns.push(copy(&column.slice(rows.clone())?, cx)?);
        }
        let len = rows.len();
        Ok(Self { len, columns })
    }
}

/// One batch of `pieces`, of which there is at least one.
pub(super) fn export(query: &Query, pieces: &[Piece], cx: &mut Context) -> Result<RecordBatch> {
    let mut columns = Vec::with_capacity(query.projection.len());
    for (index, field) in query.projection.iter().enumerate() {
        let exported = match pieces {
            [only] => field.shape.export(&only.columns[index], cx),
            _ => field.shape.export(&column_of(pieces, index)?, cx),
        };
        columns.push(exported.map_err(in_column(field))?);
    }
    let rows = pieces.iter().map(|piece| piece.len).sum();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    let schema = query.schema.clone();
    Ok(RecordBatch::try_new_with_options(
        schema, columns, &options,
    )?)
}

/// One column of all the `pieces`, end to end.
fn column_of(pieces: &[Piece], index: usize) -> Result<Array> {
    let chunks = pieces.iter().map(|piece| piece.columns[index].clone());
    let chunks: Vec<_> = chunks.collect();
    // A computed field may be nullable in some pieces only.
    let is_nullable = chunks.iter().any(|chunk| chunk.dtype().is_nullable());
    Array::chunked(chunks[0].dtype().with_nullable(is_nullable), chunks)
}

pub(super) fn in_column(field: &ProjectedField) -> impl Fn(Error) -> Error {
    |error| error.context(format_args!("column {:?}", field.shape.field().name()))
}
