//! What may follow an operand: arithmetic, tests, logic, casts, subscripts and fields.

use sqlparser::dialect::Precedence;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;
use vortex_buffer::{Result, error};

use super::parser::{ExprParser, NO_OPERATOR, level};
use crate::build::call;
use crate::like::{Case, LikeOptions};
use crate::literal::Literal;
use crate::operators::Op;
use crate::tree::Expr;

fn comparison(token: &Token) -> Option<Op> {
    match token {
        Token::Eq | Token::DoubleEq => Some(Op::Eq),
        Token::Neq => Some(Op::NotEq),
        Token::Lt => Some(Op::Lt),
        Token::LtEq => Some(Op::LtEq),
        Token::Gt => Some(Op::Gt),
        Token::GtEq => Some(Op::GtEq),
        _ => None,
    }
}

/// The name and the precedence of an operator that is an entry in the table of functions.
fn computing_operator(token: &Token) -> Option<(&'static str, Precedence)> {
    match token {
        Token::Plus => Some(("+", Precedence::PlusMinus)),
        Token::Minus => Some(("-", Precedence::PlusMinus)),
        Token::Mul => Some(("*", Precedence::MulDivModOp)),
        Token::Div => Some(("/", Precedence::MulDivModOp)),
        Token::DuckIntDiv => Some(("//", Precedence::MulDivModOp)),
        Token::Mod => Some(("%", Precedence::MulDivModOp)),
        // As in PostgreSQL and DuckDB, it lies between arithmetic and comparisons.
        Token::StringConcat => Some(("||", Precedence::Pipe)),
        _ => None,
    }
}

impl ExprParser {
    /// How tightly the next operator binds, or [`NO_OPERATOR`] where the expression ends.
    pub(super) fn next_precedence(&self) -> Result<u8> {
        use Keyword::*;
        let token = self.tokens.peek(0);
        if let Some((_, precedence)) = computing_operator(token) {
            return Ok(level(precedence));
        }
        let precedence = match (self.tokens.peek_keyword(0), self.tokens.peek_keyword(1)) {
            (OR, _) => Precedence::Or,
            (AND, _) => Precedence::And,
            (IS, _) | (NOT, NULL) => Precedence::Is,
            (IN | BETWEEN, _) | (NOT, IN | BETWEEN) => Precedence::Between,
            (LIKE | ILIKE, _) | (NOT, LIKE | ILIKE) => Precedence::Like,
            (WHEN | THEN | ELSE | END | AS, _) => return Ok(NO_OPERATOR),
            _ => match token {
                _ if comparison(token).is_some() => Precedence::Eq,
                Token::DoubleColon | Token::LBracket | Token::Period => Precedence::DoubleColon,
                Token::Comma | Token::RParen | Token::RBracket | Token::EOF => {
                    return Ok(NO_OPERATOR);
                }
                // SQL has many more operators, and an error should name them as such.
                _ => match self.tokens.lookahead_parser().get_next_precedence() {
                    Ok(NO_OPERATOR) => return Ok(NO_OPERATOR),
                    _ => {
                        return Err(self
                            .tokens
                            .unsupported(format_args!("the operator {token}")));
                    }
                },
            },
        };
        Ok(level(precedence))
    }

    /// Reads an operator that has this precedence, and whatever it has on its right.
    pub(super) fn operator(&mut self, left: Expr, precedence: u8) -> Result<Expr> {
        if self.tokens.accept_keyword(Keyword::AND)? {
            return Ok(left.and(self.expr(precedence)?));
        }
        if self.tokens.accept_keyword(Keyword::OR)? {
            return Ok(left.or(self.expr(precedence)?));
        }
        self.count_operation()?;
        if let Some((name, _)) = computing_operator(self.tokens.peek(0)) {
            self.tokens.skip(1)?;
            return Ok(call(name, [left, self.expr(precedence)?]));
        }
        if self.tokens.accept(&Token::DoubleColon)? {
            return Ok(left.cast(self.data_type()?));
        }
        if self.tokens.accept(&Token::Period)? {
            return Ok(left.field(self.name()?));
        }
        if self.tokens.accept(&Token::LBracket)? {
            let subscript = self.whole_expr()?;
            self.tokens.expect(&Token::RBracket)?;
            return Ok(call("[]", [left, subscript]));
        }
        if self.tokens.accept_keyword(Keyword::NOT)? {
            return Ok(self.test(left, precedence)?.negated_test());
        }
        self.test(left, precedence)
    }

    fn test(&mut self, subject: Expr, precedence: u8) -> Result<Expr> {
        let keyword = self.tokens.peek_keyword(0);
        let token = self.tokens.take()?;
        if let Some(op) = comparison(&token) {
            return Ok(subject.compare(op, self.expr(precedence)?));
        }
        match keyword {
            // `a NOT NULL`
            Keyword::NULL => Ok(subject.is_null()),
            Keyword::IS => self.is_test(subject, precedence),
            Keyword::BETWEEN => {
                let low = self.expr(precedence)?;
                self.tokens.expect_keyword(Keyword::AND)?;
                Ok(subject.between(low, self.expr(precedence)?))
            }
            Keyword::IN => {
                self.tokens.expect(&Token::LParen)?;
                Ok(subject.is_in(self.items_until(&Token::RParen)?))
            }
            Keyword::LIKE => self.like(subject, precedence, Case::Sensitive),
            Keyword::ILIKE => self.like(subject, precedence, Case::Insensitive),
            _ => unreachable!("no other token has a precedence"),
        }
    }

    /// What follows `IS`.
    fn is_test(&mut self, subject: Expr, precedence: u8) -> Result<Expr> {
        let mut is_negated = self.tokens.accept_keyword(Keyword::NOT)?;
        let test = match self.tokens.peek_keyword(0) {
            Keyword::NULL | Keyword::UNKNOWN => {
                self.tokens.skip(1)?;
                subject.is_null()
            }
            Keyword::DISTINCT => {
                self.tokens.skip(1)?;
                self.tokens.expect_keyword(Keyword::FROM)?;
                subject.is_distinct_from(self.expr(precedence)?)
            }
            // `IS TRUE` means `IS NOT DISTINCT FROM TRUE`.
            Keyword::TRUE | Keyword::FALSE => {
                is_negated = !is_negated;
                subject.is_distinct_from(self.literal()?)
            }
            _ => {
                let choices = "NULL, UNKNOWN, TRUE, FALSE or DISTINCT";
                return Err(self.tokens.expected(choices));
            }
        };
        if is_negated {
            return Ok(test.negated_test());
        }
        Ok(test)
    }

    /// What follows `LIKE` or `ILIKE`. As in standard SQL and DuckDB, there is no escape unless one is named.
    fn like(&mut self, subject: Expr, precedence: u8, case: Case) -> Result<Expr> {
        let pattern = self.expr(precedence)?;
        let mut options = LikeOptions { escape: None, case };
        if self.tokens.accept_keyword(Keyword::ESCAPE)? {
            let start = self.tokens.position();
            options.escape = match self.literal()?.as_literal() {
                Some(Literal::Text(text)) if text.chars().count() <= 1 => text.chars().next(),
                _ => {
                    let cause =
                        error!(Invalid, "the escape of LIKE must be one character, or none");
                    return Err(cause.context(self.tokens.since(start)));
                }
            };
        }
        Ok(subject.matching(pattern, options))
    }
}
