//! What a cast leaves as it was.

use datafusion::arrow::datatypes::DataType;

/// The type itself, or that of its dictionary's values.
pub fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => values,
        plain => plain,
    }
}

pub fn is_binary(data_type: &DataType) -> bool {
    matches!(
        data_type,
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView
    )
}

/// Whether a cast keeps every value, so that comparing by value sees through it.
pub fn keeps_values(from: &DataType, to: &DataType) -> bool {
    let from = value_type(from);
    let to = value_type(to);
    if from == to || from.is_string() && to.is_string() {
        return true;
    }
    if to.is_integer() {
        let keeps_sign = to.is_signed_integer() || from.is_unsigned_integer();
        return from.is_integer() && keeps_sign && from.primitive_width() < to.primitive_width();
    }
    match (Digits::of(from), Digits::of(to)) {
        (Some(from), Some(to)) => from.whole <= to.whole && from.fraction <= to.fraction,
        _ => *from == DataType::Float32 && *to == DataType::Float64,
    }
}

/// Whether a cast never turns two values around, though it may make them equal.
///
/// Text sorts unlike what it spells, a time of day wraps at midnight, and a zone's clocks are sometimes put back.
pub fn keeps_order(from: &DataType, to: &DataType) -> bool {
    use DataType::{Date32, Date64, Duration, Time32, Time64, Timestamp};
    match (value_type(from), value_type(to)) {
        (Timestamp(_, Some(_)), Timestamp(_, Some(_))) => true,
        (Date32 | Date64 | Timestamp(_, None), Date32 | Date64 | Timestamp(_, None)) => true,
        (Time32(_) | Time64(_), Time32(_) | Time64(_)) => true,
        (Duration(_), Duration(_)) => true,
        (from, to) if from.is_numeric() && to.is_numeric() => true,
        (from, to) if is_binary(from) && is_binary(to) => true,
        (from, to) => keeps_values(from, to),
    }
}

/// The decimal digits that a type can have on each side of the point.
struct Digits {
    whole: i16,
    fraction: i8,
}

impl Digits {
    fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        let (precision, scale) = match *data_type {
            Decimal32(precision, scale)
            | Decimal64(precision, scale)
            | Decimal128(precision, scale) => (precision, scale),
            Int8 | UInt8 => (3, 0),
            Int16 | UInt16 => (5, 0),
            Int32 | UInt32 => (10, 0),
            Int64 | UInt64 => (20, 0),
            _ => return None,
        };
        Some(Self {
            whole: i16::from(precision) - i16::from(scale),
            fraction: scale,
        })
    }
}
