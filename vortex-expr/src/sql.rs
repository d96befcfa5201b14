//! Parsing a SQL condition.
//!
//! `sqlparser` supplies the tokens, the precedences and the types. The few forms of a filter are put together here,
//! because its grammar of all SQL backtracks without bound, and can overflow the stack.

use foldhash::HashMap;
use sqlparser::ast::DataType;
use sqlparser::dialect::{Dialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;
use vortex_buffer::{Result, ensure, error};

use crate::allowance::with_stack;
use crate::cast::{cast, starts_type};
use crate::like::{Case, Like};
use crate::literal::Literal;
use crate::tokens::{FilterDialect, Tokens, excerpt, syntax_error, unsupported};
use crate::tree::{Expr, MAX_DEPTH, Op, nested, too_deep};

const MOST_BYTES: usize = 16 << 20;

/// As many as fit into the text as `a=1,`. Only a chain such as `a=b=c` has them closer.
const MOST_TESTS: usize = MOST_BYTES / 4;

/// The parser calls itself for each level of conditions and for each bracket, and for casts and signs too.
const MOST_CALLS: usize = 4 * MAX_DEPTH;

/// How many operands the parser remembers before it starts afresh.
const RECENT_OPERANDS: usize = 1 << 12;

/// Below the precedence of every operator.
const NO_OPERATOR: u8 = 0;

impl Expr {
    /// Parses the condition of a SQL `WHERE` clause.
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(
            text.len() <= MOST_BYTES,
            Limit,
            "a filter may have at most {MOST_BYTES} bytes"
        );
        let mut parser = FilterParser {
            tokens: Tokens::new(text)?,
            open_calls: 0,
            open_brackets: 0,
            tests: 0,
            recent: HashMap::default(),
        };
        let condition = parser.expr(NO_OPERATOR)?;
        parser.tokens.expect(&Token::EOF)?;
        Ok(condition)
    }
}

struct FilterParser<'a> {
    tokens: Tokens<'a>,
    open_calls: usize,
    open_brackets: usize,
    tests: usize,
    /// Operands that were read lately. A long filter mostly repeats a few, and then keeps one copy of each.
    recent: HashMap<Spelling, Expr>,
}

/// How an operand is written.
#[derive(PartialEq, Eq, Hash)]
enum Spelling {
    Column(Vec<String>),
    Literal { sign: &'static str, token: Token },
}

fn level(precedence: Precedence) -> u8 {
    FilterDialect.prec_value(precedence)
}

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

impl FilterParser<'_> {
    /// Reads on while the operators bind more tightly than `floor`.
    fn expr(&mut self, floor: u8) -> Result<Expr> {
        if self.open_calls == MOST_CALLS {
            return Err(too_deep());
        }
        self.open_calls += 1;
        let expr = with_stack(|| self.operand_and_operators(floor));
        self.open_calls -= 1;
        expr
    }

    fn operand_and_operators(&mut self, floor: u8) -> Result<Expr> {
        let mut left = self.operand()?;
        while !left.is_too_deep() {
            let precedence = self.next_precedence()?;
            if precedence <= floor {
                return Ok(left);
            }
            left = self.operator(left, precedence)?;
        }
        Err(too_deep())
    }

    fn operand(&mut self) -> Result<Expr> {
        if self.tokens.accept(&Token::LParen)? {
            return self.bracketed();
        }
        let second = self.tokens.peek(1);
        match (self.tokens.peek(0), self.tokens.peek_keyword(0)) {
            (Token::Minus, _) if !matches!(second, Token::Number(..)) => self.negative(),
            (_, Keyword::NOT) => {
                self.tokens.skip(1)?;
                Ok(!self.expr(level(Precedence::UnaryNot))?)
            }
            (_, Keyword::CAST | Keyword::TRY_CAST) if *second == Token::LParen => self.cast_call(),
            (_, Keyword::INTERVAL) if self.literal_follows(1) => self.interval(),
            (_, Keyword::SELECT) => Err(unsupported("a subquery")),
            (_, Keyword::NULL | Keyword::TRUE | Keyword::FALSE) => self.literal(),
            (Token::Word(_), _) => match self.typed_literal()? {
                Some(literal) => Ok(literal),
                None => self.column(),
            },
            _ => self.literal(),
        }
    }

    /// What follows an opening bracket.
    fn bracketed(&mut self) -> Result<Expr> {
        if self.open_brackets == MAX_DEPTH {
            return Err(too_deep());
        }
        self.open_brackets += 1;
        let inner = self.expr(NO_OPERATOR)?;
        self.open_brackets -= 1;
        self.tokens.expect(&Token::RParen)?;
        Ok(inner)
    }

    /// A minus before anything but digits, as in `-'inf'::DOUBLE`.
    fn negative(&mut self) -> Result<Expr> {
        self.tokens.expect(&Token::Minus)?;
        let operand = self.expr(level(Precedence::MulDivModOp))?;
        let negative = operand.as_literal().and_then(Literal::negated);
        let negative = negative.ok_or_else(|| unsupported("the operator -"))?;
        Ok(negative.into())
    }

