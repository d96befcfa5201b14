//! Finds the delimiters and line breaks that lie outside quotes, 64 bytes at a time.

use memchr::memchr;

use crate::bits::{CHUNK_BYTES, Chunk, mask, positions, prefix_xor};
use crate::blocks::{Boundary, whole_lines};

/// How a file parts and quotes its cells.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub padding: Padding,
    pub escape: Escape,
}

/// The spaces beside a delimiter that are no part of a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Padding {
    None,
    /// One after each delimiter, as in `a, b`.
    After,
    /// Any on either side, as in `a | b` and in aligned columns.
    Around,
}

/// How a quote is written within quotes.
#[derive(Clone, Copy, PartialEq)]
pub enum Escape {
    Doubled,
    /// As Spark and MySQL write it.
    Backslash,
}

impl Dialect {
    pub fn standard(delimiter: u8) -> Self {
        Self {
            delimiter,
            padding: Padding::None,
            escape: Escape::Doubled,
        }
    }
}

impl Boundary for Dialect {
    /// Up to the last line break outside quotes.
    fn whole_records(&mut self, bytes: &[u8]) -> usize {
        if memchr(b'"', bytes).is_none() {
            return whole_lines(bytes);
        }
        // The LF of a CR at the very end may be still to come.
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        let mut end = 0;
        for marks in Scanner::new(bytes, *self) {
            let breaks = marks.line_breaks & !marks.quoted;
            if breaks != 0 {
                end = marks.start + CHUNK_BYTES - breaks.leading_zeros() as usize;
            }
        }
        end
    }
}

/// What one chunk of text holds.
pub struct Marks {
    /// Where the chunk is in the text.
    pub start: usize,
    /// Delimiters, CRs and LFs outside quotes.
    pub separators: u64,
    /// CRs and LFs, within quotes too.
    pub line_breaks: u64,
    pub quoted: u64,
}

/// Iterates over the chunks of text that starts with a record.
pub struct Scanner<'a> {
    bytes: &'a [u8],
    dialect: Dialect,
    start: usize,
    /// All ones if the last chunk ended within quotes.
    quoted_carry: u64,
    /// One if a quote at the start of the next chunk would open quotes.
    opening_carry: u64,
}

impl<'a> Scanner<'a> {
    pub fn new(bytes: &'a [u8], dialect: Dialect) -> Self {
        Self {
            bytes,
            dialect,
            start: 0,
            quoted_carry: 0,
            opening_carry: 1,
        }
    }

    /// Whether the text so far ends within quotes.
    pub fn is_in_quotes(&self) -> bool {
        self.quoted_carry != 0
    }

    #[inline(always)]
    fn scan(&mut self, chunk: &Chunk) -> Marks {
        let delimiter = self.dialect.delimiter;
        let line_breaks = mask(chunk, |byte| (byte == b'\n') | (byte == b'\r'));
        let separators = mask(chunk, |byte| byte == delimiter) | line_breaks;
        let mut quotes = 0;
        let mut quoted = self.quoted_carry;
        // Unlike a search, this fold has no branch, and so is vectorised.
        if chunk
            .iter()
            .fold(false, |found, &byte| found | (byte == b'"'))
        {
            quotes = self.without_literal_quotes(mask(chunk, |byte| byte == b'"'), separators);
            quoted ^= prefix_xor(quotes);
        }
        self.quoted_carry = ((quoted as i64) >> 63) as u64;
        self.opening_carry = (separators | quotes) >> 63;
        Marks {
            start: self.start,
            separators: separators & !quoted,
            line_breaks,
            quoted,
        }
    }

    /// Leaves out the quotes that are part of a value, as that of `5" disk` is.
    fn without_literal_quotes(&self, mut quotes: u64, separators: u64) -> u64 {
        if self.dialect.escape == Escape::Backslash {
            for bit in positions(quotes) {
                if self.is_escaped(self.start + bit as usize) {
                    quotes ^= 1 << bit;
                }
            }
        }
        // Suppose that quotes open and close by turns. One may open only at the start of a cell, or straight after a
        // closing one, which doubles it. The first that breaks this rule is literal, and changes the turns of the rest.
        let mut after_padding = 0;
        loop {
            let opening = quotes & (prefix_xor(quotes) ^ self.quoted_carry);
            let may_open = (separators | quotes) << 1 | self.opening_carry | after_padding;
            let misplaced = opening & !may_open;
            if misplaced == 0 {
                return quotes;
            }
            let bit = misplaced.trailing_zeros();
            if self.follows_padding(self.start + bit as usize) {
                after_padding |= 1 << bit;
            } else {
                quotes ^= 1 << bit;
            }
        }
    }

    fn is_escaped(&self, position: usize) -> bool {
        let before = self.bytes[..position].iter().rev();
        before.take_while(|&&byte| byte == b'\\').count() % 2 == 1
    }

    /// Whether only padding lies between the start of its cell and `position`.
    fn follows_padding(&self, position: usize) -> bool {
        if self.dialect.padding == Padding::None {
            return false;
        }
        match self.bytes[..position].iter().rfind(|&&byte| byte != b' ') {
            Some(&byte) => byte == self.dialect.delimiter || byte == b'\n' || byte == b'\r',
            None => true,
        }
    }
}

impl Iterator for Scanner<'_> {
    type Item = Marks;

    #[inline(always)]
    fn next(&mut self) -> Option<Marks> {
        let rest = self.bytes.get(self.start..)?;
        // The last chunk is filled up with a byte that means nothing in any dialect.
        let mut last_chunk;
        let chunk = match rest.first_chunk() {
            Some(chunk) => chunk,
            None => {
                last_chunk = [u8::MAX; CHUNK_BYTES];
                last_chunk[..rest.len()].copy_from_slice(rest);
                &last_chunk
            }
        };
        let marks = self.scan(chunk);
        self.start += CHUNK_BYTES;
        Some(marks)
    }
}
