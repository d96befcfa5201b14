//! From stored columns back to batches.

use std::ops::Range;

use arrow_array::{RecordBatch, RecordBatchOptions};
use vortex_array::arrow::Shapes;
use vortex_array::{Array, Context, ErrorKind, Result};

/// These `rows` of `columns` as one batch.
pub fn to_batch(
    columns: &[Array],
    rows: Range<usize>,
    shapes: &Shapes,
    cx: &mut Context,
) -> Result<RecordBatch> {
    let mut arrays = Vec::with_capacity(columns.len());
    for (index, column) in columns.iter().enumerate() {
        arrays.push(
            shapes
                .column(index)?
                .export(&column.slice(rows.clone())?, cx)?,
        );
    }
    let row_count = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    Ok(RecordBatch::try_new_with_options(
        shapes.schema()?,
        arrays,
        &row_count,
    )?)
}

/// Passes the `rows` rows of `columns` to `take`, in batches of at most `window` rows. They are smaller where that is too
/// many for the memory, or for an Arrow type with narrow keys or run ends.
pub fn for_each_batch(
    columns: &[Array],
    rows: usize,
    mut window: usize,
    shapes: &Shapes,
    cx: &Context,
    mut take: impl FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    let mut start = 0;
    while start < rows {
        let part = start..rows.min(start + window);
        match to_batch(columns, part.clone(), shapes, &mut cx.sibling()) {
            Err(error) if error.kind() == ErrorKind::Limit && part.len() > 1 => {
                window = part.len() / 2;
            }
            batch => {
                take(batch?)?;
                start = part.end;
            }
        }
    }
    Ok(())
}
