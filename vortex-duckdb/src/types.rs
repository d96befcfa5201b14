//! Types go both ways as DuckDB's own conversions from and to Arrow have them. This mends what those lose or refuse.
//!
//! A type that they would not give back gets a *note* in its field's metadata, and is cast back when it is read.

use std::mem::discriminant;
use std::sync::Arc;

use arrow_array::{ArrayRef, make_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef, IntervalUnit};
use vortex_dataset::Dataset;
use vortex_file::Result;
use vortex_file::array::arrow::types::{
    UUID_EXTENSION, child_fields, physical_children, with_children,
};

use crate::api::{Context, Importer, LogicalType, NamedType, TypeId};

/// The keys of a note: the type that was written, and what DuckDB made of the field then. If it now makes something
/// else of it, the column has been converted, and the note no longer holds.
const WRITTEN_TYPE_KEY: &str = "duckdb.type";
const STORED_TYPE_KEY: &str = "duckdb.stored_as";

/// The most elements in one of DuckDB's arrays.
const MOST_ARRAY_ELEMENTS: i32 = 100_000;
const UUID_BYTES: i32 = 16;

/// What DuckDB makes of `fields`.
pub fn imported_columns(fields: Vec<FieldRef>, context: &Context) -> Result<Vec<NamedType>> {
    Importer::new(fields, 0, context)?.columns()
}

/// `field`, in a type that holds all its values and that DuckDB takes.
pub fn importable(field: &FieldRef) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        Float16 => Float32,
        // DuckDB would read the two numbers as one.
        Interval(IntervalUnit::DayTime) => Interval(IntervalUnit::MonthDayNano),
        &Decimal256(precision, scale) => importable_decimal(precision, scale),
        &(Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale))
            if scale < 0 =>
        {
            importable_decimal(precision, scale)
        }
        FixedSizeList(item, size) if !(1..=MOST_ARRAY_ELEMENTS).contains(size) => {
            List(importable(item))
        }
        Union(members, mode) => {
            let members = members.iter().map(|(id, member)| (id, importable(member)));
            Union(members.collect(), *mode)
        }
        other => match child_fields(other) {
            Some(children) => with_children(other, children.iter().map(importable).collect()),
            None => return field.clone(),
        },
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

/// `array` as `to`, which [`importable`] made of its type.
pub fn convert(array: ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if array.data_type() == to {
        return Ok(array);
    }
    // Arrow's cast does not reach into unions, so containers are rebuilt here around their converted children.
    let children = physical_children(to);
    if children.is_empty() || discriminant(array.data_type()) != discriminant(to) {
        let or_fail = CastOptions {
            safe: false,
            ..CastOptions::default()
        };
        return Ok(cast_with_options(&array, to, &or_fail)?);
    }
    let data = array.to_data();
    let mut converted = Vec::new();
    for (child, field) in data.child_data().iter().zip(children) {
        converted.push(convert(make_array(child.clone()), field.data_type())?.to_data());
    }
    Ok(make_array(
        data.into_builder()
            .data_type(to.clone())
            .child_data(converted)
            .build()?,
    ))
}

/// DuckDB's decimals have up to 38 digits, and no negative scale. Only text holds the others exactly.
fn importable_decimal(precision: u8, scale: i8) -> DataType {
    let digits = precision.saturating_add(scale.min(0).unsigned_abs());
    if digits > DECIMAL128_MAX_PRECISION {
        return DataType::Utf8;
    }
    DataType::Decimal128(digits, scale.max(0))
}

/// The type in the note of `field`, if it has one that holds. `imported` is what DuckDB makes of the field.
pub fn noted_type(
    field: &Field,
    imported: &LogicalType,
    context: &Context,
) -> Result<Option<LogicalType>> {
    let Some(written) = field.metadata().get(WRITTEN_TYPE_KEY) else {
        return Ok(None);
    };
    if field.metadata().get(STORED_TYPE_KEY) != Some(&imported.to_text()?) {
        return Ok(None);
    }
    // It may be a user's own type, which this database lacks.
    Ok(context.parse_type(written).ok())
}

