//! Merging what pandas notes in a schema's metadata, without which a frame loses its index and its nullable types.

use std::collections::HashMap;

use arrow_schema::{Fields, Schema};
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

    /// A note that does not fit keeps only the column's names, which an index needs.
    fn into_json(self) -> Json {
        if self.fits {
            return self.note;
        }
        json!({
            "name": self.note["name"],
            "field_name": self.note["field_name"],
            "pandas_type": "object",
            "numpy_type": "object",
            "metadata": null,
        })
    }
}

/// The columns that are the index. A range stands for no column, and holds for one file only.
fn index_columns(notes: &Json) -> Vec<Json> {
    let levels = notes["index_columns"].as_array().into_iter().flatten();
    levels.filter(|level| level.is_string()).cloned().collect()
}

/// The notes for a table with these `fields`, from those of its files' `schemas` that have any.
pub fn merge<'a>(schemas: impl Iterator<Item = &'a Schema>, fields: &Fields) -> Option<String> {
    let table_types: HashMap<_, _> = fields
        .iter()
        .map(|own| (own.name(), own.data_type()))
        .collect();
    let mut merged: Option<Json> = None;
    let mut index = Vec::new();
    let mut columns: HashMap<String, ColumnNote> = HashMap::new();
    for schema in schemas {
        let parsed = schema
            .metadata()
            .get(KEY)
            .map(|text| serde_json::from_str::<Json>(text));
        let Some(Ok(notes @ Json::Object(_))) = parsed else {
            continue;
        };
        let own_types: HashMap<_, _> = schema
            .fields()
            .iter()
            .map(|own| (own.name(), own.data_type()))
            .collect();
        for note in notes["columns"].as_array().into_iter().flatten() {
            let Some(name) = note["field_name"].as_str().map(String::from) else {
                continue;
            };
            let new = ColumnNote {
                note: note.clone(),
                fits: own_types.get(&name) == table_types.get(&name),
            };
            let rank = |column: &ColumnNote| (column.fits, column.is_nullable());
            if columns
                .get(&name)
                .is_none_or(|known| rank(&new) > rank(known))
            {
                columns.insert(name, new);
            }
        }
        if merged.is_none() {
            index = index_columns(&notes);
            merged = Some(notes);
        } else if index != index_columns(&notes) {
            index.clear();
        }
    }
    let mut merged = merged?;
    let in_order = fields
        .iter()
        .filter_map(|field| columns.remove(field.name()));
    merged["columns"] = in_order.map(ColumnNote::into_json).collect();
    merged["index_columns"] = index.into();
    Some(merged.to_string())
}
