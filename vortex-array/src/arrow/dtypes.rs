//! Which dtype an Arrow type is stored as, and which Arrow type a dtype usually comes back as.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, IntervalUnit, TimeUnit as ArrowUnit};
use itertools::Itertools;
use vortex_buffer::{Result, ensure, error};

use super::types::{UUID_EXTENSION, child_fields};
use crate::dtype::{DType, Field, Form, Kind, PType, Temporal, TimeUnit};
use crate::registry::Registry;

const VORTEX_UUID: &str = "vortex.uuid";
pub(super) const UUID_BYTES: usize = 16;

/// The fields of the values directly below a type. A dictionary has one, and the ends of runs are none.
pub(super) fn value_fields(data_type: &DataType) -> Vec<FieldRef> {
    match data_type {
        DataType::Dictionary(_, values) => {
            vec![arrow_schema::Field::new("values", *values.clone(), true).into()]
        }
        DataType::RunEndEncoded(_, values) => vec![values.clone()],
        DataType::Union(members, _) => members.iter().map(|(_, member)| member.clone()).collect(),
        other => child_fields(other).unwrap_or_default().to_vec(),
    }
}

/// Refuses a field that lies under more containers than the format allows.
pub(super) fn check_depth(depth: usize) -> Result<()> {
    ensure!(
        depth <= DType::MAX_NESTING,
        Limit,
        "a type is nested more than {} deep",
        DType::MAX_NESTING
    );
    Ok(())
}

/// The dtype that `field`, which lies under `depth` containers, is stored as.
pub(super) fn dtype_of(field: &FieldRef, registry: &Registry, depth: usize) -> Result<DType> {
    check_depth(depth)?;
    let mut children = Vec::new();
    for child in value_fields(field.data_type()) {
        let dtype = dtype_of(&child, registry, depth + 1)?;
        children.push(Field::new(child.name(), dtype));
    }
    dtype_over(field, children, registry)
}

/// The dtype that `field` is stored as, given what its [`value_fields`] are stored as.
pub(super) fn dtype_over(
    field: &FieldRef,
    children: Vec<Field>,
    registry: &Registry,
) -> Result<DType> {
    let nullable = match field.data_type() {
        // Arrow keeps the nulls of these two in their children.
        DataType::Union(..) => false,
        DataType::RunEndEncoded(..) => children[0].dtype.is_nullable(),
        _ => field.is_nullable(),
    };
    let storage = DType::new(kind_over(field, children)?, nullable);
    if let Some(id) = field.extension_type_name()
        && let Some(check) = registry.extension(id)
    {
        let metadata = field.extension_type_metadata().unwrap_or_default();
        check(&storage, metadata.as_bytes())?;
        return Ok(DType::extension(id, storage, metadata.into()));
    }
    Ok(storage)
}

fn kind_over(field: &FieldRef, children: Vec<Field>) -> Result<Kind> {
    use DataType::*;
    Ok(match (field.data_type(), &children[..]) {
        (List(_) | LargeList(_) | ListView(_) | LargeListView(_), [element]) => {
            Kind::List(element.dtype.clone().into())
        }
        (&FixedSizeList(_, size @ 0..), [element]) => {
            Kind::FixedList(element.dtype.clone().into(), size as u32)
        }
        (&Map(_, sorted), [entry]) => {
            let Some([key, value]) = entry.dtype.fields() else {
                return Err(error!(Invalid, "a map's entries need a key and a value"));
            };
            let map = DType::map(&key.dtype, value.dtype.clone(), sorted, false);
            map.kind().clone()
        }
        (Struct(_), _) => struct_kind(children)?,
        (Union(..), members) => union_kind(members),
        (Dictionary(keys, _), [values]) if keys.is_integer() => values.dtype.kind().clone(),
        (RunEndEncoded(ends, _), [values]) if ends.data_type().is_run_ends_type() => {
            values.dtype.kind().clone()
        }
        (&FixedSizeBinary(size), _)
            if size == UUID_BYTES as i32 && field.extension_type_name() == Some(UUID_EXTENSION) =>
        {
            let bytes = Kind::FixedList(Arc::new(PType::U8.into()), UUID_BYTES as u32);
            let uuid = DType::extension(VORTEX_UUID, DType::new(bytes, false), Vec::new());
            uuid.kind().clone()
        }
        (leaf, _) => leaf_kind(leaf)?,
    })
}

