//! What reading and writing both know about the types of Parquet's columns.

use std::sync::Arc;

use anyhow::Result;
use arrow_schema::{DataType, Field};
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

/// Parquet has a logical type for this extension type of Arrow's, as it has for UUIDs.
pub const JSON_EXTENSION: &str = "arrow.json";

fn holds_bytes(data_type: &DataType) -> bool {
    data_type.is_string()
        || matches!(
            data_type,
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView
        )
}

/// Whether `field` is a dictionary that is still one when it has been through Parquet. Others become plain values.
pub fn stays_dictionary(field: &Field) -> bool {
    let DataType::Dictionary(_, values) = field.data_type() else {
        return false;
    };
    // Readers take a dictionary of bytes from the file. One of numbers is built anew, in order of appearance.
    let is_number =
        values.is_integer() || matches!(**values, DataType::Float32 | DataType::Float64);
    holds_bytes(values) || (is_number && !is_ordered(field))
}

/// The crate neither reads nor writes a dictionary of views.
pub fn without_views(values: &DataType) -> DataType {
    match values {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        other => other.clone(),
    }
}

pub fn is_ordered(field: &Field) -> bool {
    field.dict_is_ordered() == Some(true)
}

/// How a column is stored and what it means.
pub struct ColumnType {
    pub physical: PhysicalType,
    /// The bytes of a fixed-length value.
    pub length: i32,
    pub logical: Option<LogicalType>,
    pub converted: ConvertedType,
}

impl ColumnType {
    pub fn fixed_bytes(length: i32) -> Self {
        Self {
            physical: PhysicalType::FIXED_LEN_BYTE_ARRAY,
            length,
            logical: None,
            converted: ConvertedType::NONE,
        }
    }

    pub fn json() -> Self {
        Self {
            physical: PhysicalType::BYTE_ARRAY,
            length: -1,
            logical: Some(LogicalType::Json),
            converted: ConvertedType::JSON,
        }
    }
}

/// `schema` with other types for some columns. `new_types` has an item for each column.
pub fn retype_columns(
    schema: &SchemaDescriptor,
    mut new_types: impl Iterator<Item = Option<ColumnType>>,
) -> Result<SchemaDescriptor> {
    let root = retype(&schema.root_schema_ptr(), &mut new_types)?;
    Ok(SchemaDescriptor::new(root))
}

fn retype(
    old: &TypePtr,
    new_types: &mut impl Iterator<Item = Option<ColumnType>>,
) -> Result<TypePtr> {
    if let Type::GroupType { basic_info, fields } = old.as_ref() {
        let fields = fields.iter().map(|field| retype(field, new_types));
        return Ok(Arc::new(Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.collect::<Result<_>>()?,
        }));
    }
    let Some(new) = new_types.next().flatten() else {
        return Ok(old.clone());
    };
    let info = old.get_basic_info();
    let column = Type::primitive_type_builder(info.name(), new.physical)
        .with_repetition(info.repetition())
        .with_id(info.has_id().then(|| info.id()))
        .with_length(new.length)
        .with_logical_type(new.logical)
        .with_converted_type(new.converted)
        .build()?;
    Ok(Arc::new(column))
}
