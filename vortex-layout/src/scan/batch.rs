//! What a scan gives.

use arrow_array::RecordBatch;
use vortex_array::{Array, Context, Result, Rows, error};

/// The projected columns of a [`Batch`].
#[derive(Debug)]
pub enum Columns {
    /// Decoded.
    Arrow(RecordBatch),
    /// Still encoded.
    Encoded(Vec<Array>),
}

/// Some rows of a scan's result. Their memory stays charged until this is dropped.
#[derive(Debug)]
pub struct Batch {
    /// The number of rows, which is not zero.
    pub rows: usize,
    /// Their values.
    pub columns: Columns,
    /// Their numbers in the table, ascending and each once.
    pub positions: Rows,
    /// In a lookup, the number of each row's key.
    pub keys: Vec<u32>,
    pub(super) _charges: Vec<Context>,
}

impl Batch {
    /// Keeps at most the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) -> Result<()> {
        if rows >= self.rows {
            return Ok(());
        }
        self.rows = rows;
        self.positions = self.positions.slice(0..rows.min(self.positions.len()));
        self.keys.truncate(rows);
        match &mut self.columns {
            Columns::Arrow(batch) => *batch = batch.slice(0, rows),
            Columns::Encoded(arrays) => {
                for array in arrays {
                    *array = array.slice(0..rows)?;
                }
            }
        }
        Ok(())
    }

    /// The columns of a scan that decodes.
    pub fn into_arrow(self) -> Result<RecordBatch> {
        match self.columns {
            Columns::Arrow(batch) => Ok(batch),
            Columns::Encoded(_) => Err(error!(Invalid, "the scan does not decode")),
        }
    }

    /// The columns of a scan that does not decode.
    pub fn into_encoded(self) -> Result<Vec<Array>> {
        match self.columns {
            Columns::Encoded(arrays) => Ok(arrays),
            Columns::Arrow(_) => Err(error!(Invalid, "the scan decodes")),
        }
    }
}
