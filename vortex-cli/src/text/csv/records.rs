//! Splits a block into rows and cells, and remembers which were quoted.

use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder};
use memchr::memchr;

use crate::text::blocks::{Block, line_breaks, whole_lines};

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    /// A space follows each delimiter, and is no part of the value.
    pub padded: bool,
}

impl Dialect {
    /// How much of `bytes` is whole records: up to the last line break outside quotes.
    pub fn whole_records(self, bytes: &[u8]) -> usize {
        let (mut end, mut outside) = (0, 0);
        loop {
            let quotes = memchr::memchr_iter(b'"', &bytes[outside..]);
            let opening = quotes.map(|at| outside + at).find(|&at| self.opens_quote(&bytes[..at], outside));
            if let length @ 1.. = whole_lines(&bytes[outside..opening.map_or(bytes.len(), |at| at + 1)]) {
                end = outside + length;
            }
            let Some(closing) = opening.and_then(|at| Some(at + 1 + memchr(b'"', &bytes[at + 1..])?)) else {
                return end;
            };
            outside = closing + 1;
        }
    }

    /// A quote counts at the start of a cell, and straight after a closing quote, where it is a doubled one.
    fn opens_quote(self, before: &[u8], outside: usize) -> bool {
        match *before {
            _ if before.len() == outside => true,
            [.., delimiter, b' '] if self.padded && delimiter == self.delimiter => true,
            [.., last] => last == self.delimiter || last == b'\n' || last == b'\r',
            [] => true,
        }
    }
}

pub struct Records {
    /// The cells' text, end to end.
    text: String,
    /// Where each cell starts in `text`, and where the last one ends.
    offsets: Vec<u32>,
    quoted: Vec<bool>,
    pub rows: Vec<Row>,
    /// The line of a quote that is never closed.
    pub open_quote: Option<usize>,
}

pub struct Row {
    pub line: usize,
    pub cells: Range<usize>,
}

impl Records {
    /// Splits up to `limit` rows. A blank line is a row of one empty cell.
    pub fn split(block: &Block, dialect: Dialect, limit: usize) -> Self {
        let mut parser = ReaderBuilder::new().delimiter(dialect.delimiter).build();
        let mut input = block.text.as_bytes();
        let mut text = vec![0; input.len() + 1];
        let (mut offsets, mut quoted, mut rows) = (vec![0], Vec::new(), Vec::new());
        let (mut length, mut line, mut open_quote) = (0, block.first_line, None);
        let mut row = Row { line, cells: 0..0 };

        while !input.is_empty() && rows.len() < limit {
            let mut is_quoted = input[0] == b'"';
            let mut read = input.iter().position(|&byte| byte == dialect.delimiter || byte == b'\n' || byte == b'\r');
            if is_quoted {
                parser.reset();
                let (result, consumed, written) = parser.read_field(input, &mut text[length..]);
                read = matches!(result, ReadFieldResult::Field { .. }).then(|| consumed - 1);
                // Text after the closing quote means that the quotes are part of the value.
                let trimmed = input[..consumed - 1].trim_ascii_end();
                is_quoted = read.is_some() && trimmed.ends_with(b"\"");
                if is_quoted {
                    let trailing_spaces = consumed - 1 - trimmed.len();
                    length += written - trailing_spaces;
                }
            }
            let Some(read) = read else {
                open_quote = Some(line);
                break;
            };
            let (raw, rest) = input.split_at(read);
            if input[0] == b'"' {
                line += line_breaks(raw);
            }
            if !is_quoted {
                text[length..length + read].copy_from_slice(raw);
                length += read;
            }
            offsets.push(length as u32);
            quoted.push(is_quoted);

            let skipped = match rest {
                [b'\r', b'\n', ..] => 2,
                [first, b' ', ..] if dialect.padded && *first == dialect.delimiter => 2,
                _ => 1,
            };
            input = &rest[skipped..];
            if rest[0] != dialect.delimiter {
                line += 1;
                row.cells.end = quoted.len();
                rows.push(std::mem::replace(&mut row, Row { line, cells: quoted.len()..quoted.len() }));
            }
        }
        text.truncate(length);
        let text = String::from_utf8(text).expect("only ASCII was taken out of valid text");
        Self { text, offsets, quoted, rows, open_quote }
    }

    pub fn text(&self, cell: usize) -> &str {
        &self.text[self.offsets[cell] as usize..self.offsets[cell + 1] as usize]
    }

    pub fn is_quoted(&self, cell: usize) -> bool {
        self.quoted[cell]
    }

    /// The number of cells up to the last that holds anything.
    pub fn extent(&self, row: &Row) -> usize {
        row.cells.clone().rposition(|cell| !self.text(cell).trim_ascii().is_empty()).map_or(0, |last| last + 1)
    }
}
