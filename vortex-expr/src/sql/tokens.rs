//! The tokens of an expression's text, a window at a time.
//!
//! `sqlparser` tokenizes all the text that it is given, and a token takes nearly a hundred bytes even where it stands
//! for one. So it is given a window of the text, which moves on as the tokens are used.

use std::any::TypeId;
use std::collections::VecDeque;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use sqlparser::dialect::{Dialect, DuckDbDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};
use vortex_buffer::{Error, Result, error};

use crate::place::{Place, SqlText, excerpt};

const WINDOW_BYTES: usize = 16 << 10;

/// The end of a window may cut a token into several, as it cuts `1e+5` into `1`, `e` and `+`. So this many tokens at
/// its end are read again with the next window.
const UNSURE_TOKENS: usize = 4;

/// How many tokens can be seen ahead. The longest need is `TIMESTAMP(3) WITHOUT TIME ZONE '...'`.
const LOOKAHEAD: usize = 8;

#[derive(Debug)]
pub(super) struct ExprDialect;

impl Dialect for ExprDialect {
    /// The tokenizer knows `//` only in that dialect.
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    fn is_identifier_start(&self, letter: char) -> bool {
        letter.is_alphabetic() || letter == '_'
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        letter.is_alphanumeric() || letter == '_'
    }
}

pub(super) struct Tokens {
    text: Arc<SqlText>,
    /// The number of bytes that have been tokenized.
    done: usize,
    /// The last of their tokens. The tokenizer asks for it, to tell the dot of `a._b` from that of a number.
    last_done: TokenWithSpan,
    /// The next tokens, without spaces and comments. There are at least [`LOOKAHEAD`] while text is left.
    ahead: VecDeque<PlacedToken>,
    /// Where the last token that was taken ends.
    taken_end: usize,
}

struct PlacedToken {
    token: Token,
    bytes: Range<usize>,
}

impl Tokens {
    pub fn new(text: &str) -> Result<Self> {
        let mut tokens = Self {
            text: Arc::new(SqlText::new(text)),
            done: 0,
            last_done: TokenWithSpan::new_eof(),
            ahead: VecDeque::new(),
            taken_end: 0,
        };
        tokens.fill()?;
        Ok(tokens)
    }

    fn next_bytes(&self) -> Range<usize> {
        match self.ahead.front() {
            Some(next) => next.bytes.clone(),
            None => self.text.len()..self.text.len(),
        }
    }

    /// Where the next token starts.
    pub fn position(&self) -> usize {
        self.next_bytes().start
    }

    /// The tokens that have been taken since the [position](Tokens::position) was `start`.
    pub fn since(&self, start: usize) -> Place {
        Place::new(&self.text, start..self.taken_end.max(start))
    }

    /// The token that comes after `skipped` others.
    pub fn peek(&self, skipped: usize) -> &Token {
        match self.ahead.get(skipped) {
            Some(next) => &next.token,
            None => &Token::EOF,
        }
    }

    /// The keyword that comes after `skipped` tokens, or `NoKeyword`.
    pub fn peek_keyword(&self, skipped: usize) -> Keyword {
        match self.peek(skipped) {
            Token::Word(word) => word.keyword,
            _ => Keyword::NoKeyword,
        }
    }

    pub fn take(&mut self) -> Result<Token> {
        let Some(next) = self.ahead.pop_front() else {
            return Ok(Token::EOF);
        };
        self.taken_end = next.bytes.end;
        self.fill()?;
        Ok(next.token)
    }

    pub fn skip(&mut self, count: usize) -> Result<()> {
        for _ in 0..count {
            self.take()?;
        }
        Ok(())
    }

    /// Takes `token` if it is next, and says whether it was.
    pub fn accept(&mut self, token: &Token) -> Result<bool> {
        let is_next = self.peek(0) == token;
        if is_next {
            self.take()?;
        }
        Ok(is_next)
    }

    /// Takes `keyword` if it is next, and says whether it was.
    pub fn accept_keyword(&mut self, keyword: Keyword) -> Result<bool> {
        let is_next = self.peek_keyword(0) == keyword;
        if is_next {
            self.take()?;
        }
        Ok(is_next)
    }

    pub fn expect(&mut self, token: &Token) -> Result<()> {
        if !self.accept(token)? {
            return Err(self.expected(format_args!("`{token}`")));
        }
        Ok(())
    }

    pub fn expect_keyword(&mut self, keyword: Keyword) -> Result<()> {
        if !self.accept_keyword(keyword)? {
            return Err(self.expected(format_args!("{keyword:?}")));
        }
        Ok(())
    }

