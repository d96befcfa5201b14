//! Looking into Arrow's types. A container is a struct, a list or a map; a dictionary or runs are none.

use arrow_schema::{DataType, FieldRef, Fields};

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
