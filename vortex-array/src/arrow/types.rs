//! Looking into Arrow's types. A container is a struct, a list or a map; a dictionary or runs are none.

use arrow_schema::{DataType, FieldRef, Fields};

/// The name of Arrow's extension type for UUIDs.
pub const UUID_EXTENSION: &str = "arrow.uuid";

/// The fields directly within a container, or `None` for a leaf.
pub fn child_fields(data_type: &DataType) -> Option<&[FieldRef]> {
    match data_type {
        DataType::Struct(fields) => Some(fields),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => Some(std::slice::from_ref(item)),
        _ => None,
    }
}

/// The field of each child array, as Arrow lays them out: also the members of a union, and the ends and values of runs.
/// A dictionary has none.
pub fn physical_children(data_type: &DataType) -> Vec<&FieldRef> {
    match data_type {
        DataType::Union(members, _) => members.iter().map(|(_, member)| member).collect(),
        DataType::RunEndEncoded(ends, values) => vec![ends, values],
        other => child_fields(other).unwrap_or_default().iter().collect(),
    }
}

/// Whether `wanted` accepts `data_type`, or the type of any values within it. Keys and the ends of runs are no values.
pub fn contains(data_type: &DataType, wanted: fn(&DataType) -> bool) -> bool {
    let in_child = |child: &FieldRef| contains(child.data_type(), wanted);
    wanted(data_type)
        || match data_type {
            DataType::Dictionary(_, values) => contains(values, wanted),
            DataType::RunEndEncoded(_, values) => in_child(values),
            DataType::Union(members, _) => members.iter().any(|(_, member)| in_child(member)),
            other => child_fields(other).unwrap_or_default().iter().any(in_child),
        }
}

/// Whether `data_type` is a dictionary, or has one at any depth.
pub fn has_dictionary(data_type: &DataType) -> bool {
    contains(data_type, |inner| matches!(inner, DataType::Dictionary(..)))
}

/// The type of the values that a dictionary or runs encode. Any other type is its own.
pub fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => value_type(values),
        DataType::RunEndEncoded(_, values) => value_type(values.data_type()),
        other => other,
    }
}

/// The same container around other children.
pub fn with_children(container: &DataType, children: Fields) -> DataType {
    let item = || children[0].clone();
    match container {
        DataType::List(_) => DataType::List(item()),
        DataType::LargeList(_) => DataType::LargeList(item()),
        DataType::ListView(_) => DataType::ListView(item()),
        DataType::LargeListView(_) => DataType::LargeListView(item()),
        DataType::FixedSizeList(_, size) => DataType::FixedSizeList(item(), *size),
        DataType::Map(_, sorted) => DataType::Map(item(), *sorted),
        _ => DataType::Struct(children),
    }
}

/// Whether the values are strings of bytes, of any layout.
pub fn is_bytes(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(
        data_type,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_)
    )
}

/// The precision and the scale of a decimal type.
pub fn precision_and_scale(data_type: &DataType) -> Option<(u8, i8)> {
    match *data_type {
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision, scale) => Some((precision, scale)),
        _ => None,
    }
}

/// The digits that an integer or a decimal may have before the point, and after it.
pub fn digits(number: &DataType) -> Option<(i16, i16)> {
    use DataType::*;
    let (precision, scale) = match number {
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 => (19, 0),
        UInt64 => (20, 0),
        other => precision_and_scale(other)?,
    };
    Some((i16::from(precision) - i16::from(scale), scale.into()))
}
