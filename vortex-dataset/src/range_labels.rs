//! pandas keeps an index that counts evenly only as a note in the schema. Once rows move, it needs a column.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde_json::json;
use vortex_array::Result;

use crate::pandas::{KEY, notes_of};

/// pyarrow's name for the column of an index that has none.
const UNNAMED: &str = "__index_level_0__";

/// The labels of a table's rows, where pandas has noted them as a range.
pub struct RangeLabels {
    /// The table's, with a last column for the labels, which the notes make the index.
    pub schema: SchemaRef,
    /// How many rows the range is of. If the table has another number, the note is of other rows.
    pub rows: u64,
    /// Whether the index has a name. One without is often just what a slice has left of the rows' numbers.
    pub has_name: bool,
    next: i64,
    step: i64,
}

impl RangeLabels {
    /// Those that `schema` notes, unless they only number the rows.
    pub fn of(schema: &Schema) -> Option<Self> {
        let mut notes = notes_of(schema)?;
        let [range] = &notes["index_columns"].as_array()?[..] else {
            return None;
        };
        let number = |key: &str| range[key].as_i64();
        let (start, stop, step) = (number("start")?, number("stop")?, number("step")?);
        let name = range["name"].clone();
        let is_default = name.is_null() && start == 0 && step == 1;
        let is_forwards = step != 0 && (stop == start || (stop > start) == (step > 0));
        if is_default || !is_forwards {
            return None;
        }

        let is_free = |name: &&str| schema.column_with_name(name).is_none();
        let column = name.as_str().into_iter().chain([UNNAMED]).find(is_free)?;
        notes["index_columns"] = json!([column]);
        notes["columns"].as_array_mut()?.push(json!({
            "name": name,
            "field_name": column,
            "pandas_type": "int64",
            "numpy_type": "int64",
            "metadata": null,
        }));
        let mut fields = schema.fields().to_vec();
        fields.push(Field::new(column, DataType::Int64, true).into());
        let mut metadata = schema.metadata().clone();
        metadata.insert(KEY.into(), notes.to_string());
        Some(Self {
            schema: Schema::new_with_metadata(fields, metadata).into(),
            rows: stop.abs_diff(start).div_ceil(step.unsigned_abs()),
            has_name: !name.is_null(),
            next: start,
            step,
        })
    }

    /// `schema` without any such labels, for rows that come in another order.
    pub fn dropped_from(schema: &SchemaRef) -> SchemaRef {
        let (Some(_), Some(mut notes)) = (Self::of(schema), notes_of(schema)) else {
            return schema.clone();
        };
        notes["index_columns"] = json!([]);
        let mut unlabelled = Schema::clone(schema);
        unlabelled.metadata.insert(KEY.into(), notes.to_string());
        unlabelled.into()
    }

    /// The labels of the table's next `rows`.
    pub fn take(&mut self, rows: usize) -> Int64Array {
        Int64Array::from_iter_values((0..rows).map(|_| {
            let label = self.next;
            self.next = label.wrapping_add(self.step);
            label
        }))
    }

    /// The table's next `batch`, with its labels. Its other columns may be in any form.
    pub fn append_to(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = batch.columns().to_vec();
        columns.push(Arc::new(self.take(batch.num_rows())));
        let mut fields = batch.schema().fields().to_vec();
        fields.extend(self.schema.fields().last().cloned());
        let schema = Schema::new_with_metadata(fields, self.schema.metadata().clone());
        Ok(RecordBatch::try_new(schema.into(), columns)?)
    }
}
