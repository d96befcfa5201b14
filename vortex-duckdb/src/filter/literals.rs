//! DuckDB's constants as our literals.

use arrow_schema::{DataType, TimeUnit};
use vortex_file::arrow_buffer::i256;
use vortex_file::expr::Literal;

use super::subjects::Subject;
use super::types::{has_collation, is_integer};
use crate::api::{Expression, ExpressionKind, TypeId, Value};

/// The constant that `expression` is, for a comparison with `subject`.
pub(super) fn literal_beside(subject: &Subject, expression: &Expression) -> Option<Literal> {
    let ExpressionKind::Constant(value) = &expression.kind else {
        return None;
    };
    if has_collation(&expression.logical_type)? {
        return None;
    }
    let literal = literal_of(value).ok()??;
    // Infinity is the greatest number of each unit. A cast maps it to that of the other unit, and we would scale it.
    let may_be_infinite =
        matches!(literal, Literal::Nanoseconds(time) if time.abs() >= i64::MAX.into());
    let is_rescaled = subject.is_widened
        || matches!(
            subject.data_type,
            DataType::Timestamp(TimeUnit::Second | TimeUnit::Millisecond, Some(_))
        );
    if may_be_infinite && is_rescaled {
        return None;
    }
    Some(literal)
}

fn literal_of(value: &Value) -> vortex_file::Result<Option<Literal>> {
    use TypeId::*;
    if value.is_null()? {
        return Ok(Some(Literal::Null));
    }
    Ok(Some(match value.type_id()? {
        id if is_integer(id) => value.to_integer()?.into(),
        DUCKDB_V2_LOGICAL_TYPE_ID_BOOLEAN => value.to_bool()?.into(),
        DUCKDB_V2_LOGICAL_TYPE_ID_FLOAT | DUCKDB_V2_LOGICAL_TYPE_ID_DOUBLE => {
            value.to_double()?.into()
        }
        DUCKDB_V2_LOGICAL_TYPE_ID_DECIMAL => {
            let (digits, scale) = value.to_decimal()?;
            Literal::Number(i256::from_i128(digits), scale.into())
        }
        DUCKDB_V2_LOGICAL_TYPE_ID_VARCHAR => value.to_text()?.into(),
        DUCKDB_V2_LOGICAL_TYPE_ID_BLOB => value.to_bytes()?.into(),
        DUCKDB_V2_LOGICAL_TYPE_ID_UUID => value.spelled()?.into(),
        DUCKDB_V2_LOGICAL_TYPE_ID_TIME | DUCKDB_V2_LOGICAL_TYPE_ID_TIME_NS => {
            return Ok(value.to_nanoseconds()?.map(Literal::Time));
        }
        _ => return Ok(value.to_nanoseconds()?.map(Literal::Nanoseconds)),
    }))
}
