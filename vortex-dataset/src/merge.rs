//! The one rule for a type that holds the values of two others.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Field, FieldRef, Fields,
};
use vortex_array::arrow::merge_field_metadata;
use vortex_array::arrow::types::digits;
use vortex_array::arrow::types::is_bytes;

/// Polars describes its categoricals and Enums under keys that start so.
const POLARS_KEYS: &str = "_PL_";

/// A field, named as `known` is, that holds the values of both. `None` if there is no such type.
///
/// Two merges are right only for most values: 64-bit integers with floats, and times with a finer unit. Reading
/// checks each value of those.
pub fn merge_fields(known: &Field, new: &Field) -> Option<Field> {
    if known == new {
        return Some(known.clone());
    }
    let data_type = merge_types(known.data_type(), new.data_type())?;
    let has_nulls = |field: &Field| field.is_nullable() || field.data_type().is_null();
    let keeps_order = |field: &Field| field.dict_is_ordered() != Some(false);
    let is_dictionary = matches!(data_type, DataType::Dictionary(..));
    let field = Field::new(known.name(), data_type, has_nulls(known) || has_nulls(new));
    let field = field.with_dict_is_ordered(keeps_order(known) && keeps_order(new));
    // Enums whose orders contradict each other, and those beside plain text, are Enums no more.
    let metadata = match merge_field_metadata(known, new) {
        Ok(metadata) if is_dictionary => metadata,
        _ => merge_field_metadata(&without_polars_keys(known), &without_polars_keys(new)).ok()?,
    };
    Some(field.with_metadata(metadata))
}

fn without_polars_keys(field: &Field) -> Field {
    let mut metadata = field.metadata().clone();
    metadata.retain(|key, _| !key.starts_with(POLARS_KEYS));
    field.clone().with_metadata(metadata)
}

fn merge_children(known: &FieldRef, new: &FieldRef) -> Option<FieldRef> {
    merge_fields(known, new).map(Arc::new)
}

fn merge_types(known: &DataType, new: &DataType) -> Option<DataType> {
    use DataType::*;
    match (known, new) {
        _ if known == new => Some(known.clone()),
        (Null, other) | (other, Null) => Some(other.clone()),
        (Dictionary(known_keys, known), Dictionary(new_keys, new)) => {
            let keys = merge_integers(known_keys, new_keys).unwrap_or(Int64);
            Some(Dictionary(keys.into(), merge_types(known, new)?.into()))
        }
        (Dictionary(_, values), _) => merge_types(values, new),
        (_, Dictionary(_, values)) => merge_types(known, values),
        (RunEndEncoded(_, values), _) => merge_types(values.data_type(), new),
        (_, RunEndEncoded(_, values)) => merge_types(known, values.data_type()),
        (Struct(known), Struct(new)) => merge_structs(known, new).map(Struct),
        (Map(known, known_is_sorted), Map(new, new_is_sorted)) => Some(Map(
            merge_map_entries(known, new)?,
            *known_is_sorted && *new_is_sorted,
        )),
        _ if known.is_string() && new.is_string() => Some(LargeUtf8),
        _ if is_bytes(known) && is_bytes(new) => Some(LargeBinary),
        _ if known.is_numeric() && new.is_numeric() => merge_numbers(known, new),
        _ if known.is_temporal() && new.is_temporal() => merge_times(known, new),
        _ => merge_lists(known, new),
    }
}

/// Fields match by name. One that only one side has may be null.
fn merge_structs(known: &Fields, new: &Fields) -> Option<Fields> {
    let optional = |field: &FieldRef| Arc::new(Field::clone(field).with_nullable(true));
    let mut unmatched: HashMap<_, _> = new.iter().map(|field| (field.name(), field)).collect();
    let mut merged = Vec::new();
    for field in known {
        merged.push(match unmatched.remove(field.name()) {
            Some(other) => merge_children(field, other)?,
            None => optional(field),
        });
    }
    let added = new
        .iter()
        .filter(|field| unmatched.contains_key(field.name()));
    merged.extend(added.map(optional));
    Some(merged.into())
}

/// Libraries differ in what they call the key and the value, so those match by position.
fn merge_map_entries(known: &FieldRef, new: &FieldRef) -> Option<FieldRef> {
    let (DataType::Struct(known_parts), DataType::Struct(new_parts)) =
        (known.data_type(), new.data_type())
    else {
        return None;
    };
    let pairs = known_parts.iter().zip(new_parts);
    let parts: Option<Fields> = pairs
        .map(|(known, new)| merge_children(known, new))
        .collect();
    let entries = Field::clone(known).with_data_type(DataType::Struct(parts?));
    Some(entries.into())
}

fn merge_lists(known: &DataType, new: &DataType) -> Option<DataType> {
    use DataType::*;
    let element_of = |list: &DataType| match list {
        List(element)
        | LargeList(element)
        | ListView(element)
        | LargeListView(element)
        | FixedSizeList(element, _) => Some(element.clone()),
        _ => None,
    };
    let element = merge_children(&element_of(known)?, &element_of(new)?)?;
    Some(match (known, new) {
        (FixedSizeList(_, known), FixedSizeList(_, new)) if known == new => {
            FixedSizeList(element, *known)
        }
        (LargeList(_) | LargeListView(_), _) | (_, LargeList(_) | LargeListView(_)) => {
            LargeList(element)
        }
        _ => List(element),
    })
}

fn width(data_type: &DataType) -> usize {
    data_type.primitive_width().unwrap_or(0)
}

fn wider(known: &DataType, new: &DataType) -> DataType {
    if width(new) > width(known) {
        new
    } else {
        known
    }
    .clone()
}

