//! Which of DuckDB's types compare as ours do, and which of its casts change no value.

use arrow_schema::{DataType, FieldRef};

use crate::api::{LogicalType, TypeId};

/// Whether DuckDB gets the exact values of `field`, and orders them as we do. For floats, both take the zeros for
/// equal and NaN for the greatest.
pub(super) fn compares_alike(field: &FieldRef) -> bool {
    use DataType::*;
    match field.data_type() {
        Boolean | Utf8View | BinaryView | FixedSizeBinary(_) | Date32 | Time32(_) | Time64(_)
        | Timestamp(..) => true,
        other => other.is_numeric(),
    }
}

pub(super) fn has_collation(logical_type: &LogicalType) -> Option<bool> {
    let is_text = logical_type.id().ok()? == TypeId::DUCKDB_V2_LOGICAL_TYPE_ID_VARCHAR;
    Some(is_text && logical_type.parameter_count().ok()? > 0)
}

/// Types of one kind, among which a cast to a finer one changes no value.
#[derive(PartialEq)]
enum Family {
    ExactNumber,
    Float,
    LocalTime,
}

/// The family of a type, and a number that is greater for the finer ones.
fn fineness(logical_type: &LogicalType) -> Option<(Family, i128)> {
    use TypeId::*;
    Some(match logical_type.id().ok()? {
        id if is_integer(id) => (Family::ExactNumber, 0),
        DUCKDB_V2_LOGICAL_TYPE_ID_DECIMAL => {
            let scale = logical_type.parameters().ok()?.pop()?.value;
            (Family::ExactNumber, scale.to_integer().ok()?)
        }
        DUCKDB_V2_LOGICAL_TYPE_ID_FLOAT => (Family::Float, 0),
        DUCKDB_V2_LOGICAL_TYPE_ID_DOUBLE => (Family::Float, 1),
        DUCKDB_V2_LOGICAL_TYPE_ID_DATE => (Family::LocalTime, 0),
        DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_SEC => (Family::LocalTime, 1),
        DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_MS => (Family::LocalTime, 2),
        DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP => (Family::LocalTime, 3),
        DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_NS => (Family::LocalTime, 4),
        _ => return None,
    })
}

/// Whether the cast keeps each value for which it does not fail.
pub(super) fn is_widening(from: &LogicalType, to: &LogicalType) -> Option<bool> {
    let (from_family, from_fineness) = fineness(from)?;
    let (to_family, to_fineness) = fineness(to)?;
    Some(from_family == to_family && from_fineness <= to_fineness)
}

pub(super) fn is_integer(id: TypeId) -> bool {
    use TypeId::*;
    matches!(
        id,
        DUCKDB_V2_LOGICAL_TYPE_ID_TINYINT
            | DUCKDB_V2_LOGICAL_TYPE_ID_SMALLINT
            | DUCKDB_V2_LOGICAL_TYPE_ID_INTEGER
            | DUCKDB_V2_LOGICAL_TYPE_ID_BIGINT
            | DUCKDB_V2_LOGICAL_TYPE_ID_HUGEINT
            | DUCKDB_V2_LOGICAL_TYPE_ID_UTINYINT
            | DUCKDB_V2_LOGICAL_TYPE_ID_USMALLINT
            | DUCKDB_V2_LOGICAL_TYPE_ID_UINTEGER
            | DUCKDB_V2_LOGICAL_TYPE_ID_UBIGINT
    )
}