/// A struct of these fields, whose names must differ.
pub(super) fn struct_kind(fields: Vec<Field>) -> Result<Kind> {
    if let Some(name) = fields.iter().map(|field| &field.name).duplicates().next() {
        return Err(error!(Invalid, "two fields are named {name:?}; rename one"));
    }
    Ok(Kind::Struct(fields.into()))
}

/// A union is stored as a struct: the position of each row's member, and then a field for each member.
fn union_kind(members: &[Field]) -> Kind {
    let mut fields = vec![Field::new("member", PType::U8.into())];
    for (position, member) in members.iter().enumerate() {
        let dtype = member.dtype.with_nullable(true);
        fields.push(Field::new(position.to_string(), dtype));
    }
    Kind::Struct(fields.into())
}

/// The core type for an Arrow type without children.
fn leaf_kind(data_type: &DataType) -> Result<Kind> {
    use DataType::*;
    let temporal = |temporal: Temporal<'_>| temporal.dtype(false).kind().clone();
    let width = data_type.primitive_width().unwrap_or(0);
    Ok(match data_type {
        Null => Kind::Null,
        Boolean => Kind::Bool,
        Float16 => Kind::Primitive(PType::F16),
        Float32 => Kind::Primitive(PType::F32),
        Float64 => Kind::Primitive(PType::F64),
        _ if data_type.is_integer() => {
            Kind::Primitive(PType::integer(width, data_type.is_signed_integer()))
        }
        Duration(_) | Interval(IntervalUnit::YearMonth) => {
            Kind::Primitive(PType::integer(width, true))
        }
        // The other intervals have several parts, and are stored as their 32-bit words.
        Interval(_) => {
            let words = width / size_of::<i32>();
            Kind::FixedList(Arc::new(PType::I32.into()), words as u32)
        }
        Date32 => temporal(Temporal::Date(TimeUnit::Day)),
        Date64 => temporal(Temporal::Date(TimeUnit::Millisecond)),
        &(Time32(unit @ (ArrowUnit::Second | ArrowUnit::Millisecond))
        | Time64(unit @ (ArrowUnit::Microsecond | ArrowUnit::Nanosecond))) => {
            temporal(Temporal::Time(unit_from_arrow(unit)))
        }
        // The length of a zone's name is stored in 16 bits.
        Timestamp(unit, zone) if zone.as_deref().map_or(0, str::len) <= u16::MAX.into() => {
            temporal(Temporal::Timestamp(unit_from_arrow(*unit), zone.as_deref()))
        }
        &(Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale))
            if (1..=max_precision(data_type)).contains(&precision) && scale <= precision as i8 =>
        {
            Kind::Decimal { precision, scale }
        }
        Utf8 | LargeUtf8 | Utf8View => Kind::Utf8,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(0..) => Kind::Binary,
        other => return Err(error!(Invalid, "{other} is not a valid Arrow type")),
    })
}

/// The most digits that a decimal type of this width may declare.
fn max_precision(decimal: &DataType) -> u8 {
    match decimal {
        DataType::Decimal32(..) => arrow_schema::DECIMAL32_MAX_PRECISION,
        // One more than Arrow's own limit, which files have always been allowed.
        DataType::Decimal64(..) => arrow_schema::DECIMAL64_MAX_PRECISION + 1,
        DataType::Decimal128(..) => arrow_schema::DECIMAL128_MAX_PRECISION,
        _ => arrow_schema::DECIMAL256_MAX_PRECISION,
    }
}

