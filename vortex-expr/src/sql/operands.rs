//! What an expression may start with: columns, literals, calls, and SQL's special forms.
//!
//! No word is reserved. `date`, `case` or `interval` is a column's name wherever its form does not follow.

use sqlparser::ast::{ArrayElemTypeDef, DataType};
use sqlparser::dialect::Precedence;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;
use vortex_array::DType;
use vortex_buffer::{Result, ensure, error};

use super::parser::{ExprParser, Spelling, level};
use crate::build::{call, case};
use crate::functions::{OnFailure, sql_type, starts_type};
use crate::literal::Literal;
use crate::tree::{Expr, MAX_DEPTH, too_deep};

/// The subject of a `CASE` is computed for each `WHEN`, and nesting multiplies that. So a `CASE` may
/// [weigh](Expr::weight) only this much for each byte of its text, which is 32 nodes, and [`FREE_CASE_WEIGHT`] more.
const CASE_WEIGHT_PER_BYTE: usize = 2 << 10;
const FREE_CASE_WEIGHT: usize = 1 << 20;

impl ExprParser {
    pub(super) fn operand(&mut self) -> Result<Expr> {
        let second = self.tokens.peek(1);
        let is_call = *second == Token::LParen;
        match (self.tokens.peek(0), self.tokens.peek_keyword(0)) {
            (Token::LParen, _) => self.bracketed(),
            (Token::LBracket, _) => self.list(),
            (Token::Minus | Token::Plus, _) if !self.signed_number_follows() => self.signed(),
            (_, Keyword::NOT) => {
                self.tokens.skip(1)?;
                Ok(!self.expr(level(Precedence::UnaryNot))?)
            }
            (_, Keyword::ARRAY) if *second == Token::LBracket => {
                self.tokens.skip(1)?;
                self.list()
            }
            (_, Keyword::CAST) if is_call => self.cast_call(OnFailure::Error),
            (_, Keyword::TRY_CAST) if is_call => self.cast_call(OnFailure::Null),
            (_, Keyword::EXTRACT) if is_call => self.extract(),
            (_, Keyword::SUBSTRING) if is_call => self.substring(),
            (_, Keyword::TRIM) if is_call => self.trim(),
            (_, Keyword::INTERVAL) if is_call => self.computed_interval(),
            (_, Keyword::INTERVAL) if self.amount_follows() => self.interval(),
            (_, Keyword::CASE) if self.operand_follows() => self.case(),
            (_, Keyword::SELECT) => Err(self.tokens.unsupported("a subquery")),
            (_, Keyword::NULL | Keyword::TRUE | Keyword::FALSE) => self.literal(),
            (Token::Word(_), _) => match self.typed_literal()? {
                Some(literal) => Ok(literal),
                None if *self.tokens.peek(1) == Token::LParen => self.function_call(),
                None => self.column(),
            },
            _ => self.literal(),
        }
    }

    /// Whether the next word is followed by an operand, which the name of a column never is.
    fn operand_follows(&self) -> bool {
        use Keyword::*;
        match self.tokens.peek(1) {
            Token::Word(word) => match word.keyword {
                AND | OR | IS | IN | BETWEEN | LIKE | ILIKE | AS | THEN | ELSE | FROM => false,
                NOT => !matches!(
                    self.tokens.peek_keyword(2),
                    IN | BETWEEN | LIKE | ILIKE | NULL
                ),
                _ => true,
            },
            Token::Number(..) | Token::SingleQuotedString(_) | Token::HexStringLiteral(_) => true,
            other => matches!(other, Token::LParen | Token::Minus),
        }
    }

    /// Whether the next sign belongs to a number. In `-1::TEXT` it does not, since a cast binds more tightly.
    fn signed_number_follows(&self) -> bool {
        matches!(self.tokens.peek(1), Token::Number(..))
            && *self.tokens.peek(2) != Token::DoubleColon
    }

    fn signed(&mut self) -> Result<Expr> {
        self.count_operation()?;
        let sign = self.tokens.take()?;
        let operand = self.expr(level(Precedence::MulDivModOp))?;
        if sign == Token::Minus {
            return Ok(-operand);
        }
        Ok(call("+", [operand]))
    }

    /// `[item, ...]`
    fn list(&mut self) -> Result<Expr> {
        self.tokens.expect(&Token::LBracket)?;
        self.arguments_until("list_value".into(), &Token::RBracket)
    }

    /// `name(argument, ...)`
    fn function_call(&mut self) -> Result<Expr> {
        let name = self.name()?;
        self.tokens.expect(&Token::LParen)?;
        self.arguments_until(name, &Token::RParen)
    }

    fn arguments_until(&mut self, function: String, close: &Token) -> Result<Expr> {
        self.count_operation()?;
        if self.tokens.accept(close)? {
            return Ok(call(function, []));
        }
        Ok(call(function, self.items_until(close)?))
    }

