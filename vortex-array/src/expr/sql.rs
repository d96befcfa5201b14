//! Parsing a SQL predicate.
//!
//! `sqlparser` supplies the tokens, the precedences, the literals and the types. The few forms of a filter are put
//! together here, because its grammar of all SQL backtracks without bound, and can overflow the stack.

use sqlparser::ast::{self, DataType};
use sqlparser::dialect::{Dialect, Precedence};
use sqlparser::keywords::Keyword::{self, *};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;
use vortex_buffer::{Result, ensure, error};

use super::like::Like;
use super::{Expr, Grain, Literal, MAX_DEPTH, Node, Op, nested, too_deep};
use crate::{Error, PType, Temporal, TimeUnit};

const MOST_BYTES: usize = 16 << 20;

/// How the types that [`cast`] knows begin. None of them holds another type.
#[rustfmt::skip]
const TYPES: &[Keyword] = &[
    DATE, DATETIME, TIMESTAMP, TIMESTAMPTZ, TIME, TIMETZ, TEXT, VARCHAR, STRING,
    DOUBLE, FLOAT8, FLOAT64, REAL, FLOAT, FLOAT4, FLOAT32, TINYINT, SMALLINT, INT, INTEGER, BIGINT,
];

#[derive(Debug)]
struct Filters;

impl Dialect for Filters {
    fn is_identifier_start(&self, letter: char) -> bool {
        letter.is_alphabetic() || letter == '_'
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        letter.is_alphanumeric() || letter == '_'
    }
}

impl Expr {
    /// Parses the condition of a SQL `WHERE` clause.
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(
            text.len() <= MOST_BYTES,
            Limit,
            "a filter may have at most {MOST_BYTES} bytes"
        );
        let mut reader = Reader {
            sql: Parser::new(&Filters).try_with_sql(text).map_err(syntax)?,
            depth: 0,
        };
        let condition = reader.expr(0)?;
        reader.expect(&Token::EOF).map(|()| condition)
    }
}

struct Reader<'a> {
    sql: Parser<'a>,
    depth: usize,
}

