//! A dtype's stored form in files and streams.

use std::sync::Arc;

use flatbuffers::{FlatBufferBuilder, WIPOffset};
use vortex_buffer::{Error, Result, ensure, error};

use super::{DType, Kind, PType, validate};
use crate::flat;

/// The tags of the types that the format has, and this library lacks.
const UNION_TAG: u8 = 12;
const FIXED_SIZE_BINARY_TAG: u8 = 14;

impl DType {
    /// Reads the flatbuffer form.
    pub fn from_flatbuffer(bytes: &[u8]) -> Result<Self> {
        from_table(flat::parse::<flat::DType>(bytes, "dtype")?)
    }

    /// The flatbuffer form. A type that could not be read back is refused.
    pub fn to_flatbuffer(&self) -> Result<Vec<u8>> {
        self.check_nesting()?;
        let mut builder = FlatBufferBuilder::new();
        let root = to_table(self, &mut builder, 0)?;
        builder.finish_minimal(root);
        Ok(builder.finished_data().to_vec())
    }
}

fn from_table(table: flat::DType<'_>) -> Result<DType> {
    if table.kind_as_null_type().is_some() {
        return Ok(DType::new(Kind::Null, true));
    }
    if let Some(leaf) = table.kind_as_bool_type() {
        return Ok(DType::new(Kind::Bool, leaf.nullable()));
    }
    if let Some(leaf) = table.kind_as_utf_8_type() {
        return Ok(DType::new(Kind::Utf8, leaf.nullable()));
    }
    if let Some(leaf) = table.kind_as_binary_type() {
        return Ok(DType::new(Kind::Binary, leaf.nullable()));
    }
    if let Some(leaf) = table.kind_as_variant_type() {
        return Ok(DType::new(Kind::Variant, leaf.nullable()));
    }
    if let Some(primitive) = table.kind_as_primitive_type() {
        let ptype = PType::from_code(primitive.ptype().into())?;
        return Ok(DType::primitive(ptype, primitive.nullable()));
    }
    if let Some(decimal) = table.kind_as_decimal_type() {
        let kind = validate::decimal(decimal.precision().into(), decimal.scale().into())?;
        return Ok(DType::new(kind, decimal.nullable()));
    }
    if let Some(structure) = table.kind_as_struct_type() {
        let names = structure.names().unwrap_or_default().iter().collect();
        let dtypes = structure
            .dtypes()
            .unwrap_or_default()
            .iter()
            .map(from_table);
        let kind = validate::structure(names, dtypes.collect::<Result<_>>()?)?;
        return Ok(DType::new(kind, structure.nullable()));
    }
    if let Some(list) = table.kind_as_list_type() {
        return Ok(DType::list(from_table(list.element())?, list.nullable()));
    }
    if let Some(list) = table.kind_as_fixed_list_type() {
        let element = Arc::new(from_table(list.element())?);
        return Ok(DType::new(
            Kind::FixedList(element, list.size()),
            list.nullable(),
        ));
    }
    if let Some(map) = table.kind_as_map_type() {
        let key = from_table(map.key())?;
        let value = from_table(map.value())?;
        return Ok(DType::map(&key, value, map.keys_sorted(), map.nullable()));
    }
    if let Some(extension) = table.kind_as_extension_type() {
        let storage = from_table(extension.storage())?;
        return validate::extension(extension.id(), storage, flat::bytes(extension.metadata()));
    }
    match table.kind_type().0 {
        UNION_TAG => Ok(DType::new(Kind::Unsupported("union"), true)),
        FIXED_SIZE_BINARY_TAG => Ok(DType::new(Kind::Unsupported("fixed_size_binary"), true)),
        tag => Err(error!(Unsupported, "dtype with tag {tag}")),
    }
}

/// Writes `dtype`, which lies inside `depth` containers.
fn to_table<'a>(
    dtype: &DType,
    builder: &mut FlatBufferBuilder<'a>,
    depth: usize,
) -> Result<WIPOffset<flat::DType<'a>>> {
    ensure!(
        depth <= DType::MAX_NESTING,
        Limit,
        "a type is nested more than {} deep",
        DType::MAX_NESTING
    );
    /// Writes one member of the union of types, and gives the arguments of the table around it.
    macro_rules! member {
        ($table:ident, $args:expr) => {{
            let args = $args;
            flat::DTypeArgs {
                kind_type: flat::Kind::$table,
                kind: Some(flat::$table::create(builder, &args).as_union_value()),
            }
        }};
    }
    let nullable = dtype.nullable;
    let args = match &dtype.kind {
        Kind::Null => member!(NullType, flat::NullTypeArgs {}),
        Kind::Bool => member!(BoolType, flat::BoolTypeArgs { nullable }),
        Kind::Utf8 => member!(Utf8Type, flat::Utf8TypeArgs { nullable }),
        Kind::Binary => member!(BinaryType, flat::BinaryTypeArgs { nullable }),
        Kind::Variant => member!(VariantType, flat::VariantTypeArgs { nullable }),
        &Kind::Primitive(ptype) => {
            let ptype = ptype as u8;
            member!(PrimitiveType, flat::PrimitiveTypeArgs { ptype, nullable })
        }
        &Kind::Decimal { precision, scale } => {
            validate::decimal(precision.into(), scale.into()).map_err(Error::into_invalid)?;
            let args = flat::DecimalTypeArgs {
                precision,
                scale,
                nullable,
            };
            member!(DecimalType, args)
        }
        Kind::List(element) => {
            let element = Some(to_table(element, builder, depth + 1)?);
            member!(ListType, flat::ListTypeArgs { element, nullable })
        }
        Kind::FixedList(element, size) => {
            let args = flat::FixedListTypeArgs {
                element: Some(to_table(element, builder, depth + 1)?),
                size: *size,
                nullable,
            };
            member!(FixedListType, args)
        }
        Kind::Struct(fields) => {
            let dtypes = fields
                .iter()
                .map(|field| to_table(&field.dtype, builder, depth + 1));
            let dtypes: Vec<_> = dtypes.collect::<Result<_>>()?;
            let names = fields
                .iter()
                .map(|field| builder.create_string(&field.name));
            let names: Vec<_> = names.collect();
            let args = flat::StructTypeArgs {
                names: Some(builder.create_vector(&names)),
                dtypes: Some(builder.create_vector(&dtypes)),
                nullable,
            };
            member!(StructType, args)
        }
        Kind::Map { entry, keys_sorted } => {
            let Some([key, value]) = entry.fields() else {
                return Err(error!(Invalid, "a map of {entry}"));
            };
            let args = flat::MapTypeArgs {
                key: Some(to_table(&key.dtype, builder, depth + 1)?),
                value: Some(to_table(&value.dtype, builder, depth + 1)?),
                keys_sorted: *keys_sorted,
                nullable,
            };
            member!(MapType, args)
        }
        Kind::Extension(extension) => {
            let storage = DType::new(extension.storage.clone(), nullable);
            validate::extension(&extension.id, storage.clone(), &extension.metadata)
                .map_err(Error::into_invalid)?;
            let args = flat::ExtensionTypeArgs {
                storage: Some(to_table(&storage, builder, depth + 1)?),
                id: Some(builder.create_string(&extension.id)),
                metadata: Some(builder.create_vector(&extension.metadata)),
            };
            member!(ExtensionType, args)
        }
        Kind::Unsupported(name) => return Err(error!(Unsupported, "dtype {name}")),
    };
    Ok(flat::DType::create(builder, &args))
}
