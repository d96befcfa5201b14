//! Steps through JSON text, and counts its lines. Numbers stay as they are spelled, so that none is rounded.
//!
//! The cursor only finds where each token ends, and leaves strings with escapes to `serde_json`.
//! Beyond the standard, it takes Python's `NaN` and `Infinity`, and a comma behind the last item.

use std::fmt::Display;

use crate::error::{Error, Result, excerpt, invalid};
use crate::lanes::{is_special_in_json, run_length};

/// What Python writes for the floats that JSON lacks.
pub const NON_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// A place in a text.
#[derive(Clone)]
pub struct Cursor<'a> {
    text: &'a str,
    position: usize,
    line: usize,
    /// The line on which the current row starts.
    row_line: usize,
    /// The last string that had escapes.
    unescaped: String,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, first_line: usize) -> Self {
        Self {
            text,
            position: 0,
            line: first_line,
            row_line: first_line,
            unescaped: String::new(),
        }
    }

    /// Another cursor at this place.
    pub fn bookmark(&self) -> Self {
        Self {
            unescaped: String::new(),
            ..*self
        }
    }

    pub fn row_line(&self) -> usize {
        self.row_line
    }

    #[inline(always)]
    pub fn position(&self) -> usize {
        self.position
    }

    #[inline(always)]
    pub fn line(&self) -> usize {
        self.line
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    /// The text from `start` to here.
    #[inline(always)]
    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.position]
    }

    #[inline(always)]
    pub fn advance(&mut self, bytes: usize, line_breaks: usize) {
        self.position += bytes;
        self.line += line_breaks;
    }

    /// Skips space, and gives the byte behind it.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        match self.text.as_bytes().get(self.position) {
            Some(&byte) if byte > b' ' => Some(byte),
            _ => self.peek_behind_space(),
        }
    }

    fn peek_behind_space(&mut self) -> Option<u8> {
        loop {
            match self.rest() {
                [b' ' | b'\t', ..] | [b'\r', b'\n', ..] => self.advance(1, 0),
                [b'\n' | b'\r', ..] => self.advance(1, 1),
                rest => return rest.first().copied(),
            }
        }
    }

    /// Skips whatever may stand between two rows, and the rows on `ignored_lines`. Gives the byte behind that.
    #[inline]
    pub fn peek_row(&mut self, ignored_lines: &[usize]) -> Option<u8> {
        loop {
            let byte = self.peek()?;
            self.row_line = self.line;
            match self.rest() {
                [b',', ..] => self.advance(1, 0),
                // What ends an array of rows is no part of the row before it.
                _ if byte != b']' && ignored_lines.contains(&self.line) => self.skip_ignored(),
                [b'{', ..] => return Some(byte),
                // RFC 7464's record separator, and the end-of-file mark of DOS.
                [0x1E | 0x1A, ..] => self.advance(1, 0),
                // Files that were joined keep their byte-order marks.
                [0xEF, 0xBB, 0xBF, ..] => self.advance(3, 0),
                rest if starts_comment(rest) => self.skip_line(),
                _ => return Some(byte),
            }
        }
    }

    /// Skips the row that starts here, or the rest of the line if that is no JSON.
    #[cold]
    fn skip_ignored(&mut self) {
        let mut behind_row = self.bookmark();
        if behind_row.skip_value().is_ok() {
            *self = behind_row;
        } else {
            self.skip_line();
        }
    }

    fn skip_line(&mut self) {
        self.position += line_length(self.rest());
    }

    /// Steps into the object or array that starts here. Says whether it has items; if not, steps over its `closing`.
    #[inline(always)]
    pub fn enter(&mut self, closing: u8) -> bool {
        self.position += 1;
        if self.peek() == Some(closing) {
            self.position += 1;
            return false;
        }
        true
    }

    /// Steps over what follows an item. Says whether there is another before the `closing` bracket.
    #[inline(always)]
    pub fn next_item(&mut self, closing: u8) -> Result<bool> {
        match self.peek() {
            Some(b',') => Ok(self.enter(closing)),
            Some(byte) if byte == closing => {
                self.position += 1;
                Ok(false)
            }
            _ if closing == b'}' => Err(self.expected("`,` or `}`")),
            _ => Err(self.expected("`,` or `]`")),
        }
    }

    /// Takes a key, its colon, and the space that is usual behind that.
    pub fn key(&mut self) -> Result<&str> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a key in double quotes"));
        }
        let plain = self.take_string()?;
        if self.peek() != Some(b':') {
            return Err(self.expected("`:`"));
        }
        self.position += 1;
        if self.rest().starts_with(b" ") {
            self.position += 1;
        }
        Ok(plain.unwrap_or(&self.unescaped))
    }

    /// Takes the string that starts here, and gives its content.
    #[inline(always)]
    pub fn string(&mut self) -> Result<&str> {
        let plain = self.take_string()?;
        Ok(plain.unwrap_or(&self.unescaped))
    }

    /// The content of a string without escapes. That of any other goes to `unescaped`.
    #[inline(always)]
    fn take_string(&mut self) -> Result<Option<&'a str>> {
        let start = self.position + 1;
        let bytes = self.text.as_bytes();
        let end = start + run_length(&bytes[start..], is_special_in_json);
        if bytes.get(end) == Some(&b'"') {
            self.position = end + 1;
            return Ok(Some(&self.text[start..end]));
        }
        self.unescape()?;
        Ok(None)
    }

    #[inline(never)]
    fn unescape(&mut self) -> Result<()> {
        let parser = serde_json::Deserializer::from_str(&self.text[self.position..]);
        let mut strings = parser.into_iter::<String>();
        match strings.next().expect("a string starts here") {
            Ok(content) => self.unescaped = content,
            Err(error) => return Err(self.bad_string(&error)),
        }
        self.position += strings.byte_offset();
        Ok(())
    }

    /// Takes `word`, which is `true`, `false` or `null`.
    #[inline(always)]
    pub fn word(&mut self, word: &'static str) -> Result<&'static str> {
        if !self.rest().starts_with(word.as_bytes()) {
            return Err(self.expected("a value"));
        }
        self.position += word.len();
        Ok(word)
    }

    /// Takes the number that starts here.
    #[inline(always)]
    pub fn number(&mut self) -> Result<&'a str> {
        let start = self.position;
        let Some(length) = number_length(self.rest()) else {
            return Err(self.expected("a value"));
        };
        self.position += length;
        Ok(self.since(start))
    }

    /// Checks the next value, and steps over it.
    pub fn skip_value(&mut self) -> Result<()> {
        // The brackets that are still to come, innermost last.
        let mut closings = Vec::new();
        loop {
            let mut has_item = false;
            if let Some(opening @ (b'{' | b'[')) = self.peek() {
                let closing = if opening == b'{' { b'}' } else { b']' };
                has_item = self.enter(closing);
                if has_item {
                    closings.push(closing);
                }
            } else {
                self.skip_scalar()?;
            }
            // A value has ended, and perhaps some containers with it.
            while !has_item {
                let Some(&closing) = closings.last() else {
                    return Ok(());
                };
                has_item = self.next_item(closing)?;
                if !has_item {
                    closings.pop();
                }
            }
            if closings.last() == Some(&b'}') {
                self.key()?;
            }
        }
    }

    fn skip_scalar(&mut self) -> Result<()> {
        match self.peek() {
            Some(b'"') => self.string()?,
            Some(b't') => self.word("true")?,
            Some(b'f') => self.word("false")?,
            Some(b'n') => self.word("null")?,
            _ => self.number()?,
        };
        Ok(())
    }

    /// The error for finding something other than `what` here.
    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        /// A few more than an excerpt shows.
        const MOST_BYTES: usize = 200;
        let rest = &self.text[self.position..];
        if rest.is_empty() {
            return invalid!(
                "line {}: invalid JSON: the row is cut short, where {what} should follow; see --ignore-line",
                self.row_line
            );
        }
        let end = rest.floor_char_boundary(line_length(rest.as_bytes()).min(MOST_BYTES));
        self.invalid(format_args!("expected {what} at {}", excerpt(&rest[..end])))
    }

    #[cold]
    fn bad_string(&mut self, error: &serde_json::Error) -> Error {
        if error.is_eof() {
            // This tells a text that ends within the string from one that is wrong.
            self.position = self.text.len();
        }
        // The parser saw only the string, so its line number would mislead.
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        if error.is_eof() || error.line() > 1 {
            self.invalid("a string is not closed on its line")
        } else if cause.contains("hex escape") {
            self.invalid("a string has half of a surrogate pair, which is no character")
        } else {
            self.invalid(cause)
        }
    }

    fn invalid(&self, cause: impl Display) -> Error {
        let mut place = String::new();
        if self.line != self.row_line {
            place = format!(" on line {}", self.line);
        }
        invalid!(
            "line {}: invalid JSON{place}: {cause}; see --ignore-line",
            self.row_line
        )
    }
}

