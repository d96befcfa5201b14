//! One schema for files that differ.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, SchemaRef};
use datafusion::common::Result;
use datafusion::logical_expr::binary::comparison_coercion;
use vortex_file::{File, StringForm};

/// The engine is fastest on views, and reads Parquet's strings so too.
pub const STRINGS: StringForm = StringForm::Views;

pub fn of_file(file: &File) -> Result<SchemaRef> {
    file.scan()
        .strings(STRINGS)
        .schema()
        .map_err(crate::util::engine_error)
}

/// The fields of both, matched by name. A conflict gives the two fields that cannot be one.
pub fn merge(known: &Fields, new: &Fields) -> Result<Fields, [FieldRef; 2]> {
    if known == new {
        return Ok(known.clone());
    }
    let optional = |field: &FieldRef| Arc::new(Field::clone(field).with_nullable(true));
    let shared = known.iter().map(|field| match new.find(field.name()) {
        Some((_, other)) => merge_field(field, other).ok_or_else(|| [field.clone(), other.clone()]),
        None => Ok(optional(field)),
    });
    shared
        .chain(
            new.iter()
                .filter(|field| known.find(field.name()).is_none())
                .map(optional)
                .map(Ok),
        )
        .collect()
}

fn merge_field(known: &FieldRef, new: &FieldRef) -> Option<FieldRef> {
    let field = Field::clone(known).with_nullable(known.is_nullable() || new.is_nullable());
    Some(
        field
            .with_data_type(wider(known.data_type(), new.data_type())?)
            .into(),
    )
}

fn wider(known: &DataType, new: &DataType) -> Option<DataType> {
    use DataType::*;
    let is_exact = |it: &DataType| it.is_numeric() && !it.is_floating();
    let fits_a_float =
        |it: &DataType| it.is_floating() || it.is_integer() && it.primitive_width() <= Some(4);
    match (known, new) {
        _ if known == new => Some(known.clone()),
        (Null, other) | (other, Null) => Some(other.clone()),
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => wider(values, other),
        (Struct(known), Struct(new)) => merge(known, new).ok().map(Struct),
        (List(known), List(new)) => merge_field(known, new).map(List),
        (List(known) | LargeList(known), List(new) | LargeList(new)) => {
            merge_field(known, new).map(LargeList)
        }
        (Timestamp(known, zone), Timestamp(new, other)) if zone == other => {
            Some(Timestamp(*known.max(new), zone.clone()))
        }
        _ if known.is_string() && new.is_string() => Some(Utf8View),
        _ if is_exact(known) && is_exact(new) => comparison_coercion(known, new),
        _ if fits_a_float(known) && fits_a_float(new) => Some(Float64),
        _ => None,
    }
}
