//! Parsing a SQL predicate.

use std::cell::Cell;

use sqlparser::ast::{self, BinaryOperator, DataType, Expr as Sql, UnaryOperator};
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;
use vortex_buffer::{Result, ensure, error};

use super::like::Like;
use super::{Expr, Grain, Literal, MAX_DEPTH, Node, Op, column, nested};
use crate::{Error, PType, Temporal, TimeUnit};

const MOST_BYTES: usize = 16 << 20;
/// The parser's tree can be as deep as the text is long, and is dropped by recursion.
const STACK_PER_BYTE: usize = 128;

#[derive(Debug)]
struct Filters {
    /// The parser backtracks, and would take exponential time over some malformed text.
    operands_left: Cell<usize>,
}

impl Dialect for Filters {
    fn is_identifier_start(&self, letter: char) -> bool {
        letter.is_alphabetic() || letter == '_'
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        letter.is_alphanumeric() || letter == '_'
    }

    fn parse_prefix(&self, _: &mut Parser<'_>) -> Option<Result<Sql, ParserError>> {
        self.operands_left.set(self.operands_left.get().saturating_sub(1));
        // This is the one error that the parser does not answer with another try.
        (self.operands_left.get() == 0).then_some(Err(ParserError::RecursionLimitExceeded))
    }

    /// Left to itself, the parser takes any ANDs and ORs after IS DISTINCT FROM as part of its right side.
    fn parse_infix(&self, parser: &mut Parser<'_>, left: &Sql, precedence: u8) -> Option<Result<Sql, ParserError>> {
        use Keyword::{DISTINCT, FROM, IS, NOT};
        let negated = parser.parse_keywords(&[IS, NOT, DISTINCT, FROM]);
        let node = if negated { Sql::IsNotDistinctFrom } else { Sql::IsDistinctFrom };
        (negated || parser.parse_keywords(&[IS, DISTINCT, FROM])).then(|| {
            // The left side has to be copied, which a long chain would do over and over.
            if !matches!(left, Sql::Identifier(_) | Sql::CompoundIdentifier(_) | Sql::Value(_) | Sql::TypedString(_)) {
                return Err(ParserError::ParserError("IS DISTINCT FROM must follow a column or a literal".into()));
            }
            Ok(node(left.clone().into(), parser.parse_subexpr(precedence)?.into()))
        })
    }
}

impl Expr {
    /// Parses the condition of a SQL `WHERE` clause.
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() <= MOST_BYTES, Limit, "a filter may have at most {MOST_BYTES} bytes");
        let stack = (64 << 10) + text.len() * STACK_PER_BYTE;
        stacker::maybe_grow(stack, stack + (1 << 20), || {
            let dialect = Filters { operands_left: Cell::new(1024 + 4 * text.len()) };
            let parser = Parser::new(&dialect).with_recursion_limit(MAX_DEPTH).try_with_sql(text);
            let tree = parser.and_then(|mut parser| {
                let tree = parser.parse_expr()?;
                parser.expect_token(&Token::EOF).map(|_| tree)
            });
            ensure!(dialect.operands_left.get() > 0, Invalid, "the filter does not parse: it is too ambiguous");
            convert(&tree.map_err(syntax)?, 0)
        })
    }
}

fn syntax(error: ParserError) -> Error {
    match error {
        ParserError::RecursionLimitExceeded => too_deep(),
        ParserError::ParserError(cause) | ParserError::TokenizerError(cause) => {
            error!(Invalid, "the filter does not parse: {}", head(&cause))
        }
    }
}

fn too_deep() -> Error {
    error!(Limit, "a filter may be nested at most {MAX_DEPTH} deep")
}

fn head(text: &impl ToString) -> String {
    text.to_string().chars().take(200).collect()
}

fn unsupported(sql: &impl ToString) -> Error {
    error!(Invalid, "a filter cannot have {}", head(sql))
}

