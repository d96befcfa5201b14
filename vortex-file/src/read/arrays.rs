//! The result of a scan as one array that is still encoded.

use vortex_array::arrow::Importer;
use vortex_array::encodings::Struct;
use vortex_array::{Array, DType, Field, Result};

use super::scan::Scan;
use crate::registry::default_registry;

impl Scan {
    /// The whole result as a struct array, without decoding it. Each column is chunked as it is stored.
    pub fn into_array(self) -> Result<Array> {
        let schema = self.schema()?;
        let mut rows = 0;
        let mut pieces = vec![Vec::new(); schema.fields().len()];
        for batch in self.batch_rows(usize::MAX).arrays()? {
            let (batch_rows, columns) = batch?;
            rows += batch_rows;
            for (pieces, column) in pieces.iter_mut().zip(columns) {
                pieces.push(column);
            }
        }
        if rows == 0 {
            let dtype = Importer::new(&schema, &default_registry())?.dtype().clone();
            return Array::chunked(dtype, Vec::new());
        }

        let mut fields = Vec::with_capacity(pieces.len());
        let mut columns = Vec::with_capacity(pieces.len());
        for (field, pieces) in schema.fields().iter().zip(pieces) {
            // A piece without nulls need not be of a nullable type.
            let is_nullable =
                field.is_nullable() || pieces.iter().any(|piece| piece.dtype().is_nullable());
            let dtype = pieces[0].dtype().with_nullable(is_nullable);
            let chunks = Array::chunked(dtype.clone(), pieces)?.whole_chunks()?;
            columns.push(Array::chunked(dtype.clone(), chunks)?);
            fields.push(Field::new(field.name(), dtype));
        }
        Struct::of(DType::structure(fields, false), rows, columns)
    }
}
