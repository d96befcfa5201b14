//! Where in its text an expression stands, as errors tell it.

use std::fmt::{self, Display, Write};
use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

/// How much of the text an error quotes.
const QUOTED_CHARS: usize = 200;

/// How far apart the positions are that a text remembers.
const LANDMARK_BYTES: usize = 256;

/// The whole text of an expression.
pub(crate) struct SqlText {
    text: String,
    /// Each of its terms may make an error that is then dropped, so none of those may take a walk through all of it.
    landmarks: OnceLock<Vec<Position>>,
}

/// Lines and columns count from one, and columns count characters.
#[derive(Clone, Copy)]
struct Position {
    line: u32,
    column: u32,
}

impl Position {
    fn after(mut self, bytes: &[u8]) -> Self {
        for byte in bytes {
            match byte {
                b'\n' => {
                    self.line += 1;
                    self.column = 1;
                }
                // These go on with a character of UTF-8.
                0x80..=0xBF => {}
                _ => self.column += 1,
            }
        }
        self
    }
}

impl SqlText {
    pub fn new(text: &str) -> Self {
        Self {
            text: text.into(),
            landmarks: OnceLock::new(),
        }
    }

    fn position_of(&self, byte: usize) -> Position {
        let landmark = byte / LANDMARK_BYTES;
        let landmarks = self.landmarks.get_or_init(|| self.find_landmarks());
        landmarks[landmark].after(&self.text.as_bytes()[landmark * LANDMARK_BYTES..byte])
    }

    fn find_landmarks(&self) -> Vec<Position> {
        let mut position = Position { line: 1, column: 1 };
        let mut landmarks = vec![position];
        for stretch in self.text.as_bytes().chunks(LANDMARK_BYTES) {
            position = position.after(stretch);
            landmarks.push(position);
        }
        landmarks
    }
}

impl Deref for SqlText {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

/// Some bytes of a text. Every node of a tree has one, so it is kept small.
#[derive(Clone)]
pub(crate) struct Place {
    whole: Arc<SqlText>,
    bytes: Range<u32>,
}

impl Place {
    /// The text is shorter than 4 GiB, and `bytes` are whole characters of it.
    pub fn new(whole: &Arc<SqlText>, bytes: Range<usize>) -> Self {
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
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { line, column } = self.whole.position_of(self.bytes.start as usize);
        write!(f, "at line {line}, column {column}")?;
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