    /// `CAST(inner AS type)`
    fn cast_call(&mut self) -> Result<Expr> {
        self.tokens.skip(2)?;
        let inner = self.expr(NO_OPERATOR)?;
        self.tokens.expect_keyword(Keyword::AS)?;
        let target = self.data_type()?;
        self.tokens.expect(&Token::RParen)?;
        cast(&inner, &target)
    }

    fn data_type(&mut self) -> Result<DataType> {
        if !starts_type(self.tokens.peek_keyword(0)) {
            let name = self.tokens.peek(0);
            return Err(unsupported(format_args!("a cast to {name}")));
        }
        let mut parser = self.tokens.lookahead_parser();
        let data_type = parser
            .parse_data_type()
            .map_err(|cause| syntax_error(excerpt(cause)))?;
        self.tokens.skip(parser.index())?;
        Ok(data_type)
    }

    /// Whether a literal starts after this many tokens.
    fn literal_follows(&self, skipped: usize) -> bool {
        match self.tokens.peek(skipped) {
            Token::Number(..) | Token::SingleQuotedString(_) => true,
            Token::Minus | Token::Plus => {
                matches!(self.tokens.peek(skipped + 1), Token::Number(..))
            }
            _ => self.tokens.peek_keyword(skipped) == Keyword::NULL,
        }
    }

    /// Such as `DATE '2026-01-01'`. Where no literal follows, the name of a type is a column's.
    fn typed_literal(&mut self) -> Result<Option<Expr>> {
        if !starts_type(self.tokens.peek_keyword(0)) {
            return Ok(None);
        }
        let mut parser = self.tokens.lookahead_parser();
        let Ok(target) = parser.parse_data_type() else {
            return Ok(None);
        };
        if !self.literal_follows(parser.index()) {
            return Ok(None);
        }
        self.tokens.skip(parser.index())?;
        cast(&self.literal()?, &target).map(Some)
    }

