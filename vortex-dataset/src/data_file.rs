//! One file of a dataset, and what its folders say of it.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, StringArray, UInt32Array, new_null_array};
use arrow_schema::{DataType, Field};
use arrow_select::take::take;
use arrow_select::zip::zip;
use percent_encoding::percent_decode_str;
use vortex_array::Result;
use vortex_array::arrow::{Conform, conform};
use vortex_file::FileEntry;

/// What Hive calls the folder of the rows whose value is null.
pub const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// A file of a [`Dataset`](crate::Dataset).
#[derive(Clone, Debug)]
pub struct DataFile {
    /// Where it is, and which version.
    pub entry: FileEntry,
    /// The columns that its folders stand for, each with the value of all its rows as text, or null.
    pub partition: Vec<(String, Option<String>)>,
}

/// A name that is not UTF-8 once its escapes are undone is taken to have none.
fn unescape(text: &str) -> String {
    match percent_decode_str(text).decode_utf8() {
        Ok(plain) => plain.into_owned(),
        Err(_) => text.to_owned(),
    }
}

/// What these `folders`, the outermost first, say of the rows in them.
pub fn partition_of<'a>(
    folders: impl IntoIterator<Item = &'a str>,
) -> Vec<(String, Option<String>)> {
    let mut partition: Vec<(String, Option<String>)> = Vec::new();
    for folder in folders {
        if let Some((key, value)) = folder.split_once('=')
            && !key.is_empty()
        {
            let key = unescape(key);
            partition.retain(|(known, _)| *known != key);
            partition.push((key, (value != NULL_PARTITION).then(|| unescape(value))));
        }
    }
    partition
}

/// One row with what `partition` says of `field`, or with a null if it says nothing.
pub fn partition_scalar(partition: &[(String, Option<String>)], field: &Field) -> Result<ArrayRef> {
    let Some((_, Some(text))) = partition.iter().find(|(key, _)| key == field.name()) else {
        return Ok(new_null_array(field.data_type(), 1));
    };
    let text: ArrayRef = Arc::new(StringArray::from(vec![text.as_str()]));
    let as_text = Field::new(field.name(), DataType::Utf8, true);
    conform(&text, &as_text, field, Conform::Lenient)
}

impl DataFile {
    /// The file that lies in these `folders` of its table, the outermost first. Those named like `year=2026` give it
    /// its partition, and where two have one key, the inner one counts.
    pub fn new<'a>(entry: FileEntry, folders: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            entry,
            partition: partition_of(folders),
        }
    }

    /// What its folders say of `field`, in each of `rows` rows, or else nulls.
    pub fn partition_column(&self, field: &Field, rows: usize) -> Result<ArrayRef> {
        if self.partition_value(field.name()).flatten().is_none() {
            return Ok(new_null_array(field.data_type(), rows));
        }
        let value = partition_scalar(&self.partition, field)?;
        Ok(take(&value, &UInt32Array::from_value(0, rows), None)?)
    }

    /// `column`, with what its folders say of `field` in place of each null. It is for text files, which are read
    /// together, so that one has nulls for a column that only another stores.
    pub fn fill_from_partition(&self, field: &Field, column: ArrayRef) -> Result<ArrayRef> {
        match column.logical_nulls() {
            Some(nulls) if self.partition_value(field.name()).flatten().is_some() => {
                let is_valid = BooleanArray::new(nulls.into_inner(), None);
                Ok(zip(
                    &is_valid,
                    &column,
                    &self.partition_column(field, column.len())?,
                )?)
            }
            _ => Ok(column),
        }
    }

    /// Its value for a column, if its folders give one.
    pub fn partition_value(&self, column: &str) -> Option<Option<&str>> {
        let (_, value) = self.partition.iter().find(|(key, _)| key == column)?;
        Some(value.as_deref())
    }
}
