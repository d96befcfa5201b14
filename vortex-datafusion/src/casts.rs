//! What a cast leaves as it was.

use datafusion::arrow::datatypes::DataType;
use vortex_array::arrow::types::digits;

/// The type itself, or that of its dictionary's values. Runs stay runs, so nothing is concluded about them.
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
    // Our rules know decimals of up to 128 bits.
    let narrow_digits =
        |number| digits(number).filter(|_| !matches!(number, DataType::Decimal256(..)));
    match (narrow_digits(from), narrow_digits(to)) {
        (Some((whole, fraction)), Some((most_whole, most_fraction))) => {
            whole <= most_whole && fraction <= most_fraction
        }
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
