//! Sharing rows out among Hive's folders, such as `year=2024/city=Oslo/`.

use std::collections::HashMap;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, UInt64Array};
use datafusion::arrow::compute::{cast, take_record_batch};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::{Result, not_impl_err};
use datafusion::datasource::physical_plan::FileSinkConfig;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::casts;

/// Hive's name for null.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// That name as a text, kept apart from null by an escape that it does not need.
const TEXT_LIKE_NULL: &str = "%5F_HIVE_DEFAULT_PARTITION__";
/// All but the unreserved characters of RFC 3986, as in pyarrow and DuckDB.
const ESCAPED_IN_VALUES: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
/// Not every reader unescapes a column's name, so only what Hive itself escapes is, besides control characters.
const ESCAPED_IN_NAMES: &str = "\"#%'*/:=?\\[]^{";

/// A column to partition by.
struct Key {
    index: usize,
    escaped_name: String,
    /// Its type, or that of its dictionary's values.
    value_type: DataType,
}

pub struct Partitioner {
    keys: Vec<Key>,
    /// The columns that go into the files.
    stored: Vec<usize>,
    file_schema: SchemaRef,
}

impl Partitioner {
    pub fn new(config: &FileSinkConfig) -> Result<Self> {
        let schema = config.output_schema();
        let mut keys = Vec::new();
        for (name, _) in &config.table_partition_cols {
            let index = schema.index_of(name)?;
            let value_type = casts::value_type(schema.field(index).data_type());
            if !has_exact_text(value_type) {
                return not_impl_err!("cannot partition by {name:?}, which is {value_type}");
            }
            keys.push(Key {
                index,
                escaped_name: escape_name(name),
                value_type: value_type.clone(),
            });
        }
        let mut stored: Vec<usize> = (0..schema.fields().len()).collect();
        if !config.keep_partition_by_columns {
            stored.retain(|&index| keys.iter().all(|key| key.index != index));
        }
        Ok(Self {
            keys,
            file_schema: schema.project(&stored)?.into(),
            stored,
        })
    }

    pub fn file_schema(&self) -> SchemaRef {
        self.file_schema.clone()
    }

    /// Each folder that the batch has rows for, with those rows. A folder is empty, or ends in `/`.
    pub fn split(&self, batch: &RecordBatch) -> Result<Vec<(String, RecordBatch)>> {
        let stored = batch.project(&self.stored)?;
        if self.keys.is_empty() {
            return Ok(vec![(String::new(), stored)]);
        }
        let mut key_columns = Vec::new();
        for key in &self.keys {
            key_columns.push(cast(batch.column(key.index), &key.value_type)?);
        }
        let mut parts = Vec::new();
        for rows in group_rows(&key_columns)? {
            let folder = self.folder(&key_columns, rows[0] as usize)?;
            let part = if rows.len() == stored.num_rows() {
                stored.clone()
            } else if stored.num_columns() == 0 {
                // There is nothing to take but the number of rows.
                stored.slice(0, rows.len())
            } else {
                take_record_batch(&stored, &UInt64Array::from(rows))?
            };
            parts.push((folder, part));
        }
        Ok(parts)
    }

    /// Each name has a `=` and no `/`, so none is `..` or leads anywhere else.
    fn folder(&self, key_columns: &[ArrayRef], row: usize) -> Result<String> {
        let mut folder = String::new();
        for (key, column) in self.keys.iter().zip(key_columns) {
            folder += &format!("{}={}/", key.escaped_name, escaped_value(column, row)?);
        }
        Ok(folder)
    }
}

/// Whether a cast of a value's text gives the value back.
fn has_exact_text(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_numeric()
        || data_type.is_string()
        || matches!(
            data_type,
            Null | Boolean | Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(..)
        )
}

/// The rows of each distinct key, in the order in which the keys first appear.
fn group_rows(key_columns: &[ArrayRef]) -> Result<Vec<Vec<u64>>> {
    let fields = key_columns
        .iter()
        .map(|column| SortField::new(column.data_type().clone()));
    let keys = RowConverter::new(fields.collect())?.convert_columns(key_columns)?;
    let mut groups: Vec<Vec<u64>> = Vec::new();
    let mut group_of_key = HashMap::new();
    for (row, key) in keys.iter().enumerate() {
        let group = *group_of_key.entry(key).or_insert(groups.len());
        if group == groups.len() {
            groups.push(Vec::new());
        }
        groups[group].push(row as u64);
    }
    Ok(groups)
}

fn escaped_value(column: &dyn Array, row: usize) -> Result<String> {
    if column.data_type().is_null() || column.is_null(row) {
        return Ok(NULL.into());
    }
    let formatter = ArrayFormatter::try_new(column, &FormatOptions::new())?;
    let text = formatter.value(row).try_to_string()?;
    if text == NULL {
        return Ok(TEXT_LIKE_NULL.into());
    }
    let text = match column.data_type() {
        // Arrow shows this kind of date with a time.
        DataType::Date64 => text.trim_end_matches("T00:00:00"),
        _ => &text,
    };
    Ok(utf8_percent_encode(text, ESCAPED_IN_VALUES).to_string())
}

fn escape_name(name: &str) -> String {
    let mut escaped = String::new();
    for letter in name.chars() {
        if letter.is_ascii_control() || ESCAPED_IN_NAMES.contains(letter) {
            escaped += &format!("%{:02X}", u32::from(letter));
        } else {
            escaped.push(letter);
        }
    }
    escaped
}