pub(super) fn unit_from_arrow(unit: ArrowUnit) -> TimeUnit {
    match unit {
        ArrowUnit::Second => TimeUnit::Second,
        ArrowUnit::Millisecond => TimeUnit::Millisecond,
        ArrowUnit::Microsecond => TimeUnit::Microsecond,
        ArrowUnit::Nanosecond => TimeUnit::Nanosecond,
    }
}

fn unit_to_arrow(unit: TimeUnit) -> ArrowUnit {
    match unit {
        TimeUnit::Nanosecond => ArrowUnit::Nanosecond,
        TimeUnit::Microsecond => ArrowUnit::Microsecond,
        TimeUnit::Millisecond => ArrowUnit::Millisecond,
        TimeUnit::Second | TimeUnit::Day => ArrowUnit::Second,
    }
}

/// The usual Arrow name for a child of `dtype`.
pub(super) fn usual_child_name(dtype: &DType, index: usize) -> &str {
    match (dtype.storage_kind(), dtype.form()) {
        (_, Form::Struct(fields)) => &fields[index].name,
        (Kind::Map { .. }, _) => "entries",
        _ => "item",
    }
}

/// The usual Arrow type for `dtype`, unless that type has children.
pub(super) fn usual_leaf(dtype: &DType) -> Option<DataType> {
    if is_uuid(dtype) {
        return Some(DataType::FixedSizeBinary(UUID_BYTES as i32));
    }
    if dtype.is_nested() {
        return None;
    }
    if let Some(temporal) = dtype.temporal() {
        return Some(usual_temporal(temporal, dtype));
    }
    Some(match *dtype.kind() {
        Kind::Extension(_) => return usual_leaf(&dtype.wrapped()?),
        Kind::Bool => DataType::Boolean,
        Kind::Primitive(ptype) => usual_primitive(ptype),
        Kind::Decimal { precision, scale } => {
            if precision <= arrow_schema::DECIMAL128_MAX_PRECISION {
                DataType::Decimal128(precision, scale)
            } else {
                DataType::Decimal256(precision, scale)
            }
        }
        Kind::Utf8 => DataType::Utf8View,
        Kind::Binary => DataType::BinaryView,
        _ => DataType::Null,
    })
}

fn usual_temporal(temporal: Temporal<'_>, dtype: &DType) -> DataType {
    let unit = unit_to_arrow(temporal.unit());
    match temporal {
        Temporal::Date(TimeUnit::Day) => DataType::Date32,
        Temporal::Date(_) => DataType::Date64,
        Temporal::Time(_) if dtype.ptype() == Some(PType::I32) => DataType::Time32(unit),
        Temporal::Time(_) => DataType::Time64(unit),
        Temporal::Timestamp(_, zone) => DataType::Timestamp(unit, zone.map(Arc::from)),
        Temporal::Duration(_) => DataType::Duration(unit),
    }
}

fn usual_primitive(ptype: PType) -> DataType {
    match ptype {
        PType::U8 => DataType::UInt8,
        PType::U16 => DataType::UInt16,
        PType::U32 => DataType::UInt32,
        PType::U64 => DataType::UInt64,
        PType::I8 => DataType::Int8,
        PType::I16 => DataType::Int16,
        PType::I32 => DataType::Int32,
        PType::I64 => DataType::Int64,
        PType::F16 => DataType::Float16,
        PType::F32 => DataType::Float32,
        PType::F64 => DataType::Float64,
    }
}

/// Whether `dtype` is the extension type for UUIDs.
pub fn is_uuid(dtype: &DType) -> bool {
    matches!(dtype.kind(), Kind::Extension(extension) if extension.id == VORTEX_UUID)
        && dtype.form() == Form::FixedList(&PType::U8.into(), UUID_BYTES)
}