    /// `INTERVAL '3 seconds'`, `INTERVAL 3 SECOND` or `INTERVAL '3' SECOND`.
    fn interval(&mut self) -> Result<Expr> {
        self.tokens.expect_keyword(Keyword::INTERVAL)?;
        if self.tokens.accept_keyword(Keyword::NULL)? {
            return Ok(Literal::Null.into());
        }
        let sign = self.sign()?;
        let amount = match self.tokens.take()? {
            Token::Number(amount, _) | Token::SingleQuotedString(amount) => amount,
            other => return Err(unsupported(other)),
        };
        let mut text = format!("{sign}{amount}");
        if let Token::Word(unit) = self.tokens.peek(0)
            && Literal::parse_interval(&format!("1 {unit}")).is_some()
        {
            text = format!("{text} {unit}");
            self.tokens.skip(1)?;
        }
        match Literal::parse_interval(&text) {
            Some(interval) => Ok(interval.into()),
            None => Err(error!(
                Invalid,
                "{:?} is no interval: give amounts and units, in whole months and whole nanoseconds",
                excerpt(text)
            )),
        }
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

    /// The operand that is written like this.
    fn spelled(&mut self, spelling: Spelling) -> Result<Expr> {
        if let Some(operand) = self.recent.get(&spelling) {
            return Ok(operand.clone());
        }
        let operand = match &spelling {
            Spelling::Column(names) => nested(names),
            Spelling::Literal { sign, token } => match parse_literal(sign, token) {
                Some(literal) => literal.into(),
                None => return Err(unsupported(token)),
            },
        };
        if self.recent.len() == RECENT_OPERANDS {
            self.recent.clear();
        }
        self.recent.insert(spelling, operand.clone());
        Ok(operand)
    }

    fn literal(&mut self) -> Result<Expr> {
        let sign = self.sign()?;
        match (self.tokens.peek(0), self.tokens.peek_keyword(0)) {
            (Token::Number(..) | Token::SingleQuotedString(_) | Token::HexStringLiteral(_), _)
            | (_, Keyword::NULL | Keyword::TRUE | Keyword::FALSE) => {
                let token = self.tokens.take()?;
                self.spelled(Spelling::Literal { sign, token })
            }
            _ => Err(self.tokens.expected("a value")),
        }
    }

    fn column(&mut self) -> Result<Expr> {
        let mut names = vec![self.name()?];
        while self.tokens.accept(&Token::Period)? {
            if names.len() > MAX_DEPTH {
                return Err(too_deep());
            }
            names.push(self.name()?);
        }
        if *self.tokens.peek(0) == Token::LParen {
            let name = names.join(".");
            return Err(unsupported(format_args!("the function {name}")));
        }
        self.spelled(Spelling::Column(names))
    }

    fn name(&mut self) -> Result<String> {
        let name = match self.tokens.peek(0) {
            Token::Word(word) => word.value.clone(),
            Token::SingleQuotedString(text) => text.clone(),
            _ => return Err(self.tokens.expected("identifier")),
        };
        self.tokens.skip(1)?;
        Ok(name)
    }

    /// How tightly the next operator binds, or [`NO_OPERATOR`] where the expression ends.
    fn next_precedence(&self) -> Result<u8> {
        let keywords = (self.tokens.peek_keyword(0), self.tokens.peek_keyword(1));
        let precedence = match keywords {
            (Keyword::OR, _) => Precedence::Or,
            (Keyword::AND, _) => Precedence::And,
            (Keyword::IS, _) | (Keyword::NOT, Keyword::NULL) => Precedence::Is,
            (Keyword::IN | Keyword::BETWEEN, _)
            | (Keyword::NOT, Keyword::IN | Keyword::BETWEEN) => Precedence::Between,
            (Keyword::LIKE | Keyword::ILIKE, _)
            | (Keyword::NOT, Keyword::LIKE | Keyword::ILIKE) => Precedence::Like,
            _ => match self.tokens.peek(0) {
                token if comparison(token).is_some() => Precedence::Eq,
                Token::DoubleColon => Precedence::DoubleColon,
                Token::Comma | Token::RParen | Token::EOF => return Ok(NO_OPERATOR),
                // SQL has many more operators, and an error should name them as such.
                token => match self.tokens.lookahead_parser().get_next_precedence() {
                    Ok(NO_OPERATOR) => return Ok(NO_OPERATOR),
                    _ => return Err(unsupported(format_args!("the operator {token}"))),
                },
            },
        };
        Ok(level(precedence))
    }

    /// Reads an operator that has this precedence, and whatever it has on its right.
    fn operator(&mut self, left: Expr, precedence: u8) -> Result<Expr> {
        if self.tokens.accept_keyword(Keyword::AND)? {
            return Ok(left.and(self.expr(precedence)?));
        }
        if self.tokens.accept_keyword(Keyword::OR)? {
            return Ok(left.or(self.expr(precedence)?));
        }
        if self.tokens.accept(&Token::DoubleColon)? {
            return cast(&left, &self.data_type()?);
        }
        self.tests += 1;
        ensure!(
            self.tests <= MOST_TESTS,
            Limit,
            "a filter may have at most {MOST_TESTS} tests"
        );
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
            Keyword::IN => Ok(subject.is_in(self.list()?)),
            Keyword::LIKE => Ok(subject.matching(self.like(precedence, Case::Sensitive)?)),
            Keyword::ILIKE => Ok(subject.matching(self.like(precedence, Case::Insensitive)?)),
            _ => Err(unsupported(format_args!("the operator {token}"))),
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

    /// `(item, ...)`
    fn list(&mut self) -> Result<Vec<Expr>> {
        self.tokens.expect(&Token::LParen)?;
        let mut items = vec![self.expr(NO_OPERATOR)?];
        while self.tokens.accept(&Token::Comma)? {
            items.push(self.expr(NO_OPERATOR)?);
        }
        self.tokens.expect(&Token::RParen)?;
        Ok(items)
    }

    /// What follows `LIKE` or `ILIKE`.
    fn like(&mut self, precedence: u8, case: Case) -> Result<Like> {
        let pattern = self.expr(precedence)?;
        let Some(Literal::Text(pattern)) = pattern.as_literal() else {
            return Err(error!(Invalid, "the pattern of LIKE must be a string"));
        };
        let mut like = Like::new(pattern.clone(), case);
        if self.tokens.accept_keyword(Keyword::ESCAPE)? {
            like.escape = match self.literal()?.as_literal() {
                Some(Literal::Text(text)) if text.chars().count() <= 1 => text.chars().next(),
                _ => {
                    return Err(error!(
                        Invalid,
                        "the escape of LIKE must be one character, or none"
                    ));
                }
            };
        }
        Ok(like)
    }
}

fn parse_literal(sign: &str, token: &Token) -> Option<Literal> {
    match token {
        Token::Number(digits, _) => Literal::parse_number(&[sign, digits].concat()),
        Token::SingleQuotedString(text) => Some(text.as_str().into()),
        Token::HexStringLiteral(digits) => parse_hex(digits).map(Literal::from),
        Token::Word(word) => match word.keyword {
            Keyword::NULL => Some(Literal::Null),
            Keyword::TRUE => Some(true.into()),
            Keyword::FALSE => Some(false.into()),
            _ => None,
        },
        _ => None,
    }
}

fn parse_hex(digits: &str) -> Option<Vec<u8>> {
    let (pairs, []) = digits.as_bytes().as_chunks::<2>() else {
        return None;
    };
    let digit = |letter: u8| char::from(letter).to_digit(16);
    let byte = |&[high, low]: &[u8; 2]| Some((digit(high)? * 16 + digit(low)?) as u8);
    pairs.iter().map(byte).collect()
}
