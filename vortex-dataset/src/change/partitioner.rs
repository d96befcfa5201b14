//! Which of Hive's folders, such as `year=2024/city=Oslo/`, a row belongs in.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array, new_null_array};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::{DataType, Field, Schema};
use foldhash::HashMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use vortex_array::arrow::types::value_type;
use vortex_array::arrow::{Conform, conform};
use vortex_array::{Result, ensure, error};
use vortex_file::Session;

use crate::data_file::{NULL_PARTITION, partition_scalar};

/// The name of null as a text, kept apart from null by an escape that it does not need.
const TEXT_LIKE_NULL: &str = "%5F_HIVE_DEFAULT_PARTITION__";
/// All but the unreserved characters of RFC 3986, as in pyarrow and DuckDB.
const ESCAPED_IN_VALUES: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
/// Not every reader unescapes a column's name, so only what Hive itself escapes is, besides control characters.
const ESCAPED_IN_NAMES: &str = "\"#%'*/:=?\\[]^{";
/// File systems allow a name this long. Stores are held to it too, so that a table can be copied.
const MOST_NAME_BYTES: usize = 255;
/// Threads share a batch in parts of this many rows.
const ROWS_IN_A_PART: usize = 8192;
/// Stands for a partition that has no number yet.
const UNKNOWN: u32 = u32::MAX;

/// A column to partition by.
struct Key {
    /// With the type of its values, where the column is a dictionary or runs.
    field: Field,
    escaped_name: String,
}

/// Numbers partitions in the order in which they first come.
pub struct Partitioner {
    keys: Vec<Key>,
    converter: RowConverter,
    /// By the keys' values in Arrow's row format.
    numbers_by_values: HashMap<Box<[u8]>, u32>,
    /// Values with different bits may have one text, as NaNs do.
    numbers_by_folder: HashMap<Arc<str>, u32>,
    folders: Vec<Arc<str>>,
}

/// Some rows of a batch, and the partitions of those whose values were known.
struct Part {
    columns: Vec<ArrayRef>,
    values: Rows,
    numbers: Vec<u32>,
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

fn escape_value(column: &dyn Array, row: usize) -> Result<String> {
    if column.data_type().is_null() || column.is_null(row) {
        return Ok(NULL_PARTITION.into());
    }
    let formatter = ArrayFormatter::try_new(column, &FormatOptions::new())?;
    let text = formatter.value(row).try_to_string()?;
    if text == NULL_PARTITION {
        return Ok(TEXT_LIKE_NULL.into());
    }
    let text = match column.data_type() {
        // Arrow shows this kind of date with a time.
        DataType::Date64 => text.trim_end_matches("T00:00:00"),
        _ => &text,
    };
    Ok(utf8_percent_encode(text, ESCAPED_IN_VALUES).to_string())
}

impl Key {
    fn new(schema: &Schema, name: &str) -> Result<Self> {
        let Ok(field) = schema.field_with_name(name) else {
            return Err(error!(
                Invalid,
                "cannot partition by {name:?}: the data has no such column"
            ));
        };
        ensure!(
            !name.is_empty(),
            Invalid,
            "cannot partition by a column without a name"
        );
        let data_type = value_type(field.data_type());
        ensure!(
            has_exact_text(data_type),
            Invalid,
            "cannot partition by {name:?}, which is {data_type}"
        );
        Ok(Self {
            field: Field::new(name, data_type.clone(), true),
            escaped_name: escape_name(name),
        })
    }

    fn values_in(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let name = self.field.name();
        let Some((index, own)) = batch.schema_ref().column_with_name(name) else {
            return Err(error!(Invalid, "the field {name:?} is missing"));
        };
        let own = Field::new(name, own.data_type().clone(), true);
        conform(batch.column(index), &own, &self.field, Conform::Strict)
    }

