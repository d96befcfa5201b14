//! The state of a parse, its limits, and the loop that joins operands by operators.

use foldhash::HashMap;
use sqlparser::dialect::{Dialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;
use vortex_buffer::{Result, ensure, error};

use super::tokens::{ExprDialect, Tokens};
use crate::build::nested;
use crate::literal::Literal;
use crate::stack::with_stack;
use crate::tree::{Expr, MAX_DEPTH, too_deep};

const MOST_BYTES: usize = 16 << 20;

/// As many as fit into the text as `a=1,`. Only a chain such as `a=b=c` has them closer.
const MOST_OPERATIONS: usize = MOST_BYTES / 4;

/// The parser calls itself for each level of conditions and for each bracket, and for casts and signs too.
const MOST_CALLS: usize = 4 * MAX_DEPTH;

/// How many operands the parser remembers before it starts afresh.
const RECENT_OPERANDS: usize = 1 << 12;

/// Below the precedence of every operator.
pub(super) const NO_OPERATOR: u8 = 0;

pub(super) struct ExprParser {
    pub tokens: Tokens,
    open_calls: usize,
    open_brackets: usize,
    operations: usize,
    /// Operands that were read lately. A long filter mostly repeats a few, and then keeps one copy of each.
    recent: HashMap<Spelling, Expr>,
}

/// How an operand is written.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Spelling {
    Column(Vec<String>),
    Literal { sign: &'static str, token: Token },
}

pub(super) fn level(precedence: Precedence) -> u8 {
    ExprDialect.prec_value(precedence)
}

impl ExprParser {
    pub fn new(text: &str) -> Result<Self> {
        ensure!(
            text.len() <= MOST_BYTES,
            Limit,
            "an expression may have at most {MOST_BYTES} bytes"
        );
        Ok(Self {
            tokens: Tokens::new(text)?,
            open_calls: 0,
            open_brackets: 0,
            operations: 0,
            recent: HashMap::default(),
        })
    }

    /// Checks that the text ends here, where only `alternative` could follow.
    pub fn finish(&self, alternative: &str) -> Result<()> {
        if *self.tokens.peek(0) != Token::EOF {
            return Err(self.tokens.expected(alternative));
        }
        Ok(())
    }

    /// Reads on until something comes that is no operator.
    pub fn whole_expr(&mut self) -> Result<Expr> {
        self.expr(NO_OPERATOR)
    }

    /// Reads on while the operators bind more tightly than `floor`.
    pub fn expr(&mut self, floor: u8) -> Result<Expr> {
        if self.open_calls == MOST_CALLS {
            return Err(too_deep());
        }
        self.open_calls += 1;
        let expr = with_stack(|| self.operand_and_operators(floor));
        self.open_calls -= 1;
        expr
    }

    fn operand_and_operators(&mut self, floor: u8) -> Result<Expr> {
        let start = self.tokens.position();
        let mut left = self.operand()?.at(self.tokens.since(start));
        while !left.is_too_deep() {
            let precedence = self.next_precedence()?;
            if precedence <= floor {
                return Ok(left);
            }
            left = self
                .operator(left, precedence)?
                .at(self.tokens.since(start));
        }
        Err(too_deep())
    }

    /// `(expr)`
    pub fn bracketed(&mut self) -> Result<Expr> {
        if self.open_brackets == MAX_DEPTH {
            return Err(too_deep());
        }
        self.tokens.expect(&Token::LParen)?;
        self.open_brackets += 1;
        let inner = self.whole_expr()?;
        self.open_brackets -= 1;
        self.tokens.expect(&Token::RParen)?;
        Ok(inner)
    }

    /// At least one item, and then `close`.
    pub fn items_until(&mut self, close: &Token) -> Result<Vec<Expr>> {
        let mut items = vec![self.whole_expr()?];
        while self.tokens.accept(&Token::Comma)? {
            items.push(self.whole_expr()?);
        }
        self.tokens.expect(close)?;
        Ok(items)
    }

    /// Counts one test, operator or call.
    pub fn count_operation(&mut self) -> Result<()> {
        self.operations += 1;
        ensure!(
            self.operations <= MOST_OPERATIONS,
            Limit,
            "an expression may have at most {MOST_OPERATIONS} tests, operators and calls"
        );
        Ok(())
    }

    /// The operand that is written like this, from `start` on.
    pub fn spelled(&mut self, spelling: Spelling, start: usize) -> Result<Expr> {
        if let Some(operand) = self.recent.get(&spelling) {
            return Ok(operand.clone());
        }
        let place = self.tokens.since(start);
        let operand = match &spelling {
            Spelling::Column(names) => nested(names),
            Spelling::Literal { sign, token } => match parse_literal(sign, token) {
                Some(literal) => literal.into(),
                None => return Err(error!(Invalid, "this is no literal").context(place)),
            },
        };
        let operand = operand.at(place);
        if self.recent.len() == RECENT_OPERANDS {
            self.recent.clear();
        }
        self.recent.insert(spelling, operand.clone());
        Ok(operand)
    }

    pub fn name(&mut self) -> Result<String> {
        let name = match self.tokens.peek(0) {
            Token::Word(word) => word.value.clone(),
            Token::SingleQuotedString(text) => text.clone(),
            _ => return Err(self.tokens.expected("a name")),
        };
        self.tokens.skip(1)?;
        Ok(name)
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