fn convert(sql: &Sql, depth: usize) -> Result<Expr> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    let inner = |sql: &Sql| stacker::maybe_grow(64 << 10, 1 << 20, || convert(sql, depth + 1));
    let unless = |negated: bool, expr: Expr| if negated { !expr } else { expr };
    Ok(match sql {
        Sql::Identifier(name) => column(&name.value),
        Sql::CompoundIdentifier(names) => nested(names.iter().map(|name| &name.value)),
        Sql::Nested(sql) => inner(sql)?,
        Sql::Value(value) => literal(&value.value, "")?.into(),
        Sql::TypedString(typed) => cast(literal(&typed.value.value, "")?.into(), &typed.data_type)?,
        Sql::Cast { expr, data_type, format: None, .. } => cast(inner(expr)?, data_type)?,
        Sql::UnaryOp { op: UnaryOperator::Not, expr } => !inner(expr)?,
        Sql::UnaryOp { op: op @ (UnaryOperator::Minus | UnaryOperator::Plus), expr } => match &**expr {
            Sql::Value(it) if matches!(it.value, ast::Value::Number(..)) => literal(&it.value, &op.to_string())?.into(),
            other => match inner(other)?.node {
                Node::Literal(Literal::Float(value)) if *op == UnaryOperator::Minus => (-value).into(),
                _ => return Err(unsupported(sql)),
            },
        },
        Sql::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
            // A chain leans to the left, and is walked in a loop.
            let (mut first, mut rest) = (sql, Vec::new());
            while let Sql::BinaryOp { left, op: own, right } = first
                && own == op
            {
                rest.push(right);
                first = left;
            }
            let join = |all: Expr, term| Ok::<_, Error>(all.join(*op == BinaryOperator::And, inner(term)?));
            rest.into_iter().rev().map(|term| &**term).try_fold(inner(first)?, join)?
        }
        Sql::BinaryOp { left, op, right } => {
            let op = match op {
                BinaryOperator::Eq => Op::Eq,
                BinaryOperator::NotEq => Op::NotEq,
                BinaryOperator::Lt => Op::Lt,
                BinaryOperator::LtEq => Op::LtEq,
                BinaryOperator::Gt => Op::Gt,
                BinaryOperator::GtEq => Op::GtEq,
                _ => return Err(unsupported(&format!("the operator {op}"))),
            };
            inner(left)?.compare(op, inner(right)?)
        }
        Sql::IsNull(sql) | Sql::IsUnknown(sql) => inner(sql)?.is_null(),
        Sql::IsNotNull(sql) | Sql::IsNotUnknown(sql) => !inner(sql)?.is_null(),
        Sql::IsTrue(sql) => !inner(sql)?.is_distinct_from(true),
        Sql::IsFalse(sql) => !inner(sql)?.is_distinct_from(false),
        Sql::IsNotTrue(sql) => inner(sql)?.is_distinct_from(true),
        Sql::IsNotFalse(sql) => inner(sql)?.is_distinct_from(false),
        Sql::IsDistinctFrom(left, right) => inner(left)?.is_distinct_from(inner(right)?),
        Sql::IsNotDistinctFrom(left, right) => !inner(left)?.is_distinct_from(inner(right)?),
        Sql::Between { expr, negated, low, high } => {
            let subject = inner(expr)?;
            // Each level would double the tree.
            ensure!(subject.depth <= 2, Invalid, "BETWEEN needs a column or a literal");
            unless(*negated, subject.between(inner(low)?, inner(high)?))
        }
        Sql::InList { expr, list, negated } => {
            unless(*negated, inner(expr)?.is_in(list.iter().map(inner).collect::<Result<Vec<_>>>()?))
        }
        Sql::Like { negated, any: false, expr, pattern, escape_char }
        | Sql::ILike { negated, any: false, expr, pattern, escape_char } => {
            let Node::Literal(Literal::Text(pattern)) = inner(pattern)?.node else { return Err(unsupported(sql)) };
            let escape = match escape_char.as_ref().map(|it| literal(&it.value, "")).transpose()? {
                None => Some('\\'),
                Some(Literal::Text(text)) if text.chars().count() <= 1 => text.chars().next(),
                Some(_) => return Err(unsupported(sql)),
            };
            let like = Like { pattern, escape, any_case: matches!(sql, Sql::ILike { .. }) };
            unless(*negated, inner(expr)?.under(|subject| Node::Like(subject, like)))
        }
        _ => return Err(unsupported(sql)),
    })
}

fn literal(value: &ast::Value, sign: &str) -> Result<Literal> {
    let parsed = match value {
        ast::Value::Null => Some(Literal::Null),
        ast::Value::Boolean(value) => Some(Literal::Bool(*value)),
        ast::Value::Number(digits, _) => Literal::parse_number(&format!("{sign}{digits}")),
        ast::Value::SingleQuotedString(text) | ast::Value::EscapedStringLiteral(text) => Some(text.as_str().into()),
        ast::Value::HexStringLiteral(digits) => {
            let bytes = (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
            bytes.collect::<Option<Vec<_>>>().map(Literal::from)
        }
        _ => None,
    };
    parsed.ok_or_else(|| unsupported(value))
}

fn cast(expr: Expr, to: &DataType) -> Result<Expr> {
    use DataType::*;
    let Node::Literal(literal) = &expr.node else {
        return match to {
            Date => Ok(expr.under(|inner| Node::Cast(inner, Grain::Day))),
            Timestamp(..) | Datetime(_) => Ok(expr.under(|inner| Node::Cast(inner, Grain::Tick))),
            _ => Err(unsupported(&format!("a cast of a column to {to}"))),
        };
    };
    let day = i128::from(TimeUnit::Day.nanoseconds());
    let since_1970 = || literal.nanoseconds(Temporal::Date(TimeUnit::Day));
    let cast = match (to, literal) {
        (_, Literal::Null) | (Text | Varchar(_) | String(_), Literal::Text(_)) => Some(literal.clone()),
        (Double(_) | DoublePrecision | Float8 | Float64, _) => literal.to_float(PType::F64).map(Literal::Float),
        (Real | Float(_) | Float4 | Float32, _) => literal.to_float(PType::F32).map(|value| (value as f32).into()),
        (TinyInt(_) | SmallInt(_) | Int(_) | Integer(_) | BigInt(_), Literal::Number(_, 0)) => Some(literal.clone()),
        // These stay text, which is read in the zone of the column that it meets.
        (Date, Literal::Text(text)) if text.len() == 10 => since_1970().map(|_| literal.clone()),
        (Timestamp(..) | Datetime(_), _) => since_1970().map(|_| literal.clone()),
        (Date, _) => since_1970().map(|instant| Literal::Nanoseconds(instant.div_euclid(day) * day)),
        (Time(..), _) => literal.nanoseconds(Temporal::Time(TimeUnit::Nanosecond)).map(Literal::Nanoseconds),
        _ => None,
    };
    cast.map(Expr::from).ok_or_else(|| error!(Invalid, "{} cannot be cast to {}", head(literal), head(to)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backtracking_is_bounded() {
        let path = "a.".repeat(40);
        assert!(Expr::parse(&format!("{path}b = 1")).is_ok());
        let error = Expr::parse(&format!("{path}&b")).unwrap_err().to_string();
        assert!(error.contains("too ambiguous"), "{error}");
    }
}