/// Whether `field` has a note, and so has each file's column of that name. A table's field has the note of its first
/// file, which must not make numbers of another file's text.
pub fn all_files_share_note(field: &Field, dataset: &Dataset) -> Result<bool> {
    let Some(written) = field.metadata().get(WRITTEN_TYPE_KEY) else {
        return Ok(false);
    };
    // This opens them all.
    dataset.rows()?;
    for file in dataset.opened_files() {
        if let Ok(own) = file.schema()?.field_with_name(field.name())
            && own.metadata().get(WRITTEN_TYPE_KEY) != Some(written)
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The type in which a column goes to Arrow. DuckDB's own conversion would drop the offset of a time, make negative
/// numbers of large unsigned ones, and spell out UUIDs.
pub fn exportable(logical_type: &LogicalType, context: &Context) -> Result<LogicalType> {
    use TypeId::*;
    let substitute = |leaf| match leaf {
        DUCKDB_V2_LOGICAL_TYPE_ID_TIME_TZ
        | DUCKDB_V2_LOGICAL_TYPE_ID_UHUGEINT
        | DUCKDB_V2_LOGICAL_TYPE_ID_BIT => Some(DUCKDB_V2_LOGICAL_TYPE_ID_VARCHAR),
        DUCKDB_V2_LOGICAL_TYPE_ID_UUID => Some(DUCKDB_V2_LOGICAL_TYPE_ID_BLOB),
        _ => None,
    };
    with_leaves(logical_type, substitute, context)
}

/// The field in which a column of the type `written` is stored. `exported` is the one that DuckDB gives it in.
pub fn stored_field(
    exported: &Field,
    written: &LogicalType,
    context: &Context,
) -> Result<FieldRef> {
    let field = Arc::new(with_extension_types(exported, written)?);
    let imported = imported_columns(vec![field.clone()], context)?
        .remove(0)
        .logical_type;
    // An enum comes back as text: the next file of its table may well have other values.
    let enum_as_text = |leaf| {
        (leaf == TypeId::DUCKDB_V2_LOGICAL_TYPE_ID_ENUM)
            .then_some(TypeId::DUCKDB_V2_LOGICAL_TYPE_ID_VARCHAR)
    };
    let wanted = with_leaves(written, enum_as_text, context)?;
    if wanted.equals(&imported)? {
        return Ok(field);
    }
    let mut noted = Arc::unwrap_or_clone(field);
    noted.metadata_mut().extend([
        (WRITTEN_TYPE_KEY.into(), wanted.to_text()?),
        (STORED_TYPE_KEY.into(), imported.to_text()?),
    ]);
    Ok(noted.into())
}

/// `field`, with Arrow's own extension types wherever `written` has a UUID or JSON.
fn with_extension_types(field: &Field, written: &LogicalType) -> Result<Field> {
    let extension = |name: &str| {
        let keys = [
            (EXTENSION_TYPE_NAME_KEY, name),
            (EXTENSION_TYPE_METADATA_KEY, ""),
        ];
        field
            .clone()
            .with_metadata(keys.map(|(key, value)| (key.into(), value.into())).into())
    };
    if written.id()? == TypeId::DUCKDB_V2_LOGICAL_TYPE_ID_UUID {
        return Ok(extension(UUID_EXTENSION).with_data_type(DataType::FixedSizeBinary(UUID_BYTES)));
    }
    if written.name()? == "JSON" {
        return Ok(extension("arrow.json"));
    }
    if field.extension_type_name().is_some() {
        return Ok(field.clone());
    }
    children_with_extension_types(field, written)
}

fn children_with_extension_types(field: &Field, written: &LogicalType) -> Result<Field> {
    let Some(children) = child_fields(field.data_type()) else {
        return Ok(field.clone());
    };
    let mut labelled = Vec::new();
    if let DataType::Map(entries, _) = field.data_type() {
        // In Arrow, a struct lies between a map and its keys and values.
        labelled.push(children_with_extension_types(entries, written)?);
    } else {
        for (child, parameter) in children.iter().zip(written.parameters()?) {
            labelled.push(with_extension_types(child, &parameter.value.to_type()?)?);
        }
    }
    Ok(field
        .clone()
        .with_data_type(with_children(field.data_type(), labelled.into())))
}

/// `logical_type`, in which `substitute` has replaced some of the types that have no children, at any depth.
fn with_leaves(
    logical_type: &LogicalType,
    substitute: fn(TypeId) -> Option<TypeId>,
    context: &Context,
) -> Result<LogicalType> {
    let id = logical_type.id()?;
    if let Some(other) = substitute(id) {
        return context.make_type(other, &[]);
    }
    let mut parameters = logical_type.parameters()?;
    let mut has_changed = false;
    for parameter in &mut parameters {
        if parameter.value.type_id()? == TypeId::DUCKDB_V2_LOGICAL_TYPE_ID_TYPE {
            let child = parameter.value.to_type()?;
            let new_child = with_leaves(&child, substitute, context)?;
            has_changed |= !new_child.equals(&child)?;
            parameter.value = context.type_value(&new_child)?;
        }
    }
    if has_changed {
        context.make_type(id, &parameters)
    } else {
        logical_type.try_clone()
    }
}