impl Reader<'_> {
    fn expect(&mut self, token: &Token) -> Result<()> {
        self.sql.expect_token(token).map(drop).map_err(syntax)
    }

    fn expect_keyword(&mut self, keyword: Keyword) -> Result<()> {
        self.sql.expect_keyword_is(keyword).map_err(syntax)
    }

    /// Reads on while the operators bind more tightly than `floor`.
    fn expr(&mut self, floor: u8) -> Result<Expr> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        stacker::maybe_grow(64 << 10, 1 << 20, || {
            let mut left = self.operand()?;
            while left.depth <= MAX_DEPTH {
                let precedence = self.sql.get_next_precedence().map_err(syntax)?;
                if precedence <= floor {
                    self.depth -= 1;
                    return Ok(left);
                }
                left = self.operator(left, precedence)?;
            }
            Err(too_deep())
        })
    }

    fn operand(&mut self) -> Result<Expr> {
        let token = self.sql.next_token().token;
        let keyword = keyword_of(&token);
        let next = &self.sql.peek_token_ref().token;
        match (&token, keyword) {
            (Token::LParen, _) => {
                let inner = self.expr(0)?;
                self.expect(&Token::RParen).map(|()| inner)
            }
            (Token::Minus | Token::Plus, _) if matches!(next, Token::Number(..)) => {
                self.literal(&token.to_string())
            }
            (Token::Minus, _) => match self.expr(Filters.prec_value(Precedence::MulDivModOp))?.node
            {
                Node::Literal(Literal::Float(value)) => Ok((-value).into()),
                _ => Err(unsupported("the operator -")),
            },
            (_, NOT) => Ok(!self.expr(Filters.prec_value(Precedence::UnaryNot))?),
            (_, CAST | TRY_CAST) if *next == Token::LParen => {
                self.expect(&Token::LParen)?;
                let inner = self.expr(0)?;
                self.expect_keyword(AS)?;
                let to = self.data_type()?;
                self.expect(&Token::RParen).and_then(|()| cast(inner, &to))
            }
            (_, SELECT) => Err(unsupported("a subquery")),
            _ => {
                self.sql.prev_token();
                if !matches!(token, Token::Word(_)) || matches!(keyword, NULL | TRUE | FALSE) {
                    return self.literal("");
                }
                // The name of a type is a column's, unless a literal follows.
                let typed =
                    |sql: &mut Parser<'_>| Ok((sql.parse_data_type()?, sql.parse_value()?.value));
                if TYPES.contains(&keyword)
                    && let Ok((to, value)) = self.sql.try_parse(typed)
                {
                    return cast(literal(&value, "")?.into(), &to);
                }
                self.column()
            }
        }
    }

    fn literal(&mut self, sign: &str) -> Result<Expr> {
        literal(&self.sql.parse_value().map_err(syntax)?.value, sign).map(Expr::from)
    }

    fn column(&mut self) -> Result<Expr> {
        let mut names = Vec::new();
        while names.is_empty() || self.sql.consume_token(&Token::Period) {
            names.push(self.sql.parse_identifier().map_err(syntax)?.value);
        }
        if self.sql.peek_token_ref().token == Token::LParen {
            return Err(unsupported(format!("the function {}", names.join("."))));
        }
        Ok(nested(names))
    }

    fn data_type(&mut self) -> Result<DataType> {
        let start = &self.sql.peek_token_ref().token;
        if !TYPES.contains(&keyword_of(start)) {
            return Err(unsupported(format!("a cast to {start}")));
        }
        self.sql.parse_data_type().map_err(syntax)
    }

    fn operator(&mut self, left: Expr, precedence: u8) -> Result<Expr> {
        let mut negated = self.sql.parse_keyword(NOT);
        let token = self.sql.next_token().token;
        let mut compare = |left: Expr, op| Ok::<_, Error>(left.compare(op, self.expr(precedence)?));
        let condition = match (&token, keyword_of(&token)) {
            (Token::Eq | Token::DoubleEq, _) => compare(left, Op::Eq)?,
            (Token::Neq, _) => compare(left, Op::NotEq)?,
            (Token::Lt, _) => compare(left, Op::Lt)?,
            (Token::LtEq, _) => compare(left, Op::LtEq)?,
            (Token::Gt, _) => compare(left, Op::Gt)?,
            (Token::GtEq, _) => compare(left, Op::GtEq)?,
            (Token::DoubleColon, _) => cast(left, &self.data_type()?)?,
            (_, keyword @ (AND | OR)) => left.join(keyword == AND, self.expr(precedence)?),
            (_, NULL) => left.is_null(),
            (_, IS) => {
                negated = self.sql.parse_keyword(NOT);
                match self
                    .sql
                    .expect_one_of_keywords(&[NULL, UNKNOWN, TRUE, FALSE, DISTINCT])
                    .map_err(syntax)?
                {
                    NULL | UNKNOWN => left.is_null(),
                    DISTINCT => {
                        self.expect_keyword(FROM)?;
                        left.is_distinct_from(self.expr(precedence)?)
                    }
                    truth => {
                        negated = !negated;
                        left.is_distinct_from(truth == TRUE)
                    }
                }
            }
            (_, BETWEEN) => {
                // Each level would double the tree.
                ensure!(
                    left.depth <= 2,
                    Invalid,
                    "BETWEEN needs a column or a literal"
                );
                let low = self.expr(precedence)?;
                self.expect_keyword(AND)?;
                left.between(low, self.expr(precedence)?)
            }
            (_, IN) => {
                self.expect(&Token::LParen)?;
                let mut items = Vec::new();
                while items.is_empty() || self.sql.consume_token(&Token::Comma) {
                    items.push(self.expr(0)?);
                }
                self.expect(&Token::RParen)?;
                left.is_in(items)
            }
            (_, keyword @ (LIKE | ILIKE)) => {
                let like = self.like(precedence, keyword == ILIKE)?;
                left.under(|subject| Node::Like(subject, like))
            }
            _ => return Err(unsupported(format!("the operator {token}"))),
        };
        Ok(if negated { !condition } else { condition })
    }

    fn like(&mut self, precedence: u8, any_case: bool) -> Result<Like> {
        let Node::Literal(Literal::Text(pattern)) = self.expr(precedence)?.node else {
            return Err(error!(Invalid, "the pattern of LIKE must be a string"));
        };
        let escape = match self
            .sql
            .parse_keyword(ESCAPE)
            .then(|| self.literal(""))
            .transpose()?
            .map(|it| it.node)
        {
            None => Some('\\'),
            Some(Node::Literal(Literal::Text(text))) if text.chars().count() <= 1 => {
                text.chars().next()
            }
            Some(_) => {
                return Err(error!(
                    Invalid,
                    "the escape of LIKE must be one character, or none"
                ));
            }
        };
        Ok(Like {
            pattern,
            escape,
            any_case,
        })
    }
}

