//! The nesting of brackets. The parser has a limit of its own for expressions, but none for types.

use anyhow::{Result, ensure};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

/// Twice the depth of the deepest type that a file can store.
pub const MAX_BRACKET_DEPTH: usize = 64;

/// A bracket that is still open.
struct Bracket {
    /// Whether it is the `<` of `ARRAY<INT>`.
    is_angle: bool,
    /// The levels found within it so far.
    inner_levels: usize,
}

#[derive(Default)]
struct Nesting {
    open: Vec<Bracket>,
    /// The levels of the bracket that was closed last, itself included.
    closed_levels: usize,
}

pub fn check(tokens: &[TokenWithSpan]) -> Result<()> {
    let mut nesting = Nesting::default();
    let mut previous = &Token::EOF;
    for TokenWithSpan { token, span } in tokens {
        if matches!(token, Token::Whitespace(_)) {
            continue;
        }
        nesting.step(previous, token);
        ensure!(
            nesting.depth() <= MAX_BRACKET_DEPTH,
            "brackets or types nest deeper than the limit of {MAX_BRACKET_DEPTH}{}",
            span.start
        );
        previous = token;
    }
    Ok(())
}

impl Nesting {
    fn depth(&self) -> usize {
        self.open.len() + self.open.last().map_or(0, |bracket| bracket.inner_levels)
    }

    fn step(&mut self, previous: &Token, token: &Token) {
        match token {
            Token::LParen | Token::LBrace | Token::LBracket => {
                // Each `[]` of `INT[][]` wraps all that came before it.
                let is_suffix = *token == Token::LBracket
                    && matches!(
                        previous,
                        Token::RBracket | Token::RParen | Token::Gt | Token::ShiftRight
                    );
                self.open.push(Bracket {
                    is_angle: false,
                    inner_levels: if is_suffix { self.closed_levels } else { 0 },
                });
            }
            Token::Lt if takes_type_arguments(previous) => self.open.push(Bracket {
                is_angle: true,
                inner_levels: 0,
            }),
            Token::Gt => self.close_angles(1),
            Token::ShiftRight => self.close_angles(2),
            Token::RParen | Token::RBrace | Token::RBracket => {
                // Any angle that is still open was a comparison.
                self.close_angles(self.open.len());
                self.close();
            }
            _ => {}
        }
    }

    fn close_angles(&mut self, most: usize) {
        self.closed_levels = 0;
        for _ in 0..most {
            if !self.open.last().is_some_and(|bracket| bracket.is_angle) {
                break;
            }
            self.close();
        }
    }

    fn close(&mut self) {
        // A bracket too many is for the parser to report.
        let Some(closed) = self.open.pop() else {
            return;
        };
        self.closed_levels = closed.inner_levels + 1;
        if let Some(outer) = self.open.last_mut() {
            outer.inner_levels = outer.inner_levels.max(self.closed_levels);
        }
    }
}

fn takes_type_arguments(token: &Token) -> bool {
    matches!(token, Token::Word(word) if matches!(word.keyword, Keyword::ARRAY | Keyword::STRUCT))
}