    /// An error that points at the next token.
    pub fn fault(&self, cause: impl Display) -> Error {
        error!(Invalid, "{}", excerpt(cause)).context(Place::new(&self.text, self.next_bytes()))
    }

    /// The error for a next token that is not `what`.
    pub fn expected(&self, what: impl Display) -> Error {
        if self.ahead.is_empty() {
            return self.fault(format_args!("expected {what}, but the text ends"));
        }
        self.fault(format_args!("expected {what}"))
    }

    /// The error for SQL that starts at the next token, and is no part of our language.
    pub fn unsupported(&self, what: impl Display) -> Error {
        self.fault(format_args!("an expression cannot have {what}"))
    }

    /// A parser of all SQL that sees only the next few tokens, and takes none from here.
    pub fn lookahead_parser(&self) -> Parser<'static> {
        let next = self.ahead.iter().take(LOOKAHEAD);
        Parser::new(&ExprDialect).with_tokens(next.map(|next| next.token.clone()).collect())
    }

    fn fill(&mut self) -> Result<()> {
        let mut window_bytes = WINDOW_BYTES;
        while self.ahead.len() < LOOKAHEAD && self.done < self.text.len() {
            if self.read_window(window_bytes)? {
                window_bytes = WINDOW_BYTES;
            } else {
                // A long string or comment. The window grows gently, since it also takes in the tokens behind it.
                window_bytes += window_bytes / 8;
            }
        }
        Ok(())
    }

    /// Tokenizes about this many bytes, and says whether they held a whole token.
    fn read_window(&mut self, bytes: usize) -> Result<bool> {
        let rest = &self.text[self.done..];
        let window = &rest[..rest.ceil_char_boundary(bytes)];
        let mut cursor = Cursor {
            text: &self.text,
            byte: self.done,
            location: Location::new(1, 1),
        };
        let mut tokens = vec![self.last_done.clone()];
        let outcome =
            Tokenizer::new(&ExprDialect, window).tokenize_with_location_into_buf(&mut tokens);
        if window.len() < rest.len() {
            // An error may be due to the cut. If it is not, it comes again when the window reaches the text's end.
            tokens.truncate(tokens.len().saturating_sub(UNSURE_TOKENS));
        } else if let Err(cause) = outcome {
            let start = cursor.advance_to(cause.location);
            let place = Place::new(&self.text, start..self.text.len());
            return Err(error!(Invalid, "{}", excerpt(&cause.message)).context(place));
        }
        // What a grown window has behind its long token is left to the next windows.
        tokens.truncate(WINDOW_BYTES);
        let [_, .., last] = &tokens[..] else {
            return Ok(false);
        };
        self.last_done = last.clone();
        for TokenWithSpan { token, span } in tokens.into_iter().skip(1) {
            let bytes = cursor.advance_to(span.start)..cursor.advance_to(span.end);
            if !matches!(token, Token::Whitespace(_)) {
                self.ahead.push_back(PlacedToken { token, bytes });
            }
        }
        self.done = cursor.byte;
        Ok(true)
    }
}

/// Turns the tokenizer's lines and columns, which count from the start of a window, into bytes of the whole text.
struct Cursor<'a> {
    text: &'a str,
    byte: usize,
    location: Location,
}

impl Cursor<'_> {
    /// The byte at `target`. It never goes back.
    fn advance_to(&mut self, target: Location) -> usize {
        let mut letters = self.text[self.byte..].chars();
        while self.location < target
            && let Some(letter) = letters.next()
        {
            self.byte += letter.len_utf8();
            if letter == '\n' {
                self.location = Location::new(self.location.line + 1, 1);
            } else {
                self.location.column += 1;
            }
        }
        self.byte
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_give_the_tokens_of_the_whole_text() {
        let sample = "a._b<=1e+5 /* c */'it''s\né'<>X'00'--d\r\n\"e\"\"f\"::g,.5 ";
        // Each shift puts the end of the first window at another place in the sample.
        for shift in 0..sample.len() {
            let text = "x".repeat(WINDOW_BYTES - 2 * sample.len() + shift) + &sample.repeat(4);
            let mut whole = Tokenizer::new(&ExprDialect, &text)
                .tokenize_with_location()
                .unwrap();
            whole.retain(|next| !matches!(next.token, Token::Whitespace(_)));
            let mut tokens = Tokens::new(&text).unwrap();
            let mut cursor = Cursor {
                text: &text,
                byte: 0,
                location: Location::new(1, 1),
            };
            for next in whole {
                assert_eq!(tokens.position(), cursor.advance_to(next.span.start));
                assert_eq!(tokens.take().unwrap(), next.token);
            }
            assert_eq!(tokens.peek(0), &Token::EOF);
        }
    }
}
