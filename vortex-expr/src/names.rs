//! Finding fields by name.

use vortex_array::{DType, Field};
use vortex_buffer::{Error, Result, error};

/// Names are cut to this length when the nearest is sought, since that takes quadratic time.
const COMPARED_CHARS: usize = 100;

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
        let Some(fields) = dtype.fields() else {
            return Err(error!(Invalid, "there is no field {name:?} in a {dtype}"));
        };
        let Some(index) = fields.iter().position(|field| field.name == name) else {
            return Err(no_such_column(name, fields));
        };
        path.push(index);
        dtype = &fields[index].dtype;
    }
    Ok(path)
}

fn no_such_column(name: &str, fields: &[Field]) -> Error {
    let folded = |text: &str| -> String {
        let letters = text.chars().flat_map(char::to_lowercase);
        letters.take(COMPARED_CHARS).collect()
    };
    let sought = folded(name);
    let distance = |field: &&Field| strsim::osa_distance(&folded(&field.name), &sought);
    match fields.iter().min_by_key(distance) {
        Some(nearest) => error!(
            Invalid,
            "there is no column {name:?}; the nearest is {:?}", nearest.name
        ),
        None => error!(Invalid, "there is no column {name:?}"),
    }
}
