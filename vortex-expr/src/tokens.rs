//! The tokens of a filter's text, a window at a time.
//!
//! `sqlparser` tokenizes all the text that it is given, and a token takes nearly a hundred bytes even where it stands
//! for one. So it is given a window of the text, which moves on as the tokens are used.

use std::collections::VecDeque;
use std::fmt::Display;

use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};
use vortex_buffer::{Error, Result, error};

const WINDOW_BYTES: usize = 16 << 10;

/// The end of a window may cut a token into several, as it cuts `1e+5` into `1`, `e` and `+`. So this many tokens at
/// its end are read again with the next window.
const UNSURE_TOKENS: usize = 4;

/// How many tokens can be seen ahead. The longest need is `TIMESTAMP(3) WITHOUT TIME ZONE '...'`.
const LOOKAHEAD: usize = 8;

/// How much of the text an error quotes.
const QUOTED_CHARS: usize = 200;

#[derive(Debug)]
pub(crate) struct FilterDialect;

impl Dialect for FilterDialect {
    fn is_identifier_start(&self, letter: char) -> bool {
        letter.is_alphabetic() || letter == '_'
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        letter.is_alphanumeric() || letter == '_'
    }
}

pub(crate) struct Tokens<'a> {
    /// The text that has not been tokenized, and where it starts.
    rest: &'a str,
    rest_location: Location,
    /// The token just before `rest`. The tokenizer asks for it, to tell the dot of `a._b` from that of a number.
    before_rest: TokenWithSpan,
    /// The next tokens, without spaces and comments. There are at least [`LOOKAHEAD`] while text is left.
    ahead: VecDeque<TokenWithSpan>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let mut tokens = Self {
            rest: text,
            rest_location: Location::new(1, 1),
            before_rest: TokenWithSpan::new_eof(),
            ahead: VecDeque::new(),
        };
        tokens.fill()?;
        Ok(tokens)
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
        let next = self.ahead.pop_front();
        self.fill()?;
        Ok(next.map_or(Token::EOF, |next| next.token))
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
            return Err(self.expected(token));
        }
        Ok(())
    }

    pub fn expect_keyword(&mut self, keyword: Keyword) -> Result<()> {
        if !self.accept_keyword(keyword)? {
            return Err(self.expected(format_args!("{keyword:?}")));
        }
        Ok(())
    }

    /// The error for a next token that is not `what`.
    pub fn expected(&self, what: impl Display) -> Error {
        let found = match self.ahead.front() {
            Some(next) => format!("{}{}", excerpt(&next.token), next.span.start),
            None => Token::EOF.to_string(),
        };
        syntax_error(format_args!("Expected: {what}, found: {found}"))
    }

    /// A parser of all SQL that sees only the next few tokens, and takes none from here.
    pub fn lookahead_parser(&self) -> Parser<'static> {
        let next = self.ahead.iter().take(LOOKAHEAD).cloned().collect();
        Parser::new(&FilterDialect).with_tokens_with_locations(next)
    }

    fn fill(&mut self) -> Result<()> {
        let mut window_bytes = WINDOW_BYTES;
        while self.ahead.len() < LOOKAHEAD && !self.rest.is_empty() {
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
        let mut end = bytes.min(self.rest.len());
        while !self.rest.is_char_boundary(end) {
            end += 1;
        }
        let mut tokens = vec![self.before_rest.clone()];
        let outcome = Tokenizer::new(&FilterDialect, &self.rest[..end])
            .tokenize_with_location_into_buf(&mut tokens);
        if end < self.rest.len() {
            // An error may be due to the cut. If it is not, it comes again when the window reaches the text's end.
            tokens.truncate(tokens.len().saturating_sub(UNSURE_TOKENS));
        } else if let Err(cause) = outcome {
            let location = self.in_whole_text(cause.location);
            let message = excerpt(&cause.message);
            return Err(syntax_error(format_args!("{message}{location}")));
        }
        // What a grown window has behind its long token is left to the next windows.
        tokens.truncate(WINDOW_BYTES);
        let [_, .., last] = &tokens[..] else {
            return Ok(false);
        };
        self.before_rest = last.clone();
        for mut next in tokens.into_iter().skip(1) {
            if !matches!(next.token, Token::Whitespace(_)) {
                next.span.start = self.in_whole_text(next.span.start);
                self.ahead.push_back(next);
            }
        }
        let used = self.before_rest.span.end;
        self.rest = &self.rest[byte_offset(self.rest, used)..];
        self.rest_location = self.in_whole_text(used);
        Ok(true)
    }

    /// Where a place in `rest` lies in the whole text.
    fn in_whole_text(&self, place: Location) -> Location {
        let start = self.rest_location;
        if place.line == 1 {
            Location::new(start.line, start.column + place.column - 1)
        } else {
            Location::new(start.line + place.line - 1, place.column)
        }
    }
}

/// Lines and columns count from one, and columns count characters.
fn byte_offset(text: &str, place: Location) -> usize {
    let lines_before = text.split_inclusive('\n').take(place.line as usize - 1);
    let line_start: usize = lines_before.map(str::len).sum();
    let chars_before = text[line_start..].chars().take(place.column as usize - 1);
    line_start + chars_before.map(char::len_utf8).sum::<usize>()
}

/// The start of something that may be megabytes long.
pub(crate) fn excerpt(text: impl Display) -> String {
    text.to_string().chars().take(QUOTED_CHARS).collect()
}

pub(crate) fn syntax_error(cause: impl Display) -> Error {
    error!(Invalid, "the filter does not parse: {cause}")
}

pub(crate) fn unsupported(what: impl Display) -> Error {
    error!(Invalid, "a filter cannot have {}", excerpt(what))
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
            let mut whole = Tokenizer::new(&FilterDialect, &text)
                .tokenize_with_location()
                .unwrap();
            whole.retain(|next| !matches!(next.token, Token::Whitespace(_)));
            let mut tokens = Tokens::new(&text).unwrap();
            for next in whole {
                assert_eq!(tokens.ahead[0].span.start, next.span.start);
                assert_eq!(tokens.take().unwrap(), next.token);
            }
            assert_eq!(tokens.peek(0), &Token::EOF);
        }
    }
}
