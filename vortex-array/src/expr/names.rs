//! Finding fields by name.

use itertools::Itertools;
use vortex_buffer::{Result, error};

use crate::DType;

/// The indices of the fields that lead from a row to a column or a field within it.
pub type FieldPath = Vec<usize>;

/// The field of `row` that has this name, or else this path with dots.
pub fn resolve(row: &DType, name: &str) -> Result<FieldPath> {
    descend(row, &[name])
        .or_else(|error| {
            let parts = name.split('.').collect_vec();
            if parts.len() > 1 && descend(row, &parts[..1]).is_ok() {
                descend(row, &parts)
            } else {
                Err(error)
            }
        })
        .map(|(path, _)| path)
}

/// The place and the type of the field that `names` lead to.
pub(super) fn locate(row: &DType, names: &[String]) -> Result<(FieldPath, DType)> {
    let path = match names {
        [only] => resolve(row, only)?,
        _ => descend(row, names)
            .map(|(path, _)| path)
            .or_else(|error| resolve(row, &names.join(".")).or(Err(error)))?,
    };
    let dtype = path.iter().fold(row, |dtype, &index| {
        &dtype.fields().unwrap_or_default()[index].dtype
    });
    Ok((path, dtype.clone()))
}

fn descend<'a>(mut dtype: &'a DType, names: &[impl AsRef<str>]) -> Result<(FieldPath, &'a DType)> {
    let mut path = Vec::new();
    for name in names.iter().map(AsRef::as_ref) {
        let fields = dtype
            .fields()
            .ok_or_else(|| error!(Invalid, "there is no field {name:?} in a {dtype}"))?;
        let index = fields
            .iter()
            .position(|field| field.name == name)
            .ok_or_else(|| {
                let head = |text: &str| text.to_lowercase().chars().take(100).collect::<String>();
                match fields
                    .iter()
                    .min_by_key(|field| strsim::osa_distance(&head(&field.name), &head(name)))
                {
                    Some(nearest) => error!(
                        Invalid,
                        "there is no column {name:?}; the nearest is {:?}", nearest.name
                    ),
                    None => error!(Invalid, "there is no column {name:?}"),
                }
            })?;
        path.push(index);
        dtype = &fields[index].dtype;
    }
    Ok((path, dtype))
}
