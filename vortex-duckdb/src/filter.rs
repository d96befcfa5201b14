//! From DuckDB's filters to one of ours.
//!
//! DuckDB applies its own to the rows that we give it. So ours may keep too many, but must never drop a row that they
//! keep. Whatever might mean something else to us is left out: functions, collations, and casts that round or that
//! depend on the time zone.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, TimeUnit};
use vortex_file::array::arrow::types::child_fields;
use vortex_file::arrow_buffer::i256;
use vortex_file::expr::{Literal, Op, nested};
use vortex_file::{Expr, Scannable};

use crate::api::{Expression, ExpressionKind, LogicalType, Operator, TypeId, Value};
use crate::column::BoundColumn;

pub struct Translator<'a> {
    pub table: &'a dyn Scannable,
    pub columns: &'a [Arc<BoundColumn>],
    /// The position that DuckDB gives the first of those.
    pub first_position: usize,
}

/// A column, or a field within structs.
struct StoredField {
    names: Vec<String>,
    field: FieldRef,
}

/// A field whose values compare here as they do in DuckDB.
struct Subject {
    expr: Expr,
    data_type: DataType,
    /// Whether DuckDB first casts it to a type that has all its values.
    is_widened: bool,
}

impl Translator<'_> {
    /// A condition that holds for each row that passes all `filters`, if there is one worth testing.
    pub fn translate(&self, filters: &[Expression]) -> Option<Expr> {
        let conditions = filters
            .iter()
            .filter_map(|filter| self.implied_by(filter, true));
        conditions
            .filter(|condition| self.table.bind(condition).is_ok())
            .reduce(Expr::and)
    }

    /// A condition that holds wherever `filter` is `truth`.
    fn implied_by(&self, filter: &Expression, truth: bool) -> Option<Expr> {
        use Operator::*;
        let exact = match (&filter.kind, &filter.children[..]) {
            (ExpressionKind::Operator(DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_NOT), [inner]) => {
                return self.implied_by(inner, !truth);
            }
            (ExpressionKind::Operator(DUCKDB_V2_EXPRESSION_TYPE_CONJUNCTION_AND), terms)
                if truth =>
            {
                return self.implied_by_all(terms, truth);
            }
            (ExpressionKind::Operator(DUCKDB_V2_EXPRESSION_TYPE_CONJUNCTION_OR), terms)
                if !truth =>
            {
                return self.implied_by_all(terms, truth);
            }
            (
                ExpressionKind::Operator(
                    DUCKDB_V2_EXPRESSION_TYPE_CONJUNCTION_AND
                    | DUCKDB_V2_EXPRESSION_TYPE_CONJUNCTION_OR,
                ),
                terms,
            ) => return self.implied_by_any(terms, truth),
            (
                ExpressionKind::Operator(DUCKDB_V2_EXPRESSION_TYPE_COMPARE_BETWEEN),
                [subject, low, high],
            ) => {
                return self.implied_by_range(subject, low, high, truth);
            }
            (&ExpressionKind::Operator(operator), operands) => self.test(operator, operands)?,
            (ExpressionKind::Function(name), [text, pattern]) if name != "struct_extract" => {
                // Few rows have a pattern. To drop those would save less than DuckDB's second search costs.
                if !truth {
                    return None;
                }
                self.pattern_test(name, text, pattern)?
            }
            _ => self.subject(filter)?.expr.eq(true),
        };
        Some(if truth { exact } else { !exact })
    }

    /// For where each of `terms` is `truth`. Any of them may be left out.
    fn implied_by_all(&self, terms: &[Expression], truth: bool) -> Option<Expr> {
        terms
            .iter()
            .filter_map(|term| self.implied_by(term, truth))
            .reduce(Expr::and)
    }

    /// For where one of `terms` is `truth`. None of them may be left out.
    fn implied_by_any(&self, terms: &[Expression], truth: bool) -> Option<Expr> {
        let conditions: Option<Vec<_>> = terms
            .iter()
            .map(|term| self.implied_by(term, truth))
            .collect();
        conditions?.into_iter().reduce(Expr::or)
    }

    /// DuckDB also makes a `BETWEEN` of `low < x AND x < high`, and the API does not tell which ends count. So they
    /// count both as inside and as outside.
    fn implied_by_range(
        &self,
        subject: &Expression,
        low: &Expression,
        high: &Expression,
        truth: bool,
    ) -> Option<Expr> {
        if truth {
            let above = self.comparison(subject, Op::GtEq, low)?;
            Some(above.and(self.comparison(subject, Op::LtEq, high)?))
        } else {
            let below = self.comparison(subject, Op::LtEq, low)?;
            Some(below.or(self.comparison(subject, Op::GtEq, high)?))
        }
    }

    /// The very same test.
    fn test(&self, operator: Operator, operands: &[Expression]) -> Option<Expr> {
        use Operator::*;
        match (operator, operands) {
            (DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_IS_NULL, [only]) => self.null_test(only),
            (DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_IS_NOT_NULL, [only]) => {
                Some(!self.null_test(only)?)
            }
            (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_IN, [subject, items @ ..]) => {
                self.membership(subject, items)
            }
            (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_NOT_IN, [subject, items @ ..]) => {
                Some(!self.membership(subject, items)?)
            }
            (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_DISTINCT_FROM, [left, right]) => {
                let [left, right] = self.sides(left, right)?;
                Some(left.is_distinct_from(right))
            }
            (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_NOT_DISTINCT_FROM, [left, right]) => {
                let [left, right] = self.sides(left, right)?;
                Some(!left.is_distinct_from(right))
            }
            (_, [left, right]) => self.comparison(left, comparison_of(operator)?, right),
            _ => None,
        }
    }

    fn comparison(&self, left: &Expression, op: Op, right: &Expression) -> Option<Expr> {
        let [left, right] = self.sides(left, right)?;
        Some(left.compare(op, right))
    }

    /// A field and a constant, in either order, or two fields of one type.
    fn sides(&self, left: &Expression, right: &Expression) -> Option<[Expr; 2]> {
        match (self.subject(left), self.subject(right)) {
            (Some(left), Some(right)) => {
                (left.data_type == right.data_type).then_some([left.expr, right.expr])
            }
            (Some(left), None) => {
                let constant = literal_beside(&left, right)?;
                Some([left.expr, constant.into()])
            }
            (None, Some(right)) => Some([literal_beside(&right, left)?.into(), right.expr]),
            (None, None) => None,
        }
    }

    fn membership(&self, subject: &Expression, items: &[Expression]) -> Option<Expr> {
        let subject = self.subject(subject)?;
        let items: Option<Vec<_>> = items
            .iter()
            .map(|item| literal_beside(&subject, item))
            .collect();
        Some(subject.expr.is_in(items?))
    }

    fn null_test(&self, operand: &Expression) -> Option<Expr> {
        match self.stored_field(operand) {
            Some(stored) if child_fields(stored.field.data_type()).is_some() => {
                Some(nested(stored.names).is_null())
            }
            _ => Some(self.subject(operand)?.expr.is_null()),
        }
    }

    /// `LIKE`, and the functions that DuckDB turns the simpler patterns into.
    fn pattern_test(
        &self,
        function: &str,
        text: &Expression,
        pattern: &Expression,
    ) -> Option<Expr> {
        let text = self
            .subject(text)
            .filter(|text| text.data_type == DataType::Utf8View)?;
        let Literal::Text(pattern) = literal_beside(&text, pattern)? else {
            return None;
        };
        // Ours has a backslash as its escape, and DuckDB's has none.
        let pattern = pattern.replace('\\', r"\\");
        let verbatim = pattern.replace('%', r"\%").replace('_', r"\_");
        Some(text.expr.like(match function {
            "~~" => pattern,
            "prefix" | "starts_with" | "^@" => format!("{verbatim}%"),
            "suffix" | "ends_with" => format!("%{verbatim}"),
            "contains" => format!("%{verbatim}%"),
            _ => return None,
        }))
    }

    fn subject(&self, expression: &Expression) -> Option<Subject> {
        if let (ExpressionKind::Cast, [inner]) = (&expression.kind, &expression.children[..]) {
            let subject = self.subject(inner)?;
            let keeps_values = is_widening(&inner.logical_type, &expression.logical_type)?;
            return keeps_values.then_some(Subject {
                is_widened: true,
                ..subject
            });
        }
        let StoredField { names, field } = self.stored_field(expression)?;
        if !compares_alike(&field) || has_collation(&expression.logical_type)? {
            return None;
        }
        Some(Subject {
            expr: nested(names),
            data_type: field.data_type().clone(),
            is_widened: false,
        })
    }

    fn stored_field(&self, expression: &Expression) -> Option<StoredField> {
        let (mut names, field) = match (&expression.kind, &expression.children[..]) {
            (&ExpressionKind::Column(position), _) => {
                let column = self
                    .columns
                    .get(position.checked_sub(self.first_position)?)?;
                // DuckDB has renamed a column whose name is taken, and we would find the other one.
                if column.is_cast || column.declared.name != *column.field().name() {
                    return None;
                }
                (Vec::new(), column.field().clone())
            }
            (ExpressionKind::Function(function), [parent, key]) if function == "struct_extract" => {
                let parent = self.stored_field(parent)?;
                (parent.names, struct_field(&parent.field, key)?)
            }
            _ => return None,
        };
        // To DuckDB, any other extension type may be something else than what is stored.
        if field
            .extension_type_name()
            .is_some_and(|name| name != "arrow.uuid")
        {
            return None;
        }
        names.push(field.name().clone());
        Some(StoredField { names, field })
    }
}

