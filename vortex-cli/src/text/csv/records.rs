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
            let opening = quotes
                .map(|at| outside + at)
                .find(|&at| self.opens_quote(&bytes[..at], outside));
            if let length @ 1.. =
                whole_lines(&bytes[outside..opening.map_or(bytes.len(), |at| at + 1)])
            {
                end = outside + length;
            }
            let Some(closing) =
                opening.and_then(|at| Some(at + 1 + memchr(b'"', &bytes[at + 1..])?))
            else {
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

pub struct Records<'a> {
    block: &'a str,
    /// The text of the quoted cells, end to end.
    unquoted: String,
    cells: Vec<Span>,
    pub rows: Vec<Row>,
    /// The line of a quote that is never closed.
    pub open_quote: Option<usize>,
}

/// Where a cell's text is: in `unquoted` if it was quoted, and else in the block.
struct Span {
    start: u32,
    end: u32,
    quoted: bool,
}

pub struct Row {
    pub line: usize,
    pub cells: Range<usize>,
}

impl<'a> Records<'a> {
    /// Splits up to `limit` rows. A blank line is a row of one empty cell.
    pub fn split(block: &'a Block, dialect: Dialect, limit: usize) -> Self {
        let bytes = block.text.as_bytes();
        let mut quoted_cells = QuotedCells::new(dialect);
        let (mut cells, mut rows) = (Vec::with_capacity(bytes.len() / 4), Vec::new());
        let (mut start, mut line, mut open_quote) = (0, block.first_line, None);
        let mut row = Row { line, cells: 0..0 };

        while start < bytes.len() && rows.len() < limit {
            let input = &bytes[start..];
            let (length, span) = if input[0] == b'"' {
                let Some((length, span)) = quoted_cells.read(input) else {
                    open_quote = Some(line);
                    break;
                };
                line += line_breaks(&input[..length]);
                (length, span)
            } else {
                let ends_cell = |&byte| byte == dialect.delimiter || byte == b'\n' || byte == b'\r';
                (
                    input
                        .iter()
                        .position(ends_cell)
                        .expect("a block ends with a line break"),
                    None,
                )
            };
            cells.push(span.unwrap_or(Span {
                start: start as u32,
                end: (start + length) as u32,
                quoted: false,
            }));

            let after = &input[length..];
            start += length + 1;
            if after[0] == dialect.delimiter {
                start += usize::from(dialect.padded && after.get(1) == Some(&b' '));
            } else {
                start += usize::from(after.starts_with(b"\r\n"));
                line += 1;
                row.cells.end = cells.len();
                rows.push(std::mem::replace(
                    &mut row,
                    Row {
                        line,
                        cells: cells.len()..cells.len(),
                    },
                ));
            }
        }
        Self {
            block: &block.text,
            unquoted: quoted_cells.into_text(),
            cells,
            rows,
            open_quote,
        }
    }

    #[inline]
    pub fn text(&self, cell: usize) -> &str {
        let Span { start, end, quoted } = self.cells[cell];
        &(if quoted { &self.unquoted } else { self.block })[start as usize..end as usize]
    }

    pub fn is_quoted(&self, cell: usize) -> bool {
        self.cells[cell].quoted
    }

    /// The number of cells up to the last that holds anything.
    pub fn extent(&self, row: &Row) -> usize {
        row.cells
            .clone()
            .rposition(|cell| !self.text(cell).trim_ascii().is_empty())
            .map_or(0, |last| last + 1)
    }
}

/// Collects the text of quoted cells.
struct QuotedCells {
    parser: csv_core::Reader,
    text: Vec<u8>,
    length: usize,
}

impl QuotedCells {
    fn new(dialect: Dialect) -> Self {
        Self {
            parser: ReaderBuilder::new().delimiter(dialect.delimiter).build(),
            text: Vec::new(),
            length: 0,
        }
    }

    /// Reads the cell that starts `input`, and gives its length there, or `None` if its quote is never closed. It has no
    /// span if text follows the closing quote, since the quotes are then part of the value.
    fn read(&mut self, input: &[u8]) -> Option<(usize, Option<Span>)> {
        if self.text.is_empty() {
            self.text = vec![0; input.len()];
        }
        self.parser.reset();
        let (ReadFieldResult::Field { .. }, read, written) =
            self.parser.read_field(input, &mut self.text[self.length..])
        else {
            return None;
        };
        let cell = &input[..read - 1];
        let trimmed = cell.trim_ascii_end();
        let span = trimmed.ends_with(b"\"").then(|| {
            let start = self.length as u32;
            self.length += written - (cell.len() - trimmed.len());
            Span {
                start,
                end: self.length as u32,
                quoted: true,
            }
        });
        Some((cell.len(), span))
    }

    fn into_text(mut self) -> String {
        self.text.truncate(self.length);
        String::from_utf8(self.text).expect("only ASCII was taken out of valid text")
    }
}
