//! Finding fields by name.

use vortex_array::DType;
use vortex_buffer::{Result, error};

/// Names are cut to this length when the nearest is sought, since that takes quadratic time.
const COMPARED_CHARS: usize = 100;

/// A name is close to another if no more than one in this many of its characters is wrong.
const CHARS_PER_EDIT: usize = 3;

/// The indices of the fields that lead from a row to a column or a field within it.
pub type FieldPath = Vec<usize>;

/// The field of `row` that has this name, or else this path with dots.
pub fn resolve(row: &DType, name: &str) -> Result<FieldPath> {
    let fields = row.fields().unwrap_or_default();
    let has_column = |name: &str| fields.iter().any(|field| field.name == name);
    match name.split_once('.') {
        Some((first, _)) if !has_column(name) && has_column(first) => descend(row, name.split('.')),
        _ => descend(row, [name]),
    }
}

/// The type of the field of `row` at `path`.
pub fn dtype_at<'a>(row: &'a DType, path: &[usize]) -> Result<&'a DType> {
    let mut dtype = row;
    for &index in path {
        let field = dtype.fields().and_then(|fields| fields.get(index));
        let field = field.ok_or_else(|| error!(Invalid, "there is no field at {path:?}"))?;
        dtype = &field.dtype;
    }
    Ok(dtype)
}

/// The field that `names` lead to, or else the column that has them all, with dots, as its name.
pub(crate) fn locate(row: &DType, names: &[String]) -> Result<FieldPath> {
    if let [only] = names {
        return resolve(row, only);
    }
    match descend(row, names.iter().map(String::as_str)) {
        Ok(path) => Ok(path),
        Err(error) => resolve(row, &names.join(".")).or(Err(error)),
    }
}

fn descend<'a>(mut dtype: &DType, names: impl IntoIterator<Item = &'a str>) -> Result<FieldPath> {
    let mut path = Vec::new();
    for name in names {
        let index = field_index(dtype, name)?;
        path.push(index);
        dtype = dtype_at(dtype, &[index])?;
    }
    Ok(path)
}

/// The position of the field of this name in a struct.
pub(crate) fn field_index(dtype: &DType, name: &str) -> Result<usize> {
    let Some(fields) = dtype.fields() else {
        return Err(error!(Invalid, "there is no field {name:?} in a {dtype}"));
    };
    if let Some(index) = fields.iter().position(|field| field.name == name) {
        return Ok(index);
    }
    let suggestion = suggestion(name, fields.iter().map(|field| field.name.as_str()));
    Err(error!(Invalid, "there is no column {name:?}{suggestion}"))
}

/// The end of an error about `name`: the one of `known` that is spelled most like it, or nothing if none is close.
pub(crate) fn suggestion<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let folded = |text: &str| -> String {
        let letters = text.chars().flat_map(char::to_lowercase);
        letters.take(COMPARED_CHARS).collect()
    };
    let sought = folded(name);
    let most_edits = sought.chars().count().div_ceil(CHARS_PER_EDIT);
    let distances = known.map(|known| (strsim::osa_distance(&folded(known), &sought), known));
    match distances.min_by_key(|&(edits, _)| edits) {
        Some((edits, nearest)) if edits <= most_edits => format!("; the nearest is {nearest:?}"),
        _ => String::new(),
    }
}