    /// The rest of a call whose special form has turned out to be a plain one.
    fn plain_call(&mut self, function: &'static str, mut arguments: Vec<Expr>) -> Result<Expr> {
        if self.tokens.accept(&Token::Comma)? {
            arguments.extend(self.items_until(&Token::RParen)?);
        } else {
            self.tokens.expect(&Token::RParen)?;
        }
        Ok(call(function, arguments))
    }

    /// `EXTRACT(part FROM value)`
    fn extract(&mut self) -> Result<Expr> {
        self.tokens.skip(2)?;
        let part = self.name()?;
        if !self.tokens.accept(&Token::Comma)? {
            self.tokens.expect_keyword(Keyword::FROM)?;
        }
        let value = self.whole_expr()?;
        self.plain_call("extract", vec![part.into(), value])
    }

    /// `SUBSTRING(text FROM start FOR length)`, of which either part may be missing.
    fn substring(&mut self) -> Result<Expr> {
        self.tokens.skip(2)?;
        let mut arguments = vec![self.whole_expr()?];
        if self.tokens.accept_keyword(Keyword::FROM)? {
            arguments.push(self.whole_expr()?);
        }
        if self.tokens.accept_keyword(Keyword::FOR)? {
            arguments.resize_with(2, || 1.into());
            arguments.push(self.whole_expr()?);
        }
        self.plain_call("substring", arguments)
    }

    /// `TRIM(LEADING letters FROM text)`, of which the side and the letters may be missing.
    fn trim(&mut self) -> Result<Expr> {
        self.tokens.skip(2)?;
        let has_side = self.operand_follows() || self.tokens.peek_keyword(1) == Keyword::FROM;
        let side = match self.tokens.peek_keyword(0) {
            Keyword::BOTH if has_side => Some("trim"),
            Keyword::LEADING if has_side => Some("ltrim"),
            Keyword::TRAILING if has_side => Some("rtrim"),
            _ => None,
        };
        if side.is_some() {
            self.tokens.skip(1)?;
        }
        self.tokens.accept_keyword(Keyword::FROM)?;
        let mut arguments = vec![self.whole_expr()?];
        if self.tokens.accept_keyword(Keyword::FROM)? {
            arguments.insert(0, self.whole_expr()?);
        }
        self.plain_call(side.unwrap_or("trim"), arguments)
    }

    /// `CASE WHEN condition THEN value ... END`, or `CASE subject WHEN match THEN value ... END`.
    fn case(&mut self) -> Result<Expr> {
        let start = self.tokens.position();
        self.tokens.expect_keyword(Keyword::CASE)?;
        let mut subject = None;
        if self.tokens.peek_keyword(0) != Keyword::WHEN {
            subject = Some(self.whole_expr()?);
        }
        self.tokens.expect_keyword(Keyword::WHEN)?;
        let mut branches = vec![self.branch(subject.as_ref())?];
        while self.tokens.accept_keyword(Keyword::WHEN)? {
            branches.push(self.branch(subject.as_ref())?);
        }
        let mut otherwise = Literal::Null.into();
        if self.tokens.accept_keyword(Keyword::ELSE)? {
            otherwise = self.whole_expr()?;
        }
        self.tokens.expect_keyword(Keyword::END)?;
        let whole = case(branches, otherwise);
        let text_bytes = self.tokens.position() - start;
        ensure!(
            whole.weight() as usize <= FREE_CASE_WEIGHT + text_bytes * CASE_WEIGHT_PER_BYTE,
            Limit,
            "the expression is too complex: it repeats the subject of a CASE too often"
        );
        Ok(whole)
    }

    /// What follows `WHEN`: a condition and its value.
    fn branch(&mut self, subject: Option<&Expr>) -> Result<(Expr, Expr)> {
        let start = self.tokens.position();
        let mut condition = self.whole_expr()?;
        if let Some(subject) = subject {
            condition = subject.clone().eq(condition).at(self.tokens.since(start));
        }
        self.tokens.expect_keyword(Keyword::THEN)?;
        Ok((condition, self.whole_expr()?))
    }

    /// `CAST(inner AS type)`
    fn cast_call(&mut self, on_failure: OnFailure) -> Result<Expr> {
        self.tokens.skip(2)?;
        let inner = self.whole_expr()?;
        self.tokens.expect_keyword(Keyword::AS)?;
        let target = self.data_type()?;
        self.tokens.expect(&Token::RParen)?;
        Ok(inner.cast_or(target, on_failure))
    }

    pub(super) fn data_type(&mut self) -> Result<DType> {
        let start = self.tokens.position();
        let mut parser = self.tokens.lookahead_parser();
        let Ok(mut written) = parser.parse_data_type() else {
            return Err(self.tokens.expected("a type"));
        };
        self.tokens.skip(parser.index())?;
        // There may be more brackets than that parser sees. One pair too many is enough for an error.
        for _ in 0..=DType::MAX_NESTING {
            if !self.tokens.accept(&Token::LBracket)? {
                break;
            }
            let size = self.list_size()?;
            written = DataType::Array(ArrayElemTypeDef::SquareBracket(written.into(), size));
        }
        sql_type(&written).map_err(|cause| cause.context(self.tokens.since(start)))
    }