/// The one field of a struct that `key` names. DuckDB ignores the case of names.
fn struct_field(parent: &FieldRef, key: &Expression) -> Option<FieldRef> {
    let (DataType::Struct(fields), ExpressionKind::Constant(key)) = (parent.data_type(), &key.kind)
    else {
        return None;
    };
    let key = key.to_text().ok()?;
    let mut named = fields
        .iter()
        .filter(|field| field.name().eq_ignore_ascii_case(&key));
    match (named.next(), named.next()) {
        (Some(only), None) => Some(only.clone()),
        _ => None,
    }
}

fn comparison_of(operator: Operator) -> Option<Op> {
    use Operator::*;
    Some(match operator {
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_EQUAL => Op::Eq,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_NOTEQUAL => Op::NotEq,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_LESSTHAN => Op::Lt,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_LESSTHANOREQUALTO => Op::LtEq,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_GREATERTHAN => Op::Gt,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_GREATERTHANOREQUALTO => Op::GtEq,
        _ => return None,
    })
}

/// Whether DuckDB gets the exact values of `field`, and orders them as we do. For floats, both take the zeros for
/// equal and NaN for the greatest.
fn compares_alike(field: &FieldRef) -> bool {
    use DataType::*;
    match field.data_type() {
        Boolean | Utf8View | BinaryView | FixedSizeBinary(_) | Date32 | Time32(_) | Time64(_)
        | Timestamp(..) => true,
        other => other.is_numeric(),
    }
}

fn has_collation(logical_type: &LogicalType) -> Option<bool> {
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
fn is_widening(from: &LogicalType, to: &LogicalType) -> Option<bool> {
    let (from_family, from_fineness) = fineness(from)?;
    let (to_family, to_fineness) = fineness(to)?;
    Some(from_family == to_family && from_fineness <= to_fineness)
}

fn is_integer(id: TypeId) -> bool {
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

/// The constant that `expression` is, for a comparison with `subject`.
fn literal_beside(subject: &Subject, expression: &Expression) -> Option<Literal> {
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