    /// It has a `=` and no `/`, so it is not `..` and leads nowhere else.
    fn folder_name(&self, column: &dyn Array, row: usize) -> Result<String> {
        let in_column = |error: vortex_array::Error| {
            error.context(format_args!("cannot partition by {:?}", self.field.name()))
        };
        let value = escape_value(column, row).map_err(in_column)?;
        let name = format!("{}={value}", self.escaped_name);
        if name.len() > MOST_NAME_BYTES {
            return Err(in_column(error!(
                Limit,
                "a value makes a folder's name of {} bytes, and the most is {MOST_NAME_BYTES}",
                name.len()
            )));
        }
        Ok(name)
    }
}

impl Partitioner {
    pub fn new(schema: &Schema, partition_by: &[String]) -> Result<Self> {
        let mut keys = Vec::new();
        for (position, name) in partition_by.iter().enumerate() {
            let is_new = !partition_by[..position].contains(name);
            ensure!(is_new, Invalid, "cannot partition by {name:?} twice");
            keys.push(Key::new(schema, name)?);
        }
        let types = keys.iter().map(|key| key.field.data_type().clone());
        Ok(Self {
            converter: RowConverter::new(types.map(SortField::new).collect())?,
            keys,
            numbers_by_values: HashMap::default(),
            numbers_by_folder: HashMap::default(),
            folders: Vec::new(),
        })
    }

    /// The number of partitions so far.
    pub fn count(&self) -> usize {
        self.folders.len()
    }

    /// It is empty, or ends with `/`.
    pub fn folder(&self, number: usize) -> &str {
        &self.folders[number]
    }

    /// The folder of the rows whose keys are all null.
    pub fn folder_of_nulls(&self) -> Result<String> {
        let null = |key: &Key| new_null_array(key.field.data_type(), 1);
        self.folder_of(&self.keys.iter().map(null).collect::<Vec<_>>(), 0)
    }

    fn folder_of(&self, columns: &[ArrayRef], row: usize) -> Result<String> {
        let mut folder = String::new();
        for (key, column) in self.keys.iter().zip(columns) {
            folder += &key.folder_name(column, row)?;
            folder.push('/');
        }
        Ok(folder)
    }

    /// From then on it counts as a partition that has rows.
    pub fn number_of_folder(&mut self, folder: String) -> u32 {
        let folder = Arc::<str>::from(folder);
        let next = self.folders.len() as u32;
        let number = *self.numbers_by_folder.entry(folder.clone()).or_insert(next);
        if number == next {
            self.folders.push(folder);
        }
        number
    }

    /// The number of each row's partition.
    pub fn number(&mut self, batch: &RecordBatch, session: &Session) -> Result<UInt32Array> {
        let rows = batch.num_rows();
        if self.keys.is_empty() {
            return Ok(vec![self.number_of_folder(String::new()); rows].into());
        }
        let starts: Vec<_> = (0..rows).step_by(ROWS_IN_A_PART).collect();
        let look_up =
            |&start: &usize| self.look_up(&batch.slice(start, ROWS_IN_A_PART.min(rows - start)));
        let parts: Vec<_> = session
            .parallel_map(&starts, look_up)
            .collect::<Result<_>>()?;

        let mut numbers = Vec::with_capacity(rows);
        for mut part in parts {
            self.number_new_partitions(&mut part)?;
            numbers.extend(part.numbers);
        }
        Ok(numbers.into())
    }

    fn look_up(&self, part: &RecordBatch) -> Result<Part> {
        let columns = self.keys.iter().map(|key| key.values_in(part));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        let values = self.converter.convert_columns(&columns)?;
        let number_of = |row: arrow_row::Row<'_>| match self.numbers_by_values.get(row.data()) {
            Some(&number) => number,
            None => UNKNOWN,
        };
        Ok(Part {
            numbers: values.iter().map(number_of).collect(),
            columns,
            values,
        })
    }

    fn number_new_partitions(&mut self, part: &mut Part) -> Result<()> {
        for (row, number) in part.numbers.iter_mut().enumerate() {
            if *number != UNKNOWN {
                continue;
            }
            let values = part.values.row(row).data();
            if let Some(&known) = self.numbers_by_values.get(values) {
                *number = known;
                continue;
            }
            *number = self.number_of_folder(self.folder_of(&part.columns, row)?);
            self.numbers_by_values.insert(values.into(), *number);
        }
        Ok(())
    }

    /// Whether any row so far has had the values that some folders stand for. Another tool may have spelled
    /// them otherwise, as in `month=01`.
    pub fn has_partition(&self, values: &[(String, Option<String>)]) -> bool {
        let mut columns = Vec::new();
        for key in &self.keys {
            match partition_scalar(values, &key.field) {
                Ok(value) => columns.push(value),
                Err(_) => return false,
            }
        }
        self.folder_of(&columns, 0)
            .is_ok_and(|folder| self.numbers_by_folder.contains_key(folder.as_str()))
    }
}