    /// What follows the bracket in `INT[]` or `INT[3]`.
    fn list_size(&mut self) -> Result<Option<u64>> {
        let mut size = None;
        if let Token::Number(digits, _) = self.tokens.peek(0) {
            size = Some(digits.parse().map_err(|_| self.tokens.expected("a size"))?);
            self.tokens.skip(1)?;
        }
        self.tokens.expect(&Token::RBracket)?;
        Ok(size)
    }

    /// Such as `DATE '2026-01-01'`.
    fn typed_literal(&mut self) -> Result<Option<Expr>> {
        // Any name may be that of a type, but then it is a single word.
        let may_be_type = match self.tokens.peek_keyword(0) {
            Keyword::NoKeyword => matches!(self.tokens.peek(1), Token::SingleQuotedString(_)),
            keyword => starts_type(keyword),
        };
        if !may_be_type {
            return Ok(None);
        }
        let mut parser = self.tokens.lookahead_parser();
        if parser.parse_data_type().is_err() || !self.unsigned_literal_follows(parser.index()) {
            return Ok(None);
        }
        let target = self.data_type()?;
        Ok(Some(self.literal()?.cast(target)))
    }

    /// Whether text, digits or NULL come after this many tokens.
    fn unsigned_literal_follows(&self, skipped: usize) -> bool {
        match self.tokens.peek(skipped) {
            Token::Number(..) | Token::SingleQuotedString(_) => true,
            _ => self.tokens.peek_keyword(skipped) == Keyword::NULL,
        }
    }

    /// Whether an amount follows the word `INTERVAL`. Without a unit, `interval - 1` is a subtraction.
    fn amount_follows(&self) -> bool {
        match (self.tokens.peek(1), self.tokens.peek(2)) {
            (Token::Minus | Token::Plus, Token::Number(..)) => self.unit_after(3).is_some(),
            _ => self.unsigned_literal_follows(1),
        }
    }

    /// One of the unit that is named after this many tokens.
    fn unit_after(&self, skipped: usize) -> Option<Literal> {
        match self.tokens.peek(skipped) {
            Token::Word(unit) => Literal::parse_interval(&format!("1 {unit}")),
            _ => None,
        }
    }

    /// `INTERVAL '3 seconds'`, `INTERVAL 3 SECOND` or `INTERVAL '3' SECOND`.
    fn interval(&mut self) -> Result<Expr> {
        let start = self.tokens.position();
        self.tokens.expect_keyword(Keyword::INTERVAL)?;
        let sign = self.sign()?;
        let mut text = match self.tokens.take()? {
            Token::Number(amount, _) | Token::SingleQuotedString(amount) => {
                format!("{sign}{amount}")
            }
            _ => return Ok(Literal::Null.into()),
        };
        if self.unit_after(0).is_some() {
            text = format!("{text} {}", self.tokens.take()?);
        }
        match Literal::parse_interval(&text) {
            Some(interval) => Ok(interval.into()),
            None => {
                let advice = "give amounts and units, in whole months and whole nanoseconds";
                let cause = error!(Invalid, "this is no interval: {advice}");
                Err(cause.context(self.tokens.since(start)))
            }
        }
    }

    /// `INTERVAL (amount) DAY`
    fn computed_interval(&mut self) -> Result<Expr> {
        self.tokens.expect_keyword(Keyword::INTERVAL)?;
        let amount = self.bracketed()?;
        let Some(unit) = self.unit_after(0) else {
            return Err(self.tokens.expected("a unit, such as DAY"));
        };
        self.tokens.skip(1)?;
        Ok(amount * unit)
    }

    /// Takes the sign of a number, if there is one.
    fn sign(&mut self) -> Result<&'static str> {
        let sign = match (self.tokens.peek(0), self.tokens.peek(1)) {
            (Token::Minus, Token::Number(..)) => "-",
            (Token::Plus, Token::Number(..)) => "+",
            _ => return Ok(""),
        };
        self.tokens.skip(1)?;
        Ok(sign)
    }

    pub(super) fn literal(&mut self) -> Result<Expr> {
        let start = self.tokens.position();
        let sign = self.sign()?;
        match (self.tokens.peek(0), self.tokens.peek_keyword(0)) {
            (Token::Number(..) | Token::SingleQuotedString(_) | Token::HexStringLiteral(_), _)
            | (_, Keyword::NULL | Keyword::TRUE | Keyword::FALSE) => {
                let token = self.tokens.take()?;
                self.spelled(Spelling::Literal { sign, token }, start)
            }
            _ => Err(self.tokens.expected("a value")),
        }
    }

    fn column(&mut self) -> Result<Expr> {
        let start = self.tokens.position();
        let mut names = vec![self.name()?];
        while self.tokens.accept(&Token::Period)? {
            if names.len() > MAX_DEPTH {
                return Err(too_deep());
            }
            names.push(self.name()?);
        }
        self.spelled(Spelling::Column(names), start)
    }
}
