//! Where in its text an expression stands, as errors tell it.

use std::fmt::{self, Display, Write};
use std::ops::Range;
use std::sync::Arc;

/// How much of the text an error quotes.
const QUOTED_CHARS: usize = 200;

/// Some bytes of a text. Every node of a tree has one, so it is kept small.
#[derive(Clone)]
pub(crate) struct Place {
    whole: Arc<String>,
    bytes: Range<u32>,
}

impl Place {
    /// The text is shorter than 4 GiB, and `bytes` are whole characters of it.
    pub fn new(whole: &Arc<String>, bytes: Range<usize>) -> Self {
        Self {
            whole: whole.clone(),
            bytes: bytes.start as u32..bytes.end as u32,
        }
    }

    pub fn text(&self) -> &str {
        &self.whole[self.bytes.start as usize..self.bytes.end as usize]
    }
}

impl Display for Place {
    /// Lines and columns count from one, and columns count characters.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let before = &self.whole[..self.bytes.start as usize];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&letter| letter != '\n');
        write!(f, "at line {line}, column {}", column.count() + 1)?;
        if !self.bytes.is_empty() {
            write!(f, ", in `{}`", excerpt(self.text()))?;
        }
        Ok(())
    }
}

/// The start of something that may be megabytes long, on one line.
pub(crate) fn excerpt(text: impl Display) -> String {
    let mut start = Excerpt {
        text: String::new(),
        room: QUOTED_CHARS,
    };
    if write!(start, "{text}").is_err() {
        start.text.push_str("...");
    }
    start.text
}

/// Fails once it is full, which stops whatever writes to it.
struct Excerpt {
    text: String,
    room: usize,
}

impl Write for Excerpt {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for letter in text.chars() {
            self.room = self.room.checked_sub(1).ok_or(fmt::Error)?;
            self.text
                .push(if letter.is_control() { ' ' } else { letter });
        }
        Ok(())
    }
}
