//! Numbers by which the rows of a scan can be found again: that of a row's part, and then its position in the file.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaBuilder};
use datafusion::common::{Result, exec_err, internal_err};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExpr;
use futures::StreamExt;
use futures::stream::BoxStream;
use vortex_array::Rows;
use vortex_file::Scan;

use crate::util::{EngineExpr, engine_error};

const POSITION_BITS: u32 = 42;
/// The most parts in a scan whose rows have ids.
pub const MOST_PARTS: usize = 1 << (u64::BITS - POSITION_BITS);

/// Attached to each file, or range of one, in a scan that gives [`RowId`].
#[derive(Clone, Copy)]
pub struct PartNumber(pub usize);

/// The number of the part and the position in its file.
pub fn split(id: u64) -> (usize, usize) {
    let position = id & ((1 << POSITION_BITS) - 1);
    ((id >> POSITION_BITS) as usize, position as usize)
}

impl PartNumber {
    /// The batches that `scan` gives for these `rows` of the part's file, with their ids as a last column.
    pub fn stream(
        self,
        scan: Scan,
        rows: Range<usize>,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        if rows.end as u64 > 1 << POSITION_BITS {
            return exec_err!("a file has too many rows to number: SET vortex.late_fetch = false");
        }
        let batches = scan.numbered_stream(rows).map_err(engine_error)?;
        let with_ids = batches.map(move |numbered| {
            let (positions, batch) = numbered.map_err(engine_error)?;
            self.append_ids(batch, &positions)
        });
        Ok(with_ids.boxed())
    }

    fn append_ids(self, batch: RecordBatch, positions: &Rows) -> Result<RecordBatch> {
        let first = (self.0 as u64) << POSITION_BITS;
        let ids = positions.selection().iter().map(|row| first | row as u64);
        let (schema, mut columns, _) = batch.into_parts();
        columns.push(Arc::new(UInt64Array::from_iter_values(ids)));
        let mut fields = SchemaBuilder::from(schema.fields());
        fields.push(Field::new(RowId.to_string(), DataType::UInt64, false));
        Ok(RecordBatch::try_new(fields.finish().into(), columns)?)
    }
}

/// In a scan's projection, the column that [`PartNumber::stream`] adds.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct RowId;

impl fmt::Display for RowId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("row_id()")
    }
}

impl PhysicalExpr for RowId {
    fn return_field(&self, _: &Schema) -> Result<Arc<Field>> {
        Ok(Field::new(self.to_string(), DataType::UInt64, false).into())
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        match batch.columns().last() {
            Some(ids) => Ok(ColumnarValue::Array(ids.clone())),
            None => internal_err!("a scan's batch has no row ids"),
        }
    }

    fn children(&self) -> Vec<&EngineExpr> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<EngineExpr>) -> Result<EngineExpr> {
        Ok(self)
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