fn merge_numbers(known: &DataType, new: &DataType) -> Option<DataType> {
    if known.is_floating() || new.is_floating() {
        return Some(wider(&as_float(known)?, &as_float(new)?));
    }
    if known.is_integer() && new.is_integer() {
        return merge_integers(known, new).or_else(|| merge_decimals(known, new));
    }
    merge_decimals(known, new)
}

/// The narrowest float that holds these numbers, or for 64-bit integers comes nearest to it.
fn as_float(number: &DataType) -> Option<DataType> {
    match width(number) {
        _ if number.is_floating() => Some(number.clone()),
        // That is what 64-bit integers of both signs have merged to, and a float may come before or after them.
        _ if digits(number) == digits(&DataType::UInt64) => Some(DataType::Float64),
        _ if !number.is_integer() => None,
        1 => Some(DataType::Float16),
        2 => Some(DataType::Float32),
        _ => Some(DataType::Float64),
    }
}

fn merge_integers(known: &DataType, new: &DataType) -> Option<DataType> {
    if known.is_signed_integer() == new.is_signed_integer() {
        return Some(wider(known, new));
    }
    Some(wider(&as_signed(known)?, &as_signed(new)?))
}

fn as_signed(integer: &DataType) -> Option<DataType> {
    use DataType::*;
    match integer {
        UInt8 => Some(Int16),
        UInt16 => Some(Int32),
        UInt32 => Some(Int64),
        UInt64 => None,
        signed => Some(signed.clone()),
    }
}

fn merge_decimals(known: &DataType, new: &DataType) -> Option<DataType> {
    let (known_before, known_after) = digits(known)?;
    let (new_before, new_after) = digits(new)?;
    let scale = known_after.max(new_after);
    let precision = u8::try_from(known_before.max(new_before) + scale).ok()?;
    match precision {
        ..=DECIMAL128_MAX_PRECISION => Some(DataType::Decimal128(precision, scale as i8)),
        _ if precision <= DECIMAL256_MAX_PRECISION => {
            Some(DataType::Decimal256(precision, scale as i8))
        }
        _ => None,
    }
}

fn merge_times(known: &DataType, new: &DataType) -> Option<DataType> {
    use DataType::*;
    match (known, new) {
        (Date32 | Date64, Date32 | Date64) => Some(Date64),
        (Date32 | Date64, moment @ Timestamp(_, None))
        | (moment @ Timestamp(_, None), Date32 | Date64) => Some(moment.clone()),
        (Timestamp(known_unit, zone), Timestamp(new_unit, new_zone)) if zone == new_zone => {
            Some(Timestamp(*known_unit.max(new_unit), zone.clone()))
        }
        // A zone only says how to show an instant, which is stored in UTC whatever the zone.
        (Timestamp(known_unit, Some(_)), Timestamp(new_unit, Some(_))) => {
            Some(Timestamp(*known_unit.max(new_unit), Some("UTC".into())))
        }
        (Time32(known_unit) | Time64(known_unit), Time32(new_unit) | Time64(new_unit))
        | (Duration(known_unit), Duration(new_unit)) => {
            Some(if new_unit > known_unit { new } else { known }.clone())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pair_merges_to_one_type_in_either_order() {
        for (left, right, merged) in [
            ("Int32", "Int64", "Int64"),
            ("UInt8", "Int8", "Int16"),
            ("UInt32", "UInt8", "UInt32"),
            ("UInt64", "Int8", "Decimal128(20, 0)"),
            ("Int16", "Float32", "Float32"),
            ("Int32", "Float32", "Float64"),
            ("Int64", "Float64", "Float64"),
            ("Decimal128(5, 2)", "Int32", "Decimal128(12, 2)"),
            ("Decimal128(38, 0)", "Decimal32(3, 3)", "Decimal256(41, 3)"),
            ("Decimal256(76, 0)", "Decimal32(3, 3)", ""),
            ("Decimal128(5, 2)", "Float64", ""),
            ("Utf8", "Utf8View", "LargeUtf8"),
            ("Dictionary(Int8, Utf8)", "Utf8", "Utf8"),
            (
                "Dictionary(Int8, Utf8)",
                "Dictionary(Int16, Utf8)",
                "Dictionary(Int16, Utf8)",
            ),
            ("Utf8", "Int64", ""),
            ("Utf8", "Binary", ""),
            ("Boolean", "Int8", ""),
            ("Null", "Date32", "Date32"),
            ("Date32", "Timestamp(us)", "Timestamp(us)"),
            ("Date32", "Timestamp(us, \"UTC\")", ""),
            (
                "Timestamp(s, \"UTC\")",
                "Timestamp(ns, \"UTC\")",
                "Timestamp(ns, \"UTC\")",
            ),
            ("Timestamp(s)", "Timestamp(s, \"UTC\")", ""),
            (
                "Timestamp(s, \"+01:00\")",
                "Timestamp(s, \"Z\")",
                "Timestamp(s, \"UTC\")",
            ),
            ("Time32(s)", "Time64(us)", "Time64(us)"),
            ("Duration(ms)", "Duration(s)", "Duration(ms)"),
            ("Duration(s)", "Time32(s)", ""),
            ("List(Utf8)", "LargeList(Utf8View)", "LargeList(LargeUtf8)"),
            ("List(Null)", "List(Int8)", "List(Int8)"),
            ("List(Int8)", "Int8", ""),
        ] {
            let [left, right] = [left, right].map(|text| text.parse::<DataType>().unwrap());
            let expected = merged.parse::<DataType>().ok();
            assert_eq!(merge_types(&left, &right), expected, "{left} and {right}");
            assert_eq!(merge_types(&right, &left), expected, "{right} and {left}");
        }
    }
}