fn keyword_of(token: &Token) -> Keyword {
    if let Token::Word(word) = token {
        word.keyword
    } else {
        NoKeyword
    }
}

fn syntax(error: ParserError) -> Error {
    match error {
        ParserError::RecursionLimitExceeded => too_deep(),
        ParserError::ParserError(cause) | ParserError::TokenizerError(cause) => {
            error!(Invalid, "the filter does not parse: {}", head(cause))
        }
    }
}

fn head(text: impl ToString) -> String {
    text.to_string().chars().take(200).collect()
}

fn unsupported(what: impl ToString) -> Error {
    error!(Invalid, "a filter cannot have {}", head(what))
}

fn literal(value: &ast::Value, sign: &str) -> Result<Literal> {
    let parsed = match value {
        ast::Value::Null => Some(Literal::Null),
        ast::Value::Boolean(value) => Some(Literal::Bool(*value)),
        ast::Value::Number(digits, _) => Literal::parse_number(&format!("{sign}{digits}")),
        ast::Value::SingleQuotedString(text) => Some(text.as_str().into()),
        ast::Value::HexStringLiteral(digits) => {
            let bytes = (0..digits.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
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
            _ => Err(unsupported(format!("a cast of a column to {to}"))),
        };
    };
    let day = i128::from(TimeUnit::Day.nanoseconds());
    let since_1970 = || literal.nanoseconds(Temporal::Date(TimeUnit::Day));
    let cast = match (to, literal) {
        (_, Literal::Null) | (Text | Varchar(_) | String(_), Literal::Text(_)) => {
            Some(literal.clone())
        }
        (Double(_) | DoublePrecision | Float8 | Float64, _) => {
            literal.to_float(PType::F64).map(Literal::Float)
        }
        (Real | Float(_) | Float4 | Float32, _) => literal
            .to_float(PType::F32)
            .map(|value| (value as f32).into()),
        (TinyInt(_) | SmallInt(_) | Int(_) | Integer(_) | BigInt(_), Literal::Number(_, 0)) => {
            Some(literal.clone())
        }
        (Date, Literal::Text(text) | Literal::Moment(text)) if text.len() == 10 => {
            since_1970().map(|_| Literal::Moment(text.clone()))
        }
        (Timestamp(..) | Datetime(_), Literal::Text(text)) => {
            since_1970().map(|_| Literal::Moment(text.clone()))
        }
        (Timestamp(..) | Datetime(_), _) => since_1970().map(|_| literal.clone()),
        (Date, _) => {
            since_1970().map(|instant| Literal::Nanoseconds(instant.div_euclid(day) * day))
        }
        (Time(..), _) => literal
            .nanoseconds(Temporal::Time(TimeUnit::Nanosecond))
            .map(Literal::Nanoseconds),
        _ => None,
    };
    cast.map(Expr::from)
        .ok_or_else(|| error!(Invalid, "{} cannot be cast to {}", head(literal), head(to)))
}
