//! How much may differ between two types, and which fields belong together.

use arrow_schema::FieldRef;
use foldhash::HashMap;
use vortex_buffer::{Result, ensure, error};

/// What [`conform`](super::conform) allows beyond the casts that keep every value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conform {
    /// For writing. A missing or extra field is an error, text stays text, and a timestamp keeps its local time.
    Strict,
    /// For reading a file under another schema. Missing fields become null and extra ones are dropped. Anything may
    /// become text, and text anything that it spells exactly. A timestamp may move to another zone.
    Lenient,
}

/// For each field of `to`, the index of the field of that name in `from`. Under [`Conform::Strict`] each has one.
pub fn match_fields(
    from: &[FieldRef],
    to: &[FieldRef],
    rule: Conform,
) -> Result<Vec<Option<usize>>> {
    let from_names = from.iter().map(|field| field.name());
    if from_names.eq(to.iter().map(|field| field.name())) {
        return Ok((0..to.len()).map(Some).collect());
    }
    let mut unmatched = HashMap::default();
    for (index, field) in from.iter().enumerate() {
        let name = field.name();
        let is_new = unmatched.insert(name, index).is_none();
        ensure!(is_new, Invalid, "two fields are named {name:?}; rename one");
    }
    let mut indices = Vec::with_capacity(to.len());
    for field in to {
        let name = field.name();
        let index = unmatched.remove(name);
        ensure!(
            index.is_some() || rule == Conform::Lenient,
            Invalid,
            "the field {name:?} is missing"
        );
        indices.push(index);
    }
    if rule == Conform::Strict
        && let Some(extra) = unmatched.into_values().min()
    {
        let name = from[extra].name();
        return Err(error!(Invalid, "the field {name:?} is not expected"));
    }
    Ok(indices)
}