#[cold]
pub fn repeated_key(key: &str, line: usize) -> Error {
    invalid!("line {line}: an object has the key {} twice", excerpt(key))
}

/// Whether a line between two rows is a comment, or the fence of a block of code.
pub fn starts_comment(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [b'#', ..] | [b'/', b'/', ..] | [b'`', b'`', b'`', ..]
    )
}

/// How many bytes come before the first line break.
pub fn line_length(bytes: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())
}

/// The length of the number that `bytes` start with, if it is valid.
#[inline(always)]
fn number_length(bytes: &[u8]) -> Option<usize> {
    let sign = usize::from(*bytes.first()? == b'-');
    let whole_digits = digit_count(&bytes[sign..]);
    if whole_digits == 0 {
        let word = NON_FINITE
            .iter()
            .find(|word| bytes.starts_with(word.as_bytes()))?;
        return Some(word.len());
    }
    if whole_digits > 1 && bytes[sign] == b'0' {
        return None;
    }
    let mut length = sign + whole_digits;
    if bytes.get(length) == Some(&b'.') {
        let decimals = digit_count(&bytes[length + 1..]);
        if decimals == 0 {
            return None;
        }
        length += 1 + decimals;
    }
    if let Some(b'e' | b'E') = bytes.get(length) {
        length += 1 + exponent_length(&bytes[length + 1..])?;
    }
    Some(length)
}

/// Numbers are short, so this measured faster than a search by lanes.
#[inline(always)]
fn digit_count(bytes: &[u8]) -> usize {
    bytes
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count()
}

fn exponent_length(bytes: &[u8]) -> Option<usize> {
    let sign = usize::from(matches!(bytes.first(), Some(b'+' | b'-')));
    let digits = digit_count(&bytes[sign..]);
    (digits > 0).then_some(sign + digits)
}

/// A valid value as standard JSON on one line.
pub fn tidied(value: &str) -> Result<String> {
    let mut cursor = Cursor::new(value, 1);
    let mut tidy = String::with_capacity(value.len());
    while let Some(byte) = cursor.peek() {
        let start = cursor.position;
        if let b'{' | b'}' | b'[' | b']' | b',' | b':' = byte {
            cursor.position += 1;
            let is_trailing_comma = byte == b',' && matches!(cursor.peek(), Some(b'}' | b']'));
            if !is_trailing_comma {
                tidy.push(byte.into());
            }
            continue;
        }
        cursor.skip_scalar()?;
        match cursor.since(start) {
            word if NON_FINITE.contains(&word) => tidy.extend(["\"", word, "\""]),
            scalar => tidy.push_str(scalar),
        }
    }
    Ok(tidy)
}
