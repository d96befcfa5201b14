//! Merging what pandas notes in a schema's metadata, without which a frame loses its index and its nullable types.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, Fields, Schema};
use serde_json::{Value as Json, json};

pub const KEY: &str = "pandas";

/// The notes on one column, from one file.
struct ColumnNote {
    note: Json,
    /// Whether the file has the column with the table's type, so that the note holds for the table.
    fits: bool,
}

impl ColumnNote {
    /// Of `int64` and `Int64`, only the second holds nulls.
    fn is_nullable(&self) -> bool {
        let numpy_type = self.note["numpy_type"].as_str().unwrap_or_default();
        numpy_type.starts_with(char::is_uppercase) || numpy_type == "boolean"
    }
}

/// One note for the table's `field`, from those of the files.
fn merge_column(field: &Field, notes: &[ColumnNote]) -> Option<Json> {
    let rank = |own: &&ColumnNote| (own.fits, own.is_nullable());
    let best = notes.iter().rev().max_by_key(rank)?;
    let data_type = field.data_type();
    let is_number =
        data_type.is_integer() || matches!(data_type, DataType::Float32 | DataType::Float64);
    // Without a nullable type, pandas would round integers beside a null. It names those types as Arrow does.
    let numpy_type = if is_number && notes.iter().any(ColumnNote::is_nullable) {
        data_type.to_string()
    } else if best.fits {
        return Some(best.note.clone());
    } else {
        "object".into()
    };
    Some(json!({
        "name": best.note["name"],
        "field_name": best.note["field_name"],
        "pandas_type": numpy_type.to_lowercase(),
        "numpy_type": numpy_type,
        "metadata": null,
    }))
}

/// The columns that are the index. A range stands for no column, and holds for one file only.
fn index_columns(notes: &Json) -> Vec<Json> {
    let levels = notes["index_columns"].as_array().into_iter().flatten();
    levels.filter(|level| level.is_string()).cloned().collect()
}

pub fn notes_of(schema: &Schema) -> Option<Json> {
    let notes: Json = serde_json::from_str(schema.metadata().get(KEY)?).ok()?;
    notes.is_object().then_some(notes)
}

fn types_by_name(fields: &Fields) -> HashMap<&str, &DataType> {
    let fields = fields.iter();
    fields
        .map(|field| (field.name().as_str(), field.data_type()))
        .collect()
}

/// The notes for a table with these `fields`, from those of its files' `schemas` that have any.
pub fn merge(schemas: &[&Schema], fields: &Fields) -> Option<String> {
    let table_types = types_by_name(fields);
    let mut merged: Option<Json> = None;
    let mut index = Vec::new();
    let mut columns: HashMap<String, Vec<ColumnNote>> = HashMap::new();
    for schema in schemas {
        let Some(notes) = notes_of(schema) else {
            continue;
        };
        let own_types = types_by_name(schema.fields());
        for note in notes["columns"].as_array().into_iter().flatten() {
            if let Some(name) = note["field_name"].as_str() {
                columns.entry(name.into()).or_default().push(ColumnNote {
                    note: note.clone(),
                    fits: own_types.get(name) == table_types.get(name),
                });
            }
        }
        let Some(merged) = &mut merged else {
            index = index_columns(&notes);
            merged = Some(notes);
            continue;
        };
        if index != index_columns(&notes) {
            index.clear();
        }
        // That is the type of the columns' labels. Without one they are text.
        if merged["column_indexes"] != notes["column_indexes"] {
            merged["column_indexes"] = json!([]);
        }
    }

    let mut in_order = Vec::new();
    for field in fields {
        let notes = columns.remove(field.name()).unwrap_or_default();
        if let Some(mut note) = merge_column(field, &notes) {
            // An index without a name needs one once it is a column.
            if note["name"].is_null() && !index.contains(&note["field_name"]) {
                note["name"] = note["field_name"].clone();
            }
            in_order.push(note);
        }
    }
    let mut merged = merged?;
    merged["columns"] = in_order.into();
    merged["index_columns"] = index.into();
    Some(merged.to_string())
}
