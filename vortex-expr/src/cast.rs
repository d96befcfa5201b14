//! SQL's casts. That of a literal is done at once, and that of a column is noted for binding.

use sqlparser::ast::DataType;
use sqlparser::keywords::Keyword;
use vortex_array::PType;
use vortex_buffer::{Result, error};

use crate::literal::Literal;
use crate::time::{DAY, Grain, date_text};
use crate::tokens::{excerpt, unsupported};
use crate::tree::{Expr, ExprKind};

/// Whether one of the types that [`cast`] knows begins like this. None of them holds another type.
pub(crate) fn starts_type(keyword: Keyword) -> bool {
    use Keyword::*;
    matches!(keyword, DATE | DATETIME | TIMESTAMP | TIMESTAMPTZ)
        || matches!(keyword, TIME | TIMETZ | INTERVAL)
        || matches!(keyword, TEXT | VARCHAR | STRING)
        || matches!(keyword, DOUBLE | FLOAT8 | FLOAT64)
        || matches!(keyword, REAL | FLOAT | FLOAT4 | FLOAT32)
        || matches!(keyword, TINYINT | SMALLINT | INT | INTEGER | BIGINT)
}

pub(crate) fn cast(expr: &Expr, target: &DataType) -> Result<Expr> {
    match expr.kind() {
        ExprKind::Literal(literal) if has_type(literal, target) => Ok(expr.clone()),
        ExprKind::Literal(literal) => match cast_literal(literal, target) {
            Some(cast) => Ok(cast.into()),
            None => Err(error!(
                Invalid,
                "{} cannot be cast to {}",
                excerpt(literal),
                excerpt(target)
            )),
        },
        ExprKind::Column { names, cast } => {
            let grain = match target {
                DataType::Date => Grain::Day,
                // What an earlier cast has cut off does not come back.
                DataType::Timestamp(..) | DataType::Datetime(_) => cast.unwrap_or(Grain::Tick),
                _ => return Err(unsupported(format_args!("a cast of a column to {target}"))),
            };
            Ok(Expr::column(names.clone(), Some(grain)))
        }
        _ => Err(unsupported("a cast of a condition")),
    }
}

fn has_type(literal: &Literal, target: &DataType) -> bool {
    use DataType::*;
    match literal {
        Literal::Null => true,
        Literal::Text(_) => matches!(target, Text | Varchar(_) | String(_)),
        Literal::Number(_, 0) => {
            matches!(
                target,
                TinyInt(_) | SmallInt(_) | Int(_) | Integer(_) | BigInt(_)
            )
        }
        Literal::Moment(_) | Literal::Nanoseconds(_) => {
            matches!(target, Timestamp(..) | Datetime(_))
        }
        Literal::Duration(_) | Literal::Months(_) | Literal::Interval { .. } => {
            matches!(target, Interval { .. })
        }
        _ => false,
    }
}

fn cast_literal(literal: &Literal, target: &DataType) -> Option<Literal> {
    use DataType::*;
    match (target, literal) {
        (Double(_) | DoublePrecision | Float8 | Float64, _) => {
            Some(literal.to_float(PType::F64)?.into())
        }
        (Real | Float(_) | Float4 | Float32, _) => {
            Some((literal.to_float(PType::F32)? as f32).into())
        }
        (Timestamp(..) | Datetime(_), Literal::Text(text)) => {
            let is_valid = literal.since_1970(None).is_some();
            is_valid.then(|| Literal::Moment(text.clone()))
        }
        (Date, _) => {
            let day = literal.since_1970(None)?.div_euclid(DAY);
            // As text, the date can still be read in the zone of the column that it meets.
            match date_text(day) {
                Some(text) => Some(Literal::Moment(text)),
                None => Some(Literal::Nanoseconds(day * DAY)),
            }
        }
        (Time(..), _) => literal.since_midnight().map(Literal::Time),
        (Interval { fields: None, .. }, Literal::Text(text)) => Literal::parse_interval(text),
        _ => None,
    }
}
